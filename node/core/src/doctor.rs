//! Checks on a node and its clients. Each works even if those before it fail.

use std::path::{Path, PathBuf};

use hnode_protocol::Host;

use crate::{
    clients::{ClientApp, Setup},
    context::{Explain, settings::Settings},
    delivery::{Courier, Relays},
    error::{AgentError, Error, HomeError, Result},
    node::Node,
    os::{blocking, files},
    store::{Store, keys},
    text,
};

/// A smaller difference between clocks changes nothing that a person would notice.
const SKEW: u64 = 10 * 60;

/// What a check looks at.
#[derive(Debug, Clone)]
pub enum Subject {
    Keys,
    Permissions,
    Settings,
    Database,
    Clock,
    /// One relay where we have a mailbox, and whether it is our home.
    Relay(Host, bool),
    /// All of them.
    Relays,
    Client(ClientApp),
}

/// One check, with what it found: `None` is something optional that is not in use.
pub type Check = (Subject, Result<Option<String>>);

/// Checks the node in `home`, without making one.
pub async fn examine(home: PathBuf, explain: Explain) -> Result<Vec<Check>> {
    let local = blocking::run(move || {
        let clients = ClientApp::ALL.iter().map(|&app| (Subject::Client(app), client(app, &home)));
        let (mut checks, clients) = (folder(&home), Vec::from_iter(clients));
        let usable = checks
            .iter()
            .all(|(subject, found)| found.is_ok() || matches!(subject, Subject::Permissions));
        let courier =
            usable.then(|| Node::open(&home, explain).ok()).flatten().map(|node| node.courier);
        checks.extend(courier.iter().map(|courier| (Subject::Clock, clock(&courier.store))));
        Ok((checks, courier, clients))
    });
    let (mut checks, courier, clients) = local.await?;
    if let Some(courier) = courier {
        checks.extend(relays(&courier).await);
    }
    checks.extend(clients);
    Ok(checks)
}

fn folder(home: &Path) -> Vec<Check> {
    let identity =
        keys::identity(home).and_then(|me| Ok(me.ok_or(HomeError::NoIdentity(home.into()))?));
    let mut checks = vec![(Subject::Keys, identity.map(|me| Some(me.address().to_string())))];
    if home.is_dir() {
        checks.push((Subject::Permissions, permissions(home)));
        checks.push((Subject::Settings, Settings::load(home).map(|_| Some("valid".into()))));
        checks.push((Subject::Database, database(home)));
    }
    checks
}

fn client(app: ClientApp, home: &Path) -> Result<Option<String>> {
    let plan = |add| Setup::new(app, home)?.plan(add);
    let (missing, ours) = (plan(true)?, plan(false)?);
    if ours.is_empty() || missing.is_empty() {
        return Ok((!ours.is_empty()).then(|| "MCP server, hooks and skill are in place".into()));
    }
    let parts = missing.iter().map(|change| change.what).collect();
    Err(AgentError::Stale { client: app.as_str(), parts }.into())
}

/// A relay tells no time, so the clock is held against our newest key and the last handoff.
fn clock(store: &Store) -> Result<Option<String>> {
    let sql = "SELECT max(coalesce((SELECT max(created) FROM sealing), 0),
        coalesce((SELECT time FROM handoffs WHERE NOT hidden ORDER BY seq DESC LIMIT 1), 0))";
    let (latest, now) = (store.read(|db| db.value(sql, []))?, store.now());
    if latest <= now + SKEW {
        Ok(Some(text::date(now)))
    } else {
        Err(HomeError::Clock { now, latest }.into())
    }
}

async fn relays(courier: &Courier) -> Vec<Check> {
    let relays = match courier.store.read_async(|db| db.mailboxes()).await {
        Ok(relays) if !relays.is_empty() => relays,
        none => return vec![(Subject::Relays, none.map(|_| None))],
    };
    let mut checks = Vec::new();
    for relay in relays {
        let entered =
            courier.enter(&relay).await.map(|_| Some(format!("{} holds our mailbox", relay.host)));
        checks.push((Subject::Relay(relay.host, relay.home), entered));
    }
    checks
}

fn database(home: &Path) -> Result<Option<String>> {
    let why = match crate::store::damage(home) {
        Ok(None) => return Ok(Some("sound".into())),
        Ok(Some(why)) => why,
        Err(error) if matches!(error.cause(), Error::Database(_)) => error.to_string(),
        Err(error) => return Err(error),
    };
    Err(HomeError::DamagedDatabase { path: home.join("node.db"), why }.into())
}

/// Nobody but the owner may read the keys or the database.
fn permissions(home: &Path) -> Result<Option<String>> {
    let others = ["keys", "node.db", "blobs", "drafts", "received"].map(|name| home.join(name));
    let open: Vec<_> = files::entries(&home.join("keys"))
        .chain(others)
        .filter(|path| files::is_shared(path))
        .collect();
    if open.is_empty() { Ok(Some("private".into())) } else { Err(HomeError::Exposed(open).into()) }
}
