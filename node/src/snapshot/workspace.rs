//! Which project a folder belongs to, in terms that hold across clones and machines.

use std::path::{Path, PathBuf};

use hnode_protocol::Hash;

use super::Ref;
use crate::draft::git::Repository;
use crate::transcript::project_root;

/// The hex digits of a key. They tell one person's projects apart; they guard nothing.
const KEY_CHARS: usize = 10;
const SLUG_CHARS: usize = 32;

/// A checkout, or a plain folder.
pub(crate) struct Workspace {
    pub root: PathBuf,
    pub repository: Option<Repository>,
    /// From its remote, its first commit and its path, as far as it has them, in that order.
    keys: Vec<String>,
}

impl Workspace {
    /// The workspace around `dir`.
    pub fn at(dir: &Path) -> Self {
        let (root, repository) = (project_root(dir), Repository::around(dir));
        let shared_name =
            repository.as_ref().and_then(|it| it.remote().or_else(|| first_commit(it)));
        let names = shared_name.into_iter().chain([root.to_string_lossy().into()]);
        Self { keys: names.map(|name| key(&name)).collect(), root, repository }
    }

    /// The keys by which a teammate's clone or fork knows this repository. It walks the history.
    pub fn shared_keys(&self) -> Vec<String> {
        let names = self.repository.iter().flat_map(|it| [it.remote(), first_commit(it)]).flatten();
        names.map(|name| key(&name)).collect()
    }

    /// The checkout's path, as the database knows it.
    pub fn path(&self) -> String {
        self.root.to_string_lossy().into()
    }

    /// Stands for the checkout's path where that must stay private.
    pub fn directory(&self) -> Hash {
        Hash::of(self.path().as_bytes())
    }

    /// The project part of new references: the folder's name, then the key that counts.
    pub fn project(&self) -> String {
        let name = self.root.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let words: Vec<_> = name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let slug = if words.is_empty() { "project".into() } else { words.join("-") };
        format!("{}-{}", &slug[..slug.len().min(SLUG_CHARS)], self.keys[0])
    }

    /// A reference for a new snapshot. The same `request` always gives the same id.
    pub fn reference(&self, request: Option<&str>) -> Ref {
        let seed = request.map_or_else(
            || hnode_keys::random::<16>().into(),
            |it| format!("{}/{it}", self.keys[0]).into_bytes(),
        );
        Ref { project: self.project(), id: Hash::of(&seed).to_string()[..12].into() }
    }

    /// Whether `project` names this workspace. The folder's name plays no part.
    pub fn is(&self, project: &str) -> bool {
        self.keys.iter().any(|key| project.ends_with(key))
    }

    /// Whether `reference` was filed for this workspace, perhaps before it had a remote.
    pub fn owns(&self, reference: &Ref) -> bool {
        self.is(&reference.project)
            || self.shared_keys().iter().any(|key| reference.project.ends_with(key))
    }

    /// The roots of this checkout and of its repository's other worktrees.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        let git = self.root.join(".git");
        let linked =
            self.repository.as_ref().filter(|_| git.is_file() || git.join("worktrees").exists());
        let listed = linked
            .and_then(|it| it.git(&["worktree", "list", "--porcelain", "-z"]))
            .unwrap_or_default();
        let others = listed.split('\0').filter_map(|line| line.strip_prefix("worktree "));
        let others =
            others.map(|path| project_root(Path::new(path))).filter(|root| *root != self.root);
        std::iter::once(self.root.clone()).chain(others).collect()
    }
}

fn first_commit(repository: &Repository) -> Option<String> {
    repository.git(&["rev-list", "--max-parents=0", "--first-parent", "HEAD"])
}

fn key(name: &str) -> String {
    Hash::of(name.as_bytes()).to_string()[..KEY_CHARS].into()
}
