//! Reads ConnectOnion's `co-handoff/3` bundle, from its mail or its `bundle.json`. Nothing signs it.

use hnode_protocol::brief::{Brief, Point, Provenance};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{armor, read::Mail};
use crate::{
    error::{BadMail, Error, Result},
    text,
};

const FORMAT: &str = "co-handoff/3";

/// Where a mail without a bundle points. We never follow it.
const LINK: &str = "o.openonion.ai/h/";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Bundle {
    from: String,
    source: Source,
    asked: String,
    title: String,
    headline: String,
    task: String,
    where_it_stands: String,
    diagram: String,
    discussed: Vec<String>,
    decided: Vec<String>,
    rejected: Vec<String>,
    open_questions: Vec<String>,
    code: Vec<Code>,
    conversation: Vec<Exchange>,
    mentioned: std::collections::BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    kind: String,
    session: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Code {
    repository: Option<String>,
    branch: String,
    commit: String,
    pushed: bool,
    uncommitted: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exchange {
    user: String,
    ai: String,
}

impl Mail {
    /// The brief of a ConnectOnion handoff, and the mail address that it claims to be from.
    pub fn co_handoff(&self) -> Result<Option<(Brief, String)>> {
        // A pasted bundle may stand in a code fence.
        let pasted = self.text.trim().trim_matches('`').trim_start_matches("json").trim();
        let saved = pasted.starts_with('{') && pasted.contains("\"co-handoff/");
        let json = match self.find(|part| armor::CONNECTONION.decode(part))? {
            Some(json) => json,
            None if saved => pasted.into(),
            None if self.text.contains(LINK) && self.text.contains("with ConnectOnion") => {
                return Err(BadMail::OnlyALink.into());
            }
            None => return Ok(None),
        };
        let bundle: Bundle = serde_json::from_value(checked(&json)?)
            .map_err(|_| damaged("a field has the wrong type"))?;
        let from = text::line(&bundle.from);
        Ok(Some((bundle.into(), from)))
    }
}

fn checked(json: &[u8]) -> Result<Value> {
    let mut fields: serde_json::Map<String, Value> =
        serde_json::from_slice(json).map_err(|_| damaged("it is cut off or not JSON"))?;
    if fields.get("format").and_then(Value::as_str) != Some(FORMAT) {
        return Err(BadMail::OtherFormat(FORMAT).into());
    }
    // ConnectOnion adds this key to the copies that it has received.
    fields.remove("verified");
    let stated = fields.remove("content_hash");
    let bundle = Value::Object(fields);
    let hash = hex::encode(&Sha256::digest(python_json(&bundle))[..8]);
    if !stated
        .as_ref()
        .and_then(Value::as_str)
        .is_some_and(|stated| stated.eq_ignore_ascii_case(&hash))
    {
        return Err(damaged("its content does not match its hash"));
    }
    Ok(bundle)
}

/// What `json.dumps(value, sort_keys=True, ensure_ascii=False)` writes.
fn python_json(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(python_json).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key);
            let fields: Vec<_> = fields
                .iter()
                .map(|(key, value)| {
                    format!("{}: {}", Value::from(key.as_str()), python_json(value))
                })
                .collect();
            format!("{{{}}}", fields.join(", "))
        }
        scalar => scalar.to_string(),
    }
}

fn damaged(how: &'static str) -> Error {
    BadMail::DamagedForeign(how).into()
}

impl From<Bundle> for Brief {
    fn from(bundle: Bundle) -> Brief {
        let join = |texts: &[&str]| {
            texts.iter().filter(|text| !text.is_empty()).copied().collect::<Vec<_>>().join("\n\n")
        };
        let points = |texts: Vec<String>| {
            texts
                .into_iter()
                .map(|text| Point { text, turns: Vec::new(), inferred: true })
                .collect()
        };
        let asked = if bundle.asked.is_empty() {
            String::new()
        } else {
            format!("The sender asked: {}", bundle.asked)
        };
        let mut brief =
            Brief::note(&bundle.title, &join(&[&bundle.headline, &bundle.task, &asked]));
        brief.prose.stands = join(&[&bundle.where_it_stands, &bundle.diagram]);
        let places = bundle.code.iter().map(|code| {
            let (repository, commit) = (code.repository.as_deref().unwrap_or("A repository"), &code.commit);
            let pushed = if code.pushed { "pushed" } else { "not pushed" };
            format!("- {repository}, branch {}, at {commit} ({pushed}; {} uncommitted files). The bundle holds no patch.", code.branch, code.uncommitted)
        });
        let issues = bundle.mentioned.iter().map(|(number, title)| format!("- #{number}: {title}"));
        brief.prose.references = places.chain(issues).collect::<Vec<_>>().join("\n");
        if let Some(code) = bundle.code.into_iter().next() {
            brief.repository = code.repository.unwrap_or_default();
            brief.branch = code.branch;
        }
        (brief.user_messages, brief.replies) =
            bundle.conversation.into_iter().map(|turn| (turn.user, turn.ai)).unzip();
        Brief {
            first_prompt: brief.user_messages.first().cloned().unwrap_or_default(),
            context: bundle.discussed,
            decided: points(bundle.decided),
            rejected: points(bundle.rejected),
            open_questions: points(bundle.open_questions),
            provenance: Provenance {
                writer: "ConnectOnion".to_owned(),
                client: bundle.source.kind,
                session: bundle.source.session,
                ..Provenance::default()
            },
            ..brief
        }
    }
}
