"""A seeded fault run: real nodes hand tasks over while relays, nodes, links and disks fail.

The seed fixes who sends what and the order of the faults; the timing is the machine's.
"""

from __future__ import annotations

import json
import random
import sqlite3
import subprocess
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from harness import HNODE, PATIENCE, Node, Nodes, eventually
from servers import Postgres, filled, free_port, small_disk

EXAMPLES = Path(HNODE).parent / "examples"
SENDERS, RECIPIENTS = 16, 4
#: What happened, and to which task or hash.
Event = tuple[str, str]


def check(history: Iterable[Event]) -> list[str]:
    """Every broken promise in a history."""
    seen: Counter[Event] = Counter(history)
    rules = [
        ("accepted", "arrived", "was accepted and never arrived"),
        ("accepted", "delivered", "never got its receipt"),
        ("delivered", "committed by then", "was called delivered too early"),
        ("arrived", "offered", "arrived and was never sent"),
        ("acknowledged", "held", "was acknowledged by the relay and lost"),
    ]
    broken = [
        f"{what} {fault}"
        for kind, what in seen
        for cause, effect, fault in rules
        if kind == cause and not seen[effect, what]
    ]
    twice = [what for (kind, what), count in seen.items() if kind == "arrived" and count > 1]
    return broken + [f"{what} arrived more than once" for what in twice]


def metric(host: str, name: str) -> int:
    with urllib.request.urlopen(f"http://{host}/metrics", timeout=PATIENCE) as page:
        values = dict(line.split(" ", 1) for line in page.read().decode().splitlines())
    return int(values.get(f"hnode_relay_{name}", 0))


class Victim:
    """A process that is killed and started again. Each line that it prints goes to `hear`."""

    def __init__(self, owner: Node, argv: list[str], hear: Callable[[str], None]) -> None:
        self._owner, self._argv, self._hear = owner, argv, hear
        self.start()

    def start(self) -> None:
        with (self._owner.root / "stderr.log").open("a") as log:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(
                self._argv, env=self._owner.env, stdin=pipe, stdout=pipe, stderr=log, text=True
            )
        self._reader = threading.Thread(target=self._read, args=[self.process.stdout], daemon=True)
        self._reader.start()

    def _read(self, lines: Iterable[str]) -> None:
        for line in lines:
            if line.endswith("\n"):
                self._hear(line.strip())

    def tell(self, line: str) -> None:
        print(line, file=self.process.stdin, flush=True)

    def kill(self) -> None:
        assert self.process.poll() is None, f"{self._argv} ended by itself"
        self.process.kill()
        self.process.wait()
        self._reader.join()


class Run:
    """One relay on SQLite, or three behind one address on a PostgreSQL with two standbys."""

    def __init__(self, nodes: Nodes, seed: int, *, cluster: bool) -> None:
        self.random = random.Random(seed)
        self.history: list[Event] = []
        self.operator = nodes("operator")
        self.database = Postgres(self.operator, standbys=2) if cluster else None
        self._start_relays()
        self.senders = [nodes(f"sender{n}") for n in range(SENDERS)]
        self.recipients = [nodes(f"recipient{n}") for n in range(RECIPIENTS)]
        for node in self.senders + self.recipients:
            node.hnode("relay", "use", self.join)
        self.reach = [node.reach for node in self.recipients]
        for address in [node.address for node in self.senders]:
            for node in self.recipients:
                node.hnode("trust", "add", address)

        #: For each sender, the tasks that it has been given and has not answered for.
        self.owed: list[set[str]] = [set() for _ in self.senders]
        self.offered = 0
        self.recipient_of: dict[str, Node] = {}
        self.claimed: set[str] = set()
        self.cursors = dict.fromkeys(self.senders, 0)
        send, serve = [str(EXAMPLES / "fault_sender")], [HNODE, "serve", "--listen", "127.0.0.1:0"]
        self.nodes = [Victim(node, send, self._hear_sender) for node in self.senders]
        self.nodes += [Victim(node, serve, lambda _: None) for node in self.recipients]
        self.acknowledged: list[str] = []
        witness = [str(EXAMPLES / "relay_load"), "witness", self.join]
        self.witness = Victim(self.operator, witness, self.acknowledged.append)

    def _start_relays(self) -> None:
        self.port, self.relays, self.monitors = free_port(), [], []
        ports = [free_port() for _ in range(3)] if self.database else [self.port]
        ready: list[str] = []
        for port in ports:
            self.data = self.operator.root / f"relay-{port}"
            small_disk(self.operator, self.data)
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

    def _hear_sender(self, line: str) -> None:
        kind, task, *_ = line.split()
        self.history.append((kind, task))
        self.owed[int(task.split("-")[1])].discard(task)

    def offer(self, sender: int) -> None:
        self.offered += 1
        task, to = f"task-{sender}-{self.offered}", self.random.randrange(RECIPIENTS)
        self.history.append(("offered", task))
        self.recipient_of[task] = self.recipients[to]
        self.owed[sender].add(task)
        self.nodes[sender].tell(f"{self.reach[to]} {task}")

    def note_claims(self) -> None:
        """For each handoff that its sender now calls delivered, looks in the recipient's store."""
        claims = "SELECT changed, id, title FROM handoffs WHERE changed > ? AND delivery = ?"
        for sender, cursor in self.cursors.items():
            for changed, handoff, task in query(sender, claims, cursor, "delivered"):
                self.cursors[sender] = max(self.cursors[sender], int(changed))
                self.claimed.add(task)
                self.history.append(("delivered", task))
                if query(self.recipient_of[task], "SELECT 1 FROM handoffs WHERE id = ?", handoff):
                    self.history.append(("committed by then", task))

    def kill_relay(self) -> None:
        relay = self.random.choice(self.relays)
        relay.kill()
        time.sleep(self.random.uniform(0, 0.3))
        relay.start()

    def kill_node(self) -> None:
        index = self.random.choice(self.random.choice([range(SENDERS), range(-RECIPIENTS, 0)]))
        self.nodes[index].kill()
        self.nodes[index].start()
        if index >= 0:
            self.owed[index].clear()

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

        self.history += [("acknowledged", line) for line in self.acknowledged]
        self.history += [("held", line) for line in eventually(ask)[0].split()]
        self.acknowledged.clear()

    def play(self, handoffs: int, kills: int) -> list[Event]:
        faults = [self.kill_relay, self.kill_node] * (kills // 2) + [self.cut_links] * (kills // 5)
        self.random.shuffle(faults)
        once = [self.fill_disk, self.wipe] + ([self.fail_over] if self.database else [])
        for turn, fault in enumerate(once, 1):
            faults.insert(len(faults) * turn // (len(once) + 1), fault)
        for turn, fault in enumerate(faults, 1):
            while self.offered < handoffs * turn // len(faults):
                self.offer(self.offered % SENDERS)
            time.sleep(self.random.uniform(0.05, 0.4))
            self.history.append(("fault", fault.__name__))
            fault()
            eventually(self._caught_up)
        # What a killed sender never answered for is made up.
        while missing := max(0, handoffs - len(self._accepted())):
            for _ in range(missing):
                self.offer(self.offered % SENDERS)
            eventually(self._caught_up)
        self.settle()
        return self.history

    def _caught_up(self) -> bool:
        self.note_claims()
        return not any(self.owed)

    def _accepted(self) -> set[str]:
        return {what for kind, what in self.history if kind == "accepted"}

    def settle(self) -> None:
        """Waits for the nodes' own timers to deliver the rest, as long as they make progress."""
        accepted, progress = self._accepted(), (time.monotonic(), 0)
        while accepted - self.claimed and time.monotonic() < progress[0] + 2 * PATIENCE:
            time.sleep(0.5)
            self.note_claims()
            if len(self.claimed) > progress[1]:
                progress = time.monotonic(), len(self.claimed)
        self.audit()
        for node in self.recipients:
            inbox = node.hnode("inbox", "--limit", "0")["handoffs"]
            self.history += [("arrived", handoff["task"]) for handoff in inbox]

    def close(self) -> None:
        for victim in [*self.relays, *self.nodes, self.witness]:
            victim.process.kill()
            victim.process.wait()


def query(node: Node, sql: str, *values: object) -> list[tuple[str, ...]]:
    """Reads what a node has committed, without running a command that would sync."""
    with closing(sqlite3.connect(node.hnode_home / "node.db", timeout=PATIENCE)) as database:
        return database.execute(sql, values).fetchall()


def survive(nodes: Nodes, seed: int, handoffs: int, kills: int, *, cluster: bool) -> None:
    with closing(Run(nodes, seed, cluster=cluster)) as run:
        history = run.play(handoffs, kills)
    tally = Counter(what if kind == "fault" else kind for kind, what in history)
    print(dict(tally))
    broken = check(history)
    kinds = Counter(fault.split(" ", 1)[1] for fault in broken)
    assert not broken, f"{dict(kinds)}; for example {broken[0]}"
    assert tally["arrived"] >= tally["accepted"] >= handoffs
    assert tally["held"]
