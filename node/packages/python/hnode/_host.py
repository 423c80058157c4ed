"""What a handler is given, and what it may give back."""

from __future__ import annotations

import threading
from collections.abc import AsyncIterable, Awaitable, Iterable
from pathlib import Path
from typing import Callable, NamedTuple, Union


class Call(NamedTuple):
    """A contact's call."""

    #: Somebody else's text.
    text: str
    #: The caller's verified address.
    caller: str
    #: The same for all calls of one conversation, and for no other caller's.
    conversation: str
    #: They are deleted when the call ends.
    files: list[Path]
    #: Set when the caller has given up. An async handler is also cancelled.
    cancelled: threading.Event


class Serving(NamedTuple):
    """A node that has begun to take calls."""

    address: str
    listen: str


#: Text, or a file.
Piece = Union[str, Path]
Answer = Union[Piece, Iterable[Piece], AsyncIterable[Piece], None]
#: Returns its reply, or yields it in pieces. A plain function runs on another thread.
Handler = Callable[[Call], Union[Answer, Awaitable[Answer]]]
