//! What the taker and the sender are told to do with code that they have applied.

use super::*;

/// Runs the git command that ends `words`.
fn obey(peer: &Peer, words: &Value) {
    let words = text(words);
    follow(peer, &json!({ "next": words[words.rfind("git -C ").unwrap()..] }));
}

#[test]
fn opening_without_an_agent_says_so_and_how_the_work_goes_back() {
    let (_relay, [a, b, _]) = clones();
    let id = hand_over(&a, &b, &[]);
    let said = b.run(&["open", &id, "--apply"]).stdout;
    assert!(said.contains("No agent was started."), "{said}");
    assert!(said.contains(&format!("hnode done {id} \"<note>\" --with-code\n")), "{said}");
}

#[test]
fn the_commands_that_the_sender_is_given_merge_a_result_that_commits_its_untracked_file() {
    let (_relay, [a, b, _]) = clones();
    let id = hand_over(&a, &b, &[]);
    let there = at(&b, apply(&b, &id));
    there.write("a.txt", "finished\n");
    commit(&there, "By b");
    give_back(&b, &id, &[]);
    a.write("unrelated.txt", "mine");
    // The name is taken, so the branch gets another.
    git(&a, &["branch", &format!("result-{id}")]);

    let opened = a.ok(&["open", &id, "--apply"]);
    assert_eq!(opened["branch"], format!("result-{id}-2"));
    assert!(a.run(&["open", &id, "--apply"]).stdout.contains(&text(&opened["merge"])));
    let [warning] = &opened["warnings"].as_array().unwrap()[..] else { panic!("{opened}") };
    let told = Mcp::new(&a, Value::Null).ok("read_handoff", json!({ "id": id, "apply": true }));
    assert_eq!([&told["merge"], &told["warnings"]], [&opened["merge"], &opened["warnings"]]);
    let shown = Page::open(&a).post(200, "apply", &format!("id={id}"));
    assert!(shown.contains(&format!("merge result-{id}-2")) && shown.contains("stash"), "{shown}");

    obey(&a, warning);
    obey(&a, &opened["merge"]);
    assert_eq!(git(&a, &["log", "-1", "--format=%s"]), "By b");
    assert_eq!(git(&a, &["status", "--porcelain", "*.txt"]), "?? unrelated.txt");
    assert_eq!(a.ok(&["open", &id, "--apply"])["merge"], Value::Null);
}

#[test]
fn the_sender_is_warned_of_returned_changes_that_a_merge_would_miss() {
    let (_relay, [a, b, _]) = clones();
    let id = hand_over(&a, &b, &[]);
    work(&b, &id, "b");
    give_back(&b, &id, &[]);
    let warnings = || a.ok(&["open", &id, "--apply"])["warnings"].to_string();
    assert!(warnings().contains("a merge does not bring") && !warnings().contains("stash"));
    commit(&at(&a, apply(&a, &id)), "The rest");
    assert!(!warnings().contains("a merge does not bring") && warnings().contains("-- a.txt"));
}
