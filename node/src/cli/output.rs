//! What a command prints, as text or as JSON, and its exit status.

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
    sync::{Arc, Mutex},
};

use hnode_core::{
    Listing, Node,
    clients::inside_client,
    delivery::Progress,
    error::{Error as Cause, Unreachable, Warning},
    os::{SHELL, is_on_path, quote},
    text,
};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Context;
use crate::{Error, Result, advice, error::Kind, lock::lock};

/// The exit status of a message that is kept in the outbox (`EX_TEMPFAIL`).
const KEPT: u8 = 75;
/// A smaller transfer ends before a bar could be read.
const BAR_FROM: u64 = 4 << 20;

/// A command's result, in both of its forms.
#[derive(Default)]
pub(super) struct Report {
    json: Map<String, Value>,
    text: String,
    next: Option<String>,
    warnings: Vec<Warning>,
    error: Option<Error>,
    kept: bool,
}

impl Report {
    /// `json` must serialise as an object, and `next` is a command to paste.
    pub fn new(
        json: impl Serialize,
        text: impl Into<String>,
        next: impl Into<String>,
    ) -> Result<Self> {
        let json = if let Value::Object(fields) = serde_json::to_value(json)? {
            fields
        } else {
            Map::new()
        };
        Ok(Self { json, text: text.into(), next: Some(next.into()), ..Self::default() })
    }

    /// A listing under the JSON field `field`, with one `row` of text for each item.
    pub fn listing<T: Serialize>(
        field: &str,
        listing: &Listing<T>,
        nouns: [&str; 2],
        row: impl Fn(&T) -> String,
        next: impl Into<String>,
    ) -> Result<Self> {
        let mut text = match (listing.items.len(), listing.total) {
            (_, 0) => format!("No {}.", nouns[1]),
            (shown, total) if shown < total => {
                format!("The newest {shown} of {total} {} (--limit 0 shows all):", nouns[1])
            }
            (_, total) => format!("{total} {}:", nouns[usize::from(total > 1)]),
        };
        text.extend(listing.items.iter().map(|item| format!("\n  {}", row(item))));
        Self::new(json!({ field: listing.items, "total": listing.total }), text, next)
    }

    /// Prints nothing, for a server that has said all that it had to.
    pub fn silent() -> Self {
        Self::default()
    }

    /// Adds a JSON field.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.json.insert(field.into(), value.into());
        self
    }

    /// Adds a paragraph of text.
    pub fn and(mut self, text: &str) -> Self {
        self.text = format!("{}\n{text}", self.text.trim_end());
        self
    }

    pub fn warn(mut self, warnings: impl IntoIterator<Item = Warning>) -> Self {
        self.warnings.extend(warnings);
        self
    }

    /// Adds a warning in the command's own words.
    pub fn note(self, note: Option<impl Into<String>>) -> Self {
        self.warn(note.map(|note| Warning::Note(note.into())))
    }

    /// Exits with 75 if `kept`: the message has not left this machine.
    pub fn kept(self, kept: bool) -> Self {
        Self { kept, ..self }
    }

    /// Makes this a refusal that still shows what it holds.
    pub fn refused(self, error: Error) -> Self {
        Self { next: self.next.or(error.next.clone()), error: Some(error), ..self }
    }
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        let next = error.next.clone().unwrap_or_else(|| match error.kind {
            Kind::NotWritable | Kind::Internal => "hnode doctor".into(),
            _ => super::usage::help(),
        });
        Self { next: Some(next), ..Self::default() }.refused(error)
    }
}

impl Context {
    /// Prints a report. A server calls this once it is ready.
    pub fn emit(&self, mut report: Report) {
        let Some(next) = report.next else { return };
        if self.json {
            report.json.insert("next".into(), next.into());
            if let Some(error) = report.error {
                report.json.extend(*error.fields);
                report.json.insert(
                    "error".into(),
                    json!({ "code": error.code, "message": error.message }),
                );
            }
            if let Value::Array(warnings) = report.json.entry("warnings").or_insert(json!([])) {
                warnings.extend(report.warnings.iter().map(advice::warning).map(Value::from));
            }
            return print(&text::json_line(&report.json.into()));
        }
        report
            .warnings
            .iter()
            .map(advice::warning)
            .for_each(|warning| notice(&format!("Warning: {warning}")));
        if !report.text.is_empty() {
            print(&text::terminal(report.text.trim_end()));
        }
        if let Some(program) = self.program_to_type() {
            notice(&format!(
                "`hnode` is not on your PATH. In its place, type {}{}",
                SHELL.pick("", "& "),
                quote(program.display())
            ));
        }
        match report.error {
            Some(error) => notice(&format!("Error: {error}\nNext: {next}")),
            None => print(&text::terminal(&format!("Next: {next}"))),
        }
    }

    /// For a person at a terminal who cannot paste our commands as they are.
    fn program_to_type(&self) -> Option<PathBuf> {
        if !self.interactive() || is_on_path() {
            return None;
        }
        let copy = self.program().ok().map(|program| program.copy());
        copy.filter(|copy| copy.is_file()).or_else(|| std::env::current_exe().ok())
    }

    /// Prints a command's last report, and gives its exit status.
    pub fn finish(&self, mut report: Report) -> ExitCode {
        let offline = |warning: &Warning| {
            matches!(
                warning,
                Warning::Failed(Cause::Unreachable(Unreachable::Relay { .. }))
                    | Warning::SenderNotTold(_)
            )
        };
        if report.kept || report.warnings.iter().any(offline) {
            report = report.note(super::clients::sandbox_warning());
        }
        let status = match &report.error {
            Some(error) if error.kind == Kind::Usage => 2,
            Some(_) => 1,
            None if report.kept => KEPT,
            None => 0,
        };
        self.emit(report);
        status.into()
    }

    /// Fails if there is a person at the terminal, and they do not say yes. Returns the node to act on.
    pub fn confirm(
        &self,
        node: &Node,
        yes: bool,
        question: impl FnOnce() -> Result<String>,
    ) -> Result<Node> {
        self.if_confirmed(node, yes, question)?
            .ok_or_else(|| Error::new("declined", "nothing was changed").next("hnode team list"))
    }

    /// The same, with `None` for their no.
    pub fn if_confirmed(
        &self,
        node: &Node,
        yes: bool,
        question: impl FnOnce() -> Result<String>,
    ) -> Result<Option<Node>> {
        if yes || !self.interactive() || inside_client() {
            return Ok(Some(node.clone()));
        }
        Ok(agrees(&format!("{} [y]es, [N]o:", question()?))?.then(|| node.approved_by_person()))
    }

    /// Whether a person can be asked.
    pub fn interactive(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stdout().is_terminal()
    }
}

/// Asks on the terminal, and says whether the answer is yes.
pub(super) fn agrees(question: &str) -> Result<bool> {
    Ok(ask(question, &["yes", "no"])? == "yes")
}

/// Asks on the terminal until the answer is one of `choices`, or its first letter. An empty answer
/// and the end of the input are "no".
pub(super) fn ask(question: &str, choices: &[&'static str]) -> Result<&'static str> {
    let mut prompt = text::terminal(question).into_owned();
    loop {
        write!(io::stdout(), "{prompt} ")?;
        io::stdout().flush()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let answer = answer.trim().to_lowercase();
        match choices.iter().find(|it| **it == answer || it.get(..1) == Some(answer.as_str())) {
            Some(choice) => return Ok(choice),
            None if answer.is_empty() => return Ok("no"),
            None => prompt = format!("Please answer {}:", choices.join(" or ")),
        }
    }
}

/// Writes a line to stdout. A reader that has gone, such as `head`, is no error.
pub(super) fn print(line: &str) {
    let _ = writeln!(io::stdout().lock(), "{line}");
}

/// Writes a line to stderr.
pub(super) fn notice(line: &str) {
    let _ = writeln!(io::stderr().lock(), "{}", text::terminal(line));
}

/// Draws a bar for each large transfer, if stderr is a terminal.
pub(super) fn progress() -> Arc<Progress> {
    let current = Mutex::new(None::<ProgressBar>);
    Arc::new(move |what, done, total| {
        if total < BAR_FROM {
            return;
        }
        let mut current = lock(&current);
        let bar = current.get_or_insert_with(|| {
            let style = ProgressStyle::with_template(
                "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}",
            );
            ProgressBar::new(total)
                .with_message(what.to_owned())
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        bar.set_length(total);
        bar.set_position(done);
        if let Some(bar) = current.take_if(|_| done >= total) {
            bar.finish_and_clear();
        }
    })
}
