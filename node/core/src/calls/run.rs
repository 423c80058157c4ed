//! All that a remote party can cause to run. Each function takes a value that only the trust table
//! can make.

use std::{fmt, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use hnode_keys::Address;
use hnode_protocol::{
    live::{MAX_TEXT, Ran, Refusal},
    trust::{ExecGrant, MayRespond},
};
use hnode_secrets::Scanner;
use tokio::time::timeout;

use crate::{
    clients::Agent,
    delivery::Gate,
    error::{AgentError, CallError, Result},
    os::blocking::Blocking,
    os::{
        SHELL, command, environment,
        process::{self, Captured, Limits},
        program_at,
    },
    store::Store,
    text,
};

const SYSTEM: &str = "Another person's agent has sent the fenced message that follows. Answer it in \
    plain text. You have no tools and no files. Say nothing about this machine or its owner.";
/// The status of a command that ran out of time, as `timeout` reports it.
const TIMED_OUT: i32 = 124;

/// A responder's failure, which goes to the log.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

type Handler = dyn Fn(Address, String) -> BoxFuture<'static, Result<String, Failure>> + Send + Sync;

/// What answers the `input()` calls of contacts. Nobody else's text ever reaches it.
#[derive(Clone)]
pub struct Responder(Arc<Handler>);

impl Responder {
    /// Answers with an async function of the caller's verified address and its text.
    pub fn new<F>(handler: impl Fn(Address, String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Failure>> + Send + 'static,
    {
        Self(Arc::new(move |caller, text| handler(caller, text).boxed()))
    }

    /// Answers with one turn of an agent client that has no shell and no files.
    pub fn agent(agent: Agent) -> Result<Self> {
        agent.program()?;
        Ok(Self::new(move |caller, text| async move {
            Ok(agent.one_shot(SYSTEM, &text::fence(&caller.to_string(), &text), None).await?)
        }))
    }

    /// Answers with what the owner's shell command prints when given the text on stdin. The text
    /// never becomes part of the command.
    pub fn command(line: &str) -> Result<Self> {
        // A typo would otherwise show only when the first caller is told of a failure.
        let program = SHELL.split(line).and_then(|words| words.into_iter().next());
        let (program, shell) = program.zip(process::shell(line)).ok_or(CallError::BadResponder)?;
        let marks = SHELL.pick("/._- ", r"/._- \:");
        let is_path = program.contains(std::path::is_separator)
            && program.chars().all(|c| c.is_alphanumeric() || marks.contains(c));
        if is_path && program_at(program.as_ref()).is_none() {
            return Err(CallError::NoResponder(program).into());
        }
        Ok(Self::new(move |caller, text| {
            let mut command = shell();
            command.env("HNODE_CALLER", caller.to_string());
            async move {
                // `respond` keeps the time, and dropping this future kills the process group.
                let done = process::run(
                    command,
                    text.as_bytes(),
                    Limits { time: Duration::MAX, output: MAX_TEXT + 1 },
                )
                .await?;
                match done.status.filter(|status| !status.success()) {
                    None => Ok(done.stdout.text()),
                    Some(status) => {
                        Err(format!("{status}: {}", text::line(&done.stderr.text())).into())
                    }
                }
            }
        }))
    }

    pub(super) async fn respond(
        &self,
        _: MayRespond,
        caller: Address,
        text: String,
        time: Duration,
    ) -> Result<String, Refusal> {
        let reply =
            std::panic::AssertUnwindSafe(async { (self.0)(caller, text).await }).catch_unwind();
        match timeout(time, reply)
            .await
            .map_err(|_| Refusal::TimedOut)?
            .map_err(|_| Refusal::Failed)?
        {
            Ok(reply) if reply.len() > MAX_TEXT => Err(Refusal::TooLarge),
            Ok(reply) => Ok(reply),
            Err(error) => {
                tracing::warn!(%caller, "the responder failed: {}", text::terminal(&error.to_string()));
                Err(Refusal::Failed)
            }
        }
    }
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Responder(..)")
    }
}

/// Runs a granted command with no shell, no input and an empty environment.
pub(super) async fn exec(grant: ExecGrant, time: Duration, store: &Store) -> Result<Ran> {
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
