"""`input()` to an echo handler, against ConnectOnion's SDK with its own host.

Needs the `echo` example, and ConnectOnion where `tests/interop/run install` puts it.
"""

import json
import socket
import statistics
import sys
import time

from measure import EXAMPLES, HERE, PEER_BIN, Machine, isolate, ratios, report, scratch

PEER = [PEER_BIN / "python", HERE / "input_peer.py"]
TEXT = "Is the release ready?"


def await_port(port: int) -> None:
    """The host reports a moment before it listens."""
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    sys.exit("ConnectOnion's host did not start")


def main() -> None:
    rounds, calls = 7, 50
    isolate()

    with scratch() as folder:
        caller, callee, host = (Machine(folder / name) for name in ("caller", "callee", "host"))
        callee.hnode("trust", "add", caller.hnode("id")["address"])
        (callee.home / "node/config.toml").write_text("[live]\ncalls_per_minute = 100_000\n")
        with callee.serving(EXAMPLES / "echo") as echo, host.serving(*PEER) as peer:
            caller.hnode("contact", "echo", echo.ready["address"], "--direct", echo.ready["listen"])
            await_port(8000)
            sides = [[EXAMPLES / "echo", "echo"], [*PEER, peer.ready["address"]]]
            runs = [
                [json.loads(caller.run(*side, TEXT, calls).printed) for side in sides]
                for _ in range(rounds)
            ]
    ours, theirs = ([statistics.median(run[side]) for run in runs] for side in (0, 1))
    report("input(), ms", [1000 * seconds for seconds in ours])
    report("ConnectOnion's input(), ms", [1000 * seconds for seconds in theirs])
    report("input() against ConnectOnion's", ratios(ours, theirs), at_most=0.1)
    first = ratios(*([run[side][0] for run in runs] for side in (0, 1)))
    report("the same for a process's first call, which connects", first)


if __name__ == "__main__":
    main()
