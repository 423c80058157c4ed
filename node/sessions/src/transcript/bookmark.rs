//! Reading only what a client has added to a session since the last time.
//!
//! A bookmark holds all that was gathered from the start of a transcript, and how long that start
//! is. It is encrypted under the hash of those very bytes. So it does not open once any of them has
//! changed, and it keeps no secret readable that was deleted with its transcript.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use blake3::Hasher;
use chacha20poly1305::{AeadInOut, KeyInit, XChaCha20Poly1305};
use hnode_secrets::in_parallel;
use serde::{Serialize, de::DeserializeOwned};

use super::lines::Stretch;
use super::rows::{self, Count, Row};
use super::{Session, Sink, Transcript};
use crate::{Error, Result};

/// A bookmark moves when so much has been added. Reading less is quicker than saving it.
const STEP: u64 = if cfg!(test) { 1 } else { 1 << 20 };
/// How far from its end a file is searched for the end of a row.
const TAIL: u64 = 64 << 10;

/// A transcript is hashed in blocks of this size, so that two threads can share the work.
const BLOCK: u64 = if cfg!(test) { 4096 } else { 4 << 20 };

/// What a reader remembers from one row to the next.
pub(super) trait Parser: Serialize + DeserializeOwned {
    /// What it knows of one of a session's files, such as where that stops counting.
    type About;

    fn begin(_about: &Self::About, _sink: &mut dyn Sink) {}

    fn row(&mut self, row: &str, about: &Self::About, sink: &mut dyn Sink) -> Row;
}

/// Gives `parser` the rows of a session's `files`, which are listed newest first. Only the newest
/// may still grow.
pub(super) fn read<P: Parser>(
    session: &Session,
    files: &[(PathBuf, P::About)],
    parser: &mut P,
    sink: &mut dyn Sink,
) -> Result<()> {
    if let Some((bookmark, transcript)) = session.bookmark.as_deref().zip(sink.as_transcript())
        && let Some(end) = whole_rows(&session.file).filter(|end| *end >= STEP)
        && let Ok(earlier) = hash_earlier(files)
    {
        return resume(bookmark, (earlier, end), files, parser, transcript);
    }
    from_the_start(files, parser, sink)
}

fn from_the_start<P: Parser>(
    files: &[(PathBuf, P::About)],
    parser: &mut P,
    sink: &mut dyn Sink,
) -> Result<()> {
    files.iter().rev().try_for_each(|(file, about)| {
        P::begin(about, sink);
        rows::each(file, sink, |row, sink| parser.row(row, about, sink))
    })
}

/// Reads on from the bookmark if it still fits, and moves it to `end`.
fn resume<P: Parser>(
    bookmark: &Path,
    (earlier, end): (Hasher, u64),
    files: &[(PathBuf, P::About)],
    parser: &mut P,
    transcript: &mut Transcript,
) -> Result<()> {
    let [(path, about), older @ ..] = files else { return Ok(()) };
    let failed = |error| Error::File(path.clone(), error);
    let (mut file, mut count) = (File::open(path).map_err(failed)?, Count::default());
    let (from, blocks) = match open(bookmark, path, end, &earlier) {
        Some((from, blocks, kept)) => {
            (count, *parser, *transcript) = kept;
            file.seek(SeekFrom::Start(from)).map_err(failed)?;
            (from, blocks)
        }
        None => {
            from_the_start(older, parser, transcript)?;
            P::begin(about, transcript);
            (0, Vec::new())
        }
    };
    if end - from >= STEP {
        let mut added = Hashed { from: (&file).take(end - from), blocks, last: None };
        count
            .each(Stretch(&mut added), transcript, |row, sink| parser.row(row, about, sink))
            .map_err(failed)?;
        // If the file was rewritten meanwhile, `end` may now be inside a row.
        if added.last == Some(b'\n') {
            let kept = (&count, &*parser, &*transcript);
            // Without it, the next reading only takes longer.
            let _ = save(bookmark, end, cipher(&earlier, &added.blocks), &kept);
        }
    }
    let rest = Stretch(&file);
    count.each(rest, transcript, |row, sink| parser.row(row, about, sink)).map_err(failed)?;
    count.report(transcript);
    Ok(())
}

/// Where the last whole row of `file` ends, unless it is compressed or not UTF-8.
fn whole_rows(file: &Path) -> Option<u64> {
    let mut first = [0];
    File::open(file).ok()?.read_exact(&mut first).ok().filter(|()| first == *b"{")?;
    let (start, tail) = rows::tail(file, TAIL).ok()?;
    Some(start + memchr::memrchr(b'\n', &tail)? as u64 + 1)
}

/// Hashes all but the newest of `files`, and which build this is: another may read them otherwise.
fn hash_earlier<T>(files: &[(PathBuf, T)]) -> io::Result<Hasher> {
    let program = std::env::current_exe()?.metadata()?;
    let mut hasher = Hasher::new_derive_key("hnode 2026-12-31 transcript bookmark");
    hasher.update(format!("{} {:?}", program.len(), program.modified()?).as_bytes());
    for (file, _) in files.iter().skip(1) {
        hasher.update(Hasher::new().update_reader(File::open(file)?)?.finalize().as_bytes());
    }
    Ok(hasher)
}

/// How much of `file` the bookmark covers, the hashes of that, and what it keeps.
fn open<T: DeserializeOwned>(
    bookmark: &Path,
    file: &Path,
    end: u64,
    earlier: &Hasher,
) -> Option<(u64, Vec<Hasher>, T)> {
    let mut saved = fs::read(bookmark).ok()?;
    let (rest, length) = saved.split_last_chunk()?;
    let (rest, &nonce) = rest.split_last_chunk::<24>()?;
    let length = Some(u64::from_le_bytes(*length)).filter(|length| *length <= end)?;
    saved.truncate(rest.len());
    let blocks = in_parallel(Vec::from_iter((0..length).step_by(BLOCK as usize)), |start| {
        let (mut file, mut hasher) = (File::open(file).ok()?, Hasher::new());
        file.seek(SeekFrom::Start(start)).ok()?;
        hasher.update_reader(file.take(BLOCK.min(length - start))).ok()?;
        Some(hasher)
    });
    let blocks = blocks.into_iter().collect::<Option<Vec<_>>>()?;
    cipher(earlier, &blocks).decrypt_in_place(&nonce.into(), &[], &mut saved).ok()?;
    Some((length, blocks, postcard::from_bytes(&saved).ok()?))
}

/// A file that a crash or another hook tears does not open, so it needs no rename and no sync.
fn save(
    bookmark: &Path,
    length: u64,
    cipher: XChaCha20Poly1305,
    kept: &impl Serialize,
) -> Option<()> {
    let (mut saved, nonce) = (postcard::to_stdvec(kept).ok()?, hnode_keys::random::<24>());
    cipher.encrypt_in_place(&nonce.into(), &[], &mut saved).ok()?;
    saved.extend(nonce.into_iter().chain(length.to_le_bytes()));
    fs::write(bookmark, saved).ok()
}

fn cipher(earlier: &Hasher, blocks: &[Hasher]) -> XChaCha20Poly1305 {
    let mut hasher = earlier.clone();
    for block in blocks {
        hasher.update(block.finalize().as_bytes());
    }
    XChaCha20Poly1305::new(hasher.finalize().as_bytes().into())
}

/// Hashes what is read, so that a bookmark's key is of the bytes that made it.
struct Hashed<R> {
    from: R,
    blocks: Vec<Hasher>,
    last: Option<u8>,
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let Hashed { from, blocks, last } = self;
        let count = from.read(out)?;
        let mut bytes = &out[..count];
        *last = bytes.last().copied().or(*last);
        while !bytes.is_empty() {
            match blocks.last_mut().filter(|block| block.count() < BLOCK) {
                Some(block) => {
                    let some = bytes.len().min((BLOCK - block.count()) as usize);
                    block.update(&bytes[..some]);
                    bytes = &bytes[some..];
                }
                None => blocks.push(Hasher::new()),
            }
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::claude::Claude;

    /// Every row so far, and those of this reading.
    #[derive(Default, Serialize, serde::Deserialize)]
    struct Rows(String, #[serde(skip)] String);

    impl Parser for Rows {
        type About = ();

        fn row(&mut self, row: &str, _: &(), _: &mut dyn Sink) -> Row {
            self.0 += row;
            self.1 += row;
            Row::Taken
        }
    }

    #[test]
    fn only_what_is_new_is_read_unless_something_older_has_changed() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new, bookmark] = ["old", "new", "bookmark"].map(|it| folder.path().join(it));
        let session = Session::new(&Claude, &new, String::new(), String::new());
        let session = Session { bookmark: Some(bookmark.clone()), ..session };
        let read = |older: &str, newer: &str| {
            fs::write(&old, older).and(fs::write(&new, newer)).unwrap();
            let (files, mut rows) = ([(new.clone(), ()), (old.clone(), ())], Rows::default());
            read(&session, &files, &mut rows, &mut Transcript::default()).unwrap();
            assert_eq!(rows.0, [older, newer].concat().replace('\n', ""));
            rows.1
        };
        assert_eq!(read("{a}\n", "{secret}\n{c"), "{a}{secret}{c");
        assert!(memchr::memmem::find(&fs::read(&bookmark).unwrap(), b"secret").is_none());
        assert_eq!(read("{a}\n", "{secret}\n{c}\n"), "{c}");
        assert_eq!(read("{a}\n", "{secret}\n{c}\n"), "");
        assert_eq!(read("{a}\n", "{Secret}\n{c}\n{d}\n"), "{a}{Secret}{c}{d}");
        assert_eq!(read("{A}\n", "{Secret}\n{c}\n{d}\n"), "{A}{Secret}{c}{d}");
        assert_eq!(read("{A}\n", "{Secret}\n"), "{A}{Secret}");
        let long = "{row}\n".repeat(BLOCK as usize);
        for rows in [1000, 2048, 4096] {
            read("", &long[..6 * (rows - 1)]);
            assert_eq!(read("", &long[..6 * rows]), "{row}");
        }
        read("{A}\n", "{Secret}\n");
        let whole = fs::read(&bookmark).unwrap();
        for length in 0..whole.len() {
            fs::write(&bookmark, &whole[..length]).unwrap();
            assert_eq!(read("{A}\n", "{Secret}\n"), "{A}{Secret}");
        }
    }
}
