//! Sharing work with a second thread. More would take too much memory: a window that is all
//! escapes needs 20 MiB.

use std::{cell::Cell, panic::resume_unwind, sync::Mutex, thread};

thread_local! {
    /// This thread is one of two already, and starts no other.
    #[allow(clippy::missing_const_for_thread_local, reason = "wrongly reported for MinGW")]
    static IS_SHARING: Cell<bool> = const { Cell::new(false) };
}

/// How many threads [`in_parallel`] would use now.
pub(crate) fn threads() -> usize {
    if IS_SHARING.get() { 1 } else { 2 }
}

/// What `work` makes of each of `items`, in their order.
pub fn in_parallel<T: Send, U: Send>(items: Vec<T>, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    if items.len().min(threads()) < 2 {
        return items.into_iter().map(work).collect();
    }
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let share = || {
        IS_SHARING.set(true);
        let done = Vec::from_iter(std::iter::from_fn(next).map(|(at, item)| (at, work(item))));
        IS_SHARING.set(false);
        done
    };
    let mut done = thread::scope(|scope| {
        // Where no thread can be started, this one does it all.
        let (helper, mut done) = (thread::Builder::new().spawn_scoped(scope, share), share());
        if let Ok(helper) = helper {
            done.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_shared_work_is_not_shared_again() {
        let results = in_parallel(Vec::from_iter(0..1000), |item| (item, threads()));
        assert_eq!(results, Vec::from_iter((0..1000).map(|item| (item, 1))));
        assert_eq!(threads(), 2);
    }
}
