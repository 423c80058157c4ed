//! Snapshots shared with contacts, and by them.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{Hash, MessageId, Who, brief::Brief, envelope::Part, limits::RETENTION};
use serde::Serialize;

use super::message::About;
use crate::{
    delivery::{Letter, Outbox},
    error::Result,
    store::{Columns, Db, Json, Text},
};

/// The sessions that are kept of each contact.
const MAX_SESSIONS: usize = 100;

/// A standing approval.
#[derive(Debug, Clone, Serialize)]
pub struct Share {
    pub address: Address,
    /// Whether it covers what the user and the agent said.
    pub full: bool,
}

/// A contact's session, as its newest snapshot tells it.
pub(crate) struct SharedSession {
    pub id: String,
    pub sender: Address,
    pub client: String,
    pub title: String,
    pub about: About,
}

#[ext(pub(crate), name = ShareRows)]
impl Db<'_> {
    /// Whom the repository at `place` is shared with.
    fn shares(&self, place: &str) -> Result<Vec<Share>> {
        let sql = "SELECT * FROM shares WHERE place = ? ORDER BY rowid DESC";
        self.all(sql, [place], |row| {
            Ok(Share { address: row.text("address")?, full: row.get("whole")? })
        })
    }

    /// Ends a share, and takes back what it has in the outbox. Says whether there was one.
    fn unshare(&self, place: &str, address: Address) -> Result<bool> {
        Ok(self
            .run("DELETE FROM shares WHERE place = ? AND address = ?", (place, Text(address)))?
            > 0)
    }

    fn share(&self, place: &str, share: &Share) -> Result<()> {
        // What waits under a wider approval must not leave under a narrower one.
        self.unshare(place, share.address)?;
        self.run("INSERT INTO shares VALUES (?, ?, ?)", (place, Text(share.address), share.full))
            .map(drop)
    }

    /// Queues a session's snapshot in place of any earlier one, unless `share` has just changed.
    fn enqueue_shared(
        &self,
        place: &str,
        share: &Share,
        session: &str,
        message: &Letter,
    ) -> Result<()> {
        let address = Text(share.address);
        let earlier = "DELETE FROM outbox WHERE message IN (SELECT message FROM shares_out WHERE address = ? AND session = ?)";
        self.run(earlier, (&address, session))?;
        let values = (Text(message.message), place, &address, session, Json(&message.parts));
        self.run("INSERT INTO shares_out VALUES (?, ?, ?, ?, ?)", values)?;
        let stands =
            "SELECT EXISTS (SELECT 1 FROM shares WHERE place = ? AND address = ? AND whole = ?)";
        if self.value(stands, (place, &address, share.full))? {
            self.enqueue(message)
        } else {
            Ok(())
        }
    }

    /// Forgets the shared snapshots that have left the outbox, and returns their parts.
    fn reap_shared(&self) -> Result<Vec<(MessageId, Vec<Part>)>> {
        let sql = "DELETE FROM shares_out WHERE message NOT IN (SELECT message FROM outbox) RETURNING message, parts";
        self.all(sql, [], |row| Ok((row.text("message")?, row.json("parts")?)))
    }

    /// Whether a snapshot for `address` has not left this machine.
    fn is_share_queued(&self, address: &Who) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM shares_out JOIN outbox USING (message) WHERE address = ? AND delivery = 'queued')";
        self.value(sql, [Text(address)])
    }

    /// Keeps a contact's snapshot, unless we have a newer one of the same session.
    fn add_shared(&self, sender: Address, about: &About, brief: &Brief) -> Result<()> {
        // Not the session's own id, with which a contact could pose as one of our sessions.
        let id = Hash::of(format!("{sender}{}", about.session).as_bytes()).to_string();
        let client: String =
            brief.provenance.client.chars().filter(char::is_ascii_lowercase).take(16).collect();
        let made = i64::try_from(about.made_ms).unwrap_or(i64::MAX);
        let sql = "REPLACE INTO shares_in SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8
                   WHERE NOT EXISTS (SELECT 1 FROM shares_in WHERE id = ?1 AND made > ?3)";
        self.run(
            sql,
            (
                id,
                Text(sender),
                made,
                self.now(),
                client,
                brief.title(),
                Json(about),
                brief.to_bytes()?,
            ),
        )?;
        let oldest = "DELETE FROM shares_in WHERE id IN
                      (SELECT id FROM shares_in WHERE sender = ? ORDER BY made DESC LIMIT -1 OFFSET ?)";
        self.run(oldest, (Text(sender), MAX_SESSIONS))?;
        self.forget_old_shared()
    }

    fn forget_old_shared(&self) -> Result<()> {
        let before = self.now().saturating_sub(RETENTION);
        self.run("DELETE FROM shares_in WHERE received < ?", [before]).map(drop)
    }

    /// Contacts' sessions in every repository.
    fn shared_sessions(&self) -> Result<Vec<SharedSession>> {
        let sql = "SELECT id, sender, client, title, about FROM shares_in WHERE received >= ?";
        self.all(sql, [self.now().saturating_sub(RETENTION)], |row| {
            Ok(SharedSession {
                id: row.get("id")?,
                sender: row.text("sender")?,
                client: row.get("client")?,
                title: row.get("title")?,
                about: row.json("about")?,
            })
        })
    }

    fn shared_brief(&self, id: &str) -> Result<Brief> {
        Ok(Brief::parse(&self.value::<Vec<u8>>("SELECT brief FROM shares_in WHERE id = ?", [id])?)?)
    }
}

#[cfg(test)]
mod tests {
    use hnode_keys::Identity;

    use super::*;
    use crate::store::for_test;

    #[test]
    fn one_session_past_the_limit_takes_the_place_of_that_contacts_oldest() {
        let home = tempfile::tempdir().unwrap();
        let (store, _) = for_test(home.path());
        let [busy, other] = [1, 2].map(|seed| Identity::from_seed(&[seed; 32]).address());
        let add = |db: &Db, sender, made_ms: u64| {
            let about = About { session: made_ms.to_string(), made_ms, ..About::default() };
            db.add_shared(sender, &about, &Brief::note("Go on", ""))
        };
        let kept = |sender| {
            let all = store.read(|db| db.shared_sessions()).unwrap();
            let made = all.iter().filter(|it| it.sender == sender).map(|it| it.about.made_ms);
            (made.clone().count(), made.min())
        };
        let most = MAX_SESSIONS as u64;
        store.write(|db| add(db, other, 0)).unwrap();
        store.write(|db| (1..=most).try_for_each(|made| add(db, busy, made))).unwrap();
        assert_eq!(kept(busy), (MAX_SESSIONS, Some(1)));
        store.write(|db| add(db, busy, most + 1)).unwrap();
        assert_eq!([kept(busy), kept(other)], [(MAX_SESSIONS, Some(2)), (1, Some(0))]);
    }
}
