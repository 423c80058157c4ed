//! A project's sessions, at a cost that hardly grows with the number on disk.
//!
//! Which project a session began in is written inside its file, and never changes. So each file is opened
//! once, and the verdict is kept in a cache that can be deleted at any time.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::find::modified;
use super::{Event, Homes, READERS, Session, Sink, fingerprint};

/// The newest `limit` sessions of the checkouts at `roots`, newest first, and how many they have.
pub fn list(
    homes: &Homes,
    roots: &[PathBuf],
    cache_dir: &Path,
    limit: usize,
) -> (Vec<Session>, usize) {
    let ours = |session: &Session| roots.iter().any(|root| session.belongs_to(root));
    // `git init` makes the sessions of subfolders the project's.
    let shape: Vec<_> = roots.iter().map(|root| (root, root.join(".git").exists())).collect();
    let mut cache = Cache::load(cache_dir.join(format!("sessions-{:016x}", fingerprint(shape))));
    let (mut sessions, mut total) = (Vec::new(), 0);
    for reader in READERS {
        let mut files: Vec<_> =
            roots.iter().flat_map(|root| reader.files(homes, Some(root))).collect();
        if roots.len() > 1 {
            files.sort();
            files.dedup();
        }
        if reader.file_per_session() {
            files.retain(|file| cache.verdict(file, || reader.sessions(file).first().map(ours)));
            files.sort_by_cached_key(|file| Reverse(modified(file)));
            total += files.len().saturating_sub(limit);
            files.truncate(limit);
        }
        sessions.extend(files.iter().flat_map(|file| reader.sessions(file)).filter(ours));
    }
    cache.save();
    total += sessions.len();
    sessions.sort_by_key(|session| Reverse(session.modified));
    sessions.truncate(limit);
    (sessions, total)
}

impl Session {
    /// The first message typed in it, from as little of it as the reader can manage.
    pub fn title(&self, homes: &Homes) -> String {
        struct First(Option<String>);
        impl Sink for First {
            fn push(&mut self, event: Event) {
                if let Event::Prompt(text) = event {
                    self.0.get_or_insert(text);
                }
            }

            fn wants_all(&self) -> bool {
                false
            }

            fn has_enough(&self) -> bool {
                self.0.is_some()
            }
        }
        let mut first = First(None);
        // A session that cannot be read is still listed, and taking it over says why.
        let _ = self.read(homes, &mut first);
        first.0.unwrap_or_default()
    }
}

/// On disk, one `u64` a file: the fingerprint of its path, with the verdict in the lowest bit.
struct Cache {
    path: PathBuf,
    before: HashMap<u64, bool>,
    now: Vec<u8>,
    learned: bool,
}

impl Cache {
    fn load(path: PathBuf) -> Self {
        let bytes = fs::read(&path).unwrap_or_default();
        let entries = bytes.as_chunks().0.iter().map(|entry| u64::from_le_bytes(*entry));
        Self {
            path,
            before: entries.map(|entry| (entry & !1, entry & 1 == 1)).collect(),
            now: Vec::new(),
            learned: false,
        }
    }

    /// Whether `file` is the project's. `judge` gives nothing for a file whose head is not written yet.
    fn verdict(&mut self, file: &Path, judge: impl FnOnce() -> Option<bool>) -> bool {
        let key = fingerprint(file.as_os_str()) & !1;
        let verdict =
            self.before.get(&key).copied().or_else(|| judge().inspect(|_| self.learned = true));
        self.now.extend(verdict.into_iter().flat_map(|ours| (key | u64::from(ours)).to_le_bytes()));
        verdict.unwrap_or(false)
    }

    /// A failure costs only time: whatever is missing is judged again.
    fn save(self) {
        if let Some(dir) = self.path.parent().filter(|_| self.learned) {
            let _ = fs::create_dir_all(dir).and_then(|()| fs::write(&self.path, &self.now));
        }
    }
}
