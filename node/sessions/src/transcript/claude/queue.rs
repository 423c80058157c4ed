//! Messages typed while the agent works. Depending on the version, one that the agent takes in
//! mid-turn gets a row of its own or only the rows of the queue, and must count once.

use std::mem;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Queue {
    /// Oldest first, each with whether the agent may have taken it in.
    waiting: Vec<(String, bool)>,
    /// Passed on from the queue, and perhaps still to get a row.
    passed: Vec<String>,
    /// The next row of the user's comes from the queue.
    dequeued: bool,
}

impl Queue {
    /// Takes a row of the queue. Its `content` is absent, or else what the user typed of it.
    pub fn apply(&mut self, operation: &str, content: Option<Option<String>>) {
        match (operation, content) {
            ("enqueue", Some(Some(text))) => self.waiting.push((text, false)),
            ("dequeue", _) => self.dequeued = true,
            // Without content it may be a notice that left the queue. Then a row follows all the same.
            ("remove", content) => {
                let meant =
                    |text: &String| content.as_ref().is_none_or(|it| it.as_ref() == Some(text));
                let found = self.waiting.iter_mut().find(|(text, taken)| !taken && meant(text));
                found.into_iter().for_each(|(_, taken)| *taken = true);
            }
            // The user took the queue back into the editor.
            ("popAll", _) => self.waiting.retain(|(_, taken)| *taken),
            _ => {}
        }
    }

    /// What the agent has taken in, or `all` that was typed, and has no row.
    pub fn drain(&mut self, all: bool) -> Vec<String> {
        let due = self.waiting.extract_if(.., |(_, taken)| all || *taken);
        let due: Vec<_> = due.map(|(text, _)| text).collect();
        self.passed.extend(due.iter().cloned());
        due
    }

    /// The messages to pass on for a row that holds `text`: none if it has been, and first any
    /// that it overtook. `queued` says that the row is of a kind that only the queue makes.
    pub fn row(&mut self, text: String, queued: bool) -> Vec<String> {
        let queued = mem::take(&mut self.dequeued) || queued;
        if let Some(at) = self.passed.iter().position(|it| queued && it.trim() == text.trim()) {
            self.passed.remove(at);
            return Vec::new();
        }
        // Several that waited together may come as one row, and a row may expand a placeholder.
        let same = self.waiting.iter().position(|(it, _)| it.trim() == text.trim());
        let before = self.waiting.len();
        self.waiting.retain(|(it, _)| same.is_some() || !queued || !text.contains(it.trim()));
        let front = (queued && before > 0 && self.waiting.len() == before).then_some(0);
        let mut due = Vec::new();
        if let Some(at) = same.or(front) {
            due.extend(self.waiting.drain(..=at).map(|(text, _)| text).take(at));
        } else if !queued {
            due = self.drain(true);
            self.passed.clear();
        }
        due.push(text);
        due
    }

    /// Takes a row that is not the user's, such as a notice that waited in the queue too.
    pub fn other_row(&mut self) {
        self.dequeued = false;
    }
}
