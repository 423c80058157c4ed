//! Drafts, threads, tasks and carried code.

use std::collections::HashSet;

use hnode_core::{
    error::{CodeError, DraftFor, HandoffError},
    os::{SHELL, quote},
};
use hnode_protocol::brief::EditError;
use hnode_protocol::{HandoffId, Who, task::TaskError};
use hnode_secrets::Finding;
use serde_json::json;

use crate::{Error, error::Kind};

pub(super) fn handoff(cause: &HandoffError) -> Error {
    use HandoffError::*;
    let coded = |code| Error::new(code, cause);
    let status = |id: &HandoffId| format!("hnode status {}", id.short());
    let show = |id: &HandoffId| format!("hnode show {}", id.short());
    let send = |to: &Who, draft| format!("hnode send {} --draft {draft}", quote(to));
    let again = |to: &DraftFor, draft| match to {
        DraftFor::Recipient(to) => send(to, draft),
        DraftFor::ResultOf(id) => format!("hnode done {} --draft {draft}", id.short()),
    };
    match cause {
        TooManyRecipients => coded("too_large").and("; offer it to fewer"),
        MailAmongSeveral(to) => coded("bad_address")
            .and("; leave it out, or send to it alone")
            .next(format!("hnode send {} \"<task>\"", quote(to))),
        SeveralToFile { draft, to } => coded("bad_address").next(send(to, draft)),
        Taken { id, .. } => coded("ended").next(status(id)),
        AskedByAnother(id, number) => coded("not_permitted")
            .and("; name the question, or write to the taker with `hnode ask`")
            .next(format!("hnode answer {} \"<text>\" --question {number}", id.short())),
        OwnKeys => coded("not_permitted"),
        NotAFile(_) => coded("bad_attachment"),
        RecipientBlocked { to, .. } => coded("blocked").next(format!("hnode trust remove {to}")),
        PeerBlocked(peer) => coded("blocked").next(format!("hnode trust remove {peer}")),
        AlreadySent(draft) => {
            coded("already_sent").of(Kind::AlreadySent).next(format!("hnode status {draft}"))
        }
        BadDraft { draft, to, .. } => coded("bad_brief").next(send(to, draft) + " --edit"),
        SecretInDraft { draft, to, path, findings, binary } => {
            let remedy =
                binary.as_ref().map_or("--redact".into(), |it| format!("--without {}", quote(it)));
            let error =
                coded("secret_found").and(false_alarms(findings)).with("draft", json!(draft));
            let error =
                error.with("path", path.to_string_lossy().into()).with("binary", json!(binary));
            error.next(format!("{} {remedy}", again(to, draft)))
        }
        AllowNeedsPerson => {
            coded("needs_person").next("hnode ui  # or run the same command in your own terminal")
        }
        NotAllowable(_) => coded("not_permitted").next("hnode drafts"),
        NoSuchFinding { draft, to, .. } | NoSuchFile { draft, to, .. } => {
            Error::missing(cause).next(again(to, draft))
        }
        WrongRecipient { typed, .. } => {
            coded("wrong_recipient").next(format!("hnode send {} \"<task>\"", quote(typed)))
        }
        NotApproved { draft, to, .. } => {
            coded("draft_changed").of(Kind::DraftChanged).next(again(to, draft))
        }
        StaleRevision(_) => coded("draft_changed").of(Kind::DraftChanged),
        NoSuchTurn(_) | NoSuchPart | NothingToUndo | BadEdit(EditError::NoSuchLine(_)) => {
            Error::missing(cause)
        }
        BadEdit(_) => coded("bad_brief"),
        NoSessionToLog => coded("no_session")
            .and("; name a session with --session ID|PATH, or leave out --with-session")
            .next("hnode agents"),
        BadWorkLog { .. } => coded("bad_work_log"),
        Damaged(_) => coded("damaged").next("hnode doctor"),
        NotReceived(id) => coded("not_permitted").next(show(id)),
        NothingToOpen(id, _) => coded("ended").next(show(id)),
        Withdrawn(id) | Ended(id, _) => coded("ended").next(status(id)),
        OtherSidesAct { id, .. } | NotLocal { id, .. } => coded("not_permitted").next(status(id)),
        NoText(_) => coded("empty"),
        NoSuchQuestion(id, _) => Error::missing(cause).next(status(id)),
        NoThread(id) => coded("not_permitted")
            .next(format!("hnode task set {} <status> \"<note>\"", id.short())),
        BadDate(_) => coded("bad_date"),
        HeldBySession(_) => coded("claimed").next("hnode task list"),
    }
}

pub(super) fn task(cause: &TaskError) -> Error {
    let code = match cause {
        TaskError::BadName | TaskError::ReservedName => "bad_name",
        TaskError::Held(_) => "claimed",
        _ => "not_permitted",
    };
    Error::new(code, cause).next("hnode task list")
}

pub(super) fn code(cause: &CodeError) -> Error {
    use CodeError::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        NoGit(_) => coded("git_failed").next("git --version  # once git is installed"),
        Git(_) => coded("git_failed").next("git status"),
        UnreadableObject => coded("git_failed").next("git fsck"),
        NothingToPack(dir) => Error::new(
            "no_repository",
            format!("--with-code needs a git repository, and {} is in none", dir.display()),
        )
        .next("hnode send <who> \"<task>\" --attach FILE"),
        TooLarge(_) => coded("too_large").next("git status"),
        SecretInCommits { pushed, findings, checkout } => coded("secret_found")
            .and(
                "\n--redact cannot change a commit. Send without --with-code, or turn the carried \
                 commits into uncommitted changes (your files stay as they are) and use --redact.",
            )
            .and(false_alarms(findings))
            .next(match (format!("git -C {}", quote(checkout.display())), pushed) {
                (git, Some(pushed)) => format!("{git} reset --soft {pushed}"),
                (git, None) => {
                    SHELL.then(&format!("{git} switch -c handoff"), &format!("{git} update-ref -d HEAD"))
                }
            }),
        OwnFolderCommitted(_) => coded("secret_found")
            .and("; undo that commit and add the folder to .gitignore, or send without --with-code")
            .next("git log --stat HEAD --not --remotes"),
        NoneCarried => coded("no_code").and("; open it without --apply").next("hnode open ID"),
        Unusable(_) => coded("bad_code"),
        Replaced => coded("code_replaced").of(Kind::Stale),
        UnreadableBase => coded("git_failed"),
        NoRepository { .. } => coded("no_repository").next("hnode open ID --apply --cd CLONE"),
        // A shallow clone fetches one branch, and nothing older than it has.
        MissingCommit { commit, shallow: true, .. } => {
            coded("missing_commit").next(format!("git fetch origin {commit}"))
        }
        MissingCommit { .. } => coded("missing_commit").next("git fetch --all"),
        CutHistory => coded("missing_commit")
            .and("; open it in a whole clone, or ask the sender to run `git fetch --unshallow` and send again")
            .next("hnode open ID --apply --cd CLONE"),
        NotOwned(top) => {
            // Git compares the setting with its own spelling of the path.
            let top = quote(top.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
            coded("unsafe_repository")
                .and("; allow it only if you trust that user")
                .next(format!("git config --global --add safe.directory {top}"))
        }
        LfsPointers { worktree, .. } => coded("lfs_pointers").and(format!(
            ". With Git LFS installed, run `git -C {} lfs pull`. What the sender has not pushed needs their `git lfs push` first",
            quote(worktree.display())
        )),
        EmptySubmodules { worktree, .. } => coded("empty_submodules").and(format!(
            ". Read .gitmodules, then run `git -C {} submodule update --init`",
            quote(worktree.display())
        )),
    }
}

/// The flags with which a person lets each of the first `findings` through, if any can be.
pub(super) fn false_alarms(findings: &[Finding]) -> String {
    const LISTED: usize = 10;
    let mut ids = HashSet::new();
    let allowable = findings.iter().filter(|it| it.allowable && ids.insert(&it.id));
    let flags: String =
        allowable.take(LISTED).map(|it| format!("\n  --allow {}   {it}", it.id)).collect();
    match flags.is_empty() {
        true => flags,
        false => format!("\nFor a false alarm, a person at a terminal can add its flag:{flags}"),
    }
}
