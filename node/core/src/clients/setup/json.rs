//! Edits to somebody's JSON settings that leave every other byte as it was, comments included.

use std::ops::Range;

use serde::{
    Serialize,
    de::{Deserializer, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, json, value::RawValue};

use super::Found;
use crate::error::Result;

/// A settings file. Paths into it are lists of keys, with an array's index as a key.
pub(super) struct Document<'a> {
    pub text: String,
    /// The file's name in `found`.
    pub name: String,
    pub found: &'a mut Found,
}

/// A member or an element.
struct Item {
    key: String,
    /// Where its key starts, if it has one, and else its value.
    start: usize,
    value: Range<usize>,
}

impl Document<'_> {
    pub fn value(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&strict(&self.text))
    }

    /// Replaces the value at `path`, or adds it with whatever must hold it. An index one past the
    /// end appends. `None` if something on the way is of the wrong kind.
    pub fn set(&mut self, path: &[&str], value: &Value) -> Option<()> {
        let (depth, range) = self.deepest(path);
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
        let items = self.items(&range);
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
        let (depth, range) = self.deepest(outer);
        let items = self.items(&range);
        let at = items.iter().position(|item| item.key == *key).filter(|_| depth == outer.len());
        let Some(at) = at else { return };
        let plain = masked(&self.text);
        let comma_after = |item: &Item| {
            let next = plain.len() - plain[item.value.end..].trim_start().len();
            plain[next..].starts_with(',').then_some(next..next + 1)
        };
        let item = self.space_before(items[at].start)..items[at].value.end;
        let mut cuts = vec![item];
        cuts.extend(comma_after(&items[at.saturating_sub(1)]));
        cuts.sort_by_key(|cut| std::cmp::Reverse(cut.start));
        for cut in cuts {
            self.text.replace_range(cut, "");
        }
        let (_, range) = self.deepest(outer);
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

    /// How many keys of `path` exist, and the value that they lead to.
    fn deepest(&self, path: &[&str]) -> (usize, Range<usize>) {
        let plain = masked(&self.text);
        let mut range = plain.len() - plain.trim_start().len()..plain.trim_end().len();
        for (depth, key) in path.iter().enumerate() {
            match self.items(&range).into_iter().rfind(|item| item.key == *key) {
                Some(item) => range = item.value,
                None => return (depth, range),
            }
        }
        (path.len(), range)
    }

    fn items(&self, container: &Range<usize>) -> Vec<Item> {
        let plain = strict(&self.text);
        let mut parser = serde_json::Deserializer::from_str(&plain[container.clone()]);
        let mut end = container.start + 1;
        let item = |(key, raw): (String, &RawValue)| {
            let start =
                plain.len() - plain[end..].trim_start_matches([' ', '\t', '\r', '\n', ',']).len();
            let value = raw.get().as_ptr().addr() - plain.as_ptr().addr();
            end = value + raw.get().len();
            Item { key, start, value: value..end }
        };
        parser.deserialize_any(Items).unwrap_or_default().into_iter().map(item).collect()
    }

    fn space_before(&self, at: usize) -> usize {
        self.text[..at].trim_end_matches([' ', '\t', '\r', '\n']).len()
    }

    /// A line break and the indentation of the line that holds `at`.
    fn lead_of_line(&self, at: usize) -> String {
        let line = self.text[..at].rsplit('\n').next().unwrap_or_default();
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        format!("{newline}{}", indentation(line))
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

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The text with spaces for its comments and byte order mark, so that positions hold.
fn masked(text: &str) -> String {
    blank(text, |rest| match rest.as_bytes() {
        [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
        [b'/', b'*', ..] => rest[2..].find("*/").map_or(0, |end| end + 4),
        [0xef, 0xbb, 0xbf, ..] => 3,
        _ => 0,
    })
}

/// [`masked`], with spaces for trailing commas too.
fn strict(text: &str) -> String {
    let closes = |after: &str| after.trim_start().starts_with([']', '}']);
    blank(&masked(text), |rest| rest.strip_prefix(',').is_some_and(closes).into())
}

/// Outside strings, blanks as many bytes as `length` gives at each position.
fn blank(text: &str, length: impl Fn(&str) -> usize) -> String {
    let mut out = String::with_capacity(text.len());
    let (mut in_string, mut escaped) = (false, false);
    for (at, c) in text.char_indices() {
        if at == out.len() && !in_string {
            let skipped = text[at..].bytes().take(length(&text[at..]));
            out.extend(skipped.map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        }
        if at == out.len() {
            out.push(c);
            in_string ^= c == '"' && !escaped;
            escaped = in_string && c == '\\' && !escaped;
        }
    }
    out
}

/// Lists a container's items in file order, unparsed.
struct Items;

impl<'de> Visitor<'de> for Items {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let values = std::iter::from_fn(|| seq.next_element().transpose());
        values.enumerate().map(|(index, value)| Ok((index.to_string(), value?))).collect()
    }
}
