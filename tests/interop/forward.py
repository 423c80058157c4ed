"""A second implementation of checking a forward, written from docs/design/protocol-forward.md."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from envelope import ENVELOPE, Card, Fault, Fields, Header, Part, require, verify

ACTS = ["accept", "decline", "question", "answer", "need_review", "blocked", "done", "withdraw"]
BEFORE_COVER = b'"prose":{"task":"'


def written(address: bytes) -> str:
    return f"0x{address.hex()}"


def link(parts: Sequence[Part]) -> Part | None:
    return next((p for p in parts if re.fullmatch("forward/[0-9a-fA-F]{32}", p.name)), None)


def signed_header(signed: bytes) -> Header:
    try:
        header = Header.read(signed[:-64])
        require(len(signed) - 64 <= 65_536 and len(header.parts) <= 256, "header")
        require(Card.read(header.card).address == header.sender, "header")
        require(all(len(part.name.encode()) <= 240 for part in header.parts), "header")
        require(sum(part.size for part in header.parts) <= 252 << 20, "header")
    except Fault:
        raise Fault("malformed") from None
    verify(header.sender, ENVELOPE, signed[:-64], signed[-64:], "signature")
    require(header.to is not None, "stray")
    return header


@dataclass(frozen=True)
class Event:
    header: Header
    act: str
    text: str

    @staticmethod
    def read(signed: bytes, handoff: bytes, offer: Header | None) -> Event:
        header = signed_header(signed)
        fields = Fields(header.body)
        try:
            thread, _, act, text = (
                fields.take(16),
                fields.number(32),
                fields.number(32),
                fields.string(),
            )
            if fields.take(1) != b"\0":
                fields.number(32)
        except Fault:
            raise Fault("stray") from None
        require(header.kind == 3 and not fields.rest and len(text.encode()) <= 32_768, "stray")
        require(thread == handoff and act < len(ACTS), "stray")
        if offer:
            both = [offer.sender, offer.to]
            may = {"question": both, "answer": both, "withdraw": both[:1]}.get(ACTS[act], both[1:])
            require(header.sender in may, "stray")
        return Event(header, ACTS[act], text)

    def quotation(self) -> str:
        lines = self.text.split("\n") if self.text else []
        quoted = "".join(f"> {line}\n" if line else ">\n" for line in lines)
        return f"In its thread, {written(self.header.sender)}: {self.act}\n{quoted}\n"


def read_record(record: bytes) -> tuple[list[bytes], bytes, bytes]:
    fields = Fields(record)
    try:
        count = fields.number()
        require(count <= 256 and len(record) <= 4 << 20, "header")
        read = [fields.sized() for _ in range(count)], fields.sized(), fields.sized()
        require(not fields.rest, "header")
    except Fault:
        raise Fault("malformed") from None
    return read


def uncovered(brief: bytes, offer: Header) -> tuple[bytes, str]:
    """The brief that `offer` signs, and the cover that `brief` has over it."""
    signed = next((part for part in offer.parts if part.name == "brief.json"), None)
    before, found, after = brief.partition(BEFORE_COVER)
    if not signed or not found or len(brief) < signed.size:
        raise Fault("brief")
    theirs = before + found + after[len(brief) - signed.size :]
    require(Part.of("brief.json", theirs) == signed, "brief")
    outer, inner = json.loads(brief), json.loads(theirs)
    whole, details = outer["prose"].pop("task"), inner["prose"].pop("task")
    require(outer == inner and whole.endswith(details), "brief")
    return theirs, whole.removesuffix(details)


def unquoted(cover: str, events: Sequence[Event]) -> str:
    own = ""
    for event in events:
        before, found, cover = cover.partition(event.quotation())
        require(bool(found), "quote")
        own += before
    return own + cover


@dataclass
class Chain:
    """What a forward shows, in the form of the vectors' index."""

    details: str
    hops: list[dict[str, Any]] = field(default_factory=list)
    fault: str | None = None

    @staticmethod
    def of(header: Header, contents: Sequence[bytes]) -> Chain:
        named = dict(reversed(list(zip([p.name for p in header.parts], contents, strict=True))))
        brief, part = named["brief.json"], link(header.parts)
        assert part
        chain = Chain(json.loads(brief)["prose"]["task"])
        try:
            chain.follow(header.sender, part, named[part.name], brief, header.parts)
        except Fault as fault:
            chain.fault = str(fault)
        return chain

    def follow(
        self, by: bytes, name: Part, record: bytes, brief: bytes, parts: Sequence[Part]
    ) -> None:
        handoff = bytes.fromhex(name.name.removeprefix("forward/"))
        require(len(self.hops) < 8, "malformed")
        signed_events, signed_offer, earlier = read_record(record)
        offer = signed_header(signed_offer) if signed_offer else None
        if offer:
            require((offer.kind, offer.body, offer.handoff_id) == (1, b"", handoff), "stray")
            require(by in (offer.sender, offer.to), "stray")
        events = [Event.read(signed, handoff, offer) for signed in signed_events]

        listed = [p for event in events for p in event.header.parts if p.name.startswith("file/")]
        listed += offer.parts if offer else []
        for part in parts:
            is_named = part.name != "brief.json" and any(p.name == part.name for p in listed)
            require(part in listed or not is_named, "part")
        inner = link(offer.parts) if offer else None
        require(Part.of(inner.name, earlier) == inner if inner else not earlier, "part")

        hop: dict[str, Any] = {"id": handoff.hex(), "by": written(by), "from": None, "note": ""}
        hop["events"] = [[written(it.header.sender), it.act, it.text] for it in events]
        if not offer:
            self.details = unquoted(self.details, events)
            self.hops.append(hop)
            return
        theirs, cover = uncovered(brief, offer)
        hop["from"] = written(offer.sender)
        closing = f"Forwarded: the rest is handoff {handoff.hex()[:12]}, from {hop['from']}."
        hop["note"] = unquoted(cover, events).rstrip().removesuffix(closing).rstrip()
        self.details = json.loads(theirs)["prose"]["task"]
        self.hops.append(hop)
        if inner:
            self.follow(
                offer.sender, inner, earlier, theirs, [p for p in parts if p in offer.parts]
            )
