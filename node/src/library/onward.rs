//! Code that comes back, and sending a result back.

use std::path::Path;

use hnode_core::handoffs::{Applied, Status};

use crate::Result;

impl super::Node {
    /// Puts the code that came back for a handoff of ours, or else the code of one that was received,
    /// in a new worktree of the repository around `checkout`. That checkout is not touched, and
    /// applying the same code again leaves its worktree as it is.
    pub fn apply(&self, id: &str, checkout: impl AsRef<Path>) -> Result<Applied> {
        Ok(self.0.threads().apply(id, checkout.as_ref())?)
    }

    /// Sends the result of our handoff `id` back to whoever did the work, as a follow-up whose task is
    /// `why`. There is no preview: the caller vouches that its user approved that text.
    pub async fn reopen(&self, id: &str, why: &str) -> Result<Status> {
        Ok(self.0.threads().reopen(id, why).await?)
    }
}
