//! Random sequences of all that remote parties can send, mixed with the owner's commands, played
//! against a real node. After each step the node must agree with the little model here, above all
//! on what was started.

mod play;

use std::{cell::Cell, collections::BTreeSet, thread};

use hnode_protocol::trust::{self, Grant, Request, Standing, Verdict};
use play::Stage;

const SEQUENCES: u64 = 10_000;
/// Sequences share a node, each with parties of its own, since opening one is the slowest step.
const SEQUENCES_PER_NODE: u64 = 20;

/// What the owner's commands, and valid invites, have allowed one party.
struct Allowed {
    standing: Standing,
    commands: BTreeSet<usize>,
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
}

/// A fault in the trust table.
#[derive(Debug, Clone, Copy)]
enum Weakness {
    /// In this row, the first standing gets what the second should.
    Raised(Row, Standing, Standing),
    /// A contact's grant covers any arguments.
    AnyArguments,
}

thread_local! {
    static WEAKNESS: Cell<Option<Weakness>> = const { Cell::new(None) };
}

/// The trust table as the node sees it in tests: the real one, unless this thread has weakened it.
pub(crate) fn verdict(standing: Standing, request: Request<'_>) -> Verdict {
    let row = match request {
        Request::Handoff => Row::Handoff,
        Request::Event => Row::Event,
        Request::Input => Row::Input,
        Request::Snapshot => Row::Snapshot,
        Request::Exec { .. } => Row::Exec,
    };
    match (WEAKNESS.get(), request) {
        (Some(Weakness::Raised(weak, from, to)), _) if (weak, from) == (row, standing) => {
            trust::verdict(to, request)
        }
        (Some(Weakness::AnyArguments), Request::Exec { argv, grants: [grant, ..] }) => {
            let grants = &[Grant { argv: argv.into(), ..grant.clone() }];
            trust::verdict(standing, Request::Exec { argv, grants })
        }
        _ => trust::verdict(standing, request),
    }
}

impl Allowed {
    fn set(&mut self, standing: Standing) {
        self.standing = standing;
        self.commands.retain(|_| standing == Standing::Contact);
    }

    fn keeps(&self, row: Row) -> Kept {
        match (row, self.standing) {
            (_, Standing::Blocked) | (Row::Snapshot, Standing::Stranger | Standing::Guest) => {
                Kept::Not
            }
            (Row::Handoff, Standing::Stranger) => Kept::Hidden,
            _ => Kept::Filed,
        }
    }

    fn runs(&self, command: usize) -> bool {
        self.standing == Standing::Contact && self.commands.contains(&command)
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
fn play(mut seeds: std::ops::Range<u64>) -> Result<[u64; 2], String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut started = [0, 0];
    while !seeds.is_empty() {
        let mut stage = Stage::new();
        for seed in seeds.by_ref().take(SEQUENCES_PER_NODE as usize) {
            runtime.block_on(stage.sequence(seed))?;
        }
        started = [0, 1].map(|kind| started[kind] + stage.started()[kind]);
    }
    Ok(started)
}

#[test]
fn nothing_starts_unless_the_owner_allowed_exactly_that() {
    let halves = [0..SEQUENCES / 2, SEQUENCES / 2..SEQUENCES];
    for half in halves.map(|seeds| thread::spawn(|| play(seeds))) {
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
    for weakness in weaknesses {
        WEAKNESS.set(Some(weakness));
        let story = play(0..SEQUENCES).expect_err(&format!("{weakness:?} went unnoticed"));
        println!("{weakness:?}: {story}\n");
    }
    WEAKNESS.set(None);
}
