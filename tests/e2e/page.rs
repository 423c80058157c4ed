//! `hnode ui` over plain HTTP. What needs a browser is in `tests/interop/test_page*.py`.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use regex::Regex;

use crate::harness::{Peer, Running, World, eventually, text};

/// The pages that need no id.
const VIEWS: [&str; 16] = [
    "waiting",
    "inbox",
    "sent",
    "search?q=words",
    "drafts",
    "new",
    "tasks",
    "agents",
    "conversations",
    "people",
    "teams",
    "machines",
    "invites",
    "log",
    "pulse",
    "page.js",
];

/// The path of each route that takes `method`, from the router's own source.
fn routes(method: &str) -> Vec<String> {
    let route =
        Regex::new(&format!(r#"\.route\("/(\w+)", (?:get\([\w:]+\)\.)?{method}\("#)).unwrap();
    let found = route.captures_iter(include_str!("../../node/src/web/mod.rs"));
    let paths = Vec::from_iter(found.map(|it| it[1].to_owned()));
    assert!(paths.len() >= 18, "{paths:?}");
    paths
}

/// A running page, and what a browser would know of it.
pub struct Page {
    host: String,
    /// The path that the pages are under, with its last slash.
    base: String,
    entry: String,
    cookie: String,
    _server: Running,
}

#[derive(Debug)]
pub struct Reply {
    status: u16,
    head: String,
    body: String,
}

impl Page {
    /// With its link still unused.
    fn start(peer: &Peer) -> Self {
        let server = peer.start(&["ui"]);
        let url = text(&server.ready["url"]);
        let [host, base, entry] = groups(r"^http://(127\.0\.0\.1:\d+)(/\w+/)(.+)$", &url);
        Self { host, base, entry, cookie: String::new(), _server: server }
    }

    pub fn open(peer: &Peer) -> Self {
        let page = Self::start(peer);
        let [cookie] = groups("set-cookie: ([^;]+)", &page.get(&page.entry).head);
        Self { cookie, ..page }
    }

    /// A request as our own pages make it, with `changed` headers in place of theirs. An empty
    /// value leaves one out.
    pub fn request(&self, method: &str, path: &str, changed: &[(&str, &str)], form: &str) -> Reply {
        let (origin, length) = (format!("http://{}", self.host), form.len().to_string());
        let usual = [
            ("Host", self.host.as_str()),
            ("Cookie", &self.cookie),
            ("Origin", if method == "POST" { &origin } else { "" }),
            ("Content-Type", "application/x-www-form-urlencoded"),
            ("Content-Length", &length),
            ("Connection", "close"),
        ];
        let kept = usual.iter().filter(|(name, _)| changed.iter().all(|(other, _)| name != other));
        let headers = kept.chain(changed).filter(|(_, value)| !value.is_empty());
        let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let request = format!("{method} {}{path} HTTP/1.1\r\n{headers}\r\n{form}", self.base);
        let (mut stream, mut reply) = (TcpStream::connect(&self.host).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn get(&self, path: &str) -> Reply {
        self.request("GET", path, &[], "")
    }

    #[track_caller]
    pub fn view(&self, path: &str) -> String {
        let reply = self.get(path);
        assert_eq!(reply.status, 200, "{path}: {reply:?}");
        reply.body
    }

    /// Requires this status, and returns the body.
    #[track_caller]
    pub fn post(&self, status: u16, path: &str, form: &str) -> String {
        let reply = self.request("POST", path, &[], form);
        assert_eq!(reply.status, status, "{path} {form}: {reply:?}");
        reply.body
    }

    /// The fields with which the draft's page, as it is now, would approve or change it.
    pub fn seen(&self, draft: &str) -> String {
        let [hash] =
            groups(r#"name="approval" value="(\w+)""#, &self.view(&format!("draft?id={draft}")));
        format!("id={draft}&approval={hash}")
    }

    /// The inbox, once `task` has come to it.
    fn arrival(&self, task: &str) -> String {
        eventually(task, || Some(self.view("inbox")).filter(|inbox| inbox.contains(task)))
    }
}

#[track_caller]
fn groups<const N: usize>(pattern: &str, text: &str) -> [String; N] {
    let found = Regex::new(pattern).unwrap().captures(text);
    found.unwrap_or_else(|| panic!("no {pattern} in {text}")).extract().1.map(String::from)
}

/// A draft to `peer` itself, whose text ends with `more`.
fn draft_with(peer: &Peer, more: &str) -> String {
    let draft = peer.draft(&peer.address, "Go on", &[]);
    let path = peer.home.join(format!("drafts/{draft}/HANDOFF.md"));
    fs::write(&path, fs::read_to_string(&path).unwrap() + more).unwrap();
    draft
}

#[test]
fn the_link_lets_one_browser_in() {
    let a = World::new().peer("a");
    let page = Page::start(&a);
    assert_eq!(page.get("enter?token=0").status, 401);
    assert_eq!(page.request("GET", &page.entry, &[("Host", "site.example")], "").status, 403);
    let first = page.get(&page.entry);
    let [cookie, rest] = groups("set-cookie: ([^;]+); (.*)\r", &first.head);
    assert_eq!(rest, format!("Path={}; HttpOnly; SameSite=Strict", page.base));
    assert!(first.head.contains("content-security-policy: default-src 'none';"), "{first:?}");
    let second = page.get(&page.entry);
    assert!(second.status == 401 && !second.head.contains("set-cookie"), "{second:?}");
    assert_eq!(page.request("GET", &page.entry, &[("Cookie", &cookie)], "").status, 200);
}

#[test]
fn no_token_a_foreign_host_or_a_foreign_origin_gets_no_data() {
    let a = World::new().peer("a");
    let (id, draft) = (a.send(&a.address, "Marker task"), a.draft(&a.address, "Marker draft", &[]));
    let page = Page::open(&a);
    let (approval, locked) =
        (page.seen(&draft), page.request("GET", "inbox", &[("Cookie", "")], "").body);
    assert!(page.view("inbox").contains("Marker") && !locked.contains("Marker"));
    let (token, rebound) = (
        page.entry.replace("enter?token", "hnode"),
        page.host.replace("127.0.0.1", "site.example"),
    );
    let mut ones = routes("get");
    ones.extend([format!("handoff?id={id}"), format!("draft?id={draft}")]);
    for (status, header) in [
        (401, ("Cookie", "")),
        (401, ("Cookie", "hnode=")),
        (401, ("Cookie", &token)),
        (403, ("Host", &rebound)),
        (403, ("Origin", "http://site.example")),
        (403, ("Origin", "http://127.0.0.1:1")),
        (403, ("Origin", "null")),
        (403, ("Sec-Fetch-Site", "same-site")),
    ] {
        let looks = VIEWS.into_iter().chain(ones.iter().map(String::as_str));
        let looks = looks.map(|path| page.request("GET", path, &[header], ""));
        for reply in looks.chain(
            routes("post").iter().map(|path| page.request("POST", path, &[header], &approval)),
        ) {
            assert_eq!((reply.status, &reply.body), (status, &locked), "{header:?}");
        }
    }
    for path in routes("post") {
        assert_eq!(page.request("POST", &path, &[("Origin", "")], &approval).status, 403, "{path}");
    }
    assert_eq!(a.count("drafts WHERE NOT sent"), 1);
}

#[test]
fn a_get_changes_nothing() {
    let (_relay, a, b) = World::new().pair();
    let (draft, page) = (draft_with(&b, "Never previewed.\n"), Page::open(&b));
    let id = a.send("b", "Look at this");
    page.arrival("Look at this");
    let previewed = || {
        b.database()
            .query_row("SELECT previewed FROM drafts", [], |row| row.get::<_, String>(0))
            .unwrap()
    };
    let (before, pulse, seen) = (previewed(), page.view("pulse"), page.seen(&draft));
    for path in VIEWS {
        page.view(path);
    }
    page.view(&format!("handoff?id={id}"));
    for path in routes("post").into_iter().filter(|path| !routes("get").contains(path)) {
        assert_eq!(page.get(&format!("{path}?{seen}")).status, 405, "{path}");
    }
    assert_eq!((previewed(), page.view("pulse")), (before, pulse));
    assert_eq!(b.count("handoffs WHERE fresh AND delivery = 'delivered'"), 1);
    page.post(204, "read", &format!("id={id}"));
    eventually("the receipt", || (a.delivery(&id) == "read").then_some(()));
    assert_eq!(b.count("handoffs WHERE fresh"), 0);
}

#[test]
fn only_the_text_that_was_seen_is_changed_or_sent() {
    let a = World::new().peer("a");
    let (draft, page) = (draft_with(&a, ""), Page::open(&a));
    let stale = page.seen(&draft);
    page.post(303, "revise", &format!("{stale}&line=1&text=%23+Handoff:+Go+back"));
    page.post(409, "revise", &format!("{stale}&line=1&text="));
    assert!(page.post(409, "approve", &stale).contains("has changed since its preview"));
    let seen = page.seen(&draft);
    for (status, change) in [
        (404, "line=0&text=x"),
        (404, "line=999&text=x"),
        (404, "strike=1"),
        (400, "line=x"),
        (404, "go=redo"),
        (422, "line=4&text="),
        (400, ""),
        (422, "line=1&text=%23+Handoff:"),
    ] {
        page.post(status, "revise", &format!("{seen}&{change}"));
    }
    assert_eq!(a.count("handoffs"), 0);
    page.post(303, "approve", &seen);
    page.post(303, "approve", &seen);
    assert_eq!(a.inbox(), ["Go back"]);
}

#[test]
fn a_secret_is_marked_in_place_and_never_sent() {
    let (a, secret) = (World::new().peer("a"), format!("ghp_{}", "a1B2c3".repeat(6)));
    let draft = draft_with(&a, &format!("Use {secret} in /home/dev/keys\u{202e}\n"));
    let page = Page::open(&a);
    let shown = page.view(&format!("draft?id={draft}"));
    assert!(shown.contains(&format!("Use <mark class=\"secret\">{secret}</mark> in")), "{shown}");
    assert!(shown.contains(r#"<mark class="private">/home/dev/keys\u{202e}</mark>"#), "{shown}");
    assert!(page.post(422, "approve", &page.seen(&draft)).contains("the secret check found"));
    page.post(303, "revise", &format!("{}&redact=true", page.seen(&draft)));
    page.post(303, "approve", &page.seen(&draft));
    assert!(text(&a.ok(&["show", &draft])["markdown"]).contains("Use [redacted] in"));
    let refusal = page.post(422, "say", &format!("id={draft}&act=question&text={secret}"));
    assert!(!refusal.contains(&secret) && a.count("events") == 0, "{refusal}");
}

#[test]
fn a_draft_shows_what_goes_with_it_and_can_be_discarded() {
    let a = World::new().peer("a");
    let draft = a.draft(
        &a.address,
        "Go on",
        &["--attach", &a.write("shot.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\xff\xfe")],
    );
    let page = Page::open(&a);
    groups::<0>(r"shot\.png \(21 B\).*unscanned", &page.view(&format!("draft?id={draft}")));
    page.post(303, "discard", &format!("id={draft}"));
    assert!(page.view("drafts").contains("No draft waits for you"));
    assert_eq!(page.get(&format!("draft?id={draft}")).status, 404);
}

#[test]
fn a_draft_names_its_session_as_text() {
    let a = World::new().peer("a");
    for id in ["first", "second"] {
        crate::sessions::Played::new(id, &a.dir, "Fix <b>carts").file(&a);
    }
    let draft = text(&a.ok(&["send", &a.address, "Go on", "--session", "first"])["draft"]);
    let shown = Page::open(&a).view(&format!("draft?id={draft}"));
    groups::<0>(
        r"(?s)claude session first, active .*carts.*1 other session.*none was used",
        &shown,
    );
    assert!(!shown.contains("<b>carts"));
}

#[test]
fn a_long_thread_opens_at_its_end() {
    let a = World::new().peer("a");
    let (id, page) = (a.send(&a.address, "Go on"), Page::open(&a));
    for number in 1..=9 {
        page.post(
            303,
            "say",
            &format!("id={id}&act=question&text=Q{number}:{}", "why+".repeat(8000)),
        );
    }
    let [last, first] =
        ["", "&thread=1"].map(|which| page.view(&format!("handoff?id={id}{which}")));
    let has = |page: &str, number| page.contains(&format!("Q{number}:{}", "why ".repeat(100)));
    assert!(has(&last, 9) && !has(&last, 8) && has(&first, 1));
    assert!(last.contains("Answer question 1"));
}

#[test]
fn the_page_is_a_persons_approval_unless_an_agent_started_it() {
    let a = World::new().peer("a");
    a.write("node/config.toml", "approval = \"person\"");
    let draft = draft_with(&a, "");
    a.fails("needs_person", &["send", &a.address, "--draft", &draft, "--yes"]);
    let agents = Page::open(&a.with_env("CLAUDECODE", 1));
    assert!(agents.post(422, "approve", &agents.seen(&draft)).contains("a person must allow"));
    let persons = Page::open(&a);
    persons.post(303, "approve", &persons.seen(&draft));
    assert_eq!(a.inbox(), ["Go on"]);
}

#[test]
fn a_page_that_is_open_already_obeys_a_new_approval_setting() {
    let a = World::new().peer("a");
    let (draft, agents) = (draft_with(&a, ""), Page::open(&a.with_env("CLAUDECODE", 1)));
    a.write("node/config.toml", "approval = \"person\"");
    assert!(agents.post(422, "approve", &agents.seen(&draft)).contains("a person must allow"));
    // A safeguard that cannot be read is not taken for none.
    a.write("node/config.toml", "aproval = \"preview\"");
    assert!(agents.post(422, "approve", &agents.seen(&draft)).contains("aproval"));
}

#[test]
fn a_stranger_is_held_until_admitted_and_gains_no_command() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (a, stranger) = (world.member("a", &relay), world.member("<b>boss", &relay));
    let (page, id) = (Page::open(&a), stranger.send(&a.reach(), "Held words"));
    let people = eventually("the request", || {
        Some(page.view("people")).filter(|people| people.contains("1 handoff held"))
    });
    assert!(people.contains("calls itself") && !people.contains("<b>boss"), "{people}");
    assert!(VIEWS.iter().all(|path| !page.view(path).contains("Held words")));
    assert_eq!(page.get(&format!("handoff?id={id}")).status, 404);
    page.post(400, "trust", &format!("who={}&standing=exec", stranger.address));
    page.post(303, "trust", &format!("who={}&standing=contact&exec=cat", stranger.address));
    page.arrival("Held words");
    assert_eq!(a.count("grants"), 0);
    a.ok(&["trust", "exec", &stranger.address, "--yes", "--", "cat", "notes"]);
    let granted = if cfg!(windows) { r"\cat.exe&#39; notes" } else { "/bin/cat notes" };
    assert!(page.view("people").contains(granted));
    page.post(303, "trust", &format!("who={}&standing=blocked", stranger.address));
    assert!(
        !page.view("inbox").contains("Held words")
            && page.view("log").contains("contact to blocked")
    );
}

#[test]
fn an_invite_is_made_used_and_revoked() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (a, guest) = (world.member("a", &relay), world.member("guest", &relay));
    let page = Page::open(&a);
    for terms in ["uses=0&days=1", "uses=1&days=0", "uses=1&days=366"] {
        page.post(400, "invites", terms);
    }
    let [code] = groups(r"hnode join ([\w-]+)", &page.post(200, "invites", "uses=2&days=365"));
    guest.ok(&["join", &code]);
    let invites = eventually("the guest", || {
        Some(page.view("invites")).filter(|invites| invites.contains("1 of 2 used"))
    });
    assert!(!invites.contains(&code) && page.view("people").contains("chip guest"));
    let [id] = groups(r#"name="id" value="(\w+)""#, &invites);
    page.post(303, "revoke", &format!("id={id}"));
    assert_eq!(a.count("invites WHERE revoked"), 1);
}

#[test]
fn an_inbox_of_10_000_is_paged() {
    let a = World::new().peer("a");
    a.send(&a.address, "Number 1");
    let copies = "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
        INSERT INTO handoffs (id, title, message, sender, recipient, parts, time, delivery, inbound, outbound, hidden, fresh, changed)
        SELECT printf('%032x', i), 'Number ' || i, message, sender, recipient, parts, time, delivery, 1, 0, 0, 1, 1 FROM n, handoffs";
    a.database().execute(copies, []).unwrap();
    let (page, number) = (Page::open(&a), Regex::new(r">Number (\d+)<").unwrap());
    let numbers = |path: &str| -> Vec<usize> {
        number.captures_iter(&page.view(path)).map(|found| found[1].parse().unwrap()).collect()
    };
    for (asked, newest) in [(0, 10_000), (2, 9950), (200, 50), (usize::MAX, 50)] {
        assert_eq!(
            numbers(&format!("inbox?page={asked}")),
            Vec::from_iter((newest - 49..=newest).rev())
        );
    }
    assert!(page.view("inbox?page=2").contains("51–100 of 10,000"));
    assert_eq!((numbers("tasks").len(), numbers("tasks?status=offered&page=200").len()), (12, 50));
}

#[test]
fn a_brief_of_4000_turns_is_paged() {
    let a = World::new().peer("a");
    let turns: String =
        (1..=4000).map(|n| format!("\n### Turn {n}: user\n\n> Step {n}.\n")).collect();
    let draft = draft_with(
        &a,
        &format!("## Decided\n\n- Stop (turns 2, 3999)\n{turns}> See /home/dev/late\n"),
    );
    let (page, step) = (Page::open(&a), Regex::new(r"Step (\d+)\.").unwrap());
    for (view, pages) in [("draft", 33), ("handoff", 80)] {
        let path = format!("{view}?id={draft}");
        let (first, last) = (page.view(&path), page.view(&format!("{path}&page={pages}")));
        assert!(first.contains("Step 1.") && last.contains("Step 4000."));
        assert!([&first, &last].iter().all(|html| step.find_iter(html).count() <= 125));
        if view == "draft" {
            let [line] = groups(r"page=33#(L\d+)", &first);
            groups::<0>(&format!("id=\"{line}\".*/home/dev/late"), &last);
            page.post(303, "approve", &page.seen(&draft));
        } else {
            assert!(first.contains("href=\"#turn-2\"") && first.contains("page=80#turn-3999\""));
            assert!(last.contains("id=\"turn-3999\""));
        }
    }
}

#[test]
fn striking_a_turn_takes_its_calls_out_of_the_work_log() {
    let (_relay, a, b) = World::new().pair();
    let session = crate::work_log::worked(&a);
    let preview = a.ok(&["send", "b", "Go on", "--session", &session, "--with-session"]);
    let (page, draft) = (Page::open(&a), text(&preview["draft"]));
    let sheet = || page.view(&format!("draft?id={draft}"));
    assert!(sheet().contains("has 2 tool calls"));
    page.post(303, "revise", &format!("{}&strike=1", page.seen(&draft)));
    assert!(sheet().contains("has 1 tool call "));
    page.post(303, "approve", &page.seen(&draft));

    assert_eq!(b.inbox(), ["Go on"]);
    assert!(Page::open(&b).view(&format!("handoff?id={draft}")).contains("Work log"));
    assert_eq!(b.ok(&["query", &draft, "narwhals"])["hits"][0]["turn"], 2);
    assert_eq!(b.ok(&["query", &draft, "locking"])["hits"], serde_json::json!([]));
}

#[test]
fn the_last_fifty_changes_can_be_undone_and_no_more() {
    let a = World::new().peer("a");
    let (draft, page) = (draft_with(&a, ""), Page::open(&a));
    let revise = |status, change: &str| {
        page.post(status, "revise", &format!("{}&{change}", page.seen(&draft)));
    };
    (1..=51).for_each(|number| revise(303, &format!("line=1&text=%23+Handoff:+Step+{number}!")));
    (1..=50).for_each(|_| revise(303, "go=undo"));
    revise(404, "go=undo");
    assert!(page.view(&format!("draft?id={draft}")).contains("Step 1!"));
}
