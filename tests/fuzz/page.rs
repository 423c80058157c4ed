//! The fuzz targets for what the page draws of other people's text and code. Both parsers are
//! private and stand alone, so they are compiled here once more.

#[allow(dead_code, reason = "only the parser is wanted")]
#[path = "../../node/core/src/handoffs/code/patch.rs"]
mod patch;
#[allow(dead_code, reason = "only the parser is wanted")]
#[path = "../../node/src/web/prose.rs"]
mod prose;

use std::sync::LazyLock;

use hnode_core::text::has_hidden;
use regex::Regex;

/// Every tag that the page may make of a text.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let names = "a|b|br|code|div|mark|pre|span|table|td|th|tr";
    let attribute = r##" (class|role|tabindex|aria-label)="[A-Za-z0-]+"| href="#[0-9]+""##;
    Regex::new(&format!("</?({names})({attribute})*>")).unwrap()
});

pub fn prose(bytes: &[u8]) {
    let source = String::from_utf8_lossy(bytes) + "\n";
    let html = prose::render(&source, &|turn| Some(format!("#{turn}")));
    let lines = html.replace("</div>", "\n").replace("</pre>", "\n");
    let shown = TAG.replace_all(&lines, "");
    assert!(!shown.contains(['<', '>', '"']) && !has_hidden(&html), "{html}");
    // A table loses its pipes, and a hidden character is spelled out.
    if !source.contains('|') && !has_hidden(&source) {
        assert_eq!(shown, prose::escape(&source));
    }
}

pub fn proses() -> Vec<Vec<u8>> {
    let seeds = [
        "# Title\n> **bold `code`** (turns 2, 5)\n\n1. ``a`b`` <script>\n- __init__.py &amp; 说",
        "```html\n<img src=\"x\">\n```\n~~~\nopen\u{202e}\r\n",
        "| a | `b|c` |\n|:--|--:|\n| 1 \\| 2 | turn 3 |\na | b",
    ];
    seeds.map(Vec::from).into()
}

pub fn patch(bytes: &[u8]) {
    let output = String::from_utf8_lossy(bytes);
    let count = |text: &str, start| text.split('\n').filter(|it| it.starts_with(start)).count();
    let commits = patch::read(&output);
    assert_eq!(commits.len(), count(&output, "commit "));
    for file in commits.iter().flat_map(|commit| &commit.files) {
        assert!(file.hunks.is_empty() || file.hunks.starts_with("@@"));
        assert_eq!((file.added, file.removed), (count(&file.hunks, "+"), count(&file.hunks, "-")));
    }
}

pub fn patches() -> Vec<Vec<u8>> {
    let head = "commit 1\nAuthor: A <a@example.com>\nDate:   then\n\n    Go\n    \n    on\n\n";
    let files = [
        "é b é b\nnew file mode 100755\n--- /dev/null\n+++ é b\n@@ -1 +1,2 @@\n-a\n+b\r\n c\n",
        "\"a\\t\\303\" \"a\\t\\303\"\nindex 1..2 120000\nBinary files differ\n\ncommit 2\n",
        "a longer\nsimilarity index 100%\nrename from a\nrename to \"long\\\"er\"\n",
    ];
    files.map(|file| format!("{head}diff --git {file}").into()).into()
}
