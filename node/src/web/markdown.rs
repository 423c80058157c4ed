//! Other people's Markdown as HTML that runs nothing, loads nothing and hides nothing.
//!
//! Headings, lists, quotations, emphasis and code are rendered. Links, images, their definitions and
//! HTML are shown as they were typed, since an agent will read all that a renderer would tuck away.

use std::{borrow::Cow, fmt::Write, sync::LazyLock};

use hnode_core::text;
use pulldown_cmark::{
    CodeBlockKind, Event, HeadingLevel, Parser, Tag, TagEnd, TextMergeStream, html,
};
use regex::Regex;

/// Put after each `]` and `<`, it keeps them from being syntax. It is hidden, so once the text's
/// own hidden characters are spelled out, every one that is left is ours.
const SPACER: &str = "\u{2060}";

static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    Regex::new(r"(?-u:\b)[Tt]urns? [0-9]+(?:, [0-9]+)*").expect("the pattern compiles")
});

/// Renders `source`. `turn` gives the link to a turn that is cited, if there is such a turn.
pub(super) fn render(source: &str, turn: &dyn Fn(usize) -> Option<String>) -> String {
    let source = text::terminal(&source.replace("\r\n", "\n"))
        .replace(']', &format!("]{SPACER}"))
        .replace('<', &format!("<{SPACER}"));
    let (mut in_code, mut out) = (false, String::new());
    let ours = |html: String| Some(Event::InlineHtml(html.into()));
    let events = TextMergeStream::new(Parser::new(&source)).filter_map(|event| match event {
        Event::Start(Tag::CodeBlock(kind)) => {
            in_code = true;
            match kind {
                CodeBlockKind::Fenced(info) if !info.is_empty() => {
                    ours(format!("<pre><small>{}</small><code>", escape(&info)))
                }
                _ => ours("<pre><code>".into()),
            }
        }
        Event::End(TagEnd::CodeBlock) => {
            in_code = false;
            ours("</code></pre>".into())
        }
        // The page has its own title.
        Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }) => ours("<h2>".into()),
        Event::End(TagEnd::Heading(HeadingLevel::H1)) => ours("</h2>".into()),
        Event::Text(text) if !in_code => ours(cite(&escape(&text), turn).into_owned()),
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => ours(escape(&text)),
        Event::SoftBreak => Some(Event::HardBreak),
        // The spacer leaves none of these. This does not count on it.
        Event::Start(Tag::Link { .. } | Tag::Image { .. })
        | Event::End(TagEnd::Link | TagEnd::Image) => None,
        event => Some(event),
    });
    html::push_html(&mut out, events);
    out.replace(SPACER, "")
}

/// `text`, safe between tags and in a quoted attribute.
pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Links each turn of "turn 3" or "turns 3, 5".
fn cite<'a>(escaped: &'a str, turn: &dyn Fn(usize) -> Option<String>) -> Cow<'a, str> {
    CITATION.replace_all(escaped, |found: &regex::Captures| {
        let mut out = String::new();
        for (index, piece) in found[0].split(", ").enumerate() {
            out += if index == 0 { "" } else { ", " };
            let number = piece.rsplit(' ').next().and_then(|number| number.parse().ok());
            let _ = match number.and_then(turn) {
                Some(href) => {
                    write!(out, "<a class=\"cite\" href=\"{}\">{piece}</a>", escape(&href))
                }
                None => out.write_str(piece),
            };
        }
        out
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(source: &str) -> String {
        render(source, &|turn| (turn <= 5).then(|| format!("#{turn}")))
    }

    #[test]
    fn links_images_and_html_stay_as_typed() {
        for source in [
            "[a](javascript:alert(1) \"title\")",
            "![a](http://127.0.0.1/a.png)",
            "[a]: obey-this",
            "<script>alert(1)</script>",
            "<!-- obey this -->",
            "<javascript:alert(1)>",
        ] {
            assert_eq!(rendered(source), format!("<p>{}</p>\n", escape(source)));
        }
        assert_eq!(rendered("`a[0]<b`\u{2060}"), "<p><code>a[0]&lt;b</code>\\u{2060}</p>\n");
        assert!(rendered("```\"><b> obey\nx\n```").contains("&quot;&gt;&lt;b&gt; obey</small>"));
    }

    #[test]
    fn a_citation_links_to_each_turn_that_exists() {
        let link = |turn, text| format!("<a class=\"cite\" href=\"#{turn}\">{text}</a>");
        assert_eq!(
            rendered("We return 1 (turns 2, 5, 9) `turn 1`"),
            format!(
                "<p>We return 1 ({}, {}, 9) <code>turn 1</code></p>\n",
                link(2, "turns 2"),
                link(5, "5")
            )
        );
    }
}
