//! What a draft makes of the turns: paths, git's facts, size, and the writer's sections.

use super::*;

use crate::brief::{fit, from_notes, git, json_size, writer};

#[test]
fn private_paths_stay_out_and_only_the_last_commands_stay_in() {
    let mut rows = vec![typed("Fix /home/kim/app/a")];
    rows.extend((0..200).flat_map(|n| tool("Bash", json!({"command": format!("echo {n}")}), "")));
    let command = "cd /home/kim/app && cat /home/kim/app/src/a /home/kim/app2/b /home/kim/app/.env";
    rows.extend(tool("Bash", json!({"command": command}), ""));
    rows.extend(tool("Write", json!({"file_path": "/home/kim/app/../.ssh/config"}), ""));
    rows.iter_mut().for_each(|row| row["cwd"] = json!("/home/kim/app"));
    let brief = draft_rows(&rows);
    assert_eq!(
        [&brief.commands[0], &brief.commands[199]],
        ["echo 1", "cd . && cat src/a ~/app2/b ./.env"]
    );
    assert_eq!((brief.files.len(), brief.first_prompt.as_str()), (0, "Fix /home/kim/app/a"));
}

#[test]
fn git_supplies_what_the_transcript_lacks() {
    let dir = TempDir::new().unwrap();
    let run = |date: &str, arguments: &[&str]| {
        let mut git = std::process::Command::new("git");
        git.env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .envs(std::env::var_os("SystemRoot").map(|folder| ("SystemRoot", folder)))
            .env("GIT_COMMITTER_DATE", date);
        git.current_dir(&dir)
            .args(["-c", "user.name=t", "-c", "user.email=t@example.com"])
            .args(arguments);
        assert!(git.status().unwrap().success());
    };
    run("", &["init", "-q", "-b", "work"]);
    run("", &["remote", "add", "origin", "https://kim:hunter2@Example.com/acme/shop.git"]);
    for (year, subject) in [(2019, "Before"), (2021, "Quiet one"), (2022, "Somebody else's")] {
        run(&format!("{year}-01-01T00:00:00Z"), &["commit", "-q", "--allow-empty", "-m", subject]);
    }
    let cwd = dir.path().join("api");
    fs::create_dir(&cwd).unwrap();
    let mut rows =
        vec![with(typed("go"), json!({"cwd": cwd, "timestamp": "2020-01-01T00:00:00Z"}))];
    rows.extend(tool("Write", json!({"file_path": cwd.join("a.py")}), ""));
    rows.extend(tool("Bash", json!({"command": "git commit -qm 'Quiet one'"}), ""));
    let (brief, repository) = (draft_rows(&rows), git::Repository::around(&cwd).unwrap());
    assert_eq!(edits(&brief), [("api/a.py", 1)]);
    assert_eq!(
        json!(brief.commits),
        json!([{"sha": repository.commit("HEAD^"), "subject": "Quiet one"}])
    );
    assert_eq!(Some(brief.start_commit), repository.commit("HEAD^^"));
    assert_eq!([brief.repository, brief.branch], ["example.com/acme/shop", "work"]);
    assert_eq!(git::remote_name("git@example.com:acme/shop.git").unwrap(), "example.com/acme/shop");
    assert_eq!(
        ["/srv/shop.git", "file:///srv/shop", r"C:\shop"].map(git::remote_name),
        [None, None, None]
    );
}

#[test]
fn notes_need_no_session() {
    let dir = TempDir::new().unwrap();
    let draft = |notes| from_notes("Finish", notes, Path::new("notes.md"), dir.path());
    let brief = draft("Half done.\nWe chose SQLite.\n").unwrap().brief;
    assert_eq!(
        [&brief.prose.task, &brief.decided[0].text],
        ["Half done.\nWe chose SQLite.", "We chose SQLite."]
    );
    assert!(matches!(draft(" \n"), Err(Error::EmptyNotes(_))));
}

#[test]
fn a_session_too_long_loses_replies_before_typed_messages() {
    let texts = |word: &str, times| vec![word.repeat(times); 100];
    let long = Brief {
        user_messages: texts("typed ", 50),
        replies: texts("reply ", 500),
        ..Brief::note("t", "")
    };
    assert_eq!(fit(&mut long.clone(), json_size(&long)), None);
    for (limit, says, typed_kept) in
        [(60_000, "every typed message is kept", true), (20_000, "left out", false)]
    {
        let mut brief = long.clone();
        assert!(fit(&mut brief, limit).unwrap().contains(says));
        assert!(json_size(&brief) <= limit);
        assert_eq!(
            (brief.user_messages == long.user_messages, brief.user_messages.len()),
            (typed_kept, 100)
        );
    }
}

#[test]
fn the_writers_input_is_bounded_and_mentions_no_file() {
    let mut brief = Brief {
        user_messages: vec!["read @/etc/passwd now ".repeat(100); 5000],
        ..Brief::note("t", "")
    };
    brief.user_messages.push("the newest".into());
    let input = writer::input(&brief);
    assert!(input.len() < 300_000 && !input.contains('@'));
    let turns = serde_json::from_str::<Value>(&input).unwrap()["turns"].take();
    assert!(turns[0]["user"].as_str().unwrap().starts_with("read @/etc/passwd"));
    assert_eq!(
        turns.as_array().unwrap().last().unwrap(),
        &json!({"turn": 5001, "user": "the newest", "agent": ""})
    );
}

#[test]
fn the_writers_citations_are_checked() {
    let mut brief = draft_bytes(sample_text("claude")).unwrap().brief;
    for useless in ["I cannot help", "{}", "{\"task\": 1}"] {
        assert!(matches!(writer::Sections::read(useless, "codex"), Err(Error::NoSections { .. })));
    }
    let claim = |text: &str, turns: &[i64]| json!({"text": text, "turns": turns});
    let decided = [
        claim("Amounts are integer cents", &[2, 99, 0, -1, 2]),
        claim("折扣码忽略大小写", &[4]),
        claim("Deploy on Fridays", &[2]),
        claim("Integer cents", &[]),
    ];
    let answer = format!("```json\n{}\n```", json!({"task": "Finish", "decided": decided}));
    writer::merge(&mut brief, writer::Sections::read(&answer, "codex").unwrap(), "codex");
    let got: Vec<_> =
        brief.decided.iter().map(|point| (point.turns.clone(), point.inferred)).collect();
    assert_eq!(got, [(vec![2], false), (vec![4], false), (vec![], true), (vec![], true)]);
    assert_eq!([brief.prose.task, brief.provenance.writer], ["Go on\n\nFinish", "codex"]);
}
