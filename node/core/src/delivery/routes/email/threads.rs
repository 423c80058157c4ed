//! The mail thread of each handoff that was sent or received by mail.

use std::path::PathBuf;

use extend::ext;
use hnode_protocol::{HandoffId, Who};

use crate::{
    error::Result,
    store::{Columns, Db, Json, Text},
};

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

#[ext(pub(crate), name = MailThreads)]
impl Db<'_> {
    fn mail_thread(&self, id: HandoffId) -> Result<Option<MailThread>> {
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
    fn update_mail_thread(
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
}
