//! Codex: `sessions/YYYY/MM/DD/rollout-<time>-<thread id>[_<segment id>].jsonl[.zst]`, in all three
//! of its formats: completed items, older events, and the oldest rows without a `payload`.

mod tools;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use self::tools::Tools;
use super::find::file_name;
use super::rows::{self, Row};
use super::{Event, Folder, Homes, Reader, Session, Sink, between, fingerprint, unix_time};
use crate::Result;

/// Year, month and day.
const FOLDER_DEPTH: usize = 3;
/// The length of `rollout-2026-01-31T23-59-59-`.
const NAME_PREFIX_BYTES: usize = 28;

/// How the client's own text begins in the oldest format, where it poses as the user.
const NOT_TYPED: [&str; 3] =
    ["<user_instructions>", "<environment_context>", "# AGENTS.md instructions"];

pub(super) struct Codex;

impl Reader for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn variables(&self) -> &'static [&'static str] {
        // In a sub-agent the first names the child, which is passed over, and the second the root.
        &["CODEX_THREAD_ID", "CODEX_SESSION_ID"]
    }

    fn file_per_session(&self) -> bool {
        true
    }

    /// Each thread's newest segment, and its plain copy rather than the compressed one.
    fn files(&self, homes: &Homes, _: Option<&Path>) -> Vec<PathBuf> {
        let all = rollouts(&homes.codex);
        let mut newest = HashMap::with_capacity(all.len());
        for file in &all {
            let ids = stem(file).get(NAME_PREFIX_BYTES..).unwrap_or(stem(file));
            // Segment ids begin with their time, which unlike the time in the name is not local.
            let (thread, segment) = ids.split_once('_').unwrap_or((ids, ""));
            let this = (segment, file_name(file).ends_with(".jsonl"), file);
            newest.entry(thread).and_modify(|best| *best = this.max(*best)).or_insert(this);
        }
        newest.into_values().map(|(_, _, file)| file.clone()).collect()
    }

    fn sessions(&self, file: &Path) -> Vec<Session> {
        let Some(mut meta) = Meta::of(file) else { return Vec::new() };
        let cwd = meta.cwd.take().or_else(|| {
            rows::head(file, |row| {
                let message: Payload<'_> = serde_json::from_str(row).ok()?;
                between(&text_of(message.content), "<cwd>", "</cwd>").map(String::from)
            })
        });
        vec![Session {
            version: meta.cli_version,
            started: unix_time(&meta.timestamp),
            subagent: meta.thread_source == "subagent" || meta.source.get("subagent").is_some(),
            ..Session::new(&Codex, file, meta.id, cwd.unwrap_or_default())
        }]
    }

    fn folder_in(&self, row: &str) -> Option<Folder> {
        let line =
            serde_json::from_str::<Line<'_>>(row).ok().filter(|it| it.kind == "turn_context")?;
        Some(Folder { path: decode::<Value>(line.payload)["cwd"].as_str()?.into(), moved: true })
    }

    fn read(&self, homes: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()> {
        let mut state = State::default();
        for (file, meta, end) in segments(homes, &session.file, sink).into_iter().rev() {
            let git = |field: &str| meta.git[field].as_str().map(String::from);
            let facts =
                [git("commit_hash").map(Event::StartCommit), git("branch").map(Event::Branch)];
            facts.into_iter().flatten().for_each(|fact| sink.push(fact));
            rows::each(&file, sink, |row, sink| state.row(row, end, sink))?;
        }
        Ok(())
    }
}

fn rollouts(home: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in ["sessions", "archived_sessions"] {
        collect(&home.join(folder), FOLDER_DEPTH, &mut found);
    }
    found
}

fn collect(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for path in super::find::entries(folder) {
        let name = file_name(&path);
        if name.ends_with(".jsonl") || name.ends_with(".jsonl.zst") {
            found.push(path);
        } else if depth > 0 {
            collect(&path, depth - 1, found);
        }
    }
}

fn stem(file: &Path) -> &str {
    file_name(file).trim_end_matches(".zst").trim_end_matches(".jsonl")
}

/// `file` and those that hold its earlier history, newest first, each with the ordinal where it
/// stops counting. A rewind or a fork starts a new file that only points at the old one.
fn segments(homes: &Homes, file: &Path, sink: &mut dyn Sink) -> Vec<(PathBuf, Meta, Option<u64>)> {
    let mut chain: Vec<(PathBuf, Meta, _)> = Vec::new();
    let mut candidates = None;
    let mut next = Some((file.to_owned(), None));
    while let Some((segment, end)) = next.take() {
        let mut meta = Meta::of(&segment).unwrap_or_default();
        let base = meta.history_base.take();
        chain.push((segment, meta, end));
        let Some(base) = base else { break };
        let candidates = candidates.get_or_insert_with(|| {
            // The file may have been copied out of its home, alone or with its tree.
            let tree = file
                .ancestors()
                .find(|folder| file_name(folder).ends_with("sessions"))
                .and_then(Path::parent);
            let mut all = Vec::new();
            collect(file.parent().unwrap_or(file), 0, &mut all);
            all.extend(
                tree.filter(|&tree| tree != homes.codex)
                    .into_iter()
                    .chain([&*homes.codex])
                    .flat_map(rollouts),
            );
            all.sort_by_key(|other| file_name(other).ends_with(".zst"));
            all
        });
        let unread = |other: &&PathBuf| chain.iter().all(|(known, ..)| stem(known) != stem(other));
        match candidates.iter().filter(|other| stem(other).ends_with(&base.thread_id)).find(unread)
        {
            Some(found) => next = Some((found.clone(), Some(base.end_ordinal_exclusive))),
            None => {
                let id = base.thread_id;
                sink.push(Event::Gap(format!(
                    "The start of the session is missing: no rollout file ends in {id}."
                )));
            }
        }
    }
    chain
}

/// A file's first row.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta {
    id: String,
    timestamp: String,
    cwd: Option<String>,
    cli_version: String,
    source: Value,
    thread_source: Value,
    git: Value,
    history_base: Option<Base>,
}

#[derive(Deserialize)]
struct Base {
    thread_id: String,
    end_ordinal_exclusive: u64,
}

impl Meta {
    fn of(file: &Path) -> Option<Self> {
        let row = rows::head(file, |row| (!row.trim().is_empty()).then(|| row.to_owned()))?;
        let line: Line<'_> = serde_json::from_str(&row).ok()?;
        let meta: Self = match line.kind {
            "session_meta" => serde_json::from_str(line.payload?.get()).ok()?,
            "" => {
                serde_json::from_str(&row).ok().filter(|meta: &Self| !meta.timestamp.is_empty())?
            }
            _ => return None,
        };
        (!meta.id.is_empty()).then_some(meta)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    timestamp: Option<&'a str>,
    ordinal: Option<u64>,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

/// An event, a response item or a completed item. Their fields share names but not types, so each
/// stays undecoded until its kind is known.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    item: Option<Box<Payload<'a>>>,
    id: Raw<'a>,
    call_id: Raw<'a>,
    role: Raw<'a>,
    name: Raw<'a>,
    message: Raw<'a>,
    content: Raw<'a>,
    arguments: Raw<'a>,
    input: Raw<'a>,
    action: Raw<'a>,
    output: Raw<'a>,
    aggregated_output: Raw<'a>,
    command: Raw<'a>,
    source: Raw<'a>,
    changes: Raw<'a>,
    status: Raw<'a>,
    success: Raw<'a>,
    num_turns: Raw<'a>,
}

type Raw<'a> = Option<&'a RawValue>;

fn decode<'a, T: Deserialize<'a> + Default>(raw: Raw<'a>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

/// A string, or the text in a list of parts.
fn text_of(raw: Raw<'_>) -> String {
    #[derive(Deserialize)]
    struct Part {
        text: Option<String>,
    }
    if raw.is_some_and(|raw| raw.get().starts_with('"')) {
        return decode(raw);
    }
    decode::<Vec<Part>>(raw).into_iter().filter_map(|part| part.text).collect::<Vec<_>>().join("\n")
}

#[derive(Default)]
struct State {
    seen: HashSet<u64>,
    turns: usize,
    tools: Tools,
}

impl State {
    fn row(&mut self, row: &str, end: Option<u64>, sink: &mut dyn Sink) -> Row {
        let Ok(line) = serde_json::from_str::<Line<'_>>(row) else { return Row::Damaged };
        if let Some(ordinal) = line.ordinal {
            if end.is_some_and(|end| ordinal >= end) {
                return Row::Enough;
            }
            if !self.seen.insert(fingerprint((ordinal, line.timestamp))) {
                return Row::Taken;
            }
        }
        if line.payload.is_some()
            && !["event_msg", "response_item", "compacted"].contains(&line.kind)
        {
            return Row::Taken;
        }
        // The row is whole, so a payload that does not fit is of a kind that is not needed.
        let Ok(payload) =
            serde_json::from_str::<Payload<'_>>(line.payload.map_or(row, RawValue::get))
        else {
            return Row::Taken;
        };
        match line.kind {
            "event_msg" => self.event(&payload, sink),
            "compacted" => sink.push(Event::Summary(summary(&text_of(payload.message)))),
            // With a payload, messages are taken from the events: these rows add injected text.
            "message" => match decode(payload.role) {
                "user" => {
                    let text = text_of(payload.content);
                    if !NOT_TYPED.iter().any(|start| text.trim_start().starts_with(start)) {
                        self.prompt(&text, sink);
                    }
                }
                "assistant" => reply(payload.content, sink),
                _ => {}
            },
            _ => self.tools.response(&payload, sink),
        }
        Row::Taken
    }

    fn event(&mut self, event: &Payload<'_>, sink: &mut dyn Sink) {
        let event = match &event.item {
            Some(item) if event.kind == "item_completed" => item,
            _ => event,
        };
        match event.kind {
            "UserMessage" => self.prompt(&text_of(event.content), sink),
            "user_message" => self.prompt(&text_of(event.message), sink),
            "AgentMessage" => reply(event.content, sink),
            "agent_message" => reply(event.message, sink),
            "CommandExecution" => self.tools.executed(event, sink),
            "FileChange" | "patch_apply_end" => self.tools.patched(event, sink),
            "turn_aborted" => sink.push(Event::Working),
            "thread_rolled_back" => {
                self.turns = self.turns.saturating_sub(decode(event.num_turns));
                sink.push(Event::Rewind { keep: self.turns });
            }
            _ => {}
        }
    }

    fn prompt(&mut self, text: &str, sink: &mut dyn Sink) {
        let from_editor = text.strip_prefix("# Context from my IDE setup:");
        let request =
            from_editor.and_then(|context| context.split_once("## My request for Codex:"));
        let text = request.map_or(text, |(_, typed)| typed.trim());
        if !text.trim().is_empty() {
            self.turns += 1;
            sink.push(Event::Prompt(text.into()));
        }
    }
}

fn reply(raw: Raw<'_>, sink: &mut dyn Sink) {
    let text = text_of(raw);
    if !text.trim().is_empty() {
        sink.push(Event::Reply(text));
    }
}

/// The summary without the paragraph that introduces it to the model.
fn summary(text: &str) -> String {
    let after_preamble =
        text.strip_prefix("Another language model").and_then(|rest| rest.split_once('\n'));
    after_preamble.map_or(text, |(_, summary)| summary).trim().into()
}
