//! The state of the code when a snapshot was filed, and what another checkout lacks of it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path},
};

use hnode_protocol::brief::Brief;
use hnode_sessions::{Repository, checkouts};
use serde::{Deserialize, Serialize};

use crate::{error::Warning, text};

/// More changed files than this are a build folder that nobody ignored.
const MAX_FILES: usize = 200;
/// A larger file is compared by its length, so that a hook stays quick.
const MAX_HASHED_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkout {
    pub branch: String,
    /// The newest commit.
    pub head: String,
    /// Each file that differs from that commit, with a [`digest`] of it.
    pub uncommitted: BTreeMap<String, String>,
}

impl Checkout {
    /// The checkout around `dir` as it is now; empty if there is none.
    pub(crate) fn at(dir: &Path) -> Self {
        let mut checkout = Self::default();
        let Some(repository) = Repository::around(dir) else { return checkout };
        let status = [
            "status",
            "--porcelain=v2",
            "--branch",
            "--no-ahead-behind",
            "--no-renames",
            "-uall",
            "-z",
        ];
        for entry in repository.git(&status).unwrap_or_default().split('\0') {
            let path = match entry.split_once(' ') {
                Some(("#", header)) => {
                    match header.split_once(' ').filter(|(_, value)| !value.starts_with('(')) {
                        Some(("branch.oid", sha)) => checkout.head = sha.into(),
                        Some(("branch.head", name)) => checkout.branch = name.into(),
                        _ => {}
                    }
                    None
                }
                Some(("1", fields)) => fields.splitn(8, ' ').nth(7),
                Some(("u", fields)) => fields.splitn(10, ' ').nth(9),
                Some(("?", path)) => Some(path),
                _ => None,
            };
            if let Some(path) = path.filter(|_| checkout.uncommitted.len() < MAX_FILES) {
                checkout.uncommitted.insert(path.into(), digest(&repository.root, path, None));
            }
        }
        checkout
    }

    /// What `here` lacks of the work in `brief`, and what to ask `owner` for.
    pub(crate) fn missing_from(
        &self,
        here: Option<&Repository>,
        brief: &Brief,
        owner: &str,
    ) -> Vec<Warning> {
        let (mut warnings, owner) = (Vec::new(), || owner.to_owned());
        // A checkout that has since moved to another branch says nothing about this work.
        let same_branch = self.branch == brief.branch || self.branch.is_empty();
        let head = Some(&self.head).filter(|head| same_branch && !head.is_empty());
        let newest = head.or(brief.commits.last().map(|commit| &commit.sha));
        let Some(here) = here else {
            if !brief.branch.is_empty() || newest.is_some() {
                warnings.push(Warning::Note("This folder is not a git checkout, so the session's branch and commits are not here.".into()));
            }
            return warnings;
        };
        if let Some(refusal) = here.refusal() {
            return vec![Warning::Note(refusal)];
        }

        let branch = text::line(&brief.branch);
        let is_elsewhere =
            !brief.branch.is_empty() && here.branch().as_ref() != Some(&brief.branch);
        let worktrees = if is_elsewhere { checkouts(&here.root) } else { Vec::new() };
        let mut worktrees = worktrees.iter().filter_map(|top| Repository::around(top));
        let worktree = worktrees.find(|it| it.branch().as_ref() == Some(&brief.branch));
        let here = worktree.as_ref().unwrap_or(here);
        if worktree.is_some() {
            let top = text::line(&here.root.to_string_lossy());
            warnings.push(Warning::Note(format!(
                "The work is on branch {branch}, in the worktree {top}: continue it there."
            )));
        } else if is_elsewhere {
            let known = ["heads", "remotes/origin"]
                .iter()
                .any(|at| here.commit(&format!("refs/{at}/{}", brief.branch)).is_some());
            warnings.push(if known {
                Warning::OtherBranch(branch)
            } else {
                Warning::BranchAbsent { branch, owner: owner() }
            });
        }
        if let Some(sha) = newest.filter(|sha| sha.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            let short = &sha[..sha.len().min(12)];
            match here.commit(sha) {
                None => {
                    warnings.push(Warning::CommitAbsent { commit: short.into(), owner: owner() })
                }
                Some(sha) if here.git(&["merge-base", &sha, "HEAD"]).as_ref() != Some(&sha) => {
                    warnings.push(Warning::Note(format!(
                        "The newest commit, {short}, is fetched but not checked out or merged."
                    )));
                }
                Some(_) => {}
            }
        }
        let files = self.uncommitted.iter().take(MAX_FILES).filter(|_| same_branch);
        // Git may have given the same text other line ends there.
        let ends = [None, Some("\n"), Some("\r\n")];
        let absent: Vec<_> = files
            .filter(|(path, then)| ends.iter().all(|end| digest(&here.root, path, *end) != **then))
            .map(|(path, _)| text::line(path))
            .collect();
        if !absent.is_empty() {
            warnings.push(Warning::ChangesAbsent { paths: absent, owner: owner() });
        }
        warnings
    }
}

/// Sixteen bits of a file's hash: enough to notice a difference, and too few to confirm a guess at
/// its content. Empty for what is not a plain file inside `root`. With `end`, each line ends so.
fn digest(root: &Path, path: &str, end: Option<&str>) -> String {
    let inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    let path = root.join(path);
    let Some(about) = path.symlink_metadata().ok().filter(|about| inside && about.is_file()) else {
        return String::new();
    };
    // An unreadable file is compared by its length too.
    let mut bytes = (about.len() <= MAX_HASHED_BYTES).then(|| fs::read(&path).ok()).flatten();
    if let Some((bytes, end)) = bytes.as_mut().zip(end) {
        let lines = bytes.split(|&it| it == b'\n').map(|it| it.strip_suffix(b"\r").unwrap_or(it));
        *bytes = Vec::from_iter(lines).join(end.as_bytes());
    }
    let mut hasher = blake3::Hasher::new();
    hasher.update(&bytes.as_ref().map_or(about.len(), |it| it.len() as u64).to_le_bytes());
    hasher.update(&bytes.unwrap_or_default());
    hasher.finalize().to_hex()[..4].into()
}
