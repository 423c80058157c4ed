//! Snapshots, hooks, takeover and sharing, in real git repositories with the recorded sessions.

mod filing;
mod guests;
pub mod hooks;
mod origin;
mod takeover;
mod teammates;
mod tools;
mod upkeep;

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use crate::checkout::{git, inside, project};
use crate::harness::{Peer, World, files_under, holds, repository, text};
use crate::system::set_modified;

const CLAUDE: &str = "59fcd9e4-c232-4c9a-bca8-2e047beffa7a";
const CODEX: &str = "01a2acbe-cf1a-78b3-9b46-f677325a2189";

/// Puts a client's sample session where that client would have, had it run in `peer`'s folder.
fn record(peer: &Peer, id: &str) -> PathBuf {
    let cwd = peer.dir.to_str().unwrap();
    let (sample, place) = if id == CLAUDE {
        let folder = cwd.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        (
            "node/sessions/samples/claude/session.jsonl".into(),
            format!(".claude/projects/{folder}/{id}.jsonl"),
        )
    } else {
        let place = format!(".codex/sessions/2026/12/25/rollout-2026-12-25T10-28-35-{id}.jsonl");
        (format!("node/sessions/samples/codex/{place}"), place)
    };
    let path = peer.home.with_file_name("").join(place);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(
        &path,
        fs::read_to_string(repository(&sample))
            .unwrap()
            .replace("/srv/acme/shop", &cwd.replace('\\', "/")),
    )
    .unwrap();
    path
}

fn age(path: &Path, seconds: u64) {
    set_modified(path, SystemTime::now() - Duration::from_secs(seconds));
}

fn save_state(peer: &Peer, state: &Value, flags: &[&str]) -> String {
    let ran = peer.run_with(
        &[&["--json", "save", "--state", "-"], flags].concat(),
        state.to_string().as_bytes(),
    );
    assert_eq!(ran.code, 0, "{ran:?}");
    text(&ran.json()["ref"])
}

/// One field of each item of a listing.
fn column(listing: &Value, field: &str) -> Vec<String> {
    listing.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

fn configure(peer: &Peer, settings: &str) {
    fs::write(peer.home.join("config.toml"), settings).unwrap();
}
