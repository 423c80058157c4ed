//! Refusals about names, standings, invites, grants and proofs.

use std::path::PathBuf;

use hnode_keys::{Address, Owner};
use hnode_protocol::{Who, trust::Standing};

use crate::text::date;

#[derive(Debug, thiserror::Error)]
pub enum PeopleError {
    #[error("a name is 1 to 64 characters, with no @ and no 0x at its start")]
    BadName,
    #[error("the standing of {address} has become {standing} meanwhile, so nothing was changed")]
    StandingChanged { address: Address, standing: Standing },
    #[error("no contact is saved as \"{0}\"")]
    UnknownName(Who),
    #[error("no contact or teammate is called \"{0}\"")]
    UnknownInTeam(Who),
    #[error("nobody is called \"{name}\"; did you mean {meant}?")]
    Mistyped { name: String, meant: String, in_team: bool },
    #[error("only a node can be dialled, and this is a mail address")]
    DirectToMail,
    #[error("there is no text to look for")]
    NothingToFind,
    #[error("this is the node's own address")]
    OwnAddress,
    #[error("trust needs the full address, 0x and 64 hex digits, and {0} is not one")]
    ShortAddress(Who),
    #[error("no card of {address} could be found, so its owner cannot be checked")]
    NoCard { address: Address, owner: Owner },
    #[error("the card of {address} holds no proof by {owner}")]
    NoProof { address: Address, owner: Owner },
    #[error(transparent)]
    BadInvite(hnode_protocol::invite::InviteError),
    #[error("this invite expired at {}", date(*.0))]
    InviteExpired(u64),
    #[error("the inviter turned this code down: it is used up, revoked or expired")]
    InviteRefused,
    #[error("this is your own invite; give it to the other person")]
    OwnInvite,
    #[error("this invite is from {0}, whom you have blocked")]
    InviterBlocked(Address),
    #[error(
        "an agent may not grant commands; run this yourself, in a terminal outside the agent client"
    )]
    GrantByAgent,
    #[error("only a contact can be granted a command, and the standing of {address} is {standing}")]
    GrantNeedsContact { address: Address, standing: Standing },
    #[error("{} is not a folder with a UTF-8 name", .0.display())]
    BadGrantFolder(PathBuf),
    /// `typed` is quoted. With `has_spaces`, it was likely a whole command line.
    #[error("{typed} is not a program that can be run{}", match .has_spaces {
        true => "; no shell reads the command, so give each argument by itself",
        false => "",
    })]
    NotAProgram { typed: String, has_spaces: bool },
    #[error("{0} has no such grant")]
    NoSuchGrant(Address),
}
