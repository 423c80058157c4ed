//! A node after its first month: what waits, searching, deleting, backups and ordinary mishaps.

mod backup;
mod delete;
mod mishaps;
mod search;
mod waiting;

use serde_json::Value;

use crate::harness::{Peer, text};

/// One field of each item of a JSON array.
fn each(items: &Value, field: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

/// Why the handoff `id` waits for `peer`, which `inbox` and `status` must say alike.
#[track_caller]
fn waits(peer: &Peer, id: &str) -> Vec<String> {
    let [inbox, status] = ["inbox", "status"].map(|list| peer.ok(&[list])["waiting"].take());
    assert_eq!(inbox, status);
    let of_it = inbox.as_array().unwrap().iter().filter(|item| item["id"] == id);
    of_it.map(|item| text(&item["why"])).collect()
}

/// Sends `file` with a handoff, and returns its id.
#[track_caller]
fn send_file(from: &Peer, to: &str, task: &str, file: &str) -> String {
    text(
        &from.ok(&["send", to, "--draft", &from.draft(to, task, &["--attach", file]), "--yes"])["id"],
    )
}
