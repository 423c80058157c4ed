//! Pieces of a session, cut to fit on the page.

use hnode_secrets::Scanner;

use super::paths::Paths;
use crate::shorten;

/// A line of the page holds about this much. A longer one counts as several.
const LINE_BYTES: usize = 160;

/// Readies a whole text for quoting. Its secrets go first, since the secret check would not know
/// a part of one, or one with quotation marks between its lines.
#[derive(Clone, Copy)]
pub(super) struct Clean<'a> {
    pub paths: &'a Paths,
    pub secrets: &'a Scanner,
}

impl Clean<'_> {
    /// The user's words, which keep their paths.
    pub fn typed(self, text: &str) -> String {
        self.secrets.redact(text)
    }

    pub fn said(self, text: &str) -> String {
        self.paths.scrub(self.typed(text))
    }

    /// `command` as the recipient would type it at the top of the repository.
    pub fn command(self, command: &str) -> String {
        let command = self.said(command);
        let no_moves = ["cd . && ", "cd .; ", "cd .\n", "cd \".\" && "];
        no_moves.iter().find_map(|it| command.strip_prefix(it)).unwrap_or(&command).into()
    }
}

/// `text` as one line of about `bytes`.
pub(super) fn line(text: &str, bytes: usize) -> String {
    let start = &text[..text.floor_char_boundary(8 * bytes)];
    let mut line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    // Only whole words of `start` may stay, and `shorten` drops the last one.
    let bytes =
        if start.len() < text.len() { bytes.min(line.len().saturating_sub(8)) } else { bytes };
    shorten(&mut line, bytes);
    line
}

pub(super) fn code(text: &str) -> String {
    if text.contains('`') { format!("`` {text} ``") } else { format!("`{text}`") }
}

/// The opening of `text` in about `count` lines, without its blank ones.
pub(super) fn opening(text: &str, count: usize) -> String {
    let (mut kept, mut room) = (Vec::new(), count * LINE_BYTES);
    let mut lines = text
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty() && *line != "---")
        .peekable();
    while let Some(next) = lines.next_if(|_| kept.len() < count && room >= LINE_BYTES / 2) {
        let mut next = next[..next.floor_char_boundary(2 * room)].to_owned();
        shorten(&mut next, room);
        room = room.saturating_sub(next.len());
        kept.push(next);
    }
    if kept.iter().filter(|line| line.trim_start().starts_with("```")).count() % 2 == 1 {
        kept.push("```".into());
    }
    if let Some(last) =
        kept.last_mut().filter(|last| lines.peek().is_some() && !last.ends_with("[…]"))
    {
        *last += if last.trim_start().starts_with("```") { "\n[…]" } else { " […]" };
    }
    kept.join("\n")
}

/// The opening of `text` as a quotation, under `caption` and the number of its turn.
pub(super) fn quoted(caption: &str, turn: usize, text: &str, count: usize) -> String {
    format!("{caption} (turn {turn}):\n> {}", opening(text, count).replace('\n', "\n> "))
}
