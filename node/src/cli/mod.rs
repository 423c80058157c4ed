//! The command line: parse, call [`Node`], report.

mod clients;
mod demo;
mod find;
mod grants;
mod help;
mod identity;
mod invites;
mod live;
mod mailbox;
mod output;
mod people;
mod receive;
mod relay;
mod relay_admin;
mod send;
mod serve;
mod snapshots;
mod takeover;
mod tasks;
mod thread;
mod ui;

use std::{path::PathBuf, process::ExitCode};

use clap::{FromArgMatches, Parser, Subcommand};
use output::Report;

use crate::{
    Node,
    error::{Error, Result},
    store::keys,
};

/// Hand work from one coding agent to another.
#[derive(Parser)]
#[command(
    name = "hnode",
    version,
    after_help = "Examples:\n  hnode demo\n  hnode send bob \"Finish the discount codes\"\n  hnode send --help"
)]
struct Cli {
    /// The node's folder [default: $HNODE_HOME, else the platform's data folder]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Everywhere")]
    home: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long, global = true, help_heading = "Everywhere")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Send(send::Command),
    #[command(flatten)]
    Receive(receive::Command),
    #[command(flatten)]
    Thread(thread::Command),
    #[command(flatten)]
    Snapshots(snapshots::Command),
    #[command(flatten)]
    Takeover(takeover::Command),
    #[command(flatten)]
    Identity(identity::Command),
    #[command(flatten)]
    People(people::Command),
    Task(tasks::Args),
    Ui(ui::Args),
    #[command(flatten)]
    Clients(clients::Command),
    #[command(flatten)]
    Invites(invites::Command),
    #[command(flatten)]
    Live(live::Command),
    Serve(serve::Args),
    Find(find::Args),
    #[command(subcommand)]
    Relay(relay::Command),
    Demo(demo::Args),
    #[command(flatten)]
    Help(help::Command),
}

/// What every command is given.
struct Context {
    home: Option<PathBuf>,
    json: bool,
}

/// The length of a listing.
#[derive(clap::Args, Clone, Copy)]
struct Limit {
    /// Show the newest N; 0 means all
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
}

/// Runs the `hnode` program.
pub fn main() -> ExitCode {
    let cli = match help::grouped().try_get_matches().and_then(|args| Cli::from_arg_matches(&args))
    {
        Ok(cli) => cli,
        Err(error) => return output::usage(&error),
    };
    // Two providers are linked, and rustls will not choose. This fails only if one is installed.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    // A message may have 256 parts open at once, which is all that macOS allows by default.
    raise_descriptors(1024);
    let context = Context { home: cli.home, json: cli.json };
    let outcome = tokio::runtime::Runtime::new().map_err(Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(cli.command.run(&context));
        // Work that is cut off here is safe to lose, as it would be under `kill -9`.
        runtime.shutdown_background();
        outcome
    });
    context.finish(outcome.map_err(clients::in_sandbox).unwrap_or_else(Report::from))
}

impl Command {
    async fn run(self, context: &Context) -> Result<Report> {
        match self {
            Self::Send(command) => command.run(context).await,
            Self::Receive(command) => command.run(context).await,
            Self::Thread(command) => command.run(context).await,
            Self::Snapshots(command) => command.run(context).await,
            Self::Takeover(command) => command.run(context).await,
            Self::Identity(command) => command.run(context).await,
            Self::People(command) => command.run(context).await,
            Self::Task(args) => args.run(context).await,
            Self::Ui(args) => args.run(context).await,
            Self::Clients(command) => command.run(context).await,
            Self::Invites(command) => command.run(context).await,
            Self::Live(command) => command.run(context).await,
            Self::Serve(args) => args.run(context).await,
            Self::Find(args) => args.run(context).await,
            Self::Relay(command) => command.run(context).await,
            Self::Demo(args) => args.run(context),
            Self::Help(command) => command.run(context.json),
        }
    }
}

impl Context {
    fn home(&self) -> Result<PathBuf> {
        self.home.clone().map_or_else(Node::default_home, Ok)
    }

    /// Opens the node. The first command that needs an identity makes one and says so.
    fn node(&self) -> Result<Node> {
        let home = self.home()?;
        let new = keys::identity(&home)?.is_none();
        let mut node = Node::open(&home)?;
        if new {
            let phrase = keys::phrase_path(&home);
            output::notice(&format!(
                "Made a new identity, {}. Its recovery phrase is in {}",
                node.address(),
                phrase.display()
            ));
        }
        node.courier.progress = output::progress();
        if self.interactive() {
            node.ask = clients::ask_person;
        }
        Ok(node)
    }
}

/// Waits for Ctrl-C or SIGTERM. Call it before saying that a server is ready.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(async move {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        })
    }
    #[cfg(not(unix))]
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
}

/// Raises the limit on open files towards `wanted`, and returns what it then is.
fn raise_descriptors(wanted: u64) -> u64 {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let (had, most) =
            (limit.current.unwrap_or(u64::MAX), limit.maximum.unwrap_or(u64::MAX).min(wanted));
        let raised = had < most
            && setrlimit(Resource::Nofile, Rlimit { current: Some(most), ..limit }).is_ok();
        if raised { most } else { had }
    }
    #[cfg(not(unix))]
    wanted
}

/// A mistake in the arguments that clap cannot see.
fn usage_error(command: &str, why: &str) -> Error {
    Error::new("usage", why).next(format!("hnode {command} --help"))
}
