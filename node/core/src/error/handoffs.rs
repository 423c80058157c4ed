//! Refusals about drafts, threads, tasks and carried code.

use std::{io, path::PathBuf};

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Who,
    brief::BriefError,
    offer::MAX_RECIPIENTS,
    task::Actor,
    thread::{Act, Work},
};
use hnode_secrets::Finding;

use crate::text;

/// What a draft is for, which decides how one goes on with it.
#[derive(Debug)]
pub enum DraftFor {
    Recipient(Who),
    ResultOf(HandoffId),
}

impl DraftFor {
    pub(crate) fn new(to: &Who, result_of: Option<HandoffId>) -> Box<Self> {
        result_of.map_or_else(|| Self::Recipient(to.clone()), Self::ResultOf).into()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum HandoffError {
    #[error("the node's keys and database cannot be attached")]
    OwnKeys,
    #[error("{} is not a file; pack a folder in an archive", .0.display())]
    NotAFile(PathBuf),
    #[error("you have blocked {label}")]
    RecipientBlocked { label: String, to: Who },
    #[error("you have blocked {0}, and nothing is sent there")]
    PeerBlocked(Address),
    #[error("an offer goes to at most {MAX_RECIPIENTS} recipients")]
    TooManyRecipients,
    #[error("{0} is a mail address, and only a node can take an offer to several")]
    MailAmongSeveral(Box<Who>),
    #[error("an offer to several needs the network, and cannot be written to a file")]
    SeveralToFile { draft: String, to: Box<Who> },
    #[error("{by} has taken this offer")]
    Taken { id: HandoffId, by: String },
    #[error(
        "the taker has no open question, and question {1} is another recipient's, so nothing was sent"
    )]
    AskedByAnother(HandoffId, usize),
    #[error("draft {0} was sent")]
    AlreadySent(String),
    #[error("{source}")]
    BadDraft { draft: String, to: Box<Who>, source: BriefError },
    /// `binary` is a file with a secret that cannot be replaced.
    #[error("{}\n{}Draft {draft} is kept at {}", hnode_secrets::summary(.findings), match .binary {
        Some(name) => format!("{name} is not text, so it cannot be redacted; leave it out.\n"),
        None => String::new(),
    }, .path.display())]
    SecretInDraft {
        draft: String,
        to: Box<DraftFor>,
        path: Box<std::path::Path>,
        findings: Vec<Finding>,
        binary: Option<String>,
    },
    #[error("only a person can allow a finding, at a terminal or on a page that they opened")]
    AllowNeedsPerson,
    #[error("{0} is no false alarm, and never leaves this machine")]
    NotAllowable(String),
    #[error("draft {draft} has no finding {id}")]
    NoSuchFinding { draft: String, to: Box<DraftFor>, id: String },
    #[error("{}", match .committed {
        true => format!("{name} is in a carried commit, which cannot be changed; send without the code, or undo that commit"),
        false => format!("draft {draft} has no file {name}"),
    })]
    NoSuchFile { draft: String, to: Box<DraftFor>, name: String, committed: bool },
    #[error("draft {draft} was made for {to}, and goes to nobody else")]
    WrongRecipient { draft: String, to: Box<Who>, typed: String },
    #[error("draft {draft} {}, so nothing was sent", match .previewed {
        true => "has changed since its preview",
        false => "has not been previewed",
    })]
    NotApproved { draft: String, to: Box<DraftFor>, previewed: bool },
    #[error("draft {0} has changed since its preview")]
    StaleRevision(String),
    #[error("this draft has no turn {0}")]
    NoSuchTurn(u32),
    #[error(transparent)]
    BadEdit(#[from] hnode_protocol::brief::EditError),
    #[error("there is no earlier form of this draft to go back to")]
    NothingToUndo,
    #[error("there is no such file here; it may have been taken out, or have changed")]
    NoSuchPart,
    #[error("a work log is made from a session's transcript, and this draft is made from none")]
    NoSessionToLog,
    #[error("this is no work log: the call at line {line} is far too long")]
    BadWorkLog { line: usize },
    #[error("the stored brief of {} is damaged", .0.short())]
    Damaged(HandoffId),
    #[error("this is a task or a handoff of your own")]
    NotReceived(HandoffId),
    #[error("this handoff was {1}")]
    NothingToOpen(HandoffId, Work),
    #[error("this handoff is withdrawn")]
    Withdrawn(HandoffId),
    #[error("this handoff is {1} already")]
    Ended(HandoffId, Work),
    #[error("only a handoff's {} can send \"{act}\"", if *.act == Act::Withdraw { "sender" } else { "recipient" })]
    OtherSidesAct { id: HandoffId, act: Act },
    #[error("the {0} has no text")]
    NoText(Act),
    #[error("the other side has asked no question {1}")]
    NoSuchQuestion(HandoffId, usize),
    #[error("this is a local task, which has no thread")]
    NoThread(HandoffId),
    #[error("this is a handoff that you {}", match .received {
        true => "received, so only its thread changes it: ask, answer or decline",
        false => "sent, so only its thread changes it: ask, answer or withdraw",
    })]
    NotLocal { id: HandoffId, received: bool },
    #[error("\"{0}\" is not a date; write it as 2030-12-31")]
    BadDate(String),
    #[error("another session of {0} holds this task; only the person can release that claim")]
    HeldBySession(Actor),
}

/// Code could not be packed, or not be put in a worktree.
#[derive(Debug, thiserror::Error)]
pub enum CodeError {
    #[error("carrying code needs git, which did not start: {0}")]
    NoGit(io::Error),
    #[error("git failed: {0}")]
    Git(String),
    #[error("git could not read an object of the carried commits")]
    UnreadableObject,
    #[error("{} is in no git repository", .0.display())]
    NothingToPack(PathBuf),
    #[error("{0}; push the commits, or add build output to .gitignore")]
    TooLarge(String),
    /// `pushed` is the commit that the carried ones build on, in `checkout`.
    #[error("{}", hnode_secrets::summary(.findings))]
    SecretInCommits { findings: Vec<Finding>, pushed: Option<String>, checkout: PathBuf },
    #[error("a carried commit holds {0}, which is in this node's own folder")]
    OwnFolderCommitted(String),
    #[error("this handoff carries no code")]
    NoneCarried,
    #[error("newer code has come in place of the code that you saw, so nothing was applied")]
    Replaced,
    #[error(
        "git could not read the files that the code builds on; a partial clone may not have fetched them"
    )]
    UnreadableBase,
    #[error("the carried code cannot be used: {0}")]
    Unusable(String),
    #[error("the code builds on the pushed commit {commit}, and {} is in no git repository", .dir.display())]
    NoRepository { commit: String, dir: PathBuf },
    /// `shallow` is said of the repository in `dir`.
    #[error("the code builds on the pushed commit {commit:.12}, which {} does not have yet", .dir.display())]
    MissingCommit { commit: String, dir: PathBuf, shallow: bool },
    #[error("the commits come from a shallow clone, and the history before them is not here")]
    CutHistory,
    #[error("git refuses the repository {}, which another user owns (safe.directory)", .0.display())]
    NotOwned(PathBuf),
    #[error("Git LFS files are left as pointers, without their content ({})", some_of(.names))]
    LfsPointers { worktree: PathBuf, names: Vec<PathBuf> },
    #[error("submodules are left empty ({})", some_of(.names))]
    EmptySubmodules { worktree: PathBuf, names: Vec<PathBuf> },
}

/// The first few of someone else's file `names`.
fn some_of(names: &[PathBuf]) -> String {
    const LISTED: usize = 3;
    let shown = |name: &PathBuf| format!("{:?}", text::line(&name.to_string_lossy()));
    let listed = Vec::from_iter(names.iter().take(LISTED).map(shown)).join(", ");
    match names.len().saturating_sub(LISTED) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
