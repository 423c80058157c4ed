//! Known values inside gzip, zstd and zip files, such as a backup of the home folder.

use std::io::{self, BufReader, Read, Seek};

use crate::{Finding, Scanner, file::keep_in};

/// The most that is unpacked from one file, which bounds the time that it takes.
const MAX_UNPACKED: u64 = 1 << 30;

impl Scanner {
    /// Adds the known values in `file` to `findings`, if it is an archive. What is encrypted, damaged
    /// or packed twice stays unread, as it does in any binary file.
    pub(crate) fn scan_archive(
        &self,
        place: &str,
        mut file: impl Read + Seek,
        findings: &mut Vec<Finding>,
    ) -> io::Result<()> {
        let (mut magic, mut left) = ([0; 4], MAX_UNPACKED);
        if file.read_exact(&mut magic).is_err() {
            return Ok(());
        }
        file.rewind()?;
        let (known, file) = (Scanner { known_only: true, ..self.clone() }, BufReader::new(file));
        let mut scan = |unpacked: &mut dyn Read| {
            let mut unpacked = Readable(unpacked).take(left);
            let read = known.stream(&mut unpacked, None, keep_in(&known, place, findings));
            left = unpacked.limit();
            read.map(drop)
        };
        match magic {
            [0x1f, 0x8b, ..] => scan(&mut flate2::bufread::MultiGzDecoder::new(file)),
            [0x28, 0xb5, 0x2f, 0xfd] => scan(&mut zstd::Decoder::with_buffer(file)?),
            [b'P', b'K', 3, 4] => zip::ZipArchive::new(file).map_or(Ok(()), |mut zip| {
                (0..zip.len())
                    .try_for_each(|at| zip.by_index(at).map_or(Ok(()), |mut it| scan(&mut it)))
            }),
            _ => Ok(()),
        }
    }
}

/// Ends where the damage begins, so that what came before it is still checked.
struct Readable<R>(R);

impl<R: Read> Read for Readable<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        Ok(self.0.read(out).unwrap_or(0))
    }
}
