//! Sending an approved draft.

use std::{fs, io::Read, path::Path};

use hnode_keys::SealTo;
use hnode_protocol::{
    HandoffId, Hash, MessageId, Who,
    brief::Brief,
    envelope::MAGIC,
    message::{BRIEF_PART, Message},
    thread::{Delivery, Work},
    trust::Standing,
};

use super::{Node, status::Status};
use crate::{
    audit::Scanner,
    error::{At, Error, Result},
    store::{
        Blob, Db,
        drafts::Draft,
        files,
        handoffs::{Handoff, Route, title},
        now,
        outbox::{Outgoing, Pick},
    },
};

impl Node {
    /// Hands `brief` to `to` with no preview: the caller vouches that its user approved this text.
    /// It still passes the secret check. Once this returns, the handoff is in the outbox at least.
    pub async fn hand_off(&self, to: &str, brief: &Brief) -> Result<Status> {
        let findings = Scanner::from_env().scan_brief(brief);
        if !findings.is_empty() {
            return Err(crate::error::refusal(&findings));
        }
        let to = self.resolve(to).await?;
        self.check_sendable(&to).await?;
        self.consent(|| format!("hand {:?} to {to}", brief.title()))?;
        let offer = self.offer(to, MessageId::random(), brief, Vec::new())?;
        self.store().write(|db| self.commit_offer(db, &offer, None))?;
        self.dispatch(offer.id).await
    }

    /// The draft `id`, if `who` is the one that it was made for.
    pub(crate) async fn draft_for(&self, who: &str, id: &str) -> Result<Draft> {
        let draft = self.store().read(|db| db.draft(id))?;
        if self.resolve(who).await? == draft.to {
            return Ok(draft);
        }
        let message =
            format!("draft {} was made for {}, and goes to nobody else", draft.id, draft.to);
        Err(Error::new("wrong_recipient", message)
            .next(format!("hnode send {} \"<task>\"", crate::text::quote(who))))
    }

    /// Sends a draft if it is still exactly what the preview `approved` showed: into the file
    /// `out`, or else over the network. Sending it again makes no second handoff.
    pub(crate) async fn send(
        &self,
        id: &str,
        approved: Option<Hash>,
        out: Option<&Path>,
    ) -> Result<Status> {
        let sending = files::await_lock(self.store().home(), "drafts").await?;
        let draft = self.store().read(|db| db.draft(id))?;
        let handoff = HandoffId::of(self.address(), draft.message);
        let file = out.map(sealed_file).transpose()?;
        if !draft.sent {
            let checked = draft.clone();
            let (brief, blobs) =
                self.blocking(move |node| node.approved(&checked, approved)).await?;
            if out.is_none() {
                self.check_sendable(&draft.to).await?;
            }
            let route = out.map(|_| Route::File);
            self.blocking(move |node| {
                let offer = node.offer(draft.to.clone(), draft.message, &brief, blobs)?;
                node.store()
                    .write(|db| db.mark_sent(&draft).and(node.commit_offer(db, &offer, route)))?;
                node.store()
                    .draft_parts(&draft)
                    .try_for_each(|(_, path)| fs::remove_file(&path).at(&path))
            })
            .await?;
        }
        drop(sending);
        let Some((file, out)) = file.zip(out.map(Path::to_owned)) else {
            return self.dispatch(handoff).await;
        };
        self.blocking(move |node| node.seal_to_file(handoff, file, &out)).await?;
        self.status(&handoff.to_string())
    }

    /// Tries what waits in one thread, and says how it stands.
    pub(crate) async fn dispatch(&self, id: HandoffId) -> Result<Status> {
        self.courier.flush(Pick::Thread(id)).await?;
        let status = self.status(&id.to_string())?;
        // Someone with no standing needs a pass, so that a flood cannot block their answer.
        if status.peer.standing == Standing::Stranger
            && !status.queued
            && self.me()?.reach.is_some()
        {
            self.courier.renew().await?;
        }
        Ok(status)
    }

    /// Stores the parts of a new handoff. It exists once [`Node::commit_offer`] commits.
    pub(crate) fn offer(
        &self,
        to: Who,
        message: MessageId,
        brief: &Brief,
        mut blobs: Vec<Blob>,
    ) -> Result<Handoff> {
        let (id, own) =
            (HandoffId::of(self.address(), message), to.address() == Some(self.address()));
        blobs.insert(0, self.store().blob(BRIEF_PART, &brief.to_bytes()?)?);
        Ok(Handoff {
            id,
            message,
            from: self.address().into(),
            to,
            title: title(brief),
            parts: self.store().keep_blobs(id, blobs)?,
            time: now(),
            route: own.then_some(Route::Direct),
            delivery: if own { Delivery::Delivered } else { Delivery::Queued },
            work: Work::Offered,
            inbound: own,
            outbound: true,
            hidden: false,
            fresh: own,
        })
    }

    /// Files a new handoff and, unless it is for ourselves or goes by file, puts it in the outbox.
    pub(crate) fn commit_offer(
        &self,
        db: &Db,
        offer: &Handoff,
        route: Option<Route>,
    ) -> Result<()> {
        db.add_handoff(offer, now())?;
        if offer.inbound || route == Some(Route::File) {
            Ok(())
        } else {
            self.courier.enqueue(db, &outgoing(offer))
        }
    }

    /// Fails if nothing could carry a message to `to`.
    async fn check_sendable(&self, to: &Who) -> Result<()> {
        match to.address() {
            Some(address) => self.check_route(address).await,
            None => self.courier.config.email.sender("").map(drop),
        }
    }

    /// The brief and parts of a draft that passes the check and is what was approved.
    fn approved(&self, draft: &Draft, approved: Option<Hash>) -> Result<(Brief, Vec<Blob>)> {
        let preview = self.examine(draft)?;
        preview.refuse_secrets()?;
        if approved != Some(preview.approval) {
            let why = if approved.is_some() {
                "has changed since its preview"
            } else {
                "has not been previewed"
            };
            let error = Error::new(
                "draft_changed",
                format!("draft {} {why}, so nothing was sent", draft.id),
            );
            return Err(error.next(format!("hnode send {} --draft {}", draft.to, draft.id)));
        }
        self.consent(|| {
            let (title, path) = (preview.brief.title(), preview.path.display());
            format!("send {title:?} to {}, with the text in {path}", preview.to.label())
        })?;
        let parts = preview.parts.into_iter().zip(self.store().draft_parts(draft));
        let blobs = parts
            .map(|(part, (_, path))| self.store().blob_linked(part, &path))
            .collect::<Result<_>>()?;
        Ok((preview.brief, blobs))
    }

    fn seal_to_file(
        &self,
        id: HandoffId,
        mut file: tempfile::NamedTempFile,
        out: &Path,
    ) -> Result<()> {
        let handoff = self.store().read(|db| db.find_handoff(&id.to_string()))?;
        if handoff.work == Work::Withdrawn {
            return Err(Error::new("ended", "this handoff is withdrawn")
                .next(format!("hnode status {}", id.short())));
        }
        self.store().write(|db| db.begin(handoff.message, None))?;
        let Some(to) = handoff.to.address() else {
            return self.courier.mail_to_file(&outgoing(&handoff), out);
        };
        // Suite 1, since a file may be opened long after a card's key is gone.
        self.courier.seal(&outgoing(&handoff), SealTo::Address(to), file.as_file_mut())?;
        files::keep(file, out)?;
        self.store().write(|db| {
            db.keep_thread_open(to, now())
                .and(db.advance(id, Delivery::Stored, Some(Route::File), now()))
                .map(drop)
        })
    }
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

/// Where the envelope for `out` is written. Only an earlier envelope is ever replaced.
fn sealed_file(out: &Path) -> Result<tempfile::NamedTempFile> {
    if out.exists() {
        let mut start = Vec::new();
        let read = out.is_file()
            && fs::File::open(out)
                .at(out)?
                .take(MAGIC.len() as u64)
                .read_to_end(&mut start)
                .is_ok();
        if !read || !(start.is_empty() || start == MAGIC || start == b"X-Uns") {
            return Err(Error::new(
                "exists",
                format!(
                    "{} exists and is not a handoff that hnode wrote; give --out a new file's name",
                    out.display()
                ),
            ));
        }
    }
    files::beside(out)
}
