//! Names, standings, invites, grants and proofs.

use hnode_core::{error::PeopleError, os::quote};

use crate::{Error, error::Kind};

pub(super) fn people(cause: &PeopleError) -> Error {
    use PeopleError::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        BadName => coded("bad_name").next("hnode contact <name> <address>"),
        StandingChanged { .. } => coded("standing_changed").of(Kind::Stale).next("hnode trust list"),
        UnknownName(name) => coded("unknown_name")
            .and("; ask them for the Reach that `hnode id` prints")
            .next(format!("hnode contact {} <address>", quote(name))),
        UnknownInTeam(_) => coded("unknown_name")
            .and(". A whole team is team:NAME, one machine is PERSON/MACHINE, and several are A,B with no space")
            .next("hnode team list"),
        Mistyped { in_team: true, .. } => coded("unknown_name").next("hnode team list"),
        Mistyped { name, .. } => coded("unknown_name")
            .next(format!("hnode contact {} <address>  # if it is someone new", quote(name))),
        DirectToMail => Error::new("bad_address", "--direct needs a node's address"),
        NothingToFind => coded("empty").next("hnode find <name>"),
        OwnAddress => coded("own_address").next("hnode trust list"),
        ShortAddress(_) => {
            coded("bad_address").and("; `hnode id` prints it").next("hnode trust requests")
        }
        NoCard { address, owner } => {
            coded("no_proof").next(format!("hnode trust add {address}@<relay> --owner {owner}"))
        }
        NoProof { .. } => coded("no_proof")
            .and("; its owner adds one with `hnode proof`")
            .next("hnode trust requests"),
        BadInvite(_) | InviteExpired(_) | InviteRefused => {
            coded("bad_invite").next("hnode join <a new code from `hnode invite`>")
        }
        OwnInvite => coded("own_address").next("hnode invite --list"),
        InviterBlocked(inviter) => coded("blocked").next(format!("hnode trust remove {inviter}")),
        GrantByAgent => coded("inside_agent").next("hnode trust list"),
        GrantNeedsContact { address, .. } => {
            coded("not_permitted").next(format!("hnode trust add {address}"))
        }
        BadGrantFolder(_) => Error::missing(cause),
        NotAProgram { .. } => Error::missing(cause).next("hnode trust exec --help"),
        NoSuchGrant(_) => Error::missing(cause).next("hnode trust list"),
    }
}
