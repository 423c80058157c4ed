//! Keeping work that waits for a disk or a process off the threads that carry connections.
//!
//! A function of this crate that is not `async` may block. Async code calls it through [`run`] or
//! [`Blocking::blocking`].

use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::Result;

static ENFORCED: AtomicBool = AtomicBool::new(false);

/// A handle whose blocking methods async code can call.
pub trait Blocking: Clone + Send + Sync + 'static {
    /// Runs `work` on a thread that may block. Once begun, it ends even if the future is dropped.
    fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        let handle = self.clone();
        run(move || work(&handle))
    }
}

/// Runs `work` on a thread that may block.
pub async fn run<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    // Tokio's task is compiled once for each type of work and of result, and takes 4 KB each time.
    let (done, outcome) = tokio::sync::oneshot::channel();
    let work: Box<dyn FnOnce() + Send> = Box::new(move || drop(done.send(work())));
    tokio::task::spawn_blocking(work).await?;
    outcome.await.map_err(std::io::Error::other)?
}

/// From now on, a debug build panics where it would block an async thread. This is for our own
/// program and its tests: a library's caller decides for itself where to block.
pub fn enforce() {
    ENFORCED.store(true, Ordering::Relaxed);
}

/// Comes before each use of the database, each sync, copy or lock, and the git calls of this crate.
#[track_caller]
pub(crate) fn check() {
    if cfg!(debug_assertions) && ENFORCED.load(Ordering::Relaxed) {
        // Tokio has no other way to ask. This panics on exactly the threads that poll futures.
        drop(tokio::sync::Mutex::new(()).blocking_lock());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    #[cfg(debug_assertions)]
    async fn the_check_tells_async_threads_from_the_others() {
        // In a process of its own, since the other tests block wherever they like.
        let name = "os::blocking::tests::the_check_tells_async_threads_from_the_others";
        if std::env::var_os("ALONE").is_none() {
            let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
            let output = alone.args(["--exact", name]).env_clear().env("ALONE", "1").output();
            return assert!(
                String::from_utf8(output.unwrap().stdout).unwrap().contains("1 passed")
            );
        }
        enforce();
        assert!(tokio::task::spawn_blocking(check).await.is_ok());
        assert!(tokio::spawn(async { check() }).await.unwrap_err().is_panic());
    }
}
