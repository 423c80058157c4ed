//! The fuzz target for mails, their armor and ConnectOnion's bundles.

use hnode_core::delivery::{Mail, armor};

pub fn run(bytes: &[u8]) {
    if let Ok(mail) = Mail::parse(bytes) {
        assert!(mail.fresh_text().len() <= mail.text.len());
        mail.bundle().ok();
        mail.co_handoff().ok();
    }
    Mail::fetched(bytes).bundle().ok();
    let block = armor::wrap(bytes).unwrap().replace('\n', "\r\n> ");
    let quoted = format!("{}\n{block}", String::from_utf8_lossy(bytes));
    assert_eq!(armor::unwrap(&quoted, 1 << 20).unwrap().as_deref(), Some(bytes));
}

pub fn seeds() -> Vec<Vec<u8>> {
    let block = armor::wrap(b"bundle").unwrap();
    let head =
        "From: A <a@example.com>\r\nSubject: =?utf-8?q?=E8=AF=B4?=\r\nReferences: <hnode.1@x>\r\n";
    let html = format!("Content-Type: text/html; charset=gb18030\r\n\r\n<p>&amp;<br>{block}");
    let forward = format!("Content-Type: message/rfc822\r\n\r\n{head}{html}");
    let mixed = "Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n";
    let seeds = [
        format!("{head}\r\nYes.\n\nOn Friday, A wrote:\n> {block}"),
        format!("{head}{mixed}{html}\r\n--b\r\n{forward}\r\n--b--\r\n"),
        r#"{"format":"co-handoff/3","from":"a@example.com","n":[1.5,null],"content_hash":""}"#
            .into(),
        format!(
            "From: mailer-daemon@x\r\n{mixed}Content-Type: message/delivery-status\r\n\r\n\
             Final-Recipient: rfc822; a@x\r\nAction: failed\r\nDiagnostic-Code: smtp; 550 No\r\n\
             --b\r\n\r\n550 5.1.1 No\r\n\r\nMessage-ID: <hnode.1.2@x>\r\n--b--\r\n"
        ),
        block,
    ];
    seeds.map(String::into_bytes).into()
}
