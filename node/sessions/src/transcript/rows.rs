//! The rows of a JSON Lines file, whatever state the file is in.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::lines::{Lines, Source};
use super::{Event, Sink};
use crate::{Error, Result};

/// How much is read ahead at a time.
const BATCH_BYTES: usize = 256 << 10;
/// Clients may write bookkeeping rows before the first that describes the session.
const HEAD_ROWS: usize = 500;
/// How rows begin, to find a whole one that was appended to a torn one.
const ROW_OPENERS: [&str; 2] = ["{\"parentUuid\":", "{\"timestamp\":"];

/// What a reader made of a row.
pub(super) enum Row {
    Taken,
    Damaged,
    /// The reader wants no more.
    Enough,
}

/// Gives `take` each row of `file`, and tells `sink` if any were damaged.
pub(super) fn each(
    file: &Path,
    sink: &mut dyn Sink,
    take: impl FnMut(&str, &mut dyn Sink) -> Row,
) -> Result<()> {
    let mut count = Count::default();
    count.each(file, sink, take).map_err(|error| Error::File(file.into(), error))?;
    count.report(sink);
    Ok(())
}

/// The lines of a file so far, and those of them that were damaged.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Count {
    lines: u64,
    damaged: u64,
    first: Option<u64>,
}

impl Count {
    /// Gives `take` each row of `source`, which are the file's next.
    pub fn each(
        &mut self,
        source: impl Source,
        sink: &mut dyn Sink,
        mut take: impl FnMut(&str, &mut dyn Sink) -> Row,
    ) -> io::Result<()> {
        let read = if sink.wants_all() { read_ahead } else { read };
        read(source, &mut |row| {
            self.lines += 1;
            if row.trim_start().is_empty() {
                return true;
            }
            let mut outcome = take(row, sink);
            if matches!(outcome, Row::Damaged) {
                let (whole, rest) = joined(row);
                // A torn row may have a whole one appended.
                let appended = ROW_OPENERS
                    .iter()
                    .filter_map(|opener| rest.rfind(opener))
                    .max()
                    .filter(|&at| at > 0);
                let mut torn = !rest.trim().is_empty();
                for row in whole.into_iter().chain(appended.map(|at| &rest[at..])) {
                    outcome = take(row, sink);
                    torn |= matches!(outcome, Row::Damaged);
                    if matches!(outcome, Row::Enough) {
                        break;
                    }
                }
                if torn {
                    self.damaged += 1;
                    self.first.get_or_insert(self.lines);
                }
            }
            !matches!(outcome, Row::Enough) && !sink.has_enough()
        })
    }

    pub fn report(self, sink: &mut dyn Sink) {
        if let Some(first) = self.first {
            sink.push(Event::Damaged { rows: self.damaged, first });
        }
    }
}

/// Gives `take` the rows of `source` for as long as it returns true.
fn read(source: impl Source, take: &mut dyn FnMut(&str) -> bool) -> io::Result<()> {
    let mut rows = Lines::open(source, 16 << 10)?;
    while rows.next()?.is_some_and(|row| take(&row)) {}
    Ok(())
}

/// The same, with the next rows read and mended on another thread meanwhile.
fn read_ahead(source: impl Source, take: &mut dyn FnMut(&str) -> bool) -> io::Result<()> {
    let (sender, batches) = mpsc::sync_channel::<(String, Vec<Range<usize>>)>(1);
    let fill = move || {
        let mut rows = Lines::open(source, BATCH_BYTES)?;
        loop {
            let (mut text, mut places) = (String::with_capacity(2 * BATCH_BYTES), Vec::new());
            while text.len() + places.len() < BATCH_BYTES
                && let Some(row) = rows.next()?
            {
                places.push(text.len()..text.len() + row.len());
                text += &row;
            }
            if places.is_empty() || sender.send((text, places)).is_err() {
                return Ok(());
            }
        }
    };
    thread::scope(|scope| {
        let reader = thread::Builder::new().spawn_scoped(scope, fill)?;
        let whole =
            batches.into_iter().all(|(text, rows)| rows.into_iter().all(|at| take(&text[at])));
        let read = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        if whole { read } else { Ok(()) }
    })
}

/// The whole rows at the start of `line`, and what is left. Two writers may leave no line break between theirs.
fn joined(line: &str) -> (Vec<&str>, &str) {
    let mut stream = serde_json::Deserializer::from_str(line).into_iter::<&RawValue>();
    let whole = stream.by_ref().map_while(|row| Some(row.ok()?.get())).collect();
    (whole, line.get(stream.byte_offset()..).unwrap_or_default())
}

/// The first thing that `look` finds in the opening rows of `file`.
pub(super) fn head<T>(file: &Path, mut look: impl FnMut(&str) -> Option<T>) -> Option<T> {
    let mut rows = Lines::open(file, 16 << 10).ok()?;
    for _ in 0..HEAD_ROWS {
        let line = rows.next().ok()??;
        if let Some(found) = look(&line).or_else(|| {
            line.contains("}{").then(|| joined(&line).0.into_iter().find_map(&mut look))?
        }) {
            return Some(found);
        }
    }
    None
}

/// About the last `bytes` of `file`, and where in it they start.
pub fn tail(file: &Path, bytes: u64) -> io::Result<(u64, Vec<u8>)> {
    let (mut file, mut tail) = (File::open(file)?, Vec::new());
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
    file.read_to_end(&mut tail)?;
    Ok((start, tail))
}

/// The last row of a plain file, if it is short.
pub(super) fn last(file: &Path) -> Option<String> {
    let (_, tail) = tail(file, 16 << 10).ok()?;
    String::from_utf8_lossy(&tail).lines().next_back().map(String::from)
}

/// Whether any row of `file` holds `text`.
pub(super) fn mentions(file: &Path, text: &str) -> bool {
    let Ok(mut rows) = Lines::open(file, 256 << 10) else { return false };
    let finder = memmem::Finder::new(text);
    while let Ok(Some(row)) = rows.next() {
        if finder.find(row.as_bytes()).is_some() {
            return true;
        }
    }
    false
}
