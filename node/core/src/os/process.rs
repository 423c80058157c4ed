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

/// The owner's command line, run by the system's shell: `sh`, or `cmd.exe`, which unlike PowerShell
/// passes input and output on unchanged. `None` if it is empty or the shell would not read it whole.
pub(crate) fn shell(line: &str) -> Option<impl Fn() -> Command + use<>> {
    let is_whole = !(cfg!(windows) && line.trim().contains(['\n', '\r']));
    let line = line.to_owned();
    (is_whole && !line.trim().is_empty()).then_some(move || {
        let mut shell = Command::new(if cfg!(windows) { "cmd.exe" } else { "/bin/sh" });
        #[cfg(unix)]
        shell.args(["-c", &line]);
        // With `/s` it takes the outer quotes off, and leaves the others.
        #[cfg(windows)]
        shell.raw_arg(format!("/d /v:off /s /c \"{}\"", line.trim()));
        shell
    })
}

/// An exit status as a shell reports it.
pub(crate) fn code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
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
    let mut tree = Tree::start(command).map_err(failed)?;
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
    let mut exit = Box::pin(async move {
        let exit = timeout(limits.time, tree.wait()).await;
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
pub(super) struct Tree(Box<dyn ChildWrapper>);

impl Tree {
    pub fn start(command: Command) -> io::Result<Tree> {
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        {
            /// A hidden console of its own. Like a process group, that keeps our Ctrl-C from it.
            const CREATE_NO_WINDOW: u32 = 0x0800_0000;
            command.wrap(process_wrap::tokio::CreationFlags(CREATE_NO_WINDOW));
            command.wrap(process_wrap::tokio::JobObject);
        }
        command.wrap(KillOnDrop).spawn().map(Tree)
    }

    /// Waits for the program itself, and not for what it has left running.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }
}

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

#[cfg(test)]
#[cfg(windows)]
mod tests {
    use std::{env, fs::File, io::Read};

    use super::*;

    const ROOMY: Limits = Limits { time: Duration::from_secs(60), output: 1 << 20 };

    /// A command line in which `cmd.exe` starts [`grandchild`].
    fn through_shell(part: &str) -> Command {
        let tests = env::current_exe().unwrap();
        let line = format!("\"{}\" --exact \"os::process::tests::grandchild\"", tests.display());
        let mut command = shell(&format!("{line} --nocapture")).unwrap()();
        command.env("PART", part);
        command
    }

    /// In a process of its own, this copies its input, or holds the lock on a file.
    #[test]
    fn grandchild() {
        let Ok(part) = env::var("PART") else { return };
        if part == "copy" {
            let mut input = String::new();
            io::stdin().read_to_string(&mut input).unwrap();
            eprint!("{input}");
            std::process::exit(3);
        }
        let file = File::create(part).unwrap();
        file.lock().unwrap();
        println!("locked");
        std::thread::sleep(Duration::from_secs(300));
    }

    #[tokio::test]
    async fn the_shell_passes_input_on_and_runs_none_of_it() {
        let input = "caf\u{e9} & exit 4\r\n%PATH%\n".repeat(9000);
        let done = run(through_shell("copy"), input.as_bytes(), ROOMY).await.unwrap();
        assert_eq!(done.status.map(code), Some(3));
        assert!(done.stderr.text() == input);
        assert!(shell("one\ntwo").is_none() && shell(" ").is_none());
    }

    #[tokio::test]
    async fn ending_a_program_ends_its_grandchildren() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let locked = tokio::sync::Notify::new();
        let watch = |bytes: &[u8]| {
            if String::from_utf8_lossy(bytes).contains("locked") {
                assert!(File::open(&path).unwrap().try_lock().is_err());
                locked.notify_one();
            }
        };
        tokio::select! {
            done = run_watched(through_shell(path.to_str().unwrap()), b"", ROOMY, watch) => panic!("{done:?}"),
            () = locked.notified() => {}
        }
        let freed = async {
            while File::open(&path).unwrap().try_lock().is_err() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        timeout(ROOMY.time, freed).await.expect("the grandchild lives on");
    }
}
