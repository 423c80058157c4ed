"""A second implementation of vouchers, codes and enrol messages.

It follows docs/design/protocol-relay.md and docs/design/protocol-roster.md.
Change it only to follow those pages.
"""

from __future__ import annotations

import base64
import binascii
from dataclasses import dataclass

from blake3 import blake3

from envelope import Card, Fault, address_of, number, require, sign, verify
from roster import DEVICES, TEAM, Entry, Reader, is_name, reading

VOUCHER = b"hnode/1 voucher\0"
CALL = b"hnode/1 voucher call\0"
PREFIXES = {TEAM: "hnode-team-", DEVICES: "hnode-device-"}
ASK, REDEEM, EVICT = range(3)


@dataclass(frozen=True)
class Voucher:
    signer: bytes
    id: bytes
    expires: int
    signature: bytes

    @staticmethod
    def read(fields: Reader) -> Voucher:
        return Voucher(fields.address(), fields.take(8), fields.number(), fields.take(64))

    @staticmethod
    def signed(seed: bytes, relay: bytes, expires: int) -> Voucher:
        blank = Voucher(address_of(seed), bytes(8), expires, b"")
        return Voucher(blank.signer, blank.id, expires, sign(seed, VOUCHER, relay + bytes(blank)))

    def __bytes__(self) -> bytes:
        return self.signer + self.id + number(self.expires) + self.signature

    def verify(self, relay: bytes) -> None:
        verify(self.signer, VOUCHER, relay + bytes(self)[:-64], self.signature, "forged")


def open_call(call: bytes, stream: bytes) -> tuple[bytes, bytes | None]:
    """Who calls, and whom they evict. `stream` is the nonce and the two transport keys."""
    with reading(call) as fields:
        caller, request = fields.address(), fields.number(32)
        require(request <= EVICT, "malformed")
        if request == REDEEM:
            Voucher.read(fields)
            fields.take(32 * fields.is_present())
            Card.read(fields.sized())
        evicted = fields.address() if request == EVICT else None
        signature = fields.take(64)
    verify(caller, CALL, stream + call[32:-64], signature, "forged")
    return caller, evicted


def open_enrol(body: bytes) -> tuple[bytes | None, list[Entry]]:
    with reading(body) as fields:
        secret = fields.take(16) if fields.is_present() else None
        entries = [fields.sized() for _ in range(fields.number())]
    require(1 <= len(entries) <= 33, "malformed")
    return secret, [Entry.open(entry, "forged") for entry in entries]


def checksum(body: bytes) -> bytes:
    return blake3(b"hnode/1 invite\0" + body).digest()[:4]


def write_code(kind: int, body: bytes) -> str:
    return PREFIXES[kind] + base64.b32encode(body + checksum(body)).decode().rstrip("=").lower()


def unwrap(text: str) -> tuple[int, bytes]:
    """The kind that a code's prefix names, and its body."""
    for kind, prefix in PREFIXES.items():
        if text.lower().startswith(prefix):
            digits = text[len(prefix) :]
            try:
                data = base64.b32decode(digits + "=" * (-len(digits) % 8), casefold=True)
            except binascii.Error:
                raise Fault("malformed") from None
            require(checksum(data[:-4]) == data[-4:], "malformed")
            return kind, data[:-4]
    raise Fault("prefix")


@dataclass(frozen=True)
class Ticket:
    host: str
    key: bytes
    voucher: Voucher | None

    @staticmethod
    def read(fields: Reader) -> Ticket:
        host, key = fields.host(), fields.address()
        return Ticket(host, key, Voucher.read(fields) if fields.is_present() else None)


@dataclass(frozen=True)
class Code:
    kind: int
    roster: bytes
    title: str
    person: str
    machine: str
    inviter: bytes
    ticket: Ticket | None
    direct: str | None
    expires: int
    secret: bytes
    teams: list[tuple[bytes, str, str]]

    @staticmethod
    def read(text: str) -> Code:
        kind, body = unwrap(text)
        with reading(body) as fields:
            code = Code(
                kind=fields.number(32),
                roster=fields.take(32),
                title=fields.string(),
                person=fields.string(),
                machine=fields.string(),
                inviter=fields.address(),
                ticket=Ticket.read(fields) if fields.is_present() else None,
                direct=fields.host() if fields.is_present() else None,
                expires=fields.number(),
                secret=fields.take(16),
                teams=[
                    (fields.take(32), fields.string(), fields.string())
                    for _ in range(fields.number())
                ],
            )
        names = [code.title, code.person, *(name for _, *both in code.teams for name in both)]
        require(all(map(is_name, names)) and is_name(code.machine or code.person), "malformed")
        require(code.kind == kind and (kind == DEVICES or not code.teams), "malformed")
        return code
