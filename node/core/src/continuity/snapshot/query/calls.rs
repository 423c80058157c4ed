//! Searching a work log, one call at a time.

use std::cmp::Reverse;

use hnode_sessions::Call;
use serde::Serialize;

use super::{Hit, MARGIN_BYTES, MAX_HITS, Search, WINDOW_BYTES, stretch};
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

/// The score; then how many of the terms name the call itself, and whether it ran a command.
type Rank = (u32, u32, bool);

impl Search {
    /// Searches a work log. Among equal calls the newest is best, since it says how things stand.
    /// What was found before an error is kept.
    pub fn read_log(&mut self, log: &mut WorkLog) -> Result<()> {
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
        let named = [tool, outcome, &input[..shown]]
            .into_iter()
            .flat_map(|text| self.matches(text))
            .fold(0u64, |terms, (term, _)| terms | 1 << term);
        let passages = [("command", input), ("output", output)]
            .into_iter()
            .filter_map(|(source, text)| Some((self.passage(text, named)?, source)));
        let ((score, text), source) = match passages.max_by_key(|((score, _), _)| *score) {
            Some(best) => best,
            None if named == 0 => return None,
            // A command's result is at the end of what it printed.
            None => {
                let start = output.len().saturating_sub(WINDOW_BYTES + MARGIN_BYTES);
                ((0, stretch(output, start..output.len())), "output")
            }
        };
        let command = stretch(input, 0..shown);
        let score = score | u32::from(command.to_lowercase().contains(&self.phrase));
        let rank = (score + 2 * named.count_ones(), named.count_ones(), tool == Call::SHELL);
        let call = HitCall { tool: text::line(tool), command, outcome: text::line(outcome) };
        Some((rank, Hit { turn: *turn, source, text, call: Some(call) }))
    }
}
