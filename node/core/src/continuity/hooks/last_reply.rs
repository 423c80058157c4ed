//! Claude Code may report the end of a turn a moment before its transcript has the reply.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    time::Duration,
};

use serde_json::value::RawValue;

/// How often to look, and how long to wait in between.
const LOOKS: (u32, Duration) = (50, Duration::from_millis(20));
/// The reply is known by so many of its last bytes, within so many of the transcript's.
const ENDING: usize = 24;
const TAIL: u64 = 256 << 10;

/// Waits a little for `transcript` to hold `reply`, which is a JSON string.
pub(super) fn wait_for(reply: &RawValue, transcript: &Path) {
    // The client joins a reply's blocks with line breaks.
    let line = reply.get().trim_matches('"').rsplit("\\n").next().unwrap_or_default();
    let ending = &line[line.floor_char_boundary(line.len().saturating_sub(ENDING))..];
    for _ in 0..LOOKS.0 {
        if !tail(transcript).is_ok_and(|tail| !tail.contains(ending)) {
            return;
        }
        std::thread::sleep(LOOKS.1);
    }
}

fn tail(path: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
