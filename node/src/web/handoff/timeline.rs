//! A thread in the order in which it is read: the steps of the delivery, and the events.

use hnode_core::{
    handoffs::{Status, ThreadEvent},
    text,
};
use hnode_protocol::{Who, thread::Delivery};

use crate::web::{
    pager::{Cuts, Pager},
    panes::Which,
    wording::Wording,
};

const ENTRIES: usize = 100;

/// One page of it.
pub(super) struct Timeline {
    pub entries: Vec<Entry>,
    pub pager: Pager,
}

/// A step of the delivery, or else an event.
pub(super) struct Entry {
    pub time: u64,
    pub what: String,
    pub event: Option<ThreadEvent>,
}

impl Timeline {
    pub fn of(status: &Status, me: &Who, which: &Which) -> Self {
        let mut all = entries(status, me);
        let sizes =
            all.iter().map(|entry| entry.event.as_ref().map_or(0, |event| event.text.len()));
        let link = which.link(super::PATH, |it| it.thread = None) + "&thread=";
        let pager =
            Cuts::new(sizes, ENTRIES).pager(link, "Entries", which.thread.or(Some(usize::MAX)));
        Self { entries: all.drain(pager.range.clone()).collect(), pager }
    }
}

/// Events keep their signed order, which no clock decides. Steps go between them by time.
fn entries(status: &Status, me: &Who) -> Vec<Entry> {
    let steps = status.steps.iter().map(|&(step, time)| {
        let route = status.route.filter(|_| step == Delivery::Delivered);
        let by = route.map(|route| format!(" ({route})")).unwrap_or_default();
        Entry { time, what: step.wording() + &by, event: None }
    });
    let (mut steps, mut entries) = (steps.peekable(), Vec::new());
    for event in &status.events {
        entries.extend(std::iter::from_fn(|| steps.next_if(|step| step.time <= event.time)));
        let author = match &event.from {
            from if from == me => "You".into(),
            from if *from == status.peer.address => status.peer.wording(),
            from => status.recipient(from).map_or(from.to_string(), Wording::wording),
        };
        let to = event.to.and_then(|to| status.recipient(&to.into()));
        let to = to.map(|to| format!(" ({})", to.wording())).unwrap_or_default();
        let number = event.question.map(|number| format!(" question {number}")).unwrap_or_default();
        let did =
            if event.confirms { "confirmed you as the taker".into() } else { event.kind.wording() };
        let what = format!("{author}{} {did}{number}{to}", text::unverified(&event.from));
        entries.push(Entry { time: event.time, what, event: Some(event.clone()) });
    }
    entries.into_iter().chain(steps).collect()
}
