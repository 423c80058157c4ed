//! Standing approvals to send a repository's snapshots to a contact.

mod message;
mod rows;

use std::path::{Path, PathBuf};

use hnode_protocol::{
    HandoffId,
    brief::Brief,
    message::{BRIEF_PART, Message},
    trust::Standing,
};
use hnode_sessions::{Homes, Session};

use self::message::{ABOUT_PART, About, outline};
use super::{
    Continuity,
    agents::{has_ended, last_active},
    filing::{AUTOMATIC_LIFE, OwnWork, Shelf},
    snapshot::{Snapshot, Workspace},
};
use crate::{
    delivery::{Carried, Content, Gate, Outgoing, Pick},
    error::{Result, SnapshotError, Warning},
    os::blocking::Blocking,
    people::{Names, People, Person},
    store::Store,
    text,
    trust::Standings,
};

pub use self::rows::Share;
pub(crate) use self::{
    message::read_shared,
    rows::{ShareRows, SharedSession},
};

/// What came of starting a share.
pub struct Sharing {
    pub to: Person,
    /// Whether there was a session to send at once.
    pub sent: bool,
    /// It is still in the outbox.
    pub queued: bool,
    pub warnings: Vec<Warning>,
}

impl Continuity {
    /// Approves sending the snapshots of the repository around `cwd` to a contact, and sends its
    /// newest session. Only with `full` do they hold what the user and the agent said.
    pub async fn share(&self, who: &str, full: bool, cwd: &Path) -> Result<Sharing> {
        let (who, dir) = (who.to_owned(), cwd.to_owned());
        let mut sharing = self.blocking(move |it| it.begin_share(&who, full, &dir)).await?;
        sharing.warnings.extend(self.flush_shares(cwd.into()).await?);
        let to = sharing.to.address.clone();
        sharing.queued = self.store.read_async(move |db| db.is_share_queued(&to)).await?;
        Ok(sharing)
    }

    fn begin_share(&self, who: &str, full: bool, cwd: &Path) -> Result<Sharing> {
        let (address, workspace) =
            (People::of(&self.courier).full_address(who)?, Workspace::at(cwd));
        if workspace.repository.is_none() {
            return Err(SnapshotError::ShareNeedsRepository(workspace.root).into());
        }
        let what = if full { "whole snapshots" } else { "outlines of snapshots" };
        self.store.consent(&format!(
            "send {what} of {} to {address} from now on, with no preview",
            workspace.root.display()
        ))?;
        let to = self.store.write(|db| {
            if db.decision(address)? != Standing::Contact {
                return Err(
                    SnapshotError::ShareNeedsContact { typed: text::line(who), address }.into()
                );
            }
            db.share(&Workspace::place(cwd), &Share { address, full })?;
            db.person(&address.into())
        })?;
        let first = Homes::from_env().newest(&workspace.root).map(|session| {
            let ended = self.store.read(|db| has_ended(db, &session))?;
            self.file_own(
                OwnWork { ended, ..self.own_work(session)? },
                Shelf::Automatic,
                None,
                &workspace,
            )
        });
        let (sent, warnings) = match first {
            Some(Ok(saved)) => (true, saved.warnings),
            None => (false, Vec::new()),
            Some(Err(error)) => {
                (false, vec![Warning::Note(format!("the newest session was not sent: {error}"))])
            }
        };
        Ok(Sharing { to, sent, queued: false, warnings })
    }

    /// Ends a share, and says whether there was one. What has left cannot be called back.
    pub fn unshare(&self, who: &str, cwd: &Path) -> Result<bool> {
        let address = People::of(&self.courier).full_address(who)?;
        let ended = self.store.write(|db| db.unshare(&Workspace::place(cwd), address))?;
        free_shared(&self.store).map(|()| ended)
    }

    /// Whom the repository around `cwd` is shared with.
    pub fn shares(&self, cwd: &Path) -> Result<Vec<Share>> {
        self.store.read(|db| db.shares(&Workspace::place(cwd)))
    }

    /// Puts the owner's own `snapshot` of `work` in the outbox of each share of `workspace`.
    pub(super) fn queue_shares(
        &self,
        snapshot: &Snapshot,
        work: &str,
        session: Option<&Session>,
        ended: bool,
        workspace: &Workspace,
    ) -> Result<()> {
        // The approval covers this repository's sessions, not another's that was saved from here.
        let place = Workspace::place(&workspace.root);
        let covered =
            session.is_none_or(|session| Workspace::place(Path::new(&session.cwd)) == place);
        let shares = self.shares(&workspace.root)?;
        if shares.is_empty() || !covered {
            return Ok(());
        }
        let folders =
            [workspace.root.clone()].into_iter().chain(session.map(|it| (&it.cwd).into()));
        let gate = Gate::new(&self.store, &Vec::from_iter(folders))?;
        let mut checkout = snapshot.manifest.origin.checkout.clone();
        checkout.uncommitted.retain(|path, _| gate.secrets.scan("", path).is_empty());
        let about = serde_json::to_string(&About {
            repository: workspace.shared_keys(),
            session: work.into(),
            made_ms: snapshot.manifest.created_ms,
            active: session.map_or(self.store.now(), last_active),
            ended,
            checkout,
        })?;
        for share in shares {
            let mut brief = if share.full {
                Brief { review: Vec::new(), ..snapshot.brief.clone() }
            } else {
                outline(&snapshot.brief)
            };
            // Nobody previews this, so whatever the setting `redact` says, it is redacted and checked.
            gate.secrets.redact_brief(&mut brief);
            let about = self.store.blob(ABOUT_PART, about.as_bytes())?;
            let files = vec![Carried::of(&about)];
            let cleared =
                gate.pass(Content { brief: Some(&brief), files, ..Content::default() })?;
            let mut message = Outgoing::new(share.address, &Message::Snapshot, self.store.now());
            message.expires = message.time + AUTOMATIC_LIFE.as_secs();
            let blobs = vec![self.store.blob(BRIEF_PART, &brief.to_bytes()?)?, about];
            self.store.keep_blobs(HandoffId::of(self.store.address(), message.message), blobs)?;
            let letter = cleared.letter(message);
            self.store.write(|db| db.enqueue_shared(&place, &share, work, &letter))?;
        }
        free_shared(&self.store)
    }

    /// Tries the outbox if the repository around `cwd` is shared, and returns why anything stays.
    pub(super) async fn flush_shares(&self, cwd: PathBuf) -> Result<Vec<Warning>> {
        if self.blocking(move |it| it.shares(&cwd)).await?.is_empty() {
            Ok(Vec::new())
        } else {
            self.courier.flush(Pick::Eager).await
        }
    }
}

/// Frees the parts of the shared snapshots that have left the outbox.
pub(super) fn free_shared(store: &Store) -> Result<()> {
    for (message, parts) in store.write(|db| db.reap_shared())? {
        store.drop_blobs(HandoffId::of(store.address(), message), &parts);
    }
    Ok(())
}
