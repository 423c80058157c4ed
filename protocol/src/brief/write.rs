//! A brief as Markdown.

use super::layout::{self, Label};
use super::markup::{cited, code, encode, encode_line, keep_edges};
use super::{Brief, Commit, FileEdit, Head, Provenance};

/// How many lines of each long list the page of a session's brief shows.
const PENDING_LINES: usize = 10;
const DONE_LINES: usize = 4;
const COMMIT_LINES: usize = 5;
const FILE_LINES: usize = 7;
/// Of context, only the lines after each item's first count: it is the quoted blocks that grow long.
const CONTEXT_LINES: usize = 12;

/// The lists that may be too long for the page: what it shows, and what follows the turns.
struct Lists<'a> {
    pending: [&'a [String]; 2],
    done: [&'a [String]; 2],
    context: [&'a [String]; 2],
    commits: [&'a [Commit]; 2],
    files: [&'a [FileEdit]; 2],
}

impl Brief {
    /// Whether a first prompt is short enough for the page of a brief that also has the turns.
    pub fn fits_page(first_prompt: &str) -> bool {
        first_prompt.len() <= 600 && first_prompt.lines().count() <= 6
    }

    /// The page that people read. Where there are turns, it leaves to [`Brief::excerpt`] those, the
    /// summary, the commands, a long first prompt and the rest of each long list.
    pub fn page(&self, head: &Head) -> String {
        let (lists, whole) = (self.lists(), self.turns() == 0);
        let (title, continued) = match self.task.split_once('\n') {
            Some((title, continued)) => (title, Some(continued)),
            None => (self.task.as_str(), None),
        };
        let mut page = Page(format!("# {} {}\n{}\n", layout::TITLE, encode(title), head.line()));

        page.section(Label::Task, |page| {
            page.prose(Label::Task, &self.prose.task);
            if let Some(continued) = continued {
                page.heading(3, Label::TaskContinued);
                page.quoted(continued);
            }
            page.list(Label::Corrections, &self.corrections, plain);
            page.list(Label::Constraints, &self.constraints, plain);
            if whole || Self::fits_page(&self.first_prompt) {
                page.quote(Label::FirstPrompt, &self.first_prompt);
            }
        });
        page.section(Label::Stands, |page| {
            page.prose(Label::Stands, &self.prose.stands);
            page.list(Label::InProgress, &self.in_progress, plain);
            page.list(Label::NextSteps, &self.next_steps, plain);
            page.part(Label::Pending, lists.pending, plain);
            page.part(Label::Done, lists.done, plain);
            page.list(Label::Verified, &self.verified, plain);
            page.part(Label::Context, lists.context, plain);
            if whole {
                page.quote(Label::Summary, &self.summary);
            }
        });
        for (label, prose, points) in [
            (Label::Decided, &self.prose.decided, &self.decided),
            (Label::Rejected, &self.prose.rejected, &self.rejected),
            (Label::Open, &self.prose.open_questions, &self.open_questions),
        ] {
            page.section(label, |page| {
                page.prose(label, prose);
                page.items(points.iter().map(cited));
            });
        }
        page.section(Label::References, |page| {
            let facts =
                layout::FACTS.iter().zip([&self.repository, &self.branch, &self.start_commit]);
            let facts = facts.filter(|(_, value)| !value.is_empty());
            page.block(facts.map(|(name, value)| format!("{name} {}", code(&encode_line(value)))));
            page.prose(Label::References, &self.prose.references);
            page.part(Label::Commits, lists.commits, Commit::line);
            page.part(Label::Files, lists.files, FileEdit::line);
            if whole {
                page.list(Label::Commands, &self.commands, command);
            }
            page.list(Label::Review, &self.review, plain);
        });
        page.block([self.provenance.line()]);
        page.0
    }

    /// What the user typed and the agent replied, turn by turn, and then [`Brief::appendix`]. Empty if there are no turns.
    pub fn excerpt(&self) -> String {
        if self.turns() == 0 {
            return String::new();
        }
        let mut page = Page(format!("# {}\n", Label::Excerpt.name()));
        for turn in 1..=self.turns() {
            let sides =
                [(Label::User(turn), &self.user_messages), (Label::Agent(turn), &self.replies)];
            for (label, texts) in sides {
                match texts.get(turn - 1) {
                    // An empty turn needs no heading, unless only that can show how many there were.
                    Some(text) if text.is_empty() && turn == texts.len() => {
                        page.heading(3, label);
                        page.block([layout::NOTHING]);
                    }
                    Some(text) => page.quote(label, text),
                    None => {}
                }
            }
        }
        page.0 + &self.appendix()
    }

    /// What is neither on the page nor in a turn. Empty if there is no such thing.
    pub fn appendix(&self) -> String {
        let (lists, mut page) = (self.lists(), Page(String::new()));
        if self.turns() == 0 {
            return page.0;
        }
        if !Self::fits_page(&self.first_prompt) {
            if self.user_messages.first() == Some(&self.first_prompt) {
                page.heading(3, Label::FirstPrompt);
                page.block([layout::AS_TURN_1]);
            } else {
                page.quote(Label::FirstPrompt, &self.first_prompt);
            }
        }
        page.list(Label::MoreContext, lists.context[1], plain);
        page.quote(Label::Summary, &self.summary);
        page.list(Label::MorePending, lists.pending[1], plain);
        page.list(Label::EarlierDone, lists.done[1], plain);
        page.list(Label::EarlierCommits, lists.commits[1], Commit::line);
        page.list(Label::MoreFiles, lists.files[1], FileEdit::line);
        page.list(Label::Commands, &self.commands, command);
        if page.0.is_empty() {
            page.0
        } else {
            format!("\n## {}\n{}", Label::Appendix.name(), page.0)
        }
    }

    fn lists(&self) -> Lists<'_> {
        fn first<T>(items: &[T], count: usize) -> [&[T]; 2] {
            items.split_at(count.min(items.len())).into()
        }
        fn last<T>(items: &[T], count: usize) -> [&[T]; 2] {
            let (earlier, shown) = items.split_at(items.len().saturating_sub(count));
            [shown, earlier]
        }
        let room = |lines| if self.turns() == 0 { usize::MAX } else { lines };
        let mut used = 0;
        let fitting = self.context.iter().take_while(|item| {
            used += item.lines().count().saturating_sub(1);
            used <= room(CONTEXT_LINES)
        });
        Lists {
            pending: first(&self.todo_open, room(PENDING_LINES)),
            done: last(&self.todo_done, room(DONE_LINES)),
            context: first(&self.context, fitting.count()),
            commits: last(&self.commits, room(COMMIT_LINES)),
            files: first(&self.files, room(FILE_LINES)),
        }
    }

    /// The page, then the excerpt: the draft file and the preview. It shows every field.
    pub fn to_text(&self, head: &Head) -> String {
        // The excerpt may have megabytes, and is not copied.
        let (mut text, gap) = (self.excerpt(), if self.turns() == 0 { "" } else { "\n" });
        text.insert_str(0, &(self.page(head) + gap));
        text
    }
}

/// Markdown under construction: blocks of lines with one blank line between them.
struct Page(String);

impl Page {
    fn block(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        for (n, line) in lines.into_iter().enumerate() {
            self.0.extend([if n == 0 { "\n" } else { "" }, line.as_ref(), "\n"]);
        }
    }

    fn heading(&mut self, level: usize, label: Label) {
        self.block([format!("{} {}", "#".repeat(level), label.name())]);
    }

    fn section(&mut self, label: Label, body: impl FnOnce(&mut Page)) {
        self.heading(2, label);
        let empty = self.0.len();
        body(self);
        if self.0.len() == empty {
            self.block([if label == Label::Task { layout::ONLY_TITLE } else { layout::NOTHING }]);
        }
    }

    fn prose(&mut self, section: Label, text: &str) {
        let text = keep_edges(&encode(text));
        // An unclosed fence would turn the rest of the page into code in a viewer.
        let unclosed = text.lines().filter(|line| layout::is_fence(line)).count() % 2 == 1;
        self.block(text.lines().map(|line| {
            let bare = line.trim_start_matches('\\');
            let fence = layout::is_fence(bare) && (unclosed || bare != line);
            let escape = fence || layout::looks_structural(line, section);
            format!("{}{line}", if escape { "\\" } else { "" })
        }));
    }

    fn list<T>(&mut self, label: Label, items: &[T], line: impl Fn(&T) -> String) {
        if !items.is_empty() {
            self.heading(3, label);
            self.items(items.iter().map(line));
        }
    }

    /// The part of a list that the page shows, and a pointer to the rest.
    fn part<T>(&mut self, label: Label, [shown, rest]: [&[T]; 2], line: impl Fn(&T) -> String) {
        if !shown.is_empty() || !rest.is_empty() {
            self.heading(3, label);
            self.items(shown.iter().map(line));
            self.block((!rest.is_empty()).then_some(layout::MORE));
        }
    }

    fn items(&mut self, encoded: impl Iterator<Item = String>) {
        self.block(encoded.map(|item| format!("- {}", keep_edges(&item).replace('\n', "\n  "))));
    }

    fn quote(&mut self, label: Label, text: &str) {
        if !text.is_empty() {
            self.heading(3, label);
            self.quoted(text);
        }
    }

    fn quoted(&mut self, text: &str) {
        self.0.push('\n');
        for line in encode(text).split('\n') {
            self.0.extend([if line.is_empty() { ">" } else { "> " }, line, "\n"]);
        }
    }
}

fn plain(text: &impl AsRef<str>) -> String {
    encode(text.as_ref()).into_owned()
}

fn command(text: &impl AsRef<str>) -> String {
    code(&encode(text.as_ref()))
}

impl Head {
    fn line(&self) -> String {
        let [from, to, date, id] =
            [&self.from, &self.to, &self.date, &self.id].map(|s| encode_line(s));
        let mut parts = vec![format!("From: {from}"), format!("To: {to}"), date, id];
        parts.retain(|part| !part.is_empty());
        parts.join(layout::SEPARATOR)
    }
}

impl Commit {
    fn line(&self) -> String {
        if self.sha.is_empty() && self.subject.starts_with(char::is_alphanumeric) {
            return plain(&self.subject);
        }
        format!("{} {}", code(&encode_line(&self.sha)), encode(&self.subject))
    }
}

impl FileEdit {
    fn line(&self) -> String {
        let path = code(&encode_line(&self.path));
        match self.edits {
            0 => path,
            1 => format!("{path} (1 edit)"),
            edits => format!("{path} ({edits} edits)"),
        }
    }
}

impl Provenance {
    fn line(&self) -> String {
        let mut clauses = Vec::new();
        if self.writer.is_empty() {
            let how = if self.client.is_empty() { layout::BY_SENDER } else { layout::EXTRACTED };
            clauses.push(how.to_owned());
        }
        let values = [&self.writer, &self.client, &self.session, &self.file];
        for (clause, value) in layout::SOURCES.iter().zip(values).filter(|(_, v)| !v.is_empty()) {
            clauses.push(format!("{clause}{}", code(&encode_line(value))));
        }
        if self.stopped_midway {
            clauses.push(layout::MIDWAY.to_owned());
        }
        if self.unreadable > 0 {
            clauses.push(format!("{}{}", layout::UNREADABLE, self.unreadable));
        }
        clauses.push(layout::UNCHECKED.to_owned());
        format!("{}{}", layout::PROVENANCE, clauses.join(layout::SEPARATOR))
    }
}
