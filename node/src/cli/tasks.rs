//! `task`.

use std::path::PathBuf;

use clap::Subcommand;
use hnode_core::{
    clients::inside_client,
    handoffs::{Handed, NewTask, Task, TaskEdit, TaskPage, TaskQuery, TaskSession, TaskUpdate},
    os::quote,
    text,
};
use hnode_protocol::{task::Actor, thread::Work};
use serde_json::json;

use super::{Context, Limit, Report, Wait, clients::is_set};
use crate::Result;

/// Keep one task list with your agents
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hnode task add \"Mend the flaky test\" --to codex")]
pub(super) struct Args {
    /// Act as this agent [default: the agent client that runs this, else the person]
    #[arg(long = "as", global = true, value_name = "AGENT")]
    agent: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add a task. One for a contact becomes a draft to approve
    #[command(
        after_help = "Example:\n  hnode task add \"Mend the flaky test\" --to codex --attach ci.log"
    )]
    Add {
        /// What is to be done
        title: String,
        /// An agent, a contact, A,B, team:NAME, "me" or "person" [default: whoever claims it]
        #[arg(long, value_name = "AGENT")]
        to: Option<String>,
        /// More about it
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        details: String,
        /// Keep a copy of a file with it
        #[arg(long, value_name = "FILE")]
        attach: Vec<PathBuf>,
        /// The day by which it is wanted
        #[arg(long, value_name = "YYYY-MM-DD")]
        due: Option<String>,
    },
    /// List open tasks and handoffs
    #[command(after_help = "Example:\n  hnode task list --handed --as claude --since 41-9f2c07aa")]
    List {
        /// Only those assigned to you
        #[arg(long, conflicts_with = "to")]
        mine: bool,
        /// Only those assigned to this agent or contact
        #[arg(long, value_name = "AGENT")]
        to: Option<String>,
        /// Only those that you handed out
        #[arg(long)]
        handed: bool,
        /// Only those with this status
        #[arg(long)]
        status: Option<Work>,
        /// Finished ones too
        #[arg(long)]
        all: bool,
        /// Only what changed after the listing that gave this cursor
        #[arg(long, value_name = "CURSOR")]
        since: Option<String>,
        /// Skip this many
        #[arg(long, value_name = "N", default_value_t = 0)]
        offset: usize,
        #[command(flatten)]
        limit: Limit,
    },
    /// Claim a task, report on it, pass it on or tick it off
    #[command(
        after_help = "Example:\n  hnode task set 3f2a need_review \"Passes 200 runs\" --as codex"
    )]
    Set {
        /// The task's id, or its first few digits
        id: String,
        /// offered, in_progress, need_review, blocked or done
        status: Work,
        /// One line on where it stands
        note: Option<String>,
        /// Pass it to this agent or contact
        #[arg(long, value_name = "AGENT")]
        to: Option<String>,
    },
    /// Free a task from the claim of an agent that has stopped
    #[command(after_help = "Example:\n  hnode task release 3f2a")]
    Release {
        /// The task's id, or its first few digits
        id: String,
    },
    /// Rename or reschedule a task
    #[command(after_help = "Example:\n  hnode task edit 3f2a --due 2030-12-31")]
    Edit {
        /// The task's id, or its first few digits
        id: String,
        /// A new title
        #[arg(long, required_unless_present_any = ["details", "due"])]
        title: Option<String>,
        /// New details
        #[arg(long, value_name = "TEXT")]
        details: Option<String>,
        /// A new day, or "none"
        #[arg(long, value_name = "YYYY-MM-DD")]
        due: Option<String>,
    },
    /// Delete a task and its files
    #[command(after_help = "Example:\n  hnode task delete 3f2a")]
    Delete {
        /// The task's id, or its first few digits
        id: String,
    },
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Report> {
        let actor = self.agent.as_deref().or(client()).map_or(Ok(Actor::person()), Actor::agent)?;
        let node = context.node()?;
        let tasks = node.tasks();
        let handed = match self.command {
            Command::Add { title, to, details, attach, due } => {
                tasks.add(&actor, NewTask { title, details, to, attach, due }).wait()?
            }
            Command::Set { id, status, note, to } => {
                let note = note.unwrap_or_default();
                tasks
                    .set(&actor, &id, TaskUpdate { session: session(), work: status, note, to })
                    .wait()?
            }
            Command::Release { id } => tasks.release(&actor, &id).wait()?,
            Command::Edit { id, title, details, due } => Handed::Listed(
                tasks.edit(&actor, &id, &TaskEdit { title, details, due })?.into(),
                Vec::new(),
            ),
            Command::Delete { id } => {
                let id = tasks.delete(&actor, &id)?;
                return Report::new(
                    json!({ "id": id }),
                    format!("Deleted task {}.", id.short()),
                    "hnode task list",
                );
            }
            Command::List {
                mine,
                to,
                handed,
                status,
                all,
                since,
                offset,
                limit: Limit { limit },
            } => {
                let me = |wanted: bool| wanted.then(|| "me".to_owned());
                let query = TaskQuery {
                    assigned_to: me(mine).or(to),
                    handed_by: me(handed),
                    status,
                    all,
                    since,
                    limit,
                    offset,
                };
                let warnings = node.mailboxes().sync().wait()?;
                return Ok(listing(&tasks.list(&actor, &query)?)?.warn(warnings));
            }
        };
        match handed {
            Handed::Listed(task, warnings) => {
                Ok(Report::new(&task, row(&task), "hnode task list")?.warn(warnings))
            }
            Handed::Drafted(preview) => {
                let shown = format!("{}\n{}", preview.cover(preview.route), preview.text);
                let next = format!(
                    "hnode send {} --draft {} --yes",
                    quote(&preview.to.address),
                    preview.draft
                );
                Ok(Report::new(&preview, format!("{shown}\nNothing is sent yet."), next)?
                    .with("preview", shown))
            }
        }
    }
}

/// The name of the agent whose shell this is, which is the name that `setup` gives its MCP server.
fn client() -> Option<&'static str> {
    let named = [
        ("CODEX_THREAD_ID", "codex"),
        ("CLAUDECODE", "claude"),
        ("GEMINI_CLI", "gemini"),
        ("COPILOT_AGENT_SESSION_ID", "copilot"),
        ("CURSOR_AGENT", "cursor"),
        ("OPENCODE", "opencode"),
    ];
    let found = named.into_iter().find(|(variable, _)| is_set(variable));
    inside_client().then(|| found.map_or("agent", |(_, name)| name))
}

fn session() -> TaskSession {
    super::clients::session().map_or(TaskSession::Unknown, TaskSession::Named)
}

/// The lines that `show` adds to a brief: who has the task, and its note in full.
pub(super) fn assignment(task: &Task) -> String {
    let offer =
        String::from_iter(task.taking.words.iter().map(|words| format!("\nOffer: {words}")));
    if task.peer.is_some() && task.note.is_empty() && task.assigned_to.is_none() {
        return offer;
    }
    let to = text::line(task.assigned_to.as_deref().unwrap_or("anyone"));
    let mut lines = format!("{offer}\nStatus: {}, for {to}", task.work);
    lines.extend(task.session.iter().map(|id| format!(" (session {})", text::line(id))));
    lines.extend(task.due.iter().map(|due| format!(", due {due}")));
    match &task.peer {
        _ if task.note.is_empty() => lines,
        Some(peer) => format!(
            "{lines}\nNote:\n{}",
            text::fence(&format!("the thread with {peer}"), &task.note)
        ),
        None => format!("{lines}\nNote: {}", text::terminal(&task.note)),
    }
}

fn listing(page: &TaskPage) -> Result<Report> {
    let mut lines = vec![match (page.tasks.len(), page.total) {
        (_, 0) => "No tasks.".into(),
        (1, 1) => "1 task:".into(),
        (shown, total) if shown == total => format!("{total} tasks:"),
        (shown, total) => format!("{shown} of {total} tasks (--limit 0 shows all):"),
    }];
    lines.extend(page.tasks.iter().map(|task| format!("  {}", row(task))));
    lines.extend((!page.agents.is_empty()).then(|| format!("Agents: {}", page.agents.join(", "))));
    lines.push(format!("Cursor: {}", page.cursor));
    let next = page.tasks.first().map_or("hnode task add \"<title>\"".into(), |task| {
        format!("hnode show {}", task.id.short())
    });
    let reset =
        page.reset.then_some("that cursor is not of this filter, so this is a fresh baseline");
    Ok(Report::new(page, lines.join("\n"), next)?.note(reset))
}

fn row(task: &Task) -> String {
    let to = text::line(task.assigned_to.as_deref().unwrap_or("anyone"));
    let mut row = format!(
        "{} {:11} {} → {to}  {}",
        task.id.short(),
        task.work,
        text::line(&task.assigned_by),
        text::line(&task.title)
    );
    row.extend(task.due.iter().map(|due| format!(" (due {due})")));
    row.extend(task.taking.words.iter().map(|words| format!(" ({words})")));
    if !task.note.is_empty() {
        row += &format!(" · {}", text::line(&task.note));
    }
    row
}
