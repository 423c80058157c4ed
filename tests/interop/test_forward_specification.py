"""forward.py, written from docs/design/protocol-forward.md, agrees with the vectors and hnode."""

import json
import time
from dataclasses import asdict
from pathlib import Path

import pytest

from envelope import seed_of, unseal
from forward import Chain

FOLDER = Path(__file__).parents[2] / "docs/vectors/forwards"
INDEX = json.loads((FOLDER / "index.json").read_text())


@pytest.mark.parametrize("name", INDEX)
def test_a_forward_has_its_outcome(name):
    opened = unseal((FOLDER / f"{name}.bin").read_bytes(), bytes(32), 0)
    assert asdict(Chain.of(*opened)) == INDEX[name]


def test_python_checks_what_hnode_forwarded(nodes, alice, bob):
    (alice.project / "notes.md").write_text('Totals are in "cents", 不是元.\n')
    sent = alice.send(
        bob.reach, "Finish the codes", "--from-file", "notes.md", "--attach", "notes.md"
    )
    bob.hnode("ask", sent["id"], "Which branch?\n\nOr none?")
    carol = nodes("carol")
    draft = bob.hnode("forward", sent["id"], carol.address, "Yours now.")
    bob.hnode("send", carol.address, "--draft", draft["draft"], "--yes", "--out", "sealed")

    seed = seed_of((carol.hnode_home / "keys/recovery.txt").read_text())
    chain = Chain.of(*unseal((bob.project / "sealed").read_bytes(), seed, int(time.time())))
    hop = {"id": sent["id"], "by": bob.address, "from": alice.address, "note": "Yours now."}
    hop["events"] = [[bob.address, "question", "Which branch?\n\nOr none?"]]
    assert chain == Chain(alice.hnode("show", sent["id"])["brief"]["prose"]["task"], [hop])
