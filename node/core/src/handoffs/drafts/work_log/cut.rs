//! Cutting the middle out of a long text, without hiding a secret from the check.

use std::ops::Range;

use hnode_secrets::Scanner;

/// How far a cut moves to fall between lines, or else between words.
const REACH: usize = 200;

/// `text`, or its head and its tail with at most `bytes` between them.
///
/// The check would not know the last lines of a key, or a password without its label. So each
/// piece shrinks until the check finds in it all that it holds of the whole text's secrets.
pub(super) fn cut(text: &str, bytes: usize, secrets: &Scanner) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let found = |piece: Range<usize>| -> Vec<_> {
        let findings = secrets.scan("", &text[piece.clone()]).into_iter();
        findings.map(|it| piece.start + it.range.start..piece.start + it.range.end).collect()
    };
    let all = found(0..text.len());
    let missed = |piece: Range<usize>| {
        let mut inside =
            all.iter().filter(|it| it.start < piece.end && piece.start < it.end).peekable();
        inside.peek()?;
        let seen = found(piece.clone());
        inside.find(|it| !seen.iter().any(|seen| seen.start <= it.start && it.end <= seen.end))
    };

    let end = text.floor_char_boundary(bytes / 2);
    let near = text.floor_char_boundary(end.saturating_sub(REACH));
    let gap = ['\n', ' '].into_iter().find_map(|gap| text[near..end].rfind(gap));
    let mut end = gap.map_or(end, |at| near + at);
    while let Some(secret) = missed(0..end) {
        end = secret.start;
    }

    let start = text.ceil_char_boundary(text.len() - bytes / 2);
    let near = text.floor_char_boundary(start + REACH);
    let gap = ['\n', ' '].into_iter().find_map(|gap| text[start..near].find(gap));
    let mut start = gap.map_or(start, |at| start + at + 1);
    while let Some(secret) = missed(start..text.len()) {
        start = secret.end;
    }
    format!("{}\n[… {} bytes …]\n{}", &text[..end], start - end, &text[start..])
}
