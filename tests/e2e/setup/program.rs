//! The program that settings name, wherever `setup` was run from and whatever becomes of that place.

use std::{env::consts::EXE_SUFFIX, io::Write};

use super::*;
use crate::mcp::Mcp;

/// Puts the program in `folder`, under `HOME`.
fn install(peer: &Peer, folder: &str) -> PathBuf {
    let (built, path) = (peer.command(&[]), peer.dir.join(format!("{folder}/hnode{EXE_SUFFIX}")));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // Windows removes no name of a file that another test runs.
    if cfg!(windows) || fs::hard_link(built.get_program(), &path).is_err() {
        copy(peer, Path::new(built.get_program()), &path, "");
    }
    path
}

/// On Unix another process writes it: a file that any thread here has open for writing cannot be run.
fn copy(peer: &Peer, from: &Path, to: &Path, more: &str) {
    if cfg!(unix) {
        let script = r#"{ cat "$0"; printf "$2"; } > "$1""#;
        let mut shell = peer.program("sh");
        assert!(shell.args(["-c", script]).args([from, to]).arg(more).status().unwrap().success());
        set_mode(to, 0o755);
    } else {
        fs::copy(from, to).unwrap();
        fs::File::options().append(true).open(to).unwrap().write_all(more.as_bytes()).unwrap();
    }
}

/// Runs `program` with `folder` as all of PATH.
#[track_caller]
fn run(peer: &Peer, program: &Path, folder: &Path, arguments: &[&str]) -> Value {
    let mut command = peer.program(program);
    command.env("PATH", folder).arg("--json").args(arguments);
    let ran = Ran::of(piped(command));
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.json()
}

/// The program of Cursor's server.
fn named(peer: &Peer) -> PathBuf {
    let settings: Value = serde_json::from_str(&read(peer, ".cursor/mcp.json")).unwrap();
    text(&settings["mcpServers"]["hnode"]["command"]).into()
}

#[test]
fn the_settings_outlast_the_place_that_setup_was_run_from() {
    let world = World::new();
    for (top, below, mark, on_path) in [
        ("Downloads", "hnode-x86_64", None, false),
        (".cache", "uv/archive-v0/abc/bin", None, true),
        ("moved", "archive-v0/abc/bin", Some("CACHEDIR.TAG"), true),
        ("venv", "bin", Some("pyvenv.cfg"), true),
        (".npm", "_npx/abc/node_modules/.bin", None, true),
        ("mise", "installs/hnode/0.1.0", None, true),
    ] {
        let peer = world.peer(&format!("user{}", hex::encode(top)));
        let program = install(&peer, &format!("{top}/{below}"));
        mark.map(|mark| peer.write(&format!("{top}/{mark}"), ""));
        let path = if on_path { program.parent().unwrap() } else { &peer.dir };
        run(&peer, &program, path, &["setup", "cursor"]);
        fs::remove_dir_all(peer.dir.join(top)).unwrap();
        assert_eq!(run(&peer, &named(&peer), &peer.dir, &["doctor"])["ok"], true, "{top}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs links")]
fn a_link_on_path_is_named_and_no_copy_stays() {
    let peer = World::new().peer("a");
    peer.ok(&["setup", "cursor"]);
    let (copy, link) = (named(&peer), peer.dir.join("bin/hnode"));
    symlink(install(&peer, "Cellar/hnode/0.1.0/bin"), &link);
    let path = link.parent().unwrap();
    assert_eq!(run(&peer, &link, path, &["doctor"])["ok"], true);
    run(&peer, &link, path, &["setup", "cursor"]);
    assert_eq!((named(&peer), copy.exists()), (link, false));
}

#[test]
fn a_folder_on_path_may_start_with_a_tilde_and_is_never_the_working_one() {
    let peer = World::new().peer("a");
    let program = install(&peer, "tools");
    for (folder, is_found) in [("tools", false), ("~/tools", true)] {
        run(&peer, &program, folder.as_ref(), &["setup", "cursor"]);
        assert_eq!(named(&peer) == program, is_found, "{folder}");
    }
}

#[test]
fn the_copy_follows_any_later_build_while_it_runs_and_no_earlier_one() {
    let peer = World::new().peer("a");
    peer.ok(&["setup", "cursor"]);
    let (kept, newer) = (named(&peer), peer.dir.join(format!("hnode{EXE_SUFFIX}")));
    let size = |path: &Path| path.metadata().unwrap().len();
    let mut server = peer.program(&kept);
    server.arg("mcp");
    let mut server = Mcp::over(piped(server), Value::Null, "Cursor");
    copy(&peer, &kept, &newer, "more");
    run(&peer, &newer, &peer.home, &["id"]);
    assert_eq!(size(&kept), size(&newer));
    server.ok("list_todos", json!({}));

    // As a release with a later database would have left it.
    edit(&peer, "node/program/release.json", |release| release[0][0] = 9999.into());
    assert_eq!(faults(&peer), BTreeMap::new());
    assert_eq!(size(&kept), size(&newer));
}

#[test]
fn the_copy_is_checked_counted_left_out_of_backups_and_goes_with_its_last_user() {
    let peer = World::new().peer("a");
    for client in ["cursor", "codex"] {
        peer.ok(&["setup", client]);
    }
    let kept = named(&peer);
    let size = kept.metadata().unwrap().len();
    assert!(peer.ok(&["doctor"])["space"]["parts"]["program"].as_u64().unwrap() >= size);
    assert_eq!(peer.run_with(&["backup", "all.age"], b"a long passphrase\n").code, 0);
    assert!(peer.dir.join("all.age").metadata().unwrap().len() < 1 << 20);

    fs::remove_file(&kept).unwrap();
    fs::write(&kept, "a download that was cut short").unwrap();
    peer.ok(&["id"]);
    assert_eq!(kept.metadata().unwrap().len(), size);

    fs::remove_file(peer.home.join("program/release.json")).unwrap();
    assert_eq!(faults(&peer)["cursor"], "hnode setup cursor");
    peer.ok(&["setup", "cursor"]);
    assert_eq!(faults(&peer), BTreeMap::new());

    edit(&peer, ".cursor/mcp.json", |it| it["mcpServers"]["hnode"]["env"] = json!({ "A": "b" }));
    peer.ok(&["setup", "--remove"]);
    assert!(kept.exists());
    fs::remove_file(peer.dir.join(".cursor/mcp.json")).unwrap();
    peer.ok(&["setup", "cursor", "--remove"]);
    assert!(!peer.home.join("program").exists());
}
