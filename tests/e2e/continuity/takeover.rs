//! `agents` and `takeover` on one machine.

use super::*;

#[test]
fn agents_lists_the_projects_sessions_and_their_states() {
    let me = World::new().peer("me");
    let (shop, other) = (project(&me, "shop"), project(&me, "other"));
    git(&shop, &["worktree", "add", "-q", "../tree"]);
    age(&record(&inside(&me, "tree"), CLAUDE), 5000);
    let codex = record(&inside(&me, "shop/src"), CODEX);
    let listed = |field| column(&shop.ok(&["agents"])["agents"], field);
    assert_eq!(
        [listed("id"), listed("client")],
        [[&CODEX[..8], &CLAUDE[..8]], ["codex", "claude"]]
    );
    assert!(listed("task").iter().all(|task| task.starts_with("Add discount codes")));
    assert_eq!(listed("state"), ["active", "ended"]);
    assert!(shop.ok(&["takeover", "codex"])["warnings"].to_string().contains("still active"));
    age(&codex, 600);
    assert_eq!(listed("state"), ["idle", "ended"]);
    assert!(!shop.ok(&["takeover", &CODEX[..8]])["warnings"].to_string().contains("still active"));

    // A session begun in the same minute, after the listing was cached.
    let twin = CODEX.replace("-cf1a", "-cf2b");
    fs::write(
        codex.to_str().unwrap().replace(CODEX, &twin),
        fs::read_to_string(&codex).unwrap().replace(CODEX, &twin),
    )
    .unwrap();
    assert_eq!(listed("id"), [&twin[..12], &CODEX[..12], &CLAUDE[..8]]);
    shop.fails("ambiguous", &["takeover", &CODEX[..8]]);
    let page = shop.ok(&["agents", "--limit", "1"]);
    assert_eq!(
        (column(&page["agents"], "id"), &page["total"]),
        (vec![twin[..12].into()], &json!(3))
    );

    assert_eq!(other.ok(&["agents"])["total"], 0);
    other.fails("other_workspace", &["takeover", CODEX]);
    other.fails("no_session", &["takeover", "nobody"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh")]
fn review_feedback_comes_from_gh_if_it_works() {
    let shop = project(&World::new().peer("me"), "shop");
    record(&shop, CODEX);
    shop.script("gh", "echo 'not logged in' >&2; exit 4");
    assert_eq!(shop.ok(&["takeover", "codex", "--print"])["brief"]["review"], json!([]));

    let review =
        |state: &str, body: &str| json!({"author": {"login": "r"}, "state": state, "body": body});
    let reviews = [
        review("APPROVED", ""),
        review("CHANGES_REQUESTED", "Handle zero."),
        review("COMMENTED", ""),
    ];
    let request = json!({"number": 7, "state": "OPEN", "url": "https://example.com/7", "reviews": reviews, "comments": []});
    let inline =
        json!([{"user": {"login": "r"}, "path": "cart.py", "line": 3, "body": "Off by one."}]);
    shop.script("gh", &format!("case \"$*\" in 'pr view feat/discounts '*) echo '{request}';; api*/pulls/7/*) echo '{inline}';; esac"));
    assert_eq!(
        shop.ok(&["takeover", "codex", "--print"])["brief"]["review"],
        json!([
            "Pull request #7 (OPEN) https://example.com/7",
            "Latest verdict: CHANGES_REQUESTED by r",
            "r: Handle zero.",
            "r on cart.py:3: Off by one.",
        ])
    );
}

#[test]
fn rpc_lists_the_agents_and_leaves_ones_work_for_the_next() {
    let shop = project(&World::new().peer("me"), "shop");
    record(&shop, CODEX);
    let answer = |method, params| crate::rpc::answer(&shop, method, params);
    let listed = answer("agents", json!({}))["result"].take();
    assert_eq!(listed["agents"], shop.ok(&["agents"])["agents"]);
    assert_eq!(listed["total"], 1);
    let taken = answer("takeover", json!({ "agent": listed["agents"][0]["id"] }))["result"].take();
    let brief = text(&taken["text"]);
    assert!(brief.find("<<<UNTRUSTED").unwrap() < brief.find("Add discount codes").unwrap());
    assert!(taken["warnings"].to_string().contains("still active"));
    let start = json!({ "hook_event_name": "SessionStart", "session_id": "next", "cwd": shop.dir });
    let given = shop.run_with(&["hook"], start.to_string().as_bytes()).stdout;
    assert!(given.contains(&text(&taken["ref"])), "{given}");
    let nobody = answer("takeover", json!({ "agent": "nobody" }));
    assert_eq!(nobody["error"]["data"]["code"], "no_session");
}
