//! Checks on a node and its clients. Each works even if those before it fail.

use std::path::Path;

use hnode_protocol::words;
use serde::Serialize;

use super::Node;
use crate::{
    agents::setup::{Client, Setup},
    config::Config,
    error::{Error, Result},
    store::{Store, keys, now},
    text,
};

/// A smaller difference between clocks changes nothing that a person would notice.
const SKEW: u64 = 10 * 60;

words! {
    /// How a check came out.
    Health {
        /// All is well.
        Ok = "ok",
        /// Something optional is not in use.
        Unused = "unused",
        /// Something is broken.
        Fault = "fault",
    }
}

/// One check's result.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Check {
    pub name: &'static str,
    pub state: Health,
    pub detail: String,
    /// A command to paste.
    pub fix: Option<String>,
}

/// Checks the node in `home`, without making one.
pub(crate) async fn examine(home: &Path) -> Vec<Check> {
    let identity = keys::identity(home).and_then(|identity| {
        identity.ok_or_else(|| {
            Error::new("no_identity", format!("{} holds no identity", home.display()))
                .next("hnode init")
        })
    });
    let mut checks = vec![Check::of("keys", identity.map(|me| me.address().to_string()))];
    if home.is_dir() {
        checks.push(Check::of("permissions", permissions(home)));
        checks.push(Check::of("settings", Config::load(home).map(|_| "valid".into())));
        checks.push(Check::of("database", database(home)));
    }
    let usable =
        checks.iter().all(|check| check.state == Health::Ok || check.name == "permissions");
    if let Some(Ok(node)) = usable.then(|| Node::open(home)) {
        checks.push(Check::of("clock", node.clock()));
        checks.extend(
            node.relays().await.unwrap_or_else(|error| vec![Check::of("relay", Err(error))]),
        );
    }
    checks.extend(Client::ALL.iter().map(|&client| Check::client(client, home)));
    checks
}

impl Check {
    fn of(name: &'static str, outcome: Result<String>) -> Check {
        match outcome {
            Ok(detail) => Check { name, state: Health::Ok, detail, fix: None },
            Err(error) => {
                let fix = error.next.unwrap_or("hnode doctor".into());
                Check { name, state: Health::Fault, detail: error.message, fix: Some(fix) }
            }
        }
    }

    fn unused(name: &'static str, detail: &str, fix: String) -> Check {
        Check { name, state: Health::Unused, detail: detail.into(), fix: Some(fix) }
    }

    fn client(client: Client, home: &Path) -> Check {
        let (name, fix) = (client.as_str(), format!("hnode setup {client}"));
        let plan = |add| Setup::new(client, home)?.plan(add);
        match plan(true).and_then(|missing| Ok((missing, plan(false)?))) {
            Err(error) => Check::of(name, Err(error)),
            Ok((_, ours)) if ours.is_empty() => Check::unused(name, "not set up", fix),
            Ok((missing, _)) if missing.is_empty() => {
                Check::of(name, Ok("MCP server, hooks and skill are in place".into()))
            }
            Ok((missing, _)) => {
                let parts: Vec<_> = missing.iter().map(|change| change.what).collect();
                let why = format!("missing, out of date or for another node: {}", parts.join(", "));
                Check::of(name, Err(Error::new("stale", why).next(fix)))
            }
        }
    }
}

impl Node {
    /// A relay tells no time, so the clock is held against what this node and its senders have dated.
    fn clock(&self) -> Result<String> {
        let latest = self.store().read(|db| db.latest_time())?;
        if latest <= now() + SKEW {
            return Ok(text::date(now()));
        }
        let why = format!(
            "it reads {}, but a key or the newest handoff is dated {}; this clock or its sender's is wrong",
            text::date(now()),
            text::date(latest)
        );
        let fix = if cfg!(target_os = "macos") {
            "sudo systemsetup -setusingnetworktime on"
        } else {
            "sudo timedatectl set-ntp true"
        };
        Err(Error::new("clock", why).next(fix))
    }

    async fn relays(&self) -> Result<Vec<Check>> {
        let mut checks = Vec::new();
        for relay in self.store().read(|db| db.mailboxes(now()))? {
            let entered = self.courier.enter(&relay).await.map_err(|error| match error.next {
                Some(_) => error,
                None if relay.home => error
                    .next(format!("hnode relay use {}  # once it is up, or another", relay.host)),
                None => error.next(format!("hnode relay leave {}", relay.host)),
            });
            checks.push(Check::of(
                "relay",
                entered.map(|_| format!("{} holds our mailbox", relay.host)),
            ));
        }
        if checks.is_empty() {
            checks.push(Check::unused(
                "relay",
                "none, so nothing reaches you while you are offline",
                "hnode relay use <join string>".into(),
            ));
        }
        Ok(checks)
    }
}

fn database(home: &Path) -> Result<String> {
    let path = text::quote(home.join("node.db").display());
    let damage = Store::open(home).and_then(|store| store.read(|db| db.damage()));
    match damage.and_then(|found| found.map_or(Ok(()), |why| Err(Error::new("database", why)))) {
        Ok(()) => Ok("sound".into()),
        Err(error) if error.code == "database" => Err(error.next(format!(
            "mv {path} {path}.damaged  # the address stays; contacts and history do not"
        ))),
        Err(error) => Err(error),
    }
}

/// Nobody but the owner may read the keys or the database.
fn permissions(home: &Path) -> Result<String> {
    let keys = home.join("keys");
    let mut private: Vec<_> =
        keys.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    private.extend([
        keys,
        home.join("node.db"),
        home.join("blobs"),
        home.join("drafts"),
        home.join("received"),
    ]);
    let open: Vec<_> = private
        .into_iter()
        .filter(|path| is_shared(path))
        .map(|path| text::quote(path.display()))
        .collect();
    if open.is_empty() {
        return Ok("private".into());
    }
    let open = open.join(" ");
    Err(Error::new("permissions", format!("other users have access to {open}"))
        .next(format!("chmod go-rwx {open}")))
}

#[cfg(unix)]
fn is_shared(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|about| about.permissions().mode() & 0o077 != 0)
}

/// A user's data folder is private by its inherited access list.
#[cfg(not(unix))]
fn is_shared(_: &Path) -> bool {
    false
}
