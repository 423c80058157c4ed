//! Giving an edited text the form in which its file was saved.

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use super::text_file;
use crate::error::{Error, Result};

/// The byte order mark.
pub const MARK: char = '\u{feff}';

/// A byte that is not UTF-8, as in a Latin-1 comment, is held as this private character plus its value.
const STRAY: u32 = 0x10_ff00;

/// How a file's bytes stand for its text.
#[derive(Clone, Copy)]
pub(super) struct Form {
    encoding: &'static Encoding,
    /// UTF-16 with a byte order mark. In UTF-8 the mark stays in the text.
    marked: bool,
    /// Its lines end in CR alone, and the text's in LF.
    returns: bool,
}

impl Form {
    pub const PLAIN: Self = Self { encoding: UTF_8, marked: false, returns: false };

    /// The text of `bytes`, and the form that makes exactly those bytes of it again.
    pub fn of(bytes: &[u8]) -> Result<(String, Self)> {
        let (encoding, mark) = text_file::encoding(bytes);
        let mut text = String::new();
        if encoding == UTF_8 {
            for chunk in bytes.utf8_chunks() {
                let stray = |byte: &u8| char::from_u32(STRAY + u32::from(*byte));
                text += chunk.valid();
                text.extend(chunk.invalid().iter().filter_map(stray));
            }
        } else {
            text += &encoding.decode_without_bom_handling(&bytes[mark..]).0;
        }
        let returns = text.contains('\r') && !text.contains('\n');
        let text = if returns { text.replace('\r', "\n") } else { text };
        let form = Self { encoding, marked: encoding != UTF_8 && mark > 0, returns };
        if form.encode(&text) == bytes { Ok((text, form)) } else { Err(Error::NotText) }
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(text.len());
        let order = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        for c in self.marked.then_some(MARK).into_iter().chain(text.chars()) {
            let c = if self.returns && c == '\n' { '\r' } else { c };
            match u32::from(c).checked_sub(STRAY) {
                _ if self.encoding != UTF_8 => {
                    bytes.extend(c.encode_utf16(&mut [0; 2]).iter().flat_map(|unit| order(*unit)));
                }
                Some(stray) => bytes.push(stray as u8),
                None => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        bytes
    }
}

/// How the lines of `text` end.
pub fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// `edited`, with the byte order mark and the line ends of `original`, which a TOML editor drops.
pub(crate) fn restyled(original: &str, edited: &str) -> String {
    let (body, newline) = (original.trim_start_matches(MARK), newline(original));
    let old: Vec<_> = body.split_inclusive('\n').collect();
    let new: Vec<_> = edited.trim_start_matches(MARK).lines().collect();
    let same = |(old, new): &(&&str, &&str)| old.trim_end_matches(['\r', '\n']) == **new;
    let head = old.iter().zip(&new).take_while(same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(same).count();
    let mut text = old[..head].concat();
    if (1..new.len()).contains(&head) && !text.ends_with('\n') {
        text += newline;
    }
    text.extend(new[head..new.len() - tail].iter().flat_map(|line| [line, newline]));
    text += &old[old.len() - tail..].concat();
    let text = if edited.ends_with('\n') { &text } else { text.trim_end_matches(['\r', '\n']) };
    format!("{}{text}", &original[..original.len() - body.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_did_not_change_keep_their_bytes() {
        for (original, edited, wanted) in [
            ("\u{feff}a\r\nb\nc\r\nd", "a\nb\nX\nd\n", "\u{feff}a\r\nb\nX\r\nd"),
            ("a", "a\nb\n", "a\nb\n"),
            ("a\r\nb\r\n", "a", "a"),
            ("a\na\n", "a\n", "a\n"),
            ("", "a\n", "a\n"),
        ] {
            assert_eq!(restyled(original, edited), wanted);
        }
    }
}
