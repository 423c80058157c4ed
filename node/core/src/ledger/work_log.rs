//! The part of a handoff that lists its session's tool calls: see `docs/design/protocol.md`.
//!
//! Inputs and outputs stand in it unquoted, so the secret check sees them as they were printed.

use std::{
    fmt,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use crate::error::{At, HandoffError, Result};

/// The name of the part.
pub(crate) const WORK_LOG: &str = "work-log.txt";

/// What the log's own lines start with. A line of a call that starts so is written after a space.
const MARK: &str = "@@@ ";
const OUTPUT: &str = "@@@ output\n";
const LEFT_OUT: &str = "Older calls left out: ";

/// The most that is held of a log at a time, whoever wrote it. A call that we write is far shorter.
const MAX_CALL_BYTES: usize = 256 << 10;

/// One call of a log. Displaying it gives its lines.
#[derive(Debug, Default)]
pub struct LoggedCall {
    /// Counted from 1, as in the brief; 0 before the first typed message.
    pub turn: usize,
    /// In words, on one line.
    pub outcome: String,
    /// On one line.
    pub tool: String,
    pub input: String,
    pub output: String,
}

/// A log that is being read, one call at a time.
pub(crate) struct WorkLog {
    /// All that stands before the first call.
    pub preface: String,
    path: PathBuf,
    file: BufReader<File>,
    lines: usize,
    /// The call whose heading was read last.
    ahead: Option<LoggedCall>,
}

impl WorkLog {
    /// The preface of a log that has no room for the `left_out` oldest calls.
    pub fn preface(left_out: usize) -> String {
        let about =
            "Work log: the session's tool calls, oldest first. [… N bytes …] marks a cut.\n";
        if left_out == 0 { about.into() } else { format!("{about}{LEFT_OUT}{left_out}\n") }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = BufReader::new(File::open(path).at(path)?);
        let mut log =
            Self { preface: String::new(), path: path.into(), file, lines: 0, ahead: None };
        log.preface = log.body()?.trim_end().to_owned() + "\n";
        Ok(log)
    }

    /// How many older calls the preface says there were.
    pub fn left_out(&self) -> usize {
        let stated = self.preface.lines().find_map(|line| line.strip_prefix(LEFT_OUT));
        stated.and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// The next call, or nothing at the end.
    pub fn call(&mut self) -> Result<Option<LoggedCall>> {
        let Some(call) = self.ahead.take() else { return Ok(None) };
        let body = self.body()?;
        let parted = body.strip_prefix(OUTPUT).map(|output| ("", output));
        let parted = parted.or_else(|| body.split_once(&format!("\n{OUTPUT}")));
        let (input, output) = parted.unwrap_or((&body, ""));
        Ok(Some(LoggedCall {
            input: input.trim_end().into(),
            output: output.trim_end().into(),
            ..call
        }))
    }

    /// The lines up to the next heading.
    fn body(&mut self) -> Result<String> {
        let mut body = Vec::new();
        loop {
            let start = body.len();
            let mut room = (&mut self.file).take((MAX_CALL_BYTES + 1 - start) as u64);
            let read = room.read_until(b'\n', &mut body).at(&self.path)?;
            self.lines += 1;
            if body.len() > MAX_CALL_BYTES {
                return Err(HandoffError::BadWorkLog { line: self.lines }).at(&self.path);
            }
            // An editor may have changed the line ends.
            if body[start..].ends_with(b"\r\n") {
                body.remove(body.len() - 2);
            }
            self.ahead = LoggedCall::headed(&body[start..]);
            if read == 0 || self.ahead.is_some() {
                body.truncate(start);
                return Ok(String::from_utf8(body)
                    .unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into()));
            }
        }
    }
}

impl LoggedCall {
    /// The call that `line` is the heading of, as yet without input and output.
    fn headed(line: &[u8]) -> Option<Self> {
        let heading = String::from_utf8_lossy(line.strip_prefix(MARK.as_bytes())?);
        let (turn, rest) = heading.strip_prefix("turn ")?.split_once(", ")?;
        let (outcome, tool) = rest.split_once(':')?;
        let (turn, outcome, tool) = (turn.parse().ok()?, outcome.into(), tool.trim().into());
        Some(Self { turn, outcome, tool, ..Self::default() })
    }
}

impl fmt::Display for LoggedCall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "\n{MARK}turn {}, {}: {}", self.turn, self.outcome, self.tool)?;
        for (opening, text) in [("", &self.input), (OUTPUT, &self.output)] {
            if !text.is_empty() {
                out.write_str(opening)?;
            }
            for line in text.lines() {
                writeln!(out, "{}{line}", if line.starts_with(MARK) { " " } else { "" })?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn a_call_of_the_limit_is_read_and_one_byte_more_is_refused() {
        let read = |bytes| -> Result<usize> {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, format!("{MARK}turn 1, failed: shell\n{}", "x".repeat(bytes)))
                .unwrap();
            Ok(WorkLog::open(file.path())?.call()?.unwrap().input.len())
        };
        assert_eq!(read(MAX_CALL_BYTES).unwrap(), MAX_CALL_BYTES);
        let refusal = read(MAX_CALL_BYTES + 1).unwrap_err().to_string();
        assert!(refusal.contains(&Error::from(HandoffError::BadWorkLog { line: 2 }).to_string()));
    }
}
