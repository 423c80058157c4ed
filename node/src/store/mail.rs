//! Mail threads, and those who claim to be a mail's recipient.

use std::path::PathBuf;

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Who,
    thread::{Act, Delivery, Event},
};

use super::{Columns, Db, Json, Text};
use crate::error::Result;

/// What a handoff's next mail needs, and what became of its last.
#[derive(Debug, Clone, Default)]
pub(crate) struct MailThread {
    pub correspondent: Option<Who>,
    pub subject: String,
    pub mails: Vec<String>,
    pub accepted: Option<String>,
    pub file: Option<PathBuf>,
}

impl MailThread {
    /// Makes `message_id` the mail that the next one replies to.
    pub fn follow(&mut self, message_id: Option<&str>) {
        if let Some(id) = message_id.filter(|id| !self.mails.iter().any(|known| known == id)) {
            self.mails.truncate(1);
            self.mails.push(id.into());
        }
    }
}

impl Db<'_> {
    pub fn mail_thread(&self, id: HandoffId) -> Result<Option<MailThread>> {
        self.one("SELECT * FROM mail_threads WHERE handoff = ?", [Text(id)], |row| {
            Ok(MailThread {
                correspondent: row.optional("correspondent")?,
                subject: row.get("subject")?,
                mails: row.json("mails")?,
                accepted: row.get("accepted")?,
                file: row.optional("file")?,
            })
        })
    }

    /// Changes a handoff's mail thread, which starts out as `first` if there is none.
    pub fn update_mail_thread(
        &self,
        id: HandoffId,
        first: MailThread,
        change: impl FnOnce(&mut MailThread),
    ) -> Result<()> {
        let mut thread = self.mail_thread(id)?.unwrap_or(first);
        change(&mut thread);
        let MailThread { correspondent, subject, mails, accepted, file } = thread;
        let file = file.as_ref().map(|file| Text(file.display()));
        self.run(
            "REPLACE INTO mail_threads VALUES (?, ?, ?, ?, ?, ?)",
            (Text(id), correspondent.map(Text), subject, Json(mails), accepted, file),
        )?;
        self.tick().map(drop)
    }

    /// Who has spoken as the recipient of a mail of ours, and what they did, oldest first.
    pub fn claims(&self, id: HandoffId) -> Result<Vec<(Address, Act)>> {
        let sql = "SELECT author, event FROM events WHERE handoff = ? AND held ORDER BY rowid";
        self.all(sql, [Text(id)], |row| Ok((row.text("author")?, row.json::<Event>("event")?.act)))
    }

    /// Makes `address` the recipient of each mailed handoff that it has claimed.
    pub fn settle_claims(&self, address: Address, now: u64) -> Result<()> {
        for id in self.all(
            "SELECT DISTINCT handoff FROM events WHERE held AND author = ?",
            [Text(address)],
            |row| row.text("handoff"),
        )? {
            if self.handoff(id)?.is_some_and(|handoff| handoff.is_unclaimed()) {
                self.run(
                    "UPDATE handoffs SET recipient = ? WHERE id = ?",
                    (Text(address), Text(id)),
                )?;
                self.run(
                    "DELETE FROM events WHERE handoff = ? AND held AND author != ?",
                    (Text(id), Text(address)),
                )?;
                self.advance(id, Delivery::Read, None, now)?;
                self.reveal(id)?;
            }
        }
        Ok(())
    }
}
