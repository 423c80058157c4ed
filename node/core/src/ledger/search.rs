//! Finding handoffs by their words, on SQLite's full-text index.
//!
//! Triggers list what has changed, and the index catches up later, so delivery never waits for it.

use std::{fs::File, io::Read};

use extend::ext;
use hnode_protocol::{
    HandoffId,
    brief::MAX_BYTES,
    envelope::Part,
    limits::MIB,
    message::{ATTACHMENT, BRIEF_PART},
};
use serde_json::Value;

use super::{
    events::{Entry, Events, entry},
    handoffs::handoff,
    work_log::WORK_LOG,
};
use crate::{
    error::Result,
    os::text_file,
    store::{Db, Store},
};

/// A row's number is its handoff's `seq`, followed by this many bits that count within the handoff.
const WITHIN: u32 = 24;

/// How much is indexed of the text files of one message together.
const FILE_BYTES: u64 = 4 * MIB;

/// One transaction ends after this much text, so that other processes get their turn.
const BATCH_BYTES: usize = 2 << 20;
const BATCH_ROWS: usize = 2000;

/// The words of a search that count. Each is one pass over its part of the index.
const MAX_WORDS: usize = 32;

#[ext(pub(crate), name = Indexing)]
impl Store {
    /// Indexes up to `changes` of what has changed, and says whether there was any.
    fn index_some(&self, changes: usize) -> Result<bool> {
        let next = |db: &Db| {
            let sql = "SELECT seq, event FROM unindexed ORDER BY seq, event LIMIT 1";
            db.one(sql, [], |row| Ok((row.get::<_, u64>(0)?, row.get::<_, String>(1)?)))
        };
        if self.read(next)?.is_none() {
            return Ok(false);
        }
        self.write(|db| {
            let mut bytes = 0;
            for _ in 0..changes {
                let Some((seq, event)) = next(db)?.filter(|_| bytes < BATCH_BYTES) else { break };
                bytes += index(db, seq, &event)?;
            }
            Ok(true)
        })
    }

    fn index_all(&self) -> Result<()> {
        while self.index_some(BATCH_ROWS)? {}
        Ok(())
    }

    /// Rewrites the index without the words of deleted handoffs, which it otherwise only marks.
    fn purge_index(&self) -> Result<()> {
        self.index_all()?;
        self.write(|db| db.run("INSERT INTO search (search) VALUES ('optimize')", []).map(drop))
    }
}

/// The `seq` of each handoff that has every word of `text`, or a word that starts so, in order.
pub(super) fn matching(db: &Db, text: &str) -> Result<Vec<u64>> {
    let words = text.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
    let mut found: Option<Vec<u64>> = None;
    for word in words.take(MAX_WORDS) {
        // As one quoted phrase, in which nothing is an operator.
        let spelt: String = spaced(word).replace(['"', '\0'], " ");
        let open_end = if spelt.ends_with(' ') { "" } else { "*" };
        let sql = "SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid";
        let mut with_word = db.all(sql, [format!("\"{spelt}\"{open_end}")], |row| {
            row.get::<_, u64>(0).map(|number| number >> WITHIN)
        })?;
        with_word.dedup();
        with_word.retain(|seq| found.as_ref().is_none_or(|it| it.binary_search(seq).is_ok()));
        found = Some(with_word);
    }
    Ok(found.unwrap_or_default())
}

/// Indexes one event, or a whole handoff anew, and returns the length of its text.
fn index(db: &Db, seq: u64, event: &str) -> Result<usize> {
    let range = (seq << WITHIN, ((seq + 1) << WITHIN) - 1);
    let visible = db.one("SELECT * FROM handoffs WHERE seq = ? AND NOT hidden", [seq], handoff)?;
    let of_event = |it: Entry| it.event.text + &text_of(db.store, it.id, &it.parts);
    let mut texts = Vec::new();
    if event.is_empty() {
        db.run("DELETE FROM unindexed WHERE seq = ?", [seq])?;
        // Asked first, since a deletion makes the index write out all that it has gathered.
        if db
            .value("SELECT EXISTS (SELECT 1 FROM search_docsize WHERE id BETWEEN ? AND ?)", range)?
        {
            db.run("DELETE FROM search WHERE rowid BETWEEN ? AND ?", range)?;
        }
        if let Some(handoff) = visible {
            texts.push(handoff.title.clone() + &text_of(db.store, handoff.id, &handoff.parts));
            texts.extend(db.events_as_filed(&handoff)?.into_iter().map(of_event));
        }
    } else {
        db.run("DELETE FROM unindexed WHERE seq = ? AND event = ?", (seq, event))?;
        let event = db.one("SELECT * FROM events WHERE id = ?", [event], entry)?;
        let allowed = |it: &Entry| visible.is_some_and(|to| to.shows(&it.author, it.event.act));
        texts.extend(event.filter(allowed).map(of_event));
    }
    let sql = "SELECT coalesce(max(id) + 1, ?1) FROM search_docsize WHERE id BETWEEN ?1 AND ?2";
    for (number, text) in (db.value(sql, range)?..=range.1).zip(&texts) {
        db.run("INSERT INTO search (rowid, words) VALUES (?, ?)", (number, spaced(text)))?;
    }
    Ok(texts.iter().map(String::len).sum())
}

/// The brief, the files' names and the text files of a message. What cannot be read is left out.
fn text_of(store: &Store, owner: HandoffId, parts: &[Part]) -> String {
    let (mut text, mut room) = (String::new(), FILE_BYTES);
    for part in parts {
        let read = |limit| {
            let mut bytes = Vec::new();
            let file = File::open(store.blob_path(owner, part));
            file.and_then(|file| file.take(limit).read_to_end(&mut bytes)).ok().map(|_| bytes)
        };
        let attached = part.name.strip_prefix(ATTACHMENT);
        text.extend(["\n", attached.unwrap_or_default(), "\n"]);
        if part.name == BRIEF_PART {
            let brief = read(MAX_BYTES as u64).and_then(|json| serde_json::from_slice(&json).ok());
            push_strings(&mut text, &brief.unwrap_or_default());
        } else if attached.is_some() || part.name == WORK_LOG {
            let bytes = read(room).unwrap_or_default();
            // The limit may fall inside a character.
            let cuts = if part.size > room { 0..4 } else { 0..1 };
            let mut starts = cuts.map(|cut| &bytes[..bytes.len().saturating_sub(cut)]);
            let file = starts.find_map(|start| text_file::decode(start).ok());
            room -= file.as_ref().map_or(0, |_| bytes.len() as u64);
            text.extend(file);
        }
    }
    text
}

fn push_strings(text: &mut String, value: &Value) {
    match value {
        Value::String(string) => text.extend([string, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| push_strings(text, item)),
        Value::Object(fields) => fields.values().for_each(|field| push_strings(text, field)),
        _ => {}
    }
}

/// Sets each letter apart in the scripts that have no spaces between words. A word is then found as
/// a phrase of its letters, with no dictionary.
fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            // Thai and Lao, Burmese, Khmer, then Chinese, Japanese and Korean.
            '\u{e00}'..='\u{eff}'
            | '\u{1000}'..='\u{109f}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{2e80}'.. => spaced.extend([' ', c, ' ']),
            _ => spaced.push(c),
        }
    }
    spaced
}
