//! Where a session has been lately, from the tail of its file.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use memchr::memmem;

use super::Session;

/// Codex names its folder once a turn, and few turns write more than this.
const TAIL_BYTES: u64 = 4 << 20;
/// How every key that names a folder ends. Other rows are not decoded.
const KEY_END: &str = "wd\":";

/// A folder that a session has worked in.
pub struct Folder {
    /// As the client wrote it.
    pub path: String,
    /// The client moved the whole session there. Otherwise only its shell may have gone.
    pub moved: bool,
}

impl Session {
    /// The folders that its last rows name, oldest first. None if the file is compressed.
    pub(crate) fn folders(&self) -> Vec<Folder> {
        let tail = || {
            let mut file = self.reader.file_per_session().then(|| File::open(&self.file))?.ok()?;
            let start = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
            file.seek(SeekFrom::Start(start)).ok()?;
            Some(BufReader::with_capacity(64 << 10, file).split(b'\n').map_while(Result::ok))
        };
        let (mut folders, mut same) = (Vec::new(), None::<String>);
        for row in tail().into_iter().flatten() {
            let holds = |text: &str| memmem::find(&row, text.as_bytes()).is_some();
            if holds(KEY_END)
                && !same.as_deref().is_some_and(holds)
                && let Some(folder) = self.reader.folder_in(&String::from_utf8_lossy(&row))
            {
                same = Some(format!("\"c{KEY_END}{}", serde_json::Value::from(&*folder.path)));
                folders.push(folder);
            }
        }
        folders.dedup_by(|next, kept| {
            let repeated = next.path == kept.path;
            kept.moved |= repeated && next.moved;
            repeated
        });
        folders
    }
}
