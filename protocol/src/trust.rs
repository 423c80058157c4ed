//! The trust table: one pure function from what the owner decided about an address, and what that
//! address asks, to what happens.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::words;

words! {
    /// What this node's owner has decided about another address.
    Standing {
        /// Ignored.
        Blocked = "blocked",
        /// Nothing decided.
        Stranger = "stranger",
        /// Came by an invite. No message can raise an address higher.
        Guest = "guest",
        /// Added by the owner's own command.
        Contact = "contact",
    }
}

/// One exact command that the owner allows one contact to run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The absolute program, then its arguments.
    pub argv: Vec<String>,
    /// The program as the owner typed it, such as `make`. A caller may name it so too.
    pub typed: String,
    /// Where it runs.
    pub dir: PathBuf,
}

/// What another address asks of this node.
#[derive(Debug, Clone, Copy)]
pub enum Request<'a> {
    /// To file a handoff or a task.
    Handoff,
    /// To add to a thread that we sent or admitted, and of which it is a party.
    Event,
    /// To have a text answered.
    Input,
    /// To share a snapshot.
    Snapshot,
    /// To run a command.
    Exec {
        /// The command that it asks for.
        argv: &'a [String],
        /// Its grants, read for this call.
        grants: &'a [Grant],
    },
}

/// What happens to a request.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Thrown away, with no answer.
    Drop,
    /// Refused, and the caller is told.
    Refuse,
    /// Kept from every agent until the owner admits the sender.
    Hold,
    /// Stored. No process starts.
    File,
    /// Given to the responder, if there is one.
    Respond(MayRespond),
    /// Run.
    Run(ExecGrant),
}

/// Leave to start the responder. Only [`verdict`] makes one.
#[derive(Debug, PartialEq, Eq)]
pub struct MayRespond(());

/// Leave to run one command once. Only [`verdict`] makes one.
#[derive(Debug, PartialEq, Eq)]
pub struct ExecGrant(Grant);

/// The trust table.
pub fn verdict(standing: Standing, request: Request<'_>) -> Verdict {
    use Standing::{Blocked, Contact, Guest, Stranger};
    match (request, standing) {
        (Request::Handoff | Request::Event, Blocked) => Verdict::Drop,
        (Request::Handoff, Stranger) => Verdict::Hold,
        (Request::Handoff, Guest | Contact) | (Request::Event, Stranger | Guest | Contact) => {
            Verdict::File
        }
        (Request::Input, Blocked | Stranger) => Verdict::Refuse,
        (Request::Input, Guest) => Verdict::File,
        (Request::Input, Contact) => Verdict::Respond(MayRespond(())),
        (Request::Snapshot, Blocked | Stranger | Guest) => Verdict::Drop,
        (Request::Snapshot, Contact) => Verdict::File,
        (Request::Exec { .. }, Blocked | Stranger | Guest) => Verdict::Refuse,
        (Request::Exec { argv, grants }, Contact) => {
            match grants.iter().find(|grant| grant.covers(argv)) {
                Some(grant) => Verdict::Run(ExecGrant(grant.clone())),
                None => Verdict::Refuse,
            }
        }
    }
}

impl Grant {
    /// Whether `argv` asks for exactly this command.
    pub fn covers(&self, argv: &[String]) -> bool {
        argv.split_first().zip(self.argv.split_first()).is_some_and(|(asked, granted)| {
            [granted.0, &self.typed].contains(&asked.0) && asked.1 == granted.1
        })
    }
}

impl ExecGrant {
    /// The program and its arguments, as the owner gave them.
    pub fn argv(&self) -> &[String] {
        &self.0.argv
    }

    /// Where it runs.
    pub fn dir(&self) -> &Path {
        &self.0.dir
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    #[test]
    fn every_cell_of_the_table() {
        let grant = Grant { argv: vec!["/bin/true".into()], typed: "true".into(), dir: "/".into() };
        let grants = std::slice::from_ref(&grant);
        let row = |request| {
            Standing::ALL.iter().map(|&standing| verdict(standing, request)).collect::<Vec<_>>()
        };
        assert_eq!(row(Request::Handoff), [Drop, Hold, File, File]);
        assert_eq!(row(Request::Event), [Drop, File, File, File]);
        assert_eq!(row(Request::Input), [Refuse, Refuse, File, Respond(MayRespond(()))]);
        assert_eq!(row(Request::Snapshot), [Drop, Drop, Drop, File]);
        assert_eq!(
            row(Request::Exec { argv: &grant.argv, grants }),
            [Refuse, Refuse, Refuse, Run(ExecGrant(grant.clone()))]
        );
        let longer = ["/bin/true".into(), "x".into()];
        assert_eq!(row(Request::Exec { argv: &longer, grants }), [Refuse, Refuse, Refuse, Refuse]);
    }
}
