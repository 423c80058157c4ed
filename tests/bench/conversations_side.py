"""The scripts on the Python package that `conversations.py` runs."""

import json
import sys
import time
from collections.abc import Iterator

import hnode

LINE = "The release is ready, and all of its tests have passed on main.\n"
LARGEST = 4 << 20


def echo(call: hnode.Call) -> str | Iterator[str]:
    piece = LINE * 16
    return (piece for _ in range(LARGEST // len(piece))) if call.text == "largest" else call.text


def timed(who: str, text: str, calls: str) -> list[float]:
    connection, seconds = hnode.connect(who), []
    for _ in range(int(calls)):
        start = time.perf_counter()
        reply = connection.input(text)
        seconds.append(time.perf_counter() - start)
        assert reply.text == text, reply
    return seconds


def many(who: str) -> None:
    """Each conversation has a second call after all have begun, and 200 calls overlap."""
    from concurrent.futures import ThreadPoolExecutor

    connections = [hnode.connect(who) for _ in range(1000)]
    connections[0].input(LINE)
    with ThreadPoolExecutor(200) as pool:
        for _ in range(2):
            replies = list(pool.map(lambda it: it.input(LINE), connections))
            assert len({reply.conversation for reply in replies if reply.text == LINE}) == 1000


match sys.argv[1:]:
    case ["host"]:
        hnode.host(
            echo, listen="127.0.0.1:0", ready=lambda it: print(json.dumps(it._asdict()), flush=True)
        )
    case ["time", *arguments]:
        print(json.dumps(timed(*arguments)))
    case [load, who]:
        if load == "many":
            many(who)
        else:
            assert sum(map(len, hnode.connect(who).stream(load))) == LARGEST
        # It stays, so that its node can be measured.
        print("{}", flush=True)
        sys.stdin.read()
