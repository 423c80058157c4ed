//! The states that transcripts are really found in: torn, damaged, repeated, huge, compressed.

use super::*;

fn clean(name: &str) -> Brief {
    draft_bytes(sample_text(name)).unwrap().brief
}

fn linked(text: &str, uuid: &str, parent: &str) -> Value {
    with(typed(text), json!({"uuid": uuid, "parentUuid": parent}))
}

#[test]
fn a_torn_last_row_costs_only_itself() {
    for name in ["claude", "codex"] {
        let text = sample_text(name);
        let marker = if name == "claude" {
            "\"content\":\"折扣码"
        } else {
            "\"type\":\"text\",\"text\":\"折扣码"
        };
        let at = text.find(marker).unwrap() + marker.len();
        for cut in [at, at - 1] {
            assert_eq!(draft_bytes(&text.as_bytes()[..cut]).unwrap().brief.user_messages.len(), 3);
        }
        let whole = draft_bytes(&text[..at + text[at..].find('\n').unwrap()]).unwrap();
        assert_eq!((whole.brief.user_messages.len(), whole.notes.len()), (4, 0));
        assert!(whole.brief.provenance.stopped_midway);
    }
}

#[test]
fn a_damaged_middle_row_is_skipped_and_reported() {
    for (name, next) in
        [("claude", "\"content\":\"Decision"), ("codex", "\"type\":\"text\",\"text\":\"Decision")]
    {
        let text = sample_text(name);
        let at = text[..text.find(next).unwrap()].rfind('\n').unwrap() + 1;
        // Without a newline, the next row is appended to the torn one.
        for torn in ["{\"type\":\"user\",\"mess\n", "{\"type\":\"user\",\"mess", "\0\0\0\n"] {
            let drafted = draft_bytes([&text[..at], torn, &text[at..]].concat()).unwrap();
            assert_eq!(drafted.brief.user_messages, clean(name).user_messages);
            assert_eq!(drafted.brief.provenance.unreadable, 1);
            assert!(drafted.notes[0].contains(&format!("line {}", text[..at].lines().count() + 1)));
        }
    }
}

#[test]
fn half_an_emoji_does_not_lose_the_message() {
    let row =
        lines(&[typed("TEXT")]).replace("TEXT", r"a\ud83d b\ude00 \ud83d\ude00 \\ud83d \ud83d");
    assert_eq!(
        draft_bytes(row).unwrap().brief.user_messages,
        ["a\u{fffd} b\u{fffd} 😀 \\ud83d \u{fffd}"]
    );
}

#[test]
fn a_huge_row_keeps_its_text_and_loses_its_images() {
    let image = json!({"type": "image", "source": {"data": "BULK"}});
    let said = "a \"quoted\" 长 line\n".repeat(1000);
    let mut rows = vec![claude("user", json!([image, {"type": "text", "text": said}]))];
    rows.extend(tool("Edit", json!({"file_path": "/p/a"}), "LOG"));
    let text = lines(&rows)
        .replace("BULK", &"QUJD".repeat(5 << 20))
        .replace("LOG", &r"é \u00e9\\".repeat(2 << 20));
    let drafted = draft_bytes(text).unwrap();
    assert_eq!((edits(&drafted.brief), drafted.notes.len()), (vec![("a", 1)], 0));
    assert_eq!(drafted.brief.user_messages, [said]);
}

#[test]
fn compressed_segments_give_the_same_brief_and_one_session() {
    let (home, transcript, expected) = sample("codex-extra");
    let (plain, id) =
        (draft_in(&home, &transcript).unwrap().brief, expected["session_id"].as_str().unwrap());
    let copy = TempDir::new().unwrap();
    let mut copies = Vec::new();
    for file in transcript.parent().unwrap().read_dir().unwrap().map(|entry| entry.unwrap().path())
    {
        let to = copy.path().join(file.strip_prefix(&home).unwrap());
        put(&to, fs::read(&file).unwrap());
        put(
            &to.with_extension("jsonl.zst"),
            zstd::encode_all(fs::File::open(&file).unwrap(), 1).unwrap(),
        );
        copies.push(to);
    }
    assert_eq!(draft_in(copy.path(), &id[..8]).unwrap().brief, plain);
    copies.iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(draft_in(copy.path(), &id[..8]).unwrap().brief, plain);
}

#[test]
fn a_missing_base_segment_is_reported() {
    let drafted = draft_bytes(sample_text("codex-extra")).unwrap();
    assert!(drafted.brief.first_prompt.starts_with("Stay with plain text"));
    assert!(drafted.notes[0].contains("start of the session is missing"));
    assert_eq!(drafted.brief.prose.stands.lines().next(), Some(&*drafted.notes[0]));
}

#[test]
fn repeated_rows_change_nothing() {
    for name in ["claude", "claude-extra", "codex"] {
        assert_eq!(draft_bytes(sample_text(name).repeat(2)).unwrap().brief, clean(name));
    }
}

#[test]
fn wrong_parents_lose_no_message() {
    let rows: Vec<Value> =
        sample_text("claude").lines().map(|row| serde_json::from_str(row).unwrap()).collect();
    let prompts: Vec<_> =
        (0..rows.len()).filter(|&at| rows[at]["origin"]["kind"] == "human").collect();
    let (second, last) = (&rows[prompts[1]], &rows[prompts[5]]);
    for parent in
        [&second["parentUuid"], &second["uuid"], &last["uuid"], &Value::Null, &json!("nowhere")]
    {
        let mut rows = rows.clone();
        prompts[2..].iter().for_each(|&at| rows[at]["parentUuid"] = parent.clone());
        assert_eq!(draft_rows(&rows).user_messages, clean("claude").user_messages);
    }
}

#[test]
fn a_rewind_takes_back_its_turns_but_never_crosses_a_compaction() {
    let mut rows = vec![linked("one", "1", "0"), linked("two", "2", "1")];
    rows.extend(tool("Write", json!({"file_path": "/p/a"}), "ok"));
    rows.extend([linked("three", "3", "2"), linked("again", "4", "1")]);
    let brief = draft_rows(&rows);
    assert_eq!((brief.user_messages, brief.files.len()), (vec!["one".into(), "again".into()], 0));
    rows.extend([
        json!({"type": "system", "subtype": "compact_boundary"}),
        linked("later", "5", "1"),
    ]);
    assert_eq!(draft_rows(&rows).user_messages, ["one", "again", "later"]);
}

#[test]
fn a_fork_gets_its_first_messages_from_its_parent() {
    let (home, text) = (TempDir::new().unwrap(), sample_text("claude"));
    let row_at = |marker| text[..text.find(marker).unwrap()].rfind('\n').unwrap() + 1;
    let copied = &text[row_at("compact_boundary")..row_at("\"content\":\"Have a sub-agent")];
    put(&home.path().join("fork.jsonl"), [copied, &lines(&[typed("In the fork")])].concat());
    assert!(draft_in(home.path(), "fork.jsonl").unwrap().notes[0].contains("missing"));
    put(&home.path().join("parent.jsonl"), &text);
    let mut expected = clean("claude").user_messages[..4].to_vec();
    expected.push("In the fork".into());
    assert_eq!(draft_in(home.path(), "fork.jsonl").unwrap().brief.user_messages, expected);
}

#[test]
fn projects_that_share_a_folder_keep_their_sessions_apart() {
    let home = TempDir::new().unwrap();
    let folder = home.path().join(".claude/projects/-srv---");
    for (id, cwd) in [("a", "/srv/商店"), ("b", "/srv/新闻")] {
        // Only the head is looked at: what follows could not be read at all.
        let head = lines(&[with(typed("hi"), json!({"cwd": cwd, "sessionId": id}))]);
        put(&folder.join(format!("{id}.jsonl")), head);
        fs::File::options()
            .write(true)
            .open(folder.join(format!("{id}.jsonl")))
            .unwrap()
            .set_len(300 << 20)
            .unwrap();
    }
    let homes = Homes::under(home.path());
    assert_eq!(homes.newest(Path::new("/srv/商店")).unwrap().id, "a");
    assert_eq!(homes.newest(Path::new("/srv/新闻")).unwrap().id, "b");
    assert!(homes.newest(Path::new("/srv/其他")).is_none());
}

#[test]
fn a_format_with_no_known_message_names_the_client_version() {
    let error = draft_bytes(sample_text("codex").replace("UserMessage", "HumanInput")).unwrap_err();
    assert!(error.to_string().contains("codex 0.177.3"), "{error}");
    assert!(matches!(draft_bytes(""), Err(Error::NotATranscript { .. })));
}

#[test]
fn a_transcript_reads_the_same_however_it_was_saved() {
    let text = format!("\u{feff}{}\r\n", sample_text("codex").replace('\n', "\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [text.into_bytes(), utf16] {
        assert_eq!(draft_bytes(saved).unwrap().brief, clean("codex"));
    }
}

#[test]
fn random_damage_never_panics() {
    let mut random = fastrand::Rng::with_seed(7);
    for name in ["claude-extra", "codex-extra"] {
        for _ in 0..20 {
            let mut bytes = sample_text(name).into_bytes();
            for _ in 0..30 {
                let at = random.usize(bytes.len() / 2..bytes.len());
                bytes[at] = *random.choice(b"\"\\{}[]\n\xff0u").unwrap();
            }
            assert!(draft_bytes(bytes).unwrap().brief.provenance.unreadable > 0);
        }
    }
}
