//! What the checkout knows and the transcript does not. It is only read, and need not exist.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::UNIX_EPOCH;

use hnode_protocol::brief::{Brief, Commit};

use crate::transcript::{Session, Transcript, project_root, repository_name};

/// A git checkout.
pub struct Repository {
    /// Its top folder.
    pub root: PathBuf,
}

impl Repository {
    /// The checkout that holds `dir`, if there is one.
    pub fn around(dir: &Path) -> Option<Self> {
        let root = project_root(dir);
        (root.is_absolute() && root.join(".git").exists()).then_some(Self { root })
    }

    /// What git printed, unless it failed, printed nothing or is not installed.
    pub fn git(&self, arguments: &[&str]) -> Option<String> {
        let output = self.run(arguments)?;
        let text = String::from_utf8_lossy(&output.stdout).trim_end().to_owned();
        (output.status.success() && !text.is_empty()).then_some(text)
    }

    /// What to tell the person if git will not read this checkout, because another user owns it.
    pub fn refusal(&self) -> Option<String> {
        let said = self.run(&["rev-parse", "--git-dir"])?.stderr;
        // In any language, git's message ends with the command that helps, quoted for a shell.
        let said = String::from_utf8_lossy(&said);
        let remedy = &said[said.find("git config --global --add safe.directory ")?..];
        Some(format!(
            "git refuses this repository, which another user owns, so its branch, commits and \
             changes were not read. If you trust that user, run: {}",
            remedy.trim()
        ))
    }

    fn run(&self, arguments: &[&str]) -> Option<Output> {
        Command::new("git")
            .args([
                "--no-optional-locks",
                "-c",
                "core.fsmonitor=false",
                "-c",
                "log.showSignature=false",
                "-C",
            ])
            .arg(&self.root)
            .args(arguments)
            // Set inside git's own hooks, these would point at another repository.
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .env_remove("GIT_INDEX_FILE")
            // A partial clone would otherwise ask its remote about every unknown commit.
            .env("GIT_NO_LAZY_FETCH", "1")
            .stdin(Stdio::null())
            .output()
            .ok()
    }

    /// The full id of the commit that `name` stands for here.
    pub fn commit(&self, name: &str) -> Option<String> {
        self.git(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ])
    }

    /// The branch that is checked out, if one is.
    pub fn branch(&self) -> Option<String> {
        self.git(&["symbolic-ref", "--quiet", "--short", "HEAD"])
    }

    /// `host/owner/name` of the `origin` remote, with no credentials: the same in every clone.
    pub fn remote(&self) -> Option<String> {
        remote_name(&self.git(&["config", "--get", "remote.origin.url"])?)
    }

    /// Fills in what `brief` leaves blank about the checkout as it is now.
    pub fn describe(&self, brief: &mut Brief) {
        if brief.repository.is_empty() {
            brief.repository = self.remote().unwrap_or_else(|| repository_name(&self.root));
        }
        if brief.branch.is_empty() {
            brief.branch = self.branch().unwrap_or_default();
        }
        if brief.start_commit.is_empty() {
            brief.start_commit = self.commit("HEAD").unwrap_or_default();
        }
    }

    /// Adds what `session`'s transcript leaves out: the remote, quiet commits, the start commit.
    pub(super) fn complete(&self, brief: &mut Brief, session: &Session, transcript: &Transcript) {
        if let Some(remote) = self.remote() {
            brief.repository = remote;
        }
        if brief.branch.is_empty() {
            brief.branch = self.branch().unwrap_or_default();
        }
        let Some(started) = session.started else { return };
        let commands = transcript.work().flat_map(|(_, turn)| &turn.commands);
        let commands: Vec<_> = commands
            .filter(|command| command.contains("git") && command.contains("commit"))
            .collect();
        if !commands.is_empty() {
            let ended =
                session.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() + 1;
            self.add_quiet_commits(&mut brief.commits, &commands, started, ended);
        }
        if brief.start_commit.is_empty() {
            let before_first = brief
                .commits
                .first()
                .filter(|first| !first.sha.is_empty())
                .and_then(|first| self.commit(&format!("{}^", first.sha)));
            let at_start =
                || self.git(&["rev-list", "-1", &format!("--before=@{started} +0000"), "HEAD"]);
            brief.start_commit = before_first.or_else(at_start).unwrap_or_default();
        }
    }

    /// `git commit -q` prints nothing. Such a commit is the session's if it was made meanwhile and
    /// one of the session's commands holds its subject.
    fn add_quiet_commits(
        &self,
        commits: &mut Vec<Commit>,
        commands: &[&String],
        from: u64,
        to: u64,
    ) {
        let (from, to) = (format!("--since=@{from} +0000"), format!("--until=@{to} +0000"));
        let log = self.git(&[
            "log",
            "--reverse",
            "--max-count=1000",
            "--format=%H %s",
            &from,
            &to,
            "HEAD",
        ]);
        let mut next = 0;
        for (sha, subject) in
            log.iter().flat_map(|log| log.lines()).filter_map(|line| line.split_once(' '))
        {
            let is_it = |it: &Commit| {
                if it.sha.is_empty() { it.subject == subject } else { sha.starts_with(&it.sha) }
            };
            if let Some(known) = commits.iter().position(is_it) {
                if commits[known].sha.is_empty() {
                    commits[known].sha = sha.into();
                }
                next = known + 1;
            } else if !subject.is_empty()
                && commands.iter().any(|command| command.contains(subject))
            {
                commits.insert(next, Commit { sha: sha.into(), subject: subject.into() });
                next += 1;
            }
        }
    }
}

/// `host/owner/name` of a remote's URL. Nothing for a remote that is a local path.
pub fn remote_name(url: &str) -> Option<String> {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.rsplit('@').next()?.split_once('/')?,
        None => url.split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains('/'))?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?.to_lowercase();
    let path = path.split('?').next()?.trim_matches('/').trim_end_matches(".git");
    (!host.is_empty()).then(|| format!("{host}/{path}"))
}
