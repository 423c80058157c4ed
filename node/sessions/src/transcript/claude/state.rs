//! Claude Code's rows as events.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Head;
use super::queue::Queue;
use super::row::{
    Content, Entry, Queued, bare_command, decode, shown_beside, shown_shell, summary, typed,
};
use super::tools::Tools;
use crate::transcript::bookmark::Parser;
use crate::transcript::rows::Row;
use crate::transcript::{Event, Sink, fingerprint};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// Whether the rows wanted are a sub-agent's.
    sidechain: bool,
    /// Resuming can append old rows again.
    seen: HashSet<u64>,
    turns: usize,
    /// For each prompt since the last compaction, by its parent: the turns before it, and its index.
    prompts: HashMap<u64, (usize, Option<u64>)>,
    tools: Tools,
    queue: Queue,
    branch: String,
    /// The shell's folder, as JSON.
    cwd: String,
    /// The user's own `!` command, while the agent answers that and not the turn's prompt.
    aside: Option<String>,
    /// A slash command that is the user's own if its text follows, and else the client's.
    command: Option<String>,
    /// Each of the calls that were refused together gets the same reason.
    reason: String,
}

impl Parser for State {
    /// The row at which a fork takes over.
    type About = Option<String>;

    fn row(&mut self, row: &str, until: &Option<String>, sink: &mut dyn Sink) -> Row {
        let Ok(entry) = serde_json::from_str::<Entry<'_>>(row) else {
            // Rows of other types may use the same field names in other ways.
            let other = serde_json::from_str::<Head>(row)
                .is_ok_and(|it| it.kind != "user" && it.kind != "assistant");
            return if other { Row::Taken } else { Row::Damaged };
        };
        if until.is_some() && entry.uuid == until.as_deref() {
            return Row::Enough;
        }
        // The rows of the queue have no id.
        let id = entry
            .uuid
            .map(fingerprint)
            .or((entry.operation == Some("enqueue")).then(|| fingerprint(row)));
        if entry.is_sidechain != self.sidechain || id.is_some_and(|id| !self.seen.insert(id)) {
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
        if let Some(cwd) = entry.cwd.filter(|cwd| cwd.get() != self.cwd) {
            self.cwd = cwd.get().into();
            sink.push(Event::Folder(decode(entry.cwd).unwrap_or_default()));
        }
        match (&*entry.kind, entry.subtype) {
            ("user", _) => self.user(&entry, sink),
            ("assistant", _) => self.assistant(&entry, sink),
            ("attachment", _) => self.attachment(&entry, sink),
            ("queue-operation", _) => {
                let content = decode::<Content<'_>>(entry.content);
                content.iter().for_each(|it| self.tools.notice(&it.text(), sink));
                self.queue
                    .apply(entry.operation.unwrap_or_default(), content.map(|it| typed(&it, None)));
            }
            ("pr-link", _) => {
                entry.pr_url.into_iter().for_each(|url| sink.push(Event::PullRequest(url)))
            }
            ("system", Some("compact_boundary")) => self.prompts.clear(),
            ("system", Some("away_summary")) => {
                let recap: String = decode(entry.content).unwrap_or_default();
                sink.push(Event::Recap(
                    recap.trim_end_matches("(disable recaps in /config)").trim().into(),
                ));
            }
            _ => {}
        }
        Row::Taken
    }
}

impl State {
    pub fn new(sidechain: bool) -> Self {
        Self { sidechain, ..Self::default() }
    }

    /// Passes on what the transcript's end left open.
    pub fn finish(mut self, sink: &mut dyn Sink) {
        self.tools.abandon(sink);
        let waiting = self.queue.drain(true);
        self.prompt(waiting, sink);
    }

    fn user(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        let (content, command) = (&entry.message.content, self.command.take());
        let mut results = content.0.iter().filter(|block| block.kind == "tool_result").peekable();
        let first = content.texts().next().unwrap_or_default();
        if results.peek().is_some() {
            let said: Vec<_> =
                results.flat_map(|it| self.tools.result(it, entry.tool_use_result, sink)).collect();
            for (about, words) in said {
                if matches!(about, Event::Asked(_)) || self.reason != words {
                    sink.push(about);
                    self.prompt([words.clone()], sink);
                    self.reason = words;
                }
            }
            // A note that was added while approving a call.
            self.prompt(typed(content, entry.origin.as_ref()).filter(|_| !entry.is_meta), sink);
        } else if entry.is_compact_summary {
            self.prompts.clear();
            sink.push(Event::Summary(summary(&content.text())));
        } else if first.starts_with("<bash-") {
            let command = self.aside.get_or_insert_default();
            shown_shell(&content.text(), command)
                .into_iter()
                .for_each(|it| sink.push(Event::Shown(it)));
        } else if entry.is_meta {
            self.prompt(command.filter(|_| !first.contains("Caveat: The messages below")), sink);
            // Such as a hook's feedback, on which the agent goes on after its reply.
            sink.push(Event::Closed);
        } else if let Some(text) = typed(content, entry.origin.as_ref()) {
            self.tools.abandon(sink);
            let mut due = self.queue.row(text, false);
            let Some(text) = due.pop() else { return };
            self.prompt(due, sink);
            self.rewind(entry, sink);
            shown_beside(content).for_each(|it| sink.push(Event::Shown(it)));
            self.prompt([text], sink);
            entry.plan_content.iter().for_each(|plan| sink.push(Event::Plan(plan.clone())));
        } else {
            self.command = bare_command(first);
            self.queue.other_row();
            self.tools.notice(first, sink);
            sink.push(if first.starts_with("[Request interrupted") {
                Event::Working
            } else {
                Event::Closed
            });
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

    fn prompt(&mut self, texts: impl IntoIterator<Item = String>, sink: &mut dyn Sink) {
        for text in texts {
            self.turns += 1;
            (self.aside, self.reason) = (None, String::new());
            sink.push(Event::Prompt(text));
        }
    }

    /// A message typed while the agent worked has no `user` row.
    fn attachment(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        if let Some(queued) = decode::<Queued<'_>>(entry.attachment)
            && queued.kind == "queued_command"
            && queued.command_mode.is_none_or(|mode| mode == "prompt")
            && let Some(text) = typed(&queued.prompt, queued.origin.as_ref())
        {
            let due = self.queue.row(text, true);
            self.prompt(due, sink);
        }
    }

    fn assistant(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        let taken_in = self.queue.drain(false);
        self.prompt(taken_in, sink);
        if entry.is_api_error_message {
            return sink.push(Event::Working);
        }
        for block in &entry.message.content.0 {
            match block.kind {
                "text" if self.aside.is_some() || entry.message.model == Some("<synthetic>") => {}
                "text" if !block.text.trim().is_empty() => {
                    sink.push(Event::Reply(block.text.clone()))
                }
                "tool_use" => {
                    self.aside = None;
                    self.tools.call(block, sink);
                }
                _ => {}
            }
        }
    }
}
