//! The form that asks the person, made to fit what the clients show of one.
//!
//! In a terminal of 80 columns, Claude Code shows four lines of a message and one of a field's
//! description. Codex shows more, but cuts without a mark. Any other client is also given the text.

use hnode_core::{Node, error::Result, handoffs::Preview, text};
use hnode_protocol::Hash;
use serde_json::{Value, json};

const LINES: usize = 4;
const COLUMNS: usize = 74;
const NOTE_COLUMNS: usize = 60;
/// Of a draft, for a client that has the room.
const TEXT_BYTES: usize = 6_000;

pub(super) struct Form {
    /// Names all that is approved, of which the form may show only a part.
    pub subject: Hash,
    lines: Vec<String>,
    note: String,
    /// For a client that has the room, in place of the lines.
    long: String,
}

impl Form {
    /// Asks whether to send a draft.
    pub fn of_draft(preview: &Preview) -> Self {
        let to = &preview.to;
        let name = match (to.called(), &to.claims) {
            (Some(name), _) => text::line(name),
            (None, Some(claim)) => {
                format!("a {} that calls itself {:?}", to.standing, text::line(claim))
            }
            (None, None) => format!("a {}", to.standing),
        };
        let is_mail = to.address.address().is_none();
        let name = if is_mail { "an email address; mail is not encrypted".into() } else { name };
        // The new ones come first, since the line is cut.
        let mut several = Vec::from_iter(&preview.recipients);
        several.sort_by_key(|it| !it.new);
        let several = Vec::from_iter(several.iter().map(|it| it.person.short_label()));
        let (name, address) = match several.is_empty() {
            true => (name, to.address.to_string()),
            false => (preview.whom(), several.join(", ")),
        };
        let lines = [
            format!("To:   {name}"),
            format!("      {address}"),
            format!("Task: {}", text::line(&preview.brief.title())),
            format!(
                "Size: {}. Read it all: hnode show {}",
                text::size(preview.bytes()),
                preview.draft
            ),
        ];
        let note = [preview.cautions(), preview.companions().map(|with| format!("with {with}"))];
        let note = Vec::from_iter(note.into_iter().flatten()).join("; ");
        let long = format!("{}\n\n{}", lines.join("\n"), preview.presented_in(TEXT_BYTES));
        let lines = lines.iter().map(|line| cut(line, COLUMNS)).collect();
        Self { subject: preview.approval, lines, note: cut(&note, NOTE_COLUMNS), long }
    }

    /// Asks any other `question`. One that does not fit is kept, for the person to read in full.
    pub fn of_question(node: &Node, question: &str) -> Result<Self> {
        let safe = text::terminal(question).replace('\t', "    ");
        let mut lines: Vec<_> =
            textwrap::wrap(&safe, COLUMNS).into_iter().map(String::from).collect();
        lines.retain(|line| !line.trim().is_empty());
        if lines.len() > LINES {
            let (more, id) =
                (lines.split_off(LINES - 1).len(), node.drafts().keep_question(question)?);
            lines.push(format!("[{more} more lines are not shown] Read it all: hnode show {id}"));
        }
        Ok(Self { subject: Hash::of(question.as_bytes()), lines, note: String::new(), long: safe })
    }

    /// Its one field is required, since Codex with no person present accepts an empty form. It
    /// starts as no, so Enter alone sends nothing.
    pub fn json(&self, is_terminal: bool) -> Value {
        let approve = json!({ "type": "boolean", "title": "Send it", "default": false, "description": self.note });
        json!({
            "mode": "form",
            "message": if is_terminal { self.lines.join("\n") } else { self.long.clone() },
            "requestedSchema": { "type": "object", "properties": { "approve": approve }, "required": ["approve"] },
        })
    }
}

/// `line` in so many `columns`, with a mark if that is not all of it.
fn cut(line: &str, columns: usize) -> String {
    let width = |end| textwrap::core::display_width(&line[..end]);
    if width(line.len()) <= columns {
        return line.into();
    }
    let end = line.char_indices().map(|(at, _)| at).take_while(|at| width(*at) < columns).last();
    format!("{}…", &line[..end.unwrap_or(0)])
}
