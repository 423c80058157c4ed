//! This process's signals and limits.

use std::{
    ffi::OsStr,
    process::{Command, Stdio},
};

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

/// Starts this program again with `arguments`, to outlive this process and whatever waits for it.
pub fn start_apart(arguments: &[&OsStr]) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    {
        /// A hidden console of its own, and no part in our group.
        const APART: u32 = 0x0800_0000 | 0x200;
        std::os::windows::process::CommandExt::creation_flags(&mut command, APART);
    }
    Ok(command.spawn().map(drop)?)
}

/// Whether so many bytes are sure to be written to standard output with no wait.
pub fn stdout_takes(bytes: usize) -> bool {
    /// What POSIX promises of a pipe that is ready.
    const PIPE_BUF: usize = 512;
    #[cfg(unix)]
    let is_ready = || {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        let (stdout, at_once) = (std::io::stdout(), Timespec::default());
        poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], Some(&at_once)) == Ok(1)
    };
    #[cfg(not(unix))]
    let is_ready = || false;
    bytes <= PIPE_BUF && is_ready()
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
