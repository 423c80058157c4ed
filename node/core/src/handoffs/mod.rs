//! Handing work over: drafting, approving and sending a handoff, reading and answering one, the
//! task list that holds them all, and the code that travels with them.

mod attachments;
mod code;
mod drafts;
mod head;
mod luggage;
mod offers;
mod onward;
mod tasks;
mod threads;

pub(crate) use self::{attachments::attachments, code::unignored, onward::is_worktree};
pub use self::{
    code::{CommitDiff, Diff, FileDiff, Merge, worktree_gaps},
    drafts::{
        Addressee, Draft, DraftSession, Drafts, Earlier, Echo, NewDraft, NewForward, NewResult,
        Preview, Revision, Source, UnsentDraft, WorkLogPreview, Writer, Written,
    },
    luggage::Luggage,
    offers::{Recipient, Taking},
    onward::{Forwarded, ForwardedEvent, ForwardedPart, Forwarding},
    tasks::{Handed, NewTask, Task, TaskEdit, TaskPage, TaskQuery, TaskSession, TaskUpdate, Tasks},
    threads::{
        Applied, Claim, MAX_WAKES, Overview, Reading, Say, Shown, Status, Summary, ThreadEvent,
        Threads, Waiting, Wake,
    },
};
