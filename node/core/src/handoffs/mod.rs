//! Handing work over: drafting, approving and sending a handoff, reading and answering one, the
//! task list that holds them all, and the code that travels with them.

mod attachments;
mod code;
mod drafts;
mod tasks;
mod threads;

pub use self::{
    code::worktree_gaps,
    drafts::{
        Draft, DraftSession, Drafts, Echo, NewDraft, Preview, Revision, Source, UnsentDraft,
        WorkLogPreview, Writer, Written,
    },
    tasks::{Handed, NewTask, Task, TaskEdit, TaskPage, TaskQuery, TaskSession, TaskUpdate, Tasks},
    threads::{
        Claim, Overview, Reading, Say, Shown, Status, Summary, ThreadEvent, Threads, Waiting,
    },
};
