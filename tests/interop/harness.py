"""Real processes for the tests: people with a node and agent clients, and relays."""

from __future__ import annotations

import json
import os
import select
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from scripted_model import Json, Model

T = TypeVar("T")
Arg = str | Path

HNODE = os.environ.get("HNODE_BIN", "hnode")
CLIENTS = ["claude", "codex"]
#: Seconds to wait for anything. It is generous because only a failing test waits this long.
PATIENCE = 120


def eventually(probe: Callable[[], T | None]) -> T:
    """Returns the first true value that `probe` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return value


def shell_call(client: str, command: str) -> Json:
    """The scripted reply with which the model asks this client to run a shell command."""
    if client == "claude":
        return {"calls": [{"name": "Bash", "input": {"command": command}}]}
    return codex_call("exec_command", {"cmd": command})


def hnode_call(client: str, tool: str, **arguments: Any) -> Json:
    """The scripted reply with which the model calls a tool of hnode's MCP server."""
    name = f"mcp__hnode__{tool}"
    if client == "claude":
        return {"calls": [{"name": name, "input": arguments}]}
    return codex_call(name, arguments)


def codex_call(tool: str, argument: Json | str) -> Json:
    """Codex's default models call every tool from JavaScript."""
    script = f"text(await tools.{tool}({json.dumps(argument)}));"
    return {"calls": [{"name": "exec", "input": script}]}


def copilot_env(model: Model, shared: Path) -> dict[str, str]:
    """Has Copilot CLI use the scripted model, and unpack itself once, in the folder `shared`."""
    return {
        "COPILOT_PROVIDER_BASE_URL": model.url,
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_API_KEY": "dummy-key",
        "COPILOT_MODEL": "claude-sonnet-4.6",
        "XDG_CACHE_HOME": str(shared / "cache"),
    }


class Server:
    """A process that runs until the test ends."""

    def __init__(self, process: subprocess.Popen[str], log: Path) -> None:
        self.process = process
        self.log = log

    @cached_property
    def ready(self) -> Json:
        """Waits for the line of JSON that a server prints once it is ready."""
        assert self.process.stdout
        readable, _, _ = select.select([self.process.stdout], [], [], PATIENCE)
        line = self.process.stdout.readline() if readable else ""
        assert line, f"the server never became ready:\n{self.log.read_text()}"
        ready: Json = json.loads(line)
        assert "error" not in ready, ready
        return ready

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class Node:
    """One person: a home folder, a git project, a node, and clients that use the scripted model."""

    def __init__(self, root: Path, model: Model, cleanup: ExitStack) -> None:
        self.root = root
        self.home = root / "home"
        self.hnode_home = self.home / "hnode"
        self.project = self.home / "project"
        #: Goes before every command: `nsenter …` puts this person on another network.
        self.prefix: Sequence[str] = ()
        #: The hnode that this person has installed.
        self.binary = HNODE
        self._cleanup = cleanup
        self._servers = 0
        # Codex makes no helper binaries if its home is inside TMPDIR.
        tmp = root / "tmp"
        for folder in (tmp, self.project, self.home / ".claude", self.home / ".codex"):
            folder.mkdir(parents=True)
        self.env = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "HNODE_HOME": str(self.hnode_home),
            "TMPDIR": str(tmp),
            "XDG_RUNTIME_DIR": str(tmp),
            "CLAUDE_CODE_TMPDIR": str(tmp),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "MOCK_KEY": "dummy",
        }
        (self.home / ".codex/config.toml").write_text(
            'model_provider = "mock"\n'
            # Or Codex spends five seconds of each run on trying to send them.
            "analytics.enabled = false\n"
            "[model_providers.mock]\n"
            'name = "mock"\n'
            f'base_url = "{model.url}/v1"\n'
            'wire_api = "responses"\n'
            'env_key = "MOCK_KEY"\n'
        )
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.run("git", "init", "-q", "-b", "main")
        self.run("git", "commit", "-q", "--allow-empty", "-m", "Start")

    def run(
        self,
        *argv: Arg,
        stdin: str = "",
        status: int | None = 0,
        env: Mapping[str, str] | None = None,
        timeout: float = PATIENCE,
    ) -> subprocess.CompletedProcess[str]:
        """Runs any program in the project, and checks its exit status unless that is None."""
        done = subprocess.run(
            [*self.prefix, *argv],
            input=stdin,
            cwd=self.project,
            env={**self.env, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
        said = f"{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        assert status in (None, done.returncode), f"{argv} exited {done.returncode}:\n{said}"
        return done

    def hnode(self, *args: Arg, **options: Any) -> Json:
        """Runs `hnode --json ARGS` with the options of `run`, and returns what it printed."""
        printed: Json = json.loads(self.run(self.binary, "--json", *args, **options).stdout)
        return printed

    def spawn(self, *argv: Arg) -> Server:
        """Starts any program in the background."""
        self._servers += 1
        log = self.root / f"server-{self._servers}.log"
        with log.open("w") as stderr:
            process = subprocess.Popen(
                [*self.prefix, *argv],
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
                encoding="utf-8",
            )
        server = Server(process, log)
        # pytest shows this only for a test that failed.
        self._cleanup.callback(lambda: print(f"{argv}:\n{log.read_text(errors='replace')[-4000:]}"))
        self._cleanup.callback(server.stop)
        return server

    def start(self, *args: Arg) -> Server:
        """Starts `hnode --json ARGS` and waits until it is ready."""
        server = self.spawn(self.binary, "--json", *args)
        assert server.ready
        return server

    @property
    def address(self) -> str:
        return str(self.hnode("id")["address"])

    @property
    def reach(self) -> str:
        """The address with its relay."""
        return str(self.hnode("id")["reach"])

    def trust(self, other: Node) -> None:
        self.hnode("trust", "add", other.address)

    def send(self, who: str, task: str, *args: Arg) -> Json:
        """Drafts a handoff, approves it, and returns what the sending printed."""
        draft = self.hnode("send", who, task, *args)
        return self.hnode("send", who, "--draft", draft["draft"], "--yes")

    def ask(self, client: str, prompt: str, *flags: str) -> str:
        """Runs one turn of a client that may use the shell and edit, and returns the session id."""
        if client == "claude":
            argv = ["claude", "-p", "--output-format", "json", "--allowedTools", "Bash,Edit,Write"]
            return str(json.loads(self.run(*argv, *flags, stdin=prompt).stdout)["session_id"])
        argv = ["codex", "exec", "--json", "-s", "danger-full-access", *flags, "-"]
        return str(json.loads(self.run(*argv, stdin=prompt).stdout.splitlines()[0])["thread_id"])

    def sessions(self, client: str) -> list[Path]:
        """The transcripts that the client has written."""
        if client == "claude":
            return sorted(self.home.glob(".claude/projects/*/*.jsonl"))
        return sorted(self.home.glob(".codex/sessions/*/*/*/*.jsonl"))


class Relay:
    """`hnode relay serve`, run by `operator`."""

    def __init__(self, operator: Node, *args: Arg, listen: str = "127.0.0.1:0") -> None:
        self.data = operator.root / "relay"
        self.server = operator.start(
            "relay", "serve", "--data", self.data, "--listen", listen, *args
        )
        self.host = str(self.server.ready["relay"])
        self.join = str(self.server.ready["join"])


class Nodes:
    """Makes people: `nodes("alice")`, or `nodes("alice", relay)` for one with a mailbox."""

    def __init__(self, root: Path, model: Model, cleanup: ExitStack) -> None:
        self._root, self._model, self._cleanup = root, model, cleanup

    def __call__(self, name: str, relay: Relay | None = None, binary: str = HNODE) -> Node:
        node = Node(self._root / name, self._model, self._cleanup)
        node.binary = binary
        if relay:
            node.hnode("init", "--name", name)
            node.hnode("relay", "use", relay.join)
        return node

    def under(self, folder: str) -> Nodes:
        """Makes people of their own, who may have the same names."""
        return Nodes(self._root / folder, self._model, self._cleanup)
