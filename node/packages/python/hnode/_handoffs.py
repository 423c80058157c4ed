"""Handoffs as a program sees them. `data` has every field that the node gave."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ._rpc import Json


class Draft(NamedTuple):
    """A handoff that has not been sent."""

    id: str
    #: Exactly what would leave, for a person to read before `send`.
    text: str
    #: Names that text. A draft that has changed since is not sent.
    approval: str


class Event(NamedTuple):
    """One step in a handoff's thread."""

    #: `accept`, `decline`, `question`, `answer`, `done`, `withdraw` and so on.
    kind: str
    sender: str
    text: str
    #: The number of the question that it is, or answers.
    question: int | None
    files: list[Path]


class Handoff(NamedTuple):
    """Where a handoff stands."""

    id: str
    task: str
    sender: str
    recipient: str
    #: `offered`, `in_progress`, `done`, `declined` and so on.
    work: str
    #: `queued`, `stored`, `delivered`, `read` and so on.
    delivery: str
    #: Its thread. A listing leaves this empty.
    events: list[Event]
    data: Json

    @classmethod
    def of(cls, it: Json) -> Handoff:
        events = [
            Event(e["kind"], e["from"], e["text"], e["question"], [*map(Path, e["files"])])
            for e in it.get("events", [])
        ]
        state = it["work"], it["delivery"]
        return cls(it["id"], it["task"], it["from"], it["to"], *state, events, it)


class Brief(NamedTuple):
    """What a handoff says."""

    #: Markdown, between marks that tell a model that it is somebody else's text.
    text: str
    files: list[Path]
    data: Json


class Arrival(NamedTuple):
    """Something that has come."""

    #: The handoff's.
    id: str
    #: `offer`, `question`, `answer`, `result` or `undelivered`.
    why: str
