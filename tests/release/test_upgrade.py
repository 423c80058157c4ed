"""The new binary takes over what the old one stored."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import Relay, eventually
from releases import NEW, OLD, lost
from servers import BIN, Postgres, free_port

NOTES = ["--from-file", "notes.md", "--attach", "notes.md"]


def people(nodes, relay):
    alice, bob = nodes("alice", relay, OLD), nodes("bob", relay, OLD)
    for node, name, other in (alice, "bob", bob), (bob, "alice", alice):
        node.hnode("contact", name, other.reach)
        node.trust(other)
        (node.project / "notes.md").write_text("Notes.\n")
    return alice, bob


def inbox(node):
    return sorted(handoff["task"] for handoff in node.hnode("inbox")["handoffs"])


def test_a_node_keeps_all_that_it_stored_and_goes_on(nodes):
    operator, listen = nodes("operator", binary=OLD), f"127.0.0.1:{free_port()}"
    relay = Relay(operator, listen=listen)
    alice, bob = people(nodes, relay)
    sent, received = alice.send("bob", "Sent", *NOTES), bob.send("alice", "Received", *NOTES)
    alice.hnode("inbox")
    alice.hnode("ask", received["id"], "Which branch?", "--attach", "notes.md")
    alice.hnode("task", "add", "A task", "--to", "codex", "--attach", "notes.md")
    alice.hnode("trust", "exec", "bob", "--yes", "--", "echo", "granted")
    snapshot = alice.hnode("save", "--state", "-", stdin='{"goal": "Ship the cache"}')["ref"]
    draft = alice.hnode("send", "bob", "Drafted", *NOTES)
    invite = alice.hnode("invite")["code"]
    bob.send("alice", "Waiting at the relay", *NOTES)
    relay.server.stop()
    queued = alice.hnode("send", "bob", "Queued", *NOTES)["draft"]
    alice.hnode("send", "bob", "--draft", queued, "--yes", status=75)

    views = [
        *map(str.split, ["id", "contact", "trust list", "trust log", "invite --list", "drafts"]),
        *map(str.split, ["inbox", "status", "task list --all", "list"]),
        *(["status", each["id"]] for each in (sent, received)),
        *(["show", each] for each in (sent["id"], received["id"], snapshot)),
    ]

    def look():
        # Words for people may change.
        ignored = dict.fromkeys(["next", "warnings", "markdown"])
        return [alice.hnode(*view, status=None) | ignored for view in views]

    look()  # Reading marks things as seen.
    before = look()
    alice.binary = NEW
    for view, was, now in zip(views, before, look(), strict=True):
        assert "error" not in was, view
        assert lost(was, now) == set(), view

    relay = Relay(operator, listen=listen)
    alice.hnode("send", "bob", "--draft", draft["draft"], "--yes", "--approval", draft["approval"])
    guest = nodes("guest", relay, OLD)
    guest.hnode("join", invite)
    eventually(lambda: inbox(alice) == ["Received", "Waiting at the relay"])
    eventually(lambda: alice.hnode("status") and inbox(bob) == ["Drafted", "Queued", "Sent"])
    assert guest.address in [peer["address"] for peer in alice.hnode("trust", "list")["peers"]]
    opened = alice.hnode("open", received["id"], "--agent", "none")
    assert (Path(opened["dir"]) / "files/notes.md").read_text() == "Notes.\n"
    assert alice.hnode("validate", snapshot)["valid"]
    serving = alice.start("serve", "--listen", "127.0.0.1:0").ready["listen"]
    bob.hnode("contact", "alice", alice.reach, "--direct", serving)
    assert bob.hnode("exec", "alice", "--", "echo", "granted")["stdout"] == "granted\n"


class OnSqlite:
    def __init__(self, operator):
        self.flags, self._data = [], operator.root / "relay"

    def sql(self, statement):
        with closing(sqlite3.connect(self._data / "relay.db")) as database, database:
            return database.execute(statement).fetchall()

    def schema(self):
        return self.sql("SELECT name, sql FROM sqlite_schema ORDER BY name")

    def wipe(self):
        for file in self._data.glob("relay.db*"):
            file.unlink()


class OnPostgres:
    def __init__(self, operator):
        self._operator, self._database = operator, Postgres(operator)
        self.flags, self.sql = ["--store", self._database.url], self._database.sql

    def schema(self):
        server = ["-h", "127.0.0.1", "-p", str(self._database.ports[0]), "-U", "hnode", "postgres"]
        dump = self._operator.run(BIN / "pg_dump", "--schema-only", *server).stdout
        # Those lines hold a key that is new in each dump.
        return [line for line in dump.splitlines() if not line.startswith("\\")]

    def wipe(self):
        tables = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").split()
        self.sql(f"DROP TABLE {', '.join(tables)}")


@pytest.mark.parametrize("engine", [OnSqlite, OnPostgres])
def test_a_relay_keeps_its_key_members_and_envelopes(nodes, engine):
    operator, listen = nodes("operator", binary=OLD), f"127.0.0.1:{free_port()}"
    store = engine(operator)
    relay = Relay(operator, *store.flags, listen=listen)
    folder = ["--data", relay.data, *store.flags]
    (alice, bob), removed = people(nodes, relay), nodes("removed", relay, OLD)
    alice.send("bob", "Before", *NOTES)
    operator.hnode("relay", "remove", *folder, removed.address)
    join = operator.hnode("relay", "join", "--replace", *folder)["join"]
    relay.server.stop()
    members = operator.hnode("relay", "members", *folder)

    operator.binary = NEW
    relay = Relay(operator, *store.flags, listen=listen)
    assert relay.join == join
    assert lost(members, operator.hnode("relay", "members", *folder)) == set()
    # Alice has run nothing since, so she has not deposited it again.
    assert inbox(bob) == ["Before"]
    alice.send("bob", "After", *NOTES)
    assert inbox(bob) == ["After", "Before"]
    relay.server.stop()

    store.sql("UPDATE relay SET format = format + 1")
    refused = operator.hnode("relay", "serve", *folder, "--listen", listen, status=1)
    assert refused["error"]["code"] == "newer_format"

    # A released migration that was edited would make these two differ.
    migrated = store.schema()
    store.wipe()
    assert store.schema() != migrated
    Relay(operator, *store.flags, listen=listen).server.stop()
    assert store.schema() == migrated
