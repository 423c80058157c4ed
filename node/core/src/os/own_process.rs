//! This process's signals and limits.

use crate::error::Result;

/// Waits for Ctrl-C, or for the system's request to stop. Call it before saying that a server is ready.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(async move {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        })
    }
    #[cfg(windows)]
    {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};
        let (mut c, mut broken, mut closed, mut shutdown) =
            (ctrl_c()?, ctrl_break()?, ctrl_close()?, ctrl_shutdown()?);
        Ok(async move {
            tokio::select! {
                _ = c.recv() => {}
                _ = broken.recv() => {}
                _ = closed.recv() => {}
                _ = shutdown.recv() => {}
            }
        })
    }
}

/// Runs `main` with the 8 MiB of stack that other systems give the first thread. Windows gives 1.
pub fn with_usual_stack<T: Send + 'static>(main: fn() -> T) -> T {
    match cfg!(windows).then(|| std::thread::Builder::new().stack_size(8 << 20).spawn(main)) {
        Some(Ok(thread)) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        _ => main(),
    }
}

/// Raises the limit on open files towards `wanted`, and returns what it then is.
pub fn raise_descriptors(wanted: u64) -> u64 {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let (had, most) =
            (limit.current.unwrap_or(u64::MAX), limit.maximum.unwrap_or(u64::MAX).min(wanted));
        let raised = had < most
            && setrlimit(Resource::Nofile, Rlimit { current: Some(most), ..limit }).is_ok();
        if raised { most } else { had }
    }
    #[cfg(not(unix))]
    wanted
}

#[cfg(test)]
#[cfg(windows)]
mod tests {
    #[test]
    fn the_program_has_the_stack_that_it_has_elsewhere() {
        assert_eq!(super::with_usual_stack(|| std::hint::black_box(&mut [7u8; 3 << 20])[9]), 7);
    }
}
