//! Standing approvals to send a repository's snapshots to a contact.

use std::path::Path;

use hnode_protocol::{
    HandoffId,
    brief::Brief,
    message::{BRIEF_PART, Message},
    trust::Standing,
};

use super::{
    Node,
    people::Person,
    snapshots::{AUTOMATIC_LIFE, Own, Shelf},
    takeover::{has_ended, last_active},
};
use crate::{
    audit::Scanner,
    error::{Error, Result},
    snapshot::{
        Snapshot, Workspace,
        shared::{ABOUT_PART, About, outline},
    },
    store::{
        now,
        outbox::{Outgoing, Pick},
        shares::Share,
    },
    text,
    transcript::{Homes, Session},
};

/// What came of starting a share.
pub(crate) struct Sharing {
    pub to: Person,
    /// Whether there was a session to send at once.
    pub sent: bool,
    /// It is still in the outbox.
    pub queued: bool,
    pub warnings: Vec<String>,
}

impl Node {
    /// Approves sending the snapshots of the repository around `cwd` to a contact, and sends its
    /// newest session. Only with `full` do they hold what the user and the agent said.
    pub(crate) async fn share(&self, who: &str, full: bool, cwd: &Path) -> Result<Sharing> {
        let (address, workspace) = (self.full_address(who)?, Workspace::at(cwd));
        if workspace.repository.is_none() {
            let message = format!(
                "{} is not a git repository, and sharing is by repository",
                workspace.root.display()
            );
            return Err(Error::new("not_a_repository", message).next("hnode share --help"));
        }
        self.consent(|| {
            let what = if full { "whole snapshots" } else { "outlines of snapshots" };
            format!(
                "send {what} of {} to {address} from now on, with no preview",
                workspace.root.display()
            )
        })?;
        let to = self.store().write(|db| {
            if db.standing(address)? != Standing::Contact {
                let message = format!(
                    "snapshots are shared only with contacts, and {} is not one",
                    text::line(who)
                );
                return Err(
                    Error::new("not_permitted", message).next(format!("hnode trust add {address}"))
                );
            }
            db.share(&Workspace::place(cwd), &Share { address, full })?;
            self.person(db, &address.into())
        })?;
        let first = self.blocking(move |node| {
            let Some(session) = Homes::from_env().newest(&workspace.root) else { return Ok(None) };
            let ended = node.store().read(|db| has_ended(db, &session))?;
            node.file_own(Own { ended, ..Own::of(session)? }, Shelf::Automatic, None, &workspace)
                .map(Some)
        });
        let (sent, mut warnings) = match first.await {
            Ok(Some(saved)) => (true, saved.warnings),
            Ok(None) => (false, Vec::new()),
            Err(error) => (false, vec![format!("the newest session was not sent: {error}")]),
        };
        warnings.extend(self.flush_shares(cwd).await?);
        Ok(Sharing {
            to,
            sent,
            queued: self.store().read(|db| db.is_share_queued(address))?,
            warnings,
        })
    }

    /// Ends a share, and says whether there was one. What has left cannot be called back.
    pub(crate) fn unshare(&self, who: &str, cwd: &Path) -> Result<bool> {
        let address = self.full_address(who)?;
        let ended = self.store().write(|db| db.unshare(&Workspace::place(cwd), address))?;
        self.free_shared().map(|()| ended)
    }

    /// Whom the repository around `cwd` is shared with.
    pub(crate) fn shares(&self, cwd: &Path) -> Result<Vec<Share>> {
        self.store().read(|db| db.shares(&Workspace::place(cwd)))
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
        let audit = Scanner::from_env();
        let mut checkout = snapshot.manifest.origin.checkout.clone();
        checkout.uncommitted.retain(|path, _| audit.scan("", path).is_empty());
        let about = serde_json::to_string(&About {
            repository: workspace.shared_keys(),
            session: work.into(),
            made_ms: snapshot.manifest.created_ms,
            active: session.map_or_else(now, last_active),
            ended,
            checkout,
        })?;
        audit.check("the branch", &about)?;
        for share in shares {
            let mut brief = if share.full {
                Brief { review: Vec::new(), ..snapshot.brief.clone() }
            } else {
                outline(&snapshot.brief)
            };
            // Nobody previews this, so whatever the setting `redact` says, it is redacted and checked.
            audit.redact_brief(&mut brief);
            let findings = audit.scan_brief(&brief);
            if !findings.is_empty() {
                return Err(crate::error::refusal(&findings));
            }
            let blobs = vec![
                self.store().blob(BRIEF_PART, &brief.to_bytes()?)?,
                self.store().blob(ABOUT_PART, about.as_bytes())?,
            ];
            let mut message = Outgoing::new(share.address, &Message::Snapshot, now());
            message.expires = message.time + AUTOMATIC_LIFE.as_secs();
            message.parts =
                self.store().keep_blobs(HandoffId::of(self.address(), message.message), blobs)?;
            self.store().write(|db| db.enqueue_shared(&place, &share, work, &message))?;
        }
        self.free_shared()
    }

    /// Tries the outbox if the repository around `cwd` is shared, and returns why anything stays.
    pub(super) async fn flush_shares(&self, cwd: &Path) -> Result<Vec<String>> {
        if self.shares(cwd)?.is_empty() {
            Ok(Vec::new())
        } else {
            self.courier.flush(Pick::Eager).await
        }
    }

    fn free_shared(&self) -> Result<()> {
        for (message, parts) in self.store().write(|db| db.reap_shared())? {
            self.store().drop_blobs(HandoffId::of(self.address(), message), &parts);
        }
        Ok(())
    }
}
