//! Drafts of the transcripts that the real clients wrote, and of small ones made here.

mod bookmarks;
mod clients;
mod faults;
mod formats;
mod page;
mod recordings;
mod sections;
mod typed;
mod vscode;

use std::fs;
use std::path::{Path, PathBuf};

use hnode_protocol::brief::Brief;
use hnode_secrets::Scanner;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Drafted, from_session};
use crate::transcript::Homes;
use crate::{Error, Result};

/// A sample's home folder, its main transcript, and the facts expected of it.
fn sample(name: &str) -> (PathBuf, PathBuf, Value) {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let home = package.join("samples").join(name);
    let expected: Value =
        serde_json::from_slice(&fs::read(home.join("expected.json")).unwrap()).unwrap();
    let transcript = home.join(expected["transcript"].as_str().unwrap());
    (home, transcript, expected)
}

fn sample_text(name: &str) -> String {
    fs::read_to_string(sample(name).1).unwrap()
}

fn draft_in(home: &Path, name: impl AsRef<Path>) -> Result<Drafted> {
    let homes = Homes::under(home);
    from_session(
        "Go on",
        &homes,
        &homes.named(name.as_ref().to_str().unwrap(), home)?,
        &Scanner::default(),
    )
}

fn put(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn draft_bytes(bytes: impl AsRef<[u8]>) -> Result<Drafted> {
    let home = TempDir::new().unwrap();
    put(&home.path().join("copy.txt"), bytes);
    draft_in(home.path(), "copy.txt")
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn draft_rows(rows: &[Value]) -> Brief {
    draft_bytes(lines(rows)).unwrap().brief
}

fn with(mut row: Value, more: Value) -> Value {
    row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    row
}

/// A Claude Code row with only the fields that every version has.
fn claude(kind: &str, content: Value) -> Value {
    json!({"type": kind, "cwd": "/p", "sessionId": "s", "version": "1.0.53", "message": {"content": content}})
}

fn typed(text: &str) -> Value {
    claude("user", json!(text))
}

fn reply(text: &str) -> Value {
    claude("assistant", json!(text))
}

fn tool(name: &str, input: Value, output: &str) -> [Value; 2] {
    [
        claude("assistant", json!([{"type": "tool_use", "id": "t", "name": name, "input": input}])),
        claude("user", json!([{"type": "tool_result", "tool_use_id": "t", "content": output}])),
    ]
}

fn edits(brief: &Brief) -> Vec<(&str, u32)> {
    brief.files.iter().map(|file| (file.path.as_str(), file.edits)).collect()
}

#[test]
fn every_sample_gives_its_expected_facts() {
    for name in ["claude", "claude-extra", "codex", "codex-extra"] {
        let (home, transcript, expected) = sample(name);
        let drafted = draft_in(&home, transcript).unwrap();
        assert_eq!(drafted.notes, [""; 0], "{name}");
        assert_eq!(name.split('-').next(), Some(&*drafted.brief.provenance.client));
        let brief = drafted.brief;
        let got = json!(brief);
        for field in [
            "first_prompt",
            "user_messages",
            "todo_done",
            "todo_open",
            "commands",
            "commits",
            "branch",
        ] {
            assert_eq!(got[field], expected[field], "{name}: {field}");
        }
        let files: Vec<_> = edits(&brief)
            .iter()
            .map(|(path, count)| json!({"path": path, "count": count}))
            .collect();
        assert_eq!(json!(files), expected["files_edited"], "{name}");
        assert_eq!(brief.provenance.session, expected["session_id"]);
        match expected["summary_contains"].as_str() {
            Some(part) => assert!(brief.summary.contains(part), "{name}"),
            None => assert_eq!(brief.summary, ""),
        }
        let all = got.to_string();
        for private in [
            "/srv/",
            "/home/",
            "vendor text",
            "system-reminder",
            "language model",
            "Traceback",
            "HTML",
        ] {
            assert!(!all.contains(private), "{name} holds {private}");
        }
    }
}

#[test]
fn both_clients_give_the_same_replies_and_points() {
    for name in ["claude", "codex"] {
        let brief = draft_bytes(sample_text(name)).unwrap().brief;
        assert_eq!(brief.replies[0], "The test fails: the total is 899.1. How should I round?");
        assert_eq!(brief.replies[2], "Committed, with a local table only.");
        // Claude Code closes its turn while its sub-agent works, and is woken by the result.
        let waiting = if name == "claude" { "A sub-agent is looking.\n\n" } else { "" };
        assert_eq!(brief.replies[4], format!("{waiting}Only the test calls it."));
        let points = json!([brief.decided, brief.rejected, brief.open_questions]);
        let point =
            |text: &str, turn: u32| json!({"text": text, "turns": [turn], "inferred": false});
        let said = &brief.user_messages;
        let rejection = said[2].trim_end_matches(" Commit what you have.");
        assert_eq!(
            points,
            json!([
                [point(&said[1], 2), point(&said[3], 4)],
                [point(rejection, 3)],
                [point(&said[5], 6)]
            ])
        );
    }
    for name in ["claude-extra", "codex-extra"] {
        let (home, transcript, _) = sample(name);
        let replies = draft_in(&home, transcript).unwrap().brief.replies;
        assert_eq!(
            replies,
            ["", "Short it is.", "Plain text stays.", "", "That edit failed."],
            "{name}"
        );
    }
}

#[test]
fn a_session_is_found_by_either_end_of_its_id_or_by_its_folder() {
    for name in ["claude-extra", "codex", "codex-extra"] {
        let (home, transcript, expected) = sample(name);
        let (homes, id) = (Homes::under(&home), expected["session_id"].as_str().unwrap());
        for short in [id, &id[..8].to_uppercase(), &id[28..]] {
            assert_eq!(homes.named(short, &home).unwrap().file, transcript);
        }
        // In `codex` the newest file is a sub-agent's; in `codex-extra` an old segment has the same id.
        assert_eq!(
            homes.newest(Path::new(expected["cwd"].as_str().unwrap())).unwrap().file,
            transcript
        );
        assert!(homes.newest(Path::new("/srv/acme")).is_none());
        assert!(matches!(draft_in(&home, "ffffffff"), Err(Error::NoneNamed(_))));
        assert!(matches!(draft_in(&home, "expected.json"), Err(Error::NotATranscript { .. })));
    }
}
