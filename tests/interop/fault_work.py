"""The nodes of a fault run, and the work that they pass to each other.

All new nodes are one team, and know each other only by its roster. Senders hand tasks to one
member, or offer them to all the others, and then each copy counts as a handoff. Some offers are
contested: several of their recipients accept at once. Nodes of the first release send, receive and
contest as contacts.
"""

from __future__ import annotations

import random
import sqlite3
import subprocess
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from fault_history import History
from harness import HNODE, PATIENCE, Node, Nodes, eventually

EXAMPLES = Path(HNODE).parent / "examples"
SENDERS, RECIPIENTS, OLD_NODES = 16, 4, 2
#: One in so many offers is contested, and one in so many other tasks goes to an old node, and one
#: comes from one. Each of these takes whole commands, or a debug build.
RARELY = 50

SENT = "SELECT seq, id, title, recipient, delivery FROM handoffs WHERE seq >= ? AND outbound"
COPIES = """SELECT seq, id, title, coalesce(address, recipient), coalesce(o.delivery, h.delivery)
    FROM handoffs h LEFT JOIN offerees o ON handoff = id WHERE seq >= ? AND outbound"""
RECEIVED = "SELECT seq, title FROM handoffs WHERE seq > ? AND inbound AND NOT hidden ORDER BY seq"


class Victim:
    """A process that is killed and started again. Each line that it prints goes to `hear`."""

    def __init__(self, owner: Node, argv: list[str], hear: Callable[[str], None]) -> None:
        self._owner, self._argv, self._hear = owner, argv, hear
        self.start()

    def start(self) -> None:
        with (self._owner.root / "stderr.log").open("a") as log:
            self.process = subprocess.Popen(
                self._argv,
                cwd=self._owner.project,
                env=self._owner.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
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


class Work:
    def __init__(
        self,
        nodes: Nodes,
        join: str,
        history: History,
        seed: int,
        offer_every: int,
        old: str | None,
    ) -> None:
        """One task in `offer_every` goes to the team. `old` is the first release's program."""
        self._history, self._random, self._offer_every = history, random.Random(seed), offer_every
        self.senders = [f"sender{n}" for n in range(SENDERS)]
        self._recipients = [f"recipient{n}" for n in range(RECIPIENTS)]
        self._team = self.senders + self._recipients
        self._old = [f"old{n}" for n in range(OLD_NODES if old else 0)]
        self.receivers = self._recipients + self._old
        self._nodes = {name: nodes(name) for name in self._team}
        self._nodes |= {name: nodes(name, binary=str(old)) for name in self._old}
        ids = {name: node.hnode("relay", "use", join) for name, node in self._nodes.items()}
        self._addresses = {name: str(me["address"]) for name, me in ids.items()}
        self._names = {address: name for name, address in self._addresses.items()}
        for name in self._old:
            (self._nodes[name].project / "notes.md").write_text("Sent while things fail.\n")
            for member in self._team:
                for one, other in (name, member), (member, name):
                    self._nodes[one].hnode("contact", other, ids[other]["reach"])
                    self._nodes[one].hnode("trust", "add", other)

        self._answers: SimpleQueue[str] = SimpleQueue()
        self._processes = {name: self._start(name) for name in self._nodes}
        self._admins = [self._recipients[0]]
        self._form_team()

        self._commands = ThreadPoolExecutor(4)
        self._running: list[Future[Any]] = []
        self._sends: Counter[str] = Counter()
        #: The tasks that their senders have not answered for, each with its sender and recipients.
        self._owed: dict[str, tuple[str, list[str]]] = {}
        #: The offers that are to be contested, each with those whose receipt has not come.
        self._to_contest: dict[str, set[str]] = {}
        #: The ids of the contested offers, each with its sender and its takers.
        self._contests: dict[str, tuple[str, list[str]]] = {}
        #: For each node, its oldest row that lacks a receipt, and the receipts seen from there on.
        self._receipts = {name: (0, set[tuple[int, str]]()) for name in self.senders + self._old}
        self._last_arrival = dict.fromkeys(self._nodes, 0)
        self._arrivals: Counter[str] = Counter()

    def _start(self, name: str) -> Victim:
        node = self._nodes[name]
        if name in self.senders:
            return Victim(node, [str(EXAMPLES / "fault_sender")], self._answers.put)
        return Victim(node, [node.binary, "serve", "--listen", "127.0.0.1:0"], lambda _: None)

    def _form_team(self) -> None:
        admin = self._nodes[self._admins[0]]
        admin.hnode("team", "create", "acme", "--as", self._admins[0])
        others = [name for name in self._team if name not in self._admins]
        for invited in admin.hnode("team", "invite", *others)["codes"]:
            self._nodes[invited["person"]].hnode("join", invited["code"])
        self.await_roster()

    def await_roster(self) -> None:
        """Waits until each member has the newest."""

        def is_known_to(name: str) -> bool:
            listed = self._nodes[name].hnode("team", "list", status=None).get("members", [])
            admins = {it["name"]: it["admin"] for it in listed}
            return admins == {member: member in self._admins for member in self._team}

        for name in self._team:
            eventually(partial(is_known_to, name))

    def close(self) -> None:
        self._commands.shutdown(cancel_futures=True)
        for victim in self._processes.values():
            victim.process.kill()
            victim.process.wait()

    @property
    def given(self) -> int:
        """The handoffs that senders have accepted, or have yet to answer for."""
        return self._history.tally["accepted"] + sum(len(to) for _, to in self._owed.values())

    def give_until(self, handoffs: int) -> None:
        missing = handoffs - self.given
        while missing > 0:
            missing -= self._give()

    def _give(self) -> int:
        """Gives one task to a sender, and returns how many handoffs it makes."""
        number = self._sends.total()
        task, sender = f"task-{number}", self._random.choice(self.senders)
        kind = "other" if number % self._offer_every else "offer"
        turn = self._sends[kind] % RARELY
        self._sends[kind] += 1
        if kind == "offer":
            old = self._old if turn == 0 else []
            to, names = [it for it in self._team if it != sender] + old, ["team:acme", *old]
            if turn == 0:
                self._to_contest[task] = set(to)
        else:
            pool = self._old if self._old and turn == 0 else self._recipients
            to = names = [self._random.choice(pool)]
            if self._old and turn == 1:
                sender = self._random.choice(self._old)
        # A roster's name has the sender read its mail first, so most go by address.
        who = ",".join(names if turn < 5 else [self._addresses[it] for it in to])
        self._owed[task] = sender, to
        for name in to:
            self._history.note("offered", f"{task}>{name}")
        if sender in self._old:
            self._running.append(self._commands.submit(self._send_by_command, sender, who, task))
        else:
            self._processes[sender].tell(f"{who} {task}")
        return len(to)

    def _send_by_command(self, sender: str, who: str, task: str) -> None:
        node = self._nodes[sender]
        said = node.hnode("send", who, task, "--from-file", "notes.md", status=None)
        if "error" not in said:
            said = node.hnode("send", who, "--draft", said["draft"], "--yes", status=None)
        self._answers.put(f"refused {task} {said}" if "error" in said else f"accepted {task}")

    def kill(self, name: str) -> None:
        self._processes[name].kill()
        self._hear()
        if name in self.senders:
            self._owed = {task: it for task, it in self._owed.items() if it[0] != name}
        self._processes[name].start()

    def change_roster(self) -> None:
        """Makes one more member an admin, while there is one who is none."""
        for name in [it for it in self._team if it not in self._admins][:1]:
            said = self._nodes[self._admins[0]].hnode("team", "admin", name, "--yes", status=None)
            assert "error" not in said, said
            self._admins.append(name)

    def observe(self) -> None:
        """Notes what has happened since the last look, from what the nodes have committed."""
        self._hear()
        for command in [it for it in self._running if it.done()]:
            self._running.remove(command)
            command.result()
        # Receipts first: the handoff of each must be at its recipient already.
        confirmed = [(name, *it) for name in self._receipts for it in self._new_receipts(name)]
        for name in self._nodes:
            for row, task in self._query(name, RECEIVED, self._last_arrival[name]):
                self._last_arrival[name] = row
                self._arrivals[name] += 1
                self._history.note("arrived", f"{task}>{name}")
        for sender, handoff, task, name in confirmed:
            self._history.note("delivered", f"{task}>{name}")
            if self._history.has("arrived", f"{task}>{name}"):
                self._history.note("committed by then", f"{task}>{name}")
            if awaited := self._to_contest.get(task):
                awaited.remove(name)
                # Any sooner, and a copy that has not left would rightly never arrive.
                if not awaited:
                    self._contest(sender, handoff)
        self._history.forget_finished()

    def _hear(self) -> None:
        while not self._answers.empty():
            line = self._answers.get()
            kind, task, *_ = line.split()
            for name in self._owed.pop(task)[1]:
                self._history.note(kind, f"{task}>{name}")
            # A few are refused while a relay that has lost its store knows no mailbox.
            tally = self._history.tally
            assert tally["refused"] <= 100 + tally["accepted"] // 10, line

    def _new_receipts(self, name: str) -> list[tuple[str, str, str]]:
        """Each handoff that the node has begun to call delivered: its id, task and recipient."""
        oldest, known = self._receipts[name]
        rows = self._query(name, SENT if name in self._old else COPIES, oldest)
        waiting, new = [], []
        for row, handoff, task, to, delivery in rows:
            if delivery not in ("delivered", "read"):
                waiting.append(row)
            elif (row, to) not in known:
                known.add((row, to))
                new.append((handoff, task, self._names[to]))
        oldest = min(waiting, default=max((row[0] for row in rows), default=oldest))
        self._receipts[name] = oldest, {it for it in known if it[0] >= oldest}
        return new

    def _contest(self, sender: str, handoff: str) -> None:
        takers = self._random.sample([it for it in self._team if it != sender], 3) + self._old[:1]
        self._random.shuffle(takers)
        self._contests[handoff] = sender, takers
        self._history.note("contested", handoff)
        for node in map(self._nodes.__getitem__, takers):
            # One that comes after the verdict is refused.
            self._running.append(self._commands.submit(node.hnode, "accept", handoff, status=None))

    def is_idle(self) -> bool:
        """Whether each task is answered for, and each contest has one winner, by all accounts."""
        if self._owed or self._running:
            return False
        for handoff, (sender, takers) in list(self._contests.items()):
            sql = "SELECT recipient, work FROM handoffs WHERE id = ?"
            rows = {name: self._query(name, sql, handoff)[0] for name in [sender, *takers]}
            winner = self._names.get(rows.pop(sender)[0])
            works = {name: work for name, (_, work) in rows.items() if work != "withdrawn"}
            if winner and works == {winner: "in_progress"}:
                self._history.note("won by one", handoff)
                self._history.tally["won by an old node"] += winner in self._old
                del self._contests[handoff]
        return not self._contests

    def confirm(self) -> None:
        """Checks that the nodes' own commands show what was seen in their databases."""

        def lists_all(name: str) -> bool:
            # What a killed sender never answered for may arrive between the two looks.
            self.observe()
            return bool(self._nodes[name].hnode("inbox")["total"] == self._arrivals[name])

        for name in self._nodes:
            eventually(partial(lists_all, name))

    def _query(self, name: str, sql: str, *values: object) -> list[Any]:
        """Reads what a node has committed, without running a command that would fetch its mail."""
        path = self._nodes[name].hnode_home / "node.db"
        with closing(sqlite3.connect(path, timeout=PATIENCE)) as database:
            return database.execute(sql, values).fetchall()
