//! Runs one program within a time limit and an output limit.
//!
//! Agent clients, responder commands and EXEC all start here. The program leads a process group or
//! a job of its own, all of which is killed when the program ends, overruns, or the future is dropped.

use std::{
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::timeout,
};

use crate::error::{AgentError, Error, Result};

/// How long to read on after the group is dead. Only a child that left the group and kept the pipe
/// open makes us wait this long.
const DRAIN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub time: Duration,
    /// Bytes kept of stdout, and again of stderr. The rest is read and dropped.
    pub output: usize,
}

#[derive(Debug)]
pub(crate) struct Finished {
    /// `None` if the time limit ended the program.
    pub status: Option<ExitStatus>,
    pub stdout: Captured,
    pub stderr: Captured,
}

#[derive(Debug, Default)]
pub(crate) struct Captured {
    pub bytes: Vec<u8>,
    /// Whether the program wrote more than the limit.
    pub cut: bool,
}

/// Runs `command` with `input` on its stdin.
pub(crate) async fn run(command: Command, input: &[u8], limits: Limits) -> Result<Finished> {
    run_watched(command, input, limits, |_| ()).await
}

/// Like [`run`], and shows `watch` the stdout so far whenever it grows.
pub(crate) async fn run_watched(
    mut command: Command,
    input: &[u8],
    limits: Limits,
    watch: impl FnMut(&[u8]),
) -> Result<Finished> {
    let program = command.as_std().get_program().display().to_string();
    let failed = |source| Error::from(AgentError::CannotRun { program: program.clone(), source });
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);
    let mut tree = Tree(command.wrap(KillOnDrop).spawn().map_err(failed)?);
    let (Some(mut stdin), Some(out), Some(err)) =
        (tree.0.stdin().take(), tree.0.stdout().take(), tree.0.stderr().take())
    else {
        return Err(failed(io::ErrorKind::BrokenPipe.into()));
    };

    let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
    let feed = async move {
        // A program is free to exit without reading its input.
        let _ = stdin.write_all(input).await;
    };
    let mut pipes = Box::pin(async {
        let out = stdout.fill(out, limits.output, watch);
        tokio::join!(feed, out, stderr.fill(err, limits.output, |_| ()))
    });
    // Only the program itself is waited for, and not what it has left running.
    let mut exit = Box::pin(async move {
        let exit = timeout(limits.time, tree.0.inner_mut().wait()).await;
        drop(tree);
        exit
    });
    let (exit, drained) = tokio::select! {
        exit = &mut exit => (exit, false),
        _ = &mut pipes => (exit.await, true),
    };

    if !drained {
        let _ = timeout(DRAIN, &mut pipes).await;
    }
    drop(pipes);
    Ok(Finished { status: exit.ok().transpose().map_err(failed)?, stdout, stderr })
}

impl Captured {
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    async fn fill(
        &mut self,
        mut pipe: impl AsyncRead + Unpin,
        limit: usize,
        mut watch: impl FnMut(&[u8]),
    ) {
        let mut chunk = vec![0; 64 * 1024];
        while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
            let kept = read.min(limit - self.bytes.len());
            self.bytes.extend_from_slice(&chunk[..kept]);
            self.cut |= kept < read;
            watch(&self.bytes);
        }
    }
}

/// A program with all that it has started, which is killed when this is dropped.
struct Tree(Box<dyn ChildWrapper>);

impl Drop for Tree {
    fn drop(&mut self) {
        // This fails only when all of it is gone already.
        let _ = self.0.start_kill();
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    const ROOMY: Limits = Limits { time: Duration::from_secs(60), output: 1 << 20 };

    fn sh(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    /// Waits until the process whose id `output` holds has died.
    async fn assert_dies(output: &str) {
        for _ in 0..600 {
            let ps = Command::new("ps").args(["-o", "stat=", "-p", output.trim()]).output().await;
            if matches!(ps.unwrap().stdout.trim_ascii().first(), None | Some(b'Z')) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("process {output} lives on");
    }

    #[tokio::test]
    async fn input_larger_than_a_pipe_comes_back_with_the_status() {
        let input = vec![b'x'; ROOMY.output];
        let done = run(sh("cat; echo oops >&2; exit 3"), &input, ROOMY).await.unwrap();
        assert_eq!(done.status.unwrap().code(), Some(3));
        assert!(done.stdout.bytes == input && !done.stdout.cut);
        assert_eq!(done.stderr.text(), "oops\n");
    }

    #[tokio::test]
    async fn output_one_past_the_limit_is_cut() {
        let done = run(sh("printf 12345"), b"", Limits { output: 4, ..ROOMY }).await.unwrap();
        assert_eq!((done.stdout.text().as_str(), done.stdout.cut), ("1234", true));
        assert!(done.status.unwrap().success());
    }

    #[tokio::test]
    async fn the_time_limit_kills_grandchildren() {
        let limits = Limits { time: Duration::from_secs(2), ..ROOMY };
        let done = run(sh("sleep 300 & echo $!; wait"), b"", limits).await.unwrap();
        assert!(done.status.is_none());
        assert_dies(&done.stdout.text()).await;
    }

    #[tokio::test]
    async fn a_background_child_does_not_outlive_the_program() {
        let done = run(sh("sleep 300 & echo $!"), &[0; 1 << 20], ROOMY).await.unwrap();
        assert!(done.status.unwrap().success());
        assert_dies(&done.stdout.text()).await;
    }

    #[tokio::test]
    async fn dropping_the_future_ends_the_program() {
        let (tell, mut told) = tokio::sync::mpsc::unbounded_channel();
        let watch = |bytes: &[u8]| tell.send(String::from_utf8_lossy(bytes).into_owned()).unwrap();
        let seen = tokio::select! {
        done = run_watched(sh("sleep 300 & echo $!; wait"), b"", ROOMY, watch) => panic!("{done:?}"),
        seen = told.recv() => seen.unwrap(),
        };
        assert_dies(&seen).await;
    }
}
