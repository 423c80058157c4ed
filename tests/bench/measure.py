"""What the benchmarks share: scratch machines, timed commands, and the line that a target gets."""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
HNODE = Path(os.environ.get("HNODE_BIN", HERE / "../../target/release/hnode")).resolve()
EXAMPLES = HNODE.parent / "examples"
CACHES = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
#: Where `tests/interop/run install` puts ConnectOnion's `co` and its `python`.
PEER_BIN = Path(os.environ.get("HNODE_INTEROP_CACHE", CACHES / "hnode-interop")) / "venv/bin"


@dataclass
class Run:
    """A finished command."""

    seconds: float
    mebibytes: float
    #: Only the start: a child's peak memory counts from this process's, which must stay small.
    printed: str


@dataclass
class Server:
    pid: int
    #: The JSON line that it printed when it was ready.
    ready: Any

    def mebibytes(self, field: str = "VmHWM") -> float:
        """Its peak memory, or with `VmRSS` its present one. Needs Linux."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024


class Machine:
    """A scratch home, whose commands run with a cleared environment."""

    def __init__(self, home: Path) -> None:
        home.mkdir(parents=True, exist_ok=True)
        self.home = self.cwd = home
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "HNODE_HOME": str(home / "node")}

    def run(self, *argv: object, stdin: str = "") -> Run:
        with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as printed:
            given.write(stdin)
            given.seek(0)
            with tempfile.TemporaryFile("w+") as errors:
                start = time.perf_counter()
                child = self._start(argv, stdin=given, stdout=printed, stderr=errors)
                _, status, usage = os.wait4(child.pid, 0)
                seconds = time.perf_counter() - start
                child.returncode = os.waitstatus_to_exitcode(status)
                printed.seek(0)
                errors.seek(0)
                text = printed.read(1 << 20)
                if child.returncode:
                    sys.exit(f"{argv} failed:\n{text}\n{errors.read()}")
        return Run(seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1024), text)

    def hnode(self, *args: object) -> Any:
        return json.loads(self.run(HNODE, "--json", *args).printed)

    @contextmanager
    def serving(self, *argv: object) -> Iterator[Server]:
        """Runs a server that prints one line of JSON when it is ready."""
        pipe = subprocess.PIPE
        with self._start(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
            try:
                assert child.stdout
                yield Server(child.pid, json.loads(child.stdout.readline()))
            finally:
                child.kill()

    @contextmanager
    def relay(self, *flags: object) -> Iterator[Server]:
        where = ["--data", self.home / "relay", "--listen", "127.0.0.1:0"]
        with self.serving(HNODE, "--json", "relay", "serve", *where, *flags) as server:
            yield server

    def _start(self, argv: Sequence[object], **pipes: Any) -> subprocess.Popen[str]:
        words = [str(word) for word in argv]
        return subprocess.Popen(words, cwd=self.cwd, env=self.env, text=True, **pipes)


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder under TMPDIR, which must be on a real disk for a figure that counts fsyncs."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder).resolve()


def isolate() -> None:
    """Starts this script again where no network leads out: ConnectOnion has hosted defaults."""
    if [name for _, name in socket.if_nameindex()] != ["lo"] or "ISOLATED" not in os.environ:
        argv = ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv]
        os.execvpe(argv[0], argv, {**os.environ, "ISOLATED": "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """One ratio for each round."""
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def report(
    what: str, values: Sequence[float], at_most: float | None = None, at_least: float | None = None
) -> None:
    """Prints the median and the range of `values`, and how the median stands to its target."""
    median = statistics.median(values)
    line = f"{what}: {_figure(median)} ({_figure(min(values))} to {_figure(max(values))})"
    if at_most is not None:
        line += f"; at most {_figure(at_most)}: {'met' if median <= at_most else 'MISSED'}"
    if at_least is not None:
        line += f"; at least {_figure(at_least)}: {'met' if median >= at_least else 'MISSED'}"
    print(line, flush=True)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
