//! Our card, and the sealing keys that go on it.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex, PoisonError},
};

use extend::ext;
use hnode_keys::{SealingKey, SealingPublic};
use hnode_protocol::{
    Card, Hash, SignedCard,
    limits::{DAY, RETENTION},
};

use super::relays::Relays;
use crate::{
    error::Result,
    os::files,
    store::{Columns, Db, keys},
};

/// How long one sealing key is on our card.
const ROTATION: u64 = 7 * DAY;

/// How long a key outlives the next while some mailbox cannot be emptied. A sender seals again.
const UNDRAINED: u64 = 90 * DAY;

/// The key in `meta` of our owner proofs, as postcard.
const PROOFS: &str = "proofs";

/// Checked cards that a process remembers. Each takes about 5 KiB.
const REMEMBERED: usize = 1024;

/// Checks a card that we keep. An offer looks at each recipient's several times, and at our own for
/// each copy, so those that have passed are remembered.
pub(super) fn kept_card(bytes: &[u8]) -> Option<SignedCard> {
    static CHECKED: LazyLock<Mutex<HashMap<Hash, SignedCard>>> = LazyLock::new(Mutex::default);
    let (mut checked, hash) =
        (CHECKED.lock().unwrap_or_else(PoisonError::into_inner), Hash::of(bytes));
    if let Some(card) = checked.get(&hash) {
        return Some(card.clone());
    } else if checked.len() == REMEMBERED {
        checked.clear();
    }
    SignedCard::verify(bytes).ok().inspect(|card| drop(checked.insert(hash, card.clone())))
}

#[ext(pub(crate), name = OwnCard)]
impl Db<'_> {
    /// Our card, signed anew if the name, the relays or the proofs changed or its key is a week old.
    fn card(&self) -> Result<SignedCard> {
        self.card_from(0)
    }

    /// Signs our card anew, so that others replace `rival` with it, unless that is our own or older.
    fn outrank(&self, rival: &SignedCard) -> Result<()> {
        if self.card()? == *rival {
            return Ok(());
        }
        self.card_from(rival.sequence.saturating_add(1)).map(drop)
    }

    /// Gives our card a new number, since somebody holds one of a key that we lack.
    fn reissue(&self) -> Result<()> {
        self.card_from(self.card()?.sequence.saturating_add(1)).map(drop)
    }

    /// Our card, with a number of at least `lowest`.
    fn card_from(&self, lowest: u64) -> Result<SignedCard> {
        let last = self.meta::<Vec<u8>>("card")?.and_then(|bytes| kept_card(&bytes));
        let last = last.filter(|card| card.address == self.address());
        let mut card = Card {
            address: self.address(),
            sequence: last.as_ref().map_or(0, |card| card.sequence),
            // While the settings cannot be read, the name stays as whichever process last signed it.
            name: match (self.settings(), &last) {
                (Err(_), Some(last)) => last.name.clone(),
                (settings, _) => settings?.name,
            },
            relays: self.mailboxes()?.into_iter().map(|relay| relay.host).collect(),
            sealing: match &last {
                Some(card) if self.is_current(&card.sealing)? => card.sealing.clone(),
                _ => self.rotate()?,
            },
            proofs: self
                .meta::<Vec<u8>>(PROOFS)?
                .and_then(|bytes| hnode_protocol::decode(&bytes))
                .unwrap_or_default(),
        };
        if let Some(unchanged) = last.filter(|last| **last == card && last.sequence >= lowest) {
            return Ok(unchanged);
        }
        self.secrets().check("the name in config.toml", &card.name)?;
        // In milliseconds, so that a restored node's first card outranks its predecessor's last.
        card.sequence = self.now_ms().max(card.sequence.saturating_add(1)).max(lowest);
        let card = card.sign(&self.me)?;
        self.set_meta("card", card.as_bytes())?;
        Ok(card)
    }

    /// Puts these owner proofs on our card.
    fn set_proofs(&self, proofs: &[Vec<u8>]) -> Result<()> {
        self.set_meta(PROOFS, hnode_protocol::encode(&proofs))?;
        self.card().map(drop)
    }

    /// Whether `key` is young enough to stay on our card. One from the future is of no known age.
    fn is_current(&self, key: &SealingPublic) -> Result<bool> {
        let young = self.value(
            "SELECT EXISTS (SELECT 1 FROM sealing WHERE id = ? AND abs(? - created) < ?)",
            (hex::encode(key.id()), self.now(), ROTATION),
        )?;
        Ok(young && self.store.sealing_key(key.id())?.is_some())
    }

    /// Makes the next sealing key.
    fn rotate(&self) -> Result<SealingPublic> {
        let key = SealingKey::generate();
        let public = key.public()?;
        let id = hex::encode(public.id());
        files::write(&self.store.sealing_path(&id), key.seed())?;
        self.run("INSERT INTO sealing (id, created) VALUES (?, ?)", (id, self.now()))?;
        Ok(public)
    }

    /// Deletes the keys that nothing unexpired can be sealed to, which is what gives forward secrecy.
    fn retire(&self) -> Result<()> {
        let (current, now) = (self.card()?.sealing.id(), self.now());
        // What a clock has dated that was ahead counts from now.
        let ahead =
            "UPDATE sealing SET created = min(created, ?1), superseded = min(superseded, ?1)
                     WHERE created > ?1 OR superseded > ?1";
        self.run(ahead, [now])?;
        if self.all_drained(current)? {
            let older = "UPDATE sealing SET superseded = ? WHERE superseded IS NULL AND id != ?";
            self.run(older, (now, hex::encode(current)))?;
        }
        let spent = "DELETE FROM sealing WHERE superseded + ?1 <= ?3 OR EXISTS (
                     SELECT 1 FROM sealing later WHERE later.rowid > sealing.rowid AND later.created + ?2 <= ?3) RETURNING id";
        for id in self.all(spent, (RETENTION, UNDRAINED, now), |row| row.text::<String>("id"))? {
            files::remove(&self.store.sealing_path(&id))?;
        }
        Ok(())
    }

    /// Starts the last 30 days of each key file that a crash or an older database knows nothing of.
    fn adopt_keys(&self) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO sealing (rowid, id, created, superseded)
                   SELECT coalesce(min(rowid), 1) - 1, ?1, ?2, ?2 FROM sealing";
        for path in files::entries(&self.home.join("keys")) {
            if let Some(id) = keys::sealing_id(&path) {
                self.run(sql, (id, self.now()))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn a_sealing_key_serves_a_week_and_goes_thirty_days_after_its_successor() {
        let home = tempfile::tempdir().unwrap();
        let (store, clock) = crate::store::for_test(home.path());
        let key_at = |now| {
            clock.store(now, Relaxed);
            store.write(|db| db.card()).unwrap().sealing.id()
        };
        let [first, still, second] = [0, ROTATION - 1, ROTATION].map(key_at);
        assert!(first == still && first != second);
        let drained = ROTATION + DAY;
        for (now, kept) in
            [(drained, true), (drained + RETENTION - 1, true), (drained + RETENTION, false)]
        {
            clock.store(now, Relaxed);
            store.write(|db| db.retire()).unwrap();
            assert_eq!(store.sealing_key(first).unwrap().is_some(), kept);
            assert!(store.sealing_key(second).unwrap().is_some());
        }
    }
}
