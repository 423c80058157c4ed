"""A relay behind a real nginx, on a disk that really fills, and against PostgreSQL's TLS."""

import os

from faults import metric
from harness import Node, Nodes, Relay, eventually
from servers import Postgres, behind_nginx, filled, free_port, small_disk


def hand(sender: Node, to: str, task: str, size: int, status: int = 0) -> str:
    (sender.project / "notes.md").write_text("Notes.\n")
    (sender.project / "data.bin").write_bytes(os.urandom(size))
    draft = sender.hnode("send", to, task, "--from-file", "notes.md", "--attach", "data.bin")
    return str(sender.hnode("send", to, "--draft", draft["draft"], "--yes", status=status)["id"])


def inbox(node: Node) -> list[str]:
    return sorted(handoff["task"] for handoff in node.hnode("inbox")["handoffs"])


def test_nodes_reach_a_relay_through_nginx_as_the_manual_sets_it_up(nodes: Nodes) -> None:
    relay, authority, port = behind_nginx(nodes("operator"))
    alice, bob = nodes("alice"), nodes("bob")
    assert "UnknownIssuer" in alice.hnode("relay", "use", relay.join, status=1)["error"]["message"]
    for node in alice, bob:
        node.env["SSL_CERT_FILE"] = str(authority)
        node.hnode("relay", "use", relay.join)
    bob.trust(alice)
    assert bob.reach.endswith(f"@wss://localhost:{port}/hnode")
    handoff = hand(alice, bob.reach, "Over HTTPS", 1 << 20)
    assert inbox(bob) == ["Over HTTPS"]
    assert alice.hnode("status", handoff)["delivery"] == "delivered"


def test_a_full_disk_refuses_deposits_serves_deletes_and_recovers(nodes: Nodes) -> None:
    operator = nodes("operator")
    small_disk(operator, operator.root / "relay")
    relay = Relay(operator, "--metrics", "127.0.0.1:0")
    monitor = relay.server.ready["metrics"]
    alice, bob = nodes("alice", relay), nodes("bob", relay)
    bob.trust(alice)
    hand(alice, bob.reach, "Before", 1 << 20)
    with filled(relay.data):
        refused = hand(alice, bob.reach, "During", 2 << 20, status=75)
        assert "disk is full" in alice.hnode("status", refused, status=None)["problem"]
        assert metric(monitor, "disk_full")
        assert inbox(bob) == ["Before"]
        listed = operator.hnode("relay", "members", "--data", relay.data)["members"]
        # All that is left is the room set aside for the upload that was cut off.
        assert sum(member["envelopes"] for member in listed) <= 1
    eventually(lambda: alice.hnode("status", refused, status=None)["delivery"] == "stored")
    assert inbox(bob) == ["Before", "During"]


def test_a_relay_moves_to_postgres_and_checks_its_certificate(nodes: Nodes) -> None:
    operator, listen = nodes("operator"), f"127.0.0.1:{free_port()}"
    relay, database = Relay(operator, listen=listen), Postgres(operator)
    alice, bob = nodes("alice", relay), nodes("bob", relay)
    bob.trust(alice)
    hand(alice, bob.reach, "Moved along", 3_000_000)
    move = ["relay", "move", "--data", str(relay.data)]
    assert operator.hnode(*move, database.url, status=1)["error"]["code"] == "already_serving"
    relay.server.stop()

    unverifiable = database.url.split("&sslrootcert")[0].replace("hnode@", "hnode:hunter2@")
    for url in unverifiable, database.url.replace("localhost", "127.0.0.1"):
        message = operator.hnode(*move, url, status=1)["error"]["message"]
        assert "certificate" in message
        assert "hunter2" not in message
    assert operator.hnode(*move, database.url)["mailboxes"] == 2
    assert "already holds" in operator.hnode(*move, database.url, status=1)["error"]["message"]
    Relay(operator, "--store", database.url, listen=listen)
    assert operator.hnode("relay", "members", *move[2:], status=1)["error"]["code"] == "no_store"
    assert inbox(bob) == ["Moved along"]
    sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name ~ 'hnode'"
    assert database.sql(f"SELECT bool_and(ssl) FROM {sessions}") == "t"
