//! Starting the user's own agent clients, with the flags that really restrict them.
//!
//! Prompts go by stdin, since an argument cannot hold a long one. A client's session files are read
//! to learn whether a session exists, and never written.

mod answering;
mod claude;
mod codex;
mod copilot;
mod first_turn;
mod gemini;
mod setup;
mod stand_in;

use std::{
    env, fmt,
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    time::Duration,
};

use hnode_sessions::real_path;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::process::Command;

use self::first_turn::Opening;
pub(crate) use self::{
    answering::{Answering, Memory},
    first_turn::openings,
    setup::PROGRAM_FOLDER,
};
use crate::{
    error::{AgentError, At, Error, Result},
    os::{
        SHELL, blocking, command, files, find_program,
        process::{self, Finished, Limits},
        prose_for, text_file,
    },
    text,
};

pub use self::{
    first_turn::{OpenIn, Opened},
    setup::{Applied, Change, ClientApp, Installed, Program, Setup, is_unasked_plugin_tool},
};

/// The time that one turn may take, unless `HNODE_AGENT_TIMEOUT` gives other seconds.
const TURN_TIME: Duration = Duration::from_secs(600);
/// Codex's event stream repeats the output of every command that the agent ran.
const TURN_OUTPUT: usize = 64 << 20;
/// More than any settings file holds.
const MAX_SETTINGS: u64 = 16 << 20;
/// What an error quotes of a client's own words, which may be a whole page from a proxy.
const REASON_CHARS: usize = 400;

/// A prompt that starts with `/` would run as a slash command.
const INPUT_FOLLOWS: &str = "The input follows.\n\n";

/// Variables that a client sets for the commands that its agent runs.
const MARKERS: [&str; 9] = [
    "CLAUDECODE",
    "CLAUDE_CODE_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_SESSION_ID",
    "GEMINI_CLI",
    "COPILOT_AGENT_SESSION_ID",
    "CURSOR_AGENT",
    "OPENCODE",
    "AI_AGENT",
];

/// An agent client in which hnode can start a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Client {
    Claude,
    Codex,
    Gemini,
    Copilot,
}

/// A client that can also answer a question with no tools, as the writer and a responder must.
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
        Client::from(self).name()
    }

    /// Its program, or an error that says how to install it.
    pub(crate) fn program(self) -> Result<PathBuf> {
        Client::from(self).program()
    }

    /// Asks the model one question, with no shell, no files and no session left behind.
    ///
    /// With a `schema`, the answer is the text of a JSON value that follows it.
    pub(crate) async fn one_shot(
        self,
        system: &str,
        input: &str,
        schema: Option<Value>,
    ) -> Result<String> {
        let prompt = format!("{INPUT_FOLLOWS}{input}");
        let system = &prose_for(&self.program()?, system);
        match self {
            Agent::Claude => claude::one_shot(system, &prompt, schema).await,
            Agent::Codex => codex::one_shot(system, &prompt, schema).await,
        }
    }
}

impl From<Agent> for Client {
    fn from(agent: Agent) -> Self {
        match agent {
            Agent::Claude => Self::Claude,
            Agent::Codex => Self::Codex,
        }
    }
}

impl Client {
    const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Copilot];

    /// The name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
        }
    }

    /// The npm package that installs it.
    fn package(self) -> &'static str {
        match self {
            Self::Claude => "@anthropic-ai/claude-code",
            Self::Codex => "@openai/codex",
            Self::Gemini => "@google/gemini-cli",
            Self::Copilot => "@github/copilot",
        }
    }

    /// Whether the client's program is on `PATH`.
    fn installed(self) -> bool {
        find_program(self.name()).is_some()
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
                dir: real_path(&dir).at(&dir)?,
                readable: real_path(&readable).at(&readable)?,
                hidden: Vec::from_iter(real_path(hidden)),
            };
            let is_kept = previous.as_ref().is_some_and(|id| self.has_session(id, &scope.dir));
            Ok((scope, is_kept, previous))
        });
        let (scope, is_kept, previous) = looked.await?;
        let (session, reply) = match (previous, self) {
            (Some(id), _) if is_kept => (id, String::new()),
            (previous, Self::Claude) => {
                claude::open(scope.clone(), prompt, previous, &opening).await?
            }
            (_, Self::Codex) => codex::open(&scope, prompt, &opening).await?,
            (previous, Self::Gemini) => {
                gemini::open(scope.clone(), prompt, previous, &opening).await?
            }
            (previous, Self::Copilot) => {
                copilot::open(scope.clone(), prompt, previous, &opening).await?
            }
        };
        blocking::run(move || match self.has_session(&session, &scope.dir) {
            true => Ok(Turn { resume: self.resume(&scope.dir, &session), session, reply }),
            false => Err(self.failed("it ran the turn, but kept no session to resume")),
        })
        .await
    }

    /// The folder of the client's settings and sessions.
    fn home(self) -> PathBuf {
        let set = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let user = env::home_dir().unwrap_or_default();
        match self {
            Self::Claude => set("CLAUDE_CONFIG_DIR").unwrap_or(user.join(".claude")),
            Self::Codex => set("CODEX_HOME").unwrap_or(user.join(".codex")),
            Self::Gemini => set("GEMINI_CLI_HOME").unwrap_or(user).join(".gemini"),
            Self::Copilot => set("COPILOT_HOME").unwrap_or(user.join(".copilot")),
        }
    }

    /// The client's program, or an error that says how to install it.
    fn program(self) -> Result<PathBuf> {
        find_program(self.name()).ok_or_else(|| {
            AgentError::Missing { agent: self.name(), package: self.package() }.into()
        })
    }

    /// Whether the session `id` can be resumed from `dir`.
    fn has_session(self, id: &str, dir: &Path) -> bool {
        match self {
            Self::Claude => claude::has_session(id),
            Self::Codex => codex::has_session(id),
            Self::Gemini => gemini::has_session(id, dir),
            Self::Copilot => copilot::has_session(id),
        }
    }

    fn resume(self, dir: &Path, session: &str) -> String {
        let command = match self {
            Self::Claude => format!("claude --resume {session}"),
            // Without these flags the thread would stay read-only.
            Self::Codex => format!("codex resume -s workspace-write -a on-request {session}"),
            Self::Gemini => format!("gemini --resume {session}"),
            Self::Copilot => format!("copilot --resume={session}"),
        };
        let here = env::current_dir().and_then(real_path);
        if here.is_ok_and(|here| here == dir) {
            return command;
        }
        SHELL.in_folder(dir.display(), &command)
    }

    fn command(self, dir: &Path) -> Result<Command> {
        let mut command = Command::from(command(self.program()?));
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
            text::terminal(reason.trim()).replace('\n', " ").chars().take(REASON_CHARS).collect();
        let login = match self {
            Self::Claude => "claude auth status",
            Self::Codex => "codex login status",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot login",
        };
        AgentError::Failed { agent: self.name(), reason, login }.into()
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Client::from(*self).fmt(f)
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

fn turn_time() -> Result<Duration> {
    let Ok(seconds) = env::var("HNODE_AGENT_TIMEOUT") else { return Ok(TURN_TIME) };
    Ok(Duration::from_secs(seconds.trim().parse().map_err(|_| AgentError::BadTimeout)?))
}

/// All these clients use UUIDs. The id goes into a path and a shell command, so nothing else will do.
fn is_session_id(id: &str) -> bool {
    id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// A version 4 UUID (RFC 9562).
fn new_uuid() -> String {
    let mut bytes = hnode_keys::random::<16>();
    bytes[6] = bytes[6] & 0x0f | 0x40;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-")
}

/// One of the user's settings files; empty if it cannot be read.
fn read_settings(path: &Path) -> String {
    text_file::read(path, MAX_SETTINGS).unwrap_or_default()
}

/// The lines of a client's output that are JSON.
fn rows(text: impl BufRead) -> impl Iterator<Item = Value> {
    let lines = text.split(b'\n').map_while(std::io::Result::ok);
    lines.filter_map(|line| serde_json::from_slice(&line).ok())
}

/// The rows of a session file; none if it cannot be read.
fn file_rows(path: &Path) -> impl Iterator<Item = Value> + use<> {
    File::open(path).into_iter().map(BufReader::new).flat_map(rows)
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
