//! Sending an approved draft.

use std::path::PathBuf;

use hnode_protocol::{
    HandoffId, Hash, MessageId, Who,
    brief::Brief,
    message::{BRIEF_PART, Message},
    thread::{Delivery, Work},
    trust::Standing,
};

use super::{
    Drafts,
    checks::{CheckRows, Checks},
    rows::{Draft, DraftRows},
};
use crate::{
    delivery::{Cleared, Content, Gate, OutFile, Outgoing, Post, Undelivered},
    error::{HandoffError, Result},
    handoffs::threads::{Status, Threads},
    ledger::{Handoff, Handoffs, Route, title},
    os::{blocking::Blocking, files},
    people::{Names, People, Person},
    store::{Blob, Db, Store},
};

impl Drafts {
    /// Hands `brief` to `to` with no preview: the caller vouches that its user approved this text.
    /// It still passes the secret check. Once this returns, the handoff is in the outbox at least.
    pub async fn hand_off(&self, to: &str, brief: Brief) -> Result<Status> {
        let checked = self.store.blocking(move |store| {
            let content = Content { brief: Some(&brief), ..Content::default() };
            Ok((Gate::new(store, &[])?.pass(content)?, brief))
        });
        let (cleared, brief) = checked.await?;
        let to = People::of(&self.courier).resolve(to).await?;
        let recipient = to.clone();
        self.store.read_async(move |db| unblocked(db, &recipient)).await?;
        self.courier.check_route(&to).await?;
        let id = self.store.blocking(move |store| {
            store.consent(&format!("hand {:?} to {to}", brief.title()))?;
            let offer = offer(store, to, MessageId::random(), &brief, Vec::new())?;
            store.write(|db| commit(db, &offer, &cleared, true)).map(|()| offer.id)
        });
        Threads::of(&self.courier).dispatch(id.await?).await
    }

    /// The draft `id`, if `who` is the one that it was made for.
    pub async fn made_for(&self, who: &str, id: &str) -> Result<Draft> {
        let id = id.to_owned();
        let draft = self.blocking(move |drafts| drafts.get(&id)).await?;
        if People::of(&self.courier).resolve(who).await? == draft.to {
            return Ok(draft);
        }
        Err(HandoffError::WrongRecipient {
            draft: draft.id,
            to: draft.to.into(),
            typed: who.into(),
        }
        .into())
    }

    /// Sends a draft if it is still exactly what the preview `approved` showed: into the file
    /// `out`, or else over the network. Sending it again makes no second handoff, and puts
    /// one that was not delivered back on its way.
    pub async fn send(
        &self,
        id: &str,
        approved: Option<Hash>,
        out: Option<PathBuf>,
    ) -> Result<Status> {
        let (id, online) = (id.to_owned(), out.is_none());
        let id = self.blocking(move |drafts| drafts.get(&id)).await?.id;
        // Each step holds the lock itself, since a step goes on even if this future is dropped.
        let sending = files::lock_async(&self.store.home, &format!("draft-{id}")).await?;
        let checked = self.blocking(move |drafts| {
            let (draft, out) = (drafts.get(&id)?, out.map(OutFile::new).transpose()?);
            let content = (!draft.sent).then(|| drafts.approved(&draft, approved)).transpose()?;
            Ok((draft, out, content, sending))
        });
        let (draft, out, content, sending) = checked.await?;
        if content.is_some() && online {
            self.courier.check_route(&draft.to).await?;
        }
        let id = HandoffId::of(self.store.address(), draft.message);
        let committed = self.blocking(move |drafts| {
            let (_sending, Some((brief, blobs, cleared))) = (sending, content) else {
                return drafts.store.write(|db| if online { db.resend(id) } else { Ok(()) });
            };
            let offer = offer(&drafts.store, draft.to.clone(), draft.message, &brief, blobs)?;
            let folders = drafts.making(&draft).folders;
            drafts.store.write(|db| {
                db.change_checks(&draft, |checks| *checks = Checks::default())?;
                db.mark_sent(&draft, &folders).and(commit(db, &offer, &cleared, online))
            })?;
            drafts.store.log_failure(files::remove(&drafts.folder(&draft)));
            Ok(())
        });
        committed.await?;
        let threads = Threads::of(&self.courier);
        let Some(out) = out else { return threads.dispatch(id).await };
        self.blocking(move |drafts| {
            let handoff = drafts.store.read(|db| db.find_handoff(&id.to_string()))?;
            if handoff.work == Work::Withdrawn {
                return Err(HandoffError::Withdrawn(id).into());
            }
            drafts.courier.write_file(&outgoing(&handoff), out)?;
            threads.standing(id)
        })
        .await
    }

    /// The brief and parts of a draft that passes the check and is what was approved.
    fn approved(
        &self,
        draft: &Draft,
        approved: Option<Hash>,
    ) -> Result<(Brief, Vec<Blob>, Cleared)> {
        let (preview, seen, _) = self.inspect(draft)?;
        preview.refuse_secrets()?;
        if approved != Some(preview.approval) {
            let (to, previewed) = (draft.to.clone().into(), approved.is_some());
            return Err(HandoffError::NotApproved { draft: draft.id.clone(), to, previewed }.into());
        }
        let (title, path) = (preview.brief.title(), preview.path.display());
        self.store.consent(&format!(
            "send {title:?} to {}, with the text in {path}",
            preview.to.label()
        ))?;
        let parts = preview.parts.into_iter().zip(self.parts(draft));
        let blobs = parts.map(|(part, (_, path))| self.store.blob_linked(part, &path));
        Ok((preview.brief, blobs.collect::<Result<_>>()?, seen.cleared()?))
    }
}

/// What we know of `to`, unless we have blocked it.
pub(super) fn unblocked(db: &Db, to: &Who) -> Result<Person> {
    match db.person(to)? {
        to if to.standing == Standing::Blocked => {
            Err(HandoffError::RecipientBlocked { label: to.label(), to: to.address }.into())
        }
        to => Ok(to),
    }
}

/// Stores the parts of a new handoff, which exists once it is added to the database.
pub(in crate::handoffs) fn offer(
    store: &Store,
    to: Who,
    message: MessageId,
    brief: &Brief,
    mut blobs: Vec<Blob>,
) -> Result<Handoff> {
    let (id, own) =
        (HandoffId::of(store.address(), message), to.address() == Some(store.address()));
    blobs.insert(0, store.blob(BRIEF_PART, &brief.to_bytes()?)?);
    Ok(Handoff {
        id,
        message,
        from: store.address().into(),
        to,
        title: title(brief),
        parts: store.keep_blobs(id, blobs)?,
        time: store.now(),
        route: own.then_some(Route::Direct),
        delivery: if own { Delivery::Delivered } else { Delivery::Queued },
        work: Work::Offered,
        inbound: own,
        outbound: true,
        hidden: false,
        fresh: own.into(),
    })
}

/// Files a new handoff and, if it goes `online` to someone else, puts it in the outbox.
fn commit(db: &Db, offer: &Handoff, cleared: &Cleared, online: bool) -> Result<()> {
    db.add_handoff(offer)?;
    if online && !offer.inbound { db.post(&cleared.letter(outgoing(offer))) } else { Ok(()) }
}

fn outgoing(offer: &Handoff) -> Outgoing {
    let blank = Outgoing::new(offer.to.clone(), &Message::Offer, offer.time);
    Outgoing {
        message: offer.message,
        handoff: Some(offer.id),
        parts: offer.parts.clone(),
        ..blank
    }
}
