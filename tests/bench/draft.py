"""Drafting beside a bare serde_json pass and ConnectOnion, and a hook and a query beside drafting.

The 1 GB transcript takes about a minute to generate; `--quick` leaves it out. ConnectOnion comes
from `tests/interop/run install`, and runs in a network namespace that leads nowhere.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from measure import EXAMPLES, HERE, HNODE, PEER_BIN, Machine, Run, isolate, ratios, report, scratch

QUICK = "--quick" in sys.argv
ROUNDS = 3 if QUICK else 9
#: Nearly every call of the generated transcript holds some of these words, which is the slow case.
QUESTION = "is the cargo test of peer and reader ok"
#: The four passes that `co handoff` makes over a transcript. Its start-up is not counted.
CONNECTONION = """
import sys, time
from connectonion.handoff import sessions
start = time.perf_counter()
for read in (sessions.read_turns, sessions.places, sessions.titles, sessions.reads_private):
    read("claude", sys.argv[1])
print(time.perf_counter() - start)
"""


def generate(megabytes: int, folder: Path) -> Path:
    path = folder / f"{megabytes}.jsonl"
    subprocess.run([sys.executable, HERE / "gen_transcript.py", str(megabytes), path], check=True)
    return path


def draft(user: Machine, address: str, transcript: Path, *flags: str) -> Run:
    """The whole process: reading, the secret check, saving the draft and printing its preview."""
    source = ["--session", transcript, "--writer", "none"]
    return user.run(HNODE, "send", address, "Go on", *source, *flags)


def work_log(user: Machine, transcript: Path) -> None:
    """Hands `transcript` to another node with its work log, and searches that there."""
    reader, sealed = Machine(user.home.parent / "reader"), user.home / "sealed.hnode"
    address = reader.hnode("init")["address"]
    logged = [draft(user, address, transcript, "--with-session") for _ in range(ROUNDS)]
    handoff = user.hnode("drafts")["drafts"][0]["draft"]
    user.hnode("send", address, "--draft", handoff, "--yes", "--out", sealed)
    reader.hnode("open", sealed, "--agent", "none")
    drafts, queries = [], []
    for _ in range(ROUNDS):
        drafts.append(draft(user, address, transcript).seconds)
        queries.append(reader.run(HNODE, "query", handoff, QUESTION))
    assert "shell, succeeded] cargo test" in queries[0].printed, "the log was not searched"
    seconds = [run.seconds for run in queries]
    report("100 MB draft with its work log, ms", [1000 * run.seconds for run in logged])
    report("100 MB draft with its work log, peak MiB", [run.mebibytes for run in logged])
    report("query over that log, ms", [1000 * each for each in seconds])
    report("query over that log, peak MiB", [run.mebibytes for run in queries])
    report("query over that log against a draft", ratios(seconds, drafts), at_most=1)


def connectonion(user: Machine, transcript: Path) -> float:
    return float(user.run(PEER_BIN / "python", "-c", CONNECTONION, transcript).printed.split()[-1])


def add_turn(transcript: Path) -> None:
    with transcript.open("a") as out:
        for kind, text in ("user", "Go on with the parser."), ("assistant", "It is done."):
            out.write(json.dumps({"type": kind, "message": {"content": text}}) + "\n")


def add_image_row(transcript: Path) -> None:
    with transcript.open("a") as out:
        out.write('{"type":"user","message":{"content":[{"type":"image","source":{"data":"')
        for _ in range(50):
            out.write("QUJD" * 250_000)
        out.write('"}},{"type":"text","text":"What is this?"}]}}\n')


def main() -> None:
    isolate()
    with scratch() as folder:
        user, transcript = Machine(folder / "home"), generate(100, folder)
        address = user.hnode("init")["address"]
        hook = json.dumps({"hook_event_name": "PreCompact", "transcript_path": str(transcript)})
        bare, drafts, firsts, hooks, theirs = [], [], [], [], []
        for _ in range(ROUNDS):
            bare.append(user.run(EXAMPLES / "bare_pass", transcript).seconds)
            drafts.append(draft(user, address, transcript))
            shutil.rmtree(user.home / "node/cache", ignore_errors=True)
            firsts.append(user.run(HNODE, "hook", stdin=hook).seconds)
            add_turn(transcript)
            hooks.append(user.run(HNODE, "hook", stdin=hook).seconds)
            theirs.append(connectonion(user, transcript))
        assert user.hnode("list")["total"], "the hook filed nothing"
        ours = [run.seconds for run in drafts]
        report("100 MB draft, ms", [1000 * seconds for seconds in ours])
        report("100 MB draft, peak MiB", [run.mebibytes for run in drafts], at_most=48)
        report("100 MB draft against a bare pass", ratios(ours, bare), at_most=3)
        report("100 MB draft against ConnectOnion's reading", ratios(ours, theirs), at_most=0.1)
        report("100 MB, the first hook against a draft", ratios(firsts, ours), at_most=1)
        report("100 MB, a hook after one more turn, ms", [1000 * seconds for seconds in hooks])
        report("100 MB, that hook against a draft", ratios(hooks, ours), at_most=0.2)
        work_log(user, transcript)

        if not QUICK:
            paths = generate(1000, folder), transcript
            pairs = [[draft(user, address, path) for path in paths] for _ in range(5)]
            report("1 GB draft, peak MiB", [huge.mebibytes for huge, _ in pairs], at_most=48)
            growth = [huge.seconds / usual.seconds for huge, usual in pairs]
            report("1 GB draft against 100 MB", growth, at_most=11)

        add_image_row(transcript)
        peak = draft(user, address, transcript).mebibytes
        report("100 MB draft with one more row of 50 MB, peak MiB", [peak], at_most=48)


if __name__ == "__main__":
    main()
