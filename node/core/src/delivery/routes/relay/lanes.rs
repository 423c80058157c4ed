//! The hashes of the passes that get a lane of their own in a mailbox of ours.

use std::collections::HashMap;

use hnode_keys::{Address, Pass};
use hnode_protocol::relay::MAX_PASSES;

use crate::{delivery::peers::Peers, error::Result, store::Db, trust::InviteRows};

/// The hashes for the relay with the key `relay`, the most trusted first.
///
/// Every command registers them, and each takes a key exchange. So they are kept, each behind its
/// holder's address: for a team of 200, deriving them would take longer than all else in an `inbox`.
pub(super) fn lanes(db: &Db, relay: Address) -> Result<Vec<[u8; 32]>> {
    let key = format!("lanes {relay}");
    let kept = db.meta::<Vec<u8>>(&key)?.unwrap_or_default();
    let (pairs, _) = kept.as_chunks::<32>().0.as_chunks();
    let known: HashMap<_, _> = pairs.iter().map(|[holder, hash]| (holder, *hash)).collect();
    let pair = |holder: Address| {
        let hash = known.get(holder.as_bytes()).copied();
        [*holder.as_bytes(), hash.unwrap_or_else(|| db.me.pass_from(holder, relay).hash())]
    };
    let mut pairs: Vec<_> = db.pass_holders()?.into_iter().take(MAX_PASSES).map(pair).collect();
    let holders: Vec<_> = pairs.iter().map(|[_, hash]| *hash).collect();
    // In an order that changes only with who is among them, so that most commands write nothing.
    pairs.sort_unstable();
    if pairs.as_flattened().as_flattened() != kept {
        db.set_meta(&key, pairs.as_flattened().as_flattened())?;
    }
    let invites = db.open_invites()?.into_iter();
    let invited = invites.map(|it| Pass::invited(&it.0, db.address(), relay).hash());
    Ok(holders.into_iter().chain(invited).take(MAX_PASSES).collect())
}
