//! `setup`, `mcp`, `hook` and `doctor`: the commands that join hnode to agent clients.

use std::env;

use clap::Subcommand;
use hnode_core::clients::{Applied, Change, ClientApp, Setup, inside_client};
use hnode_protocol::task::Actor;
use serde_json::json;

use super::{Context, Report, Wait, output, serve, usage_error};
use crate::{Error, Result, error::Kind, mcp};

/// Codex sets this for the commands that it sandboxes.
const NO_NETWORK: &str = "CODEX_SANDBOX_NETWORK_DISABLED";
const SANDBOX: &str = "An agent's sandbox keeps commands from the network and the home folder. Use hnode's MCP \
                       tools, which run outside it. If they are missing, the user adds them from their own terminal";

#[derive(Subcommand)]
pub(super) enum Command {
    /// Add hnode's MCP server, skill and hooks to an agent client
    #[command(
        after_help = "Examples:\n  hnode setup claude\n  hnode setup codex --remove",
        args_conflicts_with_subcommands = true,
        subcommand_negates_reqs = true
    )]
    Setup {
        #[command(subcommand)]
        service: Option<serve::Setup>,
        /// claude, codex, cursor or vscode
        #[arg(required = true)]
        client: Option<ClientApp>,
        /// Take them out again
        #[arg(long)]
        remove: bool,
    },
    /// Serve hnode's tools to an agent client, over standard input and output
    #[command(
        after_help = "Example:\n  claude mcp add --scope user hnode -- hnode mcp --as claude"
    )]
    Mcp {
        /// This agent's name on the task list [default: the client's own name]
        #[arg(long = "as", value_name = "AGENT")]
        agent: Option<String>,
    },
    /// Answer an agent client's hook, whose JSON is on standard input. It never fails
    #[command(
        after_help = "Example:\n  echo '{\"hook_event_name\":\"SessionStart\",\"session_id\":\"1\"}' | hnode hook"
    )]
    Hook,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        match self {
            Self::Setup { service: Some(service), .. } => service.run(context),
            Self::Setup { client, remove, .. } => {
                setup(context, client.ok_or_else(|| usage_error("setup", "name a client"))?, remove)
            }
            Self::Mcp { agent } => {
                let agent = agent.as_deref().map(Actor::agent).transpose()?;
                mcp::serve(context.home()?, agent).wait().map(|()| Report::silent())
            }
            Self::Hook => {
                if let Err(error) = super::hook::run(context) {
                    let next = error.next.as_ref().map(|next| format!(". Next: {next}"));
                    output::notice(&format!("hnode hook: {error}{}", next.unwrap_or_default()));
                }
                Ok(Report::silent())
            }
        }
    }
}

fn setup(context: &Context, client: ClientApp, remove: bool) -> Result<Report> {
    if !remove {
        // The identity is made here, where a person sees the notice.
        context.node()?;
    }
    let Applied { changed, kept } = Setup::new(client, &context.home()?)?.apply(!remove)?;
    let mut text = match (remove, changed.is_empty()) {
        (false, false) => format!("Set up {client}:"),
        (false, true) => format!("{client} is set up already."),
        (true, false) => format!("Removed from {client}:"),
        (true, true) if kept.is_empty() => format!("{client} has nothing of hnode's."),
        (true, true) => format!("Nothing was removed from {client}."),
    };
    let row = |change: &Change| format!("\n  {:10}  {}", change.what, change.path.display());
    text.extend(changed.iter().map(row));
    if !kept.is_empty() {
        text += "\nLeft alone, because you wrote or edited it:";
        text.extend(kept.iter().map(row));
        text += match remove {
            true => "\nDelete it yourself if you no longer want it.",
            false => "\nTo get hnode's own, take it out and run this command again.",
        };
    }
    if !remove && !changed.is_empty() {
        text += "\nStart a new session, and say \"hand this to …\".";
        if client == ClientApp::Codex {
            text += " Codex will ask you to trust the hooks; it skips them until you do.";
        }
    }
    Report::new(json!({ "client": client, "changed": changed, "kept": kept }), text, "hnode doctor")
}

/// Asks the person at the terminal. An agent's shell may have a terminal, but no person at it.
pub(super) fn ask_person(what: &str) -> bool {
    let question = format!("Allow hnode to {what}\n[y]es, [N]o:");
    !inside_client()
        && output::ask(&question).is_ok_and(|answer| matches!(answer.as_str(), "y" | "yes"))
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

pub(super) fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}
