//! Taking a draft from its preview to its sending, for `send`, `forward` and `done --with-code`.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::{self, Stdio},
};

use hnode_core::{
    Node,
    clients::inside_client,
    error::{self as cause, Error as Cause, HandoffError, Warning},
    handoffs::{Draft, Drafts, Preview, Revision, Status},
    ledger::Route,
    os::{self, SHELL, quote},
    text,
};
use hnode_protocol::{Hash, thread::Act};
use serde_json::json;

use super::{Context, Report, Wait, output, thread, usage_error};
use crate::{Error, Result};

/// A text with more lines or bytes is paged on a terminal, and cut anywhere else, before an agent's
/// shell tool would cut it.
const LONG_LINES: usize = 400;
const LONG_BYTES: usize = 24_000;

#[derive(clap::Args, Clone, Default, PartialEq)]
pub(super) struct Review {
    /// Replace the secrets that are found, and preview again
    #[arg(long)]
    pub redact: bool,
    /// Let one finding of the secret check through. Only a person at a terminal can do this
    #[arg(long, value_name = "FINDING")]
    pub allow: Vec<String>,
    /// Take a file out of the draft: an attachment, an uncommitted file or folder, or work-log.txt
    #[arg(long, value_name = "FILE")]
    pub without: Vec<String>,
    /// Go on with an earlier draft
    #[arg(long, value_name = "ID")]
    pub draft: Option<String>,
    /// Open the draft in your editor, and preview again
    #[arg(long)]
    pub edit: bool,
    /// Send the draft, if it has not changed since an earlier command previewed it
    #[arg(long)]
    pub yes: bool,
    /// With --yes: send only if the draft still has this `approval` hash
    #[arg(long, value_name = "HASH", requires = "yes")]
    pub approval: Option<Hash>,
    /// The recipient, as it was typed.
    #[arg(skip)]
    pub who: String,
    #[arg(skip)]
    pub out: Option<PathBuf>,
    #[arg(skip)]
    pub strike: Vec<u32>,
}

impl Review {
    /// Goes on with the draft that `find` gives for `--draft`, or else with the one that `make` makes.
    pub fn run(
        &self,
        context: &Context,
        command: &str,
        find: impl FnOnce(&Drafts, &str) -> cause::Result<Draft>,
        make: impl FnOnce(&Drafts) -> cause::Result<(String, Vec<Warning>)>,
    ) -> Result<Report> {
        if self.yes && self.draft.is_none() {
            return Err(usage_error(
                command,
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
                let draft = find(&drafts, id)?;
                if !self.allow.is_empty() {
                    allowing.allow(&draft.id, &self.allow)?;
                }
                (draft.id, Vec::new(), draft.previewed)
            }
            None => {
                let (id, notes) = make(&allowing)?;
                (id, notes, None)
            }
        };
        if self.out.is_some() {
            drafts.check_file(&id).wait()?;
        }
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
                Err(error @ Cause::Handoff(HandoffError::NotApproved { .. })) => Ok(self
                    .report(context, &drafts.preview(&id, notes).wait()?)?
                    .refused(error.into())),
                sent => self.sent(&node, &id, &sent?),
            };
        }
        let preview = drafts.preview(&id, notes).wait()?;
        // Nobody is asked to approve what could only fail. The preview says what is missing.
        let can_leave =
            preview.route.is_some() || self.out.is_some() || preview.result_of.is_some();
        match context.interactive() && is_person && can_leave {
            true => self.converse(&node, preview),
            false => self.report(context, &preview),
        }
    }

    /// Shows the whole text and asks, until the person sends it or lets it be.
    fn converse(&self, node: &Node, mut preview: Preview) -> Result<Report> {
        loop {
            page(&text::terminal(&format!("{}\n{}", self.cover(&preview), preview.text)));
            // By now the cover may have left the screen.
            let (task, size) = (text::line(&preview.brief.title()), preview.size());
            let cautions =
                preview.cautions().map_or(String::new(), |it| format!("\n{it}, at the top."));
            let question = format!(
                "\"{task}\": {size}.{cautions}\nSend exactly this to {}? [y]es, [e]dit, [N]o:",
                preview.whom()
            );
            match output::ask(&question, &["yes", "edit", "no"])? {
                "yes" => {
                    let drafts = node.approved_by_person().drafts();
                    let sent =
                        drafts.send(&preview.draft, Some(preview.approval), self.out.clone());
                    return self.sent(node, &preview.draft, &sent.wait()?);
                }
                "edit" => edit(&preview.path)?,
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

    fn sent(&self, node: &Node, draft: &str, status: &Status) -> Result<Report> {
        match node.drafts().get(draft)?.result_of {
            Some(_) => thread::said(node, Act::Done, status),
            None => thread::sent(status, self.out.as_deref()),
        }
    }

    fn report(&self, context: &Context, preview: &Preview) -> Result<Report> {
        let (cover, path) = (self.cover(preview), preview.path.display());
        let (start, missing) = preview.start(LONG_LINES, LONG_BYTES);
        let rest = match missing {
            None => format!("Nothing is sent yet. The text above is in {path}"),
            Some(missing) => format!("{missing}\nNothing is sent yet."),
        };
        // The JSON holds the brief twice, which may be many megabytes.
        let json = context.json.then_some(preview);
        let text = format!("{cover}\n{}\n\n{rest}", start.trim_end());
        let report = Report::new(json, text, self.again(preview, " --yes"))?;
        Ok(report.with("preview", json.map(|preview| format!("{cover}\n{}", preview.text))))
    }

    fn cover(&self, preview: &Preview) -> String {
        preview.cover(if self.out.is_some() { Some(Route::File) } else { preview.route })
    }

    fn again(&self, preview: &Preview, flag: &str) -> String {
        if let Some(id) = preview.result_of {
            return format!("hnode done {} --draft {}{flag}", id.short(), preview.draft);
        }
        let out = self
            .out
            .as_ref()
            .map_or(String::new(), |out| format!(" --out {}", quote(out.display())));
        let several = preview.recipients.first().map(|_| preview.to.address.to_string());
        let who = several.as_deref().unwrap_or(self.who.trim());
        format!("hnode send {} --draft {}{flag}{out}", quote(who), preview.draft)
    }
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
    let long = text.len() > LONG_BYTES || text.lines().nth(LONG_LINES).is_some();
    match long.then(|| tool(&["PAGER"], "less").stdin(Stdio::piped()).spawn()) {
        Some(Ok(mut pager)) => {
            // A person who quits early closes the pipe.
            let _ = pager.stdin.take().map(|mut pipe| pipe.write_all(text.as_bytes()));
            let _ = pager.wait();
        }
        _ => output::print(text),
    }
}
