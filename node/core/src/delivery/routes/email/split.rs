//! A bundle without its attachments, which the mail carries as files that anyone can open.
//!
//! It has a suite of its own, so a release that cannot join it again says that it is too old.

use std::collections::HashMap;

use hnode_protocol::{
    Hash,
    envelope::{self, MAGIC, Part},
    message::ATTACHMENT,
};

use super::MAX_CONTENT_BYTES;
use crate::{
    error::{BadMail, Result, TooLarge},
    text,
};

/// Where an envelope names its suite, and what a split bundle has there in place of 0.
const SUITE_AT: usize = MAGIC.len() + 1;
const SPLIT: u8 = 0xff;

/// `bundle`, whose header lists `parts`, without those that are attachments. Nothing if none is.
pub(super) fn split(bundle: &[u8], parts: &[Part]) -> Option<Vec<u8>> {
    parts.iter().find(|part| part.name.starts_with(ATTACHMENT))?;
    let size: u64 = parts.iter().map(|part| part.size).sum();
    let (head, mut rest) = bundle.split_at_checked(bundle.len().checked_sub(size as usize)?)?;
    let mut split = head.to_vec();
    *split.get_mut(SUITE_AT)? = SPLIT;
    for part in parts {
        let bytes = rest.split_off(..part.size as usize)?;
        if !part.name.starts_with(ATTACHMENT) {
            split.extend(bytes);
        }
    }
    Some(split)
}

/// The whole of `bundle`. What it lacks is found among `files` by its hash, whatever it is named.
pub(super) fn join(mut bundle: Vec<u8>, files: &HashMap<Hash, Vec<u8>>) -> Result<Vec<u8>> {
    let Some(suite @ &mut SPLIT) = bundle.get_mut(SUITE_AT) else { return Ok(bundle) };
    *suite = 0;
    let mut rest = bundle.as_slice();
    // The intake judges its age.
    let parts = envelope::verify(&mut rest, 0)?.header().parts.clone();
    if parts.iter().map(|part| part.size).sum::<u64>() > MAX_CONTENT_BYTES {
        return Err(TooLarge::Bundle { limit: MAX_CONTENT_BYTES }.into());
    }
    let mut whole = bundle[..bundle.len() - rest.len()].to_vec();
    for part in parts {
        whole.extend(match part.name.strip_prefix(ATTACHMENT) {
            Some(name) => files
                .get(&part.hash)
                .map(Vec::as_slice)
                .filter(|file| file.len() as u64 == part.size)
                .ok_or_else(|| BadMail::FileMissing(text::line(name)))?,
            None => {
                rest.split_off(..part.size as usize).ok_or(BadMail::Damaged("it is cut off"))?
            }
        });
    }
    whole.extend(rest);
    Ok(whole)
}
