//! What a mail that no person wrote does to a thread. It never joins it.

use hnode_protocol::{HandoffId, thread::Delivery};

use super::{
    automatic::Automatic, mail_id, outgoing::has_left, read::Mail, thread_of, threads::MailThreads,
};
use crate::{
    delivery::{Courier, intake::Seen, undelivered::Undelivered},
    error::{BadMail, Result},
    ledger::{Claims, Events, Handoff, Handoffs},
    store::Db,
};

impl Courier {
    /// Fails the delivery that a bounce is about, and returns its handoff. Any other automatic mail
    /// about a thread of ours is an error that says what it is.
    pub(super) fn take_automatic(&self, mail: &Mail) -> Result<Option<HandoffId>> {
        let Some(automatic) = &mail.automatic else { return Ok(None) };
        let Some(id) = mail.returned.iter().chain(&mail.parents).find_map(|id| thread_of(id))
        else {
            return Ok(None);
        };
        self.store.write(|db| {
            let (Some(handoff), Some(thread)) =
                (db.handoff(id)?.filter(|handoff| !handoff.hidden), db.mail_thread(id)?)
            else {
                return Ok(None);
            };
            let what = match automatic {
                Automatic::Reply => "an automatic reply".into(),
                Automatic::Delay => "a server's notice that it is still trying".into(),
                Automatic::Report => "a server's report".into(),
                Automatic::Bounce(why) => {
                    // Once is enough: by a second reading the message may have been sent again.
                    let bounce = self.unsigned_id(&mail.hash).0;
                    if db.was_seen(bounce)? {
                        return Ok(Some(id));
                    }
                    match (bounced(db, &handoff, mail)?, thread.correspondent) {
                        (Some(sent), _) if has_arrived(db, &handoff, sent)? => {
                            "a bounce of a mail that is known to have arrived".into()
                        }
                        (Some(sent), Some(to))
                            if db.bounce(&handoff, sent, &to, &format!("it bounced: {why}"))? =>
                        {
                            return db.mark_seen(bounce, u64::MAX).map(|()| Some(id));
                        }
                        _ => format!("a bounce of a mail that hnode cannot send again ({why})"),
                    }
                }
            };
            Err(BadMail::Automatic { handoff: id.short(), what }.into())
        })
    }
}

/// Takes back the failure of whatever a reply has shown to have arrived after all.
pub(super) fn unbounce(db: &Db, handoff: &Handoff) -> Result<()> {
    for row in db.undelivered(handoff.id)? {
        let sent = HandoffId::of(db.address(), row.message);
        if row.peer.address().is_none() && has_arrived(db, handoff, sent)? {
            has_left(db, row.message)?;
        }
    }
    Ok(())
}

/// The offer or the event of ours whose mail came back, if the bounce names one.
fn bounced(db: &Db, handoff: &Handoff, mail: &Mail) -> Result<Option<HandoffId>> {
    // With no copy of the mail, it is the one that the bounce replies to.
    let named = match mail.returned.as_slice() {
        [] => mail.parents.last().map(std::slice::from_ref).unwrap_or_default(),
        returned => returned,
    };
    let ours = db.thread(handoff)?.into_iter().filter(|entry| entry.author == db.address());
    let mut sent = ours.map(|entry| entry.id).chain(handoff.outbound.then_some(handoff.id));
    Ok(sent.find(|&sent| named.contains(&mail_id(handoff.id, sent))))
}

/// Whether the other side has shown that it has the offer or the event `sent`.
fn has_arrived(db: &Db, handoff: &Handoff, sent: HandoffId) -> Result<bool> {
    let thread = db.thread(handoff)?;
    let mut theirs = thread.iter().filter(|entry| entry.author != db.address());
    Ok(match thread.iter().find(|entry| entry.id == sent) {
        Some(ours) => theirs.any(|entry| entry.event.answers == Some(ours.event.counter)),
        None => {
            handoff.delivery >= Delivery::Held
                || theirs.next().is_some()
                || !db.claims(handoff.id)?.is_empty()
        }
    })
}
