"""A second implementation of rosters, which follows docs/design/protocol-roster.md.

Change it only to follow that page. A fault has its name from the table under "Test vectors".
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from blake3 import blake3

from envelope import Fault, Fields, is_relay, require, verify

ROSTER = b"hnode/1 roster\0"
ENTRY = b"hnode/1 roster entry\0"
ZEROS = bytes(32)
TEAM, DEVICES = range(2)
FOUND, ADD, ADD_MACHINE, ADMIN, REMOVE = range(5)
LETTER = "[a-z0-9_.\\-\u00c0-\u061b\u061d-\u1fff\u3001-\ud7ff\U00020000-\U0003ffff]"
BLANK = "[\u034f\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f\u3164]"


def is_name(text: str) -> bool:
    return bool(re.fullmatch(rf"(?!-|\.|0x){LETTER}{{1,32}}", text)) and not re.search(BLANK, text)


class Reader(Fields):
    def is_present(self) -> bool:
        """Reads the first byte of an option."""
        tag = self.take(1)[0]
        require(tag < 2, "malformed")
        return tag == 1

    def host(self) -> str:
        host = self.string()
        require(is_relay(host), "malformed")
        return host


@contextmanager
def reading(data: bytes) -> Iterator[Reader]:
    """Decodes a structure, which must fill `data`."""
    fields = Reader(data)
    try:
        yield fields
    except Fault as fault:
        raise Fault("malformed" if str(fault) == "header" else str(fault)) from None
    require(not fields.rest, "malformed")


@dataclass(frozen=True)
class Entry:
    roster: bytes
    address: bytes
    person: str
    machine: str
    relay: str | None
    nonce: bytes

    @staticmethod
    def read(fields: Reader) -> Entry:
        roster, address = fields.take(32), fields.address()
        person, machine = fields.string(), fields.string()
        relay = fields.host() if fields.is_present() else None
        return Entry(roster, address, person, machine, relay, fields.take(16))

    @staticmethod
    def open(signed: bytes, fault: str = "unsigned_entry") -> Entry:
        with reading(signed[:-64]) as fields:
            entry = Entry.read(fields)
        verify(entry.address, ENTRY, signed[:-64], signed[-64:], fault)
        return entry


@dataclass(frozen=True)
class Machine:
    entry: Entry
    admin: float
    joined: int
    since: int

    @property
    def rank(self) -> tuple[float, int, int]:
        return self.admin, self.joined, self.since

    @property
    def is_admin(self) -> bool:
        return self.admin < math.inf


@dataclass
class Roster:
    kind: int = TEAM
    title: str = ""
    #: The hash and the signer of each link.
    links: list[tuple[bytes, bytes]] = field(default_factory=list)
    listed: dict[bytes, Machine] = field(default_factory=dict)
    used: set[tuple[bytes, bytes]] = field(default_factory=set)

    @staticmethod
    def read(chain: bytes, most: float = math.inf) -> Roster:
        """The roster as it stands after `most` links."""
        require(len(chain) <= 1_048_576, "too_large")
        roster = Roster()
        with reading(chain) as links:
            while not roster.links or (links.rest and len(roster.links) < most):
                signed = links.sized()
                change = roster._apply(signed)
                require(change == REMOVE or len(chain) - len(links.rest) <= 786_432, "too_large")
            links.rest = b""
        return roster

    @property
    def id(self) -> bytes:
        return self.links[0][0] if self.links else ZEROS

    @property
    def head(self) -> bytes:
        return self.links[-1][0] if self.links else ZEROS

    def _apply(self, signed: bytes) -> int:
        with reading(signed[:-64]) as fields:
            previous, signer, change = fields.take(32), fields.address(), fields.number(32)
            verify(signer, ROSTER, signed[:-64], signed[-64:], "forged")
            require(previous == self.head, "forged")
            require(change <= REMOVE and (change == FOUND) == (not self.links), "malformed")
            if change == FOUND:
                self._found(signer, fields)
            else:
                require(signer in self.listed, "not_admin")
                step = (self._add, self._add_machine, self._admin, self._remove)[change - 1]
                step(self.listed[signer], fields)
        self.links.append((blake3(signed).digest(), signer))
        return change

    def _found(self, signer: bytes, fields: Reader) -> None:
        self.kind, self.title, entry = fields.number(32), fields.string(), Entry.read(fields)
        require(self.kind in (TEAM, DEVICES), "malformed")
        require(is_name(self.title), "bad_name")
        require(entry.address == signer, "unsigned_entry")
        self._list(entry, admin=1, joined=1)

    def _add(self, signer: Machine, fields: Reader) -> None:
        entry = Entry.open(fields.sized())
        require(self.kind == TEAM, "malformed")
        require(signer.is_admin, "not_admin")
        require(not self._machines(entry.person), "name_taken")
        self._list(entry, admin=math.inf, joined=len(self.links) + 1)

    def _add_machine(self, signer: Machine, fields: Reader) -> None:
        beside, entry = self._find(fields.address()), Entry.open(fields.sized())
        require(signer.is_admin, "not_admin")
        is_own = signer.entry.person == beside.entry.person
        require(is_own or signer.rank < beside.rank, "not_senior")
        require(entry.person == beside.entry.person, "name_taken")
        require(len(self._machines(entry.person)) < 8, "too_large")
        self._list(entry, beside.admin, beside.joined)

    def _admin(self, signer: Machine, fields: Reader) -> None:
        chosen = self._find(fields.address())
        require(signer.is_admin, "not_admin")
        require(not chosen.is_admin, "already")
        for machine in self._machines(chosen.entry.person):
            self.listed[machine.entry.address] = replace(machine, admin=len(self.links) + 1)

    def _remove(self, signer: Machine, fields: Reader) -> None:
        addresses = [fields.address() for _ in range(fields.number())]
        require(1 <= len(addresses) <= 8, "malformed")
        for machine in map(self._find, set(addresses)):
            require(signer.is_admin or signer.entry.person == machine.entry.person, "not_admin")
            require(signer.rank <= machine.rank, "not_senior")
            del self.listed[machine.entry.address]

    def _list(self, entry: Entry, admin: float, joined: int) -> None:
        require(entry.roster == self.id, "unsigned_entry")
        require(is_name(entry.person) and (not entry.machine or is_name(entry.machine)), "bad_name")
        require(entry.address not in self.listed, "already")
        require((entry.address, entry.nonce) not in self.used, "used_entry")
        require(len(self.listed) < 500, "too_large")
        self.used.add((entry.address, entry.nonce))
        self.listed[entry.address] = Machine(entry, admin, joined, len(self.links) + 1)

    def _find(self, address: bytes) -> Machine:
        require(address in self.listed, "not_listed")
        return self.listed[address]

    def _machines(self, person: str) -> list[Machine]:
        return [machine for machine in self.listed.values() if machine.entry.person == person]


def weigh(held: bytes, come: bytes) -> str:
    """What a node that holds one chain does with another: "Two chains"."""
    chains = [Roster.read(chain).links for chain in (held, come)]
    shared = sum(ours == theirs for ours, theirs in zip(*chains, strict=False))
    then = Roster.read(held, shared).listed
    nobody = (math.inf,) * 3
    ours, theirs = (
        min((then[signer].rank for _, signer in links[shared:] if signer in then), default=nobody)
        for links in chains
    )
    if ours == theirs:
        return "same" if ours == nobody else "forked"
    return "take" if theirs < ours else "keep"
