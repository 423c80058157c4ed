#!/usr/bin/env python3
"""Drafting and continuity, as ratios within one run.

    cargo build --release --bins --examples
    tests/bench/draft.py [--gigabyte]

HNODE_BIN names the binary; the `bare_pass` example is looked for beside it. `--gigabyte` adds a
1 GB transcript, which takes about a minute to generate.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
HNODE = Path(os.environ.get("HNODE_BIN", HERE / "../../target/release/hnode")).resolve()
BARE_PASS = HNODE.parent / "examples/bare_pass"
ROUNDS = 9
#: The size of Codex's first row, which holds its instructions.
INSTRUCTIONS = "You are a coding agent. " * 800


@dataclass
class Run:
    seconds: float
    mebibytes: float
    printed: str


class User:
    """A scratch home with a node and a git project."""

    def __init__(self, home: Path) -> None:
        self.home, self.project = home, home / "project"
        self.project.mkdir(parents=True)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "HNODE_HOME": str(home / "node")}
        self.run(["git", "init", "-q"])
        who = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
        self.run(["git", *who, "commit", "-q", "--allow-empty", "-m", "Start"])
        self.address = json.loads(self.run([HNODE, "--json", "init"]).printed)["address"]

    def run(self, argv: Sequence[str | Path], stdin: str = "") -> Run:
        with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as printed:
            given.write(stdin)
            given.seek(0)
            start = time.perf_counter()
            child = subprocess.Popen(
                argv, cwd=self.project, env=self.env, stdin=given, stdout=printed, stderr=printed
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(status)
            printed.seek(0)
            # Only the start: a child's peak memory counts from this process's.
            text = printed.read(1 << 16)
        if child.returncode:
            sys.exit(f"{argv} failed:\n{text}")
        return Run(seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1024), text)

    def draft(self, transcript: Path) -> Run:
        source: list[str | Path] = ["--session", transcript, "--writer", "none"]
        return self.run([HNODE, "--json", "send", self.address, "Go on", *source])

    def hook(self, event: str, **fields: str) -> Run:
        given = {"hook_event_name": event, "cwd": str(self.project), **fields}
        return self.run([HNODE, "hook"], json.dumps(given))

    def record_sessions(self, count: int, ours: int) -> Path:
        """Writes `count` sessions, half from each client. The first `ours` are this project's."""
        for number in reversed(range(count)):
            cwd = str(self.project if number < ours else self.home / f"other-{number % 40}")
            session, said = str(uuid.uuid4()), f"Task number {number}"
            rows: list[object]
            if number % 2:
                day = self.home / f".codex/sessions/2026/01/{number % 28 + 1:02}"
                path = day / f"rollout-2026-01-01T00-00-00-{session}.jsonl"
                meta = {"id": session, "cwd": cwd, "base_instructions": {"text": INSTRUCTIONS}}
                rows = [
                    {"type": "session_meta", "payload": meta},
                    {"type": "event_msg", "payload": {"type": "user_message", "message": said}},
                ]
            else:
                folder = "".join(c if c.isascii() and c.isalnum() else "-" for c in cwd)
                path = self.home / f".claude/projects/{folder}/{session}.jsonl"
                message = {"role": "user", "content": said}
                rows = [{"type": "user", "cwd": cwd, "sessionId": session, "message": message}]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path


def report(name: str, these: Sequence[Run], those: Sequence[Run], target: str) -> None:
    """The runs were taken in turns, so each pair saw the same machine."""
    ratios = [this.seconds / that.seconds for this, that in zip(these, those, strict=True)]
    this, that = (statistics.median(run.seconds for run in runs) * 1000 for runs in (these, those))
    print(
        f"{name}: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}; "
        f"{target}); {this:.0f} ms against {that:.0f} ms; "
        f"peak {max(run.mebibytes for run in these):.0f} MiB"
    )


def generate(megabytes: int, path: Path) -> Path:
    subprocess.run([sys.executable, HERE / "gen_transcript.py", str(megabytes), path], check=True)
    return path


def long_sessions(scratch: Path) -> None:
    user = User(scratch / "long")
    transcript = generate(100, scratch / "100.jsonl")
    bare, drafts, hooks = [], [], []
    for _ in range(ROUNDS):
        bare.append(user.run([BARE_PASS, transcript]))
        drafts.append(user.draft(transcript))
        hooks.append(user.hook("PreCompact", session_id="s", transcript_path=str(transcript)))
    assert "handoff://" in user.run([HNODE, "list"]).printed, "the hook filed nothing"
    report("100 MB draft / bare pass", drafts, bare, "at most 3, under 48 MiB")
    report("100 MB compaction hook / draft", hooks, drafts, "at most 1")

    if "--gigabyte" in sys.argv:
        huge = generate(1000, scratch / "1000.jsonl")
        pairs = [(user.draft(huge), user.draft(transcript)) for _ in range(3)]
        report("1 GB draft / 100 MB draft", *zip(*pairs, strict=True), target="at most 11")

    with transcript.open("a") as out:
        out.write('{"type":"user","message":{"content":[{"type":"image","source":{"data":"')
        for _ in range(50):
            out.write("QUJD" * 250_000)
        out.write('"}},{"type":"text","text":"What is this?"}]}}\n')
    print(f"with a 50 MB row: peak {user.draft(transcript).mebibytes:.0f} MiB (under 48)")


def many_sessions(scratch: Path) -> None:
    users = {}
    for name, count, ours in [("few", 50, 50), ("elsewhere", 5000, 50), ("here", 5000, 5000)]:
        users[name] = user = User(scratch / name)
        newest = user.record_sessions(count, ours)
        user.hook("SessionEnd", session_id=newest.stem, transcript_path=str(newest))
        first = user.run([HNODE, "--json", "agents"])
        assert json.loads(first.printed)["total"] == ours
        print(f"first `agents`, {ours} of {count} in the project: {first.seconds * 1000:.0f} ms")
    listings: dict[str, list[Run]] = {name: [] for name in users}
    starts: dict[str, list[Run]] = {name: [] for name in users}
    for _ in range(ROUNDS):
        for name, user in users.items():
            listings[name].append(user.run([HNODE, "--json", "agents"]))
            starts[name].append(user.hook("SessionStart", session_id="new", source="startup"))
            assert "Task number 0" in starts[name][-1].printed, "the hook recalled nothing"
    for name, where in [("elsewhere", "in other projects"), ("here", "all in this project")]:
        for command, runs in [("agents", listings), ("session-start hook", starts)]:
            report(f"{command}, 5,000 sessions {where} / 50", runs[name], runs["few"], "at most 3")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        long_sessions(Path(temporary).resolve())
        many_sessions(Path(temporary).resolve())
