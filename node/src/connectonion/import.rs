//! Reads ConnectOnion's folder: its key, and the people that it knew.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use hnode_core::{
    error::At,
    os::{SHELL, quote, text_file},
};
use hnode_keys::{Address, Identity, Phrase};
use hnode_protocol::{Who, limits::MIB};
use serde_json::{Map, Value};
use zeroize::Zeroizing;

use crate::{Error, Result};

/// What `hnode init --import` takes over.
pub(crate) struct Import {
    pub identity: Identity,
    /// The folder's recovery phrase, if it yields this key. It does not for a legacy key.
    pub phrase: Option<Phrase>,
    /// The commands that would restore its lists. Nobody gains a standing by being imported.
    pub commands: Vec<String>,
}

impl Import {
    /// Takes `.co`, the folder that holds it, or its `keys` folder.
    pub(crate) fn read(dir: &Path) -> Result<Import> {
        let has_key =
            |keys: &PathBuf| keys.join("agent.key").exists() || keys.join("recovery.txt").exists();
        let keys = [dir.join("keys"), dir.join(".co/keys"), dir.to_owned()]
            .into_iter()
            .find(has_key)
            .ok_or_else(|| {
                Error::missing(format!("{} holds no keys/agent.key", dir.display()))
                    .next(format!("hnode init --import {}/.co", SHELL.home()))
            })?;
        let phrase = text_file::read(&keys.join("recovery.txt"), MIB)
            .map(Zeroizing::new)
            .map_err(Error::from)
            .and_then(|words| Ok(words.parse::<Phrase>()?));
        // A legacy key does not come from the phrase beside it, so the key file decides.
        let key = keys.join("agent.key");
        let identity = if key.exists() {
            key_file(&key)?
        } else {
            phrase.as_ref().map_err(Error::clone)?.identity()
        };
        let phrase = phrase.ok().filter(|phrase| phrase.identity().address() == identity.address());
        Ok(Import { identity, phrase, commands: commands(&keys.join(".."))? })
    }
}

fn key_file(path: &Path) -> Result<Identity> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(64));
    File::open(path).and_then(|file| file.take(33).read_to_end(&mut bytes)).at(path)?;
    let seed = bytes.as_slice().try_into().map_err(|_| {
        let message = format!(
            "{} is not a key: it must hold exactly 32 bytes. Was it copied as text?",
            path.display()
        );
        Error::new("bad_key", message).next("hnode init --restore")
    })?;
    Ok(Identity::from_seed(seed))
}

fn commands(root: &Path) -> Result<Vec<String>> {
    let read = |name: &str| {
        if root.join(name).exists() {
            text_file::read(&root.join(name), 16 * MIB)
        } else {
            Ok(String::new())
        }
    };
    // The lists may also hold comments and patterns, which name no address.
    let addresses = |list: String| {
        list.lines()
            .filter_map(|line| line.parse().ok())
            .collect::<std::collections::BTreeSet<Address>>()
    };
    let blocked = addresses(read("blocklist.txt")?);
    let trusted = addresses(read("contacts.txt")? + "\n" + &read("whitelist.txt")?);
    let mut commands: Vec<_> =
        trusted.difference(&blocked).map(|address| format!("hnode trust add {address}")).collect();
    let limited = addresses(read("handoffs.txt")?);
    let limited =
        limited.iter().filter(|address| !trusted.contains(address) && !blocked.contains(address));
    commands.extend(limited.map(|address| {
        format!("hnode trust add {address}  # could only send handoffs; an invite would do")
    }));
    commands.extend(blocked.iter().map(|address| format!("hnode trust block {address}")));

    let book = read("handoff/contacts.json")?;
    let book: Map<String, Value> =
        serde_json::from_str(if book.trim().is_empty() { "{}" } else { &book }).map_err(
            |error| {
                Error::new(
                    "bad_json",
                    format!("handoff/contacts.json in ConnectOnion's folder is damaged: {error}"),
                )
            },
        )?;
    for (name, entry) in book {
        let who = [&entry["mail"], &entry["agent"], &entry].into_iter().find_map(|who| {
            // A hosted mailbox only stands for the agent's address.
            who.as_str()
                .filter(|who| !who.ends_with("@mail.openonion.ai") || !entry["agent"].is_string())?
                .parse::<Who>()
                .ok()
        });
        commands.extend(who.map(|who| format!("hnode contact {} {}", quote(&name), quote(who))));
    }
    Ok(commands)
}
