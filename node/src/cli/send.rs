//! `send` and `drafts`.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{self, Stdio},
};

use clap::Subcommand;
use hnode_core::{
    Listing, Node,
    clients::inside_client,
    error::{Error as Cause, HandoffError},
    handoffs::{NewDraft, Preview, Source, UnsentDraft, Writer},
    ledger::Route,
    os::quote,
    text,
};
use hnode_protocol::Hash;
use serde_json::json;

use super::{Context, Limit, Report, Wait, output, thread, usage_error};
use crate::{Error, Result};

/// A longer text is paged on a terminal, and named as a file anywhere else.
const LONG: (usize, usize) = (400, 64 << 10);

#[derive(Subcommand)]
pub(super) enum Command {
    Send(Args),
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
        let (id, notes, previewed) = match &self.draft {
            Some(id) => {
                let draft = drafts.made_for(&self.who, id).wait()?;
                if self.redact {
                    drafts.redact(&draft.id)?;
                }
                (draft.id, Vec::new(), draft.previewed)
            }
            None => {
                drafts.create(self.new_draft(), None).wait().map(|(id, notes)| (id, notes, None))?
            }
        };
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
        if context.interactive() { self.converse(&node, preview) } else { self.report(&preview) }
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
            match output::ask(&format!(
                "Send exactly this to {}? [y]es, [e]dit, [N]o:",
                preview.to.short_label()
            ))?
            .as_str()
            {
                "y" | "yes" => {
                    let node = if inside_client() { node } else { &node.approved_by_person() };
                    return thread::sent(
                        &node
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
        let end = preview
            .text
            .split_inclusive('\n')
            .take(LONG.0)
            .map(str::len)
            .sum::<usize>()
            .min(LONG.1);
        let start = &preview.text[..preview.text.floor_char_boundary(end)];
        let rest = match preview.text.len() - start.len() {
            0 => format!("Nothing is sent yet. The text above is in {path}"),
            left => format!(
                "[{} more]\nNothing is sent yet. Read the whole text before approving it: {path}",
                text::size(left as u64)
            ),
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

/// The program and arguments in the first of `variables` that is set.
fn tool(variables: &[&str], default: &str) -> process::Command {
    let line = variables
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|line| !line.trim().is_empty()));
    let line = line.unwrap_or(default.into());
    let words = shlex::split(&line).filter(|_| !Path::new(&line).is_file()).unwrap_or(vec![line]);
    let mut command = process::Command::new(words.first().map_or(default, String::as_str));
    command.args(words.iter().skip(1));
    command
}

fn edit(path: &Path) -> Result<()> {
    let mut editor = tool(&["VISUAL", "EDITOR"], if cfg!(windows) { "notepad" } else { "vi" });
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
