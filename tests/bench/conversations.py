"""The Python package against ConnectOnion's SDK, and a node's memory under conversations.

Needs the `echo` example, and ConnectOnion where `tests/interop/run install` puts it.
"""

import json
import statistics
from pathlib import Path

from input import PEER, TEXT, await_port
from measure import (
    EXAMPLES,
    HERE,
    HNODE,
    PEER_BIN,
    Machine,
    Server,
    isolate,
    ratios,
    report,
    scratch,
)

OURS = [PEER_BIN / "python", HERE / "conversations_side.py"]
ROUNDS, CALLS = 15, 50


def peak(node: Server) -> float:
    """The memory of the `hnode rpc` that a script has started, in MiB."""
    child = Path(f"/proc/{node.pid}/task/{node.pid}/children").read_text()
    return Server(int(child), None).mebibytes()


def main() -> None:
    isolate()
    with scratch() as folder:
        names = "caller", "python", "rust", "peer"
        caller, python, rust, host = machines = [Machine(folder / name) for name in names]
        for machine in machines:
            machine.env["PYTHONPATH"] = str(HERE / "../../node/packages/python")
            machine.env["PYTHONPYCACHEPREFIX"] = str(folder / "compiled")
            machine.env["PATH"] = f"{HNODE.parent}:{machine.env['PATH']}"
        del host.env["PYTHONPYCACHEPREFIX"]
        for callee in python, rust:
            callee.hnode("trust", "add", caller.hnode("id")["address"])
            (callee.home / "node/config.toml").write_text("[live]\ncalls_per_minute = 100_000\n")
        with (
            python.serving(*OURS, "host") as hosted,
            rust.serving(EXAMPLES / "echo") as echo,
            host.serving(*PEER) as peer,
        ):
            for name, it in ("python", hosted), ("rust", echo):
                caller.hnode("contact", name, it.ready["address"], "--direct", it.ready["listen"])
            await_port(8000)
            sides = [
                (caller, [*OURS, "time", "python"]),
                (caller, [*OURS, "time", "rust"]),
                (host, [*PEER, peer.ready["address"]]),
            ]
            calls = [
                [
                    statistics.median(json.loads(by.run(*it, TEXT, CALLS).printed))
                    for by, it in sides
                ]
                for _ in range(ROUNDS)
            ]
            scripts = [[by.run(*it, TEXT, 1).seconds for by, it in sides] for _ in range(ROUNDS)]
            for what, rounds, target in ("input()", calls, 1 / 50), ("a script", scripts, 1 / 5):
                to_python, to_rust, theirs = zip(*rounds, strict=True)
                report(f"{what} with ConnectOnion, ms", [1000 * it for it in theirs])
                for name, ours in ("Python", to_python), ("Rust", to_rust):
                    report(
                        f"{what} from Python to a host in {name}, ms", [1000 * it for it in ours]
                    )
                    report("  against ConnectOnion's", ratios(ours, theirs), at_most=target)
        for load in "largest", "many":
            peaks = []
            for _ in range(3):
                with python.serving(*OURS, "host") as hosted:
                    where = ["--direct", hosted.ready["listen"]]
                    caller.hnode("contact", "python", hosted.ready["address"], *where)
                    with caller.serving(*OURS, load, "python") as calling:
                        peaks.append((peak(hosted), peak(calling)))
            what = "a streamed reply of 4 MiB" if load == "largest" else "1,000 conversations"
            for side, values in zip(("callee", "caller"), zip(*peaks, strict=True), strict=True):
                report(f"{what}: the {side}'s node, MiB", values, at_most=64)


if __name__ == "__main__":
    main()
