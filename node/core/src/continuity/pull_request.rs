//! Feedback on a branch's pull request, through the user's own `gh`.

use std::{collections::HashSet, path::Path, time::Duration};

use futures::future::join_all;
use hnode_protocol::brief::Brief;
use hnode_sessions::{Repository, remote_name, shorten};
use serde_json::Value;
use tokio::process::Command;

use crate::os::{
    blocking, find_program,
    process::{self, Limits},
};

/// A takeover must not hang on a network that is down.
const LIMITS: Limits = Limits { time: Duration::from_secs(5), output: 8 << 20 };
/// Each costs one `gh`, and all run at once.
const MAX_OWNERS: usize = 4;
/// The newest of each kind that are kept.
const MAX_COMMENTS: usize = 20;
const COMMENT_BYTES: usize = 2000;

/// The pull request, its latest verdict, then the comments. Empty without `gh`, a login or a pull request.
pub(crate) async fn feedback(root: &Path, brief: &Brief) -> Vec<String> {
    let branch = &brief.branch;
    // A teammate names the branch, and `gh` would take a number or a URL for another pull request.
    if branch.starts_with(['-', '+', '#'])
        || branch.contains(':')
        || branch.bytes().all(|byte| byte.is_ascii_digit())
    {
        return Vec::new();
    }
    let Some(request) = find(root, branch, &brief.repository).await else { return Vec::new() };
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

/// By its bare name, `gh` finds a branch only in the repository that the pull request is made to.
/// A fork's is `owner:branch`. Strangers' forks have branches of the same name, so only the owners
/// that the work points to are tried.
async fn find(root: &Path, branch: &str, worked_in: &str) -> Option<Value> {
    let known = (Repository { root: root.into() }, branch.to_owned(), worked_in.to_owned());
    let owners = blocking::run(move || Ok(owners(&known.0, &known.1, known.2))).await.ok()?;
    let fields = "number,url,state,reviewDecision,reviews,comments";
    let view = async |head: String| gh(root, &["pr", "view", &head, "--json", fields]).await;
    let heads = owners.iter().map(|owner| format!("{owner}:{branch}")).chain([branch.to_owned()]);
    let mut found = join_all(Vec::from_iter(heads).into_iter().map(view)).await;
    let own = found.pop().flatten();
    let base = own.as_ref().and_then(|own| owner_of(&remote_name(text(&own["url"]))?));
    let likelier = owners.iter().zip(found).take_while(|(owner, _)| Some(*owner) != base.as_ref());
    likelier.filter_map(|(_, request)| request).next().or(own)
}

/// Whose repository the branch may be in, likeliest first.
fn owners(here: &Repository, branch: &str, worked_in: String) -> Vec<String> {
    let setting = |key: &str| here.git(&["config", "--get", key]);
    let pushed_to =
        setting(&format!("branch.{branch}.pushRemote")).or_else(|| setting("remote.pushDefault"));
    let (merged, pattern) =
        (format!("--merged=refs/heads/{branch}"), format!("refs/remotes/*/{branch}"));
    let copies = here.git(&["for-each-ref", "--format=%(refname:lstrip=2)", &merged, &pattern]);
    let copies =
        copies.iter().flat_map(|it| it.lines()).filter_map(|it| Some(it.split_once('/')?.0.into()));
    let remotes =
        pushed_to.into_iter().chain(copies).chain(setting(&format!("branch.{branch}.remote")));
    // Where git wants a remote's name, it also takes a URL.
    let name = |remote: String| {
        remote_name(&here.git(&["remote", "get-url", "--push", "--", &remote]).unwrap_or(remote))
    };
    let elsewhere = Some(worked_in).filter(|it| Some(it) != here.remote().as_ref());
    let names = elsewhere.into_iter().chain(remotes.chain(["origin".into()]).filter_map(name));
    let mut seen = HashSet::new();
    let owners = names.filter_map(|name| owner_of(&name)).filter(|it| seen.insert(it.clone()));
    owners.take(MAX_OWNERS).collect()
}

/// The owner in `host/owner/name`, if it is a login. A teammate may have written it.
fn owner_of(repository: &str) -> Option<String> {
    let owner = repository.split('/').nth(1)?;
    let is_login = owner.starts_with(|c: char| c.is_ascii_alphanumeric())
        && owner.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_login.then(|| owner.into())
}

async fn gh(root: &Path, arguments: &[&str]) -> Option<Value> {
    let mut command = Command::from(crate::os::command(find_program("gh")?));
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
