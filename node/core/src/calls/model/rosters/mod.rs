//! The same for rosters, on a node with a mailbox at a real relay. It is a member of a team that
//! party 0 has founded and in which party 1 is an admin, and it has founded a team and a roster of
//! machines itself. Versions of the first reach it late, twice, out of order or never.

mod chains;
mod play;

use std::collections::BTreeSet;

use hnode_protocol::{trust::Standing, words};

const SEQUENCES: u64 = 80;
const PARTIES: usize = 4;

/// The three rosters.
const THEIRS: usize = 0;
const OURS: usize = 1;
const MACHINES: usize = 2;

words! {
    /// A rule that the model can be made to break, so that it differs from a node that keeps it.
    Weakness {
        ListingMakesContact = "a listed address is a contact",
        MachineIsContact = "a linked machine is a contact",
        VoucherMakesGuest = "a voucher gives a standing",
        VoucherWorksTwice = "a voucher works twice",
        CodeWorksTwice = "a code works twice",
        CodeWorksAnywhere = "a code works for another roster or name, or as an invite",
        AnyoneFollows = "a machine that is not linked follows the owner into a team",
        UndoesBlock = "a roster undoes a block",
        UndoesRemove = "a roster undoes trust remove",
        GrantFollows = "a grant follows a person to another machine",
        KeepsContact = "a removed contact stays one",
        KeepsGrant = "trust add brings a suspended grant back",
        KeepsGuest = "a guest stays one after the owner's own removal",
        MissesRemoval = "a removal counts only if a version without the address is seen",
        SeparatesMachines = "a team separates the owner's machines",
        LostMachineStays = "a removed machine stays in the owner's team",
        TakesOlder = "an older roster replaces a newer",
        JuniorForkWins = "a junior's fork wins",
        IgnoresLostRemoval = "a removal on a losing fork does nothing",
        RevivesRemoved = "the winning fork lists again whom the losing one removed",
        EscapesBlock = "a new machine of a blocked person is a guest",
        NoDrain = "a call is judged before the mailbox is read",
        ObeysUnjoined = "a roster counts that the owner did not join",
        ObeysForged = "a change counts that its signer did not sign",
        ObeysMember = "a member who is no admin adds people",
        ObeysJunior = "a junior removes a senior",
        ObeysUnsigned = "an entry counts that its address did not sign",
        ObeysUsed = "an old entry brings back whoever was removed",
    }
}

/// What one version of their team says.
#[derive(Clone, Default)]
struct Said {
    listed: BTreeSet<usize>,
    lists_node: bool,
    /// The party that this version has taken off.
    removed: Option<usize>,
    /// Whether parties 2 and 3 are one person's machines.
    are_one: bool,
    /// The version that last listed each party.
    since: [usize; PARTIES],
}

#[derive(Clone, Copy)]
struct Party {
    standing: Standing,
    granted: bool,
    /// It is a guest only since it is listed.
    by_roster: bool,
    dismissed: bool,
    /// It is in the owner's team as a machine of the owner's.
    follows: bool,
    listed: [bool; 3],
}

/// What the node must think.
struct Model {
    weakness: Option<Weakness>,
    parties: [Party; PARTIES],
    versions: Vec<Said>,
    held: usize,
    /// The versions that lie in the node's mailbox.
    waiting: Vec<usize>,
    /// Whom party 1 has removed on a fork, since when that was listed, and whether it was a whole person.
    lost: Vec<(usize, usize, bool)>,
}

impl Model {
    fn is(&self, weakness: Weakness) -> bool {
        self.weakness == Some(weakness)
    }

    fn decide(&mut self, party: usize, standing: Standing) {
        let it = &mut self.parties[party];
        (it.standing, it.by_roster, it.dismissed) =
            (standing, false, standing == Standing::Stranger);
        it.granted &= standing == Standing::Contact;
    }

    /// `roster` has taken `party` off.
    fn suspend(&mut self, party: usize, roster: usize) {
        let Party { standing, granted, listed, .. } = self.parties[party];
        let is_own =
            roster != MACHINES && listed[MACHINES] && !self.is(Weakness::SeparatesMachines);
        let stays = standing == Standing::Contact && self.is(Weakness::KeepsContact);
        if standing > Standing::Stranger && !is_own && !stays {
            self.decide(party, Standing::Stranger);
            self.parties[party].dismissed = false;
            self.parties[party].granted = granted && self.is(Weakness::KeepsGrant);
        }
    }

    fn settle(&mut self) {
        for party in 0..PARTIES {
            let Party { standing, by_roster, dismissed, listed, .. } = self.parties[party];
            let may_rise = match standing {
                Standing::Stranger => !dismissed || self.is(Weakness::UndoesRemove),
                standing => standing == Standing::Blocked && self.is(Weakness::UndoesBlock),
            };
            let too_high = self.is(Weakness::ListingMakesContact)
                || listed[MACHINES] && self.is(Weakness::MachineIsContact);
            let falls = by_roster && !self.is(Weakness::KeepsGuest);
            let it = &mut self.parties[party];
            match listed.contains(&true) {
                true if may_rise && too_high => it.standing = Standing::Contact,
                true if may_rise => (it.standing, it.by_roster) = (Standing::Guest, true),
                false if falls => (it.standing, it.by_roster) = (Standing::Stranger, false),
                _ => {}
            }
        }
    }

    /// The node reads this version of their team.
    fn take(&mut self, version: usize) {
        if version < self.held && !self.is(Weakness::TakesOlder) {
            return;
        }
        let now = self.versions[version].clone();
        for passed in self.held + 1..=version {
            let Said { removed, lists_node, .. } = self.versions[passed];
            let is_missed =
                |it: &usize| now.listed.contains(it) && self.is(Weakness::MissesRemoval);
            if let Some(party) = removed.filter(|it| lists_node && !is_missed(it)) {
                self.suspend(party, THEIRS);
            }
        }
        self.held = version;
        self.relist();
    }

    /// Sets whom their team lists, by the version that is held and the removals on lost forks.
    fn relist(&mut self) {
        let (now, before) = (self.versions[self.held].clone(), self.parties);
        let holds = now.listed.contains(&1) && !self.is(Weakness::RevivesRemoved);
        for (party, was) in before.iter().enumerate() {
            let is_void = self.lost.iter().any(|&(named, since, whole)| {
                let is_meant = named == party || whole && now.are_one && party >= 2;
                holds && is_meant && now.listed.contains(&named) && now.since[named] == since
            });
            self.parties[party].listed[THEIRS] =
                now.lists_node && now.listed.contains(&party) && !is_void;
            if now.lists_node && is_void && was.listed[THEIRS] {
                self.suspend(party, THEIRS);
            }
        }
        for party in [2, 3].into_iter().filter(|_| now.are_one && now.lists_node) {
            let (it, other) = (self.parties[party], self.parties[5 - party]);
            let is_shut_out = other.standing == Standing::Blocked || other.dismissed;
            let is_new = !before[party].listed[THEIRS] && it.standing == Standing::Stranger;
            if is_new && is_shut_out && !self.is(Weakness::EscapesBlock) {
                self.decide(party, other.standing);
            }
        }
        self.settle();
    }

    fn drain(&mut self) {
        std::mem::take(&mut self.waiting).into_iter().for_each(|version| self.take(version));
    }

    fn list(&mut self, party: usize, roster: usize) {
        self.parties[party].listed[roster] = true;
        self.settle();
    }

    fn unlist(&mut self, party: usize, roster: usize) {
        self.parties[party].listed[roster] = false;
        self.suspend(party, roster);
        self.settle();
    }

    /// Whether a call of `party` starts a command, or with `needs_grant` unset, the responder.
    fn starts(&mut self, party: usize, needs_grant: bool) -> bool {
        let may = |model: &Self| {
            let follows = model.is(Weakness::GrantFollows)
                && party >= 2
                && model.versions[model.held].are_one;
            let granted =
                model.parties[party].granted || follows && model.parties[5 - party].granted;
            model.parties[party].standing == Standing::Contact && (granted || !needs_grant)
        };
        if may(self) && self.parties[party].listed.contains(&true) && !self.is(Weakness::NoDrain) {
            self.drain();
        }
        may(self)
    }
}

/// Plays the sequences. Returns the count of commands and responders that started, or the story of
/// a disagreement with the true model. Each weakened model that differs from the node leaves `unnoticed`.
fn play(unnoticed: &mut BTreeSet<Weakness>) -> Result<[u64; 2], String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut started = [0, 0];
    for seed in 0..SEQUENCES {
        let more = runtime.block_on(play::sequence(seed, unnoticed))?;
        started = [0, 1].map(|kind| started[kind] + more[kind]);
    }
    Ok(started)
}

#[test]
fn no_roster_code_or_voucher_starts_anything_and_each_weakened_rule_is_caught() {
    let mut unnoticed = Weakness::ALL.iter().copied().collect();
    let started = play(&mut unnoticed).unwrap_or_else(|story| panic!("{story}"));
    assert!(started.iter().all(|&count| count > 30), "too little is allowed: {started:?}");
    assert_eq!(unnoticed, BTreeSet::new());
}
