"""What happened in a fault run, and the promises that it broke."""

from __future__ import annotations

from collections import Counter, defaultdict

#: An event, the event that must follow it, and what it means if that never comes.
RULES = [
    ("accepted", "arrived", "was accepted and never arrived"),
    ("accepted", "delivered", "never got its receipt"),
    ("delivered", "committed by then", "was called delivered too early"),
    ("arrived", "offered", "arrived and was never sent, or long after it first did"),
    ("acknowledged", "held", "was acknowledged by the relay and lost"),
    ("contested", "won by one", "did not go to exactly one of its takers"),
]


class History:
    """The events of each handoff, deposit and contest. It keeps only those that are unfinished."""

    def __init__(self) -> None:
        self.tally: Counter[str] = Counter()
        self._events: defaultdict[str, list[str]] = defaultdict(list)

    def note(self, kind: str, what: str) -> None:
        self.tally[kind] += 1
        self._events[what].append(kind)

    def has(self, kind: str, what: str) -> bool:
        return kind in self._events.get(what, ())

    def forget_finished(self) -> None:
        for what, kinds in list(self._events.items()):
            # What a sender has not answered for may yet arrive.
            if ("offered" not in kinds or "accepted" in kinds) and not faults(kinds):
                del self._events[what]

    def broken(self) -> list[str]:
        """Every promise that is not kept, or not yet."""
        return [f"{what} {it}" for what, kinds in self._events.items() for it in faults(kinds)]


def faults(kinds: list[str]) -> list[str]:
    missing = [fault for cause, effect, fault in RULES if cause in kinds and effect not in kinds]
    return missing + ["arrived more than once"] * (kinds.count("arrived") > 1)
