//! Sessions that move between checkouts.

use super::*;

/// A new worktree of `shop` on the branch `fix`, with the uncommitted file `cart.py`.
fn worktree(shop: &Peer, place: &str) -> Peer {
    git(shop, &["worktree", "add", "-q", "-b", "fix", &format!("../{place}")]);
    let tree = inside(shop, place);
    tree.write("cart.py", "new\n");
    tree
}

/// The repository, the branch and the edited files.
fn facts(preview: &Value) -> Value {
    let brief = &preview["brief"];
    let mut files: Vec<_> =
        brief["files"].as_array().unwrap().iter().map(|file| text(&file["path"])).collect();
    files.sort();
    json!([brief["repository"], brief["branch"], files])
}

#[test]
fn a_session_is_followed_into_a_worktree_wherever_that_and_its_transcript_are() {
    for place in ["shop/.claude/worktrees/fix", "side"] {
        for is_refiled in [false, true] {
            let shop = project(&World::new().peer("me"), "shop");
            let tree = worktree(&shop, place);
            shop.write("before.py", "old\n");
            let played = Played::new("moving", &shop.dir, "Fix the cart").edited("before.py");
            let played = played.moved(&tree.dir, "fix").edited("cart.py");
            let (ours, other) = (tree.dir.display(), shop.dir.display());
            let played = played.replied(&format!("See {ours}/cart.py, not {other}/cart.py"));
            played.file(if is_refiled { &tree } else { &shop });
            for peer in [&shop, &tree] {
                let preview = drafted(peer, &["--with-code"]);
                assert_eq!(facts(&preview), json!(["shop", "fix", ["before.py", "cart.py"]]));
                assert_eq!(
                    preview["brief"]["replies"],
                    json!(["See cart.py, not ../shop/cart.py"])
                );
                let code = text(&preview["code"]);
                assert!(code.contains("cart.py") && !code.contains("before.py"), "{code}");
                let left = format!("also edited files in {}, whose code", shop.dir.display());
                assert!(cover(&preview).contains(&left), "{preview}");
                assert!(text(&preview["brief"]["prose"]["references"]).contains("feat/discounts"));
            }
            let advice = shop.run(&["takeover", "claude", "--print"]);
            let advice = advice.stdout + &advice.stderr;
            assert!(advice.contains(&format!("in the worktree {ours}:")), "{advice}");
            assert!(!advice.contains("git switch") && !advice.contains("commit and push"));
            let saved = text(&shop.ok(&["save"])["ref"]);
            let again = shop.ok(&["send", &shop.address, "Review it", "--session", &saved]);
            assert_eq!(text(&again["brief"]["prose"]["task"]).lines().next(), Some("Review it"));
            assert!(
                text(&drafted(&shop, &["--session", &saved, "--with-code"])["code"])
                    .contains("cart.py")
            );
        }
    }
}

#[test]
fn work_stays_in_a_worktree_that_the_session_left_or_never_entered() {
    for (place, enters) in [("shop/.claude/worktrees/fix", true), ("side", true), ("side", false)] {
        let shop = project(&World::new().peer("me"), "shop");
        let tree = worktree(&shop, place);
        let played = Played::new("back", &shop.dir, "Fix the cart");
        let played = match enters {
            true => {
                played.moved(&tree.dir, "fix").edited("cart.py").moved(&shop.dir, "feat/discounts")
            }
            false => played.edited(tree.dir.join("cart.py")),
        };
        played.file(&shop);
        let preview = drafted(&shop, &["--with-code"]);
        assert_eq!(facts(&preview), json!(["shop", "fix", ["cart.py"]]));
        assert!(text(&preview["code"]).contains("cart.py"));
        assert!(cover(&preview).contains(&format!("code is from {},", tree.dir.display())));
        if enters {
            assert_eq!(drafted(&tree, &[])["session"]["id"], "back");
            git(&shop, &["worktree", "remove", "--force", tree.dir.to_str().unwrap()]);
            let preview = drafted(&shop, &["--with-code"]);
            assert_eq!(facts(&preview), json!(["shop", "feat/discounts", ["cart.py"]]));
            assert!(cover(&preview).contains("not from where the session worked"), "{preview}");
        } else {
            tree.fails("no_session", &["send", &tree.address, "Go on"]);
        }
    }
}

#[test]
fn a_shell_in_another_repository_takes_neither_the_session_nor_the_code_along() {
    let me = World::new().peer("me");
    let (shop, other) = (project(&me, "shop"), project(&me, "other"));
    worktree(&other, "other-side");
    shop.write("cart.py", "new\n");
    let played = Played::new("straying", &shop.dir, "Fix the cart").edited("cart.py");
    played.went(&other.dir, "feat/discounts").edited("theirs.py").file(&shop);
    assert_eq!(facts(&drafted(&shop, &[])), json!(["shop", "feat/discounts", ["cart.py"]]));
    other.fails("no_session", &["send", &me.address, "Go on"]);

    let preview = drafted(&other, &["--session", "straying", "--with-code"]);
    assert!(!text(&preview["code"]).contains("cart.py"));
    let again = other.ok(&["send", &me.address, "--draft", &text(&preview["draft"])]);
    assert!(cover(&again).contains(&format!("not from {}, where", shop.dir.display())), "{again}");
}

#[test]
fn a_transcript_from_another_machine_is_followed_by_its_paths() {
    let me = World::new().peer("me");
    let nested = "/Users/sam/shop/.claude/worktrees/fix";
    let begin = |cwd: &str| Played::new("far", cwd, "Fix the cart");
    for (played, wanted) in [
        (begin("/Users/sam/shop").went(nested, "fix"), "shop"),
        (begin("/Users/sam/shop").went("/Users/sam/side", "fix"), "shop"),
        (begin(&format!("{nested}/src")).went(nested, "fix"), "shop"),
        (
            begin("/Users/sam/.cursor/worktrees/shop/a1")
                .went("/Users/sam/.cursor/worktrees/shop/a1", "fix"),
            "shop",
        ),
        (begin(r"C:\src\till").went(r"C:\src\till\.claude\worktrees\fix", "fix"), "till"),
    ] {
        let file = played.edited("src/cart.py").edited("/Users/sam/notes.md").file(&me);
        let preview = drafted(&me, &["--session", file.to_str().unwrap()]);
        assert_eq!(facts(&preview), json!([wanted, "fix", ["src/cart.py"]]));
    }
}

#[test]
fn a_codex_session_is_where_its_last_turn_ran() {
    let me = World::new().peer("me");
    let shop = project(&me, "shop");
    let (tree, clone) = (worktree(&shop, "side"), project(&me, "clone"));
    for (there, name, branch) in [(&tree, "shop", "fix"), (&clone, "clone", "feat/discounts")] {
        let row = |kind: &str, payload: Value| json!({"type": kind, "payload": payload});
        let typed = |words| row("event_msg", json!({"type": "user_message", "message": words}));
        let changes = json!({there.dir.join("cart.py").to_str().unwrap(): {"type": "add"}});
        let rows = [
            row(
                "session_meta",
                json!({"id": "resumed", "cwd": shop.dir, "git": {"branch": "old"}}),
            ),
            row("turn_context", json!({"cwd": shop.dir})),
            typed("Look at the cart"),
            row("turn_context", json!({"cwd": there.dir})),
            typed("Fix it"),
            row(
                "event_msg",
                json!({"type": "patch_apply_end", "success": true, "changes": changes}),
            ),
        ];
        write(&me, ".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-resumed.jsonl", &rows);
        assert_eq!(facts(&drafted(there, &[])), json!([name, branch, ["cart.py"]]));
    }
}

#[test]
fn a_move_is_found_in_the_last_four_mebibytes_of_the_newest_sixty_four_sessions() {
    let me = World::new().peer("me");
    let (shop, other) = (project(&me, "shop"), project(&me, "other"));
    // A project with worktrees may have its sessions filed anywhere.
    worktree(&shop, "side");
    let mut played = Played::new("moving", &other.dir, "Fix the cart").moved(&shop.dir, "fix");
    let since_move = played.rows[1..].iter().map(|row| row.to_string().len() + 1).sum::<usize>();
    played.rows.push(Value::Null);
    let mut pad_to = |bytes: usize| {
        let row = |data: &str| json!({"type": "progress", "data": data});
        played.rows[3] = row(&"x".repeat(bytes - since_move - row("").to_string().len() - 1));
        let file = fs::File::options().write(true).open(played.file(&other)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    };
    let is_found = || shop.run(&["save"]).code == 0;
    pad_to((4 << 20) + 1);
    assert!(!is_found());
    pad_to(4 << 20);
    let begin_another = |number| Played::new(&format!("s{number}"), &other.dir, "Go").file(&other);
    (1..64).for_each(|number| drop(begin_another(number)));
    assert!(is_found());
    begin_another(64);
    assert!(!is_found());
}
