use fastrand::Rng;

use super::*;

fn head() -> Head {
    Head { from: "me".into(), to: "you".into(), date: "2026-01-02".into(), id: "4f2a".into() }
}

fn point(text: &str, turns: &[u32], inferred: bool) -> Point {
    Point { text: text.into(), turns: turns.into(), inferred }
}

fn sample() -> Brief {
    Brief {
        first_prompt: "Add a cache.\n\nUse SQLite.".into(),
        todo_done: vec!["Schema".into()],
        todo_open: vec!["Eviction".into()],
        decided: vec![point("Use SQLite.", &[1], false), point("One file", &[], true)],
        rejected: vec![point("Redis: one more server", &[1, 2], false)],
        branch: "cache".into(),
        commits: vec![Commit { sha: "9fceb02".into(), subject: "Add the schema".into() }],
        files: vec![FileEdit { path: "src/cache.rs".into(), edits: 3 }],
        commands: vec!["cargo test".into()],
        user_messages: vec!["Add a cache.\n\nUse SQLite.".into(), "No Redis".into(), "继续".into()],
        replies: vec!["The schema is in.".into(), "Agreed.".into()],
        provenance: Provenance { client: "codex".into(), session: "01ab".into(), ..<_>::default() },
        ..Brief::note("Finish the cache", "Done means the tests pass.")
    }
}

fn edited(edit: impl FnOnce(String) -> String) -> Brief {
    Brief::from_text(&edit(sample().to_text(&head()))).unwrap()
}

#[test]
fn the_text_reads_as_a_page() {
    assert_eq!(sample().to_text(&head()), include_str!("sample.md").replace("\r\n", "\n"));
}

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n", "\n", "\n\n", "\r", "\r\n", " ", "  ", "\t", "\\", "word", "说明", "\u{feff}", "\u{85}",
    "\u{2028}", "\u{a0}", "\0", "\x1b[2J", "`", "``", "```", "~~~", "-", "- ", "* ", "1. ", ">", "> ", "#", "# ",
    "## ", "## Task", "## Decided", "### Done", "# Excerpt", "# Handoff: x", "### Turn 2: user", "&",
    "&#", "13;", "&#10;", "&#38;", "&amp;", " (turn 3)", " (inferred)", " (turns 1, 2; inferred)", ")",
    " (2 edits)", "- Branch: `x`", "- Repository:", "From: a · To: b", " · ", "_Nothing recorded._",
    "## Appendix", "### More context", "_As in turn 1._", "_The appendix has more._",
    "_As the title says._", "Provenance: ", "not checked against the repository.", "7",
];

fn string(rng: &mut Rng) -> String {
    (0..rng.usize(..6)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

fn random(rng: &mut Rng) -> Brief {
    fn some<T>(rng: &mut Rng, item: impl Fn(&mut Rng) -> T) -> Vec<T> {
        (0..rng.usize(..3)).map(|_| item(rng)).collect()
    }
    let mut brief = Brief::default();
    let b = &mut brief;
    #[rustfmt::skip]
    let lists = [
        &mut b.corrections, &mut b.constraints, &mut b.todo_done, &mut b.in_progress, &mut b.todo_open,
        &mut b.verified, &mut b.context, &mut b.next_steps, &mut b.commands, &mut b.review,
        &mut b.user_messages, &mut b.replies,
    ];
    for list in lists {
        *list = some(rng, |_| String::new());
    }
    for points in [&mut b.decided, &mut b.rejected, &mut b.open_questions] {
        *points = some(rng, |rng| point("", &some(rng, |rng| rng.u32(..9)), rng.bool()));
    }
    b.commits = some(rng, |_| Commit::default());
    b.files = some(rng, |rng| FileEdit { path: String::new(), edits: rng.u32(..3) });
    b.provenance.stopped_midway = rng.bool();
    b.provenance.unreadable = rng.u64(..3);
    for (_, text) in brief.texts_mut() {
        *text = string(rng);
    }
    brief
}

#[test]
fn any_brief_survives_its_text() {
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let brief = random(&mut rng);
        let text = brief.to_text(&Head { from: string(&mut rng), to: string(&mut rng), ..head() });
        assert_eq!(Brief::from_text(&text).unwrap(), brief, "seed {seed}:\n{text}");
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(Brief::from_text(&windows).unwrap(), brief, "seed {seed}");
    }
}

#[test]
fn stripping_trailing_spaces_changes_only_spaces() {
    let shape = |brief: &Brief| -> Vec<_> {
        let texts = brief.texts().into_iter();
        texts.map(|(place, text)| (place, text.replace([' ', '\t'], ""))).collect()
    };
    for seed in 0..500 {
        let mut brief = random(&mut Rng::with_seed(seed));
        // Without its spaces, "(turn 3) " would rightly be read as a citation.
        for points in [&mut brief.decided, &mut brief.rejected, &mut brief.open_questions] {
            points.iter_mut().for_each(|point| point.text.push('.'));
        }
        let text = brief.to_text(&head());
        let stripped: Vec<_> = text.lines().map(|l| l.trim_end_matches([' ', '\t'])).collect();
        let read = Brief::from_text(&stripped.join("\n")).unwrap();
        assert_eq!(shape(&read), shape(&brief), "seed {seed}");
    }
}

#[test]
fn text_added_anywhere_is_kept() {
    let text = sample().to_text(&head());
    let lines: Vec<_> = text.lines().collect();
    let kept = |lines: Vec<&str>| {
        let text = lines.join("\n");
        let brief = Brief::from_text(&text).unwrap();
        assert!(brief.texts().iter().any(|(_, text)| text.contains("zebra")), "{text}");
    };
    for at in 0..=lines.len() {
        for added in
            ["zebra", "- zebra", "  zebra", "> zebra", "## zebra", "# zebra", "- Branch: zebra"]
        {
            kept([&lines[..at], &[added], &lines[at..]].concat());
        }
        if let Some(line) = lines.get(at).filter(|line| !line.starts_with("From: ")) {
            kept([&lines[..at], &[format!("{line} zebra").as_str()], &lines[at + 1..]].concat());
        }
    }
}

#[test]
fn deleting_a_line_loses_no_other() {
    let text = sample().to_text(&head());
    let words =
        ["Finish", "Eviction", "One file", "9fceb02", "cache.rs", "cargo", "Agreed", "继续"];
    for gone in text.lines().filter(|line| !line.is_empty()) {
        let rest: Vec<_> = text.lines().filter(|line| *line != gone).collect();
        let json = String::from_utf8(edited(|_| rest.join("\n")).to_bytes().unwrap()).unwrap();
        for word in words {
            assert_eq!(json.contains(word), !gone.contains(word), "{word} without {gone}");
        }
    }
}

#[test]
fn a_note_at_the_very_end_goes_on_the_page() {
    let brief = edited(|text| text + "Ask before merging.");
    assert_eq!(brief.prose.task, "Done means the tests pass.\n\nAsk before merging.");
    assert_eq!(brief.user_messages, sample().user_messages);
}

#[test]
fn long_lists_go_on_in_the_appendix_and_come_back_in_order() {
    let many = |word: &str| (0..40).map(|n| format!("{word} {n}.")).collect::<Vec<_>>();
    let long = "A long request.\n".repeat(9);
    let brief = Brief {
        todo_done: many("Done"),
        todo_open: many("Open"),
        context: many("Fact").into_iter().map(|fact| fact + "\nIts source.").collect(),
        commits: many("Commit")
            .into_iter()
            .map(|subject| Commit { sha: "".into(), subject })
            .collect(),
        files: many("File").into_iter().map(|path| FileEdit { path, edits: 1 }).collect(),
        first_prompt: long.clone(),
        user_messages: vec![long],
        ..sample()
    };
    let (page, text) = (brief.page(&head()), brief.to_text(&head()));
    for (shown, later) in [
        ("Done 39.", "Done 0."),
        ("Open 0.", "Open 39."),
        ("Fact 0.", "Fact 39."),
        ("Commit 39.", "Commit 0."),
        ("File 0.", "File 39."),
    ] {
        assert!(page.contains(shown) && !page.contains(later) && text.contains(later), "{page}");
    }
    assert_eq!(text.matches("A long request.").count(), 9);
    assert_eq!(Brief::from_text(&text).unwrap(), brief);
}

#[test]
fn removing_a_turn_shifts_no_other() {
    let turn = "### Turn 2: user\n\n> No Redis\n\n### Turn 2: agent\n\n> Agreed.\n\n";
    let brief = edited(|text| text.replace(turn, ""));
    assert_eq!(brief.user_messages[1..], ["", "继续"]);
    assert_eq!(brief.rejected, sample().rejected);
}

#[test]
fn striking_a_turn_takes_its_copies_too() {
    let mut brief = sample();
    brief.strike(1);
    assert!(!brief.to_text(&head()).contains("SQLite"));
    assert_eq!(brief.user_messages[1], "No Redis");
    assert_eq!(brief.rejected, sample().rejected);
    let before = brief.clone();
    brief.strike(0);
    brief.strike(9);
    assert_eq!(brief, before);
}

#[test]
fn notes_have_headings_however_people_write_them() {
    let notes =
        |heading| Brief::from_notes("Go on", &format!("{heading}\n- Stripe, since it must  \n"));
    for heading in
        ["Rejected:", "**Rejected**", "Rejected\n--------", "##Rejected", "##\u{a0}Rejected "]
    {
        assert_eq!(notes(heading).unwrap(), notes("## Rejected").unwrap(), "{heading}");
    }
    assert_eq!(notes("## Rejected").unwrap().rejected[0].text, "Stripe, since it must");
    assert!(notes("Rejected.").unwrap().rejected.is_empty());
}

#[test]
fn plain_notes_are_a_brief() {
    let notes = "Fix the login bug\n\n- it fails on Safari\n\\\\server\\share &amp; more\n";
    let brief = Brief::from_text(notes).unwrap();
    assert_eq!(brief, Brief::note("Fix the login bug", notes));
    assert_eq!(Brief::from_text(" \n\n"), Err(BriefError::NoTask));
}

#[test]
fn markdown_notes_fill_the_sections() {
    let notes = "# Login\nSafari only.\n```sh\n## Rejected\n```\n## 2. decided:\n* Cookies (turn 2)\n\
                 1. No JWT\n\n## Links\n- a wiki\n## **Open Questions**\nWho deploys?\n";
    let brief = Brief::from_text(notes).unwrap();
    assert_eq!(brief.task, "Login");
    assert_eq!(brief.prose.task, "Safari only.\n```sh\n## Rejected\n```\n\n## Links\n- a wiki");
    assert_eq!(brief.decided, [point("Cookies", &[2], false), point("No JWT", &[], false)]);
    assert_eq!(brief.prose.open_questions, "Who deploys?");

    let given = Brief::from_notes("Mend it", notes).unwrap();
    assert_eq!(given.task, "Mend it");
    assert_eq!(given.prose.task, format!("# Login\n{}", brief.prose.task));
}

#[test]
fn a_huge_turn_number_is_only_text() {
    let brief = Brief::from_text("x\n### Turn 99999999999: user\n> y").unwrap();
    assert_eq!(brief.turns(), 0);
}

#[test]
fn json_tolerates_unknown_and_missing_fields() {
    assert_eq!(Brief::parse(&sample().to_bytes().unwrap()).unwrap(), sample());
    let brief = Brief::parse(br#"{"task":"t","later":[1],"decided":[{"text":"d","by":0}]}"#);
    assert_eq!(brief.unwrap().decided, [point("d", &[], false)]);
    assert_eq!(Brief::parse(b"{}"), Err(BriefError::NoTask));
    assert!(matches!(Brief::parse(br#"{"task":1}"#), Err(BriefError::Malformed { .. })));
}

#[test]
fn the_size_limit_is_exact() {
    let mut brief = Brief::note("t", "");
    brief.summary = "x".repeat(MAX_BYTES - brief.to_bytes().unwrap().len());
    let mut json = brief.to_bytes().unwrap();
    assert!(Brief::parse(&json).is_ok());
    brief.summary.push('x');
    json.push(b' ');
    assert_eq!(brief.to_bytes(), Err(BriefError::TooLarge { size: MAX_BYTES + 1 }));
    assert_eq!(Brief::parse(&json), Err(BriefError::TooLarge { size: MAX_BYTES + 1 }));
}

#[test]
fn a_title_is_one_short_line() {
    assert_eq!(Brief::note("Fix\tthe  cache\nand more", "").title(), "Fix the cache");
    assert_eq!(Brief::note(&"缓".repeat(200), "").title().chars().count(), TITLE_CHARS);
}
