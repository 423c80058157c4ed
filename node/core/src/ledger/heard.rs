//! The newest of what other nodes have said, for telling it from the owner's own words.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{Who, thread::Event};

use super::handoffs::{Handoff, handoff};
use crate::{
    error::Result,
    store::{Columns, Db, Json, Text},
};

const REPLIES: &str = "replies";
/// An answer to a call is in no thread, so the starts of the newest are kept for this alone.
const MAX_REPLIES: usize = 50;
const REPLY_BYTES: usize = 8 << 10;
/// Of all messages together.
const MESSAGE_BYTES: usize = 2 << 20;

#[ext(pub(crate), name = Heard)]
impl Db<'_> {
    /// Sent and received ones, newest first.
    fn newest_handoffs(&self, count: usize) -> Result<Vec<Handoff>> {
        let sql = "SELECT * FROM handoffs WHERE NOT hidden ORDER BY seq DESC LIMIT ?";
        self.all(sql, [count], handoff)
    }

    /// Others' answers to calls and messages in threads, each with its author.
    fn newest_words(&self, count: usize) -> Result<Vec<(Who, String)>> {
        let sql = "SELECT author, event FROM events WHERE author != ? AND NOT held ORDER BY rowid DESC LIMIT ?";
        let mut room = MESSAGE_BYTES;
        let events = self.all(sql, (Text(self.address()), count), |row| {
            let text = if room > 0 { row.json::<Event>("event")?.text } else { String::new() };
            room = room.saturating_sub(text.len());
            Ok((row.text("author")?, text))
        })?;
        Ok(replies(self)?
            .into_iter()
            .map(|(from, text)| (from.into(), text))
            .chain(events)
            .filter(|(_, text)| !text.is_empty())
            .collect())
    }

    /// Those whose card we hold, newest first.
    fn newest_peers(&self, count: usize) -> Result<Vec<Who>> {
        let sql = "SELECT address FROM peers WHERE card NOT NULL ORDER BY rowid DESC LIMIT ?";
        self.all(sql, [count], |row| row.text("address"))
    }

    fn note_reply(&self, from: Address, text: &str) -> Result<()> {
        let mut replies = replies(self)?;
        replies.insert(0, (from, text[..text.floor_char_boundary(REPLY_BYTES)].into()));
        replies.truncate(MAX_REPLIES);
        self.set_meta(REPLIES, Json(&replies))
    }
}

fn replies(db: &Db) -> Result<Vec<(Address, String)>> {
    Ok(db.meta(REPLIES)?.map(|Json(replies)| replies).unwrap_or_default())
}
