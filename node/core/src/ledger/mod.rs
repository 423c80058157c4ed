//! The handoffs and their threads as this node keeps them: what there is, what is news, and which
//! questions are open. Delivery writes here, and every feature that shows a handoff reads here.

mod arrivals;
mod claims;
mod deleted;
mod events;
mod files;
mod handoffs;
mod heard;
mod listings;
mod news;
mod offers;
mod onward;
mod questions;
mod search;
mod sleepers;
mod waiting;
mod work_log;

pub(crate) use self::{
    arrivals::{Arrivals, Arrived},
    claims::Claims,
    deleted::Deletions,
    events::{Entry, Events, in_order, next_counter},
    files::{FileNames, HandoffFiles, file_name},
    handoffs::{Handoff, Handoffs, title},
    heard::Heard,
    listings::Listings,
    news::News,
    offers::{Offeree, Offers},
    onward::Onward,
    questions::Questions,
    search::Indexing,
    sleepers::Sleepers,
    waiting::{Waits, is_to_be_shown},
    work_log::{WORK_LOG, WorkLog},
};
pub use self::{
    handoffs::{Route, Side},
    listings::Query,
    news::{Arrival, Awaited},
    waiting::Why,
    work_log::LoggedCall,
};
