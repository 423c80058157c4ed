//! The fuzz targets for what comes from this machine: a text file, a hook's event, an agent's state,
//! a model's sections, and a line that is typed into a draft.

use hnode_core::{
    continuity::{Hook, snapshot::state},
    os::text_file,
    text,
};
use hnode_protocol::brief::{Brief, EditError, Head};
use hnode_sessions::writer::{self, Sections};
use serde_json::Value;

use super::{reads_back, received::NODE};

const PAGE: &str = include_str!("../../protocol/src/brief/sample.md");

pub fn text(bytes: &[u8]) {
    let read = |bytes: &[u8]| text_file::read_from(bytes, bytes.len() as u64).ok();
    let Some(said) = read(bytes) else { return };
    if !said.contains('\r') {
        let saved = format!("\u{feff}{}", said.replace('\n', "\r\n"));
        let wide = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_be_bytes));
        assert_eq!(read(&wide).as_ref(), Some(&said));
    }
    let json = text::json_line(&said.as_str().into());
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), said);
    for safe in [&*text::terminal(&said), &text::line(&said), &text::fence(&said, &said), &json] {
        assert!(!safe.contains(text::is_hidden));
    }
}

pub fn texts() -> Vec<Vec<u8>> {
    let text = "折扣码\r\n\x1b[2J \u{202e}\u{e0041}\r\n";
    vec![text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
}

/// An event is whole at its closing brace, since a client may leave the pipe open.
pub fn hook(bytes: &[u8]) {
    if let Ok(hook) = Hook::read(bytes) {
        let again = Hook::read(&[bytes, b"}{"].concat()[..]).unwrap();
        assert_eq!((again.moment(), again.session()), (hook.moment(), hook.session()));
    }
}

pub fn hooks() -> Vec<Vec<u8>> {
    let seeds = [
        r#"{"hook_event_name":"SessionStart","session_id":"1","source":"compact","cwd":"/a"}"#,
        r#"{"hook_event_name":"Stop","turn_id":"t","last_assistant_message":"\ud83d","x":[{}]}"#,
        "\u{feff}\u{feff}{\"hook_event_name\":\"stop\",\"workspace_roots\":[\"/c:/a\"]}",
    ];
    seeds.map(Vec::from).into()
}

pub fn state(bytes: &[u8]) {
    if let Ok(state) = state::parse(&String::from_utf8_lossy(bytes)) {
        let problems = NODE.with(|(node, ..)| node.continuity().state_problems(state));
        assert!(problems.iter().all(|it| !text::has_hidden(it) && !it.contains('\n')));
    }
}

pub fn states() -> Vec<Vec<u8>> {
    let seeds = [
        r#"{"goal":"Go","progress":{"done":["a"],"pending":[]},"next_steps":["b"],"schema_version":1}"#,
        r#"{"goal":"Go","key_decisions":["a"],"uncertainties":null,"a\n\u001b":0}"#,
    ];
    seeds.map(Vec::from).into()
}

/// Whatever a model claims, it cites no turn that the session lacks.
pub fn sections(bytes: &[u8]) {
    let Ok(sections) = Sections::read(&String::from_utf8_lossy(bytes), "model") else { return };
    let mut brief = Brief::from_text(PAGE).unwrap();
    writer::merge(&mut brief, sections, "model");
    let points = [&brief.decided, &brief.rejected, &brief.open_questions].into_iter().flatten();
    let mut cited = points.flat_map(|point| &point.turns);
    assert!(cited.all(|turn| (1..=brief.turns()).contains(&(*turn as usize))));
    reads_back(&brief);
}

pub fn answers() -> Vec<Vec<u8>> {
    let points = r#"[{"text":"No Redis","turns":[2,0,-1,9]},{"text":"The tests pass."}]"#;
    let answer =
        format!(r#"{{"task":"Go\n## Done","stands":"All tests pass.","rejected":{points}}}"#);
    vec![format!("```json\n{answer}\n```").into(), answer.into()]
}

/// The input is a line's number as one byte, what is typed, a zero, and the draft.
pub fn edit(bytes: &[u8]) {
    let Some((&number, rest)) = bytes.split_first() else { return };
    let (number, rest) = (usize::from(number), String::from_utf8_lossy(rest));
    let (typed, draft) = rest.split_once('\0').unwrap_or((&rest, PAGE));
    let Ok(text) = Brief::from_text(draft).map(|it| it.to_text(&Head::default())) else { return };
    let is_editable = Brief::editable_lines(&text).get(number.wrapping_sub(1)).copied();
    match Brief::edit_line(&text, number, typed) {
        Err(EditError::NoSuchLine(_)) => assert_eq!(is_editable, None),
        Err(EditError::Fixed(_)) => assert_eq!(is_editable, Some(false)),
        edited => {
            assert_eq!(is_editable, Some(true));
            edited.iter().for_each(reads_back);
        }
    }
}

pub fn edits() -> Vec<Vec<u8>> {
    let typed = ["", "Go\n## Decided\n- a (turn 1)", "> \\# 说&#13;"];
    let seed = |(line, typed)| [&[line][..], format!("{typed}\0{PAGE}").as_bytes()].concat();
    (1..=70).step_by(3).zip(typed.into_iter().cycle()).map(seed).collect()
}
