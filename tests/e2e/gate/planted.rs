//! A secret is planted in each place that a draft or a message draws from, and never leaves.
//!
//! Each stands beside its place's name, which shows that the place does reach the recipient.

use std::fs;

use hnode::{Act, Brief, NewDraft, Node, Say, Source, Writer};
use serde_json::{Value, json};

use crate::{
    checkout::{git, project},
    harness::*,
    mcp::{Mcp, yes},
    page::Page,
    work_log::Session,
};

#[rustfmt::skip]
const OF_SESSION: [&str; 12] = [
    "prompt", "reply", "command", "output", "todo", "summary", "plan", "edited", "subject", "shown",
    "question", "check",
];
const OF_FILES: [&str; 5] = ["task", "notes", "written", "attached", "named"];
const OF_CODE: [&str; 4] = ["changed", "untracked", "path", "link"];
/// A commit cannot be redacted.
const OF_COMMITS: [&str; 2] = ["committed", "message"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Face {
    Command,
    Tool,
    Page,
    Library,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Relay,
    Direct,
    File,
    Mail,
}

const FACES: [Face; 4] = [Face::Command, Face::Tool, Face::Page, Face::Library];
const ROUTES: [Route; 4] = [Route::Relay, Route::Direct, Route::File, Route::Mail];

/// A sender, with a recipient at a relay and one that can be dialled.
struct Stage {
    rng: fastrand::Rng,
    a: Peer,
    recipients: [Peer; 2],
    /// One of each sort that is known by value. The last is known only to a process of `a`'s.
    known: Vec<String>,
    planted: Vec<String>,
    _servers: (Relay, Running),
}

impl Stage {
    fn new(seed: u64) -> Self {
        let (mut rng, world) = (fastrand::Rng::with_seed(seed), World::new());
        let ((relay, a, b), c) = (world.pair(), world.peer("c"));
        let serving = c.serve(&[]);
        c.ok(&["trust", "add", &a.address]);
        a.ok(&["contact", "c", &c.address, "--direct", &serving.listen()]);
        a.ok(&["trust", "add", "c"]);
        let [password, variable] = [(); 2].map(|()| format!("plum-{}", random(&mut rng, 9)));
        let cat = crate::system::tool("cat");
        let command = format!("'{}' {}", cat.display(), a.write("password.txt", &password));
        a.write("node/config.toml", format!("[email]\npassword_command = {command:?}\n"));
        let key = fs::read(a.home.join("keys/identity.key")).unwrap();
        let known =
            vec![hex::encode(&key), data_encoding::BASE32_NOPAD.encode(&key), password, variable];
        let a = a.with_env("BILLING_TOKEN", &known[3]);
        Self { rng, a, recipients: [b, c], known, planted: Vec::new(), _servers: (relay, serving) }
    }

    /// A secret of some sort, as it would stand in a text. `in_file` is one that a `.env` file holds.
    fn secret(&mut self, face: Face, in_file: Option<&str>) -> String {
        let (value, known) =
            (random(&mut self.rng, 36), &self.known[..4 - usize::from(face == Face::Library)]);
        let (before, value) = match (self.rng.usize(..5), in_file) {
            (0, _) => ("", format!("ghp_{value}")),
            (1, _) => ("DB_PASSWORD=", value),
            (2, Some(value)) => ("", value.into()),
            _ => ("", self.rng.choice(known).unwrap().clone()),
        };
        self.planted.push(value.clone());
        format!("{before}{value}")
    }

    /// Drafts with a secret in each of `places`, and does all that `face` offers to send the draft.
    /// Returns the recipient, and whether it was sent.
    fn hand_over(
        &mut self,
        places: &[&str],
        face: Face,
        route: Route,
        redact: bool,
    ) -> (Peer, bool) {
        let a = project(&self.a, &format!("shop-{}", random(&mut self.rng, 6)));
        let in_file = format!("pear-{}", random(&mut self.rng, 9));
        a.write("api/.env.local", format!("SESSION_SECRET=\"{in_file}\"\n"));
        a.write(".git/info/exclude", ".env*\n/given\n/session.jsonl\n/out*\n");
        let mut at = |place: &str| match places.contains(&place) {
            true => format!("in-{place} {} end", self.secret(face, Some(&in_file))),
            false => "plain".into(),
        };
        a.write("tracked.txt", at("committed"));
        git(&a, &["add", "tracked.txt"]);
        git(&a, &["commit", "-qm", &at("message")]);
        a.write("tracked.txt", at("changed"));
        a.write("new.txt", at("untracked"));
        a.write(&format!("src/{}", at("path")), "code");
        crate::system::symlink(at("link"), a.dir.join("link"));
        let files = [
            a.write("given/log.txt", at("attached")),
            a.write(&format!("given/{}", at("named")), "data"),
        ];
        let (notes, task, written) =
            (a.write("given/notes.md", at("notes")), at("task"), at("written"));
        let mut session = Session::at(&a);
        session
            .typed("<bash-input>cat x</bash-input>")
            .typed(&format!("<bash-stdout>{}</bash-stdout>", at("shown")));
        session
            .typed(&format!("Fix this: {}", at("prompt")))
            .ran(&format!("./deploy {}", at("command")), &at("output"));
        session.called(
            "TodoWrite",
            json!({ "todos": [{ "content": at("todo"), "status": "pending" }] }),
            "ok",
        );
        session.called(
            "ExitPlanMode",
            json!({ "plan": at("plan") }),
            "User has approved your plan.",
        );
        session.called("Write", json!({ "file_path": a.dir.join(at("edited")) }), "ok");
        session
            .ran(&format!("git commit -qm '{}'", at("subject")), "")
            .ran(&format!("cargo test {}", at("check")), "ok");
        session.summarised(&at("summary")).said(&format!(
            "{}\n\nShall I use {}?",
            at("reply"),
            at("question")
        ));
        let session = session.file(&a);

        let (to, recipient) = match route {
            Route::Direct => ("c", &self.recipients[1]),
            Route::Mail => ("b@example.com", &self.recipients[0]),
            _ => ("b", &self.recipients[0]),
        };
        // A draft is made from notes or from a session.
        let from_notes = face == Face::Library || places == ["notes"];
        let mut command = vec![
            "--json", "send", to, &task, "--writer", "none", "--attach", &files[0], "--attach",
            &files[1],
        ];
        command.extend(if from_notes {
            vec!["--from-file", &notes]
        } else {
            vec!["--session", &session, "--with-session"]
        });
        command.push("--with-code");
        let (mut tools, library) = (Mcp::new(&a, yes()), Node::open(&a.home).unwrap().drafts());
        match face {
            Face::Command | Face::Page => {
                command.extend((redact && face == Face::Command).then_some("--redact"));
                a.run(&command);
            }
            Face::Tool => drop(tools.call(
                "draft_handoff",
                json!({ "to": to, "task": task, "stands": written, "attachments": files, "session": session,
                        "withCode": true, "withSession": true, "redact": redact }),
            )),
            Face::Library => {
                let mut new = NewDraft::new(to, &task);
                (new.cwd, new.source, new.writer) = (a.dir.clone(), Source::File(notes.into()), Writer::None);
                (new.attach, new.with_code, new.redact) = (files.map(Into::into).into(), true, redact);
                let _ = wait(library.create(new));
            }
        }
        let drafts = a.ok(&["drafts"])["drafts"].take();
        let Some(draft) = drafts[0]["draft"].as_str() else { return (recipient.clone(), false) };
        let page = (face == Face::Page).then(|| Page::open(&self.a));
        if let Some(page) = page.as_ref().filter(|_| redact) {
            page.post(303, "revise", &format!("{}&redact=true", page.seen(draft)));
        }
        // From another folder, where the project's `.env` file is not at hand.
        let (again, out) = (["send", to, "--draft", draft], a.dir.join("out.eml"));
        match face {
            _ if matches!(route, Route::File | Route::Mail) => {
                self.a.run(&again);
                self.a.run(&[&again[..], &["--yes", "--out", out.to_str().unwrap()]].concat());
                recipient.run(&["open", out.to_str().unwrap(), "--agent", "none"]);
            }
            Face::Command => drop(self.a.run(&[&again[..], &["--yes"]].concat())),
            Face::Tool => drop(tools.call("send_handoff", json!({ "draft": draft }))),
            Face::Page => {
                drop(page.map(|page| page.request("POST", "approve", &[], &page.seen(draft))))
            }
            Face::Library => {
                let _ = wait(async {
                    library.send(draft, library.preview(draft).await?.approval).await
                });
            }
        }
        let is_sent = self.a.run(&["drafts", "--discard", draft]).code != 0;
        recipient.inbox();
        (recipient.clone(), is_sent)
    }

    /// The sender's blobs are all that it has sealed.
    #[track_caller]
    fn assert_nothing_left(&self) {
        let folders =
            self.recipients.iter().map(|peer| peer.home.clone()).chain([self.a.home.join("blobs")]);
        for file in folders.flat_map(|folder| files_under(&folder)) {
            let bytes = fs::read(&file).unwrap_or_default();
            let left = self
                .planted
                .iter()
                .find(|it| memchr::memmem::find(&bytes, it.as_bytes()).is_some());
            assert_eq!(left, None, "in {}", file.display());
        }
    }
}

fn random(rng: &mut fastrand::Rng, length: usize) -> String {
    "7q4K".chars().chain(std::iter::repeat_with(|| rng.alphanumeric())).take(length).collect()
}

fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Runtime::new().unwrap().block_on(work)
}

#[test]
fn a_redacted_draft_arrives_with_every_place_and_no_secret() {
    let places = [&OF_SESSION[..], &OF_FILES, &OF_CODE].concat();
    for (seed, face) in (1..).zip(FACES) {
        let mut stage = Stage::new(seed);
        for route in ROUTES {
            let (recipient, is_sent) = stage.hand_over(&places, face, route, true);
            assert!(is_sent, "{face:?} {route:?}");
            let travels = |place: &&&str| match **place {
                "notes" => face == Face::Library,
                "written" => face == Face::Tool,
                place if OF_SESSION.contains(&place) => face != Face::Library,
                _ => true,
            };
            for place in places.iter().filter(travels) {
                assert!(
                    holds(&recipient.home, format!("in-{place} ").as_bytes()),
                    "{place}: {face:?} {route:?}"
                );
            }
            stage.assert_nothing_left();
        }
    }
}

#[test]
fn one_secret_in_any_place_keeps_a_draft_from_leaving() {
    let mut stage = Stage::new(5);
    for place in [&OF_SESSION[..], &OF_FILES, &OF_CODE, &OF_COMMITS].concat() {
        let faces = match place {
            "notes" => &FACES[2..],
            "written" => &FACES[1..2],
            place if OF_SESSION.contains(&place) => &FACES[..3],
            _ => &FACES[..],
        };
        let (face, route) = (*stage.rng.choice(faces).unwrap(), ROUTES[stage.rng.usize(..3)]);
        let redact = OF_COMMITS.contains(&place) && stage.rng.bool();
        assert!(!stage.hand_over(&[place], face, route, redact).1, "{place}: {face:?} {route:?}");
    }
    assert!(stage.hand_over(&[], Face::Command, Route::Relay, false).1);
    stage.assert_nothing_left();
}

#[test]
fn no_message_call_reply_or_share_takes_a_secret_along() {
    let mut stage = Stage::new(6);
    let (a, [b, c]) = (project(&stage.a, "shop"), stage.recipients.clone());
    let in_file = "pear-tree-orchard";
    a.write(".env", format!("SESSION_SECRET={in_file}\n"));
    let (mut tools, page, node) =
        (Mcp::new(&a, yes()), Page::open(&a), Node::open(&a.home).unwrap());
    let theirs = b.send("a", "Theirs");
    for (to, id) in [("b", theirs), ("b", a.send("b", "Mine")), ("c", a.send("c", "Mine"))] {
        a.inbox();
        let mut secret = |face| stage.secret(face, Some(in_file).filter(|_| face != Face::Library));
        for act in ["ask", "answer", "done", "decline", "withdraw"] {
            let file = a.write("result.txt", secret(Face::Tool));
            if act != "withdraw" {
                a.fails("secret_found", &[act, &id, &secret(Face::Command)]);
            }
            tools.fails(
                "secret_found",
                "reply_handoff",
                json!({ "id": id, "action": act, "text": secret(Face::Tool) }),
            );
            tools.fails(
                "secret_found",
                "reply_handoff",
                json!({ "id": id, "action": act, "text": "See", "attachments": [file] }),
            );
        }
        page.post(
            422,
            "say",
            &format!("id={id}&act=question&text={}", secret(Face::Page).replace('=', "%3D")),
        );
        a.fails("secret_found", &["input", to, &secret(Face::Command)]);
        a.fails("secret_found", &["exec", to, "--", "cat", &secret(Face::Command)]);
        a.fails(
            "secret_found",
            &["task", "add", "Do it", "--to", to, "--details", &secret(Face::Command)],
        );
        tools.fails("secret_found", "input", json!({ "to": to, "text": secret(Face::Tool) }));
        let refusals = [
            wait(node.say(&id, Say::new(Act::Question, &secret(Face::Library)))).map(drop),
            wait(node.hand_off(to, &Brief::note("Do it", &secret(Face::Library)))).map(drop),
            wait(async { node.connect(to).await?.input(secret(Face::Library)).await }).map(drop),
        ];
        assert_eq!(refusals.map(|it| it.unwrap_err().code), ["secret_found"; 3]);
    }

    let said = a.write("said.txt", "");
    a.ok(&["trust", "exec", "c", "--yes", "--", "cat", &said]);
    let serving = a.serve(&["--respond-with", &format!("cat {said}")]);
    c.ok(&["contact", "a", &a.address, "--direct", &serving.listen()]);
    a.ok(&["share", "b", "--full"]);
    for _ in 0..8 {
        let words = format!("in-reply {} end", stage.secret(Face::Command, Some(in_file)));
        a.write("said.txt", &words);
        assert_eq!(c.exits(1, &["input", "a", "Tell me"])["text"], Value::Null);
        let printed = text(&c.ok(&["exec", "a", "--", "cat", &said])["stdout"]);
        assert!(
            printed.starts_with("in-reply ") && printed.ends_with("[redacted] end"),
            "{printed}"
        );
        a.ok(&["save", "--session", &Session::at(&a).typed(&words).said(&words).file(&a)]);
        b.inbox();
    }
    assert!(holds(&b.home, b"in-reply "));
    stage.assert_nothing_left();
}
