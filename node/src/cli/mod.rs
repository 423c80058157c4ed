//! The command line: parse, call a handle of the [`Node`], report.
//!
//! A command runs on the main thread, which may block, and [waits](Wait::wait) for what is async.

mod calls;
mod clients;
mod demo;
mod devices;
mod doctor;
mod find;
mod grants;
mod help;
mod hook;
mod identity;
mod invites;
mod listing;
mod mailbox;
mod onward;
mod output;
mod people;
mod receive;
mod relay;
mod relay_admin;
mod review;
mod send;
mod serve;
mod setup;
mod snapshots;
mod takeover;
mod tasks;
mod teams;
mod thread;
mod ui;
mod upkeep;
mod usage;
mod watch;

use std::{path::PathBuf, process::ExitCode};

use clap::{FromArgMatches, Parser, Subcommand};
use hnode_core::{
    Node,
    clients::Program,
    os::{blocking, raise_descriptors, with_usual_stack},
};
use output::Report;

use crate::{Error, Result, advice};

/// Hand work from one coding agent to another.
#[derive(Parser)]
#[command(
    name = "hnode",
    version,
    after_help = "A node is your copy of hnode: a key, an address and an inbox. A handoff passes work to another\n\
        node. It holds a brief, which is an account of an agent's session, and a thread of questions,\n\
        answers and results. A relay keeps encrypted messages for nodes that are offline.\n\n\
        Examples:\n  hnode demo\n  hnode send reviewer \"Finish the discount codes\"\n  hnode send --help"
)]
struct Cli {
    /// The node's folder [default: $HNODE_HOME, else the platform's data folder]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Everywhere")]
    home: Option<PathBuf>,
    /// Print the result as one JSON object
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
    Onward(onward::Command),
    #[command(flatten)]
    Snapshots(snapshots::Command),
    #[command(flatten)]
    Takeover(takeover::Command),
    #[command(flatten)]
    Identity(identity::Command),
    #[command(flatten)]
    People(people::Command),
    Team(teams::Args),
    #[command(subcommand)]
    Device(devices::Command),
    Task(tasks::Args),
    Ui(ui::Args),
    #[command(flatten)]
    Clients(clients::Command),
    #[command(flatten)]
    Invites(invites::Command),
    #[command(flatten)]
    Calls(calls::Command),
    Serve(serve::Args),
    Watch(watch::Args),
    Find(find::Args),
    #[command(subcommand)]
    Relay(relay::Command),
    #[command(flatten)]
    Upkeep(upkeep::Command),
    Demo(demo::Args),
    #[command(flatten)]
    Help(help::Command),
}

/// What every command is given.
struct Context {
    home: Option<PathBuf>,
    json: bool,
    /// The agent session whose shell this is, unless the command goes on to serve others.
    session: Option<String>,
}

/// The length of a listing.
#[derive(clap::Args, Clone, Copy)]
struct Limit {
    /// Show the newest N; 0 means all
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
}

/// Lets a command, which is not async, use what is.
trait Wait: Future + Sized {
    fn wait(self) -> Self::Output {
        tokio::runtime::Handle::current().block_on(self)
    }
}

impl<F: Future> Wait for F {}

/// Runs the `hnode` program.
pub fn main() -> ExitCode {
    with_usual_stack(run)
}

fn run() -> ExitCode {
    let cli = match help::grouped().try_get_matches().and_then(|args| Cli::from_arg_matches(&args))
    {
        Ok(cli) => cli,
        Err(error) => return usage::report(&error),
    };
    // Two providers are linked, and rustls will not choose. This fails only if one is installed.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    // A message may have 256 parts open at once, which is all that macOS allows by default.
    raise_descriptors(1024);
    let serves = matches!(
        cli.command,
        Command::Ui(_)
            | Command::Serve(_)
            | Command::Clients(_)
            | Command::Calls(calls::Command::A2a { .. })
    );
    let session = clients::session().filter(|_| !serves);
    let context = Context { home: cli.home, json: cli.json, session };
    // Where this fails, as in a sandbox, the command can still run, and `doctor` reports the copy.
    let _ = context.program().map(|program| program.follow_upgrade());
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if matches!(cli.command, Command::Clients(clients::Command::Rpc { .. })) {
        // A call's steps then stay on one thread, which saves a third of its time.
        runtime.worker_threads(1);
    }
    let outcome = runtime.enable_all().build().map_err(Error::from).and_then(|runtime| {
        blocking::enforce();
        let outcome = {
            let _inside = runtime.enter();
            cli.command.run(&context)
        };
        // Work that is cut off here is safe to lose, as it would be under `kill -9`.
        runtime.shutdown_background();
        outcome
    });
    context.finish(outcome.map_err(clients::in_sandbox).unwrap_or_else(Report::from))
}

impl Command {
    fn run(self, context: &Context) -> Result<Report> {
        match self {
            Self::Send(command) => command.run(context),
            Self::Receive(command) => command.run(context),
            Self::Thread(command) => command.run(context),
            Self::Onward(command) => command.run(context),
            Self::Snapshots(command) => command.run(context),
            Self::Takeover(command) => command.run(context),
            Self::Identity(command) => command.run(context),
            Self::People(command) => command.run(context),
            Self::Team(args) => args.run(context),
            Self::Device(command) => command.run(context),
            Self::Task(args) => args.run(context),
            Self::Ui(args) => args.run(context),
            Self::Clients(command) => command.run(context),
            Self::Invites(command) => command.run(context),
            Self::Calls(command) => command.run(context),
            Self::Serve(args) => args.run(context),
            Self::Watch(args) => args.run(context),
            Self::Find(args) => args.run(context),
            Self::Relay(command) => command.run(context),
            Self::Upkeep(command) => command.run(context),
            Self::Demo(args) => args.run(context),
            Self::Help(command) => command.run(context.json),
        }
    }
}

impl Context {
    fn home(&self) -> Result<PathBuf> {
        Ok(self.home.clone().map_or_else(Node::default_home, Ok)?)
    }

    fn program(&self) -> Result<Program> {
        Ok(Program::of(&self.home()?)?)
    }

    /// Opens the node. The first command that needs an identity makes one and says so.
    fn node(&self) -> Result<Node> {
        let home = self.home()?;
        let new = !Node::exists(&home)?;
        let node = Node::open(&home, advice::warning)?.reporting(output::progress());
        let node = node.in_session(self.session.as_deref());
        if new {
            output::notice(&new_identity(&node));
        }
        Ok(if self.interactive() { node.asking(clients::ask_person) } else { node })
    }
}

fn new_identity(node: &Node) -> String {
    let phrase = Node::phrase_path(node.home());
    format!(
        "Made a new identity, {}. Its recovery phrase is in {}",
        node.address(),
        phrase.display()
    )
}

/// A mistake in the arguments that clap cannot see.
fn usage_error(command: &str, why: &str) -> Error {
    Error::usage(why).next(format!("hnode {command} --help"))
}
