//! The lines of a JSON Lines file as text that a parser takes, in bounded memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use memchr::{memchr, memmem};

/// No client writes a longer row, and a compressed file could go on for ever.
const MAX_ROW_BYTES: usize = 256 << 20;
/// A row up to this size is taken as it is. A longer one goes through [`Clip`].
const PLAIN_ROW_BYTES: usize = 1 << 20;
/// The text kept of a long row. With the JSON around it, a brief could hold little more.
const KEPT_ROW_BYTES: usize = 12 << 20;
/// What each further string keeps once the row is full: enough for any key, id or path.
const KEPT_STRING_BYTES: usize = 4096;
/// A row that is still this long with its strings clipped is given up.
const ABANDONED_ROW_BYTES: usize = 16 << 20;

/// Where lines come from.
pub(super) trait Source: Send {
    /// Its bytes as UTF-8, through a buffer of this size.
    fn open<'a>(self, buffer: usize) -> io::Result<Box<dyn BufRead + 'a>>
    where
        Self: 'a;
}

/// A stretch of a plain file that begins at a line.
pub(super) struct Stretch<R>(pub R);

impl<R: Read + Send> Source for Stretch<R> {
    fn open<'a>(self, buffer: usize) -> io::Result<Box<dyn BufRead + 'a>>
    where
        Self: 'a,
    {
        Ok(Box::new(BufReader::with_capacity(buffer, self.0)))
    }
}

impl Source for &Path {
    fn open<'a>(self, buffer: usize) -> io::Result<Box<dyn BufRead + 'a>>
    where
        Self: 'a,
    {
        let mut input = Stretch(File::open(self)?).open(buffer)?;
        if input.fill_buf()?.starts_with(&[0x28, 0xb5, 0x2f, 0xfd]) {
            input = Box::new(BufReader::with_capacity(buffer, zstd::Decoder::with_buffer(input)?));
        }
        match encoding_rs::Encoding::for_bom(input.fill_buf()?) {
            Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => input.consume(mark),
            Some((encoding, _)) => {
                input = Box::new(BufReader::new(Utf16(input, encoding.new_decoder())))
            }
            None => {}
        }
        Ok(input)
    }
}

pub(super) struct Lines<'a> {
    input: Box<dyn BufRead + 'a>,
    row: Vec<u8>,
    /// How much of the buffer the last row was, if it was not copied.
    lent: usize,
    escapes: memmem::Finder<'static>,
}

impl<'a> Lines<'a> {
    pub fn open(source: impl Source + 'a, buffer: usize) -> io::Result<Self> {
        let input = source.open(buffer)?;
        Ok(Self { input, row: Vec::new(), lent: 0, escapes: memmem::Finder::new(b"\\u") })
    }

    pub fn next(&mut self) -> io::Result<Option<Cow<'_, str>>> {
        self.input.consume(std::mem::take(&mut self.lent));
        // Most rows lie whole in the buffer and need no mending, so they need no copy.
        let chunk = filled(&mut self.input)?;
        if let Some(end) =
            memchr(b'\n', chunk).filter(|&end| self.escapes.find(&chunk[..end]).is_none())
        {
            self.lent = end + 1;
            return Ok(self.input.fill_buf()?.get(..end).map(text));
        }
        self.row.clear();
        let (mut length, mut clip) = (0, None::<Clip>);
        loop {
            let chunk = filled(&mut self.input)?;
            if chunk.is_empty() {
                if length == 0 {
                    return Ok(None);
                }
                break;
            }
            let end = memchr(b'\n', chunk);
            let part = &chunk[..end.unwrap_or(chunk.len())];
            length += part.len();
            if length > MAX_ROW_BYTES {
                return Err(io::Error::other(format!(
                    "a line is longer than {} MiB",
                    MAX_ROW_BYTES >> 20
                )));
            }
            if length > PLAIN_ROW_BYTES && clip.is_none() {
                clip.insert(Clip::default()).feed(&std::mem::take(&mut self.row), &mut self.row);
            }
            match &mut clip {
                Some(clip) => clip.feed(part, &mut self.row),
                None => self.row.extend_from_slice(part),
            }
            let used = part.len() + usize::from(end.is_some());
            self.input.consume(used);
            if end.is_some() {
                break;
            }
        }
        self.mend_surrogates();
        Ok(Some(text(&self.row)))
    }

    /// Clients written in JavaScript cut strings inside an emoji, and serde_json refuses the half.
    fn mend_surrogates(&mut self) {
        let unit = |row: &[u8], at: usize| {
            let digits = row.get(at..at + 6)?.strip_prefix(b"\\u")?;
            u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
        };
        let mut from = 0;
        while let Some(at) = self.escapes.find(&self.row[from..]).map(|found| from + found) {
            from = at + 2;
            if self.row[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1 {
                continue;
            }
            match (unit(&self.row, at), unit(&self.row, at + 6)) {
                (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => from = at + 12,
                (Some(0xd800..=0xdfff), _) => self.row[at..at + 6].copy_from_slice(b"\\ufffd"),
                _ => {}
            }
        }
    }
}

fn filled(input: &mut dyn BufRead) -> io::Result<&[u8]> {
    match input.fill_buf() {
        // A compressed file that is still being written ends like any other torn file.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(&[]),
        filled => filled,
    }
}

/// The lossy conversion is many times slower, even on valid text.
fn text(row: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(row).map_or_else(|_| String::from_utf8_lossy(row), Into::into)
}

/// Shortens the strings of a long row as it streams past, leaving valid JSON. Inline images go
/// first, so that text which follows them survives.
#[derive(Default)]
struct Clip {
    /// Where the open string's content begins in the row.
    string: Option<usize>,
    after_backslash: bool,
    hex_digits_left: u8,
    judged: bool,
    dropping: bool,
}

impl Clip {
    fn feed(&mut self, bytes: &[u8], row: &mut Vec<u8>) {
        for &byte in bytes {
            if row.len() >= ABANDONED_ROW_BYTES {
                return;
            }
            let Some(start) = self.string else {
                row.push(byte);
                self.string = (byte == b'"').then_some(row.len());
                continue;
            };
            if self.after_backslash {
                self.after_backslash = false;
                self.hex_digits_left = if byte == b'u' { 4 } else { 0 };
            } else if self.hex_digits_left > 0 {
                self.hex_digits_left -= 1;
            } else if byte == b'"' {
                *self = Self::default();
            } else {
                self.after_backslash = byte == b'\\';
                let starts_character = byte & 0xc0 != 0x80;
                if !self.dropping && starts_character && row.len() - start >= KEPT_STRING_BYTES {
                    self.consider_cut(start, row);
                }
            }
            if !self.dropping {
                row.push(byte);
            }
        }
    }

    fn consider_cut(&mut self, start: usize, row: &mut Vec<u8>) {
        let encoded = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=:;,-_".contains(byte);
        let image = !std::mem::replace(&mut self.judged, true) && row[start..].iter().all(encoded);
        if image {
            row.truncate(start);
        }
        if image || row.len() >= KEPT_ROW_BYTES {
            row.extend_from_slice("[… cut: too long]".as_bytes());
            self.dropping = true;
        }
    }
}

/// UTF-16 read as UTF-8: what a redirect in Windows PowerShell makes of a file.
struct Utf16<'a>(Box<dyn BufRead + 'a>, encoding_rs::Decoder);

impl Read for Utf16<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = self.0.fill_buf()?;
            let (_, read, written, _) = self.1.decode_to_utf8(input, out, false);
            self.0.consume(read);
            if written > 0 || read == 0 {
                return Ok(written);
            }
        }
    }
}
