//! What a command says beside its result: news, warnings, and the next step after an error.

use serde_json::{Value, json};

use crate::{code::TOKEN, harness::*, mcp::Mcp};

#[test]
fn news_is_announced_only_if_the_thread_has_some() {
    let (_relay, a, b) = World::new().pair();
    for is_asked in [false, true] {
        let id = a.send("b", "Go on");
        if is_asked {
            a.ok(&["ask", &id, "By when?"]);
        }
        let said = b.run(&["accept", &id]).stdout;
        assert_eq!(said.contains("There is news"), is_asked, "{said}");
        assert_eq!(said.contains("Next: hnode open"), !is_asked, "{said}");
    }
}

#[test]
fn an_answer_to_no_question_is_sent_with_a_warning_that_names_its_recipient() {
    let (_relay, a, b) = World::new().pair();
    let id = a.send("b", "Go on");
    b.ok(&["ask", &id, "By when?"]);
    assert_eq!(a.ok(&["answer", &id, "Friday"])["warnings"], json!([]));
    let warnings = a.ok(&["answer", &id, "Or Monday"])["warnings"].take();
    assert!(
        text(&warnings[0])
            .starts_with("no question is open in this thread, and your answer is for b ")
    );
    let answer = json!({ "id": id, "action": "answer", "text": "Or never" });
    assert_eq!(Mcp::new(&a, Value::Null).ok("reply_handoff", answer)["warnings"], warnings);
    assert_eq!(a.ok(&["ask", &id, "Is that fine?"])["warnings"], json!([]));
    assert_eq!(b.ok(&["status", &id])["events"][2]["text"], "Or Monday");
}

#[test]
fn an_error_is_followed_by_a_step_that_fits_its_command() {
    let (relay, a, b) = World::new().pair();
    let id = a.send("b", "Go on");
    b.ok(&["done", &id, "All in"]);
    let reworded = |command| format!("hnode {command} {id:.12} \"<text>\"  # without the secret");
    let steps: [(&Peer, &str, &[&str], String); 8] = [
        (
            &a,
            "bad_join",
            &["relay", "use", &relay.join[..40]],
            "hnode relay use <join string>".into(),
        ),
        (&a, "no_session", &["send", "b", "Go on"], "hnode send b \"<task>\" --from-file ".into()),
        (&a, "no_session", &["save"], "hnode save --help".into()),
        (
            &a,
            "bad_attachment",
            &["send", "b", "Go on", "--attach", "."],
            "hnode send --help".into(),
        ),
        (&b, "secret_found", &["ask", &id, TOKEN], reworded("ask")),
        (&b, "secret_found", &["answer", &id, TOKEN], reworded("answer")),
        (&b, "secret_found", &["done", &id, TOKEN], reworded("done")),
        (&a, "secret_found", &["reopen", &id, TOKEN], reworded("reopen")),
    ];
    for (peer, code, command, step) in steps {
        let refused = peer.fails(code, command);
        assert!(text(&refused["next"]).starts_with(&step), "{refused}");
    }
}

#[test]
fn attachments_that_no_message_could_hold_are_refused_with_the_true_limit() {
    let a = World::new().peer("a");
    let large = std::fs::File::create(a.path("large")).unwrap();
    large.set_len(hnode_protocol::limits::MAX_CONTENT + 1).unwrap();
    let refused = a.fails("too_large", &["send", &a.address, "Go on", "--attach", "large"]);
    assert!(text(&refused["error"]["message"]).ends_with("at most 252 MiB"), "{refused}");
}
