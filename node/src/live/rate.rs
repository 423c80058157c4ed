//! How often each caller may call: the generic cell rate algorithm, a token bucket in one number.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    time::{Duration, Instant},
};

use hnode_keys::Address;

const MINUTE: Duration = Duration::from_secs(60);

/// Holds only guests and contacts, so the owner's decisions bound its size.
pub(super) struct Rate {
    /// What one call costs.
    interval: Duration,
    /// When each caller's bucket is full again.
    full: HashMap<Address, Instant>,
}

impl Rate {
    pub fn per_minute(calls: NonZeroU32) -> Self {
        Self { interval: MINUTE / calls.get(), full: HashMap::new() }
    }

    /// Counts a call, or says how long the caller must wait.
    pub fn take(&mut self, caller: Address, now: Instant) -> Result<(), Duration> {
        let full = self.full.entry(caller).or_insert(now);
        let after = now.max(*full) + self.interval;
        if after > now + MINUTE {
            return Err(after - (now + MINUTE));
        }
        *full = after;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use hnode_keys::Identity;

    use super::*;

    #[test]
    fn a_caller_gets_its_burst_then_a_steady_rate_and_costs_others_nothing() {
        let [a, b] = [1, 2].map(|seed| Identity::from_seed(&[seed; 32]).address());
        let (mut rate, start) = (Rate::per_minute(3.try_into().unwrap()), Instant::now());
        let pause = Duration::from_secs(20);
        assert_eq!([(); 4].map(|()| rate.take(a, start)), [Ok(()), Ok(()), Ok(()), Err(pause)]);
        assert_eq!(rate.take(b, start), Ok(()));
        assert_eq!([(); 2].map(|()| rate.take(a, start + pause)), [Ok(()), Err(pause)]);
    }
}
