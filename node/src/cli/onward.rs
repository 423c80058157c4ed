//! `forward` and `reopen`, and the code that goes back with `done` and is applied by `open`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use hnode_core::{
    Node,
    handoffs::{NewForward, NewResult, worktree_gaps},
    os::quote,
    text,
};
use hnode_protocol::HandoffId;

use super::{Context, Report, Wait, review::Review, thread, usage_error};
use crate::{Result, advice};

const AGENT_SETTINGS: &str = "the code differs from your checkout in an agent client's settings or \
    instructions, such as .claude or AGENTS.md; read those files before you start an agent there";

#[derive(Subcommand)]
pub(super) enum Command {
    Forward(Box<Forward>),
    /// Send a result back with a reason, as a follow-up to whoever did the work
    #[command(after_help = "Example:\n  hnode reopen 3f2a \"Expired codes still apply\"")]
    Reopen {
        /// The id of a handoff that you sent and that is done, or its start
        id: String,
        /// What is still wrong; - reads standard input
        why: String,
    },
}

/// Pass a handoff on to someone else, with its thread and its sender's signature
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hnode forward 3f2a reviewer \"I am away this week\"\n  hnode send reviewer --draft 9c1b --yes"
)]
pub(super) struct Forward {
    /// The handoff's id, or its first few digits
    id: String,
    /// Whom it is for, in any form that `send` takes
    who: String,
    /// Your own words for them; - reads standard input
    #[arg(conflicts_with = "draft")]
    note: Option<String>,
    /// Leave out the code that it carries
    #[arg(long, conflicts_with = "draft")]
    without_code: bool,
    /// A clone of its repository, for commits that can be checked only there [default: this folder]
    #[arg(long, value_name = "DIR", conflicts_with = "draft")]
    cd: Option<PathBuf>,
    #[command(flatten)]
    review: Review,
}

/// Report that the work is finished, perhaps with its code
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hnode done 3f2a \"Expiry dates are in\" --attach report.md\n  hnode done 3f2a \"Expiry dates are in\" --with-code\n  hnode done 3f2a --draft 9c1b --yes"
)]
pub(super) struct Done {
    /// The handoff's id, or its first few digits
    pub id: String,
    /// What to say; - reads standard input
    #[arg(required_unless_present = "draft", conflicts_with = "draft")]
    pub text: Option<String>,
    /// Send a file with it
    #[arg(long, value_name = "FILE", conflicts_with = "draft")]
    pub attach: Vec<PathBuf>,
    /// Draft a result with your commits and uncommitted changes, or those that came back for your forward
    #[arg(long, conflicts_with = "draft")]
    with_code: bool,
    /// The checkout whose code goes back [default: the handoff's worktree, or else this one]
    #[arg(long, value_name = "DIR", requires = "with_code")]
    cd: Option<PathBuf>,
    #[command(flatten)]
    review: Review,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        let node = context.node()?;
        match self {
            Self::Forward(forward) => forward.run(context, &node),
            Self::Reopen { id, why } => {
                let (id, why) = (caught_up(&node, &id)?, thread::typed(&why)?);
                let sent = node.threads().reopen(&id, &why).wait();
                thread::sent(&sent.map_err(|error| thread::reworded(error, "reopen", &id))?, None)
            }
        }
    }
}

impl Forward {
    fn run(self, context: &Context, node: &Node) -> Result<Report> {
        let mut new = NewForward::new(caught_up(node, &self.id)?, &self.who);
        (new.note, new.cwd) =
            (thread::typed(&self.note.unwrap_or_default())?, self.cd.unwrap_or(new.cwd));
        (new.without_code, new.redact) = (self.without_code, self.review.redact);
        let review = Review { who: self.who, ..self.review };
        review.run(
            context,
            "forward",
            |drafts, id| drafts.made_for(&review.who, id).wait(),
            |drafts| drafts.forward(new, review.allow.clone()).wait(),
        )
    }
}

impl Done {
    /// Whether it goes by way of a draft, as a result with code does.
    pub fn is_drafted(&self) -> Result<bool> {
        match self.with_code || self.review.draft.is_some() {
            false if self.review != Review::default() => Err(usage_error(
                "done",
                "only a result with code is drafted, so these flags need --with-code or --draft",
            )),
            is_drafted => Ok(is_drafted),
        }
    }

    pub fn run(self, context: &Context) -> Result<Report> {
        let id = caught_up(&context.node()?, &self.id)?;
        let mut new = NewResult::new(&id, thread::typed(&self.text.unwrap_or_default())?);
        (new.checkout, new.attach, new.redact) = (self.cd, self.attach, self.review.redact);
        self.review.run(
            context,
            "done",
            |drafts, draft| drafts.result_of(&id, draft),
            |drafts| Ok((drafts.result(&new, &self.review.allow)?, Vec::new())),
        )
    }
}

/// The full id of a handoff, once all that waited at the relay has joined its thread.
fn caught_up(node: &Node, id: &str) -> Result<String> {
    node.mailboxes().catch_up().wait()?;
    Ok(node.threads().locate(id).wait()?)
}

/// Puts the code that came back for the handoff `id` in a worktree.
pub(super) fn apply(node: &Node, id: &str, cd: Option<&Path>) -> Result<Report> {
    let (threads, cwd) = (node.threads(), cd.unwrap_or(Path::new(".")));
    let applied = threads.apply(&caught_up(node, id)?, cwd)?;
    let (status, worktree) = (threads.look_at(id)?, applied.worktree.display());
    let result = status.events.iter().rfind(|it| it.from == applied.from && !it.code.is_empty());
    let result = Vec::from_iter(result.cloned());
    let whose =
        status.recipient(&applied.from).map_or(String::new(), |it| match status.to == it.address {
            true => format!(" from {}", it.short_label()),
            false => format!(" from {}, who is not its taker,", it.short_label()),
        });
    threads.mark_shown(&status, &result)?;
    let note = String::from_iter(result.iter().map(|event| format!("{}\n\n", event.text)));
    let text = format!(
        "{}\nThe code that came back for handoff {}{whose} is in {worktree}\nYour checkout is as it was.",
        text::fence(&applied.from.to_string(), &(note + &applied.code)),
        applied.id.short(),
    );
    let next = match threads.code_to_pass_on(id)? {
        Some(original) => pass_on(original),
        None if applied.has_commits => format!("git -C {} log --stat", quote(&worktree)),
        None => format!("git -C {} status", quote(&worktree)),
    };
    let mut report = Report::new(&applied, text, next)?.warn(worktree_gaps(&applied.worktree));
    if let Some(merge) = threads.merge_of(&applied, cwd)? {
        let (branch, command) = (&merge.branch, advice::merge_command(&merge));
        let how =
            format!("It is on the branch {branch}. Once you have reviewed it, run: {command}");
        report = report
            .and(&how)
            .with("branch", &**branch)
            .with("merge", command)
            .warn(merge.warnings());
    }
    Ok(report.note(applied.changes_agent_settings.then_some(AGENT_SETTINGS)))
}

/// The command that passes the code that came back for a forward on to the sender of `original`.
pub(super) fn pass_on(original: HandoffId) -> String {
    format!("hnode done {} \"<note>\" --with-code", original.short())
}
