//! What the mail for a message of the outbox says.

use std::fs::{self, File};

use hnode_protocol::{
    HandoffId,
    brief::{Brief, Head},
    envelope,
    message::{ATTACHMENT, BRIEF_PART, Message},
    thread::{Act, Event},
};
use lettre::message::Mailbox;

use super::{
    ID_PREFIX, MAX_CONTENT_BYTES,
    account::Account,
    mail_id,
    mime::MimeMail,
    threads::{MailThread, MailThreads},
};
use crate::{
    context::settings::Settings,
    delivery::{Courier, outbox::Outgoing, seal::Post},
    error::{At, MailError, Result, TooLarge},
    text,
};

/// Goes above the brief, which may be long. Most readers of a mail have no hnode.
const HOW_TO_ANSWER: &str = "To answer, reply to this mail. There is nothing to install.";

/// Goes below it.
const HELP: &str = "To continue with an AI: paste the text above into any assistant.\n\
                    To just reply: answer this mail as you would any other.\n\
                    If you have hnode: save this mail as a file and run `hnode open FILE`. \
                    The signed bundle in this mail is only for that.";

/// A finished mail, and the thread as it is with that mail in it.
pub(super) struct Composed {
    pub bytes: Vec<u8>,
    pub to: Mailbox,
    pub handoff: HandoffId,
    pub thread: MailThread,
}

/// Fails if `row` goes by mail, and no mail could carry it.
pub(crate) fn check_mailable(row: &Outgoing) -> Result<()> {
    if row.peer.address().is_some() {
        return Ok(());
    }
    let size: u64 = row.parts.iter().map(|part| part.size).sum();
    if size > MAX_CONTENT_BYTES {
        return Err(TooLarge::OutgoingMail { total: size, limit: MAX_CONTENT_BYTES }.into());
    }
    recipient(row).map(drop)
}

fn recipient(row: &Outgoing) -> Result<Mailbox> {
    let bad = |_| MailError::BadRecipient(row.peer.clone());
    Ok(Mailbox::new(None, row.peer.to_string().parse().map_err(bad)?))
}

impl Courier {
    pub(super) fn compose(&self, row: &Outgoing) -> Result<Composed> {
        let Settings { name, email, .. } = self.store.working_settings();
        let account = Account(email);
        let from = account.sender(&name)?;
        self.store.secrets().check(
            "`from` in config.toml",
            &format!("{} {}", from.name.as_deref().unwrap_or_default(), from.email),
        )?;
        let to = recipient(row)?;
        let owner = HandoffId::of(self.store.address(), row.message);
        let handoff = row.handoff.unwrap_or(owner);
        let (mut header, thread) =
            self.store.write(|db| Ok((db.header(row)?, db.mail_thread(handoff)?)))?;
        let mut thread = thread.unwrap_or_else(|| MailThread {
            correspondent: Some(row.peer.clone()),
            ..MailThread::default()
        });

        let mut attached = Vec::new();
        let mut brief = Brief::default();
        for part in &row.parts {
            let path = self.store.blob_path(owner, part);
            match part.name.strip_prefix(ATTACHMENT) {
                Some(name) => attached.push((name.to_owned(), fs::read(&path).at(&path)?)),
                None if part.name == BRIEF_PART => {
                    brief = Brief::parse(&fs::read(&path).at(&path)?)?
                }
                None => {}
            }
        }
        // A server may replace a mail's own id, but leaves this one, and replies repeat it.
        let mut references = vec![format!("{ID_PREFIX}{handoff}@hnode.invalid")];
        let (subject, text) = if let Some(Message::Event(event)) = row.content() {
            references.extend(thread.mails.iter().cloned());
            (format!("Re: {}", thread.subject), event_text(&event))
        } else {
            // Signed, since a forwarded mail's own sender is the forwarder.
            header.body = account.reply_address().unwrap_or_default().into_bytes();
            thread.subject = format!("[hnode] {}", brief.title());
            let sender = format!("{name} {}", self.store.address());
            let head = Head {
                from: sender.trim().into(),
                to: row.peer.to_string(),
                date: text::date(row.time),
                id: handoff.short(),
            };
            attached.extend(
                Some(brief.excerpt())
                    .filter(|excerpt| !excerpt.is_empty())
                    .map(|excerpt| ("excerpt.md".to_owned(), excerpt.into_bytes())),
            );
            (
                thread.subject.clone(),
                format!("{HOW_TO_ANSWER}\n\n{}\n\n{HELP}", brief.page(&head).trim_end()),
            )
        };
        let mut bundle = Vec::new();
        envelope::sign(
            &self.store.me,
            &header,
            |part| File::open(self.store.blob_path(owner, part)),
            &mut bundle,
        )?;
        let message_id = mail_id(handoff, owner);
        let mail = MimeMail {
            from: &from,
            to: &to,
            subject: &subject,
            message_id: &message_id,
            references: &references,
            text: &text,
            files: attached,
            bundle: &bundle,
            parts: &header.parts,
        };
        let bytes = mail.format()?;
        thread.follow(Some(&message_id));
        Ok(Composed { bytes, to, handoff, thread })
    }
}

fn event_text(event: &Event) -> String {
    let news = match event.act {
        Act::Question | Act::Answer => return event.text.clone(),
        Act::Accept => "I have taken this on.",
        Act::Decline => "I will not take this on.",
        Act::NeedReview => "This is ready for your review.",
        Act::Blocked => "I cannot go on with this.",
        Act::Done => "This is done.",
        Act::Withdraw => "I withdraw this handoff.",
    };
    format!("{news}\n\n{}", event.text).trim_end().to_owned()
}
