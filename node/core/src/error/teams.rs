//! Refusals about teams, linked machines and their codes.

use hnode_keys::Address;
use hnode_protocol::roster::RosterError;

use crate::text::date;

/// A name in one of these is a roster's, or was typed by the owner.
#[derive(Debug, thiserror::Error)]
pub enum TeamError {
    #[error(transparent)]
    Refused(RosterError),
    #[error("\"{0}\" will not do: {why}", why = RosterError::BadName)]
    BadName(String),
    #[error("this node is in no team")]
    NoTeam,
    #[error("this node is in no team called \"{0}\"")]
    NoSuchTeam(String),
    #[error("this node is in several teams: {}", .0.join(", "))]
    WhichTeam(Vec<String>),
    #[error("you are not listed in {0} yet: that takes an admin's node reading its mail")]
    Pending(String),
    #[error(
        "nobody is known here as \"{name}\". The names of {team} come once its admin's node has read its mail"
    )]
    NotYet { name: String, team: String },
    #[error("this node is in a team called {0} already")]
    Exists(String),
    #[error("a node can be in at most {0} teams")]
    TooManyTeams(usize),
    #[error("only an admin of {team} may do that. Its admins: {}", .admins.join(", "))]
    NotAdmin { team: String, admins: Vec<String> },
    #[error("{name} is senior to this machine in {team}, and only a senior removes a senior")]
    Senior { team: String, name: String },
    #[error("{team} lists nobody as \"{name}\"")]
    NoSuchMember { team: String, name: String },
    #[error("two people cannot share a name, and {name} is taken in {team}")]
    NameTaken { team: String, name: String },
    #[error("you are the last admin of {0}, and the others would have none")]
    LastAdmin(String),
    #[error("\"{name}\" is claimed by different people: {}", .choices.join(", "))]
    Ambiguous { name: String, choices: Vec<String> },
    #[error("this takes one machine, and \"{name}\" stands for several: {}", .choices.join(", "))]
    Several { name: String, choices: Vec<String> },
    #[error("there is nobody in {0} to send to: only you, and anyone whom you have blocked")]
    Alone(String),
    #[error("those whom you invited to {team} have not joined yet: {}", .invited.join(", "))]
    NotJoined { team: String, invited: Vec<String> },
    #[error("none of your machines is called \"{0}\"")]
    NoSuchMachine(String),
    #[error("this machine is linked to others already")]
    LinkedAlready,
    #[error(
        "this code would link this machine to {inviter}, which would then get what is sent to you in {team}"
    )]
    LinkInTeam { team: String, inviter: Address },
    #[error("this code was cut short or mistyped")]
    DamagedCode,
    #[error("this code expired at {}", date(*.0))]
    ExpiredCode(u64),
    #[error(
        "this code was turned down: it is used, replaced, revoked or expired, or its name is taken"
    )]
    UsedCode,
}
