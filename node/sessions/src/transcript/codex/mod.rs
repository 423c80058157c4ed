//! Codex: `sessions/YYYY/MM/DD/rollout-<time>-<thread id>[_<segment id>].jsonl[.zst]`, in all three
//! of its formats: completed items, older events, and the oldest rows without a `payload`.

mod tools;
mod typed;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use self::tools::Tools;
use super::bookmark::{self, Parser};
use super::find::file_name;
use super::rows::{self, Row};
use super::{Event, Folder, Homes, Reader, Session, Sink, between, fingerprint, unix_time};
use crate::Result;

/// Year, month and day.
const FOLDER_DEPTH: usize = 3;
/// The length of `rollout-2026-01-31T23-59-59-`.
const NAME_PREFIX_BYTES: usize = 28;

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
        bookmark::read(session, &segments(homes, &session.file, sink), &mut state, sink)?;
        state.tools.abandon(sink);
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

/// `file` and those that hold its earlier history, newest first. A rewind or a fork starts a new
/// file that only points at the old one.
fn segments(homes: &Homes, file: &Path, sink: &mut dyn Sink) -> Vec<(PathBuf, Segment)> {
    let mut chain: Vec<(PathBuf, Segment)> = Vec::new();
    let mut candidates = None;
    let mut next = Some((file.to_owned(), None));
    while let Some((segment, end)) = next.take() {
        let mut meta = Meta::of(&segment).unwrap_or_default();
        let base = meta.history_base.take();
        chain.push((segment, Segment { git: meta.git, end }));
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

/// One of a session's files.
struct Segment {
    /// The state of the checkout when it was begun.
    git: Value,
    /// The ordinal at which it stops counting.
    end: Option<u64>,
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
    exit_code: Raw<'a>,
    goal: Raw<'a>,
    phase: Raw<'a>,
    text: Raw<'a>,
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

#[derive(Default, Serialize, Deserialize)]
struct State {
    seen: HashSet<u64>,
    turns: usize,
    /// Where the turns begin as the client counts them: without answers and goals.
    prompts: Vec<usize>,
    tools: Tools,
    /// The last prompt, and the goal: one that was set is told again at each change of its state.
    last: String,
    goal: String,
    /// A plan that the agent has just proposed.
    plan: Option<String>,
}

impl Parser for State {
    type About = Segment;

    fn begin(segment: &Segment, sink: &mut dyn Sink) {
        let git = |field: &str| segment.git[field].as_str().map(String::from);
        let facts = [git("commit_hash").map(Event::StartCommit), git("branch").map(Event::Branch)];
        facts.into_iter().flatten().for_each(|fact| sink.push(fact));
    }

    fn row(&mut self, row: &str, segment: &Segment, sink: &mut dyn Sink) -> Row {
        let Ok(line) = serde_json::from_str::<Line<'_>>(row) else { return Row::Damaged };
        if let Some(ordinal) = line.ordinal {
            if segment.end.is_some_and(|end| ordinal >= end) {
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
                "user" => self.message(&text_of(payload.content), sink),
                "assistant" => reply(payload.content, sink),
                _ => {}
            },
            _ => {
                for (question, answer) in self.tools.response(&payload, sink) {
                    sink.push(question);
                    self.prompt(answer, sink);
                }
            }
        }
        Row::Taken
    }
}

impl State {
    fn event(&mut self, event: &Payload<'_>, sink: &mut dyn Sink) {
        let event = match &event.item {
            Some(item) if event.kind == "item_completed" => item,
            _ => event,
        };
        match event.kind {
            "UserMessage" => self.message(&text_of(event.content), sink),
            "user_message" => self.message(&text_of(event.message), sink),
            "AgentMessage" | "agent_message" => {
                reply(event.content.or(event.message), sink);
                if decode::<&str>(event.phase) == "commentary" {
                    sink.push(Event::Working);
                }
            }
            "Plan" => {
                self.plan = Some(text_of(event.text));
                reply(event.text, sink);
            }
            "task_complete" | "turn_aborted" => {
                self.tools.abandon(sink);
                sink.push(if event.kind == "turn_aborted" {
                    Event::Working
                } else {
                    Event::Closed
                });
            }
            "thread_goal_updated" => self.goal(event, sink),
            "CommandExecution" | "exec_command_end" => self.tools.executed(event, sink),
            "FileChange" | "patch_apply_end" => self.tools.patched(event, sink),

            "thread_rolled_back" => {
                let kept = self.prompts.len().saturating_sub(decode(event.num_turns));
                self.turns = self.prompts.drain(kept..).next().unwrap_or(self.turns);
                sink.push(Event::Rewind { keep: self.turns });
            }
            _ => {}
        }
    }

    fn message(&mut self, message: &str, sink: &mut dyn Sink) {
        let (shown, text) = typed::split(message);
        let sets_goal = text
            .strip_prefix("/goal ")
            .is_some_and(|it| it.trim() == self.goal && self.last == self.goal);
        if sets_goal || (shown.is_empty() && text.trim().is_empty()) {
            return;
        }
        self.prompts.push(self.turns);
        if !shown.is_empty() {
            sink.push(Event::Shown(shown));
        }
        if text.trim().is_empty() {
            return;
        }
        self.prompt(text.into(), sink);
        // The client sends these words for the button that approves a plan.
        let approves = ["implement the plan", "please implement this plan"]
            .iter()
            .any(|it| text.get(..it.len()).is_some_and(|start| start.eq_ignore_ascii_case(it)));
        self.plan
            .take()
            .filter(|_| approves)
            .into_iter()
            .for_each(|plan| sink.push(Event::Plan(plan)));
    }

    fn goal(&mut self, event: &Payload<'_>, sink: &mut dyn Sink) {
        let goal =
            decode::<Value>(event.goal)["objective"].as_str().unwrap_or_default().trim().to_owned();
        let typed_already = self.last.trim().trim_start_matches("/goal ") == goal;
        if std::mem::replace(&mut self.goal, goal.clone()) != goal
            && !goal.is_empty()
            && !typed_already
            && goal != self.tools.own_goal
        {
            self.prompt(goal, sink);
        }
    }

    fn prompt(&mut self, text: String, sink: &mut dyn Sink) {
        self.turns += 1;
        self.last.clone_from(&text);
        sink.push(Event::Prompt(text));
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
