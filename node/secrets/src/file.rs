//! The check on files of any size, in flat memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use super::{Finding, Hit, Lines, REDACTED, Scanner};
use crate::error::{Error, at};
use crate::parallel::{in_parallel, threads};

/// How many characters are scanned at a time.
pub(super) const WINDOW: usize = 1 << 20;

/// A secret that starts this near the end of a window waits for the next, which holds it whole.
pub(super) const AHEAD: usize = 64 << 10;

/// What a window keeps of the text before it, for a label or the start of a URL.
pub(super) const BEHIND: usize = 4 << 10;

/// The most findings kept for one file. One is enough to refuse it.
const MAX_FINDINGS: usize = 100;

/// What the check made of a file.
#[derive(Debug, Default)]
pub struct FileReport {
    /// The first secrets in it.
    pub findings: Vec<Finding>,
    /// It is not text. Secrets in plain sight are still found, but packed ones cannot be.
    pub unscanned: bool,
}

/// ASCII, UTF-8 and Latin-1 all spell a secret with the same bytes, so only UTF-16 needs telling.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    Bytes,
    Utf16Le,
    Utf16Be,
}

/// A hit in a file, with its line and its value.
pub(crate) type Report<'a> = (Hit<'a>, usize, &'a [u8]);

impl Scanner {
    /// The secrets in a file, which findings call `place`.
    pub fn scan_file(&self, place: &str, path: &Path) -> Result<FileReport, Error> {
        self.scan_section(place, path, 0..u64::MAX)
    }

    /// The same for these `bytes` of it, as if they were a file of their own.
    pub fn scan_section(
        &self,
        place: &str,
        path: &Path,
        bytes: Range<u64>,
    ) -> Result<FileReport, Error> {
        let scan = || {
            let (place, mut findings, file) = (self.redact(place), Vec::new(), File::open(path)?);
            let size = bytes.end.min(file.metadata()?.len()).saturating_sub(bytes.start);
            let open = || (&file).seek(SeekFrom::Start(bytes.start)).map(|_| (&file).take(size));
            let (encoding, unscanned) =
                self.stream(open()?, None, keep_in(self, &place, &mut findings))?;
            // A file may mix encodings, as after PowerShell's `>>`. Without its zeros, UTF-16 is ASCII.
            if findings.iter().all(|it| it.allowed) && (unscanned || encoding != Encoding::Bytes) {
                let narrowed = Narrowed {
                    file: BufReader::with_capacity(AHEAD, open()?),
                    only_wide: encoding == Encoding::Bytes,
                };
                self.stream(narrowed, Some(Encoding::Bytes), keep_in(self, &place, &mut findings))?;
                self.scan_archive(&place, open()?, &mut findings)?;
            }
            Ok(FileReport { findings, unscanned })
        };
        scan().map_err(at(path))
    }

    /// Copies a file with its secrets replaced and every other byte kept, and counts them.
    /// A binary file with a secret is refused, because a replacement would corrupt it.
    pub fn redact_file(&self, from: &Path, to: &Path) -> Result<usize, Error> {
        let folder =
            to.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let mut copy = BufWriter::new(tempfile::NamedTempFile::new_in(folder).map_err(at(to))?);
        let mut source = BufReader::new(File::open(from).map_err(at(from))?);
        let (mut count, mut copied) = (0, 0);
        let replace = |(Hit { rule, range }, _, value): Report, encoding: Encoding| {
            if self.is_allowed(rule, value) {
                return Ok(());
            }
            // A secret that crosses two windows is reported by both.
            if let Some(between) = range.start.checked_sub(copied) {
                io::copy(&mut source.by_ref().take(between as u64), &mut copy)?;
                copy.write_all(&encoding.encode(REDACTED))?;
                (count, copied) = (count + 1, range.start);
            }
            io::copy(&mut source.by_ref().take((range.end - copied) as u64), &mut io::sink())?;
            copied = range.end;
            Ok(())
        };
        let streamed = File::open(from).and_then(|file| self.stream(file, None, replace));
        if streamed.map_err(at(from))?.1 && count > 0 {
            return Err(Error::Binary(self.redact(&from.display().to_string())));
        }
        io::copy(&mut source, &mut copy).map_err(at(to))?;
        let copy = copy.into_inner().map_err(io::IntoInnerError::into_error).map_err(at(to))?;
        // It may be `to`, and Windows replaces no file that is open.
        drop(source);
        copy.persist(to).map_err(|failure| failure.error).map_err(at(to))?;
        Ok(count)
    }

    /// Reports each secret, in order of its end, and returns the encoding and whether it is binary.
    pub(crate) fn stream<'a>(
        &'a self,
        mut file: impl Read,
        encoding: Option<Encoding>,
        mut report: impl FnMut(Report, Encoding) -> io::Result<()>,
    ) -> io::Result<(Encoding, bool)> {
        let mut raw = Vec::new();
        let mut read = |raw: &mut Vec<u8>| {
            raw.clear();
            (&mut file).take(WINDOW as u64).read_to_end(raw)
        };
        read(&mut raw)?;
        let encoding = encoding.unwrap_or_else(|| Encoding::of(&raw));
        let width = if encoding == Encoding::Bytes { 1 } else { 2 };
        let mut binary = raw.starts_with(b"%PDF-");
        let (mut text, mut lines) = (Vec::new(), Lines::default());
        // Positions count characters: where `text` starts, and where the last secret ended.
        let (mut origin, mut reported) = (0, 0);
        loop {
            // A window for each thread, with the part of it whose secrets are its own to report.
            let (mut windows, mut last) = (Vec::new(), false);
            while !last && windows.len() < threads() {
                let fresh = text.len().saturating_sub(AHEAD);
                encoding.narrow_into(&raw, &mut text);
                last = raw.len() < WINDOW;
                let settled = if last { text.len() } else { text.len() - AHEAD };
                windows.push((fresh.saturating_sub(BEHIND)..text.len(), fresh..settled));
                if !last {
                    read(&mut raw)?;
                }
            }
            binary = binary || memchr::memchr(0, &text).is_some();
            let hits = in_parallel(windows, |(window, own)| {
                let placed = |hit: Hit<'a>| Hit {
                    range: window.start + hit.range.start..window.start + hit.range.end,
                    ..hit
                };
                let hits = self.hits(&text[window.clone()]).into_iter().map(placed);
                Vec::from_iter(
                    hits.filter(|it| it.range.start < own.end && it.range.end > own.start),
                )
            });
            for Hit { rule, range } in hits.into_iter().flatten() {
                let (start, end) = (origin + range.start, origin + range.end);
                if end > reported {
                    reported = end;
                    let hit = Hit { rule, range: start * width..end * width };
                    report((hit, lines.at(&text, range.start), &text[range]), encoding)?;
                }
            }
            if last {
                return Ok((encoding, binary));
            }
            let passed = text.len() - AHEAD - BEHIND;
            lines.at(&text, passed + BEHIND);
            lines.counted_to -= passed;
            text.drain(..passed);
            origin += passed;
        }
    }
}

/// Keeps the first findings. A value that is allowed counts once, so it cannot crowd out another.
pub(crate) fn keep_in(
    scanner: &Scanner,
    place: &str,
    findings: &mut Vec<Finding>,
) -> impl FnMut(Report, Encoding) -> io::Result<()> {
    move |(hit, line, value), _| {
        if findings.len() < MAX_FINDINGS + scanner.allowed.len() {
            let found = scanner.finding(place, line, value, hit);
            if !(found.allowed && findings.iter().any(|it| it.id == found.id)) {
                findings.push(found);
            }
        }
        Ok(())
    }
}

/// A file without its zeros.
struct Narrowed<R> {
    file: R,
    /// Also without the bytes that stand beside no zero, which is nearly all of a binary file.
    only_wide: bool,
}

impl<R: BufRead> Read for Narrowed<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        /// So many bytes are looked at before the next zero is searched for.
        const BLOCK: usize = 8;
        loop {
            let (bytes, mut kept) = (self.file.fill_buf()?, 0);
            let bytes = &bytes[..bytes.len().min(out.len())];
            let byte = |at: usize| bytes.get(at).copied().unwrap_or(0);
            let mut start = 0;
            while start < bytes.len() {
                for (at, &this) in (start..start + BLOCK).zip(&bytes[start..]) {
                    let is_wide = (byte(at.wrapping_sub(1)) == 0) | (byte(at + 1) == 0);
                    out[kept] = this;
                    kept += usize::from((this != 0) & (!self.only_wide | is_wide));
                }
                start += BLOCK;
                if let Some(rest) = bytes.get(start - 1..).filter(|_| self.only_wide) {
                    // To the byte before the next zero, or else to the last, which one may follow.
                    start += memchr::memchr(0, rest).unwrap_or(rest.len()).saturating_sub(2);
                }
            }
            let count = bytes.len();
            self.file.consume(count);
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}

impl Encoding {
    /// By the byte order mark, or else by which half of each pair is zero.
    fn of(start: &[u8]) -> Encoding {
        let pairs = start[..start.len().min(4096)].as_chunks::<2>().0;
        let mostly_zero =
            |half: usize| pairs.iter().filter(|pair| pair[half] == 0).count() * 3 > pairs.len();
        match pairs.first() {
            _ if pairs.contains(&[0, 0]) => Encoding::Bytes,
            Some([0xff, 0xfe]) => Encoding::Utf16Le,
            Some([0xfe, 0xff]) => Encoding::Utf16Be,
            _ if mostly_zero(1) => Encoding::Utf16Le,
            _ if mostly_zero(0) => Encoding::Utf16Be,
            _ => Encoding::Bytes,
        }
    }

    fn narrow_into(self, raw: &[u8], window: &mut Vec<u8>) {
        let pairs = raw.as_chunks::<2>().0.iter();
        match self {
            Encoding::Bytes => window.extend_from_slice(raw),
            Encoding::Utf16Le => window.extend(pairs.map(|pair| narrow(u16::from_le_bytes(*pair)))),
            Encoding::Utf16Be => window.extend(pairs.map(|pair| narrow(u16::from_be_bytes(*pair)))),
        }
    }

    fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Encoding::Bytes => text.into(),
            Encoding::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// One byte for a UTF-16 unit: Latin-1 as it is, and anything else as some byte beyond ASCII.
/// Positions then convert by doubling.
pub(super) fn narrow(unit: u16) -> u8 {
    u8::try_from(unit).unwrap_or(unit.to_le_bytes()[0] | 0x80)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_beside_a_zero_is_kept_and_no_other() {
        let mut random = fastrand::Rng::with_seed(3);
        for (length, rarity) in (1..200).flat_map(|it| [2, 9, 40].map(|rarity| (it, rarity))) {
            let bytes = Vec::from_iter((0..length).map(|_| random.u8(..rarity)));
            let padded = [&[0], &bytes[..], &[0]].concat();
            let wide = padded.array_windows().filter(|[a, b, c]| *b != 0 && (*a == 0 || *c == 0));
            let (mut narrowed, mut out) =
                (Narrowed { file: &bytes[..], only_wide: true }, [0; 200]);
            let count = narrowed.read(&mut out).unwrap();
            assert_eq!(out[..count], Vec::from_iter(wide.map(|[_, b, _]| *b)));
        }
    }
}
