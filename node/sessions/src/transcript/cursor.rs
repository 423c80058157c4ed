//! Cursor: `~/.cursor/projects/<slug>/agent-transcripts/<id>/`, in `<id>.jsonl` or `transcript.jsonl`.
//!
//! **Made from public descriptions alone.** Cursor needs an account, so no sample was recorded with
//! it. Its transcripts hold tool calls but no results: every edit counts, and no commit is seen.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::calls::{Calls, items, string, tell};
use super::find::{entries, file_name, modified};
use super::rows::{self, Row};
use super::{Event, Homes, Outcome, Reader, Session, Sink, between};
use crate::Result;

const TRANSCRIPTS: &str = "agent-transcripts";
/// How the prompts begin that Cursor sends in the user's name.
const OWN_PROMPTS: [&str; 8] = [
    "Briefly inform the user about the task result",
    "Perform any necessary follow-up actions",
    "Execute the selected diff-tab",
    "If the available MCP tools do not fully support",
    "The above subagent result is already visible to the user",
    "The beginning of the above subagent result is already visible to the user",
    "Your previous response was interrupted. Continue from where you left off",
    "[Previous conversation summary]",
];
/// What Cursor sends, below the plan's title, when the user approves a plan.
const BUILD_PLAN: &str = "Implement the plan as specified, it is attached for your reference.";

pub(super) struct Cursor;

impl Reader for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn file_per_session(&self) -> bool {
        true
    }

    fn files(&self, homes: &Homes, project: Option<&Path>) -> Vec<PathBuf> {
        let wanted = project.map(|root| slug(&root.to_string_lossy())).unwrap_or_default();
        let projects = entries(&homes.user.join(".cursor/projects"));
        projects
            .filter(|folder| slug(file_name(folder)).starts_with(&wanted))
            .flat_map(|folder| entries(&folder.join(TRANSCRIPTS)))
            // Older versions gave a session no folder of its own.
            .filter_map(|path| if path.is_dir() { transcript(&path) } else { Some(path) })
            .collect()
    }

    fn sessions(&self, file: &Path) -> Vec<Session> {
        let ours = rows::head(file, |row| {
            let row: Value = serde_json::from_str(row).ok()?;
            Some(row["role"].is_string() && row["message"].is_object())
        });
        if ours != Some(true) {
            return Vec::new();
        }
        let folder =
            file.parent().filter(|it| it.parent().is_some_and(|it| it.ends_with(TRANSCRIPTS)));
        let id =
            folder.unwrap_or(file).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let project = file.ancestors().find(|folder| folder.ends_with(TRANSCRIPTS));
        let cwd = project.and_then(Path::parent).and_then(workspace).unwrap_or_default();
        let subagent = file.parent().is_some_and(|folder| folder.ends_with("subagents"));
        vec![Session { subagent, ..Session::new(&Cursor, file, id, cwd) }]
    }

    fn read(&self, _: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()> {
        let (mut calls, mut plan) = (Calls::new(session), String::new());
        rows::each(&session.file, sink, |row, sink| {
            let Ok(row) = serde_json::from_str::<Value>(row) else { return Row::Damaged };
            let content = &row["message"]["content"];
            let texts = items(content).iter().filter(|block| block["type"] == "text");
            let texts = texts.map(|block| string(&block["text"])).chain(content.as_str());
            let text = texts.collect::<Vec<_>>().join("\n");
            if row["role"] == "user" {
                user(&text, &plan, sink);
            } else if row["role"] == "assistant" {
                // The mark stands where the model's thinking was.
                let reply = text.trim().trim_end_matches("[REDACTED]").trim_end();
                tell(Event::Reply, reply, sink);
                for call in items(content).iter().filter(|block| block["type"] == "tool_use") {
                    if call["name"] == "CreatePlan" {
                        plan = string(&call["input"]["plan"]).into();
                    }
                    calls.take(string(&call["name"]), &call["input"], Outcome::Unknown, "", sink);
                }
            } else if row["status"] == "error" {
                sink.push(Event::Working);
            }
            Row::Taken
        })?;
        calls.end(sink);
        Ok(())
    }
}

/// The transcript in a session's folder, whatever its name. Sub-agents' lie deeper.
fn transcript(folder: &Path) -> Option<PathBuf> {
    let usual = |file: &Path| {
        file.file_stem().is_some_and(|it| it == "transcript" || it == file_name(folder))
    };
    let files = entries(folder).filter(|file| file_name(file).ends_with(".jsonl"));
    files.max_by_key(|file| (usual(file), modified(file)))
}

/// Takes what the person typed out of the context that Cursor puts around it in tags of its own.
fn user(text: &str, plan: &str, sink: &mut dyn Sink) {
    let tagged = text
        .split_once("<user_query>")
        .and_then(|(context, rest)| Some((context, rest.rsplit_once("</user_query>")?.0)));
    let bare = Some(("", text)).filter(|_| !text.trim_start().starts_with('<'));
    let Some((context, query)) = tagged.or(bare) else { return };
    let query = query.trim();
    if query.lines().take(3).any(|line| line.starts_with(BUILD_PLAN)) {
        tell(Event::Plan, plan, sink);
    } else if !OWN_PROMPTS.iter().any(|own| query.starts_with(own)) {
        for tag in ["code_selection", "terminal_selection"] {
            let selected = between(context, &format!("<{tag}"), &format!("</{tag}>"));
            let selected = selected.and_then(|it| it.split_once('>')).unwrap_or_default().1;
            tell(Event::Shown, selected.trim(), sink);
        }
        tell(Event::Prompt, query, sink);
    }
}

/// The directory that a folder under `projects` stands for.
fn workspace(project: &Path) -> Option<String> {
    let marker = std::fs::read(project.join(".workspace-trusted")).unwrap_or_default();
    let marker: Value = serde_json::from_slice(&marker).unwrap_or_default();
    if let Some(path) = marker["workspacePath"].as_str() {
        return Some(path.to_owned());
    }
    // `a-b` and `a/b` share a slug. A guess could hand off another project's session.
    let slug = slug(file_name(project));
    let (top, rest) = match slug.split_once('-') {
        Some((drive, rest)) if cfg!(windows) => (format!("{}:\\", drive.to_uppercase()), rest),
        _ => ("/".into(), &*slug),
    };
    match directories(Path::new(&top), rest).as_slice() {
        [only] => Some(only.to_string_lossy().into_owned()),
        _ => None,
    }
}

/// The directories under `dir` whose path from there has the slug `rest`.
fn directories(dir: &Path, rest: &str) -> Vec<PathBuf> {
    if rest.is_empty() {
        return vec![dir.to_owned()];
    }
    let below = entries(dir).filter_map(|child| {
        let left = rest.strip_prefix(&slug(file_name(&child)))?;
        (left.len() < rest.len() && child.is_dir()).then(|| directories(&child, left))
    });
    below.flatten().collect()
}

/// The ASCII words of a path, each followed by `-`. Windows has them in any case.
fn slug(path: &str) -> String {
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.flat_map(|word| [word, "-"]).collect();
    if cfg!(windows) { slug.to_ascii_lowercase() } else { slug }
}
