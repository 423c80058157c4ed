//! What hooks and sharing leave behind does not pile up, and moves with the node's folder.

use super::{hooks::*, teammates::team, *};

fn references(peer: &Peer) -> Vec<String> {
    column(&peer.ok(&["list"])["handoffs"], "ref")
}

#[test]
fn a_session_keeps_three_routine_snapshots_and_all_that_were_handed_out() {
    let shop = project(&World::new().peer("me"), "shop");
    let transcript = record(&shop, CLAUDE);
    let turn = || {
        file(&shop, "Stop", CLAUDE, &transcript);
        references(&shop).remove(0)
    };
    file(&shop, "Stop", CODEX, &record(&shop, CODEX));
    let mut kept = references(&shop);
    kept.push(turn());
    assert!(start(&shop, CLAUDE, "compact").contains(&kept[1]));
    kept.push(turn());
    shop.ok(&["confirm", &kept[2], "--yes"]);
    kept.push(text(&shop.ok(&["save", "--session", CLAUDE])["ref"]));
    let turns = [(); 5].map(|()| turn());
    kept.extend_from_slice(&turns[2..]);
    kept.reverse();
    assert_eq!(references(&shop), kept);

    // What was saved or confirmed outlasts the week, and is still known as the owner's.
    for shelf in ["automatic", "snapshots"] {
        files_under(&shop.home.join(shelf)).iter().for_each(|path| age(path, 8 * 86_400));
    }
    assert_eq!(references(&shop), kept[3..5]);
    assert_eq!(shop.count("works"), 1);
    shop.ok(&["takeover", &kept[3]]);
    assert!(start(&shop, "new", "startup").contains("Done means"));
}

#[test]
fn the_rows_of_sessions_and_shares_that_are_long_over_go() {
    let (_relay, a, b) = team();
    a.ok(&["share", "b"]);
    b.ok(&["takeover", "a"]);
    let sql = "UPDATE shares_in SET received = 0; UPDATE takeovers SET saved = 0;
        WITH RECURSIVE n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
        INSERT INTO noticed SELECT iif(i, 'session ' || i, ?), 'handoff', 0 FROM n";
    b.database().execute_batch(&sql.replace('?', &format!("'{CODEX}'"))).unwrap();
    let cache = b.home.join("cache/sessions-0");
    fs::create_dir_all(b.home.join("cache")).unwrap();
    fs::write(&cache, "").unwrap();
    age(&cache, 8 * 86_400);
    file(&b, "Stop", CODEX, &record(&b, CODEX));
    assert_eq!(["shares_in", "takeovers", "noticed"].map(|table| b.count(table)), [0, 0, 1]);
    assert!(!cache.exists());
}

#[test]
fn snapshots_and_a_takeover_move_with_the_folder() {
    let old = project(&World::new().peer("me"), "shop");
    file(&old, "Stop", CODEX, &record(&old, CODEX));
    let saved = save_state(&old, &json!({"goal": "Ship it"}), &[]);
    old.ok(&["takeover", CODEX]);
    let mut new = old.clone();
    new.home = old.home.with_file_name("elsewhere");
    fs::rename(&old.home, &new.home).unwrap();
    assert!(!holds(&new.home, old.home.to_str().unwrap().as_bytes()));
    assert!(start(&new, "next", "startup").contains("Done means"));
    let opened = new.ok(&["open", &saved, "--agent", "none"]);
    assert!(Path::new(&text(&opened["dir"])).starts_with(&new.home));
}
