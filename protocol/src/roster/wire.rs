//! The bytes of a roster, and of the messages about one.

use hnode_keys::{Address, Identity, Purpose, Signature};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::RosterError;
use crate::{Hash, Host, decode, encode, envelope::Part, invite::InviteSecret, signed, words};

/// The kind of a message that carries a roster. Its body is a [`Version`].
pub const ROSTER: u32 = 6;
/// The kind of an [`Enrol`].
pub const ENROL: u32 = 7;
/// The part that holds the roster.
pub const ROSTER_PART: &str = "roster";
/// What stands where there is no hash yet: before the first link, and in the founder's entry.
pub const NO_HASH: Hash = Hash([0; 32]);

words! {
    /// What a roster lists.
    Kind {
        /// People, each with one or more machines.
        Team = "team",
        /// The machines of one person.
        Devices = "devices",
    }
}

/// How one machine agrees to be listed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The id of the roster.
    pub roster: Hash,
    /// The machine.
    pub address: Address,
    /// Whose it is.
    pub person: String,
    /// What it is called, or empty.
    pub machine: String,
    /// Where it has a mailbox.
    pub relay: Option<Host>,
    /// A roster takes each entry once, so an old consent brings nobody back.
    pub nonce: [u8; 16],
}

/// An [`Entry`] followed by a signature, which is not checked yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedEntry(pub Vec<u8>);

/// One step of a roster. A person is named by an address, since a name can pass to someone else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Change {
    /// Starts a roster of this kind and title. Its signer is the first admin.
    Found(Kind, String, Entry),
    /// Lists a new person.
    Add(SignedEntry),
    /// Lists one more machine of the person who has this address.
    AddMachine(Address, SignedEntry),
    /// Makes the person who has this address an admin.
    Admin(Address),
    /// Takes these addresses off.
    Remove(Vec<Address>),
}

/// A change in its place. On the wire, its signer's signature follows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The hash of the signed link before it.
    pub previous: Hash,
    /// Who made the change.
    pub signer: Address,
    /// The change.
    pub change: Change,
}

/// Which roster, and how many links it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// The hash of its first signed link.
    pub roster: Hash,
    /// The count of its links.
    pub number: u64,
}

/// Asks that entries be listed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enrol {
    /// The secret of a code, which pays for the first entry.
    pub secret: Option<InviteSecret>,
    /// The others are for a machine that follows its owner into a team.
    pub entries: Vec<SignedEntry>,
}

impl Entry {
    /// Signs the entry, which must be `me`'s.
    pub fn sign(&self, me: &Identity) -> SignedEntry {
        SignedEntry(signed(self, me, Purpose::Entry))
    }
}

impl SignedEntry {
    /// The entry, if its own address signed it.
    pub fn verify(&self) -> Result<Entry, RosterError> {
        self.open(true)
    }

    pub(super) fn open(&self, check: bool) -> Result<Entry, RosterError> {
        let (entry, body, signature) = split::<Entry>(&self.0)?;
        match check && entry.address.verify(Purpose::Entry, body, &signature).is_err() {
            true => Err(RosterError::UnsignedEntry),
            false => Ok(entry),
        }
    }
}

impl Link {
    /// The signed link as it stands in a roster: its length, the link, and `me`'s signature.
    pub fn sign(&self, me: &Identity) -> Vec<u8> {
        encode(&signed(self, me, Purpose::Roster))
    }

    pub(super) fn open(bytes: &[u8], check: bool) -> Result<Self, RosterError> {
        let (link, body, signature) = split::<Self>(bytes)?;
        match check && link.signer.verify(Purpose::Roster, body, &signature).is_err() {
            true => Err(RosterError::Forged),
            false => Ok(link),
        }
    }
}

impl Version {
    /// The empty part by which a handoff or an event tells the newest version that its sender holds.
    pub fn stamp(self) -> Part {
        let name = format!("{ROSTER_PART}/{}/{}", self.roster, self.number);
        Part { name, size: 0, hash: Hash::of(b"") }
    }

    /// The version that `part` tells, if it is a stamp.
    pub fn stamped(part: &Part) -> Option<Self> {
        let (roster, number) = part.name.strip_prefix("roster/")?.split_once('/')?;
        let version = Self { roster: roster.parse().ok()?, number: number.parse().ok()? };
        (version.stamp() == *part).then_some(version)
    }
}

fn split<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, &[u8], Signature), RosterError> {
    let (body, signature) = bytes.split_last_chunk().ok_or(RosterError::Malformed)?;
    Ok((decode(body).ok_or(RosterError::Malformed)?, body, Signature::from_bytes(signature)))
}
