//! How often each caller may call: the generic cell rate algorithm, a token bucket in one number.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    time::{Duration, Instant},
};

use hnode_keys::Address;

use crate::error::Result;

const MINUTE: Duration = Duration::from_secs(60);

/// Holds only guests and contacts, so the owner's decisions bound its size.
#[derive(Default)]
pub(super) struct Rate {
    /// When each caller's bucket is full again.
    full: HashMap<Address, Instant>,
}

impl Rate {
    /// Counts a call, or says how long the caller must wait.
    pub fn take(
        &mut self,
        caller: Address,
        per_minute: NonZeroU32,
        now: Instant,
    ) -> Result<(), Duration> {
        let full = self.full.entry(caller).or_insert(now);
        let after = now.max(*full) + MINUTE / per_minute.get();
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
        let (mut rate, start) = (Rate::default(), Instant::now());
        let (three, pause) = (3.try_into().unwrap(), Duration::from_secs(20));
        assert_eq!(
            [(); 4].map(|()| rate.take(a, three, start)),
            [Ok(()), Ok(()), Ok(()), Err(pause)]
        );
        assert_eq!(rate.take(b, three, start), Ok(()));
        assert_eq!([(); 2].map(|()| rate.take(a, three, start + pause)), [Ok(()), Err(pause)]);
    }
}
