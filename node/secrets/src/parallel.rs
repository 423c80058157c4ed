//! Sharing the check's work among a few threads.

use std::{
    panic::resume_unwind,
    sync::{LazyLock, Mutex},
    thread,
};

/// Each thread holds a few MiB of what it checks.
const MAX_THREADS: usize = 4;

pub(crate) static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS));

/// What `work` makes of each of `items`, in their order.
pub fn in_parallel<T: Send, U: Send>(items: Vec<T>, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    if items.len() < 2 {
        return items.into_iter().map(work).collect();
    }
    let helpers = THREADS.min(items.len()) - 1;
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let share = || Vec::from_iter(std::iter::from_fn(next).map(|(at, item)| (at, work(item))));
    let mut done = thread::scope(|scope| {
        // Where no thread can be started, this one does it all.
        let start = |_| thread::Builder::new().spawn_scoped(scope, share).ok();
        let (helpers, mut done) = (Vec::from_iter((0..helpers).filter_map(start)), share());
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}
