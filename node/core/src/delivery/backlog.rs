//! Whether mail is being taken in, and so whether asking after a message should wait.
//!
//! An envelope that is gone from its relay is sent again. Most often its recipient has it, and the
//! receipt is in our mailbox behind other mail. Each repeat brings one more receipt, so a node that
//! is behind would put itself and its peers further behind.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use super::outbox::Pick;

/// Time enough for the next listing of a mailbox to come.
const LULL: Duration = Duration::from_secs(2);

/// Mail that never ends puts no try off for longer, since a relay may really have lost an envelope.
pub(super) const PATIENCE: Duration = Duration::from_secs(300);

/// What one process knows of the mail that waits for it. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Backlog(Arc<Mutex<State>>);

/// Held while a listing is worked through, however long that takes.
pub(crate) struct TakingIn<'a>(&'a Backlog);

#[derive(Default)]
struct State {
    listings: usize,
    expected_until: Option<Instant>,
    behind_since: Option<Instant>,
}

impl Backlog {
    pub fn taking_in(&self) -> TakingIn<'_> {
        self.state().listings += 1;
        TakingIn(self)
    }

    /// Notes that a listing is about to be asked for.
    pub fn expect(&self) {
        self.state().expected_until = Some(Instant::now() + LULL);
    }

    /// The messages that a process which keeps running should try now.
    pub fn pick(&self, now: Instant) -> Pick {
        let mut state = self.state();
        let is_behind = state.listings > 0 || state.expected_until.is_some_and(|it| now < it);
        state.behind_since = is_behind.then(|| state.behind_since.unwrap_or(now));
        match state.behind_since {
            None => Pick::Due,
            // After a night away everything is overdue, and that is when most receipts wait.
            Some(since) if now < since + PATIENCE => Pick::Unsent,
            Some(_) => Pick::Overdue,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for TakingIn<'_> {
    fn drop(&mut self) {
        self.0.expect();
        self.0.state().listings -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_asking_waits_for_the_last_listing_but_not_for_ever() {
        let (backlog, start) = (Backlog::default(), Instant::now());
        let pick = |second| backlog.pick(start + Duration::from_secs(second));
        assert_eq!(pick(0), Pick::Due);
        let long = backlog.taking_in();
        drop(backlog.taking_in());
        assert_eq!([1, 300, 301].map(pick), [Pick::Unsent, Pick::Unsent, Pick::Overdue]);
        drop(long);
        assert_eq!(pick(1), Pick::Unsent);
        assert_eq!(backlog.pick(Instant::now() + LULL), Pick::Due);
    }
}
