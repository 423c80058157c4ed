//! Real git repositories in a peer's home.

use std::fs;

use crate::{harness::Peer, system};

/// `peer`, working in the folder `name` of its home.
pub fn inside(peer: &Peer, name: &str) -> Peer {
    let mut moved = peer.clone();
    moved.dir = peer.home.with_file_name(name).components().collect();
    fs::create_dir_all(&moved.dir).unwrap();
    moved.with_env("HOME", peer.home.parent().unwrap().display())
}

#[track_caller]
pub fn git(peer: &Peer, arguments: &[&str]) -> String {
    let mut command = peer.program(system::needs_git());
    let output = command
        .args(["-c", "user.name=t", "-c", "user.email=t@example.com"])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{arguments:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Makes `peer`'s folder a repository on the samples' branch. Without git it is only marked as one,
/// which is all that finding sessions and snapshots takes, and this says false.
pub fn init(peer: &Peer) -> bool {
    let has_git = system::installed("git").is_some();
    match has_git {
        true => git(peer, &["init", "-q", "-b", "feat/discounts"]),
        false => peer.write(".git/HEAD", "ref: refs/heads/feat/discounts\n"),
    };
    has_git
}

/// `peer`, in a new repository with one commit.
pub fn project(peer: &Peer, name: &str) -> Peer {
    let peer = inside(peer, name);
    if init(&peer) {
        peer.write(".gitignore", "/bin\n/script.txt\n");
        git(&peer, &["add", ".gitignore"]);
        git(&peer, &["commit", "-q", "-m", "Start"]);
    }
    peer
}
