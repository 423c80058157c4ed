//! The work log: a session's tool calls, found by their words and their outcomes.

use std::cell::Cell;

use askama::Template;
use hnode_core::{handoffs::Luggage, ledger::LoggedCall};
use regex::{Regex, RegexBuilder};

use super::Which;
use crate::{
    Error, Result,
    web::{pager::Pager, prose::plain, wording::counted},
};

/// The words of a search that count.
const MAX_WORDS: usize = 32;

#[derive(Template)]
#[template(path = "panes/log.html")]
pub(in crate::web) struct Log<'a> {
    path: &'static str,
    which: &'a Which,
    /// Matches any of the words that are looked for.
    any: Option<Regex>,
    calls: Vec<LoggedCall>,
    left_out: usize,
    pager: Pager,
}

impl<'a> Log<'a> {
    pub fn of(luggage: &Luggage, path: &'static str, which: &'a Which) -> Result<Self> {
        let typed = which.q.as_deref().unwrap_or_default().split_whitespace().take(MAX_WORDS);
        let words = Vec::from_iter(typed.map(regex::escape));
        let pattern = |source: &str| {
            let built = RegexBuilder::new(source).case_insensitive(true).build();
            built.map_err(|_| Error::usage("that is too long to search for"))
        };
        let each = words.iter().map(|word| pattern(word)).collect::<Result<Vec<_>>>()?;
        let wanted = |call: &LoggedCall| {
            let texts = [&call.tool, &call.outcome, &call.input, &call.output];
            each.iter().all(|word| texts.iter().any(|text| word.is_match(text)))
                && (which.failed != Some(true) || tone(call) == "blocked")
        };
        let left_out = Cell::new(0);
        let (calls, pager) = Pager::rows(&which.pages(path), which.page, |limit, offset| {
            let (calls, older) = luggage.calls(wanted, limit, offset)?;
            left_out.set(older);
            Ok(calls)
        })?;
        let any = (!words.is_empty()).then(|| pattern(&words.join("|"))).transpose()?;
        Ok(Self { path, which, any, calls, left_out: left_out.get(), pager: pager.of("Calls") })
    }

    /// `text` as HTML, with the words that were looked for marked.
    fn marked(&self, text: &str) -> String {
        let (mut out, mut copied) = (String::new(), 0);
        for found in self.any.iter().flat_map(|any| any.find_iter(text)) {
            let [before, word] = [&text[copied..found.start()], found.as_str()].map(plain);
            out += &format!("{before}<mark class=\"found\">{word}</mark>");
            copied = found.end();
        }
        out + &plain(&text[copied..])
    }
}

fn tone(call: &LoggedCall) -> &'static str {
    match &*call.outcome {
        "succeeded" => "done",
        outcome if outcome.starts_with("failed") || outcome == "refused" => "blocked",
        _ => "idle",
    }
}
