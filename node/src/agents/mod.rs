//! Starting the user's own agent clients, with the flags that really restrict them.
//!
//! Prompts go by stdin, since an argument cannot hold a long one. A client's session files are read
//! to learn whether a session exists, and never written.

mod claude;
mod codex;
pub(crate) mod process;
pub(crate) mod setup;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::process::Command;

use self::process::{Finished, Limits};
use crate::error::{At, Error, Result};
use crate::text;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
}

/// A session that a person can go on with.
#[derive(Clone, Debug, Serialize)]
pub struct Opened {
    /// The client's id for the session.
    pub session: String,
    /// The shell command that resumes it, with the right to write.
    pub resume: String,
    /// What the agent said in its first turn. Empty when an earlier session was reused.
    pub reply: String,
}

/// Where an opening turn works, and what it may see.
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
    /// Whether the client's program is on `PATH`.
    pub fn installed(self) -> bool {
        find_program(&self.to_string()).is_some()
    }

    /// Asks the model one question, with no shell, no files and no session left behind.
    ///
    /// With a `schema`, the answer is the text of a JSON value that follows it.
    pub async fn one_shot(
        self,
        system: &str,
        input: &str,
        schema: Option<&Value>,
    ) -> Result<String> {
        let scratch = Scratch::new()?;
        // A prompt that starts with `/` would run as a slash command.
        let prompt = format!("The input follows.\n\n{input}");
        match self {
            Agent::Claude => claude::one_shot(&scratch, system, &prompt, schema).await,
            Agent::Codex => codex::one_shot(&scratch, system, &prompt, schema).await,
        }
    }

    /// Starts a session in `dir` with one turn that can write nothing and can read `readable`.
    /// The agent cannot read `hidden`, even where that is inside `dir`.
    ///
    /// `remember` gets the session's id as soon as it is known. Pass that id as `previous` next
    /// time: if the client has the session, it is reused and no turn runs. The client interprets
    /// `prompt`, so it must hold no one else's words.
    pub async fn open(
        self,
        dir: &Path,
        readable: &Path,
        hidden: &[PathBuf],
        prompt: &str,
        previous: Option<&str>,
        remember: impl FnMut(&str) -> Result<()>,
    ) -> Result<Opened> {
        let scope = Scope {
            dir: dir.canonicalize().at(dir)?,
            readable: readable.canonicalize().at(readable)?,
            hidden: hidden.iter().filter_map(|path| path.canonicalize().ok()).collect(),
        };
        let previous = previous.filter(|id| is_session_id(id));
        let (session, reply) = match (previous.filter(|id| self.has_session(id)), self) {
            (Some(id), _) => (id.to_owned(), String::new()),
            (None, Agent::Claude) => claude::open(&scope, prompt, previous, remember).await?,
            (None, Agent::Codex) => codex::open(&scope, prompt, remember).await?,
        };
        if !self.has_session(&session) {
            return Err(self.failed("it ran the turn, but kept no session to resume"));
        }
        Ok(Opened { resume: self.resume(&scope.dir, &session), session, reply })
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
        find_program(&self.to_string()).ok_or_else(|| {
            let package = match self {
                Agent::Claude => "@anthropic-ai/claude-code",
                Agent::Codex => "@openai/codex",
            };
            Error::new("agent_missing", format!("`{self}` is not on PATH"))
                .next(format!("npm install -g {package}"))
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
        format!("cd {} && {command}", text::quote(dir.display()))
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
        watch: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Finished> {
        let limits = Limits { time: turn_time()?, output: TURN_OUTPUT };
        let done = process::run_watched(command, prompt.as_bytes(), limits, watch).await?;
        if done.status.is_none() {
            let seconds = limits.time.as_secs();
            let message = format!(
                "`{self}` did not finish in {seconds} s; HNODE_AGENT_TIMEOUT sets that limit"
            );
            return Err(Error::new("agent_timeout", message));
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
        let check = match self {
            Agent::Claude => "claude auth status",
            Agent::Codex => "codex login status",
        };
        Error::new("agent_failed", format!("`{self}` failed: {reason}")).next(check)
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Agent::Claude => "claude",
            Agent::Codex => "codex",
        })
    }
}

/// The absolute path of the program that a shell would run for `name`.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    // A relative entry would let the current folder supply the program.
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    folders.map(|folder| folder.join(&file)).find(|path| is_program(path))
}

/// This program, by its name on PATH if it has one: that outlives an upgrade, unlike its target.
pub(crate) fn own_program() -> Result<PathBuf> {
    let running = env::current_exe()?;
    let same = |path: &PathBuf| path.canonicalize().ok() == running.canonicalize().ok();
    Ok(find_program("hnode").filter(same).unwrap_or(running))
}

pub(crate) fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    if rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_err() {
        return false;
    }
    path.is_file()
}

fn turn_time() -> Result<Duration> {
    let Ok(seconds) = env::var("HNODE_AGENT_TIMEOUT") else { return Ok(TURN_TIME) };
    let bad = |_| Error::new("bad_setting", "HNODE_AGENT_TIMEOUT must be a number of seconds");
    seconds.trim().parse().map(Duration::from_secs).map_err(bad)
}

/// Both clients use UUIDs. The id goes into a path and a shell command, so nothing else will do.
fn is_session_id(id: &str) -> bool {
    id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A private folder for one run: files for the client's flags, beside an empty working directory.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Result<Scratch> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let scratch = Scratch(builder.prefix("hnode-").tempdir().at(env::temp_dir())?);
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
