//! Finding the Claude Code session that is making a tool call.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

use crate::transcript::{
    Homes,
    find::{entries, modified},
    tail,
};

/// The call that is running is among the last rows of its transcript.
const TAIL: u64 = 2 << 20;

/// How many of the most recently written transcripts are searched for it.
const RECENT: usize = 16;

impl Homes {
    /// The Claude Code session in which it, or one of its sub-agents, has just made the tool call `id`.
    pub fn calling_transcript(&self, id: &str) -> Option<PathBuf> {
        let holds = |path: &Path| {
            let (_, tail) = tail(path, TAIL).ok()?;
            // The call's own block: a `call-started` row names the id before the turn is written.
            memchr::memmem::find(&tail, format!("\"id\":\"{id}\"").as_bytes())
        };
        let mut files: Vec<_> =
            entries(&self.claude.join("projects")).flat_map(|project| entries(&project)).collect();
        files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
        files.sort_by_cached_key(|file| Reverse(modified(file)));
        files.into_iter().take(RECENT).find(|file| {
            let subagents = entries(&file.with_extension("").join("subagents"));
            std::iter::once(file.clone()).chain(subagents).any(|path| holds(&path).is_some())
        })
    }
}
