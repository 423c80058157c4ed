//! Hands a coding session from one new node to another, with no command line:
//! `cargo run --example handoff -- [SESSION]`. The default is this project's newest session.

use std::io;

use hnode::{Act, NewDraft, Node, Say, Source, Standing, Status, Writer};

#[tokio::main]
async fn main() -> hnode::Result<()> {
    let session = std::env::args().nth(1).map_or(Source::Current, Source::Session);
    let ask = |preview: &str| {
        println!("{preview}\nSend exactly this? [y/N]");
        io::stdin().lines().next().is_some_and(|line| line.is_ok_and(|line| line.trim() == "y"))
    };
    match hand_over(session, ask).await? {
        Some(status) => println!("The handoff is {} and {}.", status.delivery, status.work),
        None => println!("Nothing was sent."),
    }
    Ok(())
}

/// Returns how the handoff stands for its sender in the end, if the user `approves` its preview.
async fn hand_over(session: Source, approves: fn(&str) -> bool) -> hnode::Result<Option<Status>> {
    let folder = tempfile::tempdir()?;
    let sender = Node::open(folder.path().join("sender"))?;
    let recipient = Node::open(folder.path().join("recipient"))?;

    // With no relay, the recipient listens, and the sender is told where.
    let server = recipient.listen(Some(&"127.0.0.1:0".parse()?)).await?;
    sender.contact("reviewer", &recipient.address().to_string(), Some(&server.local())).await?;
    tokio::spawn(server.run());

    // Draft, preview, approve and send. `Writer::None` shows the session to no model.
    let mut new = NewDraft::new("reviewer", "Add expiry dates to the discount codes");
    (new.source, new.writer) = (session, Writer::None);
    let preview = sender.drafts().create(new).await?;
    if !approves(&preview.presented()) {
        return Ok(None);
    }
    let id = sender.drafts().send(&preview.draft, preview.approval).await?.id.to_string();

    // A stranger's handoff is held until the owner lets its sender in. Check the address with its
    // owner first: anyone can ask.
    for request in recipient.requests()?.iter().filter(|it| it.address == sender.address()) {
        recipient.trust(&request.address.to_string(), Standing::Contact).await?;
    }

    // List, read and ask. The brief is its sender's text, so it is printed as data.
    for handoff in recipient.inbox(10, 0)?.items {
        let shown = recipient.show(&handoff.id.to_string()).await?;
        println!("{}", shown.fenced(&shown.brief.page(&shown.head)));
    }
    recipient.say(&id, Say::new(Act::Question, "Can two codes be stacked?")).await?;

    // Collect the question, and answer it.
    sender.sync().await?;
    for question in sender.status(&id)?.events.iter().filter(|event| event.open) {
        println!("The reviewer asks: {:?}", question.text);
        sender.say(&id, Say::new(Act::Answer, "No, one code an order")).await?;
    }

    recipient.say(&id, Say::new(Act::Done, "Expiry dates are in")).await?;
    sender.sync().await?;
    sender.status(&id).map(Some)
}

#[tokio::test]
async fn an_approved_session_is_read_discussed_and_done() {
    use hnode::{Delivery, Work};
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, hnode_sessions::SAMPLE).unwrap();
    let session = || Source::Session(file.path().display().to_string());
    assert!(hand_over(session(), |_| false).await.unwrap().is_none());
    let status = hand_over(session(), |text| text.contains("\n# Excerpt")).await.unwrap().unwrap();
    assert_eq!((status.delivery, status.work), (Delivery::Read, Work::Done));
    let acts: Vec<_> = status.events.iter().map(|event| (event.kind, event.open)).collect();
    assert_eq!(acts, [Act::Question, Act::Answer, Act::Done].map(|act| (act, false)));
}
