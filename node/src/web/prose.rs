//! Other people's text as HTML that runs nothing, loads nothing and hides nothing.
//!
//! It is styled as Markdown, but every character stays, in its order: `__init__.py` and `C:\tmp\_x`
//! mean what they say, and an agent will read all that a renderer would tuck away. Only a table
//! loses anything, its pipes and its rule, for which it gets borders.

use std::{fmt::Write, sync::LazyLock};

use hnode_core::text;
use regex::Regex;

/// Gives the link to a turn that is cited, if there is such a turn.
pub(super) type Cite<'a> = &'a dyn Fn(usize) -> Option<String>;

static SPAN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"``.+?``|`[^`]+`|\*\*[^*\s/][^*]*\*\*|(?-u:\b)[Tt]urns? [0-9]+(?:, [0-9]+)*")
});
/// What makes a line a heading, a quotation or an item.
static MARK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:#{1,6} |>[> ]*| *(?:[-*+]|[0-9]{1,3}[.)]) )"));
static RULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ *\|? *:?-+:? *(?:\| *:?-+:? *)*\|? *$"));
/// A pipe, and what may hold one that parts no cells.
static PIPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\.|`[^`]*`|\|"));

#[expect(clippy::expect_used, reason = "each pattern is a constant")]
fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern compiles")
}

/// `source`, with no citations.
pub(super) fn styled(source: &str) -> String {
    render(source, &|_| None)
}

pub(super) fn render(source: &str, cite: Cite) -> String {
    let (mut lines, mut out) = (source.lines().peekable(), String::new());
    while let Some(line) = lines.next() {
        if let Some(fence) = fence(line) {
            let _ = write!(out, "<pre>{}", faint(line));
            for line in lines.by_ref() {
                if line.trim().starts_with(fence)
                    && line.trim().bytes().all(|it| b"`~".contains(&it))
                {
                    let _ = write!(out, "\n{}", faint(line));
                    break;
                }
                let _ = write!(out, "\n{}", plain(line));
            }
            out += "</pre>";
        } else if line.contains('|')
            && lines.next_if(|it| it.contains('|') && RULE.is_match(it)).is_some()
        {
            out +=
                "<div class=\"table\" tabindex=\"0\" role=\"group\" aria-label=\"Table\"><table>";
            out += &row(line, "th", cite);
            // A command with a pipe in it may follow at once.
            let is_row = |it: &&str| match line.trim_start().starts_with('|') {
                true => it.trim_start().starts_with('|'),
                false => it.matches('|').count() == line.matches('|').count(),
            };
            while let Some(line) = lines.next_if(is_row) {
                out += &row(line, "td", cite);
            }
            out += "</table></div>";
        } else if line.is_empty() {
            out += "<div class=\"blank\"><br></div>";
        } else {
            let mark = MARK.find(line).map_or("", |it| it.as_str());
            let class = match mark.chars().next() {
                None => "line",
                Some('#') => "title",
                Some('>') => "quote",
                Some(_) => "item",
            };
            let _ = write!(
                out,
                "<div class=\"md-{class}\">{}{}</div>",
                faint(mark),
                inline(&line[mark.len()..], cite)
            );
        }
    }
    out
}

/// The run that opens a block of code on this line.
fn fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|it| "`~".contains(*it))?;
    let rest = line.trim_start_matches(mark);
    Some(&line[..line.len() - rest.len()]).filter(|run| run.len() >= 3 && !rest.contains('`'))
}

fn row(line: &str, tag: &str, cite: Cite) -> String {
    let (line, mut start) = (line.trim(), 0);
    let pipes = PIPE.find_iter(line).filter(|it| it.as_str() == "|").map(|it| it.start());
    let mut cells = String::new();
    for end in pipes.chain([line.len()]) {
        // Nothing stands before a row's first pipe, or after its last.
        if end != 0 && start != line.len() {
            let _ = write!(cells, "<{tag}>{}</{tag}>", inline(line[start..end].trim(), cite));
        }
        start = end + 1;
    }
    format!("<tr>{cells}</tr>")
}

/// One line, with its code, its bold words and its citations.
pub(super) fn inline(line: &str, cite: Cite) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for found in SPAN.find_iter(line) {
        out += &plain(&line[copied..found.start()]);
        let span = found.as_str();
        let width = if span.starts_with("``") || span.starts_with("**") { 2 } else { 1 };
        let (mark, inside) = (faint(&span[..width]), &span[width..span.len() - width]);
        out += &match span.as_bytes()[0] {
            b'`' => format!("<code>{mark}{}{mark}</code>", plain(inside)),
            b'*' => format!("{mark}<b>{}</b>{mark}", inline(inside, cite)),
            _ => Vec::from_iter(span.split(", ").map(|piece| cited(piece, cite))).join(", "),
        };
        copied = found.end();
    }
    out + &plain(&line[copied..])
}

/// "turn 3", or the "5" of "turns 3, 5".
fn cited(piece: &str, cite: Cite) -> String {
    match piece.rsplit(' ').next().and_then(|number| number.parse().ok()).and_then(cite) {
        Some(href) => format!("<a class=\"cite\" href=\"{}\">{piece}</a>", escape(&href)),
        None => piece.into(),
    }
}

fn faint(mark: &str) -> String {
    if mark.is_empty() {
        String::new()
    } else {
        format!("<span class=\"syntax\">{}</span>", plain(mark))
    }
}

/// `source` with no style. A hidden character is marked, so that it differs from its spelling typed out.
pub(super) fn plain(source: &str) -> String {
    let escaped = escape(source).replace("\r\n", "\n");
    if !text::has_hidden(&escaped) {
        return escaped;
    }
    let mut out = String::new();
    for c in escaped.chars() {
        let _ = match text::is_hidden(c) {
            true => write!(out, "<mark class=\"unseen\">{}</mark>", c.escape_default()),
            false => out.write_char(c),
        };
    }
    out
}

/// `text`, safe between tags and in a quoted attribute.
pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a browser would show of it.
    fn shown(source: &str) -> String {
        let html = render(source, &|turn| Some(format!("#{turn}")));
        let lines = html.replace("</div>", "\n").replace("</pre>", "\n");
        let text = pattern("<[^>]*>").replace_all(&lines, "").into_owned();
        text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
    }

    #[test]
    fn every_character_stays() {
        let pieces = [
            "__init__.py",
            "src/*.py",
            r"\d+\.\d+",
            r"C:\tmp\_x",
            "`",
            "``",
            "```",
            "~~~",
            "**",
            "# ",
            "> ",
            "- ",
            "1. ",
            "\n",
            "\n",
            " ",
            "&amp;",
            "<b>",
            "<!--",
            "[a](b)",
            "\"",
            "turn 3",
            ", 5",
            "é长",
            "---",
            "\t",
        ];
        let mut random = fastrand::Rng::with_seed(19);
        for _ in 0..2000 {
            let source =
                String::from_iter((0..12).map(|_| pieces[random.usize(..pieces.len())])) + "\n";
            assert_eq!(shown(&source), source);
        }
    }

    #[test]
    fn a_table_keeps_every_cell() {
        let html = styled("| a | `b|c` |\n|:--|--:|\n| 1 \\| 2 | | extra\na | b");
        let cells = pattern("<t[hd]>(.*?)</t[hd]>");
        let cells = Vec::from_iter(cells.captures_iter(&html).map(|it| it[1].to_owned()));
        assert_eq!(cells, ["a", &inline("`b|c`", &|_| None), r"1 \| 2", "", "extra"]);
        assert!(html.ends_with("</table></div><div class=\"md-line\">a | b</div>"), "{html}");
    }

    #[test]
    fn a_citation_links_to_each_turn_that_exists() {
        let link = |turn, text| format!("<a class=\"cite\" href=\"#{turn}\">{text}</a>");
        let html =
            inline("We return 1 (turns 2, 5, 9)", &|turn| (turn <= 5).then(|| format!("#{turn}")));
        assert_eq!(html, format!("We return 1 ({}, {}, 9)", link(2, "turns 2"), link(5, "5")));
    }

    #[test]
    fn a_hidden_character_differs_from_its_spelling() {
        assert_eq!(plain("\u{200b}\\u{200b}"), "<mark class=\"unseen\">\\u{200b}</mark>\\u{200b}");
    }
}
