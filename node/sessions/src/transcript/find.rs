//! Finding sessions: by id, by path, or by the project that they worked in.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

use super::{Folder, READERS, Reader, Session, checkouts};
use crate::{Error, Result};

/// Shorter ids would match by chance.
const MIN_ID_CHARS: usize = 4;
/// Of a client's sessions that began elsewhere, how many of the newest are asked whether they came here.
const MAX_VISITORS: usize = 64;
/// Sessions that were written to within this time of each other may be mistaken for each other.
const SAME_TIME: Duration = Duration::from_secs(3600);

/// Where the clients keep their files.
pub struct Homes {
    /// The user's home folder.
    pub user: PathBuf,
    /// Claude Code's folder.
    pub claude: PathBuf,
    /// Codex's folder.
    pub codex: PathBuf,
    /// Gemini CLI's folder.
    pub gemini: PathBuf,
    /// The XDG data folder, which opencode uses on every system.
    pub data: PathBuf,
    /// The database that opencode was told to use, absolute or from its data folder.
    pub opencode_db: Option<PathBuf>,
    /// Copilot CLI's folder.
    pub copilot: PathBuf,
    /// Where applications keep their settings on Linux, macOS and Windows.
    pub settings: [PathBuf; 3],
}

impl Homes {
    /// The folders that the clients themselves would use.
    pub fn from_env() -> Self {
        let usual = Self::under(&env::home_dir().unwrap_or_default());
        let moved = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let [linux, macos, windows] = usual.settings;
        Self {
            claude: moved("CLAUDE_CONFIG_DIR").unwrap_or(usual.claude),
            codex: moved("CODEX_HOME").unwrap_or(usual.codex),
            gemini: moved("GEMINI_CLI_HOME").map_or(usual.gemini, |home| home.join(".gemini")),
            data: moved("XDG_DATA_HOME").unwrap_or(usual.data),
            opencode_db: moved("OPENCODE_DB"),
            copilot: moved("COPILOT_HOME").unwrap_or(usual.copilot),
            settings: [
                moved("XDG_CONFIG_HOME").unwrap_or(linux),
                macos,
                moved("APPDATA").unwrap_or(windows),
            ],
            ..usual
        }
    }

    /// The default folders of a user whose home is `user`.
    pub fn under(user: &Path) -> Self {
        Self {
            user: user.to_owned(),
            claude: user.join(".claude"),
            codex: user.join(".codex"),
            gemini: user.join(".gemini"),
            data: user.join(".local/share"),
            opencode_db: None,
            copilot: user.join(".copilot"),
            settings: [".config", "Library/Application Support", "AppData/Roaming"]
                .map(|folder| user.join(folder)),
        }
    }

    /// The one of [`Self::settings`] that is this system's.
    pub fn own_settings(&self) -> &Path {
        let [linux, macos, windows] = &self.settings;
        match env::consts::OS {
            "macos" => macos,
            "windows" => windows,
            _ => linux,
        }
    }

    /// The session that runs this command, or else the newest of the project around `cwd`.
    pub fn current(&self, cwd: &Path) -> Result<Session> {
        let announced = READERS.iter().filter_map(|&reader| {
            let ids = reader.variables().iter().filter_map(|name| env::var(name).ok());
            ids.flat_map(|id| self.with_id(reader, id.trim())).find(|session| !session.subagent)
        });
        // A client started inside another inherits its variables; the inner one wrote last.
        announced
            .max_by_key(|session| session.modified)
            .or_else(|| self.newest(cwd))
            .ok_or_else(|| Error::NoneInProject { project: project_root(cwd) })
    }

    /// The checkout's most recently written session. Files are opened only until it is certain.
    pub fn newest(&self, cwd: &Path) -> Option<Session> {
        let checkouts = checkouts(&project_root(cwd));
        READERS.iter().fold(None, |best: Option<Session>, &reader| {
            let newer = |time| best.as_ref().is_none_or(|best| time >= best.modified);
            let found = self.worked_in(&checkouts, reader, newer).next();
            found.or(best)
        })
    }

    /// How many other sessions of the checkout around `cwd` were active about when `session` was,
    /// or about `now`.
    pub fn others(&self, session: &Session, cwd: &Path, now: SystemTime) -> usize {
        let checkouts = checkouts(&project_root(cwd));
        let active = |time: SystemTime| {
            let apart = |other| time.duration_since(other).unwrap_or_else(|early| early.duration());
            apart(now).min(apart(session.modified)) <= SAME_TIME
        };
        let all = READERS.iter().flat_map(|&reader| self.worked_in(&checkouts, reader, active));
        let ids: HashSet<_> = all.map(|other| other.id).filter(|id| *id != session.id).collect();
        ids.len()
    }

    /// A client's sessions that began in the first of a repository's `checkouts` or came there,
    /// and were last written at a `wanted` time. The newest is first.
    fn worked_in(
        &self,
        checkouts: &[PathBuf],
        reader: &'static dyn Reader,
        wanted: impl Fn(SystemTime) -> bool,
    ) -> impl Iterator<Item = Session> {
        let root = &checkouts[0];
        // A session that changes worktrees may be filed under any of them.
        let files = reader.files(self, (checkouts.len() == 1).then_some(root));
        let (mut unopened, mut opened) = (Vec::new(), Vec::new());
        if reader.file_per_session() {
            unopened.extend(files.into_iter().map(|file| (modified(&file), file)));
            unopened.retain(|(time, _)| wanted(*time));
            unopened.sort_by_key(|(time, _)| Reverse(*time));
        } else {
            opened.extend(files.iter().flat_map(|file| reader.sessions(file)));
            opened.retain(|session| wanted(session.modified));
            opened.sort_by_key(|session| Reverse(session.modified));
        }
        let mut visitors = 0..MAX_VISITORS;
        let sessions = unopened.into_iter().flat_map(move |(_, file)| reader.sessions(&file));
        sessions.chain(opened).filter(move |session| {
            session.belongs_to(root)
                || (!session.subagent && visitors.next().is_some() && session.came_to(checkouts))
        })
    }

    /// The session in the file at `name`, or the one whose id begins or ends with `name`.
    pub fn named(&self, name: &str, cwd: &Path) -> Result<Session> {
        let name = name.trim();
        let at_home = name.strip_prefix('~').and_then(|it| it.strip_prefix(path::is_separator));
        let path = at_home.map_or_else(|| cwd.join(name), |rest| self.user.join(rest));
        if path.is_file() {
            let sessions =
                READERS.iter().map(|reader| reader.sessions(&path)).find(|found| !found.is_empty());
            let root = project_root(cwd);
            let best = sessions
                .into_iter()
                .flatten()
                .max_by_key(|found| (found.belongs_to(&root), found.modified));
            return best.map(|found| found.placed(self, cwd)).ok_or_else(|| {
                Error::NotATranscript {
                    file: path,
                    clients: READERS.iter().map(|reader| reader.name()).collect(),
                }
            });
        }
        let mut found: Vec<_> =
            READERS.iter().flat_map(|&reader| self.with_id(reader, name)).collect();
        if found.iter().any(|session| !session.subagent) {
            found.retain(|session| !session.subagent);
        }
        found.sort_by_key(|session| (session.id.clone(), Reverse(session.modified)));
        found.dedup_by(|a, b| a.id == b.id);
        match found.len() {
            0 => Err(Error::NoneNamed(name.into())),
            1 => Ok(found.remove(0).placed(self, cwd)),
            count => Err(Error::Ambiguous { name: name.into(), count }),
        }
    }

    fn with_id(&self, reader: &dyn Reader, id: &str) -> Vec<Session> {
        if id.len() < MIN_ID_CHARS {
            return Vec::new();
        }
        let id = id.to_lowercase();
        let mut files = reader.files(self, None);
        files.retain(|file| !reader.file_per_session() || file.to_string_lossy().contains(&id));
        let matches = |session: &Session| {
            let whole = session.id.to_lowercase();
            whole.starts_with(&id) || whole.ends_with(&id)
        };
        files.iter().flat_map(|file| reader.sessions(file)).filter(matches).collect()
    }
}

impl Session {
    /// Whether a person started this session in the project at `root`.
    pub fn belongs_to(&self, root: &Path) -> bool {
        !self.subagent && is_in(&self.cwd, root)
    }

    /// Whether it has lately worked in the first of a repository's `checkouts`. A shell that
    /// strays into another repository does not take the session along.
    fn came_to(&self, checkouts: &[PathBuf]) -> bool {
        let is_kin = checkouts.contains(&project_root(Path::new(&self.cwd)));
        let here = |folder: &Folder| (is_kin || folder.moved) && is_in(&folder.path, &checkouts[0]);
        self.folders().iter().any(here)
    }
}

fn is_in(folder: &str, root: &Path) -> bool {
    let folder = Path::new(folder);
    folder.has_root() && project_root(folder) == root
}

/// `path` with its links resolved, as people and other programs spell it. On Windows,
/// `canonicalize` gives `\\?\C:\…`, which git, `cmd.exe` and the clients take for another path or none.
pub fn real_path(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    #[expect(clippy::disallowed_methods, reason = "this is the one call")]
    let real = path.as_ref().canonicalize()?;
    Ok(real.to_str().and_then(without_verbatim).map_or(real, PathBuf::from))
}

/// Whatever its length, so that a folder's path always begins those of its files. The standard
/// library puts the prefix back where a call needs it.
fn without_verbatim(path: &str) -> Option<String> {
    let rest = path.strip_prefix(r"\\?\")?;
    let share = rest.strip_prefix(r"UNC\").map(|share| format!(r"\\{share}"));
    share.or_else(|| (rest.get(1..2) == Some(":")).then(|| rest.into()))
}

/// The top of the checkout that holds `dir`, or `dir` itself outside any.
pub fn project_root(dir: &Path) -> PathBuf {
    let Ok(dir) = real_path(dir) else { return dir.to_owned() };
    dir.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&dir).to_owned()
}

pub(super) fn modified(file: &Path) -> SystemTime {
    file.metadata().and_then(|about| about.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
}

/// What `folder` holds; nothing if it cannot be listed.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_real_path_is_spelled_as_other_programs_spell_it() {
        let plain = |path| super::without_verbatim(path);
        assert_eq!(plain(r"\\?\C:\Users\a").unwrap(), r"C:\Users\a");
        assert_eq!(plain(r"\\?\UNC\server\share\a").unwrap(), r"\\server\share\a");
        assert_eq!([r"\\?\Volume{1}\a", "/home/a"].map(plain), [None, None]);
    }
}
