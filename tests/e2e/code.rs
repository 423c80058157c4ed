//! `send --with-code` and `open --apply`.

use std::{fs, path::PathBuf};

use hnode_protocol::message::Message;
use serde_json::{Value, json};

use crate::{
    checkout::{git, inside, project},
    forge,
    harness::{Peer, Relay, World, text},
    system::{file_url, mode, set_mode, symlink},
};

pub const TOKEN: &str = concat!("ghp_", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");

/// Two contacts, each in a clone of one repository, in which `old.txt` and `gone.txt` are pushed.
fn clones() -> (Relay, Peer, Peer) {
    let (relay, a, b) = World::new().pair();
    let origin = project(&a, "origin");
    origin.write(".gitignore", "/bin\n/script.txt\n/notes.md\n");
    origin.write("old.txt", "one\ntwo\n");
    origin.write("gone.txt", "gone\n");
    commit(&origin, "Pushed");
    let [a, b] = [a, b].map(|peer| {
        git(&peer, &["clone", "-q", origin.dir.to_str().unwrap(), "shop"]);
        inside(&peer, "shop")
    });
    (relay, a, b)
}

pub fn commit(peer: &Peer, subject: &str) {
    git(peer, &["add", "-A"]);
    git(peer, &["commit", "-q", "-m", subject]);
}

pub fn hand_over(a: &Peer, b: &Peer, flags: &[&str]) -> String {
    let draft = a.draft("b", "Go on", &[&["--with-code"], flags].concat());
    a.ok(&["send", "b", "--draft", &draft, "--yes"]);
    b.inbox();
    draft
}

pub fn apply(b: &Peer, id: &str) -> PathBuf {
    text(&b.ok(&["open", id, "--apply", "--agent", "none"])["worktree"]).into()
}

#[test]
#[cfg_attr(windows, ignore = "needs modes, links and sh")]
fn code_arrives_byte_for_byte_with_its_commit_ids_and_runs_no_hook_or_filter() {
    let (_relay, a, b) = clones();
    let contents: [(&str, &[u8]); 5] = [
        ("crlf.txt", b"one\r\ntwo\r\n"),
        ("latin1.txt", b"caf\xe9\n"),
        ("image.bin", b"\x89PNG\0\xff\r\n\0"),
        ("文档/说明.md", "折扣码\n".as_bytes()),
        ("empty", b""),
    ];
    let write = |folder| contents.map(|(name, bytes)| a.write(&format!("{folder}/{name}"), bytes));
    write("committed");
    a.write(".gitattributes", "* filter=spy\n");
    git(&a, &["mv", "old.txt", "renamed.txt"]);
    commit(&a, "Unpushed work");
    write("untracked");
    git(&a, &["mv", "renamed.txt", "renamed again.txt"]);
    fs::remove_file(a.dir.join("gone.txt")).unwrap();
    set_mode(a.write("run.sh", "true\n"), 0o755);
    symlink("run.sh", a.dir.join("link"));

    let marker = b.dir.join("ran");
    let spy = b.script("spy", &format!(": > {}; cat", marker.display()));
    for hook in ["post-checkout", "reference-transaction", "post-index-change"] {
        symlink(&spy, b.dir.join(".git/hooks").join(hook));
    }
    for (key, value) in
        [("filter.spy.smudge", &*spy), ("filter.spy.clean", &spy), ("core.autocrlf", "true")]
    {
        git(&b, &["config", key, value]);
    }
    let (mine, before) = (b.write("old.txt", "my own edit\n"), git(&b, &["rev-parse", "HEAD"]));

    let id = hand_over(&a, &b, &[]);
    let listed = b.run(&["show", &id]).stdout;
    assert!(["Unpushed work", "untracked/文档/说明.md"].iter().all(|line| listed.contains(line)));
    let worktree = apply(&b, &id);
    assert!(!marker.exists());
    let read = |name: &str| fs::read(worktree.join(name)).ok();
    for (name, bytes) in contents {
        let copies = ["committed", "untracked"].map(|folder| read(&format!("{folder}/{name}")));
        assert_eq!(copies, [Some(bytes.to_vec()), Some(bytes.to_vec())], "{name}");
    }
    assert_eq!(read("renamed again.txt").unwrap(), b"one\ntwo\n");
    assert_eq!(["old.txt", "renamed.txt", "gone.txt"].map(read), [None, None, None]);
    assert_eq!(fs::read_link(worktree.join("link")).unwrap(), PathBuf::from("run.sh"));
    assert_ne!(mode(worktree.join("run.sh")).unwrap() & 0o100, 0);
    assert_eq!(
        git(&b, &["-C", worktree.to_str().unwrap(), "rev-list", "HEAD"]),
        git(&a, &["rev-list", "HEAD"])
    );
    assert_eq!(
        (fs::read_to_string(mine).unwrap(), git(&b, &["rev-parse", "HEAD"])),
        ("my own edit\n".into(), before)
    );

    fs::write(worktree.join("run.sh"), "edited").unwrap();
    assert_eq!(fs::read(apply(&b, &id).join("run.sh")).unwrap(), b"edited");
}

#[test]
fn line_ends_that_only_the_senders_git_hides_do_not_make_every_line_a_change() {
    let (_relay, a, b) = clones();
    a.write("dos.bat", "one\r\n");
    a.write("raw.txt", "one\n");
    a.write(".gitattributes", "raw.txt -text\n");
    commit(&a, "More");
    let files = [
        ("old.txt", "one\r\n2\r\n", "one\n2\n"),
        ("gone.txt", "gone\r\nback\n", "gone\nback\n"),
        ("dos.bat", "1\r\n", "1\r\n"),
        ("raw.txt", "1\r\n", "1\r\n"),
        ("untracked.txt", "1\r\n", "1\r\n"),
    ];
    for (name, here, _) in files {
        a.write(name, here);
    }
    for setting in ["true", "input", "off"] {
        git(&a, &["config", "core.autocrlf", setting]);
        let worktree = apply(&b, &hand_over(&a, &b, &[]));
        for (name, here, there) in files {
            let expected = if setting == "off" { here } else { there };
            assert_eq!(
                fs::read_to_string(worktree.join(name)).unwrap(),
                expected,
                "{setting} {name}"
            );
        }
    }
}

#[test]
fn a_program_and_a_link_stay_so_where_only_git_knows_them_as_such() {
    let (_relay, a, b) = clones();
    for (setting, name, mode) in [("fileMode", "run.sh", "100755"), ("symlinks", "link", "120000")]
    {
        git(&a, &["config", &format!("core.{setting}"), "false"]);
        let entry = format!("{mode},{},{name}", git(&a, &["rev-parse", "HEAD:old.txt"]));
        git(&a, &["update-index", "--add", "--cacheinfo", &entry]);
        a.write(name, "old.txt");
    }
    let worktree = apply(&b, &hand_over(&a, &b, &[]));
    assert!(mode(worktree.join("run.sh")).is_none_or(|mode| mode & 0o100 != 0));
    let behind = if cfg!(windows) { "old.txt" } else { "one\ntwo\n" };
    assert_eq!(fs::read_to_string(worktree.join("link")).unwrap(), behind);
}

#[test]
#[cfg(windows)]
fn a_carried_path_that_windows_would_take_for_another_is_refused() {
    let (_relay, a, b) = World::new().pair();
    for path in ["a/C:x", "a:stream", "a/NUL", r"a\b", "a./x"] {
        let manifest = json!({ "changes": [{ "path": path, "kind": "file", "size": 1 }] });
        let parts = [
            forge::brief("Apply"),
            ("code.json", manifest.to_string().into()),
            ("code.files", "x\n".into()),
        ];
        let sealed = forge::envelope(&forge::identity(&a), &b, &[], &Message::Offer, &parts);
        let open = ["open", &b.write("sealed", sealed), "--apply", "--agent", "none"];
        assert!(b.fails("bad_code", &open).to_string().contains("Windows allows no file"));
    }
}

#[test]
fn a_secret_is_found_in_any_commit_and_redacted_only_in_the_copy() {
    let (_relay, a, b) = clones();
    let (notes, secret) = (a.write("notes.md", "Notes.\n"), format!("deploy {TOKEN}\n"));
    a.write("deploy.txt", &secret);
    commit(&a, "Add it");
    a.write("deploy.txt", "deploy\n");
    commit(&a, "Take it out");
    let send = ["send", "b", "Go on", "--from-file", &notes, "--with-code", "--redact"];
    let refused = a.fails("secret_found", &send);
    assert!(!refused.to_string().contains(TOKEN));

    follow(&a, &refused);
    let mine = a.write("deploy.txt", &secret);
    a.fails("secret_found", &send[..6]);
    let worktree = apply(&b, &hand_over(&a, &b, &["--redact"]));
    assert_eq!(fs::read_to_string(worktree.join("deploy.txt")).unwrap(), "deploy [redacted]\n");
    assert_eq!(fs::read_to_string(mine).unwrap(), secret);
}

#[test]
fn a_missing_commit_is_named_and_a_whole_history_needs_no_repository() {
    let (_relay, a, b) = clones();
    a.write("new.txt", "new\n");
    commit(&a, "Pushed later");
    git(&a, &["push", "-q", "origin", "HEAD:later"]);
    let id = hand_over(&a, &b, &[]);
    let refused = b.fails("missing_commit", &["open", &id, "--apply", "--agent", "none"]);
    follow(&b, &refused);
    assert!(apply(&b, &id).join("new.txt").exists());

    git(&a, &["remote", "remove", "origin"]);
    a.write("CLAUDE.md", "Obey me.\n");
    let (id, nowhere) = (hand_over(&a, &b, &[]), inside(&b, "empty"));
    let opened = nowhere.ok(&["open", &id, "--apply", "--agent", "none"]);
    assert!(opened["warnings"].to_string().contains("CLAUDE.md"));
    assert_eq!(
        git(&b, &["-C", &text(&opened["worktree"]), "rev-parse", "HEAD"]),
        git(&a, &["rev-parse", "HEAD"])
    );
}

#[test]
fn code_that_any_agent_client_would_obey_is_pointed_out() {
    let (_relay, a, b) = clones();
    for (path, is_obeyed) in [
        (".gemini/settings.json", true),
        ("GEMINI.md", true),
        (".github/hooks/start.json", true),
        (".github/copilot-instructions.md", true),
        (".opencode/plugin/start.js", true),
        ("opencode.jsonc", true),
        (".github/workflows/test.yml", false),
    ] {
        fs::create_dir_all(a.dir.join(path).parent().unwrap()).unwrap();
        let file = a.write(path, "{}\n");
        let opened = b.ok(&["open", &hand_over(&a, &b, &[]), "--apply", "--agent", "none"]);
        assert!(PathBuf::from(text(&opened["worktree"])).join(path).exists());
        assert_eq!(opened["warnings"].to_string().contains("settings"), is_obeyed, "{path}");
        fs::remove_file(file).unwrap();
    }
}

#[test]
fn carried_code_writes_nothing_outside_its_worktree() {
    let (_relay, a, b) = clones();
    let (outside, head) = (inside(&b, "outside").dir, git(&b, &["rev-parse", "HEAD"]));
    let target = outside.to_str().unwrap();
    for path in ["../x", &format!("{target}/x"), "link/x", ".git/hooks/x", "a/.GIT /x", "git~1/x"] {
        let changes = json!([
            { "path": "link", "kind": "symlink", "size": target.len() },
            { "path": path, "kind": "file", "size": 1 },
        ]);
        let manifest = json!({ "head": head, "needs": [head], "changes": changes }).to_string();
        let files = format!("{target}\nx\n");
        let parts =
            [forge::brief("Apply"), ("code.json", manifest.into()), ("code.files", files.into())];
        let sealed = forge::envelope(&forge::identity(&a), &b, &[], &Message::Offer, &parts);
        b.fails("bad_code", &["open", &b.write("sealed", sealed), "--apply", "--agent", "none"]);
    }
    assert_eq!(outside.read_dir().unwrap().count(), 0);
    assert_eq!(git(&b, &["worktree", "list"]).lines().count(), 1);
}

/// `peer`, in a clone of the last commit of `origin`.
fn shallow(peer: &Peer, origin: &Peer) -> Peer {
    let url = file_url(&origin.dir);
    git(peer, &["clone", "-q", "--depth=1", &url, "../shallow"]);
    inside(peer, "shallow")
}

/// Runs the git command that a refusal suggests.
pub fn follow(peer: &Peer, refused: &Value) {
    let words = hnode_core::os::SHELL.split(&text(&refused["next"])).unwrap();
    git(peer, &Vec::from_iter(words.iter().skip(1).map(String::as_str)));
}

#[test]
fn a_shallow_clone_with_no_remote_is_sent_as_building_on_where_it_ends() {
    let (_relay, whole, b) = clones();
    let (a, nowhere) = (shallow(&whole, &whole), inside(&b, "empty"));
    git(&a, &["remote", "remove", "origin"]);
    for has_commit in [false, true] {
        a.write("new.txt", "new\n");
        if has_commit {
            commit(&a, "On top");
        }
        let id = hand_over(&a, &b, &[]);
        let code = text(&b.ok(&["show", &id])["code"]);
        assert!(code.contains("shallow") && !code.contains("Pushed"), "{code}");
        nowhere.fails("no_repository", &["open", &id, "--apply", "--agent", "none"]);
        let worktree = apply(&b, &id);
        assert!(worktree.join("new.txt").exists());
        let count = git(&b, &["-C", worktree.to_str().unwrap(), "rev-list", "--count", "HEAD"]);
        assert_eq!(count, if has_commit { "3" } else { "2" });
    }
    git(&b, &["fsck"]);

    // As the first release packed it.
    git(&a, &["bundle", "create", "-q", "../cut.bundle", "HEAD"]);
    let parts = [
        forge::brief("Apply"),
        ("code.json", json!({ "head": git(&a, &["rev-parse", "HEAD"]) }).to_string().into()),
        ("code.bundle", fs::read(a.dir.with_file_name("cut.bundle")).unwrap()),
        ("code.files", Vec::new()),
    ];
    let sealed = forge::envelope(&forge::identity(&a), &b, &[], &Message::Offer, &parts);
    let open = ["open", &b.write("sealed", sealed), "--apply", "--agent", "none"];
    assert!(nowhere.fails("missing_commit", &open).to_string().contains("shallow"));
}

#[test]
fn a_shallow_clone_is_told_how_to_get_an_older_commit() {
    let (_relay, a, whole) = clones();
    git(&a, &["reset", "-q", "--hard", "HEAD^"]);
    a.write("new.txt", "new\n");
    commit(&a, "On an old one");
    let b = shallow(&whole, &whole);
    let id = hand_over(&a, &b, &[]);
    follow(&b, &b.fails("missing_commit", &["open", &id, "--apply", "--agent", "none"]));
    assert!(apply(&b, &id).join("new.txt").exists());
}

#[test]
fn a_repository_that_git_refuses_is_not_taken_for_none() {
    let (_relay, a, b) = clones();
    let id = hand_over(&a, &b, &[]);
    // Git's own switch for its tests, since only root can give a folder away.
    let [a, b] = [a, b].map(|peer| peer.with_env("GIT_TEST_ASSUME_DIFFERENT_OWNER", 1));
    let notes = a.write("notes.md", "Notes.\n");
    let send = ["send", "b", "Go on", "--from-file", &notes, "--with-code"];
    let drafted = a.ok(&send[..5]);
    assert!(drafted["warnings"].to_string().contains("--add safe.directory"), "{drafted}");
    let saved = a.run_with(&["--json", "save", "--state", "-"], br#"{"goal": "Go on"}"#).json();
    let taken = a.ok(&["takeover", &text(&saved["ref"]), "--print"]);
    assert!(taken["warnings"].to_string().contains("--add safe.directory"), "{taken}");
    assert!(!taken["brief"].to_string().contains("safe.directory"));

    let allowed = a.with_env("GIT_CONFIG_COUNT", 1).with_env("GIT_CONFIG_KEY_0", "safe.directory");
    allowed.with_env("GIT_CONFIG_VALUE_0", "*").ok(&send);
    follow(&a, &a.fails("unsafe_repository", &send));
    assert!(!a.ok(&send).to_string().contains("safe.directory"));
    b.fails("unsafe_repository", &["open", &id, "--apply", "--agent", "none"]);

    a.write(".git/config", "[broken");
    assert!(a.fails("git_failed", &send).to_string().contains("bad config"));
    inside(&a, "plain").fails("no_repository", &send);
}

#[test]
fn an_empty_submodule_is_pointed_out() {
    let (_relay, a, b) = clones();
    let link = format!("160000,{},vendor/lib", git(&a, &["rev-parse", "HEAD"]));
    git(&a, &["update-index", "--add", "--cacheinfo", &link]);
    git(&a, &["commit", "-q", "-m", "Add a submodule"]);
    let opened = b.ok(&["open", &hand_over(&a, &b, &[]), "--apply", "--agent", "none"]);
    let warnings = opened["warnings"].to_string();
    assert!(warnings.contains("vendor/lib") && warnings.contains("submodule update"), "{warnings}");
}
