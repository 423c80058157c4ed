//! Refusals about forwards, code that goes back, and follow-ups.

use std::path::PathBuf;

use hnode_protocol::{HandoffId, forward::MAX_HOPS, thread::Work};
use hnode_secrets::Finding;

#[derive(Debug, thiserror::Error)]
pub enum OnwardError {
    #[error("this is a local task, which nobody has sent")]
    LocalTask(HandoffId),
    #[error("this handoff has been forwarded {MAX_HOPS} times, which is the limit")]
    TooManyHops(HandoffId),
    #[error("{}", hnode_secrets::summary(.0))]
    SecretInCommits(Vec<Finding>),
    #[error("the carried commits cannot be checked for secrets without those that they build on, and {} is in no clone that has them", .0.display())]
    CommitsUnread(PathBuf),
    #[error("the repository {} has none of the commits that this handoff's code is on", .0.display())]
    OtherRepository(PathBuf),
    #[error("{} has no commit and no change beyond what the handoff had", .1.display())]
    NothingToReturn(HandoffId, PathBuf),
    #[error("this handoff names no sender that code could go back to")]
    NoSender(HandoffId),
    #[error("draft {draft} is not a result of handoff {}", .id.short())]
    NotItsResult { draft: String, id: HandoffId },
    #[error("draft {draft} was sent")]
    ResultSent { draft: String, id: HandoffId },
    #[error("a result goes back the way that its handoff came, and not into a file")]
    ResultToFile(HandoffId),
    #[error("no code has come back for this handoff")]
    NothingCameBack(HandoffId),
    #[error("this handoff is done, and no code came back with it")]
    DoneWithoutCode(HandoffId),
    #[error(
        "this follow-up has no code of its own, and the handoff that it follows is no longer on this node"
    )]
    FirstIsGone(HandoffId),
    #[error("the handoff that this one follows carried no code, and you have returned none")]
    NoCodeInRounds(HandoffId),
    #[error("this result has been sent back already, for another reason, and follow-up {} has not ended", .0.short())]
    FollowUpOpen(HandoffId),
    #[error("only a handoff's sender can send its result back")]
    NotSent(HandoffId),
    #[error("this handoff is {1}, and only one that is done has a result to send back")]
    NoResult(HandoffId, Work),
    #[error("a result is sent back with a reason, and this one is empty")]
    NoReason(HandoffId),
}
