"""The child process `hnode rpc`, and requests to it."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import shutil
import subprocess
import sys
import threading
import weakref
from collections.abc import AsyncGenerator, Generator
from pathlib import Path
from typing import IO, Any, Callable, Union, cast

from ._errors import HnodeError, NodeExited, error_of

Json = dict[str, Any]
StrPath = Union[str, "os.PathLike[str]"]
#: A notification's method and parameters, or last of all `result` or `error` and its value.
Event = tuple[str, Any]


def find_program() -> str:
    """The program that was installed with this package, or else the one on PATH."""
    name, packages = "hnode.exe" if sys.platform == "win32" else "hnode", Path(__file__).parents[1]
    # `pip install --target` moves it without changing the record.
    places = [packages / "bin" / name]
    for record in packages.glob("hnode-*.dist-info/RECORD"):
        files = (line.split(",")[0] for line in record.read_text("utf-8").splitlines())
        places += [packages / file for file in files if file.endswith(f"/{name}")]
    return next((str(it) for it in places if it.is_file()), None) or shutil.which(name) or name


class Process:
    """One child. It ends when its input does, and so with this process."""

    def __init__(self, argv: list[str]) -> None:
        try:
            # Apart from the terminal, so that Ctrl-C cancels a call and not the node.
            self._child = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            message = f"cannot start {argv[0]}: {error}. Install hnode's wheel, which holds it"
            raise NodeExited("node_exited", message, "pip show hnode") from error
        self._input = cast(IO[bytes], self._child.stdin)
        self._ids, self._writing, self._is_ours = itertools.count(1), threading.RLock(), True
        _started.add(self)
        self._waiting: dict[int, Callable[[Event], None]] = {}
        self._death: HnodeError | None = None
        self._reader = threading.Thread(target=self._read, name="hnode", daemon=True)
        self._reader.start()

    @property
    def is_usable(self) -> bool:
        return self._death is None and self._is_ours

    def disown(self) -> None:
        """In a fork, which must neither write to its parent's child nor keep it alive."""
        self._is_ours = False
        with contextlib.suppress(ValueError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self._input.fileno(), inheritable=False)

    def close(self) -> None:
        for request in list(self._waiting):
            self.notify("cancel", request=request)
        with self._writing, contextlib.suppress(OSError):
            self._input.close()
        self._reader.join()

    def notify(self, method: str, **params: Any) -> None:
        self._write({"method": method, "params": params})

    def events(self, method: str, params: Json) -> Generator[Event, None, None]:
        """The notifications of a request, and then its result. Leaving early cancels it."""
        arrived: queue.SimpleQueue[Event] = queue.SimpleQueue()
        with self.request(method, params, arrived.put):
            while (event := _checked(arrived.get()))[0] != "result":
                yield event
        yield event

    async def events_async(self, method: str, params: Json) -> AsyncGenerator[Event, None]:
        import asyncio  # It takes longer to load than a call takes.

        loop, arrived = asyncio.get_running_loop(), asyncio.Queue[Event]()

        def deliver(event: Event) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(arrived.put_nowait, event)

        with self.request(method, params, deliver):
            while (event := _checked(await arrived.get()))[0] != "result":
                yield event
        yield event

    def call(self, method: str, **params: Any) -> Any:
        return list(self.events(method, params))[-1][1]

    async def call_async(self, method: str, **params: Any) -> Any:
        return [event async for event in self.events_async(method, params)][-1][1]

    @contextlib.contextmanager
    def request(
        self, method: str, params: Json, deliver: Callable[[Event], None]
    ) -> Generator[None, None, None]:
        """Has the reading thread `deliver` each event. Leaving before the last cancels it."""
        request = next(self._ids)
        self._waiting[request] = deliver
        try:
            # The reader sets this before it tells those who wait.
            if self._death:
                raise self._death
            self._write({"id": request, "method": method, "params": params})
            yield
        finally:
            if self._waiting.pop(request, None):
                self.notify("cancel", request=request)

    def _write(self, message: Json) -> None:
        # The first line break ends whatever an interrupt has cut short.
        line = f"\n{_encode({'jsonrpc': '2.0', **message})}\n".encode()
        if self._is_ours:
            # If the child has gone, the reader says so.
            with self._writing, contextlib.suppress(OSError, ValueError):
                self._input.write(line)
                self._input.flush()

    def _read(self) -> None:
        death = None
        with cast(IO[bytes], self._child.stdout) as lines, contextlib.suppress(ValueError):
            for message in map(json.loads, lines):
                if "method" in message:
                    deliver = self._waiting.get(message["params"]["request"])
                    event = message["method"], message["params"]
                elif "id" in message:
                    deliver, error = self._waiting.pop(message["id"], None), message.get("error")
                    event = "result", message.get("result")
                    if error:
                        event = "error", error_of(error["message"], error["data"])
                else:
                    death, deliver = _refusal_to_start(message), None
                if deliver:
                    deliver(event)
        self._child.kill()
        said = f"the hnode program ended with status {self._child.wait()}"
        self._death = death or NodeExited("node_exited", said, "hnode doctor")
        for deliver in list(self._waiting.values()):
            deliver(("error", self._death))


_started: weakref.WeakSet[Process] = weakref.WeakSet()


def _disown_all() -> None:
    for process in _started:
        process.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)


def _refusal_to_start(report: Json) -> HnodeError:
    error = report["error"]
    if error["code"] == "usage":
        said = "the hnode program is older than this package; upgrade it"
        return NodeExited("node_exited", said, "hnode --version")
    return error_of(error["message"], {**error, "next": report["next"]})


def _checked(event: Event) -> Event:
    if event[0] == "error":
        raise event[1]
    return event


def _path(value: StrPath) -> str:
    """The child stays in the folder where it started."""
    return str(Path(value).absolute())


_encode = json.JSONEncoder(default=_path, check_circular=False).encode
