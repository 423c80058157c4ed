"""The secret check on 200 MiB that are not text, beside the first release's.

A whole draft also copies and syncs the file. Previewing it again only hashes and checks it. The
first release is built once, under target/, unless HNODE_OLD_BIN names an optimised build of it.
"""

import json
import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from measure import HERE, HNODE, Machine, ratios, report, scratch

MEBIBYTES = 200
ROUNDS = 5


def first_release() -> Path:
    if named := os.environ.get("HNODE_OLD_BIN"):
        return Path(named).resolve()
    source = Path(subprocess.check_output([HERE / "../release/pinned"], text=True).strip())
    build = ["cargo", "build", "--release", "--locked", "--bin", "hnode", "--target-dir", "target"]
    subprocess.run([*build, "--workspace"], cwd=source, check=True)
    return source / "target/release/hnode"


def draft(program: Path, folder: Path, attachment: Path) -> tuple[float, float]:
    """The seconds of a whole draft, and of its check."""
    user = Machine(folder)
    address = json.loads(user.run(program, "--json", "init").printed)["address"]
    (folder / "notes.md").write_text("The capture is attached.\n")
    source = ["--from-file", "notes.md", "--attach", attachment]
    send = [program, "--json", "send", address]
    whole = user.run(*send, "Read it", *source)
    # A node notes which files have passed, and would not try its rules on them again.
    with closing(sqlite3.connect(folder / "node/node.db")) as db, db:
        db.execute("UPDATE drafts SET previewed = NULL")
        db.execute("DELETE FROM meta WHERE key LIKE 'checks of %'")
    check = user.run(*send, "--draft", json.loads(whole.printed)["draft"])
    shutil.rmtree(folder)
    return whole.seconds, check.seconds


def main() -> None:
    old = first_release()
    with scratch() as folder:
        attachment, noise = folder / "capture.bin", random.Random(1)
        with attachment.open("wb") as file:
            file.writelines(noise.randbytes(1 << 20) for _ in range(MEBIBYTES))
            os.fsync(file.fileno())
        rounds = [
            [draft(it, folder / "home", attachment) for it in (old, HNODE)] for _ in range(ROUNDS)
        ]
    for part, (what, target) in enumerate([("a whole draft", None), ("the check", 10)]):
        first, ours = ([pair[release][part] for pair in rounds] for release in (0, 1))
        report(f"200 MiB of noise, {what}, seconds", ours)
        report("the same in the first release, seconds", first)
        report("times the first release's speed", ratios(first, ours), at_least=target)


if __name__ == "__main__":
    main()
