//! A brief as Markdown.

use super::layout::{self, Label};
use super::markup::{cited, code, encode, encode_line, keep_edges};
use super::{Brief, Commit, FileEdit, Head, Provenance};

impl Brief {
    /// The page that people read: everything but the turns.
    pub fn page(&self, head: &Head) -> String {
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
            page.quote(Label::FirstPrompt, &self.first_prompt);
        });
        page.section(Label::Stands, |page| {
            page.prose(Label::Stands, &self.prose.stands);
            page.list(Label::Done, &self.todo_done, plain);
            page.list(Label::InProgress, &self.in_progress, plain);
            page.list(Label::Pending, &self.todo_open, plain);
            page.list(Label::Verified, &self.verified, plain);
            page.list(Label::Context, &self.context, plain);
            page.list(Label::NextSteps, &self.next_steps, plain);
            page.quote(Label::Summary, &self.summary);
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
            page.list(Label::Commits, &self.commits, Commit::line);
            page.list(Label::Files, &self.files, FileEdit::line);
            page.list(Label::Commands, &self.commands, |command| code(&encode(command)));
            page.list(Label::Review, &self.review, plain);
        });
        page.block([self.provenance.line()]);
        page.0
    }

    /// What the user typed and the agent replied, turn by turn. Empty if there are no turns.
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
        page.0
    }

    /// The page, then the excerpt: the draft file and the preview. It shows every field.
    pub fn to_text(&self, head: &Head) -> String {
        let gap = if self.turns() == 0 { "" } else { "\n" };
        self.page(head) + gap + &self.excerpt()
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
