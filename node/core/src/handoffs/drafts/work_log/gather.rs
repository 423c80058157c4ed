//! Making a work log of a session, in one pass that holds no more than the log.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{BufWriter, Write},
};

use hnode_secrets::Scanner;
use hnode_sessions::{
    Call, Event, Homes, Outcome, Paths, Session, Sink, hides_failure, without_colours,
};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::cut::cut;
use crate::{
    error::{At, Result},
    ledger::{LoggedCall, WorkLog},
    store::Store,
    text,
};

/// All calls together. With the largest brief, a log still fits in a mail.
const MAX_LOG_BYTES: usize = 8 << 20;
/// A longer input is mostly a file that is being written.
const INPUT_BYTES: usize = 2000;
/// Room for a test run's first error and its summary.
const OUTPUT_BYTES: usize = 4000;
/// More than any client allows in a tool's name.
const TOOL_BYTES: usize = 200;

struct Gatherer {
    paths: Paths,
    secrets: Scanner,
    turn: usize,
    /// The newest calls, each with its turn and as it will be written.
    calls: VecDeque<(usize, String)>,
    bytes: usize,
    /// How many calls of each turn made room for newer ones.
    left_out: BTreeMap<usize, usize>,
}

/// The log of `session`, which nobody has checked yet. Nothing if the session made no call.
pub(in crate::handoffs::drafts) fn gather(
    store: &Store,
    session: &Session,
    secrets: &Scanner,
) -> Result<Option<NamedTempFile>> {
    let homes = Homes::from_env();
    let mut log = Gatherer {
        paths: Paths::new(session, &homes.user),
        secrets: secrets.clone(),
        turn: 0,
        calls: VecDeque::new(),
        bytes: 0,
        left_out: BTreeMap::new(),
    };
    session.read(&homes, &mut log)?;
    if log.calls.is_empty() && log.left_out.is_empty() {
        return Ok(None);
    }
    let (file, preface) = (store.scratch()?, WorkLog::preface(log.left_out.values().sum()));
    let mut out = BufWriter::new(file.as_file());
    let mut texts = std::iter::once(&preface).chain(log.calls.iter().map(|(_, call)| call));
    texts.try_for_each(|text| out.write_all(text.as_bytes())).and(out.flush()).at(file.path())?;
    drop(out);
    Ok(Some(file))
}

impl Gatherer {
    fn add(&mut self, call: Call) {
        let hidden = hides_failure(&call);
        let Call { tool, input, outcome, output } = call;
        let input = if tool == Call::SHELL { input } else { self.arguments(input) };
        let outcome = match outcome {
            Outcome::Succeeded if hidden => "failed, although with status 0".into(),
            Outcome::Succeeded => "succeeded".into(),
            Outcome::Failed(None) => "failed".into(),
            Outcome::Failed(Some(status)) => format!("failed with status {status}"),
            Outcome::Refused => "refused".into(),
            Outcome::Unknown => "outcome unknown".into(),
        };
        let call = LoggedCall {
            turn: self.turn,
            outcome,
            tool: self.readable(&tool, TOOL_BYTES).replace('\n', " "),
            input: self.readable(&input, INPUT_BYTES),
            output: self.readable(&output, OUTPUT_BYTES),
        };
        let mut call = call.to_string();
        call.shrink_to_fit();
        self.bytes += call.len();
        self.calls.push_back((self.turn, call));
        while self.bytes > MAX_LOG_BYTES
            && let Some((turn, oldest)) = self.calls.pop_front()
        {
            self.bytes -= oldest.len();
            *self.left_out.entry(turn).or_default() += 1;
        }
    }

    /// `printed` as plain lines with nothing hidden, with a brief's paths, and of about `bytes`.
    fn readable(&self, printed: &str, bytes: usize) -> String {
        // The zeros are those of UTF-16 that was taken for UTF-8.
        let plain =
            without_colours(printed).replace('\0', "").replace("\r\n", "\n").replace('\r', "\n");
        let plain = self.paths.scrub(plain);
        cut(text::terminal(&plain).trim_start_matches('\n').trim_end(), bytes, &self.secrets)
    }

    /// A tool's JSON arguments, one to a line and the shortest first, so that a file's name comes
    /// before its content. A text of several lines stands unquoted below its name.
    fn arguments(&self, json: String) -> String {
        let Ok(mut value) = serde_json::from_str(&json) else { return json };
        self.scrub(&mut value);
        let line = |(name, value): (String, Value)| match value {
            Value::String(text) if text.contains('\n') => format!("{name}:\n{}", text.trim_end()),
            value => format!("{name}: {value}"),
        };
        match value {
            Value::Object(fields) => {
                let mut lines: Vec<_> = fields.into_iter().map(line).collect();
                lines.sort_by_key(|line| (line.contains('\n'), line.len()));
                lines.join("\n")
            }
            Value::String(text) => text,
            other => other.to_string(),
        }
    }

    /// Among JSON's escapes a path would not be recognised.
    fn scrub(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.paths.scrub(std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.scrub(field)),
            _ => {}
        }
    }
}

impl Sink for Gatherer {
    fn push(&mut self, event: Event) {
        match event {
            Event::Prompt(_) => self.turn += 1,
            Event::Called(call) => self.add(call),
            Event::Rewind { keep } => {
                self.turn = self.turn.min(keep);
                self.left_out.retain(|turn, _| *turn <= keep);
                let kept = self.calls.partition_point(|(turn, _)| *turn <= keep);
                self.bytes -= self.calls.drain(kept..).map(|(_, call)| call.len()).sum::<usize>();
            }
            _ => {}
        }
    }

    fn wants_output(&self) -> bool {
        true
    }
}
