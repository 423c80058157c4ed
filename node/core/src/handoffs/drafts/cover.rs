//! A preview in words.

use std::fmt::Write;

use hnode_protocol::{envelope::Part, message::ATTACHMENT};

use super::{Echo, Preview, WorkLogPreview};
use crate::{ledger::Route, text};

const LISTED_ECHOES: usize = 10;

impl Preview {
    /// All that the person who approves is to read: the cover and the whole text, safe for a terminal.
    pub fn presented(&self) -> String {
        self.presented_in(usize::MAX)
    }

    /// The same with at most so many `bytes` of the text, and then what that leaves out.
    pub fn presented_in(&self, bytes: usize) -> String {
        let (start, missing) = self.start(usize::MAX, bytes);
        let missing = missing.map_or(String::new(), |missing| format!("\n{missing}"));
        text::terminal(&format!("{}\n{start}{missing}", self.cover(self.route))).into_owned()
    }

    /// The route, in words.
    pub fn way(&self, route: Option<Route>) -> String {
        match route {
            _ if self.recipients.is_empty() => {}
            Some(Route::Relay) => {
                return "a copy for each, through its relay or direct; encrypted".into();
            }
            Some(Route::Direct) => return "a copy direct to each; encrypted".into(),
            _ => return "none is known, so sending will fail".into(),
        }
        let relay = self
            .to
            .relay
            .as_ref()
            .map_or("your own relay".into(), |host| format!("the relay {host}"));
        let route =
            if self.to.address.address().is_none() { route.and(Some(Route::Email)) } else { route };
        match (route, &self.to.direct) {
            (Some(Route::Email), _) => "email; signed but not encrypted, so mail servers and anyone who is sent a copy can read it".into(),
            (Some(Route::Direct), Some(host)) if self.to.relay.is_some() => {
                format!("direct to {host}, or else {relay}; encrypted")
            }
            (Some(Route::Direct), Some(host)) => format!("direct to {host}; encrypted"),
            (Some(Route::Direct), None) => "direct, to this node".into(),
            (Some(Route::Relay), _) => format!("through {relay}; encrypted"),
            (Some(Route::File), _) => "a sealed file that only the recipient can open".into(),
            (None, _) if self.result_of.is_some() => {
                "none is known, so it waits until the sender's node asks for it".into()
            }
            (None, _) => "none is known, so sending will fail".into(),
        }
    }

    /// All that stands above the text: recipient, session, route, parts and cautions.
    pub fn cover(&self, route: Option<Route>) -> String {
        let way = self.way(route);
        let (to, made) = (self.listed(), self.made_lines());
        let mut cover = format!(
            "Draft {}\nTo:    {to}\n{made}Route: {way}\nSize:  {}\n",
            self.draft,
            self.size()
        );
        for part in &self.parts {
            let note = if self.unscanned.contains(&part.name) { ", binary: unscanned" } else { "" };
            let name = part.name.strip_prefix(ATTACHMENT).unwrap_or(&part.name);
            let _ =
                writeln!(cover, "With:  {} ({}{note})", text::line(name), text::size(part.size));
        }
        cover.push_str(&self.code);
        cover.extend(self.work_log.iter().map(WorkLogPreview::to_string));
        if !self.private.is_empty() {
            cover.push_str("Private paths and hosts in the text:\n");
            cover.extend(self.private.iter().map(|found| format!("  {found}\n")));
        }
        if !self.allowed.is_empty() {
            cover.push_str("Allowed as false alarms, and sent as they are:\n");
            cover.extend(self.allowed.iter().map(|it| format!("  {it} ({})\n", it.id)));
        }
        if !self.echoes.is_empty() {
            cover.push_str("Lines that may repeat what was taken out:\n");
            for Echo { line, words, text } in self.echoes.iter().take(LISTED_ECHOES) {
                let _ = writeln!(cover, "  line {line} ({}): {text}", words.join(", "));
            }
            if let more @ 1.. = self.echoes.len().saturating_sub(LISTED_ECHOES) {
                let _ = writeln!(cover, "  and {more} less likely, which are not shown here");
            }
        }
        cover.extend(self.warnings.iter().map(|warning| format!("Warning: {warning}\n")));
        cover
    }

    /// All the bytes that would leave.
    pub fn bytes(&self) -> u64 {
        self.text.len() as u64 + self.parts.iter().map(|part| part.size).sum::<u64>()
    }

    /// How much would leave, in a few words.
    pub fn size(&self) -> String {
        let (lines, bytes) = (self.text.lines().count(), text::size(self.text.len() as u64));
        match self.companions() {
            None => format!("{lines} lines ({bytes})"),
            Some(with) => {
                let more = text::size(self.bytes() - self.text.len() as u64);
                format!("{lines} lines ({bytes}), with {with} ({more})")
            }
        }
    }

    /// What goes with the text, if anything does.
    pub fn companions(&self) -> Option<String> {
        let is_file = |part: &&Part| part.name.starts_with(ATTACHMENT);
        let files = self.parts.iter().filter(is_file).count();
        listed([
            counted(files, "file"),
            (!self.code.is_empty()).then(|| "code".into()),
            self.work_log.as_ref().map(|_| "work log".into()),
        ])
    }

    /// What the cover cautions of, if it does.
    pub fn cautions(&self) -> Option<String> {
        let warnings = self.warnings.len() + usize::from(!self.echoes.is_empty());
        listed([counted(self.allowed.len(), "allowed finding"), counted(warnings, "warning")])
    }

    /// The start of the text in at most so many `lines` and `bytes`, and what that leaves out.
    pub fn start(&self, lines: usize, bytes: usize) -> (&str, Option<String>) {
        let end = self.text.split_inclusive('\n').take(lines).map(str::len).sum::<usize>();
        let (start, rest) = self.text.split_at(self.text.floor_char_boundary(end.min(bytes)));
        if rest.is_empty() {
            return (start, None);
        }
        let headings = |text: &'_ str| -> Vec<String> {
            let ours = text.lines().filter_map(|line| {
                let turn = line.strip_prefix("### Turn ").and_then(|it| it.split(':').next());
                let section = line.strip_prefix("## ").or(line.strip_prefix("# "));
                turn.map(|number| format!("turn {number}")).or(section.map(text::line))
            });
            ours.collect()
        };
        let (from, last) = (headings(start).pop(), headings(rest).pop());
        let (from, last) = (from.unwrap_or("the title".into()), last);
        let place = match last.filter(|last| *last != from) {
            Some(last) => format!("from within {from} to the end of {last}"),
            None => format!("the rest of {from}"),
        };
        let (first, all) = (start.matches('\n').count() + 1, self.text.lines().count());
        let (size, path) = (text::size(rest.len() as u64), self.path.display());
        let missing = format!(
            "[Not shown, but sent too: lines {first} to {all} ({size}), {place}. Read it all before approving: {path}]"
        );
        (start, Some(missing))
    }
}

fn counted(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("{count} {noun}{}", if count > 1 { "s" } else { "" }))
}

fn listed(items: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    items.into_iter().flatten().reduce(|all, next| format!("{all}, {next}"))
}
