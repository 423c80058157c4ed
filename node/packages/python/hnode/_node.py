"""Your own node."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Callable

from ._calls import Connection, paths
from ._handoffs import Arrival, Brief, Draft, Handoff
from ._host import Handler, Serving
from ._rpc import Process, StrPath, find_program


class Node:
    """The node in the folder `home`, or the one that the `hnode` command uses.

    Its methods may be called from any thread. From async code, use `asyncio.to_thread` for those
    that have no async form.
    """

    def __init__(self, home: StrPath | None = None, *, program: StrPath | None = None) -> None:
        self._home = [f"--home={Path(home).absolute()}"] if home else []
        self._program, self._starting = program, threading.Lock()
        self._running: Process | None = None

    def connect(self, who: str, *, conversation: str | None = None) -> Connection:
        """Begins a conversation with a saved name or an address, or goes on with an earlier one."""
        return Connection(self._process, who, conversation)

    def host(
        self,
        handler: Handler,
        *,
        listen: str | None = None,
        ready: Callable[[Serving], Any] | None = None,
    ) -> None:
        """Answers your contacts' calls with `handler`, until Ctrl-C. No other call reaches it."""
        import asyncio

        asyncio.run(self.host_async(handler, listen=listen, ready=ready))

    async def host_async(
        self,
        handler: Handler,
        *,
        listen: str | None = None,
        ready: Callable[[Serving], Any] | None = None,
    ) -> None:
        """Like `host`, until its task is cancelled."""
        from ._answering import serve

        await serve(self._process(), handler, listen, ready)

    @property
    def address(self) -> str:
        """What others call this node."""
        return str(self._process().call("me")["address"])

    def draft(
        self,
        to: str,
        task: str,
        *,
        files: Iterable[StrPath] = (),
        session: str | None = None,
        with_code: bool = False,
        redact: bool = False,
    ) -> Draft:
        """Drafts a handoff, and sends nothing. `session` is an agent session's id, or `latest`."""
        source = {"session": session, "cwd": Path(), "with_code": with_code, "redact": redact}
        it = self._process().call("draft", to=to, task=task, files=paths(files), **source)
        return Draft(it["draft"], it["text"], it["approval"])

    def send(self, draft: Draft) -> Handoff:
        """Sends a draft whose text your user has approved. Sending it twice makes one handoff."""
        return Handoff.of(self._process().call("send", draft=draft.id, approval=draft.approval))

    def inbox(self, *, search: str | None = None, limit: int = 50) -> list[Handoff]:
        """Fetches mail, and lists the handoffs that you have received, newest first."""
        return self._list(search=search, limit=limit)

    def sent(self, *, search: str | None = None, limit: int = 50) -> list[Handoff]:
        """The same for those that you have sent."""
        return self._list(search=search, limit=limit, sent=True)

    def show(self, id: str) -> Brief:
        """Reads a handoff. Its sender learns that it was read."""
        it = self._process().call("show", id=id)
        return Brief(it["text"], [*map(Path, it["files"])], it)

    def status(self, id: str) -> Handoff:
        """Fetches mail, and gives a handoff with its thread."""
        return Handoff.of(self._process().call("status", id=id))

    def accept(self, id: str, text: str = "") -> Handoff:
        return self._say("accept", id, text)

    def decline(self, id: str, text: str = "") -> Handoff:
        return self._say("decline", id, text)

    def withdraw(self, id: str, text: str = "") -> Handoff:
        return self._say("withdraw", id, text)

    def ask(self, id: str, text: str, *, files: Iterable[StrPath] = ()) -> Handoff:
        return self._say("ask", id, text, files=paths(files))

    def answer(
        self, id: str, text: str, *, question: int | None = None, files: Iterable[StrPath] = ()
    ) -> Handoff:
        """Answers the question with that number, or else the oldest that is open."""
        return self._say("answer", id, text, question=question, files=paths(files))

    def done(self, id: str, text: str = "", *, files: Iterable[StrPath] = ()) -> Handoff:
        return self._say("done", id, text, files=paths(files))

    def wait(self, id: str | None = None, *, timeout: float | None = None) -> bool:
        """Waits for words in a handoff that `status` has not given, or for the end of its work.

        With no `id`, waits for anything that `inbox` has not listed. False if the time ran out.
        """
        return bool(self._process().call("wait", id=id, timeout=timeout))

    def watch(self) -> Iterator[Arrival]:
        """Yields each thing that arrives once the loop has begun."""
        for _, it in self._process().events("watch", {}):
            yield Arrival(it["id"], it["why"])

    def close(self) -> None:
        """Cancels what is under way, and ends the child process."""
        with self._starting:
            running, self._running = self._running, None
        if running and running.is_usable:
            running.close()

    def __enter__(self) -> Node:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _list(self, **params: Any) -> list[Handoff]:
        return [Handoff.of(it) for it in self._process().call("list", **params)["handoffs"]]

    def _say(self, action: str, id: str, text: str, **more: Any) -> Handoff:
        return Handoff.of(self._process().call("say", id=id, action=action, text=text, **more))

    def _process(self) -> Process:
        with self._starting:
            if not (self._running and self._running.is_usable):
                program = os.fspath(self._program or find_program())
                self._running = Process([program, "--json", *self._home, "rpc"])
            return self._running
