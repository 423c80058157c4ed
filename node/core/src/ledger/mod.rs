//! The handoffs and their threads as this node keeps them: what there is, what is news, and which
//! questions are open. Delivery writes here, and every feature that shows a handoff reads here.

mod claims;
mod events;
mod files;
mod handoffs;
mod heard;
mod news;
mod questions;
mod work_log;

pub(crate) use self::{
    claims::Claims,
    events::{Entry, Events, next_counter},
    files::HandoffFiles,
    handoffs::{Handoff, Handoffs, title},
    heard::Heard,
    news::News,
    questions::Questions,
    work_log::{LoggedCall, WORK_LOG, WorkLog},
};
pub use self::{
    handoffs::{Route, Side},
    news::{Arrival, Awaited},
};
