"""A story of two nodes and a relay, in which any machine's power can fail at any sync.

Each step starts from what the step before it had synced. After a cut the machine starts again, and:

1. If the step was acknowledged, its promise holds at once, before any sender can try again.
2. The nodes come to agree on what was sent and said, and the folder is sound.
3. A step that was not acknowledged has either happened, or works when it is taken again.
4. The promises of the earlier steps still hold.

A cut comes in place of a sync, or at the step's end. One just after a sync would leave the same on
the disk as the next does, with no more acknowledged.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import PATIENCE, Arg, Nodes, eventually
from power import Disk, Failed, Machine, Tree, build_shim
from scripted_model import Json
from servers import free_port

#: Someone who is only ever named.
STRANGER = "0xd75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
PASSPHRASE = "correct horse\n"
#: An attachment's bytes. The first travels in four pieces, and the second fills the relay's log.
SIZES = {"small": 200_000, "large": 10 << 20}


class Lost(AssertionError):
    """Something that was acknowledged is gone, damaged or doubled."""


@dataclass(frozen=True)
class Step:
    name: str
    #: The machines that keep its promise, and so are cut.
    at: tuple[Machine, ...]
    act: Callable[[], Json]
    promise: Callable[[], bool]
    #: The earlier steps whose promises it ends.
    ends: tuple[str, ...] = ()
    #: It takes seconds.
    is_slow: bool = False


class Story:
    def __init__(self, nodes: Nodes, folder: Path, remains: Callable[[Disk], Tree]) -> None:
        """`remains` is `Disk.synced` or `Disk.hollow`."""
        shim, self.remains = build_shim(folder), remains
        self.machines = [Machine(nodes(name), shim) for name in ("alice", "bob", "operator")]
        self.alice, self.bob, self.relay = self.machines
        self._data = self.relay.disk.root / "srv" / "relay"
        self._copy = self.relay.disk.root / "backups" / "monday"
        self._backup, self._restored = self.bob.disk.root / "b.age", self.bob.disk.root / "new/node"
        self._host, self._monitor, self._direct = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self._files = {name: os.urandom(size) for name, size in SIZES.items()}
        for machine in self.alice, self.bob:
            (machine.owner.project / "notes.md").write_text("Totals are in cents.\n")
            for name, content in self._files.items():
                (machine.owner.project / name).write_bytes(content)
        #: What each step printed.
        self._said: dict[str, Json] = {}
        self.steps = {step.name: step for step in self._steps()}
        #: The disks before each step, and what had been printed by then.
        self._starts: list[tuple[list[Tree], dict[str, Json]]] = [([{}, {}, {}], {})]
        self._syncs: dict[tuple[str, Machine], int] = {}
        #: The cuts that each machine has had.
        self.cuts: Counter[str] = Counter()

    def _steps(self) -> Iterator[Step]:
        alice, bob, relay = self.machines
        yield Step("relay starts", (relay,), self._serve_relay, self._has_its_key)
        for name, node in ("alice", alice), ("bob", bob):
            init = partial(node.hnode, "init", "--name", name)
            yield Step(name, (node,), init, partial(self._is_itself, node, name))
            use, is_member = partial(self._use_relay, node), partial(self._is_member, node, name)
            yield Step(f"{name} joins", (node, relay), use, is_member)

        def trust(*args: Arg) -> Json:
            return bob.hnode("trust", args[0], self._address("alice"), *args[1:])

        def peer(address: str | None = None) -> Json:
            listed = {it["address"]: it for it in bob.hnode("trust", "list")["peers"]}
            return dict(listed.get(address or self._address("alice"), {}))

        yield Step(
            "trust", (bob,), lambda: trust("add"), lambda: peer().get("standing") == "contact"
        )
        grant = partial(trust, "exec", "--yes", "--", "true")
        yield Step("grant", (bob,), grant, lambda: len(peer()["exec"]) == 1)
        revoke = partial(trust, "exec", "--revoke")
        yield Step("revoke", (bob,), revoke, lambda: not peer()["exec"], ends=("grant",))
        block = partial(bob.hnode, "trust", "block", STRANGER)
        yield Step("block", (bob,), block, lambda: peer(STRANGER).get("standing") == "blocked")

        yield Step("draft", (alice,), partial(self._draft, "Relayed"), self._has_draft)
        relayed = partial(self._arrived, "Relayed")
        yield Step("send", (alice, relay), self._send_draft, relayed, ends=("draft",))
        yield Step("relay stops", (relay,), self._restart_relay, relayed)
        yield Step("take in", (bob, relay), partial(bob.hnode, "inbox"), relayed)
        for act, author, reader in ("ask", bob, alice), ("answer", alice, bob):
            heard = partial(self._heard, reader, act)
            yield Step(act, (author, relay), partial(self._say, author, act), heard)
            yield Step(f"{act} is read", (reader,), partial(reader.hnode, "inbox"), heard)
        yield Step("queue", (alice,), self._queue, self._leaves_later)
        yield Step("direct", (alice, bob), self._send_directly, partial(self._arrived, "Direct"))
        yield Step("save", (alice,), self._save, self._has_snapshot)
        yield Step("delete", (alice,), self._delete, self._is_deleted)

        replace = partial(self._admin, "join", "--replace")
        yield Step("new join string", (relay,), replace, self._keeps_join_string, ("relay starts",))
        yield Step("relay backup", (relay,), self._copy_relay, self._has_copy)
        backup = partial(bob.hnode, "backup", self._backup, stdin=PASSPHRASE)
        yield Step("backup", (bob,), backup, self._restores, is_slow=True)
        restore = partial(self._restore, self._restored)
        yield Step("restore", (bob,), restore, self._is_restored, ("backup",), is_slow=True)
        large = partial(self._arrived, "Large", "large")
        yield Step("large", (relay,), self._send_large, large, is_slow=True)

    def close(self) -> None:
        for machine in self.machines:
            machine.close()

    def points(self, step: str) -> list[tuple[Machine, int]]:
        """Each sync that the step made when it was played through."""
        self._start_of(list(self.steps).index(step) + 1)
        counts = ((machine, self._syncs[step, machine]) for machine in self.steps[step].at)
        return [(machine, sync) for machine, count in counts for sync in range(1, count + 1)]

    def cut(self, name: str, victim: Machine, sync: int | None, skips: str | None = None) -> None:
        """Takes a step with a cut in place of that `sync`, or else at its end, and checks."""
        step = self._prepare(name)
        victim.fails_at, victim.skips = sync, skips
        earlier = [self.steps[it] for it in self._said]
        ended = {it for each in [*earlier, step] for it in each.ends}
        try:
            self._said[name] = step.act()
        except Failed:
            if sync is None:
                raise
        victim.cut()
        victim.boot(self.remains(victim.disk))
        self.cuts[victim.owner.root.name] += 1
        where = f"after a cut of {victim.owner.root.name} in {name!r} at sync {sync or 'end'}"
        try:
            self._recover(step, victim, earlier)
            for each in earlier:
                if victim in each.at and each.name not in ended and each.promise != step.promise:
                    self._require(each)
        except (AssertionError, Failed) as error:
            error.add_note(where)
            raise

    def _recover(self, step: Step, victim: Machine, earlier: list[Step]) -> None:
        if earlier:
            self._serve_relay()
        if step.name in self._said or step.promise in [each.promise for each in earlier]:
            self._require(step)
        if "draft" in self._said:
            eventually(self._agree)
        if step.name not in self._said and not self._holds(step):
            self._said[step.name] = step.act()
        self._require(step)
        if victim is self.relay:
            urllib.request.urlopen(f"http://{self._monitor}/health", timeout=PATIENCE).close()
        else:
            states = {it["name"]: it["state"] for it in victim.hnode("doctor")["checks"]}
            assert [states[it] for it in ("keys", "settings", "database")] == ["ok"] * 3, states

    def _holds(self, step: Step) -> bool:
        try:
            return step.promise()
        except (Failed, KeyError, FileNotFoundError):
            return False

    def _require(self, step: Step) -> None:
        try:
            if not step.promise():
                raise Lost(step.name)
        except (Failed, FileNotFoundError) as error:
            raise Lost(step.name) from error

    def _prepare(self, name: str) -> Step:
        trees, said = self._start_of(list(self.steps).index(name))
        for machine, tree in zip(self.machines, trees, strict=True):
            machine.boot(tree)
        self._said = dict(said)
        if said:
            self._serve_relay()
        for machine in self.machines:
            machine.syncs = 0
        return self.steps[name]

    def _start_of(self, number: int) -> tuple[list[Tree], dict[str, Json]]:
        while len(self._starts) <= number:
            step = self._prepare(list(self.steps)[len(self._starts) - 1])
            self._said[step.name] = step.act()
            for machine in self.machines:
                machine.cut()
                self._syncs[step.name, machine] = machine.syncs
            self._starts.append(([self.remains(it.disk) for it in self.machines], self._said))
        return self._starts[number]

    def _agree(self) -> bool:
        """Has both nodes read their mail and retry. True once each has all that the other sent."""
        sent, received = self.alice.hnode("status"), self.bob.hnode("inbox")
        assert not any("set aside" in it for it in received["warnings"] + sent["warnings"])
        if any(it["delivery"] not in ("delivered", "read") for it in sent["handoffs"]):
            return False
        if lost := {it["id"] for it in sent["handoffs"]} - {
            it["id"] for it in received["handoffs"]
        }:
            raise Lost(f"{lost} was called delivered")
        return "take in" not in self._said or self._thread(self.alice) == self._thread(self.bob)

    # The relay.

    def _serve_relay(self) -> Json:
        at = "--listen", self._host, "--metrics", self._monitor
        return self.relay.serve("relay", "serve", "--data", self._data, *at)

    def _restart_relay(self) -> Json:
        self.relay.stop()
        return self._serve_relay()

    def _admin(self, command: str, *args: Arg, data: Path | None = None) -> Json:
        return self.relay.hnode("relay", command, "--data", data or self._data, *args)

    def _has_its_key(self) -> bool:
        return bool(self._serve_relay()["join"] == self._said["relay starts"]["join"])

    def _keeps_join_string(self) -> bool:
        return bool(self._admin("join")["join"] == self._said["new join string"]["join"])

    def _copy_relay(self) -> Json:
        # It refuses a folder that holds half a copy.
        shutil.rmtree(self._copy, ignore_errors=True)
        return self._admin("backup", self._copy)

    def _has_copy(self) -> bool:
        copy, original = (self._admin("join", data=it)["join"] for it in (self._copy, self._data))
        return copy == original and len(self._admin("members", data=self._copy)["members"]) == 2

    # A node and its mailbox.

    def _address(self, name: str) -> str:
        return str(self._said[name]["address"])

    def _is_itself(self, node: Machine, name: str) -> bool:
        phrase = (node.home / "keys/recovery.txt").read_text()
        with tempfile.TemporaryDirectory() as home:
            again = node.hnode("--home", home, "init", "--restore", stdin=phrase)
        me = node.hnode("id")
        return bool(me["address"] == again["address"] == self._address(name) and me["name"] == name)

    def _use_relay(self, node: Machine) -> Json:
        return node.hnode("relay", "use", self._said["relay starts"]["join"])

    def _is_member(self, node: Machine, name: str) -> bool:
        members = [it["address"] for it in self._admin("members")["members"]]
        return self._address(name) in members and bool(node.hnode("id")["reach"])

    # Handoffs.

    def _to_bob(self, *args: Arg) -> Json:
        return self.alice.hnode("send", self._said["bob joins"]["reach"], *args)

    def _draft(self, task: str, file: str = "small") -> Json:
        return self._to_bob(task, "--from-file", "notes.md", "--attach", file)

    def _has_draft(self) -> bool:
        draft = self._said["draft"]
        return bool(self._to_bob("--draft", draft["draft"])["approval"] == draft["approval"])

    def _send(self, draft: Json) -> Json:
        return self._to_bob("--draft", draft["draft"], "--yes")

    def _send_draft(self) -> Json:
        return left(self._send(self._said["draft"]))

    def _send_large(self) -> Json:
        return left(self._send(self._draft("Large", "large")))

    def _queue(self) -> Json:
        self.relay.stop()
        sent = self._send(self._draft("Queued"))
        assert sent["queued"]
        return sent

    def _leaves_later(self) -> bool:
        self._serve_relay()
        self.alice.hnode("status")
        return self._arrived("Queued")

    def _send_directly(self) -> Json:
        self.bob.serve("serve", "--listen", self._direct)
        self.alice.hnode("contact", "bob", self._address("bob"), "--direct", self._direct)
        sent = left(self._send(self._draft("Direct")))
        assert sent["route"] == "direct" or self.bob.fails_at
        return sent

    def _arrived(self, task: str, file: str = "small", home: Path | None = None) -> bool:
        """Whether Bob has it once and whole. Alice's node does not run meanwhile."""
        hnode = partial(self.bob.hnode, "--home", home) if home else self.bob.hnode
        found = [it["id"] for it in hnode("inbox")["handoffs"] if it["task"] == task]
        if len(found) != 1:
            return False
        folder = Path(hnode("open", found[0], "--agent", "none")["dir"])
        is_whole = (folder / "files" / file).read_bytes() == self._files[file]
        return is_whole and "Totals are in cents." in (folder / "HANDOFF.md").read_text()

    def _say(self, author: Machine, act: str) -> Json:
        return left(author.hnode(act, self._said["send"]["id"], act, "--attach", "small"))

    def _events(self, node: Machine) -> list[Json]:
        return list(node.hnode("status", self._said["send"]["id"])["events"])

    def _thread(self, node: Machine) -> list[tuple[str, str]]:
        return sorted((it["kind"], it["text"]) for it in self._events(node))

    def _heard(self, reader: Machine, text: str) -> bool:
        files = [it["files"] for it in self._events(reader) if it["text"] == text]
        return [[Path(it).read_bytes() for it in each] for each in files] == [
            [self._files["small"]]
        ]

    # Keeping and deleting.

    def _save(self) -> Json:
        return self.alice.hnode("save", "--state", "-", stdin='{"goal": "Keep going"}')

    def _has_snapshot(self) -> bool:
        return "Keep going" in str(self.alice.hnode("show", self._said["save"]["ref"])["brief"])

    def _restore(self, home: Path) -> Json:
        restore = "--home", home, "init", "--from-backup", self._backup
        return self.bob.hnode(*restore, stdin=PASSPHRASE)

    def _restores(self) -> bool:
        with tempfile.TemporaryDirectory() as home:
            self._restore(Path(home))
            return self._arrived("Direct", home=Path(home))

    def _is_restored(self) -> bool:
        # In a folder with no key, any command would make a new one.
        if not (self._restored / "keys/identity.key").exists():
            return False
        address = self.bob.hnode("--home", self._restored, "id")["address"]
        return address == self._address("bob") and self._arrived("Direct", home=self._restored)

    def _delete(self) -> Json:
        return self.alice.hnode("delete", self._said["direct"]["id"], "--yes")

    def _is_deleted(self) -> bool:
        handoff = self._said["direct"]["id"]
        is_listed = handoff in [it["id"] for it in self.alice.hnode("status")["handoffs"]]
        files = self.alice.disk.root.rglob(f"{handoff}*")
        # Files that a cut has kept from being removed go with the next chores.
        return not is_listed and ("delete" not in self._said or not any(files))


def left(report: Json) -> Json:
    """Passes the report of a message that a relay or its recipient has acknowledged."""
    if report["queued"]:
        raise Failed(f"it is still in the outbox: {report['problem']}")
    return report
