//! Which project a folder belongs to, in terms that hold across clones and worktrees.

use std::path::{Path, PathBuf};

use hnode_protocol::Hash;
use hnode_sessions::{Repository, main_checkout, project_root, remote_name, repository_name};

use super::Ref;
use crate::os::blocking;

/// The hex digits of a key. They tell one person's projects apart; they guard nothing.
const KEY_CHARS: usize = 10;
const SLUG_CHARS: usize = 32;

/// A checkout, or a plain folder.
pub(crate) struct Workspace {
    pub root: PathBuf,
    pub repository: Option<Repository>,
    /// From its remote if it has one, then from its own place, which it had before any remote.
    keys: Vec<String>,
}

impl Workspace {
    /// The workspace around `dir`.
    pub fn at(dir: &Path) -> Self {
        blocking::check();
        let (root, repository) = (project_root(dir), Repository::around(dir));
        let origin =
            repository.as_ref().and_then(|it| it.git(&["config", "--get", "remote.origin.url"]));
        let origin =
            origin.map(|url| remote_name(&url).unwrap_or_else(|| Self::place(&root.join(url))));
        let keys = origin.into_iter().chain([Self::place(&root)]).map(|name| key(&name)).collect();
        Self { root, repository, keys }
    }

    /// The path of the checkout around `dir`, as the database knows it. It starts no process.
    pub fn checkout(dir: &Path) -> String {
        project_root(dir).to_string_lossy().into()
    }

    /// Like [`Workspace::checkout`], and the same for all worktrees of one repository.
    pub fn place(dir: &Path) -> String {
        main_checkout(&project_root(dir)).to_string_lossy().into()
    }

    /// The keys by which a teammate's clone or fork knows this repository. It walks the history.
    pub fn shared_keys(&self) -> Vec<String> {
        let roots = ["rev-list", "--max-parents=0", "--first-parent", "HEAD"];
        let first_commit = self.repository.as_ref().and_then(|it| it.git(&roots));
        std::iter::once(self.keys[0].clone()).chain(first_commit.map(|sha| key(&sha))).collect()
    }

    /// Stands for the path of the checkout around `dir` where that must stay private.
    pub fn directory(dir: &Path) -> Hash {
        Hash::of(Self::checkout(dir).as_bytes())
    }

    /// A reference for a new snapshot. The same `request` always gives the same id.
    pub fn reference(&self, request: Option<&str>) -> Ref {
        let name = repository_name(&self.root).to_ascii_lowercase();
        let words: Vec<_> = name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let slug = if words.is_empty() { "project".into() } else { words.join("-") };
        let key = &self.keys[0];
        let seed = request.map_or_else(
            || hnode_keys::random::<16>().into(),
            |it| format!("{key}/{it}").into_bytes(),
        );
        let project = format!("{}-{key}", &slug[..slug.len().min(SLUG_CHARS)]);
        Ref { project, id: Hash::of(&seed).to_string()[..12].into() }
    }

    /// Whether the project part of a reference names this workspace. The folder's name plays no part.
    pub fn is(&self, project: &str) -> bool {
        self.keys.iter().any(|key| project.ends_with(key))
    }

    /// Whether `reference` was filed for this workspace.
    pub fn owns(&self, reference: &Ref) -> bool {
        self.is(&reference.project)
    }

    /// Whether `other` is a clone or a worktree of the same repository.
    pub fn is_kin(&self, other: &Self) -> bool {
        other.keys.iter().any(|key| self.keys.contains(key))
    }
}

fn key(name: &str) -> String {
    Hash::of(name.as_bytes()).to_string()[..KEY_CHARS].into()
}
