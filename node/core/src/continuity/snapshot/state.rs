//! The state object: an agent's own account of its work, checked and turned into a brief.

use hnode_protocol::brief::{Brief, Point};
use serde_json::{Map, Value};

use crate::{
    error::{Error, Result, SnapshotError},
    text,
};

/// Reads JSON. The text at fault stays out of the error, since it may be a secret.
pub fn parse(json: &str) -> Result<Value> {
    serde_json::from_str(json).map_err(|error| {
        invalid(&format!("it is not JSON (line {}, column {})", error.line(), error.column()))
    })
}

/// Checks `state`, in which no string may be longer than `max_string_kib`.
pub(crate) fn to_brief(state: Value, max_string_kib: usize) -> Result<Brief> {
    let mut state = Fields::of(state, "", max_string_kib)?;
    if state.take("schema_version").is_some_and(|version| version != 1) {
        return Err(invalid("`schema_version` must be 1"));
    }
    let goal = state.take("goal").ok_or_else(|| invalid("`goal` is missing"))?;
    let progress = state.take("progress").unwrap_or_else(|| Map::new().into());
    let mut progress = Fields::of(progress, "progress.", max_string_kib)?;
    let points = |texts: Vec<String>| {
        texts.into_iter().map(|text| Point { text, ..Point::default() }).collect()
    };
    let brief = Brief {
        task: state.string(goal, "goal")?,
        constraints: state.list("constraints_preferences")?,
        todo_done: progress.list("done")?,
        in_progress: progress.list("in_progress")?,
        todo_open: progress.list("pending")?,
        decided: points(state.list("key_decisions")?),
        rejected: points(state.list("rejected_attempts")?),
        verified: state.list("verification")?,
        context: state.list("critical_context")?,
        open_questions: points(state.list("uncertainties")?),
        next_steps: state.list("next_steps")?,
        ..Brief::default()
    };
    state.finish()?;
    progress.finish()?;
    Ok(brief)
}

/// An object whose fields are taken out one by one, so that what remains is unknown.
struct Fields {
    left: Map<String, Value>,
    known: Vec<&'static str>,
    prefix: &'static str,
    max_string_kib: usize,
}

impl Fields {
    fn of(value: Value, prefix: &'static str, max_string_kib: usize) -> Result<Self> {
        match value {
            Value::Object(left) => Ok(Self { left, known: Vec::new(), prefix, max_string_kib }),
            _ if prefix.is_empty() => Err(invalid("it must be a JSON object")),
            _ => Err(invalid(&format!("`{}` must be an object", prefix.trim_end_matches('.')))),
        }
    }

    fn take(&mut self, name: &'static str) -> Option<Value> {
        self.known.push(name);
        self.left.remove(name).filter(|value| !value.is_null())
    }

    fn list(&mut self, name: &'static str) -> Result<Vec<String>> {
        match self.take(name) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => items
                .into_iter()
                .enumerate()
                .map(|(at, item)| self.string(item, &format!("{name}[{at}]")))
                .collect(),
            Some(_) => {
                Err(invalid(&format!("`{}{name}` must be an array of strings", self.prefix)))
            }
        }
    }

    fn string(&self, value: Value, place: &str) -> Result<String> {
        let problem = match value {
            Value::String(text) if text.len() > self.max_string_kib.saturating_mul(1024) => {
                format!("is over {} KiB (the setting `max_string_kib`)", self.max_string_kib)
            }
            Value::String(text) if !text.trim().is_empty() => return Ok(text),
            Value::String(_) => "is blank".into(),
            _ => "must be a string".into(),
        };
        Err(invalid(&format!("`{}{place}` {problem}", self.prefix)))
    }

    /// A misspelt field would otherwise lose its content in silence.
    fn finish(self) -> Result<()> {
        self.left.keys().next().map_or(Ok(()), |name| {
            let (name, known) = (text::line(name), self.known.join(", "));
            Err(invalid(&format!("`{}{name}` is not a field; the fields are {known}", self.prefix)))
        })
    }
}

fn invalid(problem: &str) -> Error {
    SnapshotError::BadState(problem.into()).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_fault_is_named() {
        assert!(
            to_brief(json!({"goal": "g".repeat(1024), "schema_version": 1, "next_steps": null}), 1)
                .is_ok()
        );
        for (state, says) in [
            (json!([]), "JSON object"),
            (json!({}), "`goal` is missing"),
            (json!({"goal": " \n"}), "`goal` is blank"),
            (json!({"goal": "g".repeat(1025)}), "`goal` is over 1 KiB"),
            (json!({"goal": "g", "schema_version": 2}), "`schema_version`"),
            (json!({"goal": "g", "progress": []}), "`progress` must be an object"),
            (json!({"goal": "g", "progress": {"done": ["a", ""]}}), "`progress.done[1]` is blank"),
            (json!({"goal": "g", "progress": {"todo": []}}), "`progress.todo` is not a field"),
            (json!({"goal": "g", "next_steps": "a"}), "array of strings"),
            (json!({"goal": "g", "next_steps": [1]}), "`next_steps[0]` must be a string"),
            (json!({"goal": "g", "next_step": []}), "`next_step` is not a field"),
        ] {
            let error = to_brief(state, 1).unwrap_err();
            assert!(error.to_string().contains(says), "{error}");
        }
    }
}
