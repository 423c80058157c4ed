//! Leaving alone, for a while, a server or a mail that has kept us waiting.

use std::{io, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, MailError, Result},
    store::{Db, Json},
};

/// How long a server may take over one step while a person waits for a command.
pub(super) const SHORT_PATIENCE: Duration = Duration::from_secs(10);

/// The first pause and the longest, in seconds. Each failure in a row doubles it.
const PAUSES: (u64, u64) = (60, 3600);

/// The failures in a row of one thing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outage {
    /// The last one, in the face's words.
    pub why: String,
    time: u64,
    count: u32,
}

impl Outage {
    /// Failures during a pause count as the one that began it.
    pub fn fail(&mut self, now: u64) {
        self.count = self.count.saturating_add(u32::from(self.left(now) == 0));
        self.time = now;
    }

    /// The seconds that are left of its pause. A clock that was set back ends it.
    pub fn left(&self, now: u64) -> u64 {
        let (Some(doublings), Some(passed)) =
            (self.count.checked_sub(1), now.checked_sub(self.time))
        else {
            return 0;
        };
        PAUSES.0.saturating_mul(2u64.saturating_pow(doublings)).min(PAUSES.1).saturating_sub(passed)
    }

    /// Fails while the server that the setting `server` names is to be left alone.
    pub fn check(db: &Db, server: &str) -> Result<()> {
        let outage = Self::of(db, server)?;
        match outage.left(db.now()) {
            0 => Ok(()),
            seconds => Err(MailError::LeftAlone { why: outage.why, seconds }.into()),
        }
    }

    /// Records that `server` kept us waiting in vain, for the reason `silence`, or else did not.
    pub fn note(db: &Db, server: &str, silence: Option<String>) -> Result<()> {
        let mut outage = Self::of(db, server)?;
        match silence {
            Some(why) => {
                outage.why = why;
                outage.fail(db.now());
            }
            None if outage.count == 0 => return Ok(()),
            None => outage = Self::default(),
        }
        db.set_meta(&format!("outage {server}"), Json(outage))
    }

    fn of(db: &Db, server: &str) -> Result<Self> {
        Ok(db.meta(&format!("outage {server}"))?.map(|Json(outage)| outage).unwrap_or_default())
    }
}

/// Whether this failure came only after a wait. Any other is cheap to meet again.
pub(super) fn kept_waiting(error: &Error) -> bool {
    use MailError::*;
    matches!(
        error,
        Error::Mail(
            CannotFetch { silent: true, .. }
                | CannotSend { silent: true, .. }
                | Interrupted { .. }
                | SendmailTimedOut
        )
    )
}

/// The same for a socket's error.
pub(super) fn is_silence(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), TimedOut | WouldBlock | HostUnreachable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_up_to_an_hour_and_ends_if_the_clock_goes_back() {
        let mut outage = Outage::default();
        assert_eq!(outage.left(0), 0);
        let pauses = [0, 0, 60, 180].map(|now| {
            outage.fail(now);
            outage.left(now)
        });
        assert_eq!(pauses, [60, 60, 120, 240]);
        (1..=70).for_each(|hour| outage.fail(hour * 3600));
        assert_eq!([255_599, 255_600, 251_999].map(|now| outage.left(now)), [1, 0, 0]);
    }
}
