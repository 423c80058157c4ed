//! Work that is not where the node had put it.

use super::*;
use crate::harness::{Ran, piped};

fn warnings(peer: &Peer, command: &[&str]) -> String {
    peer.ok(command)["warnings"].to_string()
}

#[test]
fn a_worktree_is_followed_when_git_moves_it_and_forgotten_when_git_removes_it() {
    let (_relay, [a, b, _]) = clones();
    let (id, other) = (hand_over(&a, &b, &[]), hand_over(&a, &b, &[]));
    let shift = |from: &Peer, name: &str| {
        git(&b, &["worktree", "move", from.dir.to_str().unwrap(), &format!("../{name}")]);
        at(&b, b.dir.with_file_name(name))
    };
    let there = shift(&work(&b, &id, "b"), "moved here");
    b.write("unrelated.txt", "mine");
    assert!(apply(&b, &id).ends_with("moved here"));
    give_back(&b, &id, &[]);
    assert_same(&at(&a, apply(&a, &id)), &there);

    let follow_up = text(&a.ok(&["reopen", &id, "More"])["id"]);
    assert!(apply(&b, &follow_up).ends_with("moved here"));

    // The next worktree gets the name under which git knew this one.
    git(&b, &["worktree", "remove", "--force", there.dir.to_str().unwrap()]);
    shift(&work(&b, &other, "other"), "another");
    assert!(!apply(&b, &id).join("other.py").exists());
}

#[test]
fn the_preview_warns_of_a_result_that_lacks_the_handoffs_code() {
    let (_relay, [a, b, _]) = clones();
    let id = hand_over(&a, &b, &[]);
    let (there, done) = (at(&b, apply(&b, &id)), ["done", &id, "All in", "--with-code"]);
    b.write("a.txt", "in the clone, which lacks the commit");
    assert!(warnings(&b, &done).contains("that came with the handoff"));
    there.write("b.txt", "b");
    assert!(!warnings(&b, &done).contains("lacks"));
    git(&there, &["commit", "-q", "--amend", "-m", "Reworded"]);
    assert!(!warnings(&b, &done).contains("lacks"));
    fs::remove_file(there.path("a.txt")).unwrap();
    assert!(warnings(&b, &done).contains("that came with the handoff"));
}

#[test]
fn a_forwarder_is_warned_that_its_own_work_stays_behind() {
    let (_relay, [a, b, c]) = clones();
    let id = hand_over(&a, &b, &[]);
    apply(&b, &id);
    assert!(!warnings(&b, &["forward", &id, "c"]).contains("your own work"));
    work(&b, &id, "b");
    assert!(warnings(&b, &["forward", &id, "c"]).contains("your own work"));
    let forward = approve(&b, "c", &b.ok(&["forward", &id, "c"]));
    work(&c, &forward, "c");
    give_back(&c, &forward, &[]);
    assert!(warnings(&b, &["done", &id, "All in", "--with-code"]).contains("--with-code --cd "));
    assert!(warnings(&b, &["done", &id, "All in", "--with-code"]).contains("your own work"));
}

#[test]
fn a_result_without_commits_is_shown_by_git_status() {
    let (_relay, [a, b, _]) = clones();
    let id = hand_over(&a, &b, &[]);
    at(&b, apply(&b, &id)).write("b.txt", "b");
    give_back(&b, &id, &[]);
    assert!(text(&a.ok(&["open", &id, "--apply"])["next"]).ends_with(" status"));
}

#[test]
fn a_result_that_is_drafted_in_a_moved_worktree_takes_the_work_there() {
    let (_relay, [a, b, c]) = clones();
    let id = hand_over(&a, &b, &[]);
    git(&b, &["worktree", "move", work(&b, &id, "b").dir.to_str().unwrap(), "../moved"]);
    let there = at(&b, b.dir.with_file_name("moved"));
    let forward = approve(&b, "c", &b.ok(&["forward", &id, "c"]));
    work(&c, &forward, "c");
    give_back(&c, &forward, &[]);
    b.ok(&["inbox"]);
    give_back(&there, &id, &[]);
    assert_same(&at(&a, apply(&a, &id)), &there);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh")]
fn work_that_is_done_after_a_forward_was_drafted_is_warned_of_with_a_command_that_sends_it() {
    let (_relay, [a, b, c]) = clones();
    let id = hand_over(&a, &b, &[]);
    let draft = text(&b.ok(&["forward", &id, "c", "I am away"])["draft"]);
    let there = work(&b, &id, "b");
    assert!(Page::open(&b).view(&format!("draft?id={draft}")).contains("your own work"));
    let warning = text(&b.ok(&["send", "c", "--draft", &draft])["warnings"][0]);
    let (_, remedy) = warning.split_once("run: ").unwrap();

    let mut shell = b.program("sh");
    let script = format!("hnode() {{ \"$0\" --json \"$@\"; }}; {remedy}");
    shell.args(["-c", &script]).arg(b.command(&[]).get_program());
    let sent = approve(&b, "c", &Ran::of(piped(shell)).json());
    assert_same(&at(&c, apply(&c, &sent)), &there);
    assert!(text(&c.ok(&["show", &sent])["markdown"]).contains("I am away"));
}
