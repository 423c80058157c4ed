//! What the owner should know of an operation that went on regardless.

use std::path::PathBuf;

use super::Error;

/// A face puts it into words. `owner` is whoever did the work that a checkout lacks.
#[derive(Debug)]
pub enum Warning {
    /// One part of the work failed.
    Failed(Error),
    /// A remark for which there is no remedy to suggest.
    Note(String),
    /// What was added to a thread has not left this machine, for this reason.
    SenderNotTold(String),
    /// This guest's message was refused, since its messages take their `quota` of bytes.
    OverQuota {
        guest: hnode_keys::Address,
        quota: u64,
    },
    /// A deleted handoff's worktree, which may hold the owner's own work, is still here.
    WorktreeKept(PathBuf),
    /// The owner's work in `worktree` is not in the forward to `to`, whose text is in the file `draft`.
    WorkNotForwarded {
        worktree: PathBuf,
        to: String,
        draft: PathBuf,
    },
    /// The owner's work in this worktree is not in a result.
    WorkNotReturned(PathBuf),
    /// The handoff `id` was said to be done, and the owner's work in `worktree` has not gone back.
    DoneWithoutWork {
        id: hnode_protocol::HandoffId,
        worktree: PathBuf,
    },
    /// A merge into `checkout` would overwrite these `paths`, which are not committed there.
    InTheWayOfMerge {
        checkout: PathBuf,
        paths: Vec<PathBuf>,
    },
    /// The worktree of a result has changes that are on no branch.
    UncommittedResult(PathBuf),
    /// An answer is for this party, who had no open question in its thread.
    NoOpenQuestion(String),
    /// Nobody who gets the invite could reach this node.
    InviteWithoutRoute,
    /// The same of the code of a team or a machine.
    CodeWithoutRelay,
    /// Such a code brings no mailbox, for this reason.
    NoVoucher(String),
    /// So this node has only a small one at that relay.
    OnlyReplyMailbox(hnode_protocol::Host),
    /// A roster has removed a contact.
    ContactSuspended {
        address: hnode_keys::Address,
        why: String,
    },
    /// A roster has removed `address`, which has yet to finish these handoffs of ours.
    WorkWithRemoved {
        address: hnode_keys::Address,
        handoffs: Vec<hnode_protocol::HandoffId>,
    },
    /// This address came with a code of ours for a roster, and was not listed.
    CodeTurnedDown(hnode_keys::Address, hnode_protocol::roster::Kind),
    /// `signer` has signed two different versions of the roster that is called `label`.
    ForkedRoster {
        label: String,
        signer: hnode_keys::Address,
    },
    /// So many other sessions were active in the checkout of a draft's session.
    OtherSessions(usize),
    /// This client's model was shown what a draft is made from. `wrote` if its sections were taken.
    ShownToModel {
        client: String,
        wrote: bool,
    },
    /// The checkout has the work's branch, but is on another.
    OtherBranch(String),
    BranchAbsent {
        branch: String,
        owner: String,
    },
    CommitAbsent {
        commit: String,
        owner: String,
    },
    ChangesAbsent {
        paths: Vec<String>,
        owner: String,
    },
}

impl From<Error> for Warning {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
