//! Two chains of one roster. They part when two people make a change before either hears of the other's.

use std::cmp::Ordering;

use hnode_keys::{Address, Identity};

use super::{Change, Link, Roster};

/// How a chain that has come stands to the one that is held.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Weight {
    /// It is that one.
    Same,
    /// It continues that one, or has parted from it with a more senior signer.
    Newer,
    /// The other way round.
    Older,
    /// They have parted, and this address is the most senior signer of both.
    Forked(Address),
}

impl Roster {
    /// How `other`, a chain with the same id, stands to this one. Signers rank as they did where
    /// the chains parted, so neither can gain by what it has done since.
    pub fn weigh(&self, other: &Self) -> Weight {
        let start = Self::read(Self::cut(&self.bytes, self.shared(other) as u64), &self.bytes);
        let Ok(start) = start else { return Weight::Older };
        let senior = |chain: &Self| {
            let signers = chain.beyond(&start).filter_map(|link| start.member(link.signer));
            signers.min_by_key(|member| member.rank())
        };
        match (senior(self), senior(other)) {
            (None, None) => Weight::Same,
            (None, Some(_)) => Weight::Newer,
            (Some(_), None) => Weight::Older,
            (Some(ours), Some(theirs)) => match theirs.rank().cmp(&ours.rank()) {
                Ordering::Less => Weight::Newer,
                Ordering::Greater => Weight::Older,
                Ordering::Equal => Weight::Forked(ours.entry.address),
            },
        }
    }

    /// Makes again what `me` has added in the chain `lost`, where that is still allowed. Returns the
    /// addresses that cannot be listed again. A removal needs no such care by its signer alone:
    /// whoever has seen it, and may, makes it again.
    pub fn sign_again(&mut self, me: &Identity, lost: &Self) -> Vec<Address> {
        let mut dropped = Vec::new();
        for link in lost.beyond(self).filter(|link| link.signer == me.address()) {
            let entry = match &link.change {
                Change::Add(entry) | Change::AddMachine(_, entry) => entry.open(false).ok(),
                Change::Admin(_) => None,
                _ => continue,
            };
            if entry.as_ref().is_none_or(|entry| !lost.has_used(entry))
                && self.sign(me, link.change.clone()).is_err()
            {
                dropped.extend(
                    entry.map(|entry| entry.address).filter(|it| self.member(*it).is_none()),
                );
            }
        }
        dropped
    }

    /// The links of this chain that `other` lacks.
    fn beyond<'a>(&'a self, other: &Self) -> impl Iterator<Item = &'a Link> + use<'a> {
        self.links.iter().skip(self.shared(other)).map(|(link, _)| link)
    }

    fn shared(&self, other: &Self) -> usize {
        self.links.iter().zip(&other.links).take_while(|(one, other)| one.1 == other.1).count()
    }
}
