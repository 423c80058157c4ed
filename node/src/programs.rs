//! What the two faces for programs, MCP and `rpc`, say alike.

use std::ops::Range;

use hnode_core::handoffs::Shown;
use hnode_protocol::{
    brief::{Brief, Head},
    thread::Act,
};

/// The act that an `action` names. An action is a verb, so a question is `ask`.
pub(crate) fn act(action: &str) -> Option<Act> {
    if action == "ask" { Some(Act::Question) } else { action.parse().ok() }
}

/// The action that names `act`.
pub(crate) fn action(act: Act) -> &'static str {
    if act == Act::Question { "ask" } else { act.as_str() }
}

/// These `bytes` of a handoff's brief as `write` gives it, and where the rest begins. In a forward,
/// each author's words have a fence of their own.
pub(crate) fn fenced_brief(
    shown: &Shown,
    write: fn(&Brief, &Head) -> String,
    bytes: Range<usize>,
) -> (String, Option<usize>) {
    match &shown.forwarded {
        Some(it) => it.presented_with(&write(&it.brief, &it.head), bytes),
        None => {
            let whole = write(&shown.brief, &shown.head);
            let (words, next) = chunk(&whole, bytes);
            (shown.fenced(words), next)
        }
    }
}

/// These `bytes` of a text, in whole characters, and where the rest begins.
pub(crate) fn chunk(whole: &str, bytes: Range<usize>) -> (&str, Option<usize>) {
    let [start, end] = [bytes.start, bytes.end].map(|at| whole.floor_char_boundary(at));
    (&whole[start..end], (end < whole.len()).then_some(end))
}
