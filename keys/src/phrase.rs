//! The recovery phrase: BIP-39, then SLIP-0010 along ConnectOnion's path, so that one phrase
//! gives one address in both programs.

use std::{fmt, str::FromStr};

use bip39::{Language, Mnemonic};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha512;
use zeroize::Zeroizing;

use crate::Identity;

/// SLIP-0013's path for `https://oo.openonion.ai`, index 0. Every step is hardened.
const PATH: [u32; 5] = [13, 2_107_038_128, 851_645_955, 1_509_754_396, 381_167_091];

/// English BIP-39 words with a valid checksum. Wiped on drop.
pub struct Phrase(Mnemonic);

/// Why some text is no recovery phrase. It never holds a word.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PhraseError {
    /// Too many or too few words.
    #[error("a recovery phrase has 12 or 24 words, and this has {0}")]
    Count(usize),
    /// The word at this position, counted from 1, is not in the list.
    #[error("word {0} is not in the BIP-39 English list")]
    Word(usize),
    /// Known words that do not add up.
    #[error("the phrase's checksum fails: a word is wrong or out of order")]
    Checksum,
}

impl Phrase {
    /// Twelve random words.
    pub fn generate() -> Result<Self, PhraseError> {
        Ok(Self(Mnemonic::from_entropy(&*Zeroizing::new(crate::random::<16>()))?))
    }

    /// The words, to show to their owner once.
    pub fn reveal(&self) -> Zeroizing<String> {
        Zeroizing::new(self.0.to_string())
    }

    /// The identity that the phrase stands for.
    pub fn identity(&self) -> Identity {
        let seed = Zeroizing::new(self.0.to_seed_normalized(""));
        let mut node = hmac(b"ed25519 seed", &[&seed[..]]);
        for index in PATH {
            node = hmac(&node[32..], &[&[0], &node[..32], &(index | 1 << 31).to_be_bytes()]);
        }
        Identity::from_seed(&Zeroizing::new(std::array::from_fn(|i| node[i])))
    }
}

fn hmac(key: &[u8], parts: &[&[u8]]) -> Zeroizing<[u8; 64]> {
    // HMAC pads a short key with zeros to its block, and this form cannot fail.
    let mut block = Zeroizing::new([0; 128]);
    block[..key.len()].copy_from_slice(key);
    let mac = parts
        .iter()
        .fold(Hmac::<Sha512>::new((&*block).into()), |mac, part| mac.chain_update(part));
    Zeroizing::new(mac.finalize().into_bytes().into())
}

impl FromStr for Phrase {
    type Err = PhraseError;

    /// Case, line breaks, commas and the numbers of a numbered list do not matter.
    fn from_str(text: &str) -> Result<Self, PhraseError> {
        let words = Zeroizing::new(text.replace(|c: char| !c.is_alphabetic(), " "));
        let words = Zeroizing::new(words.to_lowercase());
        Ok(Self(Mnemonic::parse_in_normalized(Language::English, &words)?))
    }
}

impl From<bip39::Error> for PhraseError {
    fn from(error: bip39::Error) -> Self {
        match error {
            bip39::Error::BadWordCount(count) => Self::Count(count),
            bip39::Error::UnknownWord(index) => Self::Word(index + 1),
            _ => Self::Checksum,
        }
    }
}

impl fmt::Debug for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Phrase(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEGAL: &str =
        "legal winner thank year wave sausage worth useful legal winner thank yellow";

    fn address(text: &str) -> Result<String, PhraseError> {
        Ok(text.parse::<Phrase>()?.identity().address().to_string())
    }

    #[test]
    fn public_test_phrases_give_connectonions_addresses() {
        let abandon = format!("{}about", "abandon ".repeat(11));
        assert_eq!(
            address(&abandon).unwrap(),
            "0x54ff7e165926bca30e8b1535f22c053a0e0e2ca6d5a445a149bde23d90c6ee1e"
        );
        assert_eq!(
            address(LEGAL).unwrap(),
            "0xf8405257284c15e67fd759703d0c04afdf2f216153b9781946f096cae1990a95"
        );
    }

    #[test]
    fn a_phrase_as_people_write_it_down_is_the_same_phrase() {
        let numbered: String =
            LEGAL.split(' ').enumerate().map(|(i, w)| format!("{}. {w},\r\n", i + 1)).collect();
        assert_eq!(address(&numbered.to_uppercase()), address(LEGAL));
    }

    #[test]
    fn a_wrong_phrase_names_its_fault() {
        assert_eq!(address("legal winner"), Err(PhraseError::Count(2)));
        assert_eq!(address(&LEGAL.replace("wave", "wavy")), Err(PhraseError::Word(5)));
        assert_eq!(address(&LEGAL.replace("yellow", "year")), Err(PhraseError::Checksum));
    }
}
