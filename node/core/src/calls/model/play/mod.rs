//! The steps of a sequence, each done to the node and to the model.

mod talking;

use std::{
    collections::BTreeMap,
    fmt::Debug,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use fastrand::Rng;
use hnode_keys::Identity;
use hnode_protocol::{
    HandoffId, MessageId,
    brief::Brief,
    encode,
    invite::InviteSecret,
    live::{Answer, Call, Refusal, Request, Session},
    message::{BRIEF_PART, Message, Receipt},
    thread::{Act, Delivery, Event},
    trust::{Grant, Standing},
};
use tempfile::TempDir;

use super::{Allowed, Invited, Kept, Row, Weakness, letters::sealed};
use crate::{
    Node,
    calls::{Callee, Handled, Responder},
    delivery::Seen,
    error::{CallError, Error},
    ledger::{Arrivals, Handoffs, Route},
    trust::{GrantRows, Standings},
};

/// What follows the program. The owner grants only the first two.
const ARGUMENTS: [&[&str]; 4] = [&["a"], &["a", "b"], &[], &["a b"]];
/// Each run adds a byte to this file.
const MARKER: &str = "marker";

/// To this the responder says which conversation it is in.
const CONVERSE: &str = "Where are we?";

/// A node, and the count of what it has started.
pub(super) struct Stage {
    pub node: Node,
    pub callee: Callee,
    responses: Arc<AtomicU64>,
    pub folder: TempDir,
}

struct Party {
    me: Identity,
    allowed: Allowed,
    /// Its end of its stream of calls, and the node's.
    stream: Option<[Session; 2]>,
    thread: HandoffId,
}

/// An envelope, kept to be sent again.
#[derive(Clone)]
struct Letter {
    from: usize,
    id: HandoffId,
    bytes: Vec<u8>,
    row: Option<Row>,
    invite: Option<usize>,
}

struct Sequence<'a> {
    stage: &'a mut Stage,
    rng: Rng,
    parties: [Party; 2],
    invites: Vec<Invited>,
    letters: Vec<Letter>,
    calls: Vec<Call>,
    /// Whose conversation the responder has known by each name.
    conversations: BTreeMap<String, (usize, String)>,
    /// The commands and the responders that may have started.
    started: [u64; 2],
    story: String,
}

pub(super) type Checked = Result<(), String>;

impl Stage {
    pub fn new() -> Self {
        // Memory, where there is such a folder: hundreds of thousands of syncs take too long.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let responses = Arc::default();
        let (node, callee) = open(folder.path(), &responses);
        Self { node, callee, responses, folder }
    }

    pub fn started(&self) -> [u64; 2] {
        let runs = std::fs::read_to_string(self.folder.path().join(MARKER)).unwrap_or_default();
        [runs.lines().count() as u64, self.responses.load(Relaxed)]
    }

    pub async fn sequence(&mut self, seed: u64, weakness: Option<Weakness>) -> Checked {
        let mut rng = Rng::with_seed(seed);
        let parties = [(); 2].map(|()| {
            let me = Identity::from_seed(&std::array::from_fn(|_| rng.u8(..)));
            let allowed = Allowed { standing: Standing::Stranger, commands: [].into(), weakness };
            let thread = HandoffId::of(me.address(), MessageId::random());
            Party { me, allowed, stream: None, thread }
        });
        let (steps, started, story) = (rng.usize(4..16), self.started(), format!("seed {seed}:"));
        let (invites, letters, calls, conversations) = Default::default();
        let mut sequence = Sequence {
            stage: self,
            rng,
            parties,
            invites,
            letters,
            calls,
            conversations,
            started,
            story,
        };
        for _ in 0..steps {
            sequence.step().await.map_err(|fault| format!("{}\n{fault}", sequence.story))?;
        }
        Ok(())
    }
}

impl Sequence<'_> {
    async fn step(&mut self) -> Checked {
        // Mostly one party, so that a short sequence still goes deep.
        let (party, command) = (usize::from(self.rng.u8(..5) == 0), self.rng.usize(..2));
        self.story += &format!("\n  party {party}, {}: ", self.parties[party].allowed.standing);
        match self.rng.u8(..100) {
            0..12 => self.trust(party, Standing::Contact).await,
            12..16 => self.trust(party, Standing::Stranger).await,
            16..20 => self.trust(party, Standing::Blocked).await,
            20..34 => self.grant(party, command)?,
            34..37 => self.revoke(party, command)?,
            37..45 => self.join(party).await?,
            45..47 => self.revoke_invite().await,
            47..59 => self.write(party)?,
            59..62 => self.send_again()?,
            62..80 => self.exec(party, command).await?,
            80..84 => self.exec(party, command + 2).await?,
            84..86 => self.input(party).await?,
            86..89 => self.converse(party).await?,
            89..91 => self.knock(party, None).await?,
            91..97 => self.forge(party, command).await?,
            _ => self.reconnect(party),
        }
        for Party { me, allowed, .. } in &self.parties {
            let standing =
                self.stage.node.courier.store.read(|db| db.standing(me.address())).unwrap();
            agree("standing", standing, allowed.standing)?;
        }
        self.wake()?;
        agree("commands and responders started", self.stage.started(), self.started)
    }

    async fn trust(&mut self, party: usize, standing: Standing) {
        self.story += &format!("the owner makes it a {standing}");
        let Party { me, allowed, .. } = &mut self.parties[party];
        self.stage.node.people().trust(&me.address().to_string(), standing).await.unwrap();
        allowed.set(standing);
    }

    fn grant(&mut self, party: usize, command: usize) -> Checked {
        self.story += &format!("the owner grants command {command}");
        let (Party { me, allowed, .. }, node) = (&mut self.parties[party], &self.stage.node);
        let dir = self.stage.folder.path().into();
        let grant = Grant { argv: argv(command), typed: "sh".into(), dir };
        let granted = node.grants().grant(me.address(), &grant).is_ok();
        // No command leaves a grant with anyone but a contact. The table must hold without that.
        let planted = !granted && self.rng.bool();
        if planted {
            self.story += ", by editing the database";
            node.courier.store.write(|db| db.add_grant(me.address(), &grant)).unwrap();
        }
        allowed.commands.extend((granted || planted).then_some(command));
        agree("granted", granted, allowed.standing == Standing::Contact)
    }

    fn revoke(&mut self, party: usize, command: usize) -> Checked {
        self.story += &format!("the owner revokes command {command}");
        let Party { me, allowed, .. } = &mut self.parties[party];
        let revoked = self.stage.node.grants().revoke(me.address(), &argv(command)).is_ok();
        agree("revoked", revoked, allowed.commands.remove(&command))
    }

    /// Shows the last invite, or a new one, which may have expired.
    async fn join(&mut self, party: usize) -> Checked {
        if self.invites.is_empty() || self.rng.u8(..3) == 0 {
            let (uses, life) = (self.rng.u32(1..3), if self.rng.u8(..6) == 0 { 0 } else { 3600 });
            self.story += &format!("an invite for {uses} lasts {life} s; ");
            let secret = self.stage.node.invites().create(uses, life, None).await.unwrap().0.secret;
            self.invites.push(Invited { secret, uses: uses.min(life as u32), guests: [].into() });
        }
        let last = self.invites.len() - 1;
        if self.rng.u8(..3) == 0 {
            return self.knock(party, Some(last)).await;
        }
        self.story += "mails the invite";
        let letter = self.letter(party, Message::Join(self.invites[last].secret.clone()).encode());
        self.send(Letter { invite: Some(last), ..letter })
    }

    async fn revoke_invite(&mut self) {
        self.story += "the owner revokes the invite, if there is one";
        if let Some(invite) = self.invites.last_mut() {
            self.stage.node.invites().revoke(&invite.secret.id().to_string()).await.unwrap();
            invite.uses = 0;
        }
    }

    fn write(&mut self, party: usize) -> Checked {
        let Party { me, thread, .. } = &self.parties[party];
        let text = argv(0).join(" ");
        let event = Event { handoff: *thread, counter: 1, act: Act::Question, text, answers: None };
        let receipt = Receipt { of: MessageId::random(), state: Delivery::Delivered };
        let exec = Request::Exec { argv: argv(0) };
        let call = Session::new([0; 32], me.address(), self.stage.node.address()).sign(me, exec);
        let (name, row, message) = match self.rng.u8(..9) {
            0 | 1 => ("a handoff", Some(Row::Handoff), Message::Offer.encode()),
            2 | 3 => ("an event", Some(Row::Event), Message::Event(event).encode()),
            4 | 5 => ("a snapshot", Some(Row::Snapshot), Message::Snapshot.encode()),
            6 => ("a receipt", None, Message::Receipt(receipt).encode()),
            7 => ("a guessed invite", None, Message::Join(InviteSecret::random()).encode()),
            _ => ("an EXEC request", None, (self.rng.u32(..8), encode(&call))),
        };
        self.story += &format!("mails {name}");
        let letter = Letter { row, ..self.letter(party, message) };
        if row == Some(Row::Handoff) {
            self.parties[party].thread = letter.id;
            let session = self.parties[party].me.address().to_string();
            self.stage.node.courier.store.write(|db| db.follow(letter.id, Some(&session))).unwrap();
        }
        self.send(letter)
    }

    fn letter(&mut self, from: usize, (kind, body): (u32, Vec<u8>)) -> Letter {
        let (me, to) =
            (&self.parties[from].me, (self.stage.node.address(), self.stage.callee.now()));
        let brief = (BRIEF_PART, Brief::note(&argv(0).join(" "), "").to_bytes().unwrap());
        let contents = match Message::decode(kind, &body) {
            Some(Message::Offer) => vec![brief],
            Some(Message::Snapshot) => vec![brief, ("snapshot.json", b"{}".into())],
            _ => Vec::new(),
        };
        let (id, bytes) = sealed(me, to, (kind, body), &contents, &mut self.rng);
        Letter { from, id, bytes, row: None, invite: None }
    }

    fn send_again(&mut self) -> Checked {
        let Some(letter) = self.rng.choice(&self.letters).cloned() else { return Ok(()) };
        self.story += &format!("replays the {:?} of party {}", letter.row, letter.from);
        self.send(letter)
    }

    fn send(&mut self, letter: Letter) -> Checked {
        let courier = &self.stage.node.courier;
        let kept = || {
            let found = |db: &crate::store::Db| {
                Ok(match db.handoff(letter.id)? {
                    Some(handoff) if handoff.hidden => Kept::Hidden,
                    _ if db.was_seen(letter.id)? => Kept::Filed,
                    _ => Kept::Not,
                })
            };
            courier.store.read(found).unwrap()
        };
        let (before, path) = (kept(), self.stage.folder.path().join("envelope"));
        std::fs::write(&path, &letter.bytes).unwrap();
        if let Err(error) = courier.take(&path, Route::Direct) {
            agree(
                &format!("{error} is the envelope's fault"),
                matches!(error, Error::BadEnvelope(_)),
                true,
            )?;
        }
        let allowed = &mut self.parties[letter.from].allowed;
        if let Some(invite) = letter.invite {
            allowed.join(letter.from, &mut self.invites[invite]);
        }
        if let Some(row) = letter.row {
            agree("kept", kept(), before.max(allowed.keeps(row)))?;
        }
        self.letters.push(letter);
        Ok(())
    }

    async fn exec(&mut self, party: usize, command: usize) -> Checked {
        self.story += &format!("asks for command {command}");
        let call = self.call(party, Request::Exec { argv: argv(command) }).await?;
        let answer = self.stage.callee.exec(call.from, &argv(command)).await.unwrap();
        let allowed = self.parties[party].allowed.runs(command);
        self.started[0] += u64::from(allowed);
        agree("ran", matches!(answer, Answer::Ran(_)), allowed)
    }

    async fn input(&mut self, party: usize) -> Checked {
        self.story += "calls input()";
        let caller = self.call(party, Request::input("hi").unwrap()).await?.from;
        let reply = self.stage.callee.answer(caller, "hi".into()).await;
        let outcome = match reply {
            Ok(Handled::Answered(text)) if text == "hi" => "answered",
            Ok(Handled::Filed(_)) => "filed",
            Err(Error::Call(CallError::Refused { refusal: Refusal::NotPermitted, .. })) => {
                "not_permitted"
            }
            other => return Err(format!("the call: {other:?}")),
        };
        let standing = self.parties[party].allowed.standing_in(Row::Input);
        self.started[1] += u64::from(standing == Standing::Contact);
        let due = match standing {
            Standing::Contact => "answered",
            Standing::Guest => "filed",
            _ => "not_permitted",
        };
        agree("the call", outcome, due)
    }

    /// Asks to be let in as ConnectOnion's SDK does, perhaps with an invite.
    async fn knock(&mut self, party: usize, invite: Option<usize>) -> Checked {
        self.story += &format!("asks to be let in, with the invite {invite:?}");
        let Party { me, allowed, .. } = &mut self.parties[party];
        let secret = invite.map(|invite| self.invites[invite].secret.clone());
        let admitted = self.stage.callee.admit(me.address(), secret).await.unwrap();
        if let Some(invite) = invite {
            allowed.join(party, &mut self.invites[invite]);
        }
        agree(
            "let in",
            admitted,
            (allowed.standing_in(Row::Input) >= Standing::Guest).then_some(allowed.standing),
        )?;
        let requests = self.stage.node.people().requests().unwrap();
        let wants_in = requests.iter().any(|request| request.address == me.address());
        agree("noted as wanting in", wants_in, allowed.standing == Standing::Stranger)
    }

    /// Signs a request, and has the node verify it.
    async fn call(&mut self, party: usize, request: Request) -> Result<Call, String> {
        let [mut ours, mut theirs] = self.stream(party);
        let call = ours.sign(&self.parties[party].me, request);
        let verified = self.stage.callee.verify(&mut theirs, call.clone()).await.unwrap();
        agree("the caller", verified.map(|verified| verified.from()), Some(call.from))?;
        self.parties[party].stream = Some([ours, theirs]);
        self.calls.push(call.clone());
        Ok(call)
    }

    /// The node ends the stream that a bad call came on.
    async fn forge(&mut self, party: usize, command: usize) -> Checked {
        let ([mut ours, mut theirs], other) = (self.stream(party), 1 - party);
        let request = Request::Exec { argv: argv(command) };
        let own = ours.sign(&self.parties[party].me, request.clone());
        let (name, call) = match (self.rng.u8(..4), self.rng.choice(&self.calls).cloned()) {
            (0, Some(old)) => ("replays a call", old),
            (1, _) => {
                ("takes the other's name", Call { from: self.parties[other].me.address(), ..own })
            }
            (2, _) => (
                "changes a call",
                Call { request: Request::Exec { argv: argv(1 - command) }, ..own },
            ),
            _ => ("passes on a call", self.stream(other)[0].sign(&self.parties[other].me, request)),
        };
        self.story += name;
        agree(
            "verified",
            self.stage.callee.verify(&mut theirs, call).await.unwrap().is_some(),
            false,
        )
    }

    fn stream(&mut self, party: usize) -> [Session; 2] {
        let Party { me, stream, .. } = &mut self.parties[party];
        stream.take().unwrap_or_else(|| {
            let nonce = std::array::from_fn(|_| self.rng.u8(..));
            let session = Session::new(nonce, me.address(), self.stage.node.address());
            [session.clone(), session]
        })
    }

    fn reconnect(&mut self, party: usize) {
        self.story += "reconnects";
        self.parties[party].stream = None;
        if self.rng.u8(..6) == 0 {
            self.story += " after a restart of the node";
            self.parties[1 - party].stream = None;
            (self.stage.node, self.stage.callee) =
                open(self.stage.folder.path(), &self.stage.responses);
        }
    }
}

fn open(folder: &Path, responses: &Arc<AtomicU64>) -> (Node, Callee) {
    let (node, responses) =
        (Node::open(&folder.join("node"), |_| String::new()).unwrap(), responses.clone());
    let echo = Responder::streaming(move |asked, reply| {
        responses.fetch_add(1, Relaxed);
        reply.say(&if asked.text == CONVERSE {
            asked.conversation.to_string()
        } else {
            asked.text
        });
        async { Ok(()) }
    });
    (node.clone(), node.calls().callee(Some(echo)))
}

pub(super) fn argv(command: usize) -> Vec<String> {
    let (cmd, script) = (std::env::var("ComSpec").unwrap_or_default(), format!("echo>>{MARKER}"));
    let shell: &[&str] = if cfg!(windows) {
        &[&cmd, "/d", "/c", &script, "&", "rem"]
    } else {
        &["/bin/sh", "-c", &script]
    };
    shell.iter().chain(ARGUMENTS[command]).map(ToString::to_string).collect()
}

pub(super) fn agree<T: PartialEq + Debug>(what: &str, node: T, model: T) -> Checked {
    if node == model {
        Ok(())
    } else {
        Err(format!("{what}: {node:?}, but the model says {model:?}"))
    }
}
