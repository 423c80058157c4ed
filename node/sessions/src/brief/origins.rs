//! The turns behind those parts of a brief that cite none, so that they can go with their turn.

use std::collections::{BTreeSet, HashMap, HashSet};

use hnode_protocol::brief::{Brief, Commit};
use serde::{Deserialize, Serialize};

use super::quote::code;
use crate::commands::Did;
use crate::transcript::Transcript;

/// For each item of a brief's lists, at the same index, the turns that it came from. It stays with
/// the draft and is never sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origins {
    pub(super) commands: Vec<Vec<usize>>,
    pub(super) verified: Vec<Vec<usize>>,
    pub(super) files: Vec<Vec<usize>>,
    commits: Vec<Vec<usize>>,
    todo_done: Vec<Vec<usize>>,
    todo_open: Vec<Vec<usize>>,
    /// The client's summary is of the turns up to this one.
    summary: Option<usize>,
}

impl Origins {
    /// Those of the summary, the to-do list and the commits of `brief`.
    pub(super) fn of(brief: &Brief, transcript: &Transcript) -> Self {
        let mut listed = HashMap::new();
        for (number, turn) in transcript.work().rev() {
            listed.extend(turn.todos.iter().flatten().map(|todo| (todo.text.as_str(), number)));
        }
        let todos = |done| {
            let wanted = transcript.todos().iter().filter(|todo| todo.done == done);
            wanted.map(|todo| Vec::from_iter(listed.get(&*todo.text).copied())).collect()
        };
        let mut made = HashMap::<_, Vec<_>>::new();
        for (number, _, did) in transcript.did() {
            if let Did::Commit { subject, .. } = did {
                made.entry(subject).or_default().push(number);
            }
        }
        // A commit that only git knew of was matched to the command that holds its subject.
        let commit = |Commit { subject, .. }: &Commit| {
            made.get(subject).cloned().unwrap_or_else(|| {
                let names = |command: &String| command.contains(subject);
                let turns = transcript.work().filter(|(_, turn)| turn.commands.iter().any(names));
                turns.map(|(number, _)| number).take(1).collect()
            })
        };
        Self {
            commits: brief.commits.iter().map(commit).collect(),
            todo_done: todos(true),
            todo_open: todos(false),
            summary: Some(transcript.summed_up),
            ..Self::default()
        }
    }

    /// Whether these are the origins of a session's brief. Any other brief has none.
    pub fn are_known(&self) -> bool {
        self.summary.is_some()
    }

    /// Takes out of `brief` all that only the `struck` turns gave to `drafted`, of which it is a
    /// later version. The client's summary goes if it may be of any of them.
    pub fn strike(&self, brief: &mut Brief, drafted: &Brief, struck: &BTreeSet<usize>) {
        let (was, text) = (drafted, String::clone);
        drop_struck(&mut brief.commands, &was.commands, &self.commands, struck, text);
        drop_struck(&mut brief.verified, &was.verified, &self.verified, struck, text);
        drop_struck(&mut brief.todo_done, &was.todo_done, &self.todo_done, struck, text);
        drop_struck(&mut brief.todo_open, &was.todo_open, &self.todo_open, struck, text);
        drop_struck(&mut brief.commits, &was.commits, &self.commits, struck, |it| {
            format!("{} {}", it.sha, it.subject)
        });
        let paths =
            drop_struck(&mut brief.files, &was.files, &self.files, struck, |it| it.path.clone());
        brief.in_progress.retain(|line| !paths.iter().any(|path| line.contains(&code(path))));
        if struck.first().is_some_and(|first| self.summary.is_none_or(|last| *first <= last)) {
            let clients: HashSet<_> = drafted.summary.lines().collect();
            let own = brief.summary.lines().filter(|line| !clients.contains(line));
            brief.summary = own.collect::<Vec<_>>().join("\n");
        }
    }
}

/// Removes from `items` what no standing turn gave to `drafted`, and returns the keys of that.
fn drop_struck<T>(
    items: &mut Vec<T>,
    drafted: &[T],
    origins: &[Vec<usize>],
    struck: &BTreeSet<usize>,
    key: fn(&T) -> String,
) -> HashSet<String> {
    // What came before the first message goes with it.
    let is_struck = |turns: &[usize]| {
        !turns.is_empty() && turns.iter().all(|turn| struck.contains(turn.max(&1)))
    };
    let keys = |wanted| {
        let items = drafted.iter().zip(origins).filter(|(_, turns)| is_struck(turns) == wanted);
        items.map(|(item, _)| key(item)).collect::<HashSet<_>>()
    };
    let gone = &keys(true) - &keys(false);
    items.retain(|item| !gone.contains(&key(item)));
    gone
}
