//! The line under a page's title.

use hnode_protocol::{HandoffId, Who, brief::Head};

use crate::{error::Result, people::Names, store::Db, text};

/// That of the handoff `id`, with the owner's names for its parties.
pub(super) fn head(db: &Db, from: &Who, to: &Who, time: u64, id: HandoffId) -> Result<Head> {
    Ok(Head {
        from: db.person(from)?.label() + text::unverified(from),
        to: db.person(to)?.label(),
        date: text::date(time),
        id: id.short(),
    })
}
