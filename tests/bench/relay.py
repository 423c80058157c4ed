"""Measures a relay, beside NATS JetStream and bare SQLite on the same disk.

    cargo build --release --workspace --bins --examples
    HNODE_BIN=target/release/hnode python3 tests/bench/relay.py [deposits] [mailboxes] [connections]

NATS_SERVER names a nats-server of 2.10 or later; without one, that comparison is left out.
TMPDIR must be on a real disk. The last part needs Linux, and 10,100 file descriptors.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

HNODE = Path(os.environ.get("HNODE_BIN", "target/release/hnode")).resolve()
LOAD = HNODE.parent / "examples/relay_load"
ROUNDS = 5
SETTINGS = "[limits]\nsource_connections = 20000\n"


@contextmanager
def running(*argv: object) -> Iterator[subprocess.Popen[str]]:
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    command = [str(word) for word in argv]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def relay(members: int) -> Iterator[tuple[str, int, Path]]:
    """A relay with this many members: its join string, process id and data folder."""
    with tempfile.TemporaryDirectory() as data:
        Path(data, "relay.toml").write_text(SETTINGS)
        serve = ["--json", "relay", "serve", "--data", data, "--listen", "127.0.0.1:0"]
        with running(HNODE, *serve) as process:
            assert process.stdout
            join = json.loads(process.stdout.readline())["join"]
            load("members", join, members)
            yield join, process.pid, Path(data)


@contextmanager
def nats(program: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as data:
        settings = Path(data, "nats.conf")
        settings.write_text(f'jetstream {{ store_dir: "{data}", sync_interval: always }}\n')
        flags = ["-a", "127.0.0.1", "-p", "-1", "--ports_file_dir", data]
        with running(program, "-c", settings, *flags) as process:
            while not (ports := [path.read_text() for path in Path(data).glob("*.ports")]):
                assert process.poll() is None, "nats-server did not start"
                time.sleep(0.1)
            yield json.loads(ports[0])["nats"][0].removeprefix("nats://")


def load(*arguments: object) -> float:
    done = subprocess.run([LOAD, *map(str, arguments)], stdout=subprocess.PIPE, check=True)
    return float(done.stdout or 0)


def report(what: str, ours: Sequence[float], theirs: Sequence[float], target: str) -> None:
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    middle = statistics.median
    print(
        f"{what}: {middle(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f});"
        f" {middle(ours):,.0f} and {middle(theirs):,.0f} a second; {target}"
    )


def deposits() -> None:
    program = shutil.which(os.environ.get("NATS_SERVER", "nats-server"))
    for flying, count, target in (64, 12_800, "target 4"), (1, 2_000, "target 1"):
        ours, bare, jetstream = [], [], []
        for _ in range(ROUNDS):
            with relay(100) as (join, _, data):
                ours.append(load("deposit", join, 100, flying, count))
                bare.append(load("sqlite", data / "bare.db", flying, count))
            if program:
                with nats(program) as host:
                    jetstream.append(load("nats", host, flying, count))
        report(f"{flying} in flight, relay / bare SQLite", ours, bare, "the ceiling is 1")
        if program:
            report(f"{flying} in flight, relay / JetStream", ours, jetstream, target)


def mailboxes() -> None:
    many = 100_000
    with relay(100) as (small, _, _), relay(many) as (large, _, data):
        if (data / "relay.db").exists():
            print(f"disk for each mailbox: {(data / 'relay.db').stat().st_size / many:,.0f} bytes")
        rates = [
            (load("deposit", large, many, 64, 12_800), load("deposit", small, 100, 64, 12_800))
            for _ in range(ROUNDS)
        ]
        ours, theirs = zip(*rates, strict=True)
        report("100,000 mailboxes / 100", ours, theirs, "target 0.7")


def usage(pid: int) -> tuple[int, float]:
    """Resident KiB, and seconds of processor time."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return int(fields[21]) * resource.getpagesize() // 1024, seconds


def connections() -> None:
    count, rest = 10_000, 25
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with relay(1) as (join, pid, _):
        before, _ = usage(pid)
        with running(LOAD, "connect", join, count) as nodes:
            assert nodes.stdout
            assert nodes.stdout.readline() == f"{count}\n"
            _, connected = usage(pid)
            # Long enough for every node to renew its wait once.
            time.sleep(rest)
            after, rested = usage(pid)
            assert len(list(Path(f"/proc/{pid}/fd").iterdir())) > count
    print(f"memory for each of {count:,} nodes: {(after - before) / count:.1f} KiB; target 80")
    print(f"processor while they wait: {(rested - connected) / rest:.1%} of one core")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (deposits, mailboxes, connections)}
    for name in sys.argv[1:] or parts:
        parts[name]()
