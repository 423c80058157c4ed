//! Starting the user's own agent clients, with the flags that really restrict them.
//!
//! Prompts go by stdin, since an argument cannot hold a long one. A client's session files are read
//! to learn whether a session exists, and never written.

mod claude;
mod codex;
mod first_turn;
mod setup;

use std::{
    env, fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::process::Command;

use self::first_turn::Opening;
use crate::{
    error::{AgentError, At, Error, Result},
    os::{
        blocking, files, find_program,
        process::{self, Finished, Limits},
        quote,
    },
    text,
};

pub use self::{
    first_turn::{OpenIn, Opened},
    setup::{Change, ClientApp, Setup},
};

/// The time that one turn may take, unless `HNODE_AGENT_TIMEOUT` gives other seconds.
const TURN_TIME: Duration = Duration::from_secs(600);
/// Codex's event stream repeats the output of every command that the agent ran.
const TURN_OUTPUT: usize = 64 << 20;

/// Variables that a client sets for the commands that its agent runs.
const MARKERS: [&str; 6] = [
    "CLAUDECODE",
    "CLAUDE_CODE_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_SESSION_ID",
    "GEMINI_CLI",
    "AI_AGENT",
];

/// An agent client that hnode can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
}

/// A session that a person can go on with.
struct Turn {
    /// The client's id for the session.
    session: String,
    /// The shell command that resumes it, with the right to write.
    resume: String,
    /// What the agent said in its first turn. Empty when an earlier session was reused.
    reply: String,
}

/// Where an opening turn works, and what it may see.
#[derive(Clone)]
struct Scope {
    dir: PathBuf,
    readable: PathBuf,
    hidden: Vec<PathBuf>,
}

/// Whether an agent client, rather than a person, seems to have started this process.
pub fn inside_client() -> bool {
    MARKERS.iter().any(|name| env::var_os(name).is_some_and(|value| !value.is_empty()))
}

impl Agent {
    pub(crate) const ALL: [Self; 2] = [Self::Claude, Self::Codex];

    /// The name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Agent::Claude => "claude",
            Agent::Codex => "codex",
        }
    }

    /// Whether the client's program is on `PATH`.
    fn installed(self) -> bool {
        find_program(self.name()).is_some()
    }

    /// Asks the model one question, with no shell, no files and no session left behind.
    ///
    /// With a `schema`, the answer is the text of a JSON value that follows it.
    pub async fn one_shot(
        self,
        system: &str,
        input: &str,
        schema: Option<Value>,
    ) -> Result<String> {
        // A prompt that starts with `/` would run as a slash command.
        let prompt = format!("The input follows.\n\n{input}");
        match self {
            Agent::Claude => claude::one_shot(system, &prompt, schema).await,
            Agent::Codex => codex::one_shot(system, &prompt, schema).await,
        }
    }

    /// Starts a session with one turn that can write nothing and can read `readable`. The agent
    /// cannot read `hidden`, even where that is inside its folder. If the client still has the
    /// previous session, that is reused and no turn runs.
    async fn open(
        self,
        opening: Opening,
        readable: &Path,
        hidden: PathBuf,
        prompt: &str,
    ) -> Result<Turn> {
        let (dir, readable) = (opening.dir.clone(), readable.to_owned());
        let previous = opening.previous.clone().filter(|id| is_session_id(id));
        let looked = blocking::run(move || {
            let scope = Scope {
                dir: dir.canonicalize().at(&dir)?,
                readable: readable.canonicalize().at(&readable)?,
                hidden: Vec::from_iter(hidden.canonicalize()),
            };
            Ok((scope, previous.as_ref().is_some_and(|id| self.has_session(id)), previous))
        });
        let (scope, is_kept, previous) = looked.await?;
        let (session, reply) = match (previous, self) {
            (Some(id), _) if is_kept => (id, String::new()),
            (previous, Agent::Claude) => {
                claude::open(scope.clone(), prompt, previous, &opening).await?
            }
            (_, Agent::Codex) => codex::open(&scope, prompt, &opening).await?,
        };
        blocking::run(move || match self.has_session(&session) {
            true => Ok(Turn { resume: self.resume(&scope.dir, &session), session, reply }),
            false => Err(self.failed("it ran the turn, but kept no session to resume")),
        })
        .await
    }

    /// The folder of the client's settings and sessions.
    pub(crate) fn home(self) -> PathBuf {
        let (variable, folder) = match self {
            Agent::Claude => ("CLAUDE_CONFIG_DIR", ".claude"),
            Agent::Codex => ("CODEX_HOME", ".codex"),
        };
        let set = env::var_os(variable).filter(|path| !path.is_empty());
        set.map_or_else(|| env::home_dir().unwrap_or_default().join(folder), PathBuf::from)
    }

    /// The client's program, or an error that says how to install it.
    pub(crate) fn program(self) -> Result<PathBuf> {
        find_program(self.name()).ok_or_else(|| {
            let package = match self {
                Agent::Claude => "@anthropic-ai/claude-code",
                Agent::Codex => "@openai/codex",
            };
            AgentError::Missing { agent: self.name(), package }.into()
        })
    }

    fn has_session(self, id: &str) -> bool {
        match self {
            Agent::Claude => claude::has_session(id),
            Agent::Codex => codex::has_session(id),
        }
    }

    fn resume(self, dir: &Path, session: &str) -> String {
        let command = match self {
            Agent::Claude => format!("claude --resume {session}"),
            // Without these flags the thread would stay read-only.
            Agent::Codex => format!("codex resume -s workspace-write -a on-request {session}"),
        };
        let here = env::current_dir().and_then(|here| here.canonicalize());
        if here.is_ok_and(|here| here == dir) {
            return command;
        }
        format!("cd {} && {command}", quote(dir.display()))
    }

    fn command(self, dir: &Path) -> Result<Command> {
        let mut command = Command::new(self.program()?);
        command.current_dir(dir);
        // The new session must not take itself for part of the one that called us.
        for name in MARKERS {
            command.env_remove(name);
        }
        Ok(command)
    }

    /// Runs the client to its end. The exit status is left for the caller to explain.
    async fn run(
        self,
        command: Command,
        prompt: &str,
        watch: impl FnMut(&[u8]),
    ) -> Result<Finished> {
        let limits = Limits { time: turn_time()?, output: TURN_OUTPUT };
        let done = process::run_watched(command, prompt.as_bytes(), limits, watch).await?;
        if done.status.is_none() {
            return Err(AgentError::TimedOut {
                agent: self.name(),
                seconds: limits.time.as_secs(),
            }
            .into());
        }
        if done.stdout.cut {
            return Err(self.failed("it printed more than 64 MiB"));
        }
        Ok(done)
    }

    /// The error for a run that gave no answer and no reason on stdout.
    fn failed_silently(self, done: &Finished) -> Error {
        let stderr = done.stderr.text();
        let lines = || stderr.lines().filter(|line| !line.trim().is_empty());
        let reason = lines().find(|line| line.to_lowercase().starts_with("error"));
        self.failed(reason.or_else(|| lines().next_back()).unwrap_or("it gave no answer"))
    }

    fn failed(self, reason: &str) -> Error {
        let reason: String =
            text::terminal(reason.trim()).replace('\n', " ").chars().take(400).collect();
        let login = match self {
            Agent::Claude => "claude auth status",
            Agent::Codex => "codex login status",
        };
        AgentError::Failed { agent: self.name(), reason, login }.into()
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

fn turn_time() -> Result<Duration> {
    let Ok(seconds) = env::var("HNODE_AGENT_TIMEOUT") else { return Ok(TURN_TIME) };
    Ok(Duration::from_secs(seconds.trim().parse().map_err(|_| AgentError::BadTimeout)?))
}

/// Both clients use UUIDs. The id goes into a path and a shell command, so nothing else will do.
fn is_session_id(id: &str) -> bool {
    id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// A private folder for one run: files for the client's flags, beside an empty working directory.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Result<Scratch> {
        let scratch = Scratch(files::temporary_folder()?);
        std::fs::create_dir(scratch.empty()).at(scratch.empty())?;
        Ok(scratch)
    }

    fn empty(&self) -> PathBuf {
        self.0.path().join("empty")
    }

    fn file(&self, name: &str, content: &Value) -> Result<PathBuf> {
        let path = self.0.path().join(name);
        std::fs::write(&path, content.to_string()).at(&path)?;
        Ok(path)
    }
}
