//! Checks on a node and its clients. Each works even if those before it fail.

use std::path::{Path, PathBuf};

use futures::future::join_all;
use hnode_protocol::Host;
use rusqlite::ErrorCode;

use crate::{
    clients::{ClientApp, Installed, Setup},
    context::{Explain, settings::Settings},
    delivery::{Courier, Relays},
    error::{Error, HomeError, Result},
    node::Node,
    os::{
        blocking::{self, Blocking},
        files,
    },
    store::{self, check_room, keys},
    text,
    upkeep::Space,
};

pub use crate::store::Salvaged;

/// A smaller difference between clocks changes nothing that a person would notice.
const SKEW: u64 = 10 * 60;

/// What a check looks at.
#[derive(Debug, Clone)]
pub enum Subject {
    Keys,
    Permissions,
    Settings,
    Database,
    Space,
    Clock,
    /// One relay where we have a mailbox, and whether it is our home.
    Relay(Host, bool),
    /// All of them.
    Relays,
    Client(ClientApp),
}

/// One check, with what it found: `None` is something optional that is not in use.
pub type Check = (Subject, Result<Option<String>>);

/// Checks the node in `home`, without making one. Also returns what takes the space there.
pub async fn examine(home: PathBuf, explain: Explain) -> Result<(Vec<Check>, Option<Space>)> {
    let local = blocking::run(move || {
        let clients = ClientApp::ALL.iter().map(|&app| (Subject::Client(app), client(app, &home)));
        let (mut checks, clients) = (folder(&home), Vec::from_iter(clients));
        let usable = checks
            .iter()
            .all(|(subject, found)| found.is_ok() || matches!(subject, Subject::Permissions));
        let courier =
            usable.then(|| Node::open(&home, explain).ok()).flatten().map(|node| node.courier);
        let space = Space::of(&home, courier.as_ref().map(|it| &it.store)).ok();
        let room = |space: &Space| check_room(&home, 0).map(|()| Some(space.words()));
        checks.extend(space.iter().map(|space| (Subject::Space, room(space))));
        Ok((checks, courier, clients, space))
    });
    let (mut checks, courier, clients, space) = local.await?;
    if let Some(courier) = courier {
        checks.extend(clock_and_relays(&courier).await?);
    }
    checks.extend(clients);
    Ok((checks, space))
}

/// Replaces a damaged database with one of all that can be read from it. A sound one is left as it is.
pub fn repair(home: &Path) -> Result<Option<Salvaged>> {
    keys::required(home)?;
    match database(home) {
        Err(Error::Home(HomeError::DamagedDatabase { .. })) => {}
        other => return other.map(|_| None),
    }
    store::salvage(home).map(Some)
}

fn folder(home: &Path) -> Vec<Check> {
    let identity = keys::required(home).map(|me| Some(me.address().to_string()));
    let (is_node, mut checks) = (identity.is_ok(), vec![(Subject::Keys, identity)]);
    if home.is_dir() {
        checks.push((Subject::Permissions, permissions(home)));
        checks.push((Subject::Settings, Settings::load(home).map(|_| Some("valid".into()))));
    }
    if is_node || home.join("node.db").exists() {
        checks.push((Subject::Database, database(home)));
    }
    checks
}

fn client(app: ClientApp, home: &Path) -> Result<Option<String>> {
    let source = match Setup::examine(app, home)? {
        Installed { by_setup: true, by_plugin: true } => "; the plugin doubles none of them",
        Installed { by_setup: true, .. } => "",
        Installed { by_plugin: true, .. } => ", from the plugin",
        _ => return Ok(None),
    };
    Ok(Some(format!("MCP server, hooks and skill are in place{source}")))
}

/// The clock is held against that of a relay, and against the dates of our own keys.
async fn clock_and_relays(courier: &Courier) -> Result<Vec<Check>> {
    let store = &courier.store;
    let known = store.blocking(|store| {
        let latest = "SELECT coalesce(max(created), 0) FROM sealing";
        store.read(|db| Ok((db.value::<u64>(latest, [])?, db.mailboxes()?)))
    });
    let (latest, relays) = known.await?;
    let visits = join_all(relays.iter().map(async |relay| {
        let (visit, now) = (courier.enter(relay).await?, store.now());
        let is_behind = visit.has_reached(&store.me, now + SKEW).await?;
        let is_ahead = !visit.has_reached(&store.me, now.saturating_sub(SKEW)).await?;
        Ok((is_behind || is_ahead).then(|| HomeError::Skew {
            now,
            relay: relay.host.clone(),
            ahead: is_ahead,
        }))
    }));
    let (mut checks, mut compared) = (Vec::new(), None);
    for (relay, visited) in relays.iter().zip(visits.await) {
        let found = visited.map(|skew| {
            compared.get_or_insert(skew);
            Some(format!("{} holds our mailbox", relay.host))
        });
        checks.push((Subject::Relay(relay.host.clone(), relay.home), found));
    }
    checks.extend(relays.is_empty().then_some((Subject::Relays, Ok(None))));
    let (now, confirmed) = (store.now(), compared.is_some());
    let fault = compared.flatten().or((latest > now + SKEW).then_some(HomeError::Clock {
        now,
        latest,
        confirmed,
    }));
    checks
        .insert(0, (Subject::Clock, fault.map_or(Ok(Some(text::date(now))), |it| Err(it.into()))));
    Ok(checks)
}

/// Only what SQLite calls corrupt is damage. A full disk, a lock or a permission is none.
fn database(home: &Path) -> Result<Option<String>> {
    let is_corrupt = |error: &rusqlite::Error| {
        matches!(
            error.sqlite_error_code(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
        )
    };
    let why = match store::damage(home) {
        Ok(None) => return Ok(Some("sound".into())),
        Ok(Some(why)) => Ok(why),
        Err(error) if matches!(error.cause(), Error::Database(it) if is_corrupt(it)) => {
            Ok(error.to_string())
        }
        Err(error) => Err(error),
    };
    check_room(home, 0)?;
    Err(HomeError::DamagedDatabase { path: home.join("node.db"), why: why? }.into())
}

/// Nobody but the owner may read the keys or the database.
fn permissions(home: &Path) -> Result<Option<String>> {
    let others = ["keys", "node.db", "blobs", "drafts", "received"].map(|name| home.join(name));
    let open: Vec<_> = files::entries(&home.join("keys"))
        .chain(others)
        // The database's journal is a new file each time.
        .chain(files::INHERIT_ACCESS.then(|| home.into()))
        .filter(|path| files::is_shared(path))
        .collect();
    if open.is_empty() { Ok(Some("private".into())) } else { Err(HomeError::Exposed(open).into()) }
}
