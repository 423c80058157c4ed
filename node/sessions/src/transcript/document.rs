//! A transcript that is one JSON document, and so cannot be read a row at a time.

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::rows::{self, Row};
use super::{Event, Sink};
use crate::{Error, Result};

/// A document is held whole, and takes several times its size in memory.
const MAX_BYTES: usize = 64 << 20;

/// Takes events that nobody wants.
pub(super) struct Nowhere;

impl Sink for Nowhere {
    fn push(&mut self, _: Event) {}
}

/// The document in `file`, in any encoding that rows may have.
pub(super) fn read<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let (mut text, mut size) = (String::new(), 0);
    rows::each(file, &mut Nowhere, |row, _| {
        size += row.len() + 1;
        if size > MAX_BYTES {
            return Row::Enough;
        }
        text.extend([row, "\n"]);
        Row::Taken
    })?;
    let unreadable = |why| Error::File(file.into(), io::Error::other(why));
    check_size(file, size)?;
    serde_json::from_str(&text).map_err(|error| {
        unreadable(format!(
            "the transcript's JSON is damaged, or has a line of more than 16 MiB ({error}); if its client is still writing, try again"
        ))
    })
}

/// Fails once `bytes` of `file` are more than may be held.
pub(super) fn check_size(file: &Path, bytes: usize) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let why = format!(
        "a transcript that has to be read whole may have {} MiB, and this one has more; hand off from notes instead",
        MAX_BYTES >> 20
    );
    Err(Error::File(file.into(), io::Error::other(why)))
}

/// Whether `file` opens a JSON object, and has one of `keys` near its start. This tells whose
/// document it is even if it is torn or too large.
pub(super) fn opens_with(file: &Path, keys: &[&str]) -> bool {
    let mut opened = false;
    let found = rows::head(file, |row| {
        opened |= row.trim_start().starts_with('{');
        let has = |key: &&str| row.contains(&format!("\"{key}\":"));
        match opened {
            true => keys.iter().any(has).then_some(true),
            false => (!row.trim().is_empty()).then_some(false),
        }
    });
    found == Some(true)
}

/// Whether `file` is a `.json` transcript that its client has since converted to `.jsonl`.
pub(super) fn is_superseded(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == "json") && file.with_extension("jsonl").exists()
}
