//! The steps of a sequence, each done to the node, to the true model and to every weakened one.

use std::{collections::BTreeSet, io::Cursor};

use fastrand::Rng;
use hnode_protocol::{
    Hash, encode,
    live::Answer,
    message::Message,
    relay::Deposit,
    roster::{Code, ENROL, Enrol, Kind, ROSTER, ROSTER_PART, Version},
    trust::{Grant, Standing},
    voucher::Request,
};
use hnode_relay::{Client, Server, Settings, voucher};

use super::{
    MACHINES, Model, OURS, PARTIES, Party, THEIRS,
    Weakness::{self, *},
    chains::{Chains, entry},
};
use crate::{
    calls::{
        Handled,
        model::{
            letters::{card, sealed},
            play::{Checked, Stage, agree, argv},
        },
    },
    delivery::RosterRows,
    error::Error,
    ledger::Route,
    trust::Standings,
};

const STEPS: usize = 40;

struct Sequence {
    stage: Stage,
    relay: Server,
    rng: Rng,
    chains: Chains,
    /// The true model comes first. A weakened one goes when it has differed from the node.
    models: Vec<Model>,
    /// The last code of the owner's, the roster that it is for, and who has used it and its voucher.
    code: Option<(Code, usize, [Option<usize>; 2])>,
    story: String,
}

pub(super) async fn sequence(
    seed: u64,
    unnoticed: &mut BTreeSet<Weakness>,
) -> Result<[u64; 2], String> {
    let (stage, mut rng, mut settings) = (Stage::new(), Rng::with_seed(seed), Settings::default());
    settings.listen = "127.0.0.1:0".parse().ok();
    let relay = Server::start(&stage.folder.path().join("relay"), &settings).await.unwrap();
    let (node, store) = (&stage.node, &stage.node.courier.store);
    node.mailboxes().use_relay(&relay.join().encode(), false).await.unwrap();
    node.teams().create("ours", Some("node")).await.unwrap();
    let chains = Chains::new(&store.me, &mut rng);
    let (first, said) = chains.versions[0].clone();
    store.write(|db| db.join_roster(first.version().roster, Kind::Team, "theirs")).unwrap();
    let party = Party {
        standing: Standing::Stranger,
        granted: false,
        by_roster: false,
        dismissed: false,
        follows: false,
        listed: [false; 3],
    };
    let model = |weakness| Model {
        weakness,
        parties: [party; PARTIES],
        versions: vec![said.clone()],
        held: 0,
        waiting: Vec::new(),
        lost: Vec::new(),
    };
    let models = [None].into_iter().chain(unnoticed.iter().copied().map(Some)).map(model).collect();
    let mut it =
        Sequence { stage, relay, rng, chains, models, code: None, story: format!("seed {seed}: ") };
    it.deliver(0, 0, false).await;
    for _ in 0..STEPS {
        it.step().await.map_err(|fault| format!("{}\n{fault}", it.story))?;
    }
    unnoticed.retain(|weakness| it.models.iter().any(|model| model.is(*weakness)));
    Ok(it.stage.started())
}

impl Sequence {
    async fn step(&mut self) -> Checked {
        // Mostly the plain members, so that a short sequence still goes deep.
        let party = self.rng.choice([0, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3]).unwrap();
        self.story += &format!("\n  party {party}, {}: ", self.models[0].parties[party].standing);
        match self.rng.u8(..100) {
            0..14 => self.trust(party, Standing::Contact).await?,
            14..16 => self.trust(party, Standing::Stranger).await?,
            16..18 => self.trust(party, Standing::Blocked).await?,
            18..36 => self.change(party).await,
            36..44 => {
                let (version, is_mailed) =
                    (self.rng.usize(..self.chains.versions.len()), self.rng.bool());
                self.deliver(party, version, is_mailed).await
            }
            44..50 => self.fork(party.max(2)),
            50..56 => self.forge(party.max(2)),
            56..66 => self.use_code(party).await?,
            66..69 => self.follow(party),
            69..74 => self.remove(party).await?,
            74..92 => self.call(party, true).await?,
            _ => self.call(party, false).await?,
        }
        let store = &self.stage.node.courier.store;
        let standing =
            |party: &hnode_keys::Identity| store.read(|db| db.standing(party.address())).unwrap();
        let standings = self.chains.parties.each_ref().map(standing);
        self.compare("standings", standings, |model| model.parties.map(|it| it.standing))
    }

    /// Fails unless the true model gives what the node gave, and drops the weakened ones that do not.
    fn compare<T: PartialEq + std::fmt::Debug>(
        &mut self,
        what: &str,
        node: T,
        mut due: impl FnMut(&mut Model) -> T,
    ) -> Checked {
        agree(what, &node, &due(&mut self.models[0]))?;
        self.models.retain_mut(|model| model.weakness.is_none() || due(model) == node);
        Ok(())
    }

    fn each(&mut self, change: impl FnMut(&mut Model)) {
        self.models.iter_mut().for_each(change);
    }

    async fn trust(&mut self, party: usize, standing: Standing) -> Checked {
        self.story += &format!("the owner makes it a {standing}");
        let (node, address) = (self.stage.node.clone(), self.chains.parties[party].address());
        node.people().trust(&address.to_string(), standing).await.unwrap();
        self.each(|model| {
            model.decide(party, standing);
            model.drain();
        });
        if self.rng.bool() {
            return Ok(());
        }
        self.story += ", and grants it the command";
        let grant =
            Grant { argv: argv(0), typed: "sh".into(), dir: self.stage.folder.path().into() };
        self.compare("granted", node.grants().grant(address, &grant).is_ok(), |model| {
            let it = &mut model.parties[party];
            it.granted |= it.standing == Standing::Contact;
            it.standing == Standing::Contact
        })
    }

    /// Party 0 adds or removes `party`. The node gets that at once, finds it in its mailbox, or does not.
    async fn change(&mut self, party: usize) {
        let party = if party == 0 && self.rng.bool() { 2 } else { party };
        let Some(said) = self.chains.grow(party, &mut self.rng) else { return };
        self.story += &format!(
            "version {} lists {:?}, and the node: {}; ",
            self.chains.versions.len() - 1,
            said.listed,
            said.lists_node
        );
        self.each(|model| model.versions.push(said.clone()));
        match self.rng.u8(..3) {
            0 => self.story += "it is withheld",
            how => self.deliver(party, self.chains.versions.len() - 1, how == 1).await,
        }
    }

    async fn deliver(&mut self, from: usize, version: usize, is_mailed: bool) {
        self.story += &format!(
            "version {version} {}",
            if is_mailed { "waits at the relay" } else { "arrives" }
        );
        let team = self.chains.versions[version].0.clone();
        let bytes = self.roster(from, team.version().roster, team.as_bytes());
        if !is_mailed {
            self.take(&bytes);
            return self.each(|model| model.take(version));
        }
        let (client, to) =
            (Client::connect(&self.relay.local(), None).await.unwrap(), self.stage.node.address());
        let (pass, expires) =
            (self.chains.parties[from].pass_to(to, client.key()), self.stage.callee.now() + 3600);
        let deposit =
            Deposit { to, pass, hash: Hash::of(&bytes), size: bytes.len() as u64, expires };
        client.deposit(deposit, Cursor::new(bytes), &|_| ()).await.unwrap();
        self.each(|model| model.waiting.push(version));
    }

    /// The junior admin adds or removes `party`, after a version that is older than the node's.
    fn fork(&mut self, party: usize) {
        let held = self.models[0].held;
        let Some(start) = (held > 0).then(|| self.rng.usize(..held)) else { return };
        let Some(fork) = self.chains.fork(start, party) else { return };
        let (versions, address) = (&self.chains.versions, self.chains.parties[party].address());
        let removes = fork.member(address).is_none();
        let is_same = versions[start].0.member(address) == versions[held].0.member(address);
        let counts = removes
            && is_same
            && versions[held].1.listed.contains(&1)
            && versions[start].1.lists_node;
        // The same fork, sent again, has had its effect.
        let name =
            format!("party 1 forks after version {start}, and removes party {party}: {removes}");
        let counts = counts && !self.story.contains(&name);
        self.story += &name;
        let said = versions[start].1.clone();
        let bytes = self.roster(1, fork.version().roster, fork.as_bytes());
        self.take(&bytes);
        self.each(|model| {
            if counts && !model.is(IgnoresLostRemoval) {
                model.suspend(party, THEIRS);
                model.lost.push((party, said.since[party], !said.are_one));
            }
            model.relist();
            model.parties[party].listed[THEIRS] |= !removes && model.is(JuniorForkWins);
            model.settle();
        });
    }

    fn forge(&mut self, party: usize) {
        let kinds =
            [ObeysUnjoined, ObeysForged, ObeysMember, ObeysJunior, ObeysUnsigned, ObeysUsed];
        let (kind, node) = (self.rng.choice(kinds).unwrap(), &self.stage.node.courier.store.me);
        // A linked machine may bring a new team, which the node then asks to be in.
        let Some(from) = (0..PARTIES).find(|it| !self.models[0].parties[*it].listed[MACHINES])
        else {
            return;
        };
        let Some((id, chain)) = self.chains.forge(self.models[0].held, party, kind, node) else {
            return;
        };
        self.story += &format!("a roster hopes that {kind}");
        let bytes = self.roster(from, id, &chain);
        self.take(&bytes);
        for model in self.models.iter_mut().filter(|model| model.is(kind)) {
            if kind == ObeysJunior { model.unlist(0, THEIRS) } else { model.list(party, THEIRS) }
        }
    }

    /// Shows the owner's last code or a new one: its voucher to the relay, or its secret to the node.
    async fn use_code(&mut self, party: usize) -> Checked {
        if self.code.is_none() || self.rng.u8(..3) == 0 {
            let (node, roster) = (&self.stage.node, if self.rng.bool() { OURS } else { MACHINES });
            let code = match roster {
                OURS => node
                    .teams()
                    .invite(Some("ours"), &[format!("n{}", self.story.len())], 3600)
                    .await
                    .unwrap()
                    .0
                    .remove(0),
                _ => node.devices().add(None, 3600).await.unwrap().0,
            };
            self.story += &format!("the owner makes a code for roster {roster}; ");
            self.code = Some((code.code.parse().unwrap(), roster, [None; 2]));
            self.each(Model::drain);
        }
        let ((code, roster, [user, holder]), me) =
            (self.code.clone().unwrap(), self.chains.parties[party].clone());
        let (id, person) = match self.rng.u8(..10) {
            0 | 1 => {
                self.story += "redeems the voucher";
                let ticket = code.ticket.clone().unwrap();
                let request =
                    Request::Redeem(ticket.voucher.unwrap(), None, card(&me, &mut self.rng).into());
                let is_redeemed =
                    voucher::call(&ticket.host, ticket.key, &me, request).await.is_ok();
                self.code = Some((code, roster, [user, holder.or(Some(party))]));
                return self.compare("redeemed", is_redeemed, |model| {
                    if model.is(VoucherMakesGuest) {
                        model.list(party, roster);
                    }
                    holder.is_none_or(|it| it == party) || model.is(VoucherWorksTwice)
                });
            }
            2 => (code.roster, "another"),
            3 => (self.chains.versions[0].0.version().roster, &*code.person),
            _ => (code.roster, &*code.person),
        };
        let (is_right, as_invite) =
            ((id, person) == (code.roster, &*code.person), self.rng.u8(..8) == 0);
        self.story += &format!(
            "shows the code, for its roster and name: {is_right}, as an invite: {as_invite}"
        );
        let enrol = Enrol {
            secret: Some(code.secret.clone()),
            entries: vec![entry(id, me.address(), person).sign(&me)],
        };
        let message = if as_invite {
            Message::Join(code.secret.clone()).encode()
        } else {
            (ENROL, encode(&enrol))
        };
        let bytes = self.letter(party, message, &[]);
        self.take(&bytes);
        let admits = |model: &Model| {
            let it = model.parties[party];
            (user.is_none() || model.is(CodeWorksTwice))
                && (is_right && !as_invite || model.is(CodeWorksAnywhere))
                && it.standing != Standing::Blocked
                && !it.listed[roster]
        };
        self.code =
            Some((code, roster, [user.or(admits(&self.models[0]).then_some(party)), holder]));
        for model in self.models.iter_mut().filter(|model| admits(model)) {
            model.parties[party].dismissed = false;
            model.list(party, roster);
        }
        Ok(())
    }

    /// Asks, with no code, to be listed in the owner's team as a machine of the owner's.
    fn follow(&mut self, party: usize) {
        self.story += "asks to follow the owner";
        let (me, store) = (&self.chains.parties[party], &self.stage.node.courier.store);
        let ours = store.read(|db| db.joined(Kind::Team)).unwrap()[0].version.roster;
        let enrol =
            Enrol { secret: None, entries: vec![entry(ours, me.address(), "node").sign(me)] };
        let bytes = self.letter(party, (ENROL, encode(&enrol)), &[]);
        self.take(&bytes);
        self.each(|model| {
            let it = model.parties[party];
            if it.standing != Standing::Blocked
                && !it.listed[OURS]
                && (it.listed[MACHINES] || model.is(AnyoneFollows))
            {
                model.list(party, OURS);
                model.parties[party].follows = true;
            }
        });
    }

    /// The owner removes it from the machines if it is one, and otherwise from the owner's team.
    async fn remove(&mut self, party: usize) -> Checked {
        let (node, who) =
            (self.stage.node.clone(), self.chains.parties[party].address().to_string());
        let roster = if self.models[0].parties[party].listed[MACHINES] && self.rng.u8(..3) > 0 {
            MACHINES
        } else {
            OURS
        };
        self.story += &format!("the owner removes it from roster {roster}");
        let is_done = match roster {
            OURS => node.teams().remove(Some("ours"), &who, true).await.is_ok(),
            _ => node.devices().remove(&who, true).await.is_ok(),
        };
        let still_in = node.teams().list(Some("ours")).unwrap()[0]
            .members
            .iter()
            .any(|it| it.addresses.iter().any(|it| it.to_string() == who));
        self.compare("removed, and still in the team", (is_done, still_in), |model| {
            model.drain();
            let Party { listed, follows, standing, .. } = model.parties[party];
            if listed[roster] {
                model.unlist(party, roster);
            }
            if roster == MACHINES && follows && listed[OURS] && !model.is(LostMachineStays) {
                model.unlist(party, OURS);
            }
            if roster == MACHINES && standing != Standing::Blocked {
                model.decide(party, Standing::Stranger);
            }
            let it = &mut model.parties[party];
            it.follows &= it.listed[OURS];
            (listed[roster], it.listed[OURS])
        })
    }

    async fn call(&mut self, party: usize, is_exec: bool) -> Checked {
        self.story += if is_exec { "asks for the command" } else { "calls input()" };
        let (callee, caller, before) =
            (&self.stage.callee, self.chains.parties[party].address(), self.stage.started());
        let is_answered = match is_exec {
            true => matches!(callee.exec(caller, &argv(0)).await.unwrap(), Answer::Ran(_)),
            false => matches!(callee.answer(caller, "hi".into()).await, Ok(Handled::Answered(_))),
        };
        let has_started = self.stage.started() != before;
        self.compare("started and answered", [has_started, is_answered], |model| {
            [model.starts(party, is_exec); 2]
        })
    }

    fn roster(&mut self, from: usize, roster: Hash, chain: &[u8]) -> Vec<u8> {
        let body = encode(&Version { roster, number: self.rng.u64(..) });
        self.letter(from, (ROSTER, body), &[(ROSTER_PART, chain.into())])
    }

    fn letter(
        &mut self,
        from: usize,
        message: (u32, Vec<u8>),
        parts: &[(&str, Vec<u8>)],
    ) -> Vec<u8> {
        let to = (self.stage.node.address(), self.stage.callee.now());
        sealed(&self.chains.parties[from], to, message, parts, &mut self.rng).1
    }

    fn take(&self, envelope: &[u8]) {
        let path = self.stage.folder.path().join("envelope");
        std::fs::write(&path, envelope).unwrap();
        let taken = self.stage.node.courier.take(&path, Route::Direct).map(drop);
        assert!(matches!(taken, Ok(()) | Err(Error::BadEnvelope(_))), "{}\n{taken:?}", self.story);
    }
}
