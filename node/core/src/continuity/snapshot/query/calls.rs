//! Searching a work log, one call at a time.

use std::{cmp::Reverse, path::Path};

use hnode_sessions::Call;
use serde::Serialize;

use super::{Hit, HitSource, MARGIN_BYTES, MAX_HITS, Search, WINDOW_BYTES, stretch};
use crate::{
    error::Result,
    ledger::{LoggedCall, WorkLog},
    text,
};

/// What a hit shows of a call's input.
const COMMAND_BYTES: usize = 240;

/// The call that a passage belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct HitCall {
    /// The client's name for the tool, or `shell`.
    pub tool: String,
    /// The start of the command, or of the tool's arguments.
    pub command: String,
    /// How it ended, in words.
    pub outcome: String,
}

/// The score; then whether the outcome was asked for, how much of the score the call itself earned,
/// and whether it ran a command.
type Rank = (u32, bool, u32, bool);

impl Search {
    /// Searches the work log at `path`, and says what it lacks. What was found before
    /// an error is kept. A word that few calls hold counts for more, also in what is searched later.
    pub fn read_log(&mut self, path: &Path) -> Result<Vec<String>> {
        let (mut log, mut calls) = (WorkLog::open(path)?, 0u64);
        let mut holding = vec![0u64; self.weights.len()];
        // The second reading meets the same error.
        while let Ok(Some(call)) = log.call() {
            let held = self.terms_in(&[kind(&call), &call.outcome, &call.input, &call.output]);
            holding.iter_mut().enumerate().for_each(|(term, count)| *count += held >> term & 1);
            calls += 1;
        }
        let mut absent = Vec::new();
        for ((term, weight), holding) in self.weights.iter_mut().zip(holding) {
            *weight += 2 * ((calls + 1) / (holding + 1)).ilog2();
            absent.extend((holding == 0).then(|| format!("{term:?}")));
        }
        self.best_calls(WorkLog::open(path)?)?;
        let left_out = log.left_out();
        let lacks = [
            (left_out > 0).then(|| format!("the work log lacks the {left_out} oldest calls")),
            (!absent.is_empty())
                .then(|| format!("no call in the work log has {}", absent.join(" or "))),
        ];
        Ok(lacks.into_iter().flatten().collect())
    }

    /// Among equal calls the newest is best, since it says how things stand.
    fn best_calls(&mut self, mut log: WorkLog) -> Result<()> {
        let mut best: Vec<(Rank, Hit, LoggedCall)> = Vec::new();
        let read = loop {
            let call = match log.call() {
                Ok(Some(call)) => call,
                ended => break ended.map(drop),
            };
            let Some((rank, hit)) = self.judge(&call) else { continue };
            best.retain(|(_, older, _)| (&older.call, &older.text) != (&hit.call, &hit.text));
            best.insert(best.partition_point(|(better, ..)| *better > rank), (rank, hit, call));
            best.truncate(MAX_HITS);
        };
        // Only these few are redacted: whole, since a piece of a secret cannot be recognised.
        for (.., mut call) in best {
            for text in [&mut call.outcome, &mut call.tool, &mut call.input, &mut call.output] {
                *text = self.secrets.redact(text);
            }
            self.calls.extend(self.judge(&call).map(|((score, ..), hit)| (score, hit)));
        }
        self.calls.sort_by_key(|(score, _)| Reverse(*score));
        read
    }

    /// A term counts if it is in what a hit shows: the call itself, or one passage.
    fn judge(&self, call: &LoggedCall) -> Option<(Rank, Hit)> {
        let LoggedCall { turn, outcome, tool, input, output } = call;
        let shown = input.floor_char_boundary(COMMAND_BYTES);
        let named = self.terms_in(&[kind(call), outcome, &input[..shown]]);
        let passages = [(HitSource::Command, input), (HitSource::Output, output)]
            .into_iter()
            .filter_map(|(source, text)| Some((self.passage(text, named)?, source)));
        let ((score, text), source) = match passages.max_by_key(|((score, _), _)| *score) {
            Some(best) => best,
            None if named == 0 => return None,
            // A command's result is at the end of what it printed.
            None => {
                let start = output.len().saturating_sub(WINDOW_BYTES + MARGIN_BYTES);
                ((0, stretch(output, start..output.len())), HitSource::Output)
            }
        };
        let command = stretch(input, 0..shown);
        let score = score | u32::from(command.to_lowercase().contains(&self.phrase));
        let weights = self.weights.iter().enumerate().filter(|(term, _)| named >> term & 1 == 1);
        let own: u32 = weights.map(|(_, (_, weight))| weight).sum();
        let rank = (score + own, self.terms_in(&[outcome]) != 0, own, tool == Call::SHELL);
        let call = HitCall { tool: text::line(tool), command, outcome: text::line(outcome) };
        Some((rank, Hit { turn: *turn, source, text, call: Some(call) }))
    }

    /// The set of the terms that any of `texts` holds.
    fn terms_in(&self, texts: &[&str]) -> u64 {
        let found = texts.iter().flat_map(|text| self.matches(text));
        found.fold(0, |terms, (term, _)| terms | 1 << term)
    }
}

/// What a question may call this sort of call.
fn kind(call: &LoggedCall) -> &str {
    if call.tool == Call::SHELL { "shell command" } else { &call.tool }
}
