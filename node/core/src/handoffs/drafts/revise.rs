//! Going through a draft line by line: what to look at, and small changes to it.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use aho_corasick::{AhoCorasick, MatchKind};
use hnode_protocol::{
    Hash,
    brief::{Brief, EditError},
};
use hnode_secrets::Finding;

use super::{
    Drafts, Earlier,
    preview::Preview,
    result,
    rows::{Draft, DraftRows},
};
use crate::{
    error::{HandoffError, Result},
    handoffs::code,
    listing::Listing,
    people::{Names, Person},
    text,
};

/// A draft in a listing.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct UnsentDraft {
    /// Its id.
    pub id: String,
    /// The recipient.
    pub to: Person,
    /// With its secrets replaced; or else why the draft cannot be read.
    pub task: String,
    /// The same, as the page's title has it.
    pub title: String,
    /// When it was made.
    pub time: u64,
}

/// One change to a draft.
pub enum Revision<'a> {
    /// Replaces this line of the preview, counted from 1. An empty text removes it.
    Line(usize, String),
    /// Takes out this turn, and all that came from it.
    Strike(u32),
    /// Takes out the file of this name.
    Without(String),
    /// Takes out just this one of the preview's `parts`, counted from 0, or with one of its parts the code.
    Part(usize),
    /// Takes out just this one of the preview's `files`.
    File(usize),
    /// Takes the finding with this id for a false alarm.
    Allow(String),
    /// Replaces every secret.
    Redact,
    /// Makes it what it was.
    Back(&'a Earlier),
}

impl Drafts {
    /// One page of the unsent drafts, newest first. A `limit` of 0 means all.
    pub fn list(&self, limit: usize, offset: usize) -> Result<Listing<UnsentDraft>> {
        let (drafts, secrets) = (self.store.read(|db| db.drafts())?, self.store.secrets());
        let items =
            drafts.iter().skip(offset).take(if limit == 0 { usize::MAX } else { limit }).map(
                |draft| {
                    let [task, title] = match self.read(draft) {
                        Ok((_, brief)) => [brief.task.clone(), brief.title()],
                        Err(error) => [error.to_string(), error.to_string()],
                    };
                    Ok(UnsentDraft {
                        id: draft.id.clone(),
                        to: self.store.read(|db| db.person(&draft.to))?,
                        task: text::line(&secrets.redact(&task)),
                        title: secrets.redact(&title),
                        time: draft.created,
                    })
                },
            );
        Ok(Listing { items: items.collect::<Result<_>>()?, total: drafts.len() })
    }

    /// How many drafts are unsent.
    pub fn count(&self) -> Result<usize> {
        self.store.read(|db| db.draft_count())
    }

    /// Changes a draft, if it is still what any preview `seen` showed. Otherwise a line's number
    /// could name some other line.
    pub fn revise(&self, id: &str, seen: Option<Hash>, revision: Revision) -> Result<()> {
        let _no_sending = self.lock(id)?;
        self.change(&self.unsent(id)?, seen, revision)
    }

    /// The same, and returns the draft as it was, for [`Revision::Back`], and its approval hash now.
    pub fn revise_undoably(
        &self,
        id: &str,
        seen: Hash,
        revision: Revision,
    ) -> Result<(Earlier, Hash)> {
        let _no_sending = self.lock(id)?;
        let draft = self.unsent(id)?;
        self.keep_as_drafted(&draft)?;
        let earlier = self.set_aside(&draft)?;
        self.change(&draft, Some(seen), revision)?;
        Ok((earlier, self.inspect(&self.unsent(id)?)?.0.approval))
    }

    fn change(&self, draft: &Draft, seen: Option<Hash>, revision: Revision) -> Result<()> {
        let (Preview { approval, text, mut brief, files, .. }, _, drafted) = self.inspect(draft)?;
        if seen.is_some_and(|seen| seen != approval) {
            return Err(HandoffError::StaleRevision(draft.id.clone()).into());
        }
        self.keep_as_drafted(draft)?;
        match revision {
            Revision::Back(earlier) => return self.go_back(draft, earlier),
            Revision::Redact => return self.redact(&draft.id),
            Revision::Without(name) => return self.leave_out(draft, &name),
            Revision::Part(index) => return self.leave_out_part(draft, index),
            Revision::File(index) => {
                let path = files.get(index).ok_or(HandoffError::NoSuchPart)?;
                code::leave_out(&self.parts(draft), |it| it == path)?;
                return self.warn_if_committed(draft, path, |it| it == path);
            }
            Revision::Allow(id) => return self.allow_in(draft, &[id]),
            Revision::Strike(turn) if (1..=brief.turns()).contains(&(turn as usize)) => {
                let drafted = drafted.unwrap_or_else(|| brief.clone());
                brief.strike(turn);
                self.strike_gone(draft, &mut brief, &drafted);
            }
            Revision::Strike(turn) => return Err(HandoffError::NoSuchTurn(turn).into()),
            Revision::Line(number, new) if draft.result_of.is_some() => {
                let mut lines: Vec<_> = text.lines().collect();
                let at = number.checked_sub(1).filter(|at| *at < lines.len());
                let at = at.ok_or(HandoffError::from(EditError::NoSuchLine(number)))?;
                lines.splice(at..=at, new.lines());
                brief = result::note(&lines.join("\n"))?;
            }
            Revision::Line(number, new) => {
                brief = Brief::edit_line(&text, number, &new).map_err(HandoffError::from)?;
            }
        }
        // A draft that is no brief could not be previewed, nor mended here.
        brief.to_bytes()?;
        self.write(draft, &brief)
    }

    /// Where these `findings` of a preview stand in its text, in order.
    pub fn ranges_of(preview: &Preview, findings: &[Finding]) -> Vec<Range<usize>> {
        if findings.is_empty() {
            return Vec::new();
        }
        // The check reads the fields. The text puts marks before their lines, so a secret of
        // several lines is looked for a line at a time.
        let (fields, mut pieces) = (preview.brief.texts(), BTreeSet::new());
        let mut at_place = HashMap::<&str, Vec<_>>::new();
        fields.iter().for_each(|(place, field)| at_place.entry(place).or_default().push(*field));
        for Finding { place, range, .. } in findings {
            let fields = at_place.get(place.as_str()).into_iter().flatten();
            let found = fields.filter_map(|field| field.get(range.clone()));
            pieces.extend(found.flat_map(|secret| secret.split(char::is_control)).map(str::trim));
        }
        pieces.remove("");
        let search = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(pieces);
        search
            .iter()
            .flat_map(|search| search.find_iter(&preview.text))
            .map(|it| it.range())
            .collect()
    }

    /// Where the private paths and hosts stand in a preview's text, in order.
    pub fn private_ranges(preview: &Preview) -> Vec<Range<usize>> {
        hnode_secrets::private(&preview.text).into_iter().map(|found| found.range).collect()
    }
}
