#!/usr/bin/env python3
"""A listing since a cursor, with 100,000 tasks against 1,000.

    cargo build --release
    tests/bench/tasks.py [--quick]

HNODE_BIN names the binary.
"""

import json
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from measure import HNODE, Machine, ratios, report, scratch

ROUNDS = 10 if "--quick" in sys.argv else 200
CHANGES = 5


class TaskList:
    """A node with `size` tasks, a few of which changed after `cursor`, behind `hnode mcp`."""

    def __init__(self, home: Path, size: int) -> None:
        self.machine = Machine(home)
        self.hnode("add", "The pattern")
        multiply(home / "node/node.db", size - 1 - CHANGES)
        self.cursor = self.hnode("list")["cursor"]
        for number in range(CHANGES):
            self.hnode("add", f"Change {number}")
        if self.hnode("list")["total"] != size:
            sys.exit("the list has the wrong size")
        pipe, env = subprocess.PIPE, self.machine.env
        self.server = subprocess.Popen([HNODE, "mcp"], env=env, stdin=pipe, stdout=pipe, text=True)
        client = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self.request("initialize", hello)

    def hnode(self, *args: str) -> Any:
        return self.machine.hnode("task", *args, "--to", "worker")

    def request(self, method: str, params: object) -> Any:
        number = time.monotonic_ns() % 2**31
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        print(json.dumps(message), file=self.server.stdin, flush=True)
        return json.loads(next(self.server.stdout or iter([])))["result"]

    def by_command(self) -> Any:
        return self.hnode("list", "--since", self.cursor)

    def by_tool(self) -> Any:
        arguments = {"assignedTo": "worker", "since": self.cursor}
        result = self.request("tools/call", {"name": "list_todos", "arguments": arguments})
        return json.loads(result["content"][0]["text"])


def multiply(path: Path, copies: int) -> None:
    """Copies the one task's rows, because adding each would take an fsync."""
    with closing(sqlite3.connect(path)) as db, db:
        names = [row[1] for row in db.execute("PRAGMA table_info(handoffs)")]
        fresh = {"seq": "NULL", "id": "lower(hex(randomblob(16)))", "changed": "changed + n"}
        columns = ", ".join(fresh.get(name, name) for name in names)
        count = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < ?)"
        db.execute(f"{count} INSERT INTO handoffs SELECT {columns} FROM handoffs, c", [copies])
        db.execute(
            "INSERT INTO tasks (id, assignment, note)"
            " SELECT h.id, assignment, note FROM handoffs h, tasks t WHERE h.id != t.id"
        )
        db.execute("UPDATE meta SET value = value + ? WHERE key = 'commit'", [copies])


def seconds(way: Callable[[TaskList], Any], tasks: TaskList) -> float:
    start = time.perf_counter()
    listing = way(tasks)
    elapsed = time.perf_counter() - start
    if len(listing["tasks"]) != CHANGES:
        sys.exit(f"the listing is wrong: {listing}")
    return elapsed


def main() -> None:
    ways = {"task list --since": TaskList.by_command, "list_todos since": TaskList.by_tool}
    with scratch() as folder:
        few, many = (TaskList(folder / str(size), size) for size in (1_000, 100_000))
        with few.server, many.server:
            for what, way in ways.items():
                rounds = [(seconds(way, many), seconds(way, few)) for _ in range(ROUNDS)]
                large, small = zip(*rounds, strict=True)
                report(f"{what}, 100,000 tasks, ms", [1000 * each for each in large])
                report(f"{what}, 100,000 tasks against 1,000", ratios(large, small), at_most=2)


if __name__ == "__main__":
    main()
