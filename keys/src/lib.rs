//! Addresses, identities and sealing. Nothing here opens a file or reads a clock.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod address;
mod identity;
mod phrase;
mod proof;
mod seal;
mod stream;

pub use address::{Address, AddressError, BadSignature, Purpose, Signature};
pub use identity::{Identity, Pass};
pub use phrase::{Phrase, PhraseError};
pub use proof::{Owner, Proof, ProofError};
pub use seal::{KeyId, Opener, SealError, SealTo, SealingKey, SealingPublic, Suite};
pub use stream::{CHUNK, Decryptor, Encryptor, StreamError, StreamKey, sealed_len};

/// Bytes from the operating system's generator.
///
/// # Panics
/// If the system has none, since no key or nonce would then be safe.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    hpke::rand_core::Rng::fill_bytes(
        &mut hpke::rand_core::UnwrapErr(getrandom::SysRng),
        &mut bytes,
    );
    bytes
}
