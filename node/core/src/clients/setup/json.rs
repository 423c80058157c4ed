//! Edits to somebody's JSON settings that leave every other byte as it was, comments included.
//!
//! `jsonc-parser` says where everything is. Its own editor is not used: that spreads a one-line
//! object over several lines, and removing our entry would then not restore the file.

use std::{ops::Range, sync::LazyLock};

use jsonc_parser::{
    CollectOptions, ParseOptions, Scanner, ScannerOptions, ast, common::Ranged, parse_to_ast,
    tokens::Token,
};
use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Found, MARK, newline};

/// A settings file. Paths into it are lists of keys, with an array's index as a key.
pub(super) struct Document<'a> {
    pub text: String,
    /// The file's name in `found`.
    pub name: String,
    pub found: &'a mut Found,
}

/// JSON with comments and trailing commas, as the editors take it, and nothing looser.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// An escaped backslash, a pair of surrogates, or a lone one, which is captured.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    Regex::new(r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
        .expect("the pattern compiles")
});

/// The value that the first `depth` keys of a path lead to, and what it holds.
struct Place {
    depth: usize,
    range: Range<usize>,
    items: Vec<Item>,
}

/// A member or an element.
struct Item {
    key: String,
    /// Where its key starts, if it has one, and else its value.
    start: usize,
    value: Range<usize>,
}

impl Document<'_> {
    pub fn value(&self) -> Result<Value, String> {
        self.parsed(|root| root.into())
    }

    /// Replaces the value at `path`, or adds it with whatever must hold it. An index one past the
    /// end appends. `None` if something on the way is of the wrong kind.
    pub fn set(&mut self, path: &[&str], value: &Value) -> Option<()> {
        let Place { depth, range, items } = self.deepest(path)?;
        let Some((key, inner)) = path[depth..].split_first() else {
            let text = self.format(value, &self.lead_of_line(range.start));
            self.text.replace_range(range, &text);
            return Some(());
        };
        let is_index = |key: &str| key.parse::<usize>().is_ok();
        let wrap =
            |value, key: &&str| if is_index(key) { json!([value]) } else { json!({ *key: value }) };
        let value = inner.iter().rev().fold(value.clone(), wrap);
        if !self.text[range.clone()].starts_with(if is_index(key) { '[' } else { '{' }) {
            return None;
        }
        let name = if is_index(key) { String::new() } else { format!("{}: ", json!(key)) };
        if let Some(last) = items.last() {
            let lead = self.text[self.space_before(last.start)..last.start].to_owned();
            let text = format!(",{lead}{name}{}", self.format(&value, &lead));
            self.text.insert_str(last.value.end, &text);
        } else {
            let (empty, outer) =
                (self.text[range.clone()].to_owned(), self.lead_of_line(range.start));
            let lead = format!("{outer}{}", self.indent());
            let close = if empty.contains('\n') { "" } else { &outer };
            let text = format!("{lead}{name}{}{close}", self.format(&value, &lead));
            self.text.insert_str(range.start + 1, &text);
            self.found.insert(self.key(&path[..depth]), empty);
        }
        Some(())
    }

    /// Removes the value at `path`, and what held only that, unless it was found empty.
    pub fn remove(&mut self, path: &[&str]) {
        let Some((key, outer)) = path.split_last() else { return };
        let Some(Place { depth, range, items }) = self.deepest(outer) else { return };
        let at = items.iter().rposition(|item| item.key == *key).filter(|_| depth == outer.len());
        let Some(at) = at else { return };
        let comma_after = |item: &Item| {
            let mut next = Scanner::new(&self.text[item.value.end..], &ScannerOptions::default());
            let mut tokens = std::iter::from_fn(|| next.scan().ok()?);
            let token = tokens
                .find(|token| !matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)));
            let end = item.value.end + next.token_end();
            (token == Some(Token::Comma)).then_some(end - 1..end)
        };
        let (start, end) = (items[at].start, items[at].value.end);
        // The line break after a comment stays, or the comment would take in what follows the item.
        let gap = &self.text[items[..at].last().map_or(range.start, |it| it.value.end)..start];
        let ends_line =
            self.text[end..].trim_start_matches([',', ' ', '\t', '\r']).starts_with('\n');
        let item =
            if gap.contains("//") && !ends_line { start } else { self.space_before(start) }..end;
        let mut cuts = vec![item];
        cuts.extend(comma_after(&items[at.saturating_sub(1)]));
        cuts.sort_by_key(|cut| std::cmp::Reverse(cut.start));
        let range = range.start..range.end - cuts.iter().map(Range::len).sum::<usize>();
        for cut in cuts {
            self.text.replace_range(cut, "");
        }
        if items.len() == 1 {
            let bare = |text: &str| text.split_whitespace().collect::<String>();
            let left = bare(&self.text[range.clone()]);
            match self.found.remove(&self.key(outer)) {
                Some(was) if bare(&was) == left => self.text.replace_range(range, &was),
                None if left.len() == 2 && outer.is_empty() => {
                    self.text.replace_range(range, &left)
                }
                None if left.len() == 2 => self.remove(outer),
                _ => {}
            }
        }
    }

    fn key(&self, path: &[&str]) -> String {
        format!("{}#/{}", self.name, path.join("/"))
    }

    /// As far as `path` leads, if the text is valid.
    fn deepest(&self, path: &[&str]) -> Option<Place> {
        let follow = |root: ast::Value| {
            let (mut value, mut depth) = (&root, 0);
            while let Some((_, inner)) =
                children(value).into_iter().rfind(|(item, _)| path.get(depth) == Some(&&*item.key))
            {
                (value, depth) = (inner, depth + 1);
            }
            let items = children(value).into_iter().map(|(item, _)| item).collect();
            Place { depth, range: value.start()..value.end(), items }
        };
        self.parsed(follow).ok()
    }

    fn parsed<T>(&self, read: impl FnOnce(ast::Value) -> T) -> Result<T, String> {
        let text = readable(&self.text);
        let parsed = parse_to_ast(&text, &CollectOptions::default(), &JSONC)
            .map_err(|error| error.to_string())?;
        parsed.value.map(read).ok_or("it holds only comments".into())
    }

    fn space_before(&self, at: usize) -> usize {
        self.text[..at].trim_end_matches([' ', '\t', '\r', '\n']).len()
    }

    /// A line break and the indentation of the line that holds `at`.
    fn lead_of_line(&self, at: usize) -> String {
        let line = self.text[..at].rsplit('\n').next().unwrap_or_default();
        format!("{}{}", newline(&self.text), indentation(line))
    }

    fn indent(&self) -> &str {
        self.text.lines().map(indentation).find(|indent| !indent.is_empty()).unwrap_or("  ")
    }

    /// `value` in the file's own style, with `lead` between its lines.
    fn format(&self, value: &Value, lead: &str) -> String {
        let Some((_, indent)) = lead.rsplit_once('\n') else { return value.to_string() };
        let style = serde_json::ser::PrettyFormatter::with_indent(self.indent().as_bytes());
        let mut out = serde_json::Serializer::with_formatter(Vec::new(), style);
        let pretty =
            value.serialize(&mut out).ok().and_then(|()| String::from_utf8(out.into_inner()).ok());
        pretty.unwrap_or_else(|| value.to_string()).replace('\n', &(self.lead_of_line(0) + indent))
    }
}

pub(super) fn is_only_comments(text: &str) -> bool {
    parse_to_ast(&readable(text), &CollectOptions::default(), &JSONC)
        .is_ok_and(|parsed| parsed.value.is_none())
}

/// `text` with stand-ins for what the parser refuses, each as long, so that positions hold: for byte
/// order marks, and for the half of an emoji that JavaScript writes when it cuts a string.
fn readable(text: &str) -> String {
    let body = text.trim_start_matches(MARK);
    let whole = |found: &Captures| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned();
    " ".repeat(text.len() - body.len()) + &ESCAPE.replace_all(body, whole)
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// What an object or an array holds, in file order.
fn children<'a, 'text>(value: &'a ast::Value<'text>) -> Vec<(Item, &'a ast::Value<'text>)> {
    let item = |key, start, value: &'a ast::Value<'text>| {
        (Item { key, start, value: value.start()..value.end() }, value)
    };
    match value {
        ast::Value::Object(object) => object
            .properties
            .iter()
            .map(|it| item(it.name.as_str().into(), it.start(), &it.value))
            .collect(),
        ast::Value::Array(array) => array
            .elements
            .iter()
            .enumerate()
            .map(|(index, it)| item(index.to_string(), it.start(), it))
            .collect(),
        _ => Vec::new(),
    }
}
