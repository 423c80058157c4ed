//! Our card, and the sealing keys that go on it.

use std::fs;

use extend::ext;
use hnode_keys::{KeyId, SealingKey, SealingPublic};
use hnode_protocol::{
    Card, SignedCard,
    limits::{DAY, RETENTION},
};

use super::relays::Relays;
use crate::{
    error::{At, Result},
    os::files,
    store::{Columns, Db},
};

/// How long one sealing key is on our card.
const ROTATION: u64 = 7 * DAY;

/// The key in `meta` of our owner proofs, as postcard.
const PROOFS: &str = "proofs";

#[ext(pub(crate), name = OwnCard)]
impl Db<'_> {
    /// Our card, signed anew if the name, the relays or the proofs changed or its key is a week old.
    fn card(&self) -> Result<SignedCard> {
        let last = self.meta::<Vec<u8>>("card")?.and_then(|bytes| SignedCard::verify(&bytes).ok());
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
        if let Some(unchanged) = last.filter(|last| **last == card) {
            return Ok(unchanged);
        }
        self.secrets().check("the name in config.toml", &card.name)?;
        // In milliseconds, so that a restored node's first card outranks its predecessor's last.
        card.sequence = self.now_ms().max(card.sequence.saturating_add(1));
        let card = card.sign(&self.me)?;
        self.set_meta("card", card.as_bytes())?;
        Ok(card)
    }

    /// Puts these owner proofs on our card.
    fn set_proofs(&self, proofs: &[Vec<u8>]) -> Result<()> {
        self.set_meta(PROOFS, hnode_protocol::encode(&proofs))?;
        self.card().map(drop)
    }

    /// Whether `key` is young enough to stay on our card.
    fn is_current(&self, key: &SealingPublic) -> Result<bool> {
        let id = hex::encode(key.id());
        let young = self.value(
            "SELECT EXISTS (SELECT 1 FROM sealing WHERE id = ? AND created + ? > ?)",
            (&id, ROTATION, self.now()),
        )?;
        Ok(young && self.store.sealing_path(&id).exists())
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

    /// To be called when every mailbox has `current` and is empty. Deletes the keys that nothing
    /// unexpired can be sealed to, which is what gives forward secrecy.
    fn retire(&self, current: KeyId) -> Result<()> {
        let older = "UPDATE sealing SET superseded = ? WHERE superseded IS NULL
                     AND rowid < (SELECT rowid FROM sealing WHERE id = ?)";
        self.run(older, (self.now(), hex::encode(current)))?;
        let spent = "DELETE FROM sealing WHERE superseded + ? <= ? RETURNING id";
        for id in self.all(spent, (RETENTION, self.now()), |row| row.text::<String>("id"))? {
            let path = self.store.sealing_path(&id);
            if path.exists() {
                fs::remove_file(&path).at(&path)?;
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
        let drained = 100 * DAY;
        for (now, kept) in
            [(drained, true), (drained + RETENTION - 1, true), (drained + RETENTION, false)]
        {
            clock.store(now, Relaxed);
            store.write(|db| db.retire(second)).unwrap();
            assert_eq!(store.sealing_key(first).unwrap().is_some(), kept);
            assert!(store.sealing_key(second).unwrap().is_some());
        }
    }
}
