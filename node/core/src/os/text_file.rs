//! Text on its way in from people's files.

use std::{fs::File, io::Read, path::Path};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::blocking;
use crate::error::{At, Error, Result, TooLarge};

/// Reads a text file of at most `limit` bytes, however it was saved.
pub fn read(path: &Path, limit: u64) -> Result<String> {
    blocking::check();
    read_from(File::open(path).at(path)?, limit).at(path)
}

/// Reads text of at most `limit` bytes to its end.
pub fn read_from(from: impl Read, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    if from.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(TooLarge::Text { limit }.into());
    }
    decode(&bytes)
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark. A file whose lines all end in CRLF,
/// or all in CR, gets LF; one that mixes them is left as it is.
pub(crate) fn decode(bytes: &[u8]) -> Result<String> {
    let (encoding, mark) = encoding(bytes);
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    // A legacy code page cannot be told from another, and a wrong guess would garble the text.
    let text = text.filter(|text| !text.contains('\0')).ok_or(Error::NotText)?;
    Ok(match (text.contains('\r'), text.matches('\n').count()) {
        (true, 0) => text.replace('\r', "\n"),
        (true, lines) if lines == text.matches("\r\n").count() => text.replace("\r\n", "\n"),
        _ => text.into_owned(),
    })
}

/// The Unicode encoding that a file's first bytes suggest, and the length of its byte order mark.
pub(crate) fn encoding(head: &[u8]) -> (&'static Encoding, usize) {
    Encoding::for_bom(head).unwrap_or_else(|| {
        let zeros =
            |from| head.iter().take(4096).skip(from).step_by(2).filter(|&&byte| byte == 0).count();
        match (zeros(0), zeros(1)) {
            // A stray zero does not make UTF-16, which would garble the text past the secret check.
            (even, odd) if 8 * (even + odd) < head.len().min(4096) => (UTF_8, 0),
            (even, odd) if odd > 2 * even => (UTF_16LE, 0),
            (even, odd) if even > 2 * odd => (UTF_16BE, 0),
            _ => (UTF_8, 0),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "折扣码 notes\nsecond line\n";
        let windows = clean.replace('\n', "\r\n");
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| {
            text.encode_utf16().flat_map(order).collect::<Vec<u8>>()
        };
        for saved in [
            format!("\u{feff}{windows}").into_bytes(),
            clean.replace('\n', "\r").into_bytes(),
            utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
            utf16(&format!("\u{feff}{clean}"), u16::to_be_bytes),
            utf16(clean, u16::to_le_bytes),
        ] {
            assert_eq!(decode(&saved).unwrap(), clean);
        }
        for bad in [&b"caf\xe9"[..], b"PASSWORD=hunter2\nend\0\n"] {
            assert!(matches!(decode(bad), Err(Error::NotText)));
        }
        assert_eq!(read_from(&b"1234"[..], 4).unwrap(), "1234");
        assert!(matches!(read_from(&b"12345"[..], 4), Err(Error::TooLarge(_))));
    }
}
