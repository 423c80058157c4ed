"""ConnectOnion's side of `input.py`, which runs this with ConnectOnion's own Python.

With no arguments it hosts an echo. With ADDRESS TEXT CALLS it prints each call's seconds.
"""

import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

PORT = 8000
co: Any = importlib.import_module("connectonion")


class Echo:
    """Stands where the host expects a model."""

    model = "echo"

    def complete(self, messages: list[Any], **_: Any) -> Any:
        said = [message["content"] for message in messages if message["role"] == "user"]
        return co.core.llm.LLMResponse(content=said[-1], tool_calls=[], raw_response=None)


def serve() -> None:
    keys, folder = co.address.generate(), Path(".co").resolve()
    folder.mkdir()
    co.address.save(keys, folder)
    (folder / "host.yaml").write_text("name: echo\n")
    ready, sys.stdout = sys.stdout, sys.stderr

    async def started() -> None:
        print(json.dumps({"address": keys["address"]}), file=ready, flush=True)

    agent = co.Agent("echo", llm=Echo(), quiet=True, log=False)
    co.host(agent, port=PORT, trust="open", relay_url=None, co_dir=folder, on_agent_startup=started)


def call(address: str, text: str, calls: str) -> None:
    keys, seconds = co.address.generate(), []
    for _ in range(int(calls)):
        # A new conversation each time, since a growing history would slow it down. It is also
        # spared asking a relay where the host is.
        remote = co.connect(address, keys=keys, relay_url=f"ws://127.0.0.1:{PORT}")
        remote._resolved_endpoint, remote._endpoint_resolved = f"ws://127.0.0.1:{PORT}/ws", True
        start = time.perf_counter()
        reply = remote.input(text)
        seconds.append(time.perf_counter() - start)
        assert reply.text == text, reply
    print(json.dumps(seconds))


if __name__ == "__main__":
    if sys.argv[1:]:
        call(*sys.argv[1:])
    else:
        serve()
