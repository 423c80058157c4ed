//! Nodes and relays as processes, each with a cleared environment in a scratch folder.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU8, Ordering},
    },
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::system;

/// Only a failing test ever waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A scratch folder for one test.
#[derive(Clone)]
pub struct World(Arc<TempDir>);

/// One person's machine: a home folder with a node in it.
#[derive(Clone)]
pub struct Peer {
    /// `HOME`, and the working directory.
    pub dir: PathBuf,
    /// `HNODE_HOME`.
    pub home: PathBuf,
    pub address: String,
    /// Added to the cleared environment.
    pub env: Vec<(String, String)>,
    _world: World,
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A server, which is killed when this is dropped.
pub struct Running {
    pub child: Child,
    /// The line that it printed when it was ready.
    pub ready: Value,
}

/// A relay that can be stopped, and started again at the same address.
pub struct Relay {
    pub host: String,
    pub join: String,
    pub data: PathBuf,
    pub process: Option<Running>,
    pub machine: Peer,
    flags: Vec<String>,
}

/// The binary under test: `HNODE_BIN`, or else the one that Cargo has built for this run.
static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(chosen) = std::env::var_os("HNODE_BIN") {
        return chosen.into();
    }
    // The program goes by its file's name, in its help and in the hooks that it installs.
    system::named(env!("CARGO_BIN_EXE_hnode-under-test"), "hnode")
});

/// A file of this repository.
pub fn repository(path: &str) -> PathBuf {
    std::path::absolute(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)).unwrap()
}

/// `HOST:0` for a server that will be restarted. On Linux it gets a loopback address of its own,
/// so that no other test's socket can take its port while it is down.
pub fn loopback() -> String {
    static NEXT: AtomicU8 = AtomicU8::new(0);
    let [.., high, low] = std::process::id().to_be_bytes();
    let last = NEXT.fetch_add(1, Ordering::Relaxed) % 250 + 2;
    if cfg!(target_os = "linux") {
        format!("127.{high}.{low}.{last}:0")
    } else {
        "127.0.0.1:0".into()
    }
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub fn piped(mut command: Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// A JSON string as a `String`.
#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}")).into()
}

/// Every file under `folder`.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Whether any file under `folder` holds `needle`.
pub fn holds(folder: &Path, needle: &[u8]) -> bool {
    files_under(folder)
        .iter()
        .any(|path| memchr::memmem::find(&fs::read(path).unwrap_or_default(), needle).is_some())
}

impl World {
    pub fn new() -> Self {
        Self(Arc::new(tempfile::tempdir().unwrap()))
    }

    /// A home folder with no identity yet.
    pub fn machine(&self, name: &str) -> Peer {
        let dir = hnode_sessions::real_path(self.0.path()).unwrap().join(name);
        fs::create_dir_all(&dir).unwrap();
        Peer {
            home: dir.join("node"),
            dir,
            address: String::new(),
            env: Vec::new(),
            _world: self.clone(),
        }
    }

    /// A node with an identity, and nothing else.
    pub fn peer(&self, name: &str) -> Peer {
        // Windows allows neither in a folder's name.
        let machine = self.machine(&name.replace(['<', '>'], ""));
        Peer { address: text(&machine.ok(&["init", "--name", name])["address"]), ..machine }
    }

    /// A node with a mailbox at `relay`.
    pub fn member(&self, name: &str, relay: &Relay) -> Peer {
        let peer = self.peer(name);
        peer.ok(&["relay", "use", &relay.join]);
        peer
    }

    /// A relay, and two members who are each other's contacts, saved as `a` and `b`.
    pub fn pair(&self) -> (Relay, Peer, Peer) {
        let relay = self.relay("relay", &[]);
        let (a, b) = (self.member("a", &relay), self.member("b", &relay));
        a.befriend("b", &b);
        b.befriend("a", &a);
        (relay, a, b)
    }

    pub fn relay(&self, name: &str, flags: &[&str]) -> Relay {
        let machine = self.machine(name);
        let (data, flags) =
            (machine.dir.join("data"), flags.iter().map(ToString::to_string).collect());
        let mut relay =
            Relay { host: loopback(), join: String::new(), data, process: None, machine, flags };
        relay.start();
        relay
    }
}

impl Peer {
    pub fn with_env(&self, name: &str, value: impl ToString) -> Self {
        let mut peer = self.clone();
        peer.env.push((name.into(), value.to_string()));
        peer
    }

    /// Any program, in this machine's environment. Its PATH holds `bin/` and git, and no agent client.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let moved = self.env.iter().rfind(|(name, _)| name == "HOME");
        system::log_in(command.env_clear(), moved.map_or(&self.dir, |(_, home)| home.as_ref()));
        command
            .env("HNODE_HOME", &self.home)
            .env("PATH", system::search_path(self.dir.join("bin")));
        command.envs(self.env.iter().cloned()).current_dir(&self.dir).stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&*BINARY);
        command.args(arguments);
        command
    }

    /// Runs a command as typed.
    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.run_with(arguments, b"")
    }

    pub fn run_with(&self, arguments: &[&str], stdin: &[u8]) -> Ran {
        let mut child = self.spawn(arguments);
        // A command that refuses early closes the pipe.
        let _ = child.stdin.take().unwrap().write_all(stdin);
        Ran::of(child)
    }

    /// Starts a command with all three pipes. [`Ran::of`] waits for it.
    pub fn spawn(&self, arguments: &[&str]) -> Child {
        piped(self.command(arguments))
    }

    /// Runs a command with `--json`, and requires this exit status.
    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &[&str]) -> Value {
        let ran = self.run(&[&["--json"], arguments].concat());
        assert_eq!(ran.code, code, "{arguments:?}: {ran:?}");
        ran.json()
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Value {
        self.exits(0, arguments)
    }

    /// Requires a refusal with this `error.code`.
    #[track_caller]
    pub fn fails(&self, code: &str, arguments: &[&str]) -> Value {
        let json = self.exits(1, arguments);
        assert_eq!(json["error"]["code"], code, "{arguments:?}: {json}");
        json
    }

    /// Starts a server, and waits until it is ready. Its stderr goes to `server.log`.
    #[track_caller]
    pub fn start(&self, arguments: &[&str]) -> Running {
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(self.dir.join("server.log"))
            .unwrap();
        let mut child = self
            .command(&[&["--json"], arguments].concat())
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let running = Running { child, ready: serde_json::from_str(&line).unwrap_or(Value::Null) };
        assert!(
            running.ready.is_object() && running.ready["error"].is_null(),
            "{arguments:?}: {line}"
        );
        running
    }

    pub fn serve(&self, flags: &[&str]) -> Running {
        self.start(&[&["serve", "--listen", &loopback()], flags].concat())
    }

    /// A path under `HOME`, as this system spells it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name).components().collect()
    }

    /// Writes a file under `HOME`, and returns its path.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().into()
    }

    /// Puts a shell script on this machine's PATH, or on Windows a [batch file](system::batch).
    pub fn script(&self, name: &str, body: &str) -> String {
        if cfg!(windows) {
            return self.write(&format!("bin/{name}.cmd"), system::batch(body));
        }
        // Written by another process: a file that any thread here has open for writing cannot be run.
        let (source, path) = (
            self.write("script.txt", format!("#!/bin/sh\n{body}\n")),
            self.dir.join("bin").join(name),
        );
        assert!(
            self.program("sh")
                .args(["-c", "cat \"$0\" > \"$1\"", &source])
                .arg(&path)
                .status()
                .unwrap()
                .success()
        );
        system::set_mode(&path, 0o755);
        path.to_str().unwrap().into()
    }

    /// `address@relay`, or the bare address.
    pub fn reach(&self) -> String {
        self.ok(&["id"])["reach"].as_str().unwrap_or(&self.address).into()
    }

    /// Saves `other` as `name`, and makes it a contact.
    pub fn befriend(&self, name: &str, other: &Peer) {
        self.ok(&["contact", name, &other.reach()]);
        self.ok(&["trust", "add", name]);
    }

    /// Previews a handoff of some notes, and returns the draft's id.
    #[track_caller]
    pub fn draft(&self, to: &str, task: &str, flags: &[&str]) -> String {
        let notes = self.write("notes.md", "The tests pass on the branch.\n");
        text(&self.ok(&[&["send", to, task, "--from-file", &notes], flags].concat())["draft"])
    }

    /// Drafts, approves and sends, and returns the handoff's id.
    #[track_caller]
    pub fn send(&self, to: &str, task: &str) -> String {
        text(&self.ok(&["send", to, "--draft", &self.draft(to, task, &[]), "--yes"])["id"])
    }

    /// The tasks in the inbox, newest first.
    #[track_caller]
    pub fn inbox(&self) -> Vec<String> {
        self.ok(&["inbox", "--limit", "0"])["handoffs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| text(&item["task"]))
            .collect()
    }

    #[track_caller]
    pub fn delivery(&self, id: &str) -> String {
        text(&self.ok(&["status", id])["delivery"])
    }

    /// The node's database, for looking at it without a command that would sync.
    pub fn database(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.home.join("node.db")).unwrap();
        database.busy_timeout(PATIENCE).unwrap();
        database
    }

    pub fn count(&self, rows: &str) -> usize {
        self.database()
            .query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0))
            .unwrap()
    }
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not one JSON object: {self:?}"))
    }
}

impl Running {
    /// Where a serving node listens.
    pub fn listen(&self) -> String {
        text(&self.ready["listen"])
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Relay {
    /// `kill -9`.
    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn start(&mut self) {
        self.stop();
        let mut arguments =
            vec!["relay", "serve", "--data", self.data.to_str().unwrap(), "--listen", &self.host];
        arguments.extend(self.flags.iter().map(String::as_str));
        let process = self.machine.start(&arguments);
        self.host = text(process.ready.get("listen").unwrap_or(&process.ready["relay"]));
        self.join = text(&process.ready["join"]);
        self.process = Some(process);
    }
}
