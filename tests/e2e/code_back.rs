//! `done --with-code`, `open --apply` on what was sent, and `reopen`.

mod merging;
mod places;
mod rounds;

use std::{fs, path::PathBuf};

use hnode::{NewForward, NewResult, Node};
use serde_json::{Value, json};

use crate::{
    checkout::{git, inside, project},
    code::{TOKEN, apply, commit, follow, hand_over},
    forwarding::{approve, trio},
    harness::{Peer, Relay, holds, text},
    mcp::Mcp,
    page::Page,
    rpc,
};

/// Each in a clone of one repository, in which `a` has a commit and a file that it has not pushed.
fn clones() -> (Relay, [Peer; 3]) {
    let (relay, peers) = trio();
    let origin = project(&peers[0], "origin");
    origin.write(".gitignore", "/bin\n/script.txt\n/notes.md\n");
    origin.write("cart.py", "cart\n".repeat(100));
    commit(&origin, "Pushed");
    let [a, b, c] = peers.map(|peer| {
        git(&peer, &["clone", "-q", origin.dir.to_str().unwrap(), "shop"]);
        inside(&peer, "shop")
    });
    a.write("cart.py", "cart\n".repeat(100) + "a\n");
    commit(&a, "By a");
    a.write("a.txt", "uncommitted\n");
    (relay, [a, b, c])
}

/// `peer`, working in `folder`.
fn at(peer: &Peer, folder: PathBuf) -> Peer {
    let mut moved = peer.clone();
    moved.dir = folder;
    moved
}

/// Applies the code of `id`, and adds the commit and the uncommitted file `name` in its worktree.
fn work(peer: &Peer, id: &str, name: &str) -> Peer {
    let there = at(peer, apply(peer, id));
    there.write(&format!("{name}.py"), name);
    git(&there, &["add", &format!("{name}.py")]);
    git(&there, &["commit", "-q", "-m", &format!("By {name}")]);
    there.write(&format!("{name}.txt"), name);
    there
}

/// Drafts a result with code and sends it. Returns the preview.
fn give_back(peer: &Peer, id: &str, flags: &[&str]) -> Value {
    let preview = peer.ok(&[&["done", id, "All in", "--with-code"], flags].concat());
    assert_eq!(
        peer.ok(&["done", id, "--draft", &text(&preview["draft"]), "--yes"])["work"],
        "done"
    );
    preview
}

#[track_caller]
fn assert_same(ours: &Peer, theirs: &Peer) {
    for asked in [&["rev-list", "HEAD"][..], &["status", "--porcelain"]] {
        assert_eq!(git(ours, asked), git(theirs, asked));
    }
}

#[test]
fn code_comes_back_to_a_new_worktree_and_the_checkout_stays_as_it_was() {
    let (_relay, [a, b, _]) = clones();
    let id = hand_over(&a, &b, &[]);
    a.fails("no_code", &["open", &id, "--apply"]);
    apply(&b, &id);
    b.fails("no_code", &["done", &id, "All in", "--with-code"]);
    let there = work(&b, &id, "b");
    // What b has pushed is still sent, since a may not have fetched it.
    git(&there, &["push", "-q", "origin", "HEAD:refs/heads/from-b"]);

    let preview = b.ok(&["done", &id, "All in", "--with-code"]);
    let (draft, listed) = (text(&preview["draft"]), text(&preview["preview"]));
    assert!(
        listed.contains("By b") && listed.contains("b.txt") && !listed.contains("By a"),
        "{listed}"
    );
    assert_eq!(a.ok(&["status", &id])["work"], "in_progress");
    b.fails("wrong_recipient", &["done", &a.send("b", "Another"), "--draft", &draft, "--yes"]);
    for _ in 0..2 {
        assert_eq!(b.ok(&["done", &id, "--draft", &draft, "--yes"])["work"], "done");
    }
    let status = a.ok(&["status", &id]);
    let [_, result] = &status["events"].as_array().unwrap()[..] else { panic!("{status}") };
    assert_eq!(result["text"], "All in");
    assert!(text(&result["code"]).contains("By b") && text(&status["next"]).ends_with("--apply"));

    assert_eq!(a.fails("not_permitted", &["open", &id])["next"], status["next"]);
    b.fails("already_sent", &["done", &id, "--draft", &draft]);
    let state = || {
        ["status -s", "rev-parse HEAD", "branch --show-current"]
            .map(|it| git(&a, &Vec::from_iter(it.split(' '))))
    };
    let (before, back) = (state(), at(&a, apply(&a, &id)));
    assert_same(&back, &there);
    assert_eq!((state(), fs::read(back.dir.join("b.txt")).unwrap()), (before, b"b".into()));

    // A later result gets a worktree of its own, and deleting the handoff takes neither.
    there.write("b.txt", "better");
    give_back(&there, &id, &[]);
    let newer = apply(&a, &id);
    a.ok(&["delete", &id]);
    assert_eq!(
        [&back.dir, &newer].map(|it| fs::read_to_string(it.join("b.txt")).unwrap()),
        ["b", "better"]
    );
}

#[test]
fn no_hint_leads_past_the_code_and_work_that_stays_behind_is_named() {
    let (_relay, [a, b, _]) = clones();
    let id = hand_over(&a, &b, &[]);
    for command in ["status", "show", "accept"] {
        assert_eq!(b.ok(&[command, &id])["next"], format!("hnode open {id} --apply"));
    }
    let opened = b.run(&["open", &id, "--agent", "none"]).stdout;
    assert!(opened.contains("--apply") && opened.contains("--with-code"), "{opened}");

    work(&b, &id, "b");
    let is_warned = |note| b.run(&["done", &id, note]).stderr.contains("has not gone back");
    assert!(is_warned("All in"));
    let done = json!({ "id": id, "action": "done", "text": "All in" });
    for said in [
        Mcp::new(&b, Value::Null).ok("reply_handoff", done.clone())["warnings"].to_string(),
        rpc::answer(&b, "say", done)["result"]["warnings"].to_string(),
        Page::open(&b).post(200, "say", &format!("id={id}&act=done&text=All+in")),
    ] {
        assert!(said.contains("has not gone back"), "{said}");
    }
    a.inbox();
    assert!(text(&a.fails("no_code", &["open", &id, "--apply"])["next"]).contains("reopen"));
    give_back(&b, &id, &[]);
    assert!(!is_warned("That was all"));

    // What has gone is not reported as failed because the check after it could not be made.
    fs::remove_dir_all(b.home.join("blobs")).unwrap();
    let said = b.ok(&["done", &id, "Really all"]);
    assert!(said["warnings"].to_string().contains("blobs"), "{said}");
}

#[test]
fn code_comes_back_through_a_forwarder_without_a_clone_to_a_sender_with_only_the_base() {
    let (_relay, [a, b, c]) = clones();
    let (id, b) = (hand_over(&a, &b, &[]), inside(&b, "elsewhere"));
    let forward = approve(&b, "c", &b.ok(&["forward", &id, "c"]));
    let there = work(&c, &forward, "c");
    give_back(&c, &forward, &[]);

    let offered = format!("hnode done {id} \"<note>\" --with-code");
    assert_eq!(b.ok(&["status", &forward])["next"], offered);
    assert_eq!(b.ok(&["done", &id, "c did it"])["next"], offered);
    assert!(text(&give_back(&b, &id, &[])["preview"]).contains("By c"));
    assert_ne!(b.ok(&["status", &forward])["next"], offered);

    git(&a, &["clone", "-q", "../origin", "../fresh"]);
    let fresh = inside(&a, "fresh");
    assert_same(&at(&a, apply(&fresh, &id)), &there);

    // It is sent back down the same chain, and the next round returns the same way.
    let again = text(&a.ok(&["reopen", &id, "The tax is missing"])["id"]);
    let onward = text(&b.ok(&["reopen", &forward, "a misses the tax"])["id"]);
    assert!(text(&c.ok(&["show", &onward])["next"]).ends_with("--apply"));
    assert_eq!(work(&c, &onward, "tax").dir, there.dir);
    give_back(&c, &onward, &[]);
    b.inbox();
    give_back(&b, &again, &[]);
    assert_same(&at(&a, apply(&fresh, &again)), &there);
}

#[test]
fn a_handoff_without_code_gets_all_that_was_done_since_its_start_commit() {
    let (_relay, [a, b, _]) = clones();
    git(&a, &["reset", "-q", "--hard", "HEAD~"]);
    let id = a.send("b", "Go on");
    b.write("b.py", "b");
    commit(&b, "By b");
    git(&b, &["push", "-q", "origin", "HEAD:refs/heads/from-b"]);
    give_back(&b, &id, &[]);
    assert_same(&at(&a, apply(&a, &id)), &b);

    let (with_code, other) = (hand_over(&a, &b, &[]), inside(&b, "other"));
    git(&other, &["init", "-q"]);
    other.write("private.txt", "of another project");
    commit(&other, "Unrelated");
    other.fails("no_repository", &["done", &with_code, "All in", "--with-code"]);
    a.fails("not_permitted", &["done", &with_code, "All in", "--with-code"]);
}

#[test]
fn a_result_passes_the_check_and_leaves_only_as_it_was_previewed() {
    let (_relay, [a, b, _]) = clones();
    let id = hand_over(&a, &b, &[]);
    let there = work(&b, &id, "b");
    there.write("key.txt", TOKEN);
    let refused = b.fails("secret_found", &["done", &id, &format!("Use {TOKEN}"), "--with-code"]);
    let draft = text(&refused["draft"]);
    assert_eq!(refused["findings"].as_array().unwrap().len(), 2);
    assert_eq!(refused["next"], format!("hnode done {id} --draft {draft} --redact"));
    b.fails("secret_found", &["done", &id, "--draft", &draft, "--yes"]);
    let preview = b.ok(&["done", &id, "--draft", &draft, "--redact"]);
    fs::write(text(&preview["path"]), "Edited\r\n").unwrap();
    b.fails("draft_changed", &["done", &id, "--draft", &draft, "--yes"]);

    let settings = b.home.join("config.toml");
    let kept = fs::read_to_string(&settings).unwrap();
    fs::write(&settings, format!("approval = \"person\"\n{kept}")).unwrap();
    b.fails("needs_person", &["done", &id, "--draft", &draft, "--yes"]);
    let mut mcp = Mcp::new(&b, json!({ "action": "accept", "content": { "approve": true } }));
    assert_eq!(mcp.ok("send_handoff", json!({ "draft": draft }))["work"], "done");
    assert_eq!(a.ok(&["status", &id])["events"][1]["text"], "Edited");
    assert_eq!(fs::read(apply(&a, &id).join("key.txt")).unwrap(), b"[redacted]");
    assert!(!holds(&a.home, TOKEN.as_bytes()));

    commit(&there, "With the key");
    // The advice rewinds the worktree, and not the clone in which it is followed.
    let head = git(&b, &["rev-parse", "HEAD"]);
    follow(&b, &b.fails("secret_found", &["done", &id, "All in", "--with-code"]));
    assert_eq!(git(&b, &["rev-parse", "HEAD"]), head);
    b.ok(&["done", &id, "All in", "--with-code", "--redact"]);
}

#[test]
fn someone_elses_commits_are_checked_before_they_are_passed_on() {
    let (_relay, [a, b, c]) = clones();
    // Only b knows this for a secret, so it passes the checks of a and c.
    let (value, name) = ("q7Lw2Zr9Xk4Vb8Nm", "SHOP_API_KEY");
    let knowing = b.with_env(name, value);
    let clean = hand_over(&a, &b, &[]);
    let forward = approve(&b, "c", &knowing.ok(&["forward", &clean, "c"]));
    for peer in [&a, &work(&c, &forward, "c")] {
        peer.write("seen.txt", format!("{value}\n").repeat(50));
        commit(peer, "Add");
        fs::remove_file(peer.dir.join("seen.txt")).unwrap();
        commit(peer, "Remove");
    }
    give_back(&c, &forward, &[]);
    let id = hand_over(&a, &b, &[]);
    knowing.fails("secret_found", &["done", &clean, "All in", "--with-code"]);
    knowing.fails("secret_found", &["forward", &id, "c"]);
    let preview = knowing.ok(&["forward", &id, "c", "--without-code"]);
    assert_eq!(json!([preview["code"], preview["forwarded"]["verified"]]), json!(["", true]));
}

#[test]
fn a_result_is_sent_back_to_the_taker_alone_and_only_by_its_sender() {
    let (_relay, [a, b, c]) = trio();
    let id = b.send("a,c", "Finish the codes");
    b.fails("not_permitted", &["reopen", &id, "Too soon"]);
    c.ok(&["done", &id, "All in"]);
    c.fails("not_permitted", &["reopen", &id, "Mine"]);
    b.fails("empty", &["reopen", &id, " "]);
    b.fails("secret_found", &["reopen", &id, TOKEN]);
    let again = text(&b.ok(&["reopen", &id, "The tax is missing"])["id"]);
    assert_eq!([a.inbox().len(), c.inbox().len()], [1, 2]);
    let shown = c.ok(&["show", &again]);
    assert_eq!(
        [&shown["task"], &shown["continues"], &shown["work"]],
        ["The tax is missing", &id[..12], "offered"]
    );
    assert!(text(&shown["markdown"]).contains("> Finish the codes"));
    assert_eq!(b.ok(&["status", &id])["continued_by"], json!([again]));
}

#[test]
fn an_agent_forwards_returns_applies_and_reopens_over_mcp() {
    let (_relay, [a, b, c]) = clones();
    let id = hand_over(&a, &b, &[]);
    let [mut at_a, mut at_b, mut at_c] = [&a, &b, &c].map(|peer| Mcp::new(peer, Value::Null));
    let sent = |mcp: &mut Mcp, tool, arguments| {
        let draft = mcp.ok(tool, arguments)["draft"].clone();
        text(&mcp.ok("send_handoff", json!({ "draft": draft }))["id"])
    };
    let applied = |mcp: &mut Mcp, id: &str| {
        PathBuf::from(text(&mcp.ok("read_handoff", json!({ "id": id, "apply": true }))["worktree"]))
    };
    let done = |id: &str| json!({ "id": id, "action": "done", "text": "All in", "withCode": true });
    let forward =
        sent(&mut at_b, "draft_handoff", json!({ "forward": id, "to": "c", "task": "Yours" }));
    fs::write(applied(&mut at_c, &forward).join("c.txt"), "c").unwrap();
    sent(&mut at_c, "reply_handoff", done(&forward));
    sent(&mut at_b, "reply_handoff", done(&id));
    assert_eq!(fs::read(applied(&mut at_a, &id).join("c.txt")).unwrap(), b"c");
    at_a.ok("reply_handoff", json!({ "id": id, "action": "reopen", "text": "More" }));
    assert_eq!(b.inbox()[0], "More");
}

#[test]
fn the_page_previews_and_sends_a_result_and_shows_its_code_to_the_sender() {
    let (_relay, [a, b, _]) = clones();
    let id = hand_over(&a, &b, &[]);
    work(&b, &id, "b");
    let (draft, page) =
        (text(&b.ok(&["done", &id, "All in", "--with-code"])["draft"]), Page::open(&b));
    let sheet = page.view(&format!("draft?id={draft}"));
    assert!(sheet.contains(&format!("the result of handoff {id}")) && sheet.contains("By b"));
    page.post(303, "revise", &format!("{}&line=1&text=Reworded", page.seen(&draft)));
    page.post(303, "approve", &page.seen(&draft));
    assert_eq!(a.ok(&["status", &id])["events"][1]["text"], "Reworded");
    let shown = Page::open(&a).view(&format!("handoff?id={id}&view=code"));
    assert!(shown.contains("By b") && shown.contains(&format!(" open {id} --apply")), "{shown}");
}

#[test]
fn a_program_forwards_returns_applies_and_reopens() {
    let (_relay, [a, b, c]) = clones();
    let id = hand_over(&a, &b, &[]);
    let [at_a, at_b, at_c] = [&a, &b, &c].map(|peer| Node::open(&peer.home).unwrap());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let send = |node: &Node, preview: hnode::Result<hnode::Preview>, to: &Node| {
        let preview = preview.unwrap();
        let sent = runtime.block_on(node.drafts().send(&preview.draft, preview.approval));
        runtime.block_on(to.sync()).unwrap();
        sent.unwrap().id.to_string()
    };
    let result = |node: &Node, id: &str, peer: &Peer| {
        let mut new = NewResult::new(id, "All in");
        new.cwd.clone_from(&peer.dir);
        runtime.block_on(node.drafts().result(new))
    };
    let forward =
        send(&at_b, runtime.block_on(at_b.drafts().forward(NewForward::new(&id, "c"))), &at_c);
    let forwarded = runtime.block_on(at_c.show(&forward)).unwrap().forwarded.unwrap();
    assert!(forwarded.verified && forwarded.author == at_a.address());
    fs::write(at_c.apply(&forward, &c.dir).unwrap().worktree.join("c.txt"), "c").unwrap();
    send(&at_c, result(&at_c, &forward, &c), &at_b);
    send(&at_b, result(&at_b, &id, &b), &at_a);
    assert_eq!(fs::read(at_a.apply(&id, &a.dir).unwrap().worktree.join("c.txt")).unwrap(), b"c");
    runtime.block_on(at_a.reopen(&id, "More")).unwrap();
    assert_eq!(b.inbox()[0], "More");
}
