//! `relay`: running one, and using one.

use std::path::PathBuf;

use clap::Subcommand;
use hnode_core::os::{quote, raise_descriptors, stop_signal};
use hnode_protocol::Host;
use hnode_relay::{Server, ServerError, Settings, StoreError};
use serde_json::json;
use tracing_subscriber::{filter::Targets, prelude::*};

use super::{Context, Report, Wait, mailbox, relay_admin};
use crate::{Error, Result, connectonion, error::Kind};

const EXAMPLE: &str =
    "Example:\n  hnode relay serve --data ./relay --public relay.example.com:7400";

/// Use a relay, or run one
#[derive(Subcommand)]
#[command(after_help = EXAMPLE)]
pub(super) enum Command {
    #[command(flatten)]
    Mailbox(mailbox::Command),
    /// Run a relay, which keeps encrypted handoffs until their recipients come online
    #[command(after_help = EXAMPLE)]
    Serve(Box<Serve>),
    #[command(flatten)]
    Admin(relay_admin::Command),
}

#[derive(clap::Args)]
pub(super) struct Serve {
    #[command(flatten)]
    folder: RelayFolder,
    /// Where to listen; port 0 picks one [default: 0.0.0.0:7400]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<Host>,
    /// Where nodes reach it, as HOST:PORT or wss://HOST
    #[arg(long, value_name = "HOST:PORT")]
    public: Option<Host>,
    /// Give a mailbox to anyone, with no join string
    #[arg(long)]
    open: bool,
    /// Also take plain WebSocket here, from a proxy that ends TLS
    #[arg(long, value_name = "HOST:PORT")]
    websocket: Option<Host>,
    /// Serve /metrics and /health here
    #[arg(long, value_name = "HOST:PORT")]
    metrics: Option<Host>,
    /// Where the other relays of a cluster reach this one [default: where it listens]
    #[arg(long, value_name = "HOST:PORT")]
    internal: Option<Host>,
    /// Also pass the sealed calls of ConnectOnion's Python SDK from here to serving members
    #[arg(long, value_name = "HOST:PORT")]
    connectonion: Option<Host>,
}

/// Which relay is meant.
#[derive(clap::Args)]
pub(super) struct RelayFolder {
    /// The relay's folder; settings and limits are in relay.toml there
    #[arg(long, value_name = "DIR")]
    pub data: PathBuf,
    /// The PostgreSQL that holds the mailboxes, as postgres://… [default: SQLite in the folder]
    #[arg(long, value_name = "URL", env = "HNODE_STORE", hide_env_values = true)]
    store: Option<String>,
    /// The relay's key [default: relay.key in the folder]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        match self {
            Self::Mailbox(command) => command.run(context),
            Self::Serve(serve) => serve.run(context),
            Self::Admin(command) => command.run(),
        }
    }
}

impl Serve {
    fn run(self, context: &Context) -> Result<Report> {
        let (stop, mut settings) = (stop_signal()?, self.folder.settings()?);
        settings.listen = self.listen.or(settings.listen);
        settings.public = self.public.or(settings.public);
        settings.websocket = self.websocket.or(settings.websocket);
        settings.metrics = self.metrics.or(settings.metrics);
        settings.internal = self.internal.or(settings.internal);
        settings.open |= self.open;
        // Only our own events: libp2p's name peers and their network addresses.
        let ours = Targets::new().with_target("hnode", tracing::Level::INFO);
        let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
        tracing_subscriber::registry().with(lines.with_writer(std::io::stderr)).with(ours).init();
        fit_descriptors(&mut settings);

        let server = Server::start(&self.folder.data, &settings).wait();
        let server = server.map_err(|error| self.folder.explain(error))?;
        let port = connectonion::SdkPort::open(self.connectonion.as_ref()).wait()?;
        let sdk = port.map(|port| port.bridge(server.local(), server.join().key));
        let (relay, join) = (&server.join().host, server.join().encode());
        let ready = json!({
            "relay": relay,
            "join": join,
            "key": server.join().key,
            "listen": server.local(),
            "websocket": server.websocket(),
            "metrics": server.metrics(),
            "connectonion": sdk,
        });
        let text = format!(
            "The relay is running at {relay}. Members join with the line below; keep it among them."
        ) + &connectonion::hint(sdk.as_ref());
        let guessed = settings.public.is_none() && server.local() != *relay;
        let guess = format!(
            "{relay} is a guess; if nodes reach this machine by another name, give --public HOST:PORT"
        );
        context.emit(
            Report::new(ready, text, format!("hnode relay use {join}"))?
                .note(guessed.then_some(guess)),
        );
        stop.wait();
        server.stop().wait();
        Ok(Report::silent())
    }
}

/// Takes all the file descriptors that the system allows, and promises no more connections than
/// they can carry: a relay that has run out of them cannot open its store, nor say why.
fn fit_descriptors(settings: &mut Settings) {
    /// For the store, and for the connections that are being refused.
    const SPARE: u64 = 320;
    let wanted = settings.limits.connections.saturating_add(SPARE);
    let available = raise_descriptors(wanted.saturating_mul(2));
    if available < wanted {
        settings.limits.connections = available.saturating_sub(SPARE).max(available / 2);
        tracing::warn!(
            connections = settings.limits.connections,
            "too few file descriptors; raise `ulimit -n`"
        );
    }
}

impl RelayFolder {
    /// The settings file, under the flags.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings: Settings =
            hnode_core::context::settings::load(&self.data.join(Settings::FILE))?;
        settings.store = self.store.clone().filter(|url| !url.is_empty()).or(settings.store);
        settings.key = self.key.clone().or(settings.key.map(|key| self.data.join(key)));
        Ok(settings)
    }

    /// `hnode relay COMMAND --data DIR`, to paste.
    pub fn command(&self, command: &str) -> String {
        format!("hnode relay {command} --data {}", quote(self.data.display()))
    }

    /// Adds a code and a remedy.
    pub fn explain(&self, error: ServerError) -> Error {
        let (code, next) = match &error {
            ServerError::InUse(_) => ("already_serving", self.command("members")),
            ServerError::NoRelay(_) => ("not_found", self.command("serve")),
            ServerError::NeedsUrl => {
                ("no_store", self.command("members") + " --store postgres://…")
            }
            ServerError::NotEmpty(_) => ("exists", self.command("backup") + " NEW_FOLDER"),
            ServerError::Net(_) => ("cannot_listen", self.command("serve") + " --listen HOST:PORT"),
            ServerError::Store(StoreError::Newer(_)) => ("newer_format", "hnode --version".into()),
            ServerError::Store(StoreError::Damaged(_)) => {
                ("damaged", "hnode relay serve --data BACKUP_FOLDER".into())
            }
            ServerError::Store(_) => ("store", "hnode relay serve --help".into()),
            ServerError::BadKey(_) => ("bad_key", self.command("serve") + " --key FILE"),
            _ => ("io", "hnode relay serve --help".into()),
        };
        let kind = if matches!(error, ServerError::Net(_)) { Kind::NoNetwork } else { Kind::Other };
        Error::new(code, error).of(kind).next(next)
    }
}
