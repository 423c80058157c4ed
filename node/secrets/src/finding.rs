//! What the check reports, and which findings a person may call false alarms.

use std::{fmt, ops::Range};

use hnode_keys::{Address, Identity, Phrase};

use crate::{Hit, Scanner, known};

/// The hex digits of an id.
const ID_DIGITS: usize = 12;

/// The words of a finding among which the owner's phrase is looked for. Each try takes milliseconds.
const PHRASE_REACH: usize = 48;

/// Where a secret is. It never holds the secret.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Names the value, wherever it stands, and on this node alone.
    pub id: String,
    /// What was found, such as "a GitHub token".
    pub rule: String,
    /// The text or file that holds it, such as "turn 3".
    pub place: String,
    /// The line that it starts on, counted from 1.
    pub line: usize,
    /// Its bytes in that text or file.
    pub range: Range<usize>,
    /// A person may call it a false alarm. The node's own secrets never are.
    pub allowable: bool,
    /// A person has done so.
    pub allowed: bool,
}

/// The node that the check works for.
#[derive(Clone)]
pub(crate) struct Owner {
    address: Address,
    /// Without it, an id would let its reader test guesses at a password.
    id_key: [u8; 32],
}

impl Scanner {
    /// A check that knows the key and the recovery phrase of `me`, wherever that phrase is kept.
    pub fn of(me: &Identity) -> Scanner {
        let seed = me.transport_seed();
        let id_key = blake3::derive_key("hnode 2026-12 finding id", &*seed);
        let owner = Some(Owner { address: me.address(), id_key });
        let mut scanner = Scanner { owner, ..Scanner::default() };
        scanner.learn_key(&*seed);
        scanner
    }

    pub(crate) fn finding(&self, place: &str, line: usize, value: &[u8], hit: Hit) -> Finding {
        let (id, allowable) = (self.id(value), !known::is_own(hit.rule));
        let allowed = allowable && self.allowed.contains(&id);
        let (rule, place, range) = (hit.rule.into(), place.into(), hit.range);
        Finding { id, rule, place, line, range, allowable, allowed }
    }

    pub(crate) fn is_allowed(&self, rule: &str, value: &[u8]) -> bool {
        !self.allowed.is_empty() && self.allowed.contains(&self.id(value)) && !known::is_own(rule)
    }

    fn id(&self, value: &[u8]) -> String {
        let key = self.owner.as_ref().map_or([0; 32], |owner| owner.id_key);
        blake3::keyed_hash(&key, value).to_hex()[..ID_DIGITS].into()
    }

    pub(crate) fn is_own_phrase(&self, value: &[u8]) -> bool {
        let (Some(owner), text) = (&self.owner, String::from_utf8_lossy(value)) else {
            return false;
        };
        let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take(PHRASE_REACH).collect();
        let mut phrases = words.windows(12).chain(words.windows(24));
        phrases.any(|words| {
            words.join(" ").parse().is_ok_and(|it: Phrase| it.identity().address() == owner.address)
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            ..=1 => write!(f, "{} in {}", self.rule, self.place),
            line => write!(f, "{} in line {line} of {}", self.rule, self.place),
        }
    }
}
