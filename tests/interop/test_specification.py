"""envelope.py, written from docs/design/protocol.md alone, agrees with the vectors and hnode."""

import hashlib
import json
import random
import time
from pathlib import Path

import pytest

from envelope import (
    CHUNK,
    Card,
    Fault,
    Header,
    Part,
    address_of,
    seal,
    sealing_key,
    seed_of,
    unseal,
)
from harness import Node, Nodes

FOLDER = Path(__file__).parents[2] / "docs/vectors"
INDEX = json.loads((FOLDER / "index.json").read_text())
VECTORS = {name: (FOLDER / f"{name}.bin").read_bytes() for name in INDEX["vectors"]}
SENDER = bytes(range(32))
TASK = "Finish the 折扣 codes"


def written(address: bytes) -> str:
    return f"0x{address.hex()}"


def outcome(envelope: bytes) -> dict[str, object]:
    """What a vector gives, in the form of the index."""
    try:
        header, _ = unseal(envelope, bytes.fromhex(INDEX["recipient_seed"]), INDEX["now"])
    except Fault as fault:
        return {"expect": str(fault)}
    return {
        "expect": "ok",
        "from": written(header.sender),
        "name": Card.read(header.card).name,
        "kind": header.kind,
        "body": header.body.hex(),
        "handoff_id": header.handoff_id.hex(),
        "parts": [{"name": p.name, "size": p.size, "blake3": p.hash.hex()} for p in header.parts],
    }


def offer(to: Node, attachment: bytes) -> tuple[Header, bytes]:
    brief = {"task": TASK, "decided": [{"text": "Round down.", "turns": [1]}], "unknown": 1}
    parts = {"brief.json": json.dumps(brief).encode(), "file/data.bin": attachment}
    now = int(time.time())
    card = Card(address_of(SENDER), now * 1000, "python", [], sealing_key(bytes(32)), [])
    header = Header(
        sender=card.address,
        to=bytes.fromhex(to.address[2:]),
        id=bytes(range(16)),
        time=now,
        expires=now + 30 * 86_400,
        card=card.signed(SENDER),
        kind=1,
        body=b"",
        parts=[Part.of(name, data) for name, data in parts.items()],
    )
    return header, seal(header, parts.values(), SENDER)


@pytest.mark.parametrize("name", [name for name, data in VECTORS.items() if data[6:7] != b"\2"])
def test_a_vector_has_its_outcome(name: str) -> None:
    assert outcome(VECTORS[name]) == INDEX["vectors"][name]


def test_the_vectors_are_for_the_keys_in_the_index() -> None:
    assert written(address_of(bytes.fromhex(INDEX["recipient_seed"]))) == INDEX["recipient"]
    key = sealing_key(bytes.fromhex(INDEX["sealing_seed"]))
    assert VECTORS["suite_2"][7:15] == hashlib.sha256(key).digest()[:8]


def test_python_opens_what_hnode_sealed(nodes: Nodes) -> None:
    alice, bob = nodes("alice"), nodes("bob")
    alice.hnode("init", "--name", "alice")
    attachment = random.Random(0).randbytes(2 * CHUNK + 1)
    (alice.project / "data.bin").write_bytes(attachment)
    (alice.project / "notes.md").write_text("Totals are in cents.\n")
    draft = alice.hnode(
        "send", bob.address, TASK, "--from-file", "notes.md", "--attach", "data.bin"
    )
    sent = alice.hnode("send", bob.address, "--draft", draft["draft"], "--yes", "--out", "sealed")

    envelope = (alice.project / "sealed").read_bytes()
    seed = seed_of((bob.hnode_home / "keys/recovery.txt").read_text())
    header, contents = unseal(envelope, seed, int(time.time()))
    parts = {part.name: data for part, data in zip(header.parts, contents, strict=True)}
    assert envelope[:15] == b"hnode\1\1" + bytes(8)
    assert (written(header.sender), Card.read(header.card).name) == (alice.address, "alice")
    assert (header.kind, header.body, header.handoff_id.hex()) == (1, b"", sent["id"])
    assert header.expires == header.time + 30 * 86_400
    assert json.loads(parts.pop("brief.json"))["task"] == TASK
    assert parts == {"file/data.bin": attachment}


@pytest.mark.parametrize(
    "size", [0, CHUNK - 2500, 2 * CHUNK], ids=["short", "one full chunk", "three chunks"]
)
def test_hnode_opens_what_python_sealed(nodes: Nodes, size: int) -> None:
    bob = nodes("bob")
    attachment = random.Random(0).randbytes(size)
    header, envelope = offer(bob, attachment)
    (bob.project / "sealed").write_bytes(envelope)

    opened = bob.hnode("open", "sealed", "--agent", "none")
    assert opened["id"] == header.handoff_id.hex()
    assert (Path(opened["dir"]) / "files/data.bin").read_bytes() == attachment
    shown = json.dumps(bob.hnode("show", opened["id"], "--decisions"), ensure_ascii=False)
    for expected in (TASK, "Round down.", written(header.sender), '"verified": true'):
        assert expected in shown


@pytest.mark.parametrize(
    "at", [5, 7, 15, 47, CHUNK + 100, -1], ids=["version", "key id", "key", "header", "part", "tag"]
)
def test_hnode_refuses_it_with_one_byte_changed(nodes: Nodes, at: int) -> None:
    bob = nodes("bob")
    header, envelope = offer(bob, bytes(2 * CHUNK))
    changed = bytearray(envelope)
    changed[at] ^= 2
    (bob.project / "sealed").write_bytes(changed)

    refused = bob.hnode("open", "sealed", "--agent", "none", status=1)
    assert refused["error"]["code"] == "bad_envelope"
    assert header.handoff_id.hex() not in json.dumps(bob.hnode("inbox"))
