//! Sending an approved draft.

use std::path::PathBuf;

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Hash, MessageId, Who,
    brief::{Brief, Head},
    message::{BRIEF_PART, Message},
    thread::{Act, Delivery, Work},
    trust::Standing,
};

use super::{
    Drafts,
    audience::{Audience, Several, addresses, label},
    checks::{CheckRows, Checks},
    rows::{Draft, DraftRows},
};
use crate::{
    delivery::{Carried, Cleared, Content, Gate, Offering, OutFile, Outgoing, Post, Undelivered},
    error::{HandoffError, OnwardError, Result},
    handoffs::threads::{Say, Status, Threads},
    ledger::{Arrivals, Handoff, Handoffs, Route, title},
    os::{blocking::Blocking, files},
    people::{Names, Person},
    store::{Blob, Db, Store},
};

/// What a draft sends.
struct Approved {
    brief: Brief,
    blobs: Vec<Blob>,
    cleared: Cleared,
    /// The recipients, if it is an offer to several.
    several: Vec<Address>,
}

impl Drafts {
    /// Hands `brief` to `to` with no preview: the caller vouches that its user approved this text.
    /// It still passes the secret check. Once this returns, the handoff is in the outbox at least.
    pub async fn hand_off(&self, to: &str, brief: Brief) -> Result<Status> {
        self.hand_off_with(to, brief, Vec::new()).await
    }

    /// The same with attachments.
    pub(crate) async fn hand_off_with(
        &self,
        to: &str,
        brief: Brief,
        blobs: Vec<Blob>,
    ) -> Result<Status> {
        let text = brief.to_text(&Head::default());
        self.hand_over(self.audience(to), (brief, text), blobs, Vec::new()).await
    }

    /// The same with these other parts, for work in these `folders`. Nobody is looked up for a brief
    /// that the check refuses. A person is asked about `text`, which must hold every word of the brief
    /// that its recipient does not have already.
    pub(in crate::handoffs) async fn hand_over(
        &self,
        to: impl Future<Output = Result<Audience>>,
        (brief, text): (Brief, String),
        blobs: Vec<Blob>,
        folders: Vec<PathBuf>,
    ) -> Result<Status> {
        let checked = self.store.blocking(move |store| {
            let files = blobs.iter().map(Carried::of).collect();
            let content = Content { brief: Some(&brief), files, ..Content::default() };
            Ok((Gate::new(store, &folders)?.pass(content)?, brief, blobs))
        });
        let (cleared, brief, blobs) = checked.await?;
        let Audience { to, several, .. } = to.await?;
        let recipient = to.clone();
        let named = self.store.read_async(move |db| {
            let name = unblocked(db, &recipient)?.short_label();
            let several = Several::of(db, &several)?.recipients;
            let each = Vec::from_iter(several.iter().map(|it| it.person.label()));
            Ok((if each.is_empty() { name } else { each.join(", ") }, addresses(&several)))
        });
        let (whom, several) = named.await?;
        self.check_route(&to, &several).await?;
        let id = self.store.blocking(move |store| {
            store.consent(&format!("hand this to {whom}:\n{text}"))?;
            let to = label(&to, several.len());
            let offer = offer(store, to, MessageId::random(), &brief, blobs)?;
            store.write(|db| commit(db, &offer, &several, &cleared, true)).map(|()| offer.id)
        });
        Threads::of(&self.courier).dispatch(id.await?).await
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
        let draft = self.blocking(move |drafts| drafts.get(&id)).await?;
        let draft = self.readdressed(draft).await?;
        if !online {
            fits_a_file(&draft)?;
        }
        let Draft { id, result_of, .. } = draft;
        // Each step holds the lock itself, since a step goes on even if this future is dropped.
        let sending = files::lock_async(&self.store.home, &format!("draft-{id}")).await?;
        let checked = self.blocking(move |drafts| {
            let (draft, out) = (drafts.get(&id)?, out.map(OutFile::new).transpose()?);
            let content = (!draft.sent).then(|| drafts.approved(&draft, approved)).transpose()?;
            Ok((draft, out, content, sending))
        });
        let (draft, out, content, sending) = checked.await?;
        if content.is_some() && online {
            self.check_way(&draft).await?;
        }
        let id = result_of.unwrap_or(HandoffId::of(self.store.address(), draft.message));
        let committed = self.blocking(move |drafts| {
            let (_sending, Some(Approved { brief, blobs, cleared, several })) = (sending, content)
            else {
                return drafts.store.write(|db| if online { db.resend(id) } else { Ok(()) });
            };
            let folders = drafts.making(&draft).folders;
            let close = |db: &Db| {
                db.change_checks(&draft, |checks| *checks = Checks::default())?;
                db.mark_sent(&draft, &folders)
            };
            if result_of.is_some() {
                let say = Say::new(Act::Done, &brief.task);
                Threads::of(&drafts.courier).commit(
                    id,
                    &say,
                    draft.message,
                    blobs,
                    &cleared,
                    close,
                )?;
            } else {
                let to = label(&draft.to, several.len());
                let offer = offer(&drafts.store, to, draft.message, &brief, blobs)?;
                drafts.store.write(|db| {
                    // Its person may send what a session has drafted.
                    db.follow(offer.id, Some(&brief.provenance.session))?;
                    close(db).and(commit(db, &offer, &several, &cleared, online))
                })?;
            }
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
            threads.progress(id)
        })
        .await
    }

    /// Fails if the draft `id` could not be sent into a file, so that nobody is asked to approve that.
    pub async fn check_file(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        let draft = self.blocking(move |drafts| drafts.get(&id)).await?;
        fits_a_file(&self.readdressed(draft).await?)
    }

    /// Fails if nothing could carry `draft`. A result can wait until the other side's node calls.
    pub(super) async fn check_way(&self, draft: &Draft) -> Result<()> {
        match draft.result_of {
            Some(_) => Ok(()),
            None => self.check_route(&draft.to, &draft.several).await,
        }
    }

    /// The brief and parts of a draft that passes the check and is what was approved.
    fn approved(&self, draft: &Draft, approved: Option<Hash>) -> Result<Approved> {
        let (preview, seen, _) = self.inspect(draft)?;
        preview.refuse_secrets()?;
        if approved != Some(preview.approval) {
            let (to, previewed) = (draft.purpose(), approved.is_some());
            return Err(HandoffError::NotApproved { draft: draft.id.clone(), to, previewed }.into());
        }
        let (title, path) = (preview.brief.title(), preview.path.display());
        self.store
            .consent(&format!("send {title:?} to {}, with the text in {path}", preview.listed()))?;
        let parts = preview.parts.into_iter().zip(self.parts(draft));
        let blobs = parts.map(|(part, (_, path))| self.store.blob_linked(part, &path));
        let (blobs, several) = (blobs.collect::<Result<_>>()?, addresses(&preview.recipients));
        Ok(Approved { brief: preview.brief, blobs, cleared: seen.cleared()?, several })
    }
}

fn fits_a_file(draft: &Draft) -> Result<()> {
    if !draft.several.is_empty() {
        let (draft, to) = (draft.id.clone(), draft.to.clone().into());
        return Err(HandoffError::SeveralToFile { draft, to }.into());
    }
    draft.result_of.map_or(Ok(()), |id| Err(OnwardError::ResultToFile(id).into()))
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
fn commit(
    db: &Db,
    offer: &Handoff,
    several: &[Address],
    cleared: &Cleared,
    online: bool,
) -> Result<()> {
    db.follow(offer.id, db.session.as_deref())?;
    if !several.is_empty() {
        return db.post_offer(offer, cleared.letter(outgoing(offer)), several);
    }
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
