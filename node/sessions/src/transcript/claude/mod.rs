//! Claude Code: `projects/<folder>/<session id>.jsonl`, from version 1.0 on.

mod calling;
mod row;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use self::row::{Block, Content, Entry, Input, Queued, decode, summary, typed};
use super::find::{entries, file_name, modified};
use super::rows::{self, Row};
use super::{Event, Homes, Reader, Session, Sink, Todo, fingerprint, shell, unix_time};
use crate::Result;

/// The client cuts a longer folder name and adds a hash.
const FOLDER_NAME_CHARS: usize = 200;

pub(super) struct Claude;

impl Reader for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CODE_SESSION_ID"]
    }

    fn file_per_session(&self) -> bool {
        true
    }

    fn files(&self, homes: &Homes, project: Option<&Path>) -> Vec<PathBuf> {
        let prefix = project.map(folder_name).unwrap_or_default();
        entries(&homes.claude.join("projects"))
            .filter(|folder| {
                file_name(folder)
                    .get(..prefix.len())
                    .is_some_and(|it| it.eq_ignore_ascii_case(&prefix))
            })
            .flat_map(|folder| transcripts(&folder))
            .collect()
    }

    fn sessions(&self, file: &Path) -> Vec<Session> {
        let Some(head) = Head::of(file) else { return Vec::new() };
        // A fork's copied rows may carry the id of the session that they came from.
        let stem = file_name(file).split('.').next().unwrap_or_default();
        let is_uuid =
            stem.len() == 36 && stem.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        let id =
            if is_uuid || head.session_id.is_empty() { stem.to_owned() } else { head.session_id };
        let session = Session::new(&Claude, file, id, head.cwd);
        vec![Session {
            version: head.version,
            started: unix_time(&head.timestamp),
            subagent: head.is_sidechain,
            ..session
        }]
    }

    /// The client writes its costs as it exits.
    fn has_ended(&self, session: &Session) -> bool {
        let last =
            rows::last(&session.file).and_then(|row| serde_json::from_str::<Head>(&row).ok());
        last.is_some_and(|row| row.kind == "cost-state")
    }

    fn read(&self, _: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()> {
        let mut state = State { sidechain: session.subagent, ..State::default() };
        for (file, until) in lineage(&session.file, sink).iter().rev() {
            rows::each(file, sink, |row, sink| state.row(row, until.as_deref(), sink))?;
        }
        Ok(())
    }
}

fn transcripts(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|file| file_name(file).ends_with(".jsonl"))
}

/// The start of the folder name for sessions in or below `project`. Different projects can share one.
fn folder_name(project: &Path) -> String {
    let path = project.to_string_lossy();
    let units = path.trim_start_matches(r"\\?\").encode_utf16().take(FOLDER_NAME_CHARS);
    units
        .map(|unit| {
            u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from)
        })
        .collect()
}

/// `file` and the sessions that it was forked from, newest first, each with the row where its
/// successor takes over. A fork copies rows only from the last compaction on and names no parent,
/// so the parent is the neighbour that holds the fork's first row further down.
fn lineage(file: &Path, sink: &mut dyn Sink) -> Vec<(PathBuf, Option<String>)> {
    let mut chain = vec![(file.to_owned(), None)];
    let mut newer = file.to_owned();
    while sink.wants_all()
        && let Some(head) = Head::of(&newer)
            .filter(|head| head.subtype == "compact_boundary" || head.is_compact_summary)
    {
        let mut neighbours: Vec<_> = newer.parent().into_iter().flat_map(transcripts).collect();
        neighbours.retain(|other| chain.iter().all(|(known, _)| known != other));
        neighbours.sort_by_cached_key(|other| Reverse(modified(other)));
        let is_parent = |other: &PathBuf| {
            Head::of(other).is_some_and(|its| its.uuid != head.uuid && !its.is_sidechain)
                && rows::mentions(other, &format!("\"uuid\":\"{}\"", head.uuid))
        };
        let Some(parent) = neighbours.into_iter().find(is_parent) else {
            sink.push(Event::Gap(
                "The session continues an earlier one whose transcript is missing.".into(),
            ));
            break;
        };
        chain.push((parent.clone(), Some(head.uuid)));
        newer = parent;
    }
    chain
}

/// The first row that is part of the conversation.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    uuid: String,
    cwd: String,
    session_id: String,
    version: String,
    timestamp: String,
    subtype: String,
    is_sidechain: bool,
    is_compact_summary: bool,
    #[serde(rename = "type")]
    kind: String,
}

impl Head {
    fn of(file: &Path) -> Option<Self> {
        rows::head(file, |row| {
            let head: Self = serde_json::from_str(row).ok()?;
            let ours =
                !head.session_id.is_empty() || ["user", "assistant"].contains(&head.kind.as_str());
            (ours && !head.cwd.is_empty()).then_some(head)
        })
    }
}

/// A tool call that counts only once its result is in.
enum Call {
    Edit(String),
    Git,
    CreateTask(Input),
    UpdateTask(Input),
}

#[derive(Default)]
struct State {
    /// Whether the rows wanted are a sub-agent's.
    sidechain: bool,
    /// Resuming can append old rows again.
    seen: HashSet<u64>,
    turns: usize,
    /// For each prompt since the last compaction, by its parent: the turns before it, and its index.
    prompts: HashMap<u64, (usize, Option<u64>)>,
    calls: HashMap<String, Call>,
    tasks: Vec<(String, Todo)>,
    branch: String,
    /// The agent is answering the user's own `!` command, not the turn's prompt.
    aside: bool,
}

impl State {
    fn row(&mut self, row: &str, until: Option<&str>, sink: &mut dyn Sink) -> Row {
        let Ok(entry) = serde_json::from_str::<Entry<'_>>(row) else {
            // Rows of other types may use the same field names in other ways.
            let other = serde_json::from_str::<Head>(row)
                .is_ok_and(|it| it.kind != "user" && it.kind != "assistant");
            return if other { Row::Taken } else { Row::Damaged };
        };
        if until.is_some() && entry.uuid == until {
            return Row::Enough;
        }
        if entry.is_sidechain != self.sidechain
            || entry.uuid.is_some_and(|id| !self.seen.insert(fingerprint(id)))
        {
            return Row::Taken;
        }
        if let Some(branch) =
            entry.git_branch.as_ref().filter(|&name| *name != self.branch && !name.is_empty())
        {
            self.branch.clone_from(branch);
            if branch != "HEAD" {
                sink.push(Event::Branch(branch.clone()));
            }
        }
        match &*entry.kind {
            "user" => self.user(&entry, sink),
            "assistant" => self.assistant(&entry, sink),
            "attachment" => self.attachment(&entry, sink),
            "system" if entry.subtype == Some("compact_boundary") => self.prompts.clear(),
            _ => {}
        }
        Row::Taken
    }

    fn user(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        let content = &entry.message.content;
        let mut results = content.0.iter().filter(|block| block.kind == "tool_result").peekable();
        if results.peek().is_some() {
            results.for_each(|result| self.result(result, entry.tool_use_result, sink));
        } else if entry.is_compact_summary {
            self.prompts.clear();
            sink.push(Event::Summary(summary(&content.text())));
        } else if content.texts().any(|text| text.starts_with("<bash-input>")) {
            self.aside = true;
        } else if !entry.is_meta
            && let Some(text) = typed(content, entry.origin.as_ref())
        {
            self.rewind(entry, sink);
            self.prompt(text, sink);
        }
    }

    /// A prompt that shares its parent with an earlier one replaces it. Parents are also known to
    /// be wrong, so where the client numbers its prompts the numbers must agree, and a doubt keeps both.
    fn rewind(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        let parent = fingerprint(entry.parent_uuid);
        let index = entry.turn_position.as_ref().and_then(|position| position.prompt_index);
        let known_parent = entry.parent_uuid.is_some_and(|id| self.seen.contains(&fingerprint(id)));
        if let Some(&(keep, earlier)) = self.prompts.get(&parent)
            && index.zip(earlier).map_or(known_parent, |(now, then)| now == then)
        {
            self.turns = keep;
            self.prompts.retain(|_, (before, _)| *before < keep);
            sink.push(Event::Rewind { keep });
        }
        self.prompts.entry(parent).or_insert((self.turns, index));
    }

    fn prompt(&mut self, text: String, sink: &mut dyn Sink) {
        self.turns += 1;
        self.aside = false;
        sink.push(Event::Prompt(text));
    }

    /// A message typed while the agent worked has no `user` row.
    fn attachment(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        if let Some(queued) = decode::<Queued<'_>>(entry.attachment)
            && queued.kind == "queued_command"
            && queued.command_mode.is_none_or(|mode| mode == "prompt")
            && let Some(text) = typed(&queued.prompt, queued.origin.as_ref())
        {
            self.prompt(text, sink);
        }
    }

    fn assistant(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        if entry.is_api_error_message {
            return sink.push(Event::Working);
        }
        for block in &entry.message.content.0 {
            match block.kind {
                "text" if self.aside || entry.message.model == Some("<synthetic>") => {}
                "text" if !block.text.trim().is_empty() => {
                    sink.push(Event::Reply(block.text.clone()))
                }
                "tool_use" => self.call(block, sink),
                _ => {}
            }
        }
    }

    fn call(&mut self, block: &Block<'_>, sink: &mut dyn Sink) {
        self.aside = false;
        sink.push(Event::Working);
        let input = || decode::<Input>(block.content).unwrap_or_default();
        let call = match block.name {
            "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => Call::Edit(input().file_path),
            "TaskCreate" => Call::CreateTask(input()),
            "TaskUpdate" => Call::UpdateTask(input()),
            "TodoWrite" => {
                let input = decode::<Value>(block.content).unwrap_or_default();
                let todo = |item: &Value| {
                    Some(Todo {
                        text: item["content"].as_str()?.into(),
                        done: item["status"] == "completed",
                    })
                };
                if let Some(items) = input["todos"].as_array() {
                    sink.push(Event::Todos(items.iter().filter_map(todo).collect()));
                }
                return;
            }
            "Bash" | "PowerShell" => {
                let command = input().command;
                let git = shell::may_move_head(&command);
                sink.push(Event::Command(command));
                if !git {
                    return;
                }
                Call::Git
            }
            _ => return,
        };
        self.calls.insert(block.id.into(), call);
    }

    fn result(&mut self, block: &Block<'_>, details: Option<&RawValue>, sink: &mut dyn Sink) {
        let output = || decode::<Content<'_>>(block.content).unwrap_or_default().text();
        if sink.wants_output() {
            sink.push(Event::Output(output()));
        }
        let id_of = |id: &Value| id.as_str().map_or_else(|| id.to_string(), String::from);
        match self.calls.remove(block.id) {
            // `git commit && git push` can fail after it has committed.
            Some(Call::Git) => return shell::git_report(&output(), sink),
            None => return,
            _ if block.is_error == Some(true) => return,
            Some(Call::Edit(path)) => return sink.push(Event::Edit(path)),
            Some(Call::CreateTask(input)) => {
                let id = id_of(&decode::<Value>(details).unwrap_or_default()["task"]["id"]);
                self.tasks
                    .push((id, Todo { text: input.subject.unwrap_or_default(), done: false }));
            }
            Some(Call::UpdateTask(input)) => {
                let Some(at) = self.tasks.iter().rposition(|(id, _)| *id == id_of(&input.task_id))
                else {
                    return;
                };
                let task = &mut self.tasks[at].1;
                if let Some(subject) = input.subject {
                    task.text = subject;
                }
                match input.status.as_str() {
                    "" => {}
                    "deleted" => drop(self.tasks.remove(at)),
                    status => task.done = status == "completed",
                }
            }
        }
        sink.push(Event::Todos(self.tasks.iter().map(|(_, task)| task.clone()).collect()));
    }
}
