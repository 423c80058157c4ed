//! Sending a result back. Work that is done stays done, so this is a new handoff to the same taker.

use hnode_protocol::{brief::Brief, forward::FOLLOWS, thread::Work};

use super::{Status, Threads};
use crate::{
    delivery::Undelivered,
    error::{OnwardError, Result},
    handoffs::{
        Drafts,
        onward::{CITES, Rounds},
    },
    ledger::HandoffFiles,
    os::{blocking::Blocking, files},
};

impl Threads {
    /// Sends the result of our handoff `id` back with the reason `why`, and says how the follow-up
    /// stands. Beside `why`, it holds only words of that handoff, which its recipient has already.
    /// Giving the same reason again while that follow-up goes on makes no second one.
    pub async fn reopen(&self, id: &str, why: &str) -> Result<Status> {
        let (handoff, why) = (self.find(id).await?, why.trim().to_owned());
        let id = handoff.id;
        if !handoff.outbound {
            return Err(OnwardError::NotSent(id).into());
        } else if handoff.work != Work::Done {
            return Err(OnwardError::NoResult(id, handoff.work).into());
        } else if why.is_empty() {
            return Err(OnwardError::NoReason(id).into());
        }
        let _alone = files::lock_async(&self.store.home, &format!("reopen-{}", id.short())).await?;
        let rounds = self.store.read_async(move |db| Rounds::of(db, &handoff)).await?;
        if let Some(open) = rounds.unfinished().cloned() {
            let id = open.id;
            let resent = self.store.blocking(move |store| match store.brief(&open)?.task == why {
                true => store.write(|db| db.resend(id)),
                false => Err(OnwardError::FollowUpOpen(id).into()),
            });
            resent.await?;
            return self.dispatch(id).await;
        }
        let made = self.blocking(move |threads| {
            let first = rounds.first;
            let (earlier, short) = (threads.store.brief(&first)?, id.short());
            let place = match why.contains('\n') {
                true => "that begins in the title and continues below",
                false => "in the title",
            };
            let details = format!(
                "This sends the result of handoff {short} back, for the reason {place}. The work was:\n\n> {}",
                earlier.title()
            );
            let Brief { repository, branch, start_commit, .. } = earlier;
            let mut brief = Brief { repository, branch, start_commit, ..Brief::note(&why, &details) };
            brief.prose.references = format!("{CITES}{short}.");
            let link = threads.store.blob(&format!("{FOLLOWS}{}", first.id), b"")?;
            Ok((first.to, (brief, why), link, Drafts::of(&threads.courier).folders_of(first.id)))
        });
        let (to, brief, link, folders) = made.await?;
        Drafts::of(&self.courier)
            .hand_over(async { Ok(to.into()) }, brief, vec![link], folders)
            .await
    }
}
