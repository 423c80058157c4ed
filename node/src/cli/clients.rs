//! `setup`, `mcp`, `rpc` and `hook`: the commands that join hnode to agent clients and programs.

use std::{env, sync::Arc};

use clap::Subcommand;
use hnode_core::{
    Node,
    clients::{ClientApp, inside_client},
};
use hnode_protocol::task::Actor;

use super::{Context, Report, Wait, output, serve, setup};
use crate::{Error, Result, error::Kind, mcp, rpc};

/// Codex sets this for the commands that it sandboxes.
const NO_NETWORK: &str = "CODEX_SANDBOX_NETWORK_DISABLED";
const SANDBOX: &str = "An agent's sandbox keeps commands from the network and the home folder. Use hnode's MCP \
                       tools, which run outside it. If they are missing, the user adds them from their own terminal";

#[derive(Subcommand)]
pub(super) enum Command {
    /// Add hnode's MCP server, skill and hooks to your agent clients
    #[command(
        after_help = "Examples:\n  hnode setup\n  hnode setup claude --wake\n  hnode setup codex --remove",
        args_conflicts_with_subcommands = true
    )]
    Setup {
        #[command(subcommand)]
        service: Option<Box<serve::Setup>>,
        /// claude, codex, cursor or vscode [default: each that is installed]
        client: Option<ClientApp>,
        /// Remove what `setup` added
        #[arg(long)]
        remove: bool,
        /// Let a contact's reply start a turn in the idle Claude Code or Codex session that waits for it
        #[arg(long, conflicts_with = "remove")]
        wake: bool,
        /// Turn wake-ups off
        #[arg(long, conflicts_with = "wake")]
        no_wake: bool,
    },
    /// Serve hnode's tools to an agent client, over standard input and output
    #[command(
        after_help = "Example:\n  claude mcp add --scope user hnode -- hnode mcp --as claude"
    )]
    Mcp {
        /// This agent's name on the task list [default: the client's own name]
        #[arg(long = "as", value_name = "AGENT")]
        agent: Option<String>,
        /// The plugin started it, so the client asks nothing before a send. A release that would not
        /// know that refuses the flag.
        #[arg(long, hide = true)]
        plugin: bool,
    },
    /// Answer an agent client's hook, whose JSON is on standard input. It never fails
    #[command(
        after_help = "Example:\n  echo '{\"hook_event_name\":\"SessionStart\",\"session_id\":\"1\"}' | hnode hook"
    )]
    Hook {
        /// Wait until there is reason to wake the session, and then exit with 2, as Claude Code asks
        #[arg(long, hide = true)]
        wake: bool,
    },
    /// Serve programs and editors: JSON-RPC 2.0 on standard input and output, a message a line
    #[command(
        after_help = "Example:\n  echo '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"list\"}' | hnode rpc\n\n\
        Methods: me, input, host, reply, attach, recipients, draft, preview, discard, send, list, recent,\n\
        sync, waiting, show, status, say, wait, watch, agents, takeover, cancel"
    )]
    Rpc {
        /// Fail if this machine has no node yet, instead of making an identity
        #[arg(long)]
        existing: bool,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        match self {
            Self::Setup { service: Some(service), .. } => service.run(context),
            Self::Setup { client, remove, wake, no_wake, .. } => {
                setup::run(context, client, remove, (wake || no_wake).then_some(wake))
            }
            Self::Rpc { existing } => {
                if existing && !Node::exists(&context.home()?)? {
                    return Err(Error::new("no_node", "there is no node yet").next("hnode init"));
                }
                serve::log_warnings();
                // Whatever is at the other end, it is no person.
                let node = context.node()?.asking(|_| false).reporting(Arc::new(|_, _, _| ()));
                rpc::serve(crate::Node(node)).wait();
                Ok(Report::silent())
            }
            Self::Mcp { agent, plugin } => {
                let agent = agent.as_deref().map(Actor::agent).transpose()?;
                mcp::serve(context.home()?, agent, plugin).wait().map(|()| Report::silent())
            }
            Self::Hook { wake } => {
                if let Err(error) = super::hook::run(context, wake) {
                    let next = error.next.as_ref().map(|next| format!(". Next: {next}"));
                    output::notice(&format!("hnode hook: {error}{}", next.unwrap_or_default()));
                }
                Ok(Report::silent())
            }
        }
    }
}

/// Asks the person at the terminal. An agent's shell may have a terminal, but no person at it.
pub(super) fn ask_person(what: &str) -> bool {
    let question = format!("Allow hnode to {what}\n[y]es, [N]o:");
    !inside_client() && output::agrees(&question).unwrap_or(false)
}

/// Says so if an agent client's sandbox is the likely cause of a failure, and names the way out.
pub(super) fn in_sandbox(error: Error) -> Error {
    let codex = [NO_NETWORK, "CODEX_SANDBOX", "CODEX_THREAD_ID"].into_iter().any(is_set);
    let blocked = match error.kind {
        Kind::NotWritable => codex || inside_client(),
        Kind::NoNetwork => is_set(NO_NETWORK),
        _ => false,
    };
    if !blocked {
        return error;
    }
    let client = if codex { ClientApp::Codex } else { ClientApp::Claude };
    Error::new("sandboxed", format!("{error}. {SANDBOX}")).next(format!("hnode setup {client}"))
}

/// The same, for a command that went on without the network.
pub(super) fn sandbox_warning() -> Option<String> {
    is_set(NO_NETWORK).then(|| format!("{SANDBOX}: hnode setup codex"))
}

/// The session whose shell this is.
pub(super) fn session() -> Option<String> {
    let variables = [
        "CODEX_THREAD_ID",
        "CLAUDE_CODE_SESSION_ID",
        "COPILOT_AGENT_SESSION_ID",
        "OPENCODE_SESSION_ID",
    ];
    variables.into_iter().filter_map(|name| env::var(name).ok()).find(|id| !id.is_empty())
}

pub(super) fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}
