"""A program on the Python package: `talk host`, or `talk WHO FILE`. `talk.mts` is its twin."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import hnode

turns: dict[str, int] = {}


def count(call: hnode.Call) -> Iterator[str | Path]:
    turns[call.conversation] = turns.get(call.conversation, 0) + 1
    yield f"Turn {turns[call.conversation]}.\n"
    # The caller makes this file when it has the first piece, so nothing else proves a stream.
    heard = Path(call.text)
    while not heard.exists():
        time.sleep(0.02)
    for file in call.files:
        Path("shouted.txt").write_text(file.read_text().upper())
        yield f"Read {file.name}.\n"
        yield Path("shouted.txt")
    yield "Bye."


def talk(who: str, file: str) -> None:
    connection = hnode.connect(who)
    for turn in range(3):
        heard, pieces = Path(f"heard-{turn}").absolute(), []
        stream = connection.stream(str(heard), files=[file] if turn == 1 else [])
        for piece in stream:
            pieces.append(piece)
            heard.touch()
        assert "".join(pieces) == stream.reply.text
        files = [[it.name, it.read_text()] for it in stream.reply.files]
        print(json.dumps({"first": pieces[0], "text": stream.reply.text, "files": files}))


if sys.argv[1] == "host":
    hnode.host(count, ready=lambda it: print(json.dumps(it._asdict()), flush=True))
else:
    talk(*sys.argv[1:])
