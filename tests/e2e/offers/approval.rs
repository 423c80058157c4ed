//! One approval covers the list of addresses.

use hnode_protocol::offer::MAX_RECIPIENTS;

use super::{assert_has, gather, only, printed};
use crate::harness::*;

#[test]
fn a_list_that_has_changed_since_its_preview_is_refused_with_a_new_one() {
    let world = World::new();
    let (_relay, a, [b, c, d]) = gather(&world, ["b", "c", "d"]);
    a.send("b", "An earlier one");
    let draft = a.draft("b, c", "Mend the build", &[]);
    let preview = printed(&a, &["send", "c,b", "--draft", &draft]);
    assert_has(&preview, &format!("never sent to these:\n       c ({})\n", c.address));
    assert_has(&preview, &format!("hnode send 'b, c' --draft {draft} --yes"));
    assert!(!preview.contains(&b.address), "{preview}");
    for other in ["b", "b,d", "b,c,d"] {
        a.fails("wrong_recipient", &["send", other, "--draft", &draft, "--yes"]);
    }
    a.fails("bad_address", &["send", "b,c", "--draft", &draft, "--yes", "--out", "sealed"]);
    let early = a.fails("bad_address", &["send", "b,c", "--draft", &draft, "--out", "sealed"]);
    assert!(early["preview"].is_null(), "{early}");

    a.ok(&["contact", "c", &d.reach()]);
    let refused = a.fails("draft_changed", &["send", "b, c", "--draft", &draft, "--yes"]);
    assert_has(&text(&refused["preview"]), &d.address);
    assert_eq!(a.count("handoffs"), 1);
    let send = || a.ok(&["send", "b, c", "--draft", &draft, "--yes"])["id"].clone();
    assert_eq!(send(), send());
    assert_eq!([&b, &c, &d].map(|peer| peer.inbox().len()), [2, 0, 1]);
}

#[test]
fn a_list_leaves_out_this_node_and_whom_it_has_blocked() {
    let world = World::new();
    let (_relay, a, [b, c, d]) = gather(&world, ["b", "c", "d"]);
    let alone = a.send(&format!("b,{},b", a.address), "For one");
    assert_eq!(a.ok(&["status", &alone])["to"], b.address);
    let draft = a.draft("b,c,d", "For two", &[]);
    a.ok(&["trust", "block", "d"]);
    let refused = a.fails("draft_changed", &["send", "b,c,d", "--draft", &draft, "--yes"]);
    assert_has(&text(&refused["preview"]), "is left out, since you have blocked it");
    assert_eq!(a.ok(&["send", "b,c,d", "--draft", &draft, "--yes"])["offered_to"], 2);
    assert_eq!([&b, &c, &d].map(|peer| peer.inbox().len()), [2, 1, 0]);
}

#[test]
fn a_list_that_cannot_be_offered_to_makes_no_draft() {
    let world = World::new();
    let (_relay, a, _) = gather(&world, ["b"]);
    let notes = a.write("notes.md", "Notes\n");
    let of = |count| vec!["b"; count].join(",");
    for (code, to) in [
        ("unknown_name", "b,nobody".into()),
        ("bad_address", "b,c@example.com".into()),
        ("too_large", of(MAX_RECIPIENTS + 1)),
    ] {
        a.fails(code, &["send", &to, "Mend it", "--from-file", &notes]);
        a.fails(code, &["task", "add", "Mend it", "--to", &to]);
    }
    assert_eq!(a.count("drafts") + a.count("handoffs"), 0);
    a.draft(&of(MAX_RECIPIENTS), "Mend it", &[]);
}

#[test]
fn a_task_is_offered_to_a_list() {
    let world = World::new();
    let (_relay, a, [b, _]) = gather(&world, ["b", "c"]);
    let drafted = a.ok(&["task", "add", "Mend the build", "--to", "b,c", "--due", "2030-12-31"]);
    let id = text(&a.ok(&["send", "b,c", "--draft", &text(&drafted["draft"]), "--yes"])["id"]);
    let task = only(&a.ok(&["task", "list", "--to", "b,c"])["tasks"]).clone();
    assert_eq!([&task["assigned_to"], &task["due"]], ["b,c", "2030-12-31"]);
    assert_has(&printed(&b, &["task", "set", &id, "in_progress"]), "provisional");
    assert_eq!(only(&a.ok(&["task", "list", "--to", "b"])["tasks"])["taken_by"], b.address);
}
