#!/usr/bin/env python3
"""A listing since a cursor, with 100,000 tasks against 1,000.

    cargo build --release
    tests/bench/tasks.py

HNODE_BIN names the binary.
"""

import json
import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
HNODE = Path(os.environ.get("HNODE_BIN", HERE / "../../target/release/hnode")).resolve()
ROUNDS = 200
CHANGES = 5


class TaskList:
    """A node with `size` tasks, a few of which changed after `cursor`, behind `hnode mcp`."""

    def __init__(self, home: Path, size: int) -> None:
        self.env = {"HOME": str(home), "HNODE_HOME": str(home)}
        self.hnode("task", "add", "The pattern", "--to", "worker")
        self._multiply(home / "node.db", size - 1 - CHANGES)
        self.cursor = self.hnode("task", "list", "--to", "worker")["cursor"]
        for number in range(CHANGES):
            self.hnode("task", "add", f"Change {number}", "--to", "worker")
        if self.hnode("task", "list", "--to", "worker")["total"] != size:
            raise SystemExit("the list has the wrong size")

    def hnode(self, *args: str) -> Any:
        done = subprocess.run([HNODE, "--json", *args], env=self.env, capture_output=True, check=True)
        return json.loads(done.stdout)

    def seconds_by_command(self) -> float:
        start = time.perf_counter()
        listing = self.hnode("task", "list", "--to", "worker", "--since", self.cursor)
        return elapsed(start, listing)

    def serve(self) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        server = subprocess.Popen([HNODE, "mcp"], env=self.env, stdin=pipe, stdout=pipe, text=True)
        client = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        request(server, "initialize", hello)
        return server

    def seconds_by_tool(self, server: subprocess.Popen[str]) -> float:
        start = time.perf_counter()
        arguments = {"assignedTo": "worker", "since": self.cursor}
        result = request(server, "tools/call", {"name": "list_todos", "arguments": arguments})
        return elapsed(start, json.loads(result["content"][0]["text"]))

    @staticmethod
    def _multiply(path: Path, copies: int) -> None:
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


def request(server: subprocess.Popen[str], method: str, params: object) -> Any:
    message = {"jsonrpc": "2.0", "id": time.monotonic_ns() % 2**31, "method": method, "params": params}
    print(json.dumps(message), file=server.stdin, flush=True)
    return json.loads(next(server.stdout or iter([])))["result"]


def elapsed(start: float, listing: Any) -> float:
    seconds = time.perf_counter() - start
    if len(listing["tasks"]) != CHANGES:
        raise SystemExit(f"the listing is wrong: {listing}")
    return seconds


def report(what: str, pairs: list[tuple[float, float]]) -> None:
    low, middle, high = statistics.quantiles(large / small for small, large in pairs)
    small, large = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
    print(
        f"{what}: 100,000 tasks take {middle:.2f} times as long as 1,000"
        f" (quartiles {low:.2f} to {high:.2f}; {large:.2f} ms against {small:.2f} ms; target 2)"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (TaskList(Path(scratch, str(size)), size) for size in (1_000, 100_000))
        rounds = range(ROUNDS)
        report("task list --since", [(small.seconds_by_command(), large.seconds_by_command()) for _ in rounds])
        with small.serve() as one, large.serve() as other:
            report("list_todos since", [(small.seconds_by_tool(one), large.seconds_by_tool(other)) for _ in rounds])


if __name__ == "__main__":
    main()
