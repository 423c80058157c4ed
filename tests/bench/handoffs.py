"""`inbox` and `show` with 100,000 handoffs against 100."""

import sqlite3
from contextlib import closing
from pathlib import Path

from measure import HNODE, Machine, ratios, report, scratch

ROUNDS = 41


def node(home: Path, size: int) -> tuple[Machine, str]:
    """A node with one real handoff, whose id is returned, and copies of its row under other ids."""
    machine = Machine(home)
    (home / "notes.md").write_text("The tests pass on the branch.\n")
    address = machine.hnode("init")["address"]
    draft = machine.hnode("send", address, "Go on", "--from-file", "notes.md")["draft"]
    real = machine.hnode("send", address, "--draft", draft, "--yes")["id"]
    machine.hnode("inbox")
    with closing(sqlite3.connect(home / "node/node.db")) as db, db:
        names = [row[1] for row in db.execute("PRAGMA table_info(handoffs)") if row[1] != "seq"]
        fresh = f"lower(hex(randomblob({len(real) // 2})))"
        values = ", ".join(fresh if name == "id" else name for name in names)
        db.execute(
            "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
            f"INSERT INTO handoffs ({', '.join(names)}) SELECT {values} FROM n, handoffs",
            [size],
        )
    assert machine.hnode("inbox")["total"] == size
    return machine, real


def main() -> None:
    with scratch() as folder:
        nodes = [node(folder / str(size), size) for size in (100_000, 100)]
        for command in ("inbox", "show"):
            times: list[list[float]] = [[], []]
            for _ in range(ROUNDS):
                for seconds, (machine, real) in zip(times, nodes, strict=True):
                    args = [real] if command == "show" else []
                    seconds.append(machine.run(HNODE, command, *args).seconds)
            report(f"{command} with 100 handoffs, ms", [1000 * time for time in times[1]])
            report(f"{command} with 100,000 against 100", ratios(*times), at_most=2)


if __name__ == "__main__":
    main()
