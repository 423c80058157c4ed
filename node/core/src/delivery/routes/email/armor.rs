//! Bytes as a block of text that survives quoting, re-wrapping and a trip through HTML.

use std::{io::Read, sync::LazyLock};

use data_encoding::{BASE64, BASE64_NOPAD};
use regex::Regex;

use crate::error::{BadMail, Result, TooLarge};

/// The words after `BEGIN` and `END` in our own blocks.
const LABEL: &str = "HNODE BUNDLE";

/// Leaves room for several levels of quoting before a mail program wraps the line.
const LINE: usize = 64;

/// What mail programs put between words and lines: spaces, quote marks and invisible breaks.
const FILLER: &str = r"[\s>|\u{ad}\u{200b}-\u{200d}\u{2060}\u{feff}]";

static OURS: LazyLock<Markers> = LazyLock::new(|| Markers::of(LABEL));
pub(super) static CONNECTONION: LazyLock<Markers> =
    LazyLock::new(|| Markers::of("CO HANDOFF BUNDLE"));

/// The lines around one kind of block.
pub(super) struct Markers {
    begin: Regex,
    end: Regex,
}

/// Compresses a signed envelope and writes it as a block.
pub fn wrap(bundle: &[u8]) -> Result<String> {
    let packed = zstd::encode_all(bundle, 0)?;
    let lines: Vec<String> =
        packed.chunks(LINE / 4 * 3).map(|chunk| BASE64.encode(chunk)).collect();
    Ok(format!("-----BEGIN {LABEL}-----\n{}\n-----END {LABEL}-----\n", lines.join("\n")))
}

/// The signed envelope in the last of our blocks in `text`, if it is no larger than `limit`.
pub fn unwrap(text: &str, limit: u64) -> Result<Option<Vec<u8>>> {
    let Some(packed) = OURS.decode(text)? else { return Ok(None) };
    let mut bundle = Vec::new();
    zstd::Decoder::new(packed.as_slice())
        .and_then(|decoder| decoder.take(limit + 1).read_to_end(&mut bundle))
        .map_err(|_| BadMail::Damaged("lines are missing or changed"))?;
    if bundle.len() as u64 > limit {
        return Err(TooLarge::Bundle { limit }.into());
    }
    Ok(Some(bundle))
}

/// `text` up to our first block.
pub(super) fn before(text: &str) -> &str {
    OURS.begin.find(text).map_or(text, |begin| &text[..begin.start()])
}

/// Whether a block of either kind begins in `text`.
pub(super) fn is_in(text: &str) -> bool {
    OURS.begin.is_match(text) || CONNECTONION.begin.is_match(text)
}

impl Markers {
    #[expect(clippy::expect_used, reason = "each label is a constant")]
    fn of(label: &str) -> Self {
        let [begin, end] = ["BEGIN", "END"].map(|word| {
            // A narrow window may break a line inside a word.
            let letters = word.chars().chain(label.chars()).filter(|&letter| letter != ' ');
            let words = letters.map(String::from).collect::<Vec<_>>().join(&format!("{FILLER}*"));
            // Editors turn runs of hyphens into dashes. The closing ones are left, as they may open the next.
            Regex::new(&format!("[-–—]{{2,}}{FILLER}*(?i:{words})")).expect("the pattern compiles")
        });
        Self { begin, end }
    }

    /// The bytes of the last such block. The last, because the brief above it may quote one.
    pub fn decode(&self, text: &str) -> Result<Option<Vec<u8>>> {
        let Some(begin) = self.begin.find_iter(text).last() else { return Ok(None) };
        let rest = &text[begin.end()..];
        let end =
            self.end.find(rest).ok_or(BadMail::Damaged("it is cut off before its END line"))?;
        // Whatever is outside the alphabet was added on the way; the signature or hash judges the rest.
        let digits: Vec<u8> = rest[..end.start()]
            .bytes()
            .filter(|b| b.is_ascii_alphanumeric() || b"+/".contains(b))
            .collect();
        let bytes = BASE64_NOPAD.decode(&digits);
        Ok(Some(bytes.map_err(|_| BadMail::Damaged("characters are missing or changed"))?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> (Vec<u8>, String) {
        let mut rng = fastrand::Rng::with_seed(7);
        let bytes: Vec<u8> = (0..700).map(|_| rng.u8(..)).collect();
        let block = wrap(&bytes).unwrap();
        (bytes, block)
    }

    #[test]
    fn survives_what_mail_programs_do() {
        let (bytes, block) = sample();
        let rewrapped: Vec<String> = block
            .lines()
            .map(|line| {
                format!("{}\n> {}", &line[..16.min(line.len())], &line[16.min(line.len())..])
            })
            .collect();
        for text in [
            block.replace('\n', "\r\n"),
            block.replace('\n', "\n> > "),
            block.replace('\n', " "),
            block.replace('\n', ""),
            block.replace(' ', "\u{a0}"),
            block.replace(' ', "\n>> "),
            block.replace("-----", "—–"),
            block.replace("BEGIN HNODE BUNDLE", "Begin hnode bundle"),
            block.replace('A', "A\u{200b}"),
            rewrapped.join("\n"),
            format!(
                "The brief quotes -----BEGIN {LABEL}----- and\n{}\nthen:\n{block}",
                wrap(b"other").unwrap()
            ),
        ] {
            assert_eq!(unwrap(&text, 700).unwrap().as_ref(), Some(&bytes), "{text}");
        }
    }

    #[test]
    fn damage_and_excess_are_named() {
        let (_, block) = sample();
        let mut lines: Vec<&str> = block.lines().collect();
        lines.remove(3);
        assert!(unwrap(&block[..300], 700).unwrap_err().to_string().contains("cut off"));
        assert!(unwrap(&lines.join("\n"), 700).unwrap_err().to_string().contains("missing"));
        assert!(unwrap(&block, 699).unwrap_err().to_string().contains("unpacks to more"));
        assert_eq!(unwrap("no block here", 700).unwrap(), None);
    }
}
