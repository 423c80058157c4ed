//! Rosters: who is in a team, or which machines are one person's. `docs/design/protocol-roster.md`
//! specifies the bytes.
//!
//! 1. A roster is a chain of signed changes, and is named by the hash of the first.
//! 2. Reading it applies each change by the rules, so any node can pass it on.
//! 3. Of two chains that have parted, the one with the more senior signer stands, and whoever signed
//!    the other signs their changes again.

mod code;
mod forks;
mod names;
mod rules;
#[cfg(test)]
mod tests;
mod wire;

use hnode_keys::{Address, Identity};

pub use self::{
    code::{Code, DEVICE_PREFIX, TEAM_PREFIX},
    forks::Weight,
    names::{MAX_NAME, name},
    wire::{
        Change, ENROL, Enrol, Entry, Kind, Link, NO_HASH, ROSTER, ROSTER_PART, SignedEntry, Version,
    },
};
use crate::Hash;

/// The addresses that a roster lists at one time. Each change is mailed to all of them.
pub const MAX_ADDRESSES: usize = 500;
/// The machines of one person. Each gets a copy of every handoff.
pub const MAX_MACHINES: usize = 8;
/// A roster's bytes, which are read into memory.
pub const MAX_BYTES: usize = 1 << 20;
/// Past this a roster takes only removals, for all of which there is then still room.
pub const GROWING_BYTES: usize = 768 << 10;

/// A chain in which every link was signed, and allowed in its place.
#[derive(Debug, Clone)]
pub struct Roster {
    bytes: Vec<u8>,
    /// Each link, with its hash.
    links: Vec<(Link, Hash)>,
    kind: Kind,
    title: String,
    members: Vec<Member>,
    removals: Vec<Removal>,
}

/// One listed machine. The numbers are those of links, from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// What it signed.
    pub entry: Entry,
    /// Since when its person is an admin.
    pub admin: Option<u64>,
    /// Since when its person is listed.
    pub joined: u64,
    /// Since when the machine is.
    pub since: u64,
}

/// A machine that was taken off.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Removal {
    /// As it was listed.
    pub member: Member,
    /// Who signed the removal.
    pub by: Address,
    /// The number of that link.
    pub number: u64,
    /// Its hash.
    pub link: Hash,
}

/// Why some bytes are no roster, or a change cannot be made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RosterError {
    /// It does not decode, or a change is out of its place.
    #[error("the roster is malformed, or needs a newer release of hnode")]
    Malformed,
    /// A link's signature or hash is wrong.
    #[error("the roster is forged: a change does not bear its signer's signature")]
    Forged,
    /// An entry's signature is wrong, or is for another roster.
    #[error("an entry was not signed for this roster by the address that it lists")]
    UnsignedEntry,
    /// The entry was listed before.
    #[error("this entry was used before")]
    UsedEntry,
    /// The signer is no admin.
    #[error("only an admin may do that")]
    NotAdmin,
    /// The signer is junior to the one whom the change is about.
    #[error("only someone more senior may do that")]
    NotSenior,
    /// The change is about an address that is not listed.
    #[error("that address is not listed")]
    NotListed,
    /// The address is listed, or is an admin, already.
    #[error("that is so already")]
    Already,
    /// Another person has the name.
    #[error("two people claim one name")]
    NameTaken,
    /// Not a [`name`].
    #[error(
        "a name is 1 to {MAX_NAME} letters, digits, hyphens, dots or underscores, and does not start with 0x, a hyphen or a dot"
    )]
    BadName,
    /// Past a limit.
    #[error(
        "a roster lists at most {MAX_ADDRESSES} addresses and {MAX_MACHINES} machines of one person, and stops growing at 768 KiB"
    )]
    TooLarge,
}

impl Roster {
    /// Starts a roster whose first admin is `me`. The `roster` of `entry` is [`NO_HASH`].
    pub fn found(
        me: &Identity,
        kind: Kind,
        title: &str,
        entry: Entry,
    ) -> Result<Self, RosterError> {
        let change = Change::Found(kind, title.into(), entry);
        Self::read(&Link { previous: NO_HASH, signer: me.address(), change }.sign(me), &[])
    }

    /// Checks a chain. `checked` is one that this has accepted before, or empty: the signatures
    /// with which both begin are not checked again.
    pub fn read(bytes: &[u8], checked: &[u8]) -> Result<Self, RosterError> {
        if bytes.len() > MAX_BYTES {
            return Err(RosterError::TooLarge);
        }
        let shared = bytes.iter().zip(checked).take_while(|(one, other)| one == other).count();
        let (kind, title, links, members, removals) =
            (Kind::Team, String::new(), Vec::new(), Vec::new(), Vec::new());
        let mut roster = Self { bytes: Vec::new(), links, kind, title, members, removals };
        while roster.links.is_empty() || roster.bytes.len() < bytes.len() {
            roster.push(&bytes[roster.bytes.len()..], shared)?;
        }
        Ok(roster)
    }

    /// Adds a change that `me` signs. If it is refused, the roster is as it was.
    pub fn sign(&mut self, me: &Identity, change: Change) -> Result<(), RosterError> {
        self.push(&Link { previous: self.head(), signer: me.address(), change }.sign(me), 0)
    }

    /// Applies the first link in `bytes`. One that ends within the first `checked` bytes of the
    /// chain is known to be signed.
    fn push(&mut self, bytes: &[u8], checked: usize) -> Result<(), RosterError> {
        let (signed, rest) =
            postcard::take_from_bytes::<&[u8]>(bytes).map_err(|_| RosterError::Malformed)?;
        let length = bytes.len() - rest.len();
        let end = self.bytes.len() + length;
        let (link, hash) = (Link::open(signed, end > checked)?, Hash::of(signed));
        if link.previous != self.head() {
            return Err(RosterError::Forged);
        }
        if end > GROWING_BYTES && !matches!(link.change, Change::Remove(_)) {
            return Err(RosterError::TooLarge);
        }
        self.apply(&link, hash, end > checked)?;
        self.bytes.extend(&bytes[..length]);
        self.links.push((link, hash));
        Ok(())
    }

    /// The hash of its last link.
    pub fn head(&self) -> Hash {
        self.links.last().map_or(NO_HASH, |(_, hash)| *hash)
    }

    /// The chain as it travels.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The first `number` links of the chain in `bytes`, or all if it has fewer. Nothing is checked.
    pub fn cut(bytes: &[u8], number: u64) -> &[u8] {
        let mut rest = bytes;
        for _ in 0..number {
            let Ok((_, after)) = postcard::take_from_bytes::<&[u8]>(rest) else { break };
            rest = after;
        }
        &bytes[..bytes.len() - rest.len()]
    }

    /// Its id and its number.
    pub fn version(&self) -> Version {
        let roster = self.links.first().map_or(NO_HASH, |(_, hash)| *hash);
        Version { roster, number: self.links.len() as u64 }
    }

    /// What it lists.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The name of the team, or of the person whose machines these are.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The listed machines, in the order in which they came.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The listing of `address`.
    pub fn member(&self, address: Address) -> Option<&Member> {
        self.members.iter().find(|member| member.entry.address == address)
    }

    /// The machines of the person with this name.
    pub fn machines<'a>(&'a self, person: &'a str) -> impl Iterator<Item = &'a Member> {
        self.members.iter().filter(move |member| member.entry.person == person)
    }

    /// Whether `entry` was listed once, and taken off.
    pub fn has_used(&self, entry: &Entry) -> bool {
        let mut former = self.removals.iter().map(|removal| &removal.member.entry);
        former.any(|it| (it.address, it.nonce) == (entry.address, entry.nonce))
    }

    /// Whether `address` was listed when the link with this number was made.
    pub fn listed_at(&self, address: Address, number: u64) -> bool {
        let former = self.removals.iter().filter(|it| it.number >= number).map(|it| &it.member);
        self.members.iter().chain(former).any(|it| it.entry.address == address && it.since < number)
    }

    /// Every removal, oldest first.
    pub fn removals(&self) -> &[Removal] {
        &self.removals
    }
}

impl Member {
    /// Lower is more senior: admins by their time as one, then the others by their time in the
    /// roster, and each person's machines by theirs.
    pub fn rank(&self) -> (u64, u64, u64) {
        (self.admin.unwrap_or(u64::MAX), self.joined, self.since)
    }
}
