"""Measures a relay, beside NATS JetStream and bare SQLite on the same disk.

    tests/bench/run relay      # builds what it needs; after that, also:
    python3 tests/bench/relay.py [--quick] [deposits] [mailboxes] [connections]

NATS_SERVER names a nats-server of 2.10 or later; without it, Debian's is unpacked into
target/nats. `connections` needs Linux, and 10,100 file descriptors.
"""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measure import EXAMPLES, HERE, Machine, Server, ratios, report, scratch

LOAD = EXAMPLES / "relay_load"
#: With --quick, every count is divided by this.
SHRINK = 10 if "--quick" in sys.argv else 1
ROUNDS = 5 if SHRINK == 1 else 3
DEPOSITS = 12_800 // SHRINK
#: A JetStream stream syncs its messages one by one, and several streams do so side by side.
STREAMS = 1, 4, 8, 16, 64
#: Stable Debian's nats-server may be too old for `sync_interval`.
DEBIAN = "http://deb.debian.org/debian sid main"


@dataclass
class Relay:
    machine: Machine
    server: Server
    members: int

    def load(self, mode: str, *numbers: int) -> str:
        return self.machine.run(LOAD, mode, self.server.ready["join"], *numbers).printed

    def rate(self, flying: int, count: int) -> float:
        return float(self.load("deposit", self.members, flying, count))

    def disk(self) -> int:
        return (self.machine.home / "relay/relay.db").stat().st_size

    def processor_seconds(self) -> float:
        fields = Path(f"/proc/{self.server.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def relay(members: int) -> Iterator[Relay]:
    with scratch() as folder:
        (folder / "relay").mkdir()
        (folder / "relay/relay.toml").write_text("limits.source_connections = 20_000\n")
        with (machine := Machine(folder)).relay() as server:
            running = Relay(machine, server, members)
            running.load("members", members)
            yield running


def nats_server() -> Path:
    """Downloads the package with an apt state of its own, so that nothing is installed."""
    if named := os.environ.get("NATS_SERVER"):
        return Path(named).resolve()
    folder = HERE.parents[1] / "target/nats"
    if not (program := folder / "usr/sbin/nats-server").exists():
        with scratch() as state:
            keys = "/usr/share/keyrings/debian-archive-keyring.gpg"
            (state / "sid.list").write_text(f"deb [signed-by={keys}] {DEBIAN}\n")
            (state / "lists").mkdir()
            apt = ["apt-get", "-qq", "-oAcquire::Languages=none", "-oAPT::Sandbox::User=root"]
            apt += [f"-oDir::Etc::SourceParts={state}", "-oDir::Etc::SourceList=/dev/null"]
            apt += [f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}"]
            subprocess.run([*apt, "update"], check=True)
            subprocess.run([*apt, "download", "nats-server"], cwd=state, check=True)
            folder.mkdir(parents=True, exist_ok=True)
            subprocess.run(["dpkg", "-x", next(state.glob("*.deb")), folder], check=True)
    return program


def jetstream(program: Path, streams: int, flying: int, count: int) -> float:
    with scratch() as folder:
        machine, settings = Machine(folder), folder / "nats.conf"
        settings.write_text(f'jetstream {{ store_dir: "{folder}", sync_interval: always }}\n')
        argv = [program, "-c", settings, "-a", "127.0.0.1", "-p", "-1", "--ports_file_dir", folder]
        with subprocess.Popen(
            [*map(str, argv)], env=machine.env, stderr=subprocess.DEVNULL
        ) as nats:
            try:
                while not (ports := "".join(path.read_text() for path in folder.glob("*.ports"))):
                    assert nats.poll() is None, f"{program} did not start; is it 2.10 or later?"
                    time.sleep(0.1)
                host = json.loads(ports)["nats"][0].removeprefix("nats://")
                return float(machine.run(LOAD, "nats", host, streams, flying, count).printed)
            finally:
                nats.kill()


def deposits() -> None:
    program = nats_server()
    subprocess.run([program, "--version"], check=True)
    for flying, count, share, times in (64, DEPOSITS, 0.7, 5), (1, 2_000 // SHRINK, None, 1.2):
        ours, bare = [], []
        nats: dict[int, list[float]] = {streams: [] for streams in STREAMS if streams <= flying}
        for _ in range(ROUNDS):
            with relay(100) as it:
                ours.append(it.rate(flying, count))
                bare.append(float(it.machine.run(LOAD, "sqlite", "bare", flying, count).printed))
            for streams, rates in nats.items():
                rates.append(jetstream(program, streams, flying, count))
        what = f"4 KiB deposits, {flying} in flight"
        report(f"{what}, a second, the relay", ours)
        report(f"{what}, a second, bare SQLite", bare)
        for streams, rates in nats.items():
            report(f"{what}, a second, JetStream, streams: {streams}", rates)
        report(f"{what}, share of bare SQLite", ratios(ours, bare), at_least=share)
        report(f"{what}, times JetStream with one stream", ratios(ours, nats[1]))
        best = [max(rates) for rates in zip(*nats.values(), strict=True)]
        report(f"{what}, times JetStream at its best", ratios(ours, best), at_least=times)


def mailboxes() -> None:
    many = 100_000 // SHRINK
    with relay(100) as small, relay(many) as large:
        empty, started = large.disk(), large.processor_seconds()
        rounds = [(large.rate(64, DEPOSITS), small.rate(64, DEPOSITS)) for _ in range(ROUNDS)]
        made = ROUNDS * DEPOSITS
        busy = large.processor_seconds() - started
        report("disk for a mailbox with 21 passes, bytes", [empty / many])
        report("disk for a 4 KiB envelope, bytes", [(large.disk() - empty) / made])
        report("processor for a deposit, microseconds", [busy * 1e6 / made])
    what = f"deposits with {many:,} mailboxes, share of the rate with 100"
    report(what, [ours / theirs for ours, theirs in rounds], at_least=0.7)


def connections() -> None:
    # Long enough for every node to renew its wait once.
    count, rest = 10_000 // SHRINK, 25 / SHRINK
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with relay(1) as it:
        before = it.server.mebibytes("VmRSS")
        with it.machine.serving(LOAD, "connect", it.server.ready["join"], count):
            started = it.processor_seconds()
            time.sleep(rest)
            busy, after = it.processor_seconds() - started, it.server.mebibytes("VmRSS")
            assert len(list(Path(f"/proc/{it.server.pid}/fd").iterdir())) > count
    report(f"{count:,} waiting nodes, KiB each", [(after - before) * 1024 / count], at_most=80)
    report(f"{count:,} waiting nodes, share of one core", [busy / rest])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (deposits, mailboxes, connections)}
    for name in [word for word in sys.argv[1:] if word != "--quick"] or parts:
        parts[name]()
