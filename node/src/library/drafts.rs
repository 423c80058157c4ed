//! Drafting, previewing and sending.

use hnode_core::{
    Listing,
    handoffs::{NewDraft, NewForward, NewResult, Preview, Revision, Status, UnsentDraft},
    os::blocking::Blocking,
};
use hnode_protocol::Hash;

use crate::Result;

/// The handoffs that wait for approval. They are the same ones that the command line and the page
/// show.
#[derive(Clone)]
pub struct Drafts(hnode_core::handoffs::Drafts);

impl super::Node {
    /// This node's drafts.
    pub fn drafts(&self) -> Drafts {
        Drafts(self.0.drafts())
    }
}

impl Drafts {
    /// Makes a draft and previews it. Nothing is sent.
    ///
    /// # Errors
    /// With `secret_found` the draft may be kept, to be [redacted](Drafts::redact) or edited.
    pub async fn create(&self, new: NewDraft) -> Result<Preview> {
        let (id, notes) = self.0.create(new, None, Vec::new()).await?;
        Ok(self.0.preview(&id, notes).await?)
    }

    /// Drafts a handoff that passes an earlier one on, with its thread and its signatures, and
    /// previews it. Nothing is sent.
    pub async fn forward(&self, new: NewForward) -> Result<Preview> {
        let (id, notes) = self.0.forward(new, Vec::new()).await?;
        Ok(self.0.preview(&id, notes).await?)
    }

    /// Drafts the result of a received handoff with its code, and previews it. Nothing is sent;
    /// [`Drafts::send`] then reports that handoff as done.
    pub async fn result(&self, new: NewResult) -> Result<Preview> {
        self.preview(&self.0.blocking(move |drafts| drafts.result(&new, &[])).await?).await
    }

    /// The draft whose id starts with `id`, as it would be sent now.
    pub async fn preview(&self, id: &str) -> Result<Preview> {
        Ok(self.0.preview(id, Vec::new()).await?)
    }

    /// Sends the draft `id`, if it is still exactly what the preview with this
    /// [`approval`](Preview::approval) showed. Call it once your user has read
    /// [that preview](Preview::presented) and said yes. Sending a draft again makes
    /// no second handoff.
    ///
    /// # Errors
    /// Among the [codes](crate::Error::code): `draft_changed`, `secret_found`, `no_route`, and
    /// `needs_person` if the owner has set `approval = "person"`. Nothing was sent.
    pub async fn send(&self, id: &str, approval: Hash) -> Result<Status> {
        Ok(self.0.send(id, Some(approval), None).await?)
    }

    /// The unsent drafts, newest first. A `limit` of 0 means all.
    pub fn list(&self, limit: usize, offset: usize) -> Result<Listing<UnsentDraft>> {
        Ok(self.0.list(limit, offset)?)
    }

    /// Replaces the secrets in a draft and in its copies of all that goes with it.
    pub fn redact(&self, id: &str) -> Result<()> {
        Ok(self.0.redact(id)?)
    }

    /// Takes a turn out of a draft, with all that came from it. The next preview's
    /// [`echoes`](Preview::echoes) are the lines that may still repeat it.
    pub fn strike(&self, id: &str, turn: u32) -> Result<()> {
        Ok(self.0.revise(id, None, Revision::Strike(turn))?)
    }

    /// Takes the file that the preview lists as `name` out of a draft.
    pub fn leave_out(&self, id: &str, name: &str) -> Result<()> {
        Ok(self.0.revise(id, None, Revision::Without(name.into()))?)
    }

    /// Deletes an unsent draft.
    pub fn discard(&self, id: &str) -> Result<()> {
        Ok(self.0.discard(id)?)
    }
}
