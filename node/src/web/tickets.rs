//! The links that let a browser in, and finding a page that is running already.
//!
//! A link's token counts once, while a file named for its hash lies in the page's folder. So making a
//! link takes the right to write in the node's folder, and reading there gives none.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use hnode_core::Node;
use hnode_protocol::MessageId;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::Result;

const PREFIX: &str = "page-";
const ABOUT: &str = "run.json";
/// The page holds it for as long as it runs.
const LOCK: &str = "lock";

/// One run of `hnode ui`.
#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    pub port: u16,
    /// The path that all pages are under.
    pub base: String,
    /// Where it was started.
    project: String,
    by_agent: bool,
}

/// The folder of the page that this process runs.
pub(super) struct Tickets {
    pub run: Run,
    _lock: File,
    folder: TempDir,
}

impl Tickets {
    pub fn begin(node: &Node, port: u16, by_agent: bool) -> Result<Self> {
        let base = format!("/{:.16}", MessageId::random().to_string());
        let run =
            Run { port, base, project: std::env::current_dir()?.display().to_string(), by_agent };
        let folder = TempDir::with_prefix_in(PREFIX, node.scratch_folder()?)?;
        let lock = File::create(folder.path().join(LOCK))?;
        lock.lock()?;
        fs::write(folder.path().join(ABOUT), serde_json::to_vec(&run)?)?;
        Ok(Self { run, _lock: lock, folder })
    }

    pub fn link(&self) -> Result<String> {
        self.run.link(self.folder.path())
    }

    /// Whether `token` is of a link that has not been used, which it then has.
    pub fn spend(&self, token: &str) -> bool {
        fs::remove_file(ticket(self.folder.path(), token)).is_ok()
    }
}

impl Run {
    /// As a browser names it, which leaves out the default port.
    pub fn host(&self) -> String {
        if self.port == 80 { "127.0.0.1".into() } else { format!("127.0.0.1:{}", self.port) }
    }

    fn link(&self, folder: &Path) -> Result<String> {
        let token = MessageId::random().to_string();
        File::create(ticket(folder, &token))?;
        Ok(format!("http://{}{}/enter?token={token}", self.host(), self.base))
    }
}

/// A new link to the page that runs at `port`, or with port 0 in this folder, and that page's folder.
/// A press on a page that a person has started is a person's approval, so `by_agent` must agree.
pub(crate) fn rejoin(node: &Node, port: u16, by_agent: bool) -> Result<Option<(String, String)>> {
    let here = std::env::current_dir()?.display().to_string();
    for entry in fs::read_dir(node.scratch_folder()?)?.flatten() {
        let (folder, is_page) =
            (entry.path(), entry.file_name().to_string_lossy().starts_with(PREFIX));
        let about = is_page.then(|| fs::read(folder.join(ABOUT)).ok()).flatten();
        let Some(run) = about.and_then(|it| serde_json::from_slice::<Run>(&it).ok()) else {
            continue;
        };
        if File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_ok()) {
            // Its process was killed.
            let _ = fs::remove_dir_all(folder);
        } else if run.by_agent == by_agent && (run.port == port || port == 0 && run.project == here)
        {
            return Ok(Some((run.link(&folder)?, run.project)));
        }
    }
    Ok(None)
}

fn ticket(folder: &Path, token: &str) -> PathBuf {
    folder.join(blake3::hash(token.as_bytes()).to_hex().as_str())
}
