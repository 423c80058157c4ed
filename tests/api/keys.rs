//! The public API of `hnode-keys`.

use std::{
    fmt::{Debug, Display},
    io,
    str::FromStr,
};

use hnode_keys::{
    Address, AddressError, BadSignature, CHUNK, Decryptor, Encryptor, Identity, KeyId, Opener,
    Owner, Pass, Phrase, PhraseError, Proof, ProofError, Purpose, SealError, SealTo, SealingKey,
    SealingPublic, Signature, StreamError, StreamKey, Suite,
};
use serde::Serialize;
use zeroize::Zeroizing;

use crate::checks::*;

same!(KeyId, [u8; 8]);

implements!(Address: Auto + Data + Key + Serde + Copy + FromStr<Err = AddressError> + Display);
functions! { Address:
    fn from_bytes(bytes: &[u8; 32]) -> Result<Address, AddressError>;
    fn as_bytes(it: &Address) -> &[u8; 32];
    fn short(it: &Address) -> String;
    fn verify(
        it: &Address, purpose: Purpose, body: &[u8], signature: &Signature,
    ) -> Result<(), BadSignature>;
}

exhaustive! { AddressError { Shape, Wallet, Length(usize), NotAKey }}
implements!(AddressError: Auto + Fault + Clone + PartialEq + Eq);

const _: BadSignature = BadSignature;
implements!(BadSignature: Auto + Fault + Clone + Copy + PartialEq + Eq);

variants! { Purpose { Envelope, Card, RelayLogin, Collect, Input, Exec }}
implements!(Purpose: Auto + Data + Copy);

implements!(Signature: Auto + Data + Serde + Copy);
functions! { Signature:
    fn from_bytes(bytes: &[u8; 64]) -> Signature;
    fn to_bytes(it: &Signature) -> [u8; 64];
}

implements!(Identity: Auto + Clone + Debug);
functions! { Identity:
    fn from_seed(seed: &[u8; 32]) -> Identity;
    fn generate() -> Identity;
    fn address(it: &Identity) -> Address;
    fn sign(it: &Identity, purpose: Purpose, body: &[u8]) -> Signature;
    fn transport_seed(it: &Identity) -> Zeroizing<[u8; 32]>;
    fn pass_to(it: &Identity, recipient: Address, relay: Address) -> Pass;
    fn pass_from(it: &Identity, sender: Address, relay: Address) -> Pass;
}

implements!(Pass: Auto + Data + Serde);
functions! { Pass:
    fn invited(secret: &[u8; 16], inviter: Address, relay: Address) -> Pass;
    fn hash(it: &Pass) -> [u8; 32];
}

implements!(Phrase: Auto + FromStr<Err = PhraseError> + Debug);
functions! { Phrase:
    fn generate() -> Result<Phrase, PhraseError>;
    fn reveal(it: &Phrase) -> Zeroizing<String>;
    fn identity(it: &Phrase) -> Identity;
}

exhaustive! { PhraseError { Count(usize), Word(usize), Checksum }}
implements!(PhraseError: Auto + Fault + Clone + PartialEq + Eq + From<bip39::Error>);

exhaustive! { Owner { Wallet([u8; 20]), Nostr([u8; 32]) }}
implements!(Owner: Auto + Data + Copy + FromStr<Err = ProofError> + Display + Serialize);

implements!(Proof: Auto + Data);
functions! { Proof:
    fn statement(agent: Address) -> String;
    fn from_wallet(agent: Address, signature: &str) -> Result<Proof, ProofError>;
    fn from_nostr(agent: Address, event: &str) -> Result<Proof, ProofError>;
    fn verify(agent: Address, bytes: &[u8]) -> Result<Proof, ProofError>;
    fn owner(it: &Proof) -> Owner;
    fn as_bytes(it: &Proof) -> &[u8];
}

exhaustive! { ProofError { WalletShape, EventShape, Statement, Signature, Unknown, Owner }}
implements!(ProofError: Auto + Fault + Clone + Copy + PartialEq + Eq);

exhaustive! { Opener<'static> { Identity(&'static Identity), Card(&'static SealingKey) }}
implements!(Opener<'static>: Auto + Debug + Clone + Copy);
functions! { Opener:
    fn decapsulate(
        it: &Opener<'_>, encapsulated: &[u8], info: &[u8],
    ) -> Result<StreamKey, SealError>;
}

const _: SealError = SealError;
implements!(SealError: Auto + Fault + Clone + Copy + PartialEq + Eq + From<hpke::HpkeError>);

exhaustive! { SealTo<'static> { Address(Address), Card(&'static SealingPublic) }}
implements!(SealTo<'static>: Auto + Debug + Clone + Copy);
functions! { SealTo:
    fn names(it: &SealTo<'_>) -> (Suite, KeyId);
    fn encapsulate(it: &SealTo<'_>, info: &[u8]) -> Result<(Vec<u8>, StreamKey), SealError>;
}

implements!(SealingKey: Auto + Debug);
functions! { SealingKey:
    fn generate() -> SealingKey;
    fn from_seed(seed: &[u8; 32]) -> SealingKey;
    fn seed(it: &SealingKey) -> &[u8; 32];
    fn public(it: &SealingKey) -> Result<SealingPublic, SealError>;
}

implements!(SealingPublic: Auto + Data + Serde);
functions! { SealingPublic:
    fn id(it: &SealingPublic) -> KeyId;
}

exhaustive! { Suite { Address, Card }}
implements!(Suite: Auto + Data + Copy);
functions! { Suite:
    fn encapsulated_len(it: Suite) -> usize;
}

implements!(Decryptor<io::Empty>: Auto + io::Read);
functions! { Decryptor:
    fn new[R: io::Read](key: StreamKey, from: R) -> Decryptor<R>;
}

implements!(Encryptor<Vec<u8>>: Auto + io::Write);
functions! { Encryptor:
    fn new[W: io::Write](key: StreamKey, out: W) -> Encryptor<W>;
    fn finish[W: io::Write](it: Encryptor<W>) -> io::Result<W>;
}

const _: StreamError = StreamError;
implements!(StreamError: Auto + Fault + Clone + Copy + PartialEq + Eq);

implements!(StreamKey: Auto);

const _: usize = CHUNK;
functions! { hnode_keys:
    fn sealed_len(plain: u64) -> u64;
    fn random[const N: usize]() -> [u8; N];
}
