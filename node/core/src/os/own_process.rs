//! This process's signals and limits.

use crate::error::Result;

/// Waits for Ctrl-C or SIGTERM. Call it before saying that a server is ready.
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
    #[cfg(not(unix))]
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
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
