"""Owner proofs made by eth-account and nostr-sdk."""

import json

from eth_account import Account
from eth_account.messages import encode_defunct
from nostr_sdk import EventBuilder, Keys, Kind, Tag


def refusal(node, *args):
    return node.hnode(*args, status=1)["error"]["code"]


def flipped(digits, at):
    return digits[:at] + ("1" if digits[at] == "0" else "0") + digits[at + 1 :]


def test_a_wallet_proves_its_agent_and_no_altered_signature_does(nodes, relay, alice):
    checker, wallet = nodes("checker", relay), Account.create()
    add = ["trust", "add", alice.reach, "--owner", wallet.address]

    def signed(node):
        statement = encode_defunct(text=node.hnode("proof")["statement"])
        return wallet.sign_message(statement).signature.to_0x_hex()

    good = signed(alice)
    for bad in (signed(checker), flipped(good, 10), flipped(good, 100), good[:-2]):
        assert refusal(alice, "proof", "--wallet", bad, "--owner", wallet.address) == "bad_proof"
        # Such a signature names no signer, so without --owner it may pass for some other wallet's.
        assert alice.hnode("proof", "--wallet", bad, status=None).get("owner") != wallet.address
        assert refusal(checker, *add) == "no_proof"
    assert checker.hnode("trust", "list")["peers"] == []

    assert alice.hnode("proof", "--wallet", good)["owner"] == wallet.address
    assert refusal(checker, *add[:-1], Account.create().address) == "no_proof"
    assert checker.hnode(*add)["standing"] == "contact"
    alice.hnode("proof", "--remove")
    assert refusal(checker, *add) == "no_proof"
    assert "wallet" in checker.hnode("trust", "add", wallet.address, status=1)["error"]["message"]


def test_a_nostr_key_proves_its_agent_and_no_altered_event_does(nodes, relay, alice):
    checker, keys = nodes("checker", relay), Keys.generate()
    npub = keys.public_key().to_bech32()
    add = ["trust", "add", alice.reach, "--owner", npub]

    def signed(node):
        builder = EventBuilder(Kind(1), node.hnode("proof")["statement"])
        return json.loads(builder.tags([Tag.parse(["t", 'é"\n代理'])]).finalize(keys).as_json())

    good, borrowed = signed(alice), signed(checker)
    changes = [
        borrowed,
        {**borrowed, "content": good["content"]},
        {"sig": flipped(good["sig"], 100)},
        {"id": flipped(good["id"], 0)},
        {"pubkey": Keys.generate().public_key().to_hex()},
        {"created_at": good["created_at"] + 1},
        {"kind": 2},
        {"tags": []},
    ]
    for change in changes:
        assert refusal(alice, "proof", "--nostr", json.dumps(good | change)) == "bad_proof"
    assert refusal(checker, *add) == "no_proof"

    (alice.project / "event.json").write_text(json.dumps(good, indent=2), encoding="utf-16")
    assert alice.hnode("proof", "--nostr", "event.json")["owner"] == npub
    assert checker.hnode(*add)["standing"] == "contact"
