"""`agents` and the session-start hook with 5,000 sessions on disk against 50."""

import json
import uuid
from pathlib import Path

from measure import HNODE, Machine, Run, ratios, report, scratch

ROUNDS = 21
#: The size of Codex's first row, which holds its instructions.
INSTRUCTIONS = "You are a coding agent. " * 800


def record(home: Path, cwd: Path, number: int) -> Path:
    """Writes a session of Codex or, for an even `number`, of Claude Code."""
    session, said = str(uuid.uuid4()), f"Task number {number}"
    rows: list[object]
    if number % 2:
        day = home / f".codex/sessions/2026/01/{number % 28 + 1:02}"
        path = day / f"rollout-2026-01-01T00-00-00-{session}.jsonl"
        meta = {"id": session, "cwd": str(cwd), "base_instructions": {"text": INSTRUCTIONS}}
        rows = [
            {"type": "session_meta", "payload": meta},
            {"type": "event_msg", "payload": {"type": "user_message", "message": said}},
        ]
    else:
        folder = "".join(c if c.isascii() and c.isalnum() else "-" for c in str(cwd))
        path = home / f".claude/projects/{folder}/{session}.jsonl"
        message = {"role": "user", "content": said}
        rows = [{"type": "user", "cwd": str(cwd), "sessionId": session, "message": message}]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def hook(user: Machine, event: str, **fields: str) -> Run:
    return user.run(HNODE, "hook", stdin=json.dumps({"hook_event_name": event, **fields}))


def user_with(home: Path, count: int, ours: int) -> Machine:
    """Has `count` sessions, `ours` of them in the project, and a snapshot of the newest."""
    user = Machine(home)
    user.cwd = home / "project"
    user.cwd.mkdir()
    user.run("git", "init", "-q")
    for number in reversed(range(count)):
        newest = record(home, user.cwd if number < ours else home / f"other-{number % 40}", number)
    hook(user, "SessionEnd", transcript_path=str(newest))
    first = user.run(HNODE, "--json", "agents")
    assert json.loads(first.printed)["total"] == ours
    report(
        f"first `agents`, no cache, {ours} of {count} in the project, ms", [1000 * first.seconds]
    )
    return user


def main() -> None:
    with scratch() as folder:
        sizes = [(50, 50), (5000, 50), (5000, 5000)]
        users = [user_with(folder / str(at), *size) for at, size in enumerate(sizes)]
        listings: list[list[float]] = [[], [], []]
        starts: list[list[float]] = [[], [], []]
        for _ in range(ROUNDS):
            for user, listing, start in zip(users, listings, starts, strict=True):
                listing.append(user.run(HNODE, "agents").seconds)
                started = hook(user, "SessionStart", session_id="new", source="startup")
                assert "Task number 0" in started.printed, "the hook recalled nothing"
                start.append(started.seconds)
        for what, (few, *many) in [("agents", listings), ("session-start hook", starts)]:
            report(f"{what} with 50 sessions, ms", [1000 * seconds for seconds in few])
            for where, times in zip(["50", "all"], many, strict=True):
                name = f"{what} with 5,000 sessions, {where} in the project, against 50"
                report(name, ratios(times, few), at_most=3)


if __name__ == "__main__":
    main()
