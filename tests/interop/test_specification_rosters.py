"""roster.py and joining.py, which follow the specification, agree with the vectors and hnode."""

import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from envelope import Fault, address_of, number, seed_of, sign, sized
from harness import Nodes, Relay
from joining import Code, Voucher, open_call, open_enrol, unwrap, write_code
from roster import ADD, ADD_MACHINE, ADMIN, ENTRY, REMOVE, ROSTER, Roster, reading, weigh

FOLDER = Path(__file__).parents[2] / "docs/vectors"
ROSTERS = json.loads((FOLDER / "rosters/index.json").read_text())
JOINING = json.loads((FOLDER / "joining.json").read_text())
TEAM = (FOLDER / "rosters/team.bin").read_bytes()
RELAY = bytes.fromhex(JOINING["relay"][2:])


def written(address: bytes | None) -> str | None:
    return address and f"0x{address.hex()}"


@pytest.mark.parametrize("name", ROSTERS["vectors"])
def test_a_roster_has_its_outcome(name: str) -> None:
    try:
        roster = Roster.read((FOLDER / f"rosters/{name}.bin").read_bytes())
    except Fault as fault:
        outcome = {"expect": str(fault)}
    else:
        members = [
            {"address": written(address), "person": it.entry.person, "machine": it.entry.machine}
            | {"rank": [it.admin if it.is_admin else None, it.joined, it.since]}
            for address, it in roster.listed.items()
        ]
        outcome = {"expect": "ok", "id": roster.id.hex(), "number": len(roster.links)}
        outcome |= {"title": roster.title, "members": members}
    assert outcome == ROSTERS["vectors"][name]


@pytest.mark.parametrize("name", ROSTERS["forks"])
def test_the_right_one_of_two_chains_stands(name: str) -> None:
    fork = ROSTERS["forks"][name]
    assert weigh(*(TEAM + bytes.fromhex(fork[side]) for side in ("held", "come"))) == fork["expect"]


@pytest.mark.parametrize("signer", ROSTERS["powers"])
def test_each_machine_may_make_just_the_changes_that_are_listed(signer: str) -> None:
    team, key = Roster.read(TEAM), bytes([int(signer)] * 32)

    def consent(seed: bytes, person: str) -> bytes:
        entry = team.id + address_of(seed) + sized(person.encode()) + b"\0\0" + bytes(16)
        return sized(entry + sign(seed, ENTRY, entry))

    allowed = {"add": [], "add_machine": [], "admin": [], "remove": []}
    for about in map(int, ROSTERS["powers"]):
        address = address_of(seed := bytes([about] * 32))
        person = team.listed[address].entry.person if address in team.listed else "ed"
        for name, change in {
            "add": number(ADD) + consent(seed, "ed"),
            "add_machine": number(ADD_MACHINE) + address + consent(bytes([10] * 32), person),
            "admin": number(ADMIN) + address,
            "remove": number(REMOVE) + number(1) + address,
        }.items():
            link = team.head + address_of(key) + change
            with suppress(Fault):
                Roster.read(TEAM + sized(link + sign(key, ROSTER, link)))
                allowed[name].append(about)
    assert allowed == ROSTERS["powers"][signer]


def voucher(given: str) -> object:
    with reading(bytes.fromhex(given)) as fields:
        read = Voucher.read(fields)
    read.verify(RELAY)
    return {"signer": written(read.signer), "expires": read.expires}


def call(given: str) -> object:
    stream = bytes.fromhex(JOINING["nonce"] + JOINING["transport_key"][2:]) + RELAY
    caller, evicted = open_call(bytes.fromhex(given), stream)
    return {"from": written(caller), "evict": written(evicted)}


def enrol(given: str) -> object:
    secret, entries = open_enrol(bytes.fromhex(given))
    rows = [[e.roster.hex(), written(e.address), e.person, e.machine, e.relay] for e in entries]
    return {"secret": secret and secret.hex(), "entries": rows}


def code(given: str) -> object:
    read = Code.read(given)
    it = read.ticket
    return {
        "kind": ["team", "devices"][read.kind],
        "roster": read.roster.hex(),
        "title": read.title,
        "person": read.person,
        "inviter": written(read.inviter),
        "ticket": it and [it.host, written(it.key), it.voucher and written(it.voucher.signer)],
        "expires": read.expires,
        "secret": read.secret.hex(),
        "teams": [[team.hex(), title, person] for team, title, person in read.teams],
    }


READERS = {"vouchers": voucher, "calls": call, "enrols": enrol, "codes": code}


@pytest.mark.parametrize(("sort", "name"), [(it, name) for it in READERS for name in JOINING[it]])
def test_what_leads_into_a_roster_has_its_outcome(sort: str, name: str) -> None:
    case = JOINING[sort][name]
    try:
        outcome = ("ok", READERS[sort](case["input"]))
    except Fault as fault:
        outcome = (str(fault), None)
    assert outcome == (case["expect"], case["holds"])


def test_a_relay_takes_pythons_voucher_and_python_reads_the_chain_that_follows(
    nodes: Nodes,
) -> None:
    relay = Relay(nodes("operator"))
    ann, bo, laptop = nodes("ann", relay), nodes("bo"), nodes("laptop")
    ann.hnode("team", "create", "acme")
    given = ann.hnode("team", "invite", "bo")["code"]
    read, (kind, body) = Code.read(given), unwrap(given)
    assert (read.title, read.person, written(read.inviter)) == ("acme", "bo", ann.address)
    assert read.ticket.host == relay.host
    read.ticket.voucher.verify(read.ticket.key)

    def vouched(seed: bytes, relay_key: bytes) -> str:
        ours = Voucher.signed(seed, relay_key, read.expires)
        return write_code(kind, body.replace(bytes(read.ticket.voucher), bytes(ours)))

    seed = seed_of((ann.hnode_home / "keys/recovery.txt").read_text())
    refused = bo.hnode("join", vouched(seed, read.inviter), status=1)
    assert refused["error"]["code"] == "voucher_forged"
    bo.hnode("join", vouched(seed, read.ticket.key))
    linking = ann.hnode("device", "add", "laptop")["code"]
    assert Code.read(linking).teams == [(read.roster, "acme", "ann")]
    laptop.hnode("join", linking)
    ann.hnode("inbox")
    ann.hnode("team", "admin", "bo")

    members = bo.hnode("team", "list")["members"]
    with closing(sqlite3.connect(bo.hnode_home / "node.db")) as db:
        [[chain]] = db.execute("SELECT chain FROM rosters")
    roster = Roster.read(chain)
    assert (roster.id, len(roster.listed)) == (read.roster, 3)
    assert {(it.entry.person, written(at), it.is_admin) for at, it in roster.listed.items()} == {
        (it["name"], at, it["admin"]) for it in members for at in it["addresses"]
    }
