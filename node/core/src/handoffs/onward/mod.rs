//! Work that travels on and comes back: forwards as their reader sees them, the code of a result,
//! and the follow-ups that send a result back. Their drafts are made in `drafts/`.

mod forwarded;
mod returned;

use std::path::Path;

use hnode_protocol::{
    HandoffId,
    brief::Brief,
    envelope::Part,
    forward::{FOLLOWS, FORWARD, link},
    message::BRIEF_PART,
    offer::Mark,
};

pub use self::forwarded::{Forwarded, ForwardedEvent, ForwardedPart, Forwarding};
pub(super) use self::{
    forwarded::{is_forged, record_of},
    returned::Returned,
};
use crate::{
    error::Result,
    ledger::{Handoff, Handoffs, Onward},
    store::Db,
};

/// The name of the worktree of a handoff's code, and the start of that of a result's.
const WORKTREE: &str = "code";
/// How the line of a brief's references begins that cites an earlier handoff.
pub(super) const CITES: &str = "Continues handoff ";

/// How the note of a result with code ends, for a release that would keep the code and not show it.
pub(super) const CARRIES_CODE: &str = "[This result carries code. If your hnode does not list it, upgrade hnode to apply it; the code is kept.]";

/// A handoff and the follow-ups that have sent its results back. They share its code.
pub(super) struct Rounds {
    pub first: Handoff,
    /// Newest first.
    follow_ups: Vec<Handoff>,
}

impl Rounds {
    /// Those of which `handoff` is one.
    pub fn of(db: &Db, handoff: &Handoff) -> Result<Self> {
        // Anyone can name any id, so a link counts only between the same two parties.
        let is_kin = |other: &Handoff| other.from == handoff.from && other.to == handoff.to;
        let following = |id| -> Result<Vec<_>> {
            let is_follow_up = |it: &Handoff| is_kin(it) && link(&it.parts, FOLLOWS).is_some();
            Ok(db.later(id)?.into_iter().filter(is_follow_up).collect())
        };
        // If the first has been deleted, its oldest follow-up stands in for it.
        let (first, others) = match link(&handoff.parts, FOLLOWS) {
            Some((id, _)) => match db.handoff(id)?.filter(is_kin) {
                Some(first) => (Some(first), Vec::new()),
                None => following(id).map(|mut others| (others.pop(), others))?,
            },
            None => (None, Vec::new()),
        };
        let first = first.unwrap_or_else(|| handoff.clone());
        let follow_ups = [following(first.id)?, others].concat();
        Ok(Self { first, follow_ups })
    }

    /// Newest first.
    pub fn all(&self) -> impl Iterator<Item = &Handoff> {
        self.follow_ups.iter().chain([&self.first])
    }

    /// The newest follow-up that has not ended.
    pub fn unfinished(&self) -> Option<&Handoff> {
        self.follow_ups.iter().find(|it| !it.work.is_final())
    }

    /// This node's forwards of any of them that it received, newest first, each with its follow-ups.
    fn forwards(&self, db: &Db) -> Result<Vec<Self>> {
        let mut forwards = Vec::new();
        for handoff in self.all().filter(|it| it.inbound) {
            forwards.extend(forwards_of(db, handoff)?);
        }
        forwards.iter().map(|it| Self::of(db, it)).collect()
    }
}

/// This node's forwards of `handoff`, and the follow-ups that have come after it, newest first.
pub(super) fn continued_by(db: &Db, handoff: &Handoff) -> Result<Vec<HandoffId>> {
    let (forwards, rounds) = (forwards_of(db, handoff)?, Rounds::of(db, handoff)?);
    let later = rounds.all().take_while(|it| it.id != handoff.id);
    Ok(later.chain(&forwards).map(|it| it.id).collect())
}

/// This node's forwards of `handoff`, newest first.
pub(super) fn forwards_of(db: &Db, handoff: &Handoff) -> Result<Vec<Handoff>> {
    let is_forward = |it: &Handoff| it.outbound && link(&it.parts, FORWARD).is_some();
    Ok(db.later(handoff.id)?.into_iter().filter(is_forward).collect())
}

/// Whether `path`, in a handoff's folder, is the worktree of its code or of a result's.
pub(crate) fn is_worktree(path: &Path) -> bool {
    let is_named = path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(WORKTREE));
    // One that has an extension was never finished.
    is_named && path.extension().is_none()
}

/// The short id of the handoff that the one with these `parts` and this `brief` forwards or cites.
pub(super) fn continued(parts: &[Part], brief: &Brief) -> Option<String> {
    let cited = |line: &str| {
        let id = line.strip_prefix(CITES)?.strip_suffix('.')?;
        (id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| id.into())
    };
    let forwarded = link(parts, FORWARD).map(|(id, _)| id.short());
    forwarded.or_else(|| brief.prose.references.lines().find_map(cited))
}

/// Whether `part` is one that came with the brief, and does not only say what its handoff is.
pub(super) fn is_listed(part: &Part) -> bool {
    part.name != BRIEF_PART
        && Mark::of(part).is_none()
        && ![FORWARD, FOLLOWS].iter().any(|it| part.name.starts_with(it))
}
