//! `send` and `drafts`.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::{self, Stdio},
};

use clap::Subcommand;
use hnode_core::{
    Listing, Node,
    clients::inside_client,
    error::{Error as Cause, HandoffError},
    handoffs::{NewDraft, Preview, Revision, Source, UnsentDraft, Writer},
    ledger::Route,
    os::{self, SHELL, quote},
    text,
};
use hnode_protocol::Hash;
use serde_json::json;

use super::{Context, Limit, Report, Wait, output, thread, usage_error};
use crate::{Error, Result};

/// A text with more lines or bytes is paged on a terminal, and cut anywhere else, before an agent's
/// shell tool would cut it.
const LONG: (usize, usize) = (400, 24_000);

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

/// Draft a handoff from the current session, preview it, and send it once approved
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hnode send reviewer \"Finish the discount codes\"\n  hnode send reviewer --draft 3f2a --yes"
)]
pub(super) struct Args {
    /// A saved name, an address, address@relay, a mailbox name or a mail address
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
    /// Whose model writes the sections: auto (the session's own client), none, claude or codex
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
    /// Replace the secrets that are found, and preview again
    #[arg(long)]
    redact: bool,
    /// Let one finding through as a false alarm. Only a person at a terminal can
    #[arg(long, value_name = "FINDING")]
    allow: Vec<String>,
    /// Take a turn out of the draft, with all that came from it
    #[arg(long, value_name = "TURN")]
    strike: Vec<u32>,
    /// Take a file out of the draft: an attachment, an uncommitted file or folder, or work-log.txt
    #[arg(long, value_name = "FILE")]
    without: Vec<String>,
    /// Go on with an earlier draft
    #[arg(long, value_name = "ID")]
    draft: Option<String>,
    /// Open the draft in your editor, and preview again
    #[arg(long)]
    edit: bool,
    /// Send the draft, if it has not changed since an earlier command previewed it
    #[arg(long)]
    yes: bool,
    /// With --yes: send only if the draft still has this `approval` hash
    #[arg(long, value_name = "HASH", requires = "yes")]
    approval: Option<Hash>,
    /// Write a sealed file, or an .eml file for a mail address, instead of using the network
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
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
            format!("hnode send {} --draft {}", draft.to.address, draft.id)
        });
        let item = |draft: UnsentDraft| json!({ "draft": draft.id, "to": draft.to.address, "task": draft.title });
        let row = |item: &serde_json::Value| {
            ["draft", "to", "task"]
                .map(|field| text::line(item[field].as_str().unwrap_or_default()))
                .join("  ")
        };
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
        if self.yes && self.draft.is_none() {
            return Err(usage_error(
                "send",
                "--yes sends only a draft that was previewed: run this without it first",
            ));
        }
        let node = context.node()?;
        let drafts = node.drafts();
        // Typing the flag is the person's word, and it is good for nothing else.
        let is_person = io::stdin().is_terminal() && !inside_client();
        let allowing = node.asking(if is_person { |_| true } else { |_| false }).drafts();
        let (id, notes, previewed) = match &self.draft {
            Some(id) => {
                let draft = drafts.made_for(&self.who, id).wait()?;
                if !self.allow.is_empty() {
                    allowing.allow(&draft.id, &self.allow)?;
                }
                (draft.id, Vec::new(), draft.previewed)
            }
            None => {
                let (id, notes) =
                    allowing.create(self.new_draft(), None, self.allow.clone()).wait()?;
                (id, notes, None)
            }
        };
        let struck = self.strike.iter().copied().map(Revision::Strike);
        for revision in struck.chain(self.without.iter().cloned().map(Revision::Without)) {
            drafts.revise(&id, None, revision)?;
        }
        if self.redact && self.draft.is_some() {
            drafts.redact(&id)?;
        }
        if self.edit {
            edit(&drafts.text_path(&drafts.unsent(&id)?))?;
        }
        if self.yes {
            return match drafts.send(&id, self.approval.or(previewed), self.out.clone()).wait() {
                Err(error @ Cause::Handoff(HandoffError::NotApproved { .. })) => {
                    Ok(self.report(&drafts.preview(&id, notes).wait()?)?.refused(error.into()))
                }
                sent => thread::sent(&sent?, self.out.as_deref()),
            };
        }
        let preview = drafts.preview(&id, notes).wait()?;
        match context.interactive() && is_person {
            true => self.converse(&node, preview),
            false => self.report(&preview),
        }
    }

    fn new_draft(&self) -> NewDraft {
        let source =
            self.session.clone().map(Source::Session).or(self.from_file.clone().map(Source::File));
        let mut new = NewDraft::new(&self.who, self.task.clone().unwrap_or_default());
        (new.source, new.writer, new.attach) =
            (source.unwrap_or_default(), self.writer, self.attach.clone());
        (new.with_code, new.with_session, new.redact) =
            (self.with_code, self.with_session, self.redact);
        new
    }

    /// Shows the whole text and asks, until the person sends it or lets it be.
    fn converse(&self, node: &Node, mut preview: Preview) -> Result<Report> {
        loop {
            page(&text::terminal(&format!("{}\n{}", self.cover(&preview), preview.text)));
            // By now the cover may have left the screen.
            let (task, size) = (text::line(&preview.brief.title()), preview.size());
            let cautions =
                preview.cautions().map_or(String::new(), |it| format!("\n{it}, at the top."));
            match output::ask(&format!(
                "\"{task}\": {size}.{cautions}\nSend exactly this to {}? [y]es, [e]dit, [N]o:",
                preview.to.short_label()
            ))?
            .as_str()
            {
                "y" | "yes" => {
                    return thread::sent(
                        &node
                            .approved_by_person()
                            .drafts()
                            .send(&preview.draft, Some(preview.approval), self.out.clone())
                            .wait()?,
                        self.out.as_deref(),
                    );
                }
                "e" | "edit" => edit(&preview.path)?,
                _ => {
                    return Report::new(
                        json!({}),
                        format!("Nothing was sent. The draft is {}", preview.path.display()),
                        self.again(&preview, ""),
                    );
                }
            }
            preview = node.drafts().preview(&preview.draft, Vec::new()).wait()?;
        }
    }

    fn report(&self, preview: &Preview) -> Result<Report> {
        let (cover, path) = (self.cover(preview), preview.path.display());
        let (start, missing) = preview.start(LONG.0, LONG.1);
        let rest = match missing {
            None => format!("Nothing is sent yet. The text above is in {path}"),
            Some(missing) => format!("{missing}\nNothing is sent yet."),
        };
        let report = Report::new(
            preview,
            format!("{cover}\n{}\n\n{rest}", start.trim_end()),
            self.again(preview, " --yes"),
        )?;
        Ok(report.with("preview", format!("{cover}\n{}", preview.text)))
    }

    fn cover(&self, preview: &Preview) -> String {
        preview.cover(if self.out.is_some() { Some(Route::File) } else { preview.route })
    }

    fn again(&self, preview: &Preview, flag: &str) -> String {
        let out = self
            .out
            .as_ref()
            .map_or(String::new(), |out| format!(" --out {}", quote(out.display())));
        format!("hnode send {} --draft {}{flag}{out}", quote(self.who.trim()), preview.draft)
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
        (preview.presented(), format!("hnode send {} --draft {}", draft.to, draft.id));
    let report = Report::new(&preview, format!("{whole}\nNothing is sent yet."), next)?;
    Ok(Some(report.with("preview", whole)))
}

/// The program and arguments in the first of `variables` that is set.
fn tool(variables: &[&str], default: &str) -> process::Command {
    let line = variables
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|line| !line.trim().is_empty()));
    let line = line.unwrap_or(default.into());
    let words = SHELL.split(&line).filter(|_| !Path::new(&line).is_file()).unwrap_or(vec![line]);
    let mut command = os::command(words.first().map_or(default, String::as_str));
    command.args(words.iter().skip(1));
    command
}

fn edit(path: &Path) -> Result<()> {
    let mut editor = tool(&["VISUAL", "EDITOR"], SHELL.pick("vi", "notepad"));
    let why = match editor.arg(path).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    let message = format!(
        "the editor {} failed ({why}); set EDITOR, or edit {} yourself",
        editor.get_program().display(),
        path.display()
    );
    Err(Error::new("editor", message).next("hnode drafts"))
}

fn page(text: &str) {
    let long = text.len() > LONG.1 || text.lines().nth(LONG.0).is_some();
    match long.then(|| tool(&["PAGER"], "less").stdin(Stdio::piped()).spawn()) {
        Some(Ok(mut pager)) => {
            // A person who quits early closes the pipe.
            let _ = pager.stdin.take().map(|mut pipe| pipe.write_all(text.as_bytes()));
            let _ = pager.wait();
        }
        _ => output::print(text),
    }
}
