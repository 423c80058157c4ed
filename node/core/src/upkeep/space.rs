//! What takes the space in a node's folder.

use std::{collections::BTreeMap, path::Path};

use hnode_protocol::Who;
use serde::Serialize;

use crate::{
    clients::PROGRAM_FOLDER, error::Result, ledger::Deletions, os::files, people::Names,
    store::Store, text,
};

/// The senders that are named.
const SENDERS: usize = 3;

/// All in bytes.
#[derive(Debug, Serialize)]
pub struct Space {
    pub total: u64,
    /// On its disk.
    pub free: u64,
    /// By what it is.
    pub parts: BTreeMap<&'static str, u64>,
    /// Those whose messages take the most.
    pub senders: Vec<Sender>,
}

#[derive(Debug, Serialize)]
pub struct Sender {
    pub address: Who,
    pub bytes: u64,
    #[serde(skip)]
    label: String,
}

impl Space {
    /// Of the folder `home`. The senders are known only if its `store` opens.
    pub(crate) fn of(home: &Path, store: Option<&Store>) -> Result<Self> {
        let mut parts = BTreeMap::new();
        for path in files::entries(home) {
            let what = match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
                "blobs" => "handoffs",
                "received" => "opened",
                "drafts" => "drafts",
                PROGRAM_FOLDER => "program",
                "snapshots" | "automatic" => "snapshots",
                "tmp" | "cache" | "aside" => "temporary",
                name if name.starts_with("node.db") => "database",
                _ => "other",
            };
            *parts.entry(what).or_default() += files::size(&path);
        }
        let senders = store.map(|store| {
            store.read(|db| {
                let named = |(address, bytes)| {
                    Ok(Sender { label: db.person(&address)?.short_label(), address, bytes })
                };
                db.largest_senders(SENDERS)?.into_iter().map(named).collect()
            })
        });
        let senders = senders.transpose()?.unwrap_or_default();
        Ok(Self { total: parts.values().sum(), free: files::free_space(home)?, parts, senders })
    }

    /// In words, the largest first.
    pub(crate) fn words(&self) -> String {
        let mut parts: Vec<_> = self.parts.iter().filter(|(_, bytes)| **bytes >= 1 << 10).collect();
        parts.sort_by_key(|(_, bytes)| std::cmp::Reverse(**bytes));
        let parts = parts.iter().map(|(what, bytes)| format!("{what} {}", text::size(**bytes)));
        let (total, free) = (text::size(self.total), text::size(self.free));
        let mut words = format!("{total} ({}); {free} free", Vec::from_iter(parts).join(", "));
        for Sender { label, bytes, .. } in &self.senders {
            words += &format!("\n{} from {label}", text::size(*bytes));
        }
        words
    }
}
