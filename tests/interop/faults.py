"""A seeded fault run: real nodes hand tasks over while relays, nodes, links and disks fail.

The seed fixes who sends what and the order of the faults; the timing is the machine's.
"""

from __future__ import annotations

import json
import random
import resource
import shutil
import time
import urllib.request
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from fault_history import History
from fault_work import EXAMPLES, Victim, Work
from harness import HNODE, PATIENCE, Node, Nodes, eventually
from servers import Postgres, filled, free_port, small_disk

#: The disk is filled and the store wiped once in so many handoffs, which also bounds what the
#: witness has to remember.
ACT = 25_000
#: No more work is given while so many handoffs lack a receipt.
BACKLOG = 4000


@dataclass(frozen=True)
class Plan:
    seed: int
    handoffs: int
    #: Half are of relays, and half of nodes. The links are cut a fifth as often.
    kills: int
    #: One task in so many is an offer to the whole team.
    offer_every: int
    #: Three relays behind one address on a PostgreSQL with two standbys, and not one on SQLite.
    cluster: bool = False
    #: The first release's program, if nodes of it take part.
    old: str | None = None
    #: Makes the disk of a relay's folder.
    disk: Callable[[Node, Path], None] = small_disk


def ext4_disk(owner: Node, folder: Path) -> None:
    """Makes a folder on a small disk that is not in memory. This needs the real root."""
    script = 'mkdir "$1"; mkfs.ext4 -qm0 "$1.img" 384M; mount -o loop "$1.img" "$1"; chmod 700 "$1"'
    owner.run("bash", "-ec", script, "-", folder)


def metric(host: str, name: str) -> int:
    with urllib.request.urlopen(f"http://{host}/metrics", timeout=PATIENCE) as page:
        values = dict(line.split(" ", 1) for line in page.read().decode().splitlines())
    return int(values.get(f"hnode_relay_{name}", 0))


class Run:
    def __init__(self, nodes: Nodes, plan: Plan) -> None:
        self.plan, self.random, self.history = plan, random.Random(plan.seed), History()
        self.faults: Counter[str] = Counter()
        self.operator = nodes("operator")
        self.database = Postgres(self.operator, standbys=2) if plan.cluster else None
        self._start_relays()
        self.work = Work(nodes, self.join, self.history, plan.seed, plan.offer_every, plan.old)
        self.acknowledged: list[str] = []
        witness = [str(EXAMPLES / "relay_load"), "witness", self.join]
        self.witness = Victim(self.operator, witness, self.acknowledged.append)
        self.started = self.reported = time.monotonic()

    def _start_relays(self) -> None:
        self.port, self.relays, self.monitors = free_port(), [], []
        ports = [free_port() for _ in range(3)] if self.database else [self.port]
        ready: list[str] = []
        for port in ports:
            self.data = self.operator.root / f"relay-{port}"
            self.plan.disk(self.operator, self.data)
            self.monitors.append(f"127.0.0.1:{free_port()}")
            (self.data / "relay.toml").write_text("limits.lane_envelopes = 10_000_000\n")
            argv = [HNODE, "--json", "relay", "serve", "--data", str(self.data)]
            argv += ["--listen", f"127.0.0.1:{port}", "--public", f"127.0.0.1:{self.port}"]
            argv += ["--key", str(self.operator.root / "key"), "--metrics", self.monitors[-1]]
            argv += ["--store", self.database.url] if self.database else []
            self.relays.append(Victim(self.operator, argv, ready.append))
        eventually(lambda: len(ready) == len(ports))
        self.join = str(json.loads(ready[0])["join"])
        if self.database:
            turns = ", ".join(f"{turn} : {port}" for turn, port in enumerate(ports))
            spread = f"dnat to 127.0.0.1 : numgen inc mod 3 map {{ {turns} }}"
            self._firewall("balancer", "nat hook output priority -100", spread)

    def _firewall(self, name: str, hook: str, action: str) -> None:
        chain = f"chain c {{ type {hook}; tcp dport {self.port} {action}; }}"
        self.operator.run("nft", "-f", "-", stdin=f"table ip {name}{self.port} {{\n{chain}\n}}\n")

    def kill_relay(self) -> None:
        relay = self.random.choice(self.relays)
        relay.kill()
        time.sleep(self.random.uniform(0, 0.3))
        relay.start()

    def kill_node(self) -> None:
        side = self.random.choice([self.work.senders, self.work.receivers])
        self.work.kill(self.random.choice(side))

    def cut_links(self) -> None:
        action = self.random.choice(["drop", "reject with tcp reset"])
        self._firewall("cut", "filter hook output priority -150", action)
        time.sleep(self.random.uniform(0.2, 1))
        self.operator.run("nft", "delete", "table", "ip", f"cut{self.port}")

    def fill_disk(self) -> None:
        def refused() -> bool:
            # This uses up the store's free pages, and puts witnessed deposits in the commit that
            # fails, where an early acknowledgement shows.
            burst = self.operator.run(EXAMPLES / "relay_load", "burst", self.join, status=None)
            self.acknowledged.extend(burst.stdout.split())
            name = 'refusals_total{reason="disk_full"}'
            with suppress(OSError):
                return any(metric(host, name) for host in self.monitors)
            return False

        with filled(self.database.tables if self.database else self.data):
            eventually(refused)
            time.sleep(1)

    def fail_over(self) -> None:
        assert self.database
        self._witness_more()
        self.database.fail_over()

    def wipe(self) -> None:
        # A node sends a lost roster again only when a member's mail shows that it is missing.
        self.work.await_roster()
        self.audit()
        if database := self.database:
            wipe = "DROP SCHEMA public CASCADE; CREATE SCHEMA public"
            eventually(lambda: database.sql(wipe).endswith("CREATE SCHEMA"))
        else:
            self.relays[0].kill()
            for file in self.data.glob("relay.db*"):
                file.unlink()
            self.relays[0].start()
        self.witness.start()

    def _witness_more(self) -> None:
        count = len(self.acknowledged)
        eventually(lambda: len(self.acknowledged) > count)

    def audit(self) -> None:
        """Stops the witness, and asks the relay for all that it acknowledged to it."""
        self._witness_more()
        self.witness.kill()
        hashes = "".join(f"{line}\n" for line in self.acknowledged)

        def ask() -> list[str] | None:
            argv = [str(EXAMPLES / "relay_load"), "held", self.join]
            done = self.operator.run(*argv, stdin=hashes, status=None)
            return None if done.returncode else [done.stdout]

        for line in self.acknowledged:
            self.history.note("acknowledged", line)
        for line in eventually(ask)[0].split():
            self.history.note("held", line)
        self.acknowledged.clear()

    def _schedule(self) -> list[Callable[[], None]]:
        handoffs, kills = self.plan.handoffs, self.plan.kills
        faults = [self.kill_relay, self.kill_node] * (kills // 2) + [self.cut_links] * (kills // 5)
        self.random.shuffle(faults)
        rare = [self.work.change_roster, self.fill_disk, self.wipe] * max(1, handoffs // ACT)
        # Last, since the next primary's tables are on no disk that can be filled.
        rare += [self.fail_over] if self.database else []
        common = len(faults)
        for turn, fault in reversed(list(enumerate(rare, 1))):
            faults.insert(common * turn // (len(rare) + 1), fault)
        return faults

    def play(self) -> None:
        handoffs, tally, faults = self.plan.handoffs, self.history.tally, self._schedule()

        def has_room() -> bool:
            is_taken_on = self.work.given - tally["accepted"] <= handoffs // len(faults)
            return is_taken_on and self.work.given - tally["delivered"] <= BACKLOG

        for turn, fault in enumerate(faults, 1):
            self.work.give_until(handoffs * turn // len(faults))
            time.sleep(self.random.uniform(0.05, 0.4))
            self.faults[fault.__name__] += 1
            fault()
            assert self._wait(has_room), self._verdict()
        # What a killed sender never answered for is made up.
        while tally["accepted"] < handoffs:
            self.work.give_until(handoffs)
            assert self._wait(lambda: self.work.given == tally["accepted"]), self._verdict()
        self._wait(lambda: self.work.is_idle() and not self.history.broken())
        self.audit()
        assert not self.history.broken(), self._verdict()
        self.work.confirm()
        self._report()
        assert not self.history.broken(), self._verdict()

    def _wait(self, is_done: Callable[[], bool]) -> bool:
        """Leaves the work to the nodes' own timers, for as long as they make progress."""
        progress, since = -1, time.monotonic()
        while time.monotonic() < since + 2 * PATIENCE:
            self.work.observe()
            if time.monotonic() > self.reported + 30:
                self._report()
            if is_done():
                return True
            if progress != (progress := self.history.tally.total()):
                since = time.monotonic()
            # Each look opens every node's database, which a long run would pay for in minutes.
            time.sleep(1 if self.plan.handoffs > ACT else 0.25)
        return False

    def _report(self) -> None:
        self.reported, tally = time.monotonic(), self.history.tally
        seconds = self.reported - self.started
        print(
            f"{seconds:.0f} s: {tally['delivered']:,} of {self.plan.handoffs:,} delivered,",
            f"{tally['delivered'] / seconds:.0f} a second; {self.faults.total()} faults;",
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB in this process;",
            f"{shutil.disk_usage(self.operator.root).free / 1e9:.1f} GB free",
            flush=True,
        )

    def _verdict(self) -> str:
        broken = self.history.broken()
        kinds = Counter(fault.split(" ", 1)[1] for fault in broken)
        return f"{dict(kinds)}; for example {broken[:3]}"

    def close(self) -> None:
        self.work.close()
        for victim in [*self.relays, self.witness]:
            victim.process.kill()
            victim.process.wait()


def survive(nodes: Nodes, plan: Plan) -> None:
    with closing(Run(nodes, plan)) as run:
        run.play()
    tally = run.history.tally
    print(dict(tally + run.faults))
    assert tally["arrived"] >= tally["accepted"] >= plan.handoffs
    assert tally["held"]
    assert tally["won by one"]
