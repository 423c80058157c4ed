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

/// Mail that never ends holds nothing up for longer, since a relay may really have lost an envelope.
const PATIENCE: Duration = Duration::from_secs(300);

/// What one process knows of the mail that waits for it. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Backlog(Arc<Mutex<Times>>);

#[derive(Default)]
struct Times {
    busy_until: Option<Instant>,
    put_off_since: Option<Instant>,
}

impl Backlog {
    /// An envelope is being fetched, however long that takes.
    pub fn taking_in(&self, now: Instant) {
        self.times().busy_until = Some(now + PATIENCE);
    }

    /// None is being fetched, but the next listing may name some.
    pub fn expecting(&self, now: Instant) {
        self.times().busy_until = Some(now + LULL);
    }

    /// The messages that a process which keeps running should try now.
    pub fn pick(&self, now: Instant) -> Pick {
        let mut times = self.times();
        let since = times.put_off_since.take().unwrap_or(now);
        if times.busy_until.is_none_or(|until| until <= now) || since + PATIENCE <= now {
            return Pick::Due;
        }
        times.put_off_since = Some(since);
        Pick::Unsent
    }

    fn times(&self) -> MutexGuard<'_, Times> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mail_that_never_ends_puts_the_asking_off_for_five_minutes_at_a_time() {
        let (backlog, start) = (Backlog::default(), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        let asks = |second: &u64| {
            backlog.expecting(at(*second));
            backlog.pick(at(*second)) == Pick::Due
        };
        assert_eq!(Vec::from_iter((0..=700).filter(asks)), [300, 601]);
        assert_eq!([701, 702].map(|second| backlog.pick(at(second))), [Pick::Unsent, Pick::Due]);
    }
}
