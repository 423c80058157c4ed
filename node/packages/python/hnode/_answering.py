"""Running a handler for each call: on a thread, and then in the loop if it is async."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import logging
import queue
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Callable

from ._host import Call, Handler, Serving
from ._rpc import Event, Process


async def serve(
    process: Process, handler: Handler, listen: str | None, ready: Callable[[Serving], Any] | None
) -> None:
    host = _Host(process, handler)
    try:
        with process.request("host", {"listen": listen}, host.take):
            while (event := await host.events.get())[0] == "serving":
                if ready:
                    ready(Serving(event[1]["address"], event[1]["listen"]))
            raise event[1]
    finally:
        host.close()


class _Host:
    """Its threads, unlike those of an executor, do not keep a program from ending."""

    def __init__(self, process: Process, handler: Handler) -> None:
        self.process, self.handler, self.loop = process, handler, asyncio.get_running_loop()
        self.events = asyncio.Queue[Event]()
        self.running: dict[int, _Answer] = {}
        self._queue: queue.SimpleQueue[_Answer | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def take(self, event: Event) -> None:
        """On the thread that reads the child."""
        kind, it = event
        if kind == "call":
            files = [Path(file) for file in it["files"]]
            call = Call(it["text"], it["caller"], it["conversation"], files, threading.Event())
            answer = self.running[it["call"]] = _Answer(self, it["call"], call)
            self._queue.put(answer)
            if not self._idle.acquire(blocking=False):
                threading.Thread(target=self._work, daemon=True).start()
        elif kind == "cancelled":
            if stopped := self.running.get(it["call"]):
                stopped.cancel()
        else:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self.loop.call_soon_threadsafe(self.events.put_nowait, event)

    def close(self) -> None:
        for answer in list(self.running.values()):
            answer.cancel()
        self._queue.put(None)

    def _work(self) -> None:
        for answer in iter(self._queue.get, None):
            answer.run()
            self._idle.release()
        self._queue.put(None)


class _Answer:
    """One call, until its reply has ended."""

    def __init__(self, host: _Host, number: int, call: Call) -> None:
        self._host, self._number, self._call = host, number, call
        self._in_loop: Future[None] | None = None

    def cancel(self) -> None:
        self._host.running.pop(self._number, None)
        self._call.cancelled.set()
        if self._in_loop:
            self._in_loop.cancel()

    def run(self) -> None:
        with self._reporting():
            given = self._host.handler(self._call)
            if inspect.isawaitable(given) or isinstance(given, AsyncIterable):
                self._in_loop = asyncio.run_coroutine_threadsafe(
                    self._later(given), self._host.loop
                )
                if self._call.cancelled.is_set():
                    self._in_loop.cancel()
            else:
                self._send_all(given)

    async def _later(self, given: object) -> None:
        with self._reporting():
            given = await given if inspect.isawaitable(given) else given
            if given is None or isinstance(given, str):
                self._send_all(given)
            elif isinstance(given, AsyncIterable):
                await self._send_each(given)
            else:
                await asyncio.to_thread(self._send_all, given)

    async def _send_each(self, pieces: AsyncIterable[object]) -> None:
        try:
            async for piece in pieces:
                if isinstance(piece, Path):
                    await asyncio.to_thread(self._send, piece)
                else:
                    self._send(piece)
                # A handler that never waits must still hear that its call has ended.
                await asyncio.sleep(0)
        finally:
            if isinstance(pieces, AsyncGenerator):
                await pieces.aclose()
        self._end()

    def _send_all(self, given: object) -> None:
        if given is None or isinstance(given, str):
            self._end(text=_sound(given or ""))
            return
        if isinstance(given, (bytes, dict)) or not isinstance(given, Iterable):
            given = [given]
        for piece in given:
            self._send(piece)
            if self._call.cancelled.is_set():
                return
        self._end()

    def _send(self, piece: object) -> None:
        if isinstance(piece, str):
            self._host.process.notify("reply", call=self._number, text=_sound(piece))
        elif isinstance(piece, Path):
            self._host.process.call("attach", call=self._number, file=piece)
        else:
            raise TypeError(f"a handler gives str or pathlib.Path, and not {type(piece).__name__}")

    def _end(self, **last: str) -> None:
        self._host.running.pop(self._number, None)
        self._host.process.notify("reply", call=self._number, done=True, **last)

    @contextlib.contextmanager
    def _reporting(self) -> Generator[None, None, None]:
        try:
            yield
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if not self._call.cancelled.is_set():
                said = "the handler failed on a call from %s"
                logging.getLogger("hnode").exception(said, self._call.caller)
                self._end(error=ascii(error))


def _sound(text: str) -> str:
    """Half a character, as in a file name of another encoding, is no JSON that the node reads."""
    return text.encode(errors="replace").decode()
