//! Owner proofs: "this agent is mine", signed by a secp256k1 key that a person already has.
//!
//! A proof is evidence for whoever decides on trust, and grants nothing. The agent's own key vouches
//! for the other direction by signing the card that carries it.

use std::{fmt, str::FromStr};

use bech32::{Bech32, Hrp};
use hex::FromHex;
use k256::{ecdsa, schnorr};
use serde::{Deserialize, Serialize, Serializer};
use sha2::Sha256;
use sha3::{Digest, Keccak256};

use crate::Address;

const WALLET: u8 = 1;
const NOSTR: u8 = 2;
/// A Nostr event's tags are free text, and every proof travels in every envelope.
const MAX_PROOF: usize = 1024;
const NPUB: Hrp = Hrp::parse_unchecked("npub");

/// Who signed a proof.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// An Ethereum account.
    Wallet([u8; 20]),
    /// A Nostr public key.
    Nostr([u8; 32]),
}

/// A proof that was checked for one agent address.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proof {
    owner: Owner,
    bytes: Vec<u8>,
}

/// Why something is no proof, or no owner.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ProofError {
    /// Not a wallet's signature.
    #[error("a wallet's signature is 0x and 130 hex digits, as `personal_sign` returns it")]
    WalletShape,
    /// Not a signed Nostr event.
    #[error("a Nostr proof is one signed event in JSON, of at most {MAX_PROOF} bytes")]
    EventShape,
    /// Signed, but about something else.
    #[error("the event's content is not this agent's statement")]
    Statement,
    /// The signature or the event's id is wrong.
    #[error("the signature does not match")]
    Signature,
    /// A sort of proof that only a newer release knows.
    #[error("this sort of proof needs a newer release")]
    Unknown,
    /// Neither an account nor a public key.
    #[error("an owner is a wallet address (0x and 40 hex digits) or a Nostr public key (npub1…)")]
    Owner,
}

/// What NIP-01 hashes: 0, public key, time, kind, tags, content.
type Commitment = (u8, String, u64, u16, Vec<Vec<String>>, String);

impl Proof {
    /// The text that an owner signs.
    pub fn statement(agent: Address) -> String {
        format!("I own the hnode agent {agent}")
    }

    /// From an EIP-191 signature in hex.
    ///
    /// Such a signature does not name its signer. One over other text, or an altered one, proves
    /// ownership by some account that nobody holds, so compare [`Proof::owner`] with the one meant.
    pub fn from_wallet(agent: Address, signature: &str) -> Result<Self, ProofError> {
        let digits = pasted(signature);
        let signature = <[u8; 65]>::from_hex(digits.strip_prefix("0x").unwrap_or(&digits));
        let signature = signature.map_err(|_| ProofError::WalletShape)?;
        Self::verify(agent, &[&[WALLET][..], &signature].concat())
    }

    /// From a signed Nostr event of any kind, whose content is the statement.
    pub fn from_nostr(agent: Address, event: &str) -> Result<Self, ProofError> {
        #[derive(Deserialize)]
        struct Event {
            id: String,
            pubkey: String,
            created_at: u64,
            kind: u16,
            tags: Vec<Vec<String>>,
            content: String,
            sig: String,
        }
        let event: Event = serde_json::from_str(event).map_err(|_| ProofError::EventShape)?;
        let signature = <[u8; 64]>::from_hex(&event.sig).map_err(|_| ProofError::EventShape)?;
        let commitment: Commitment =
            (0, event.pubkey, event.created_at, event.kind, event.tags, event.content);
        let signed = serde_json::to_vec(&commitment).map_err(|_| ProofError::EventShape)?;
        let proof = Self::verify(agent, &[&[NOSTR][..], &signature, &signed].concat())?;
        let id_matches = hex::encode(Sha256::digest(&signed)).eq_ignore_ascii_case(&event.id);
        id_matches.then_some(proof).ok_or(ProofError::Signature)
    }

    /// Checks a proof as `agent`'s card carries it.
    pub fn verify(agent: Address, bytes: &[u8]) -> Result<Self, ProofError> {
        let statement = Self::statement(agent);
        let owner = match bytes {
            [WALLET, signature @ ..] => wallet(&statement, signature)?,
            [NOSTR, event @ ..] if bytes.len() <= MAX_PROOF => nostr(&statement, event)?,
            [NOSTR, ..] => return Err(ProofError::EventShape),
            _ => return Err(ProofError::Unknown),
        };
        Ok(Self { owner, bytes: bytes.to_vec() })
    }

    /// Who signed.
    pub fn owner(&self) -> Owner {
        self.owner
    }

    /// The proof as a card carries it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }
}

fn wallet(statement: &str, bytes: &[u8]) -> Result<Owner, ProofError> {
    // Hardware wallets give v as 0 or 1.
    let Some((signature, &[v @ (0 | 1 | 27 | 28)])) = bytes.split_first_chunk::<64>() else {
        return Err(ProofError::WalletShape);
    };
    let signature = ecdsa::Signature::from_slice(signature).map_err(|_| ProofError::Signature)?;
    let message = format!("\x19Ethereum Signed Message:\n{}{statement}", statement.len());
    let recovery = ecdsa::RecoveryId::new(v % 27 == 1, false);
    let key = ecdsa::VerifyingKey::recover_from_prehash(
        &Keccak256::digest(message),
        &signature,
        recovery,
    );
    let point = key.map_err(|_| ProofError::Signature)?.to_sec1_point(false);
    let hash = Keccak256::digest(&point.as_bytes()[1..]);
    Ok(Owner::Wallet(std::array::from_fn(|i| hash[12 + i])))
}

fn nostr(statement: &str, bytes: &[u8]) -> Result<Owner, ProofError> {
    let (signature, signed) = bytes.split_first_chunk::<64>().ok_or(ProofError::EventShape)?;
    let Ok((0, key, _, _, _, content)) = serde_json::from_slice::<Commitment>(signed) else {
        return Err(ProofError::EventShape);
    };
    let key = <[u8; 32]>::from_hex(key).map_err(|_| ProofError::EventShape)?;
    if content.trim() != statement {
        return Err(ProofError::Statement);
    }
    let check = || {
        let signature = schnorr::Signature::from_slice(signature)?;
        schnorr::VerifyingKey::from_slice(&key)?.verify_raw(&Sha256::digest(signed), &signature)
    };
    check().map(|()| Owner::Nostr(key)).map_err(|_| ProofError::Signature)
}

/// Without the white space and quotes that copying adds, in lower case.
fn pasted(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() || "\u{feff}\"'".contains(c), "").to_ascii_lowercase()
}

impl FromStr for Owner {
    type Err = ProofError;

    fn from_str(text: &str) -> Result<Self, ProofError> {
        let text = pasted(text);
        let text = text.strip_prefix("nostr:").unwrap_or(&text);
        let owner = match (text.strip_prefix("0x"), bech32::decode(text)) {
            (Some(digits), _) => FromHex::from_hex(digits).ok().map(Self::Wallet),
            (_, Ok((prefix, key))) if prefix == NPUB => key.try_into().ok().map(Self::Nostr),
            _ => FromHex::from_hex(text).ok().map(Self::Nostr),
        };
        owner.ok_or(ProofError::Owner)
    }
}

impl fmt::Display for Owner {
    /// As wallets (EIP-55) and Nostr clients (NIP-19) show it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nostr(key) => {
                bech32::encode_to_fmt::<Bech32, _>(f, NPUB, key).or(Err(fmt::Error))
            }
            Self::Wallet(account) => {
                let digits = hex::encode(account);
                let hash = hex::encode(Keccak256::digest(&digits));
                let cased = digits.chars().zip(hash.chars());
                let cased = cased.map(|(c, h)| if h >= '8' { c.to_ascii_uppercase() } else { c });
                write!(f, "0x{}", cased.collect::<String>())
            }
        }
    }
}

impl Serialize for Owner {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Identity;

    // Made by eth-account 0.14 and nostr-sdk 0.45 with the secret key 0x0707…07.
    const ACCOUNT: &str = "0x4a62316623ad457F02cDC5D997deD67a383EC569";
    const SIGNATURE: &str = "601bac268e8d0cdebe2121be7f0c2f5e197984b25be1629d4191873951de72a31a0b8cdad4f60709fa6c62e6987e04bfdba8f1e7b097a5bbac6b13a6e90e050c1c";
    const KEY: &str = "npub1nzwqkakt2cuhrlwfhme3asrvx4s0xfyadm57tkpu2a39t9hqtahs7fsn89";
    const EVENT: &str = r#"{"id":"f4c464551a1fceb29d748fca252d00902cecc31187f86bd6588ca6b83c5f72a4","pubkey":"989c0b76cb563971fdc9bef31ec06c3560f3249d6ee9e5d83c57625596e05f6f","created_at":1798196787,"kind":1,"tags":[["t","é\""]],"content":"I own the hnode agent 0x8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c","sig":"9c81a7aadba5c26327a2dea2c7ce0528a17599524253748f9f075b32ee6cb38f48955dca7b03f20dfea3a6af084d50daa7533a3226debdf46def557887e7c027"}"#;

    fn agent(seed: u8) -> Address {
        Identity::from_seed(&[seed; 32]).address()
    }

    fn proofs() -> [(Proof, &'static str); 2] {
        let wallet = Proof::from_wallet(agent(1), &format!(" \"0x{SIGNATURE}\"\r\n")).unwrap();
        [(wallet, ACCOUNT), (Proof::from_nostr(agent(1), EVENT).unwrap(), KEY)]
    }

    #[test]
    fn proofs_from_other_libraries_name_their_owners() {
        for (proof, owner) in proofs() {
            assert_eq!(proof.owner().to_string(), owner);
            assert_eq!(owner.to_uppercase().parse(), Ok(proof.owner()));
            assert_eq!(Proof::verify(agent(1), proof.as_bytes()), Ok(proof));
        }
    }

    #[test]
    fn no_altered_cut_or_borrowed_proof_names_the_owner() {
        for (proof, _) in proofs() {
            let names_owner = |agent, bytes: &[u8]| {
                Proof::verify(agent, bytes).is_ok_and(|other| other.owner() == proof.owner())
            };
            assert!(!names_owner(agent(2), proof.as_bytes()));
            for at in (0..proof.bytes.len()).step_by(5) {
                let mut altered = proof.bytes.clone();
                altered[at] ^= 1;
                assert!(!names_owner(agent(1), &altered), "byte {at}");
                assert!(!names_owner(agent(1), &proof.bytes[..at]));
            }
        }
    }

    #[test]
    fn a_secret_key_is_no_owner() {
        let secret = bech32::encode::<Bech32>(Hrp::parse_unchecked("nsec"), &[7; 32]).unwrap();
        assert_eq!(secret.parse::<Owner>(), Err(ProofError::Owner));
    }
}
