"""An offer's marks, read as docs/design/protocol.md says, in the vectors and in hnode."""

import json
import re
import time
from pathlib import Path
from typing import Any

import pytest

from envelope import Card, Fault, Fields, Header, Part, address_of, number, seal, sealing_key, sized
from harness import Node, Nodes

VECTORS = json.loads((Path(__file__).parents[2] / "docs/vectors/offers.json").read_bytes())
SENDER = bytes(range(32))
ANSWER, WITHDRAW = 3, 7


def marks(vector: dict[str, Any], pattern: str) -> list[str]:
    empty = [part["name"] for part in vector["parts"] if part["size"] == 0]
    return [found[1] for name in empty if (found := re.fullmatch(pattern, name, re.DOTALL))]


def is_address(written: str) -> bool:
    try:
        return bool(Fields(bytes.fromhex(written[2:])).address())
    except Fault:
        return False


@pytest.mark.parametrize("name", VECTORS["offers"])
def test_an_offer_has_its_number_of_recipients(name: str) -> None:
    vector = VECTORS["offers"][name]
    counts = map(int, marks(vector, r"offer/([1-9][0-9]*)(?: .*)?"))
    assert next((count for count in counts if count <= 2000), None) == vector["recipients"]


@pytest.mark.parametrize("name", VECTORS["verdicts"])
def test_a_verdict_names_its_taker(name: str) -> None:
    vector = VECTORS["verdicts"][name]
    named = next(filter(is_address, marks(vector, r"taken-by/(0x[0-9a-f]{64})")), None)
    fits = vector["act"] == (ANSWER if named == vector["to"] else WITHDRAW)
    assert (named if fits else None) == vector["taker"]


def deliver(to: Node, kind: int, body: bytes, parts: dict[str, bytes]) -> Header:
    """Has `to` open a message from Python as a sealed file."""
    now = int(time.time())
    card = Card(address_of(SENDER), now * 1000, "python", [], sealing_key(bytes(32)), [])
    described = [Part.of(name, data) for name, data in parts.items()]
    address, message = bytes.fromhex(to.address[2:]), bytes([kind] * 16)
    signed = card.signed(SENDER)
    header = Header(card.address, address, message, now, now + 3600, signed, kind, body, described)
    (to.project / "sealed").write_bytes(seal(header, parts.values(), SENDER))
    to.hnode("open", "sealed", "--agent", "none", status=None)
    return header


def test_hnode_follows_an_offer_and_a_verdict_that_python_wrote(nodes: Nodes) -> None:
    winner, loser = nodes("winner"), nodes("loser")
    for node, act, work in [(winner, ANSWER, "in_progress"), (loser, WITHDRAW, "withdrawn")]:
        offer = deliver(node, 1, b"", {"brief.json": b'{"task":"Mend it"}', "offer/2": b""})
        status = node.hnode("status", offer.handoff_id.hex())
        assert (status["offered_to"], status["provisional"], status["taken_by"]) == (2, True, None)
        event = offer.handoff_id + number(2**31) + number(act) + sized(b"Taken") + b"\0"
        deliver(node, 3, event, {f"taken-by/{winner.address}": b""})
        status = node.hnode("status", offer.handoff_id.hex())
        assert (status["provisional"], status["taken_by"]) == (False, winner.address)
        assert status["work"] == work
