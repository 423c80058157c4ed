//! Going through a draft line by line: what to look at, and small changes to it.

use std::{collections::BTreeSet, ops::Range};

use aho_corasick::{AhoCorasick, MatchKind};
use hnode_protocol::{Hash, brief::Brief};

use super::{Listing, Node, drafts::Preview, people::Person};
use crate::{
    audit::{self, Scanner},
    error::{Error, Result},
    store::files,
    text,
};

/// A draft in a listing.
pub(crate) struct Waiting {
    pub id: String,
    pub to: Person,
    /// With its secrets replaced; or else why the draft cannot be read.
    pub task: String,
    pub time: u64,
}

/// One change to a draft.
pub(crate) enum Revision {
    /// Replaces this line of the preview, counted from 1. An empty text removes it.
    Line(usize, String),
    /// Empties this turn.
    Strike(u32),
    /// Replaces every secret.
    Redact,
}

impl Node {
    /// One page of the unsent drafts, newest first.
    pub(crate) fn waiting(&self, limit: usize, offset: usize) -> Result<Listing<Waiting>> {
        let (drafts, audit) = (self.store().read(|db| db.drafts())?, Scanner::from_env());
        let items = drafts.iter().skip(offset).take(limit).map(|draft| {
            let task =
                self.read_draft(draft).map_or_else(|error| error.message, |read| read.1.task);
            Ok(Waiting {
                id: draft.id.clone(),
                to: self.store().read(|db| self.person(db, &draft.to))?,
                task: text::line(&audit.redact(&task)),
                time: draft.created,
            })
        });
        Ok(Listing { items: items.collect::<Result<_>>()?, total: drafts.len() })
    }

    /// Changes a draft, if it is still what the preview `seen` showed. Otherwise a line's number
    /// could name some other line.
    pub(crate) fn revise(&self, id: &str, seen: Hash, revision: Revision) -> Result<()> {
        let _no_sending = files::lock(self.store().home(), "drafts")?;
        let draft = self.unsent(id)?;
        let Preview { approval, text, mut brief, .. } = self.examine(&draft)?;
        if approval != seen {
            let message = format!("draft {} has changed since its preview", draft.id);
            return Err(Error::new("draft_changed", message));
        }
        let missing = |what: String| Error::new("not_found", format!("this draft has no {what}"));
        match revision {
            Revision::Redact => return self.redact_draft(&draft.id),
            Revision::Strike(turn) if (1..=brief.turns()).contains(&(turn as usize)) => {
                brief.strike(turn);
            }
            Revision::Strike(turn) => return Err(missing(format!("turn {turn}"))),
            Revision::Line(number, new) => {
                let new = if new.is_empty() { new } else { new.replace("\r\n", "\n") + "\n" };
                let mut lines: Vec<_> = text.split_inclusive('\n').collect();
                let line = number.checked_sub(1).and_then(|index| lines.get_mut(index));
                *line.ok_or_else(|| missing(format!("line {number}")))? = &new;
                brief = Brief::from_text(&lines.concat())?;
            }
        }
        // A draft that is no brief could not be previewed, nor mended here.
        brief.to_bytes()?;
        self.write_draft(&draft, &brief)
    }
}

impl Preview {
    /// Where the secrets stand in `text`, in order.
    pub fn secret_ranges(&self) -> Vec<Range<usize>> {
        if self.findings.is_empty() {
            return Vec::new();
        }
        // The check reads the fields. The text puts marks before their lines, so a secret of
        // several lines is looked for a line at a time.
        let (audit, mut pieces) = (Scanner::from_env(), BTreeSet::new());
        for (place, field) in self.brief.texts() {
            let secrets =
                audit.scan(&place, field).into_iter().filter_map(|it| field.get(it.range));
            pieces.extend(secrets.flat_map(|secret| secret.split(char::is_control)).map(str::trim));
        }
        pieces.remove("");
        let search = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(pieces);
        search.iter().flat_map(|search| search.find_iter(&self.text)).map(|it| it.range()).collect()
    }

    /// Where the private paths and hosts stand in `text`, in order.
    pub fn private_ranges(&self) -> Vec<Range<usize>> {
        audit::private(&self.text).into_iter().map(|found| found.range).collect()
    }
}
