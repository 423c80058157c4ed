//! Invite codes. Whoever redeems one becomes the inviter's guest, and nothing more.

use std::{fmt, str::FromStr};

use data_encoding::BASE32_NOPAD;
use hnode_keys::Address;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use zeroize::{Zeroize, Zeroizing};

use crate::{Hash, Host, decode, encode};

/// What every code starts with, so that a secret check can know one.
pub const PREFIX: &str = "hnode-invite-";
/// More than the longest code: two hosts of 300 characters, and the names of a person's teams.
const MAX_CODE: usize = 20_000;

/// All that a guest needs to reach the inviter and be let in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invite {
    /// Who invites.
    pub inviter: Address,
    /// Where the inviter has a mailbox.
    pub relay: Option<Host>,
    /// Where the inviter serves.
    pub direct: Option<Host>,
    /// The end of its life. The inviter keeps the date that counts; this one spares a useless try.
    pub expires: u64,
    /// What the guest shows.
    pub secret: InviteSecret,
}

/// 128 random bits. Wiped on drop, and never printed.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InviteSecret(pub [u8; 16]);

/// Why some text is no invite.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum InviteError {
    /// The prefix is missing.
    #[error("an invite code starts with {PREFIX}; a join string is for `hnode relay use`")]
    Prefix,
    /// The checksum is wrong.
    #[error("this invite code was cut short or mistyped")]
    Damaged,
}

impl Invite {
    /// The code: the prefix, then the invite and a checksum in base32.
    pub fn encode(&self) -> String {
        write_code(PREFIX, self)
    }
}

impl FromStr for Invite {
    type Err = InviteError;

    /// Letter case, line breaks and the punctuation around a pasted code do not matter.
    fn from_str(text: &str) -> Result<Self, InviteError> {
        read_code(PREFIX, text)
    }
}

impl InviteSecret {
    /// A new secret.
    pub fn random() -> Self {
        Self(hnode_keys::random())
    }

    /// Names the invite in listings and look-ups, and does not give the secret away.
    pub fn id(&self) -> Hash {
        Hash::of(&[b"hnode/1 invite id\0", &self.0[..]].concat())
    }
}

impl fmt::Debug for InviteSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("InviteSecret(..)")
    }
}

impl Drop for InviteSecret {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

pub(crate) fn write_code(prefix: &str, value: &impl Serialize) -> String {
    let mut bytes = Zeroizing::new(encode(value));
    let sum = checksum(&bytes);
    bytes.extend(sum);
    format!("{prefix}{}", BASE32_NOPAD.encode(&bytes).to_ascii_lowercase())
}

pub(crate) fn read_code<T: DeserializeOwned>(prefix: &str, text: &str) -> Result<T, InviteError> {
    let text = Zeroizing::new(text.replace(char::is_whitespace, "").to_ascii_uppercase());
    let text = text.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
    let digits = text.split_once(&prefix.to_ascii_uppercase()).ok_or(InviteError::Prefix)?.1;
    let bytes = (digits.len() <= MAX_CODE).then(|| BASE32_NOPAD.decode(digits.as_bytes()).ok());
    let bytes = Zeroizing::new(bytes.flatten().unwrap_or_default());
    let body = bytes.split_last_chunk().filter(|(body, sum)| checksum(body) == **sum);
    body.and_then(|(body, _)| decode(body)).ok_or(InviteError::Damaged)
}

fn checksum(body: &[u8]) -> [u8; 4] {
    let hash = Hash::of(&[b"hnode/1 invite\0", body].concat());
    std::array::from_fn(|i| hash.0[i])
}

#[cfg(test)]
mod tests {
    use hnode_keys::Identity;

    use super::*;

    fn invite() -> Invite {
        Invite {
            inviter: Identity::from_seed(&[1; 32]).address(),
            relay: "relay.example.com:7420".parse().ok(),
            direct: None,
            expires: 1_800_000_000,
            secret: InviteSecret([9; 16]),
        }
    }

    #[test]
    fn the_code_is_pinned() {
        let digits = "rkeohxlubhyzl7ks3mwtzos5olfgocn7dwkbeg7toseadnapn5oacftsmvwgc6jomv4gc3lqnrss4y3pnu5donbsgaaibjfh3idascijbeeqscijbeeqscijbeeqtbnr6bxa";
        assert_eq!(invite().encode(), format!("{PREFIX}{digits}"));
    }

    #[test]
    fn a_code_survives_being_pasted() {
        let code = invite().encode();
        let wrapped = format!("\u{feff}`{}\r\n  {}`.\n", &code[..40], &code[40..]);
        assert_eq!(wrapped.parse(), Ok(invite()));
        assert_eq!(code.to_uppercase().parse(), Ok(invite()));
    }

    #[test]
    fn every_typo_and_every_cut_is_caught() {
        let code = invite().encode();
        for at in PREFIX.len()..code.len() {
            let other = if &code[at..=at] == "a" { "b" } else { "a" };
            let typo = format!("{}{other}{}", &code[..at], &code[at + 1..]);
            assert_eq!(typo.parse::<Invite>(), Err(InviteError::Damaged));
            assert!(code[..at].parse::<Invite>().is_err());
        }
        assert_eq!("hnode-join-abc".parse::<Invite>(), Err(InviteError::Prefix));
    }
}
