//! The core says what happened. This gives each of its errors and warnings a code and the command
//! that helps, the same for every face.

mod continuity;
mod delivery;
mod handoffs;
mod home;
mod onward;
mod people;
mod teams;

use hnode_core::{
    error::{AgentError, Error as Cause, Noun, TooLarge, Warning},
    os::{SHELL, quote},
};

#[cfg(feature = "cli")]
pub(crate) use self::onward::merge_command;
use crate::{Error, error::Kind};

macro_rules! advised {
    ($($source:ty,)+) => {$(
        impl From<$source> for Error {
            fn from(source: $source) -> Self {
                error(&source.into())
            }
        }
    )+};
}

advised! {
    hnode_core::error::Error,
    hnode_keys::AddressError,
    hnode_keys::PhraseError,
    hnode_keys::ProofError,
    hnode_keys::SealError,
    hnode_protocol::CardError,
    hnode_protocol::WhoError,
    hnode_protocol::brief::BriefError,
    hnode_protocol::envelope::EnvelopeError,
    hnode_protocol::task::TaskError,
    hnode_relay::net::NetError,
    rusqlite::Error,
    serde_json::Error,
    std::io::Error,
    tokio::task::JoinError,
}

/// The error as a face reports it.
pub(crate) fn error(cause: &Cause) -> Error {
    match cause.findings() {
        [] => advised(cause),
        findings => advised(cause).with("findings", serde_json::json!(findings)),
    }
}

fn advised(cause: &Cause) -> Error {
    let coded = |code| Error::new(code, cause);
    match cause {
        Cause::In { path, source } => {
            let inner = error(source);
            Error { message: format!("{}: {inner}", path.display()), ..inner }
        }
        Cause::NoSuch(noun, _) => Error::missing(cause).next(listing(*noun)),
        Cause::Ambiguous(noun, _) => coded("ambiguous").next(listing(*noun)),
        Cause::NotAFolder(_) => Error::missing(cause),
        Cause::NotText => coded("bad_encoding"),
        Cause::NeedsPerson(what) => coded("needs_person")
            .of(Kind::NeedsPerson(what.as_str().into()))
            .next("hnode ui  # or run the same command in your own terminal"),
        Cause::TooLarge(TooLarge::Input | TooLarge::CallFiles) => {
            coded("too_large").next("hnode send <who> \"<task>\" --attach FILE")
        }
        Cause::TooLarge(_) => coded("too_large"),
        Cause::Home(cause) => home::home(cause),
        Cause::Backup(cause) => home::backup(cause),
        Cause::Client(cause) => client(cause),
        Cause::Unreachable(_) => coded("unreachable").of(Kind::NoNetwork),
        Cause::BadEnvelope(_) => coded("bad_envelope"),
        Cause::Delivery(cause) => delivery::route(cause),
        Cause::BadMail(cause) => delivery::bad_mail(cause),
        Cause::Mail(cause) => delivery::mail(cause),
        Cause::Call(cause) => delivery::call(cause),
        Cause::People(cause) => people::people(cause),
        Cause::Team(cause) => teams::team(cause),
        Cause::Snapshot(cause) => continuity::snapshot(cause),
        Cause::Session(cause) => continuity::session(cause),
        Cause::Handoff(cause) => handoffs::handoff(cause),
        Cause::Code(cause) => handoffs::code(cause),
        Cause::Onward(cause) => onward::onward(cause),
        Cause::Task(cause) => handoffs::task(cause),
        Cause::Secrets(hnode_secrets::Error::File(_, source)) | Cause::Io(source) => {
            io(source, cause)
        }
        Cause::Secrets(_) => coded("secret_found"),
        Cause::Brief(_) => coded("bad_brief"),
        Cause::Card(_) => coded("bad_card"),
        Cause::Address(_) | Cause::Who(_) => coded("bad_address"),
        Cause::Phrase(_) => coded("bad_phrase").next("hnode init --restore"),
        Cause::Proof(_) => coded("bad_proof"),
        Cause::Seal(_) => coded("bad_key"),
        Cause::Json(_) => coded("bad_json"),
        Cause::Database(cause) => home::database(cause),
        Cause::Thread(_) => coded("internal").of(Kind::Internal),
    }
}

/// Gives the error of a call to `who` its next step, where that depends on who was called.
#[cfg(feature = "cli")]
pub(crate) fn after_call(error: Error, who: &str) -> Error {
    error.or_next(format!("hnode input {} \"<text>\"", quote(who.trim())))
}

/// The warning as a face reports it.
pub(crate) fn warning(warning: &Warning) -> String {
    /// How many paths are spelt out.
    const LISTED: usize = 5;
    match warning {
        Warning::Failed(cause) => error(cause).message,
        Warning::Note(note) => note.clone(),
        Warning::SenderNotTold(why) => format!("the sender has not been told yet: {why}"),
        Warning::OverQuota { guest, quota } => format!(
            "a message from your guest {guest} was refused, since its messages would take more than {}. To make room, run `hnode delete ID` or \
             `hnode delete --from {guest}`, or raise guest_quota_mib in config.toml",
            hnode_core::text::size(*quota)
        ),
        Warning::WorktreeKept(path) => {
            let path = quote(path.display());
            format!("its worktree is kept, since your own work may be in it. To remove it: git -C {path} worktree remove --force {path}")
        }
        Warning::WorkNotForwarded { worktree, to, draft } => {
            let send = format!("hnode send {} \"<task>\" --with-code --from-file {}", quote(to), quote(draft.display()));
            format!(
                "your own work in {} does not go with this. To send this text with your work instead, leave this draft unsent, and run: {}",
                worktree.display(),
                SHELL.visiting(worktree.display(), &send)
            )
        }
        Warning::WorkNotReturned(worktree) => format!(
            "your own work in {} does not go with this. To return that instead, run `hnode done` again with: --with-code --cd {}",
            worktree.display(),
            quote(worktree.display())
        ),
        Warning::DoneWithoutWork { id, worktree } => format!(
            "your work in {} has not gone back. To return it, run: hnode done {} \"<note>\" --with-code --cd {}",
            worktree.display(),
            id.short(),
            quote(worktree.display())
        ),
        Warning::InTheWayOfMerge { checkout, paths } => {
            let (count, named) = match paths.len() {
                ..=LISTED => (String::new(), String::from_iter(paths.iter().map(|it| format!(" {}", quote(it.display()))))),
                count => (format!(" ({count} of them)"), " .".into()),
            };
            format!(
                "git will refuse the merge, since it changes files that you have not committed{count}, such as those that you sent. \
                 To set yours aside first, run: git -C {} stash push --include-untracked --{named}",
                quote(checkout.display())
            )
        }
        Warning::UncommittedResult(worktree) => format!(
            "the result has uncommitted changes, which a merge does not bring. To include them, commit them in {}, and apply it again",
            worktree.display()
        ),
        Warning::NoOpenQuestion(whom) => format!(
            "no question is open in this thread, and your answer is for {whom} all the same. If you meant another thread, `hnode inbox` lists the questions that wait"
        ),
        Warning::InviteWithoutRoute => "the code does not say how to reach this node: run `hnode relay use` first, or give --direct HOST:PORT".into(),
        Warning::CodeWithoutRelay => "the code does not say how to reach this node, and brings no mailbox: run `hnode relay use`, and make it again".into(),
        Warning::NoVoucher(why) => format!(
            "the code brings only a small reply mailbox, since {why}. For a full one, its holder runs `hnode relay use` with the relay's join string"
        ),
        Warning::OnlyReplyMailbox(host) => format!(
            "this code brings only a small reply mailbox at {host}. For a full one, ask its operator for the join string, and run `hnode relay use` with it"
        ),
        Warning::ContactSuspended { address, why } => format!(
            "{address} is no longer a contact, and its grants and shares have ended, since {why}. `hnode trust log` has the details"
        ),
        Warning::WorkWithRemoved { address, handoffs } => format!(
            "{address} has been removed, and has not finished work of yours: {}. To give one to someone else, run `hnode withdraw ID` and `hnode forward ID WHO`",
            Vec::from_iter(handoffs.iter().map(|id| id.short())).join(", ")
        ),
        Warning::CodeTurnedDown(address, kind) => format!(
            "{address} could not join, since the code of yours that it used had expired or was no longer good. If you expected it, make a new one with `hnode {}`; `trust add` would not put it on the roster",
            if *kind == hnode_protocol::roster::Kind::Team { "team invite NAME" } else { "device add" }
        ),
        Warning::ForkedRoster { label, signer } => format!(
            "a forked roster was refused: {signer} has signed two different versions of {label}. If its node was restored from a backup, \
             this mends itself. If its key may be stolen, a senior admin runs `hnode team remove`, or anyone `hnode team create NEW --from OLD`"
        ),
        Warning::OtherSessions(count) => {
            let were = if *count == 1 { "session was" } else { "sessions were" };
            format!("{count} other {were} active here. `hnode agents` lists them; to choose one, draft again with `--session ID` (over MCP, `session`).")
        }
        Warning::ShownToModel { client, wrote } => {
            let outcome = if *wrote { "was shown the draft and wrote its sections" } else { "was called, but wrote nothing" };
            format!("{client}'s model {outcome}; `--writer none` uses no model")
        }
        Warning::OtherBranch(branch) => {
            let branch = quote(branch);
            format!("The work is on branch {branch}, which is not checked out: run `git switch {branch}`.")
        }
        Warning::BranchAbsent { branch, owner } => format!("Branch {} is not in this checkout: run `git fetch`, or ask {owner} to push it.", quote(branch)),
        Warning::CommitAbsent { commit, owner } => format!("The newest commit, {commit}, is not in this checkout: run `git fetch`, or ask {owner} to push it."),
        Warning::ChangesAbsent { paths, owner } => {
            let (listed, rest) = paths.split_at(paths.len().min(LISTED));
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            format!(
                "Uncommitted work is not in this checkout ({}{more}): ask {owner} to commit and push it, or to run `hnode send --with-code`.",
                listed.join(", ")
            )
        }
    }
}

pub(crate) fn warnings(all: &[Warning]) -> Vec<String> {
    all.iter().map(warning).collect()
}

fn listing(noun: Noun) -> &'static str {
    match noun {
        Noun::Draft => "hnode drafts",
        Noun::Handoff => "hnode inbox",
        Noun::Task => "hnode task list --all",
        Noun::Invite => "hnode invite --list",
        Noun::Session => "hnode agents",
    }
}

fn io(source: &std::io::Error, message: impl ToString) -> Error {
    use std::io::ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem, StorageFull};
    match source.kind() {
        NotFound => Error::missing(message),
        PermissionDenied | ReadOnlyFilesystem => {
            Error::new("not_writable", message).of(Kind::NotWritable)
        }
        StorageFull => Error::new("disk_full", message).next("hnode doctor"),
        _ => Error::new("io", message).of(Kind::Internal),
    }
}

fn client(cause: &AgentError) -> Error {
    use AgentError::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        CannotRun { .. } => coded("cannot_run"),
        Missing { package, .. } => coded("agent_missing").next(format!("npm install -g {package}")),
        TimedOut { .. } => coded("agent_timeout"),
        Failed { login, .. } => coded("agent_failed").next(*login),
        UntestedVersion { package, oldest: [major, ..], .. } => {
            coded("agent_version").next(format!("npm install -g {package}@{major}"))
        }
        KeysInReach { agent, .. } => {
            coded("keys_in_reach").next(format!("hnode open <id> --agent {agent} --cd <project>"))
        }
        BadTimeout => coded("bad_setting"),
        BadPath(_) => coded("bad_path"),
        BadSettings { client, .. } => coded("bad_settings").next(format!("hnode setup {client}")),
        ChangedMeanwhile(_) => coded("changed_meanwhile").and("; run the command again"),
        NodeGone { client, .. } => {
            coded("stale").next(format!("hnode --home ITS_FOLDER setup {client}"))
        }
        NoClient => coded("no_client").and(". Install one, or name it").next("hnode setup claude"),
        PluginWithoutProgram { client } => coded("not_on_path")
            .and(". Put it there, or else remove the plugin: `hnode setup` needs no PATH")
            .next(format!("{client} plugin remove hnode@hnode")),
        Stale { client, .. } => coded("stale").next(format!("hnode setup {client}")),
    }
}
