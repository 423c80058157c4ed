//! A draft's work log: a file beside its text, which follows that text until it is sent.

mod cut;
mod gather;

use std::{
    collections::BTreeSet,
    fmt, fs,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use hnode_protocol::brief::Brief;
use hnode_secrets::{REDACTED, Scanner};
use serde::Serialize;

use crate::{
    error::{At, Result},
    ledger::{LoggedCall, WorkLog},
    os::files,
    text,
};

pub(super) use self::gather::gather;

/// How many of a log's private paths and hosts a preview names.
const NAMED_PRIVATE: usize = 5;

/// The work log of a draft, as it would be sent now. Displaying it gives the words of a cover.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct WorkLogPreview {
    /// The file that holds it, which the person may read and edit.
    pub path: PathBuf,
    /// How many tool calls it has.
    pub calls: usize,
    /// How many older ones it had no room for.
    pub left_out: usize,
    /// The private paths and hosts in it.
    pub private: BTreeSet<String>,
}

/// Takes the calls of the turns that `brief` no longer has out of the log at `path`, and describes
/// the rest. A turn can be struck in any editor, so this is done whenever a draft is examined.
pub(super) fn follow(path: &Path, brief: &Brief) -> Result<WorkLogPreview> {
    // What came before the first message goes with it.
    let stands = |call: &LoggedCall| {
        let message = brief.user_messages.get(call.turn.saturating_sub(1));
        message.is_some_and(|message| !message.trim().is_empty())
    };
    let mut log = WorkLog::open(path)?;
    let (left_out, mut calls, mut private, mut struck) =
        (log.left_out(), 0, BTreeSet::new(), false);
    while let Some(call) = log.call()? {
        if stands(&call) {
            calls += 1;
            let found = [&call.input, &call.output].map(|text| hnode_secrets::private(text));
            private.extend(found.into_iter().flatten().map(|found| text::line(&found.text)));
        } else {
            struck = true;
        }
    }
    drop(log);
    if struck {
        rewrite(path, stands, str::to_owned)?;
    }
    Ok(WorkLogPreview { path: path.into(), calls, left_out, private })
}

/// Replaces the secrets in the log at `path`. Each text is taken alone: what runs from one call's
/// key to a later one's would take the headings between them with it.
pub(super) fn redact(path: &Path, secrets: &Scanner) -> Result<()> {
    rewrite(path, |_| true, |text| secrets.redact(text))?;
    // What is left is known by a label in an earlier text, as in the output of `cat password.txt`.
    let log = fs::read_to_string(path).at(path)?;
    let left = secrets.scan("", &log).into_iter().filter(|finding| !finding.allowed);
    let values: BTreeSet<_> = left.map(|finding| &log[finding.range]).collect();
    let without =
        |text: &str| values.iter().fold(text.to_owned(), |text, it| text.replace(it, REDACTED));
    if values.is_empty() { Ok(()) } else { rewrite(path, |_| true, without) }
}

/// Writes the log again with the calls that are `kept`, and with each of its texts `changed`.
fn rewrite(
    path: &Path,
    kept: impl Fn(&LoggedCall) -> bool,
    changed: impl Fn(&str) -> String,
) -> Result<()> {
    let (mut log, file) = (WorkLog::open(path)?, files::beside(path)?);
    let mut out = BufWriter::new(file.as_file());
    out.write_all(changed(&log.preface).as_bytes()).at(path)?;
    while let Some(mut call) = log.call()? {
        if kept(&call) {
            for text in [&mut call.outcome, &mut call.tool, &mut call.input, &mut call.output] {
                *text = changed(text);
            }
            write!(out, "{call}").at(path)?;
        }
    }
    out.flush().at(path)?;
    drop((log, out));
    files::keep(file, path)
}

impl fmt::Display for WorkLogPreview {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.calls {
            1 => write!(out, "The work log has 1 tool call with its output")?,
            calls => write!(out, "The work log has {calls} tool calls with their output")?,
        }
        if self.left_out > 0 {
            write!(out, "; it had no room for the {} before them", self.left_out)?;
        }
        writeln!(out, ".\nIt is not shown here. Read it in full: {}", self.path.display())?;
        if !self.private.is_empty() {
            let named: Vec<_> =
                self.private.iter().take(NAMED_PRIVATE).map(String::as_str).collect();
            write!(out, "Private paths and hosts in it: {}", named.join(", "))?;
            match self.private.len() - named.len() {
                0 => writeln!(out)?,
                more => writeln!(out, " and {more} more")?,
            }
        }
        Ok(())
    }
}
