//! The sentences that a user wrote, out of messages that also hold logs, reviews and skills.

use std::ops::Range;

/// A longer sentence is pasted material, not a statement.
pub(super) const MAX_SENTENCE_BYTES: usize = 420;
/// People who type more than this at a prompt write a specification, or else paste.
const TYPED_BYTES: usize = 900;
/// Rulings are looked for in this much of a message.
const READ_BYTES: usize = 16 << 10;

/// What only a model's or a bot's text has.
const PASTED: [&str; 12] = [
    "**",
    "\n## ",
    "\n### ",
    "](",
    " Severity\n",
    "High: ",
    "Medium: ",
    "Low: ",
    " — ",
    "\n---\n",
    "\n⏺",
    "\n• ",
];
/// How a line begins that was copied from a terminal, a chat or a document.
const COPIED: [&str; 14] =
    ["#", ">", "|", "❯", "$ ", "[", "{", "}", "//", "<", "error", "Error", "warning", "/"];

/// A line that the user wrote.
pub(super) struct Line<'a> {
    pub text: &'a str,
    /// It is part of a long text, where most sentences describe the task and are no rulings.
    pub in_document: bool,
}

/// The lines of `message` that are the user's own.
pub(super) fn lines(message: &str) -> Vec<Line<'_>> {
    let mut message = message[..message.floor_char_boundary(READ_BYTES)].trim();
    if let Some((command, words)) = message.split_once(' ')
        && command.starts_with('/')
        && !command[1..].contains('/')
    {
        message = words;
    }
    let unfenced: Vec<_> = message.split("```").step_by(2).collect();
    let length: usize = unfenced.iter().map(|part| part.len()).sum();
    let marks =
        PASTED.iter().filter(|mark| unfenced.iter().any(|part| part.contains(**mark))).count();
    let pasted =
        marks >= 2 || (marks == 1 && length > TYPED_BYTES / 2 && !message.contains("\n## "));
    let all: Vec<_> = unfenced.iter().flat_map(|part| part.lines()).collect();
    // Around what they paste, people add a line before or after, and seldom with a capital.
    let frames = |at: usize, line: &str| {
        let alone = |other: Option<&&str>| other.is_none_or(|it| it.trim().is_empty());
        let edge = (at == 0 && alone(all.get(1)))
            || (at + 1 == all.len() && at > 0 && alone(all.get(at - 1)));
        edge && !line.starts_with(|c: char| c.is_ascii() && !c.is_ascii_lowercase())
    };
    let own = all.iter().enumerate().filter_map(|(at, line)| {
        let text = line.trim().trim_start_matches(['-', '*', '•', ' ']);
        let copied = COPIED.iter().any(|start| text.starts_with(start))
            || (at > 0 && line.starts_with("  ") && !line.trim_start().starts_with('-'))
            || !is_prose(text);
        let framing = frames(at, line);
        (!copied && (!pasted || framing))
            .then_some(Line { text, in_document: length > TYPED_BYTES && !framing })
    });
    own.collect()
}

/// Whether most of `line` is words, as in no line of a log or of code.
fn is_prose(line: &str) -> bool {
    let symbolic = |word: &&str| {
        word.contains(['=', '{', '}', '\t', '\\']) || word.matches(['/', ':', '_', '(']).count() > 1
    };
    3 * line.split(' ').filter(symbolic).count() < line.split(' ').count()
        && line.matches(": ").count() < 3
}

/// A full stop ends a sentence only before a space, so `cart.py` and `1.2` stay whole.
pub(super) fn sentences(line: &str) -> impl Iterator<Item = Range<usize>> {
    let ends = line.match_indices(['.', '!', '?', '。', '！', '？']).filter_map(|(at, mark)| {
        let end = at + mark.len();
        let goes_on =
            ["e.g.", "i.e.", "vs.", ".."].iter().any(|short| line[..end].ends_with(short))
                || line[..at].bytes().all(|byte| byte.is_ascii_digit());
        (!mark.is_ascii() || (line[end..].starts_with(' ') && !goes_on)).then_some(end)
    });
    let mut start = 0;
    ends.chain([line.len()]).filter_map(move |end| {
        let range = end - line[start..end].trim_start().len()..end;
        start = end;
        (!range.is_empty()).then_some(range)
    })
}
