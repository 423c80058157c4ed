//! What the parties sign: the true versions of their team, forks of it, and forgeries.

use fastrand::Rng;
use hnode_keys::{Address, Identity};
use hnode_protocol::{
    Hash,
    roster::{Change, Entry, Kind, Link, NO_HASH, Roster, SignedEntry},
};

use super::{PARTIES, Said, Weakness};

pub(super) struct Chains {
    pub parties: [Identity; PARTIES],
    /// Party 0 has signed every link of these.
    pub versions: Vec<(Roster, Said)>,
    node: Address,
}

pub(super) fn entry(roster: Hash, address: Address, person: &str) -> Entry {
    let (person, machine, nonce) = (person.into(), String::new(), hnode_keys::random());
    Entry { roster, address, person, machine, relay: None, nonce }
}

/// A roster of party 0's that lists `node` and party 1, who is an admin.
fn founded(parties: &[Identity], node: &Identity) -> Roster {
    let founder = &parties[0];
    let mut team =
        Roster::found(founder, Kind::Team, "theirs", entry(NO_HASH, founder.address(), "p0"))
            .unwrap();
    let id = team.version().roster;
    let add = |who: &Identity, name| Change::Add(entry(id, who.address(), name).sign(who));
    for change in [add(node, "node"), add(&parties[1], "p1"), Change::Admin(parties[1].address())] {
        team.sign(founder, change).unwrap();
    }
    team
}

impl Chains {
    pub fn new(node: &Identity, rng: &mut Rng) -> Self {
        let parties =
            [(); PARTIES].map(|()| Identity::from_seed(&std::array::from_fn(|_| rng.u8(..))));
        let said = Said { listed: [0, 1].into(), lists_node: true, ..Said::default() };
        Self { versions: vec![(founded(&parties, node), said)], parties, node: node.address() }
    }

    fn signed(&self, party: usize, person: &str) -> SignedEntry {
        let me = &self.parties[party];
        entry(self.versions[0].0.version().roster, me.address(), person).sign(me)
    }

    /// The next version, in which `party` is added or removed. Party 0 stands for the node, and
    /// neither that nor party 1 comes back.
    pub fn grow(&mut self, party: usize, rng: &mut Rng) -> Option<Said> {
        let (mut team, last) = self.versions.last()?.clone();
        let mut said = Said { removed: None, ..last };
        let sibling = (party >= 2).then(|| self.parties[5 - party].address());
        let change = match sibling.and_then(|it| team.member(it)).filter(|_| rng.bool()) {
            _ if party == 0 => {
                said.lists_node = false;
                Change::Remove(vec![self.node])
            }
            _ if said.listed.remove(&party) => {
                (said.removed, said.are_one) = (Some(party), false);
                Change::Remove(vec![self.parties[party].address()])
            }
            _ if party == 1 => return None,
            Some(beside) => {
                said.are_one = said.listed.insert(party);
                Change::AddMachine(beside.entry.address, self.signed(party, &beside.entry.person))
            }
            None => {
                said.listed.insert(party);
                Change::Add(self.signed(party, &format!("p{party}-{}", self.versions.len())))
            }
        };
        team.sign(&self.parties[0], change).ok()?;
        said.since[party] = self.versions.len();
        self.versions.push((team, said.clone()));
        Some(said)
    }

    /// Party 1's own sequel to a version, in which it removes `party` or else adds it.
    pub fn fork(&self, version: usize, party: usize) -> Option<Roster> {
        let (mut team, said) = self.versions[version].clone();
        let change = match said.listed.contains(&party) {
            true => Change::Remove(vec![self.parties[party].address()]),
            false => Change::Add(self.signed(party, "forked")),
        };
        team.sign(&self.parties[1], change).ok().map(|()| team)
    }

    /// A chain that only a node with the weakness `kind` would take after `version`, and its id. It
    /// adds `party`, which is not listed, unless it is a junior's removal of party 0.
    pub fn forge(
        &self,
        version: usize,
        party: usize,
        kind: Weakness,
        node: &Identity,
    ) -> Option<(Hash, Vec<u8>)> {
        let ((team, said), me) = (&self.versions[version], &self.parties[party]);
        let (id, add) = (team.version().roster, Change::Add(self.signed(party, "forged")));
        let (signer, key, change) = match kind {
            Weakness::ObeysJunior => (1, 1, Change::Remove(vec![self.parties[0].address()])),
            _ if said.listed.contains(&party) => return None,
            Weakness::ObeysForged => (0, party, add),
            Weakness::ObeysMember => (5 - party, 5 - party, add),
            Weakness::ObeysUnsigned => {
                (0, 0, Change::Add(entry(id, me.address(), "forged").sign(&self.parties[0])))
            }
            Weakness::ObeysUsed => {
                let old =
                    team.removals().iter().find(|it| it.member.entry.address == me.address())?;
                (0, 0, Change::Add(old.member.entry.sign(me)))
            }
            _ => {
                let mut other = founded(&self.parties, node);
                let id = other.version().roster;
                other
                    .sign(&self.parties[0], Change::Add(entry(id, me.address(), "other").sign(me)))
                    .ok()?;
                return Some((id, other.as_bytes().into()));
            }
        };
        let link = Link { previous: team.head(), signer: self.parties[signer].address(), change };
        Some((id, [team.as_bytes(), &link.sign(&self.parties[key])].concat()))
    }
}
