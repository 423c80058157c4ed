"""What must not grow with the years: dead relays, 100,000 handoffs, and long threads."""

import json
import random
import signal
import sqlite3
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import accumulate
from pathlib import Path
from typing import Any

from measure import HNODE, Machine, Server, isolate, ratios, report, scratch

ROUNDS = 25
DEAD = 10
HANDOFFS = 100_000
BATCH = 40


def member(home: Path, relay: Server) -> Machine:
    machine = Machine(home)
    machine.hnode("relay", "use", relay.ready["join"])
    (home / "notes.md").write_text("Notes.\n")
    return machine


def befriend(a: Machine, b: Machine) -> None:
    for one, other in (a, b), (b, a):
        one.hnode("trust", "add", other.hnode("id")["reach"])


def start_sending(sender: Machine, to: str) -> subprocess.Popen[bytes]:
    draft = sender.hnode("send", to, "Go on", "--from-file", "notes.md")["draft"]
    argv = [str(HNODE), "--json", "send", to, "--draft", draft, "--yes"]
    return subprocess.Popen(argv, env=sender.env, cwd=sender.cwd, stdout=subprocess.PIPE)


def send(sender: Machine, recipient: Machine) -> Any:
    return json.loads(start_sending(sender, recipient.hnode("id")["reach"]).communicate()[0])["id"]


def compare(what: str, slow: Sequence[float], usual: Sequence[float], at_most: float) -> None:
    report(f"{what}, ms", [1000 * each for each in slow])
    report(
        f"{what}, against {1000 * sorted(usual)[len(usual) // 2]:.1f} ms",
        ratios(slow, usual),
        at_most,
    )


def dead_relays(folder: Path, relay: Server, how: signal.Signals) -> None:
    """A handoff waits for each of ten contacts, whose relays are suspended or have ended."""
    user, usual = member(folder / "user", relay), member(folder / "usual", relay)
    with ExitStack() as stack:
        relays = [stack.enter_context(Machine(folder / f"r{n}").relay()) for n in range(DEAD)]
        contacts = [member(folder / f"c{n}", each) for n, each in enumerate(relays)]
        for contact in contacts:
            befriend(user, contact)
            send(user, contact)
        reaches = [contact.hnode("id")["reach"] for contact in contacts]
        for each in relays:
            subprocess.run(["kill", f"-{how.value}", str(each.pid)], check=True)
        for sending in [start_sending(user, reach) for reach in reaches]:
            assert json.loads(sending.communicate()[0])["queued"]
        user.run(HNODE, "inbox")
        rounds = [
            [each.run(HNODE, "inbox").seconds for each in (user, usual)] for _ in range(ROUNDS)
        ]
        assert len(user.hnode("inbox")["warnings"]) >= DEAD
    slow, fast = zip(*rounds, strict=True)
    compare(f"inbox with ten relays after {how.name}", slow, fast, 2)


def search(folder: Path, relay: Server) -> None:
    """Each handoff has a brief of 150 words, drawn as in real text, and one line of Chinese."""
    user, sender = member(folder / "user", relay), member(folder / "sender", relay)
    befriend(user, sender)
    handoff = send(sender, user)
    user.hnode("done", handoff, "Done")
    draw = random.Random(1)
    words = [f"w{rank}x" for rank in range(1, 50_001)]
    letters = [chr(0x4E00 + rank) for rank in range(3000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with closing(sqlite3.connect(user.home / "node/node.db")) as db, db:
        columns = (
            "message, sender, recipient, time, route, delivery, work, inbound, outbound, hidden"
        )
        for _ in range(HANDOFFS - 1):
            text = " ".join(draw.choices(words, cum_weights=weights, k=150))
            text += " 数据库" + "".join(draw.choices(letters, cum_weights=weights[:3000], k=40))
            brief, name = json.dumps({"task": text}).encode(), draw.randbytes(16).hex()
            (user.home / f"node/blobs/{name}.{'0' * 64}").write_bytes(brief)
            parts = json.dumps([{"name": "brief.json", "size": len(brief), "hash": "0" * 64}])
            db.execute(
                f"INSERT INTO handoffs (id, title, parts, fresh, changed, {columns})"
                f" SELECT ?, ?, ?, 0, 0, {columns} FROM handoffs WHERE id = ?",
                [name, text[:80], parts, handoff],
            )
    report(
        "indexing 100,000 handoffs at once, s", [user.run(HNODE, "inbox", "--search", "x").seconds]
    )
    for what, text in [
        ("a rare word", "w40000x"),
        ("a word in every handoff", "w1x"),
        ("three common words", "w1x w2x w3x"),
        ("a Chinese word in every handoff", "数据库"),
    ]:
        assert user.hnode("inbox", "--search", text)["total"] > 0
        ways = [["--search", text], []]
        rounds = [[user.run(HNODE, "inbox", *way).seconds for way in ways] for _ in range(ROUNDS)]
        slow, fast = zip(*rounds, strict=True)
        compare(f"--search for {what}", slow, fast, 5)
    report("delete among 100,000 handoffs, s", [user.run(HNODE, "delete", handoff).seconds])


def long_threads(folder: Path, relay: Server) -> None:
    """Real questions, written by one node and taken in by the other."""
    pairs = []
    for length in 2000, 200:
        a, b = (member(folder / f"{name}{length}", relay) for name in "ab")
        befriend(a, b)
        handoff = send(a, b)
        for number in range(length):
            a.run(HNODE, "ask", handoff, f"Question {number}")
            if number % BATCH == BATCH - 1:
                b.run(HNODE, "inbox")
                a.run(HNODE, "inbox")
        pairs.append((a, b, handoff))

    def round_of(a: Machine, b: Machine, handoff: str) -> tuple[float, float]:
        start = time.perf_counter()
        for _ in range(10):
            a.run(HNODE, "ask", handoff, "One more")
        written, taken = time.perf_counter() - start, b.run(HNODE, "inbox").seconds
        a.run(HNODE, "inbox")
        return written / 10, taken / 10

    rounds = [[round_of(*pair) for pair in pairs] for _ in range(5)]
    for step, what in enumerate(["writing", "taking in"]):
        long, short = ([each[which][step] for each in rounds] for which in (0, 1))
        compare(f"{what} an event on a thread of 2,000", long, short, 2)


def main() -> None:
    isolate()
    with scratch() as folder, Machine(folder / "relay").relay() as relay:
        for how in signal.SIGSTOP, signal.SIGKILL:
            dead_relays(folder / how.name, relay, how)
        search(folder / "search", relay)
        long_threads(folder / "threads", relay)


if __name__ == "__main__":
    main()
