//! Feedback on a branch's pull request, through the user's own `gh`.

use std::{path::Path, time::Duration};

use hnode_sessions::shorten;
use serde_json::Value;
use tokio::process::Command;

use crate::os::{
    find_program,
    process::{self, Limits},
};

/// A takeover must not hang on a network that is down.
const LIMITS: Limits = Limits { time: Duration::from_secs(5), output: 8 << 20 };
/// The newest of each kind that are kept.
const MAX_COMMENTS: usize = 20;
const COMMENT_BYTES: usize = 2000;

/// The pull request, its latest verdict, then the comments. Empty without `gh`, a login or a pull request.
pub(crate) async fn feedback(root: &Path, branch: &str) -> Vec<String> {
    // A teammate names the branch, and `gh` would take a number or a URL for another pull request.
    if branch.starts_with(['-', '#'])
        || branch.contains(':')
        || branch.bytes().all(|byte| byte.is_ascii_digit())
    {
        return Vec::new();
    }
    let fields = "number,url,state,reviewDecision,reviews,comments";
    let Some(request) = gh(root, &["pr", "view", branch, "--json", fields]).await else {
        return Vec::new();
    };
    let Some(number) = request["number"].as_u64() else { return Vec::new() };
    let inline =
        format!("repos/{{owner}}/{{repo}}/pulls/{number}/comments?sort=created&direction=desc");
    let inline = gh(root, &["api", &inline]).await.unwrap_or_default();

    let mut lines = vec![format!(
        "Pull request #{number} ({}) {}",
        text(&request["state"]),
        text(&request["url"])
    )];
    let reviews = || items(&request["reviews"]).iter().rev();
    if let Some(verdict) =
        reviews().find(|review| ["APPROVED", "CHANGES_REQUESTED"].contains(&text(&review["state"])))
    {
        lines.push(format!("Latest verdict: {} by {}", text(&verdict["state"]), author(verdict)));
    } else if !text(&request["reviewDecision"]).is_empty() {
        lines.push(format!("Latest verdict: {}", text(&request["reviewDecision"])));
    }
    lines.extend(reviews().filter_map(comment).take(MAX_COMMENTS));
    lines.extend(items(&inline).iter().filter_map(comment).take(MAX_COMMENTS));
    lines.extend(items(&request["comments"]).iter().rev().filter_map(comment).take(MAX_COMMENTS));
    lines
}

async fn gh(root: &Path, arguments: &[&str]) -> Option<Value> {
    let mut command = Command::new(find_program("gh")?);
    command
        .args(arguments)
        .current_dir(root)
        .env("GH_PROMPT_DISABLED", "1")
        .env("GH_NO_UPDATE_NOTIFIER", "1");
    let done = process::run(command, &[], LIMITS).await.ok()?;
    done.status?.success().then(|| serde_json::from_slice(&done.stdout.bytes).ok())?
}

fn comment(comment: &Value) -> Option<String> {
    let mut body = comment["body"]
        .as_str()
        .map(str::trim)
        .filter(|body| !body.is_empty())?
        .replace("\r\n", "\n");
    shorten(&mut body, COMMENT_BYTES);
    let line = comment["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default();
    let place =
        comment["path"].as_str().map(|path| format!(" on {path}{line}")).unwrap_or_default();
    Some(format!("{}{place}: {body}", author(comment)))
}

fn author(comment: &Value) -> &str {
    comment["author"]["login"].as_str().or(comment["user"]["login"].as_str()).unwrap_or("someone")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
