"""Calling another node."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import Callable, NamedTuple

from ._rpc import Json, Process, StrPath


class Reply(NamedTuple):
    """What came of a call."""

    #: The answer, which is somebody else's text. With an `id`, it says why there is none.
    text: str
    #: The files that came with it. They are kept for 30 days.
    files: list[Path]
    #: None if no responder answered, or the other node is too old for conversations.
    conversation: str | None
    #: The handoff that the text became, if no responder answered it.
    id: str | None


class Connection:
    """A conversation with another node. Nothing happens before its first call."""

    def __init__(self, process: Callable[[], Process], who: str, conversation: str | None) -> None:
        self._process, self._who, self._is_new = process, who, conversation is None
        #: Give this to `connect` to go on from another process.
        self.conversation = os.urandom(8).hex() if conversation is None else conversation

    def input(self, text: str, *, files: Iterable[StrPath] = (), timeout: float = 300) -> Reply:
        """Sends a text, and waits for the whole answer. A call is never repeated."""
        return self._reply(self._process().call("input", **self._params(text, files, timeout)))

    async def input_async(
        self, text: str, *, files: Iterable[StrPath] = (), timeout: float = 300
    ) -> Reply:
        """Like `input`. Cancelling its task cancels the call, and stops the responder."""
        params = self._params(text, files, timeout)
        return self._reply(await self._process().call_async("input", **params))

    def stream(self, text: str, *, files: Iterable[StrPath] = (), timeout: float = 300) -> Stream:
        """Like `input`, for `for` or `async for`. Leaving the loop early cancels the call."""
        return Stream(self, {**self._params(text, files, timeout), "stream": True})

    def _params(self, text: str, files: Iterable[StrPath], timeout: float) -> Json:
        whom = {"to": self._who, "conversation": self.conversation, "fallback": self._is_new}
        return {**whom, "text": text, "files": paths(files), "timeout": timeout}

    def _reply(self, result: Json) -> Reply:
        self._who = result["address"]
        files = [Path(file) for file in result["files"]]
        return Reply(result["text"], files, result["conversation"], result["id"])


class Stream:
    """The text of a reply in pieces. The call is made when the loop begins."""

    def __init__(self, connection: Connection, params: Json) -> None:
        self._connection = connection
        self._params = [params]
        self._reply: Reply | None = None

    @property
    def reply(self) -> Reply:
        """The whole reply, once the loop has ended."""
        if self._reply is None:
            raise RuntimeError(
                "the reply is whole only after a loop has read the stream to its end"
            )
        return self._reply

    def __iter__(self) -> Iterator[str]:
        for kind, value in self._connection._process().events("input", self._begin()):
            yield from self._take(kind, value)

    async def __aiter__(self) -> AsyncIterator[str]:
        async for kind, value in self._connection._process().events_async("input", self._begin()):
            for piece in self._take(kind, value):
                yield piece

    def _begin(self) -> Json:
        if not self._params:
            raise RuntimeError("a stream is read once; another loop would make the call again")
        return self._params.pop()

    def _take(self, kind: str, value: Json) -> list[str]:
        if kind == "piece":
            return [value["text"]]
        self._reply = self._connection._reply(value)
        return []


def paths(files: Iterable[StrPath]) -> list[Path]:
    """One path is no list of its letters."""
    return [Path(files)] if isinstance(files, (str, os.PathLike)) else [Path(it) for it in files]
