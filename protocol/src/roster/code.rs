//! The codes that let a person into a team, and link a machine to another.

use std::str::FromStr;

use hnode_keys::Address;
use serde::{Deserialize, Serialize};

use super::{Kind, names::is_name};
use crate::{
    Hash, Host,
    invite::{InviteError, InviteSecret, read_code, write_code},
    voucher::Ticket,
};

/// What a team's code starts with.
pub const TEAM_PREFIX: &str = "hnode-team-";
/// What a code for linking a machine starts with.
pub const DEVICE_PREFIX: &str = "hnode-device-";

/// All that a new node needs to get a mailbox and be listed. Whoever uses it becomes a guest of the
/// others, and nothing more.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    /// What the roster lists.
    pub kind: Kind,
    /// Its id.
    pub roster: Hash,
    /// Its title.
    pub title: String,
    /// The name to be listed under.
    pub person: String,
    /// The name for the machine, or empty.
    pub machine: String,
    /// The admin who will sign the entry.
    pub inviter: Address,
    /// The inviter's relay, and the way into it.
    pub ticket: Option<Ticket>,
    /// Where the inviter serves.
    pub direct: Option<Host>,
    /// The end of its life. The inviter keeps the date that counts.
    pub expires: u64,
    /// What the newcomer shows.
    pub secret: InviteSecret,
    /// For a machine: the id and the title of each of its owner's teams, and the owner's name there.
    pub teams: Vec<(Hash, String, String)>,
}

impl Code {
    /// The code as text.
    pub fn encode(&self) -> String {
        write_code(prefix(self.kind), self)
    }

    fn has_names(&self) -> bool {
        let teams = self.teams.iter().flat_map(|(_, title, person)| [title, person]);
        let machine = Some(&self.machine).filter(|machine| !machine.is_empty());
        [&self.title, &self.person].into_iter().chain(machine).chain(teams).all(|it| is_name(it))
    }
}

impl FromStr for Code {
    type Err = InviteError;

    /// Letter case, line breaks and the punctuation around a pasted code do not matter.
    fn from_str(text: &str) -> Result<Self, InviteError> {
        for &kind in Kind::ALL {
            let code: Self = match read_code(prefix(kind), text) {
                Err(InviteError::Prefix) => continue,
                read => read?,
            };
            let is_sound = code.kind == kind && (kind == Kind::Devices || code.teams.is_empty());
            return Some(code).filter(|it| is_sound && it.has_names()).ok_or(InviteError::Damaged);
        }
        Err(InviteError::Prefix)
    }
}

fn prefix(kind: Kind) -> &'static str {
    match kind {
        Kind::Team => TEAM_PREFIX,
        Kind::Devices => DEVICE_PREFIX,
    }
}
