//! Mail as files and through a command. The interop suite has the real servers.

use std::fs;

use data_encoding::BASE64_MIME;
use mail_parser::MessageParser;
use serde_json::{Value, json};

use crate::harness::{Peer, World, text};

const TO: &str = "reader@example.com";
const DAEMON: &str = "mailer-daemon@example.com";
const TASK: &str = "Finish the 折扣码";

/// Hands `task` to [`TO`] as an `.eml` file, and returns the id and the mail.
fn mailed(a: &Peer, task: &str) -> (String, String) {
    let id = a.ok(&["send", TO, "--draft", &a.draft(TO, task, &[]), "--yes", "--out", "out.eml"]);
    (text(&id["id"]), fs::read_to_string(a.dir.join("out.eml")).unwrap())
}

fn open(b: &Peer, saved: impl AsRef<[u8]>) -> Value {
    let opened = b.ok(&["open", &b.write("saved.eml", saved), "--agent", "none"]);
    b.ok(&["show", &text(&opened["id"])])
}

fn body(mail: &str) -> String {
    MessageParser::default().parse(mail).unwrap().body_text(0).unwrap().replace("\r\n", "\n")
}

#[test]
fn a_mail_opens_verified_however_it_was_passed_on() {
    let world = World::new();
    let a = world.peer("a");
    let (id, mail) = mailed(&a, TASK);
    let (plain, parsed) = (body(&mail), MessageParser::default().parse(&mail).unwrap());
    let forward = |kind: &str, content: &[u8]| {
        let head = "From: other@example.com\r\nSubject: Fwd\r\nContent-Transfer-Encoding: base64";
        format!("{head}\r\nContent-Type: {kind}\r\n\r\n{}", BASE64_MIME.encode(content))
    };
    let block = plain.find("-----BEGIN").unwrap();
    let (page, lines) = (&plain[..block], plain[block..].lines());
    let narrow = lines.map(|line| match line.split_at_checked(40) {
        Some((start, end)) => format!("{start}\n{end} "),
        None => line.replace(" HNODE ", "\nHNODE\u{a0}"),
    });
    let attached = "From: other@example.com\r\nSubject: Fwd\r\nContent-Type: multipart/mixed; boundary=x\r\n\r\n\
                    --x\r\n\r\nSee below.\r\n--x\r\nContent-Type: message/rfc822\r\n\r\n";
    let html = parsed.body_html(0).unwrap();
    let forms: [Vec<u8>; 9] = [
        mail.replace("\r\n", "\n").into(),
        format!("\u{feff}{mail}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("{attached}{mail}\r\n--x--\r\n").into(),
        forward("text/plain", format!("Look:\n>> {}", plain.replace('\n', "\n>> ")).as_bytes())
            .into(),
        forward("text/html; charset=utf-8", html.as_bytes()).into(),
        forward("text/plain; charset=gb18030", &encoding_rs::GB18030.encode(&plain).0).into(),
        format!("{page}{}", narrow.collect::<Vec<_>>().join("\n")).into(),
        html.as_bytes().into(),
        plain.replace("Finish the", "Delete the").into(),
    ];
    for (number, form) in forms.iter().enumerate() {
        let shown = open(&world.peer(&format!("b{number}")), form);
        let found = json!([shown["id"], shown["from"], shown["verified"], shown["brief"]["task"]]);
        assert_eq!(found, json!([id, a.address, true, TASK]), "{number}");
    }

    let b = world.peer("b");
    let line = plain[block..].lines().nth(2).unwrap();
    for damaged in [
        plain.replace(line, ""),
        plain.replace(line, &line.to_lowercase()),
        plain[..block + 99].into(),
    ] {
        let refused = b.exits(1, &["open", &b.write("damaged.txt", damaged)]);
        assert!(
            ["damaged", "bad_envelope"].contains(&&*text(&refused["error"]["code"])),
            "{refused}"
        );
    }
    assert!(b.inbox().is_empty());
}

#[test]
fn a_mail_or_a_text_with_no_bundle_opens_as_unverified() {
    let world = World::new();
    let (a, b) = (world.peer("a"), world.peer("b"));
    b.ok(&["trust", "add", &a.address]);
    let mail = format!(
        "From: {}@example.com\nSubject: Mend it\nMessage-ID: <1@x>\n\nThe cache leaks.\n",
        &a.address[2..]
    );
    for saved in [mail.as_str(), &format!("# Mend it\nFrom: {}\n\nThe cache leaks.\n", a.address)] {
        let shown = open(&b, saved);
        assert_eq!(json!([shown["verified"], shown["brief"]["task"]]), json!([false, "Mend it"]));
        assert!(b.run(&["show", &text(&shown["id"])]).stdout.contains("unverified"));
    }
    let opened = b.ok(&["open", &b.write("mail.eml", mail), "--agent", "none"]);
    let again = open(&b, fs::read(text(&opened["dir"]) + "/bundle.json").unwrap());
    assert_eq!(json!([again["verified"], again["brief"]["task"]]), json!([false, "Mend it"]));
    b.fails("empty", &["open", &b.write("empty.txt", "\n")]);
}

#[test]
fn accepting_a_mail_shows_the_sender_a_claim_and_grants_nothing() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (a, b) = (world.member("a", &relay), world.peer("b"));
    let (id, mail) = mailed(&a, TASK);
    open(&b, mail);
    let status = a.ok(&["status", &id]);
    assert_eq!(
        json!([status["work"], status["claims"][0]["from"]["address"]]),
        json!(["offered", b.address])
    );
    assert!(a.run(&["status", &id]).stdout.contains(&format!("hnode trust add {}", b.address)));
    assert_eq!(a.ok(&["trust", "list"])["peers"], json!([]));
    a.ok(&["trust", "add", &b.address]);
    assert_eq!(a.ok(&["status", &id])["work"], "in_progress");
}

#[test]
fn no_text_adds_a_header_and_no_mail_holds_an_invite() {
    let a = World::new().peer("a");
    a.write("node/config.toml", "name = \"A\\r\\nBcc: spy@example.com\"\n");
    let (_, mail) = mailed(&a, "Go on\r\nBcc: spy@example.com\u{2028}Cc: spy@example.com");
    let parsed = MessageParser::default().parse(&mail).unwrap();
    assert!(parsed.bcc().is_none() && parsed.cc().is_none());
    a.exits(
        1,
        &["send", "a@example.com\nBcc: spy@example.com", "Go on", "--from-file", "notes.md"],
    );

    let code = text(&a.ok(&["invite", "--direct", "127.0.0.1:1"])["code"]);
    a.fails("secret_found", &["send", TO, &format!("Join by {code}"), "--from-file", "notes.md"]);
}

#[test]
fn a_sendmail_command_carries_it_and_with_none_a_file_is_left() {
    let a = World::new().peer("a");
    let sent = a.run(&["send", TO, "--draft", &a.draft(TO, TASK, &[]), "--yes"]);
    let file = a.home.join("mail").read_dir().unwrap().next().unwrap().unwrap().path();
    assert!(sent.stdout.contains(file.to_str().unwrap()), "{sent:?}");

    a.write("node/config.toml", "[email]\nfrom = \"a@example.com\"\nsendmail = \"sendmail\"\n");
    a.script("sendmail", "cat > /dev/null; exit 75");
    let draft = a.draft(TO, TASK, &[]);
    assert_eq!(a.exits(75, &["send", TO, "--draft", &draft, "--yes"])["delivery"], "queued");
    a.script("sendmail", "echo \"$@\" > arguments; cat > posted");
    assert_eq!(a.ok(&["send", TO, "--draft", &draft, "--yes"])["delivery"], "stored");
    let [arguments, posted] =
        ["arguments", "posted"].map(|name| fs::read_to_string(a.dir.join(name)).unwrap());
    assert!(arguments.trim_end().ends_with(&format!("-- {TO}")) && body(&posted).contains(TASK));

    a.write("node/config.toml", "[email]\npassword = \"hunter2\"\n");
    assert!(!a.fails("bad_config", &["id"]).to_string().contains("hunter2"));
}

#[test]
fn a_large_file_travels_once_and_is_found_by_its_hash() {
    let world = World::new();
    let (a, mut rng) = (world.peer("a"), fastrand::Rng::with_seed(1));
    let big: Vec<u8> = (0..1 << 20).map(|_| rng.u8(..)).collect();
    let files = [("big.bin", &big[..]), ("a.txt", b"caf\xe9\n"), ("b.txt", b"b\n"), ("none", b"")];
    let paths = files.map(|(name, bytes)| a.write(name, bytes));
    let flags: Vec<&str> = paths.iter().flat_map(|path| ["--attach", path]).collect();
    a.ok(&["send", TO, "--draft", &a.draft(TO, TASK, &flags), "--yes", "--out", "out.eml"]);
    let mail = fs::read_to_string(a.dir.join("out.eml")).unwrap();
    assert!(mail.len() < big.len() * 7 / 5, "{}", mail.len());

    let forward = "Message-ID: <1@x>\r\nContent-Type: multipart/mixed; boundary=x\r\n\r\n\
                   --x\r\nContent-Type: message/rfc822\r\n\r\n";
    let as_text = mail.replace("application/octet-stream", "text/plain; charset=utf-8");
    let forms = [
        mail.replace("\r\n", "\n"),
        mail.replace("big.bin", "renamed.dat"),
        mail.replace("base64\r\n\r\nYgo=", "7bit\r\n\r\nb\r\n"),
        format!("{forward}{as_text}\r\n--x--\r\n"),
    ];
    for (number, form) in forms.iter().enumerate() {
        assert_ne!(*form, mail);
        let b = world.peer(&format!("b{number}"));
        let opened = b.ok(&["open", &b.write("saved.eml", form), "--agent", "none"]);
        for (name, bytes) in files {
            let saved = fs::read(format!("{}/files/{name}", text(&opened["dir"]))).unwrap();
            assert!(saved == bytes, "{number} {name}");
        }
    }
    let b = world.peer("b");
    let refused = b.fails("damaged", &["open", &b.write("c.eml", mail.replace("Ygo=", "Ywo="))]);
    assert!(refused.to_string().contains("the attachment b.txt is missing"), "{refused}");
    assert!(b.inbox().is_empty());
}

/// A node whose mails pile up in the file `posted`, and a handoff that it has mailed.
fn posting() -> (Peer, String) {
    let a = World::new().peer("a");
    a.write("node/config.toml", "[email]\nfrom = \"a@example.com\"\nsendmail = \"sendmail\"\n");
    a.script("sendmail", "cat >> posted");
    let id = a.send(TO, TASK);
    (a, id)
}

/// The id of each mail that was posted.
fn posted(a: &Peer) -> Vec<String> {
    let mails = fs::read_to_string(a.dir.join("posted")).unwrap();
    mails.lines().filter_map(|line| line.strip_prefix("Message-ID: ")).map(str::to_owned).collect()
}

/// Opens a mail from `from` in reply to the mail `parent`, and returns what was printed.
fn comes_back(a: &Peer, from: &str, parent: &str, body: &str) -> Value {
    let mail = format!("From: {from}\nMIME-Version: 1.0\nIn-Reply-To: {parent}\n\n{body}\n");
    let opened = a.run(&["--json", "open", &a.write("back.eml", mail), "--agent", "none"]);
    serde_json::from_str(&opened.stdout).unwrap()
}

#[test]
fn a_bounce_fails_the_one_message_that_it_names_and_only_once() {
    let (a, id) = posting();
    a.ok(&["ask", &id, "Any news?"]);
    let question = &posted(&a)[1];
    let bounce = || comes_back(&a, DAEMON, question, "552 Full\x1b[2J");
    bounce();
    let status = a.ok(&["status", &id]);
    assert_eq!(json!([status["delivery"], status["undelivered"]]), json!(["stored", true]));
    assert!(text(&status["problem"]).ends_with("it bounced: 552 Full\\u{1b}[2J"), "{status}");
    a.ok(&["status", &id, "--resend"]);
    assert_eq!(posted(&a)[1..], [question.as_str(); 2]);
    bounce();
    assert_eq!(a.ok(&["status", &id])["undelivered"], false);

    // The owner's own reply, from a mail program, is in the thread too.
    let other = comes_back(&a, DAEMON, question, "550 No\n\nMessage-ID: <1@example.com>");
    assert!(other.to_string().contains("cannot send again (550 No)"), "{other}");
    let status = a.ok(&["status", &id]);
    assert_eq!(json!([status["undelivered"], status["events"][1]]), json!([false, null]));
}

#[test]
fn a_bounce_never_outranks_a_reply() {
    let (a, id) = posting();
    let offer = &posted(&a)[0];
    comes_back(&a, DAEMON, offer, "550 One of two addresses is unknown");
    assert_eq!(a.delivery(&id), "expired");
    comes_back(&a, TO, offer, "Which branch?");
    assert_eq!(a.delivery(&id), "stored");
    let late = comes_back(&a, DAEMON, offer, "550 Unknown");
    assert!(late.to_string().contains("known to have arrived"), "{late}");
    let status = a.ok(&["status", &id]);
    assert_eq!(json!([status["delivery"], status["undelivered"]]), json!(["stored", false]));
    assert_eq!(posted(&a).len(), 1);
}

#[test]
fn an_automatic_mail_about_no_handoff_opens_like_any_other() {
    let mail = "From: ci@example.com\nSubject: Mend it\nMessage-ID: <1@x>\nAuto-Submitted: auto-generated\n\nRed.\n";
    assert_eq!(open(&World::new().peer("a"), mail)["brief"]["task"], "Mend it");
}
