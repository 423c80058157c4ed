//! The nodes and relays, and all that can happen to them.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, UNIX_EPOCH},
};

use hnode_core::{
    Node,
    error::{DeliveryError, Error, HandoffError},
    handoffs::{NewDraft, Say, Source, Summary, Writer},
    ledger::{Query, Side, Why},
};
use hnode_keys::Phrase;
use hnode_protocol::{HandoffId, Host, brief::Brief, limits::DAY, thread::Act, trust::Standing};
use hnode_relay::{Server, Settings};

pub const NODES: usize = 5;

pub struct World {
    pub seed: u64,
    pub random: fastrand::Rng,
    pub people: Vec<Person>,
    pub messages: Vec<Sent>,
    pub tally: BTreeMap<&'static str, usize>,
    relays: Vec<Relay>,
    start: u64,
    /// What every node's clock shows.
    clock: Arc<AtomicU64>,
    folder: tempfile::TempDir,
}

pub struct Person {
    pub home: PathBuf,
    node: Option<Node>,
    relay: usize,
    away_until: u64,
    /// How many messages there were when its folder was last copied.
    copied: Option<usize>,
}

struct Relay {
    data: PathBuf,
    host: Host,
    server: Option<Server>,
    dead_until: u64,
}

/// An offer or an event, known by its text.
#[derive(Debug)]
pub struct Sent {
    pub from: usize,
    pub to: usize,
    pub handoff: HandoffId,
    pub act: Option<Act>,
    pub text: String,
    /// Its recipient has had it.
    pub arrived: bool,
    /// Its sender has since been shown that something in its thread was not delivered.
    pub reported: bool,
    /// Its sender has withdrawn or deleted it, or gone back to a folder from before it.
    pub dropped: bool,
}

impl World {
    pub async fn new(seed: u64) -> Self {
        let (folder, start) =
            (tempfile::tempdir().unwrap(), UNIX_EPOCH.elapsed().unwrap().as_secs());
        let mut relays = Vec::new();
        for number in 0..2 {
            // An address of its own, so that nothing takes its port while it is dead.
            let [.., high, low] = (2 * seed + number).to_be_bytes();
            let own = format!("127.{}.{high}.{low}:0", 1 + std::process::id() % 250);
            let host = if cfg!(target_os = "linux") { own } else { "127.0.0.1:0".into() };
            let data = folder.path().join(format!("relay-{number}"));
            let mut relay =
                Relay { data, host: host.parse().unwrap(), server: None, dead_until: 0 };
            relay.start().await;
            relays.push(relay);
        }
        let person = |number| {
            let home = folder.path().join(format!("node-{number}"));
            Person { home, node: None, relay: number % 2, away_until: 0, copied: None }
        };
        let mut world = Self {
            seed,
            random: fastrand::Rng::with_seed(seed),
            people: (0..NODES).map(person).collect(),
            messages: Vec::new(),
            tally: BTreeMap::new(),
            relays,
            start,
            clock: Arc::new(start.into()),
            folder,
        };
        (0..NODES)
            .for_each(|who| world.people[who].node = Some(world.open(&world.people[who].home)));
        for who in 0..NODES {
            for other in (0..NODES).filter(|other| *other != who) {
                let reach = format!("{}@{}", world.node(other).address(), world.host(other));
                let standing = if other == 4 { Standing::Guest } else { Standing::Contact };
                world.node(who).people().trust(&reach, standing).await.unwrap();
            }
            world.node(who).mailboxes().use_relay(&world.host(who), false).await.unwrap();
        }
        world
    }

    pub fn node(&self, who: usize) -> &Node {
        self.people[who].node.as_ref().unwrap()
    }

    pub fn day(&self) -> u64 {
        (self.clock.load(Relaxed) - self.start) / DAY
    }

    pub fn is_away(&self, who: usize) -> bool {
        self.day() < self.people[who].away_until
    }

    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub fn handoffs(&self, who: usize) -> Vec<Summary> {
        let side =
            |side| self.node(who).threads().peek_list(&Query::page(side, 0, 0)).unwrap().items;
        [side(Side::Inbox), side(Side::Sent)].concat()
    }

    /// Moves the clock, and brings back the relays whose time has come.
    pub async fn pass(&mut self, seconds: u64) {
        self.clock.fetch_add(seconds, Relaxed);
        let day = self.day();
        for relay in self.relays.iter_mut().filter(|it| it.server.is_none() && it.dead_until <= day)
        {
            relay.start().await;
        }
    }

    /// Runs `inbox`, and reads each thread that waits.
    pub async fn look(&mut self, who: usize) {
        self.node(who).mailboxes().sync().await.unwrap();
        for waiting in self.node(who).threads().waiting(0).unwrap().items {
            let status = self.node(who).threads().status(&waiting.id.to_string()).unwrap();
            if waiting.why == Why::Undelivered {
                assert!(status.undelivered && status.problem.is_some(), "seed {}", self.seed);
                self.own(who, waiting.id).for_each(|message| message.reported = true);
            }
        }
    }

    pub async fn send(&mut self, from: usize) {
        let to = (from + self.random.usize(1..NODES)) % NODES;
        let (address, text) = (self.node(to).address().to_string(), self.text("task"));
        let (drafts, file) = (self.node(from).drafts(), self.attachment());
        let sent = match file {
            None => drafts.hand_off(&address, Brief::note(&text, "")).await,
            Some(file) => {
                let mut new = NewDraft::new(address, &text);
                (new.source, new.writer, new.attach) = (Source::None, Writer::None, vec![file]);
                let (id, _) = drafts.create(new, None, Vec::new()).await.unwrap();
                let approval = drafts.preview(&id, Vec::new()).await.unwrap().approval;
                drafts
                    .send(&id, Some(approval), None)
                    .await
                    .inspect_err(|_| drafts.discard(&id).unwrap())
            }
        };
        match sent {
            // Its relay has lost its store, and nothing else is known of it.
            Err(Error::Delivery(DeliveryError::NoMailbox { .. })) => self.count("refused at once"),
            sent => self.record(from, to, sent.unwrap().id, None, text),
        }
    }

    pub async fn say(&mut self, from: usize) {
        let (threads, all) = (self.node(from).threads(), self.handoffs(from));
        let asked =
            threads.waiting(0).unwrap().items.into_iter().find(|it| it.why == Why::Question);
        let asked = asked.and_then(|asked| all.iter().find(|it| it.id == asked.id));
        let Some(handoff) = asked.or(self.random.choice(&all)) else {
            return self.send(from).await;
        };
        let (id, is_own) = (handoff.id.to_string(), handoff.from == self.node(from).address());
        let question = threads.status(&id).unwrap().events.into_iter().find(|event| event.open);
        let act = match (&question, self.random.u8(..10)) {
            (Some(_), ..8) => Act::Answer,
            (_, ..6) => Act::Question,
            (_, 6) if is_own => Act::Withdraw,
            _ if is_own => Act::Question,
            (_, 6 | 7) => Act::Blocked,
            _ => Act::Done,
        };
        let mut text = self.text(act.as_str());
        let mut say = Say::new(act, "");
        if let Some(question) = question.filter(|_| act == Act::Answer) {
            (text, say.question) = (format!("{text} to {}", question.text), question.question);
        }
        (say.text, say.attach) = (text.clone(), Vec::from_iter(self.attachment()));
        match threads.say(&id, say).await {
            Err(Error::Handoff(HandoffError::Ended(..))) => return,
            said => drop(said.unwrap()),
        }
        if act == Act::Withdraw {
            self.own(from, handoff.id).for_each(|message| message.dropped = true);
        }
        let to = (0..NODES).find(|who| handoff.peer.address == self.node(*who).address()).unwrap();
        self.record(from, to, handoff.id, Some(act), text);
    }

    pub async fn delete(&mut self, who: usize) {
        let all = self.handoffs(who);
        let Some(id) = self.random.choice(&all).map(|it| it.id) else { return };
        self.check_threads(who);
        self.node(who).upkeep().delete(vec![id], None).await.unwrap();
        self.own(who, id).for_each(|message| message.dropped = true);
        self.count("deletions");
    }

    pub fn go_away(&mut self, who: usize) {
        self.people[who].away_until = self.day() + self.random.u64(10..70);
        self.count("absences");
    }

    pub fn copy_folder(&mut self, who: usize) {
        let home = self.people[who].home.clone();
        self.people[who].copied = Some(self.messages.len());
        self.while_closed(who, || crate::copy::copy_folder(&home, &home.with_extension("copy")));
    }

    pub fn restore(&mut self, who: usize) {
        let Some(copied) = self.people[who].copied else { return self.copy_folder(who) };
        self.check_threads(who);
        let (home, later) = (self.people[who].home.clone(), self.messages[copied..].iter_mut());
        later.filter(|message| message.from == who).for_each(|message| message.dropped = true);
        self.while_closed(who, || crate::copy::copy_folder(&home.with_extension("copy"), &home));
        self.count("restores");
    }

    /// Tries the recovery phrase in a scratch folder, at the real relay.
    pub async fn drill(&mut self, who: usize) {
        let phrase = fs::read_to_string(Node::phrase_path(&self.people[who].home)).unwrap();
        let (phrase, scratch) = (phrase.parse::<Phrase>().unwrap(), tempfile::tempdir().unwrap());
        Node::adopt(scratch.path(), phrase.identity(), None).unwrap();
        if self.open(scratch.path()).mailboxes().use_relay(&self.host(who), false).await.is_ok() {
            self.count("drills");
        }
    }

    /// The node is used while its clock is wrong by up to 500 days, either way.
    pub async fn jump_clock(&mut self, who: usize) {
        let right = self.clock.load(Relaxed);
        self.clock.store(right + self.random.u64(..1000 * DAY) - 500 * DAY, Relaxed);
        self.look(who).await;
        self.say(who).await;
        self.clock.store(right, Relaxed);
        self.count("clock jumps");
    }

    /// It stays dead for days or weeks, and may come back with nothing but its key.
    pub async fn kill_relay(&mut self) {
        let (until, which) = (self.day() + self.random.u64(1..50), self.random.usize(..2));
        let relay = &mut self.relays[which];
        let Some(server) = relay.server.take() else { return };
        server.stop().await;
        relay.dead_until = until;
        if self.random.u8(..3) == 0 {
            let files = fs::read_dir(&relay.data).unwrap().map(|entry| entry.unwrap().path());
            let mut stores = files.filter(|it| it.to_string_lossy().contains(".db")).peekable();
            assert!(stores.peek().is_some());
            stores.for_each(|file| drop(fs::remove_file(file)));
        }
        self.count("dead relays");
    }

    /// Everyone is back and every relay is up, long enough for each message to be tried again.
    pub async fn calm(&mut self, rounds: usize) {
        self.relays.iter_mut().for_each(|relay| relay.dead_until = 0);
        for _ in 0..rounds {
            self.pass(DAY + 1).await;
            for who in 0..NODES {
                self.look(who).await;
            }
        }
    }

    fn own(&mut self, who: usize, id: HandoffId) -> impl Iterator<Item = &mut Sent> {
        self.messages.iter_mut().filter(move |it| it.from == who && it.handoff == id)
    }

    fn record(
        &mut self,
        from: usize,
        to: usize,
        handoff: HandoffId,
        act: Option<Act>,
        text: String,
    ) {
        let [arrived, reported, dropped] = [false; 3];
        self.messages.push(Sent { from, to, handoff, act, text, arrived, reported, dropped });
    }

    fn text(&self, kind: &str) -> String {
        format!("{kind} {}", self.messages.len())
    }

    /// Now and then a file, and seldom one that is large enough to be fetched in pieces.
    fn attachment(&mut self) -> Option<PathBuf> {
        let size = [1100 << 10, 9000, 9000, 9000, 9000].get(self.random.usize(..25)).copied()?;
        let path = self.folder.path().join("data.bin");
        fs::write(&path, vec![0; size]).unwrap();
        Some(path)
    }

    fn host(&self, who: usize) -> String {
        self.relays[self.people[who].relay].host.to_string()
    }

    fn open(&self, home: &Path) -> Node {
        let (node, clock) = (Node::open(home, |it| format!("{it:?}")).unwrap(), self.clock.clone());
        node.on_clock(move || Duration::from_secs(clock.load(Relaxed)))
    }

    fn while_closed(&mut self, who: usize, work: impl FnOnce()) {
        self.people[who].node = None;
        work();
        self.people[who].node = Some(self.open(&self.people[who].home));
    }
}

impl Relay {
    async fn start(&mut self) {
        let mut settings = Settings::default();
        (settings.listen, settings.open) = (Some(self.host.clone()), true);
        // The tasks of its last run let go of the port and the folder a moment after it has stopped.
        for patience in (0..6000).rev() {
            match Server::start(&self.data, &settings).await {
                Ok(server) => return (self.host, self.server) = (server.local(), Some(server)),
                Err(error) => assert!(patience > 0, "{error}"),
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}
