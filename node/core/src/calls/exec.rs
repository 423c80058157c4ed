//! Running a granted command, which takes a value that only the trust table can make.

use std::time::Duration;

use hnode_protocol::{
    live::{MAX_TEXT, Ran},
    trust::ExecGrant,
};
use hnode_secrets::Scanner;

use crate::{
    delivery::Gate,
    error::{AgentError, Result},
    os::{
        blocking::Blocking,
        command, environment,
        process::{self, Captured, Limits},
    },
    store::Store,
};

/// The status of a command that ran out of time, as `timeout` reports it.
const TIMED_OUT: i32 = 124;

/// Runs a granted command with no shell, no input and an empty environment.
pub(super) async fn run(grant: ExecGrant, time: Duration, store: &Store) -> Result<Ran> {
    let [program, arguments @ ..] = grant.argv() else {
        let source = std::io::ErrorKind::InvalidInput.into();
        return Err(AgentError::CannotRun { program: "an empty grant".into(), source }.into());
    };
    let mut command = command(program);
    environment::clear(&mut command).args(arguments).current_dir(grant.dir());
    let done = process::run(command.into(), b"", Limits { time, output: MAX_TEXT }).await?;
    let folder = grant.dir().into();
    let report = move |store: &Store| {
        let gate = Gate::new(store, &[folder])?;
        let (mut stdout, mut stderr) =
            (clean(&done.stdout, &gate.secrets), clean(&done.stderr, &gate.secrets));
        let truncated =
            done.stdout.cut || done.stderr.cut || stdout.len() + stderr.len() > MAX_TEXT;
        // Each keeps half the limit, and whatever the other leaves.
        stdout.truncate(stdout.floor_char_boundary(MAX_TEXT - stderr.len().min(MAX_TEXT / 2)));
        stderr.truncate(stderr.floor_char_boundary(MAX_TEXT - stdout.len()));
        Ok(Ran {
            status: done.status.map_or(TIMED_OUT, process::code),
            timed_out: done.status.is_none(),
            truncated,
            stdout: gate.pass_text("the command's output", &stdout)?.into_text(),
            stderr: gate.pass_text("the command's errors", &stderr)?.into_text(),
        })
    };
    store.blocking(report).await
}

/// Output with its secrets replaced. The command has run, so its caller still needs the rest.
fn clean(output: &Captured, secrets: &Scanner) -> String {
    // With its zeros, UTF-16 would pass the check unread.
    let mut text = output.text().replace('\0', "");
    if output.cut {
        // The check would not know the first half of a secret.
        text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
    }
    secrets.redact(&text)
}
