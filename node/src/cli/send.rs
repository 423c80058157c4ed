//! `send` and `drafts`.

use std::path::PathBuf;

use clap::Subcommand;
use hnode_core::{
    Listing, Node,
    handoffs::{NewDraft, Source, UnsentDraft, Writer},
    os::quote,
    text,
};
use hnode_protocol::Who;
use serde::Serialize;
use serde_json::json;

use super::{Context, Limit, Report, Wait, review::Review};
use crate::{Result, error::Kind};

#[derive(Subcommand)]
pub(super) enum Command {
    Send(Box<Args>),
    /// List the drafts that wait for approval, or delete one
    #[command(after_help = "Example:\n  hnode drafts --discard 3f2a")]
    Drafts {
        /// Delete this draft
        #[arg(long, value_name = "ID")]
        discard: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
}

/// Draft a brief of the current agent session, preview it, and send it once you approve
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hnode send reviewer \"Finish the discount codes\"\n  hnode send reviewer --draft 3f2a --yes"
)]
pub(super) struct Args {
    /// A saved name, a teammate, a Reach (address@relay), an address, a mailbox name or an email
    /// address. With A,B or team:NAME, the first to accept takes the work
    who: String,
    /// What the recipient is to do
    #[arg(required_unless_present = "draft", conflicts_with = "draft")]
    task: Option<String>,
    /// The session to hand over, or a snapshot's reference [default: the current one]
    #[arg(long, value_name = "ID|PATH", conflicts_with_all = ["draft", "from_file"])]
    session: Option<String>,
    /// Hand over a file of notes instead of a session
    #[arg(long, value_name = "FILE", conflicts_with = "draft")]
    from_file: Option<PathBuf>,
    /// Whose model writes the brief's sections: auto (the session's client), none, claude or codex
    #[arg(long, default_value = "auto", conflicts_with = "draft")]
    writer: Writer,
    /// Send a file with it
    #[arg(long, value_name = "FILE", conflicts_with = "draft")]
    attach: Vec<PathBuf>,
    /// Also send unpushed commits, and uncommitted and untracked files
    #[arg(long, conflicts_with = "draft")]
    with_code: bool,
    /// Also send the work log: the session's tool calls, with their outcomes and output
    #[arg(long, conflicts_with = "draft")]
    with_session: bool,
    #[command(flatten)]
    review: Review,
    /// Take one numbered turn of the session out of the draft, with all that came from it
    #[arg(long, value_name = "TURN")]
    strike: Vec<u32>,
    /// Write an encrypted file, or an .eml file for an email address, instead of using the network
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

/// A draft in the listing.
#[derive(Serialize)]
struct Listed {
    draft: String,
    to: Who,
    #[serde(skip)]
    whom: String,
    task: String,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        let (discard, limit) = match self {
            Self::Send(args) => return args.run(context),
            Self::Drafts { discard, limit } => (discard, limit.limit),
        };
        let drafts = context.node()?.drafts();
        if let Some(id) = discard {
            drafts.discard(&id)?;
        }
        let Listing { items, total, .. } = drafts.list(limit, 0)?;
        let next = items.first().map_or("hnode send <who> \"<task>\"".into(), |draft| {
            format!("hnode send {} --draft {}", quote(draft.to.name_or_address()), draft.id)
        });
        let item = |UnsentDraft { id, to, title, .. }| Listed {
            draft: id,
            whom: to.short_label(),
            to: to.address,
            task: title,
        };
        let row = |it: &Listed| [&it.draft, &it.whom, &it.task].map(|it| text::line(it)).join("  ");
        Report::listing(
            "drafts",
            &Listing::new(items.into_iter().map(item).collect(), total),
            ["draft", "drafts"],
            row,
            next,
        )
    }
}

impl Args {
    fn run(self, context: &Context) -> Result<Report> {
        let (who, out, strike) = (self.who.clone(), self.out.clone(), self.strike.clone());
        let report = Review { who, out, strike, ..self.review.clone() }.run(
            context,
            "send",
            |drafts, id| drafts.made_for(&self.who, id).wait(),
            |drafts| drafts.create(self.new_draft(), None, self.review.allow.clone()).wait(),
        );
        report.map_err(|error| match error.kind {
            Kind::NoSession => error.next(format!(
                "hnode send {} \"<task>\" --from-file NOTES.md{}",
                quote(self.who.trim()),
                if self.with_code { " --with-code" } else { "" }
            )),
            _ => error,
        })
    }

    fn new_draft(&self) -> NewDraft {
        let source =
            self.session.clone().map(Source::Session).or(self.from_file.clone().map(Source::File));
        let mut new = NewDraft::new(&self.who, self.task.clone().unwrap_or_default());
        (new.source, new.writer, new.attach) =
            (source.unwrap_or_default(), self.writer, self.attach.clone());
        (new.with_code, new.with_session, new.redact) =
            (self.with_code, self.with_session, self.review.redact);
        new
    }
}

/// All of the unsent draft or the question with this whole `id`, for a person whom a client's form
/// has sent here. Reading it approves nothing.
pub(super) fn unsent(node: &Node, id: &str) -> Result<Option<Report>> {
    let drafts = node.drafts();
    if let Some(question) = drafts.question(id) {
        return Report::new(json!({ "question": question }), &question, "hnode inbox").map(Some);
    }
    let Some(draft) = drafts.unsent(id).ok().filter(|draft| draft.id == id.trim()) else {
        return Ok(None);
    };
    let preview = drafts.examine(&draft)?;
    preview.refuse_secrets()?;
    let (whole, next) =
        (preview.presented(), format!("hnode send {} --draft {}", quote(&draft.to), draft.id));
    let report = Report::new(&preview, format!("{whole}\nNothing is sent yet."), next)?;
    Ok(Some(report.with("preview", whole)))
}
