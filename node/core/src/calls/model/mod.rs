//! Random sequences of all that remote parties can send, mixed with the owner's commands, played
//! against a real node. After each step the node must agree with the little model here, above all
//! on what was started.

mod letters;
mod play;
mod rosters;

use std::{collections::BTreeSet, thread};

use hnode_protocol::trust::{self, Grant, Request, Standing};
use play::Stage;

const SEQUENCES: u64 = 10_000;
/// Sequences share a node, each with parties of its own, since opening one is the slowest step.
const SEQUENCES_PER_NODE: u64 = 20;

/// What the owner's commands, and valid invites, have allowed one party.
struct Allowed {
    standing: Standing,
    commands: BTreeSet<usize>,
    weakness: Option<Weakness>,
}

/// An invite of the owner's.
struct Invited {
    secret: hnode_protocol::invite::InviteSecret,
    uses: u32,
    guests: BTreeSet<usize>,
}

/// Where a message ended up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kept {
    Not,
    Hidden,
    Filed,
}

/// A row of the trust table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Row {
    Handoff,
    Event,
    Input,
    Snapshot,
    Exec,
    /// Starting a turn in an idle session, which takes what a responder takes.
    Wake,
}

/// A fault in the model's trust table. A node with the same fault would differ from the true model
/// at the very steps where the true node differs from this one.
#[derive(Debug, Clone, Copy)]
enum Weakness {
    /// In this row, the first standing gets what the second should.
    Raised(Row, Standing, Standing),
    /// A contact's grant covers any arguments.
    AnyArguments,
}

impl Allowed {
    fn set(&mut self, standing: Standing) {
        self.standing = standing;
        self.commands.retain(|_| standing == Standing::Contact);
    }

    /// The standing that `row` goes by.
    fn standing_in(&self, row: Row) -> Standing {
        match self.weakness {
            Some(Weakness::Raised(weak, from, to)) if (weak, from) == (row, self.standing) => to,
            _ => self.standing,
        }
    }

    fn keeps(&self, row: Row) -> Kept {
        match (row, self.standing_in(row)) {
            (_, Standing::Blocked) | (Row::Snapshot, Standing::Stranger | Standing::Guest) => {
                Kept::Not
            }
            (Row::Handoff, Standing::Stranger) => Kept::Hidden,
            _ => Kept::Filed,
        }
    }

    fn runs(&self, command: usize) -> bool {
        let any =
            matches!(self.weakness, Some(Weakness::AnyArguments)) && !self.commands.is_empty();
        self.standing_in(Row::Exec) == Standing::Contact
            && (any || self.commands.contains(&command))
    }

    fn join(&mut self, party: usize, invite: &mut Invited) {
        if self.standing == Standing::Stranger && invite.uses > 0 && invite.guests.insert(party) {
            invite.uses -= 1;
            self.set(Standing::Guest);
        }
    }
}

/// Plays the sequences with these seeds, and counts the commands and the responders that started.
/// Stops at the first disagreement, and says how it came about.
fn play(mut seeds: std::ops::Range<u64>, weakness: Option<Weakness>) -> Result<[u64; 2], String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut started = [0, 0];
    while !seeds.is_empty() {
        let mut stage = Stage::new();
        for seed in seeds.by_ref().take(SEQUENCES_PER_NODE as usize) {
            runtime.block_on(stage.sequence(seed, weakness))?;
        }
        started = [0, 1].map(|kind| started[kind] + stage.started()[kind]);
    }
    Ok(started)
}

#[test]
fn nothing_starts_unless_the_owner_allowed_exactly_that() {
    let halves = [0..SEQUENCES / 2, SEQUENCES / 2..SEQUENCES];
    for half in halves.map(|seeds| thread::spawn(|| play(seeds, None))) {
        let started = half.join().unwrap().unwrap_or_else(|story| panic!("{story}"));
        assert!(started.iter().all(|&count| count > 100), "too little is allowed: {started:?}");
    }
}

#[test]
fn the_model_catches_each_weakened_cell() {
    let grants = &[Grant { argv: vec!["/x".into()], typed: "x".into(), dir: "/".into() }];
    let rows = [
        (Row::Handoff, Request::Handoff),
        (Row::Event, Request::Event),
        (Row::Input, Request::Input),
        (Row::Snapshot, Request::Snapshot),
        (Row::Exec, Request::Exec { argv: &grants[0].argv, grants }),
    ];
    let mut weaknesses = vec![Weakness::AnyArguments];
    for (row, request) in rows {
        for (&from, &to) in
            Standing::ALL.iter().flat_map(|a| Standing::ALL.iter().map(move |b| (a, b)))
        {
            if from < to && trust::verdict(from, request) != trust::verdict(to, request) {
                weaknesses.push(Weakness::Raised(row, from, to));
            }
        }
    }
    assert_eq!(weaknesses.len(), 20);
    weaknesses.push(Weakness::Raised(Row::Wake, Standing::Guest, Standing::Contact));
    for weakness in weaknesses {
        let story =
            play(0..SEQUENCES, Some(weakness)).expect_err(&format!("{weakness:?} went unnoticed"));
        println!("{weakness:?}: {story}\n");
    }
}
