"""What needs a small disk, a wrong clock, a suspended process or the real `age`."""

import json
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import Relay

MIB = 1 << 20


def clock(offset):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    return {"LD_PRELOAD": str(library), "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


def send(sender, recipient, task, *flags, **options):
    (sender.project / "notes.md").write_text("Notes.\n")
    draft = sender.hnode("send", recipient.reach, task, "--from-file", "notes.md", *flags)["draft"]
    return sender.hnode("send", recipient.reach, "--draft", draft, "--yes", **options)


def tasks(node, **options):
    return [handoff["task"] for handoff in node.hnode("inbox", **options)["handoffs"]]


def faults(node, **options):
    checks = node.hnode("doctor", status=None, **options)["checks"]
    return {check["name"]: check for check in checks if check["state"] == "fault"}


@pytest.fixture
def cramped(nodes, relay, alice):
    """A contact of `alice` whose node has a disk of 6 MiB."""
    node = nodes("cramped")
    node.hnode_home.mkdir()
    node.run("mount", "-t", "tmpfs", "-o", "size=6m,mode=700", "small", node.hnode_home)
    node.hnode("relay", "use", relay.join)
    node.trust(alice)
    alice.trust(node)
    yield node
    node.run("umount", "--lazy", node.hnode_home)


def test_a_message_that_does_not_fit_waits_alone_until_there_is_room(alice, cramped):
    (alice.project / "data.bin").write_bytes(bytes(5 * MIB))
    send(alice, cramped, "Large", "--attach", "data.bin")
    send(alice, cramped, "Small")
    inbox = cramped.hnode("inbox")
    assert [handoff["task"] for handoff in inbox["handoffs"]] == ["Small"]
    assert f"a message from {alice.address} waits at the relay" in inbox["warnings"][0]
    assert not list((cramped.hnode_home / "tmp").iterdir())
    cramped.run("mount", "-o", "remount,size=20m", cramped.hnode_home)
    assert tasks(cramped) == ["Large", "Small"]


def test_a_serving_node_tells_the_sender_that_its_disk_has_no_room(alice, cramped):
    listen = cramped.start("serve", "--listen", "127.0.0.1:0").ready["listen"]
    alice.hnode("contact", "cramped", cramped.address, "--direct", listen)
    (alice.project / "data.bin").write_bytes(bytes(6 * MIB))
    sent = send(alice, cramped, "Large", "--attach", "data.bin", status=75)
    assert sent["undelivered"]
    assert "its disk has no room" in sent["problem"]


def test_a_full_disk_is_not_called_damage(alice, cramped):
    send(alice, cramped, "Kept")
    assert tasks(cramped) == ["Kept"]
    cramped.run("dd", "if=/dev/zero", f"of={cramped.hnode_home}/fill", "bs=4096", status=1)
    found = faults(cramped)
    assert sorted(found) == ["database", "space"]
    assert all(check["fix"].startswith("df ") for check in found.values())
    for command in ["inbox"], ["doctor", "--repair"]:
        assert cramped.hnode(*command, status=1)["error"]["code"] == "disk_full"
    (cramped.hnode_home / "fill").unlink()
    assert (tasks(cramped), faults(cramped)) == (["Kept"], {})


@pytest.mark.parametrize("offset", ["+400d", "-400d"])
def test_a_clock_that_jumped_and_came_back(alice, bob, offset):
    wrong = {"env": clock(offset)}
    before = send(alice, bob, "Before")
    send(bob, alice, "To the wrong clock")
    assert "the clock of the relay" in faults(alice, **wrong)["clock"]["detail"]
    alice.hnode("inbox", **wrong)
    during = send(alice, bob, "During", status=None, **wrong)

    waiting = alice.hnode("inbox")["waiting"]
    assert faults(alice) == {}
    # What was written 400 days ago has expired, and that is said.
    expired = [item["id"] for item in waiting if item["why"] == "undelivered"]
    assert expired == ([during["id"]] if offset == "-400d" else [])
    for handoff in expired:
        alice.run("sh", "-c", alice.hnode("status", handoff)["next"].replace("hnode", alice.binary))
    assert sorted(tasks(bob)) == ["Before", "During"]
    assert tasks(alice) == ["To the wrong clock"]
    assert alice.hnode("status", before["id"])["delivery"] == "delivered"


def test_a_suspended_relay_of_a_contact_delays_only_what_goes_there(nodes, alice, bob):
    far = Relay(nodes("far operator"))
    carol = nodes("carol", far)
    carol.trust(alice)
    reach = carol.reach
    far.server.process.send_signal(signal.SIGSTOP)
    (alice.project / "notes.md").write_text("Notes.\n")
    draft = alice.hnode("send", reach, "Stuck", "--from-file", "notes.md")["draft"]
    stuck = alice.hnode("send", reach, "--draft", draft, "--yes", status=75)
    with closing(sqlite3.connect(alice.hnode_home / "node.db")) as database:
        assert database.execute("SELECT place FROM silent").fetchall() == [(far.host,)]
    send(bob, alice, "Goes on")
    assert tasks(alice) == ["Goes on"]
    far.server.process.send_signal(signal.SIGCONT)
    assert alice.hnode("status", stuck["id"])["delivery"] == "stored"
    assert tasks(carol) == ["Stuck"]


def test_a_backup_is_an_age_file_of_a_tar_archive(alice, bob):
    handoff = send(bob, alice, "Kept")["id"]
    alice.hnode("inbox")
    typed = "correct horse\n"
    # Both programs ask on the terminal, which `script` gives them.
    alice.run("script", "-qec", f"{alice.binary} backup node.age", "/dev/null", stdin=typed * 2)
    alice.run("script", "-qec", "age -d -o node.tar.zst node.age", "/dev/null", stdin=typed)
    names = alice.run("tar", "-tf", "node.tar.zst").stdout.split()
    assert {"node.db", "config.toml", "keys/identity.key"} <= set(names)
    assert any(name.startswith(f"blobs/{handoff}.") for name in names)


def test_a_migration_that_is_killed_leaves_the_folder_whole(nodes):
    """Each try is killed at a later write, until one gets through."""
    node = nodes("owner")
    fixture = Path(__file__).parents[1] / "fixtures/format-1/node"
    killed, write = 0, 1
    while True:
        node.run("rm", "-rf", node.hnode_home)
        node.run("cp", "-r", fixture, node.hnode_home)
        kill = ["strace", "-f", "-o", "/dev/null", f"--inject=pwrite64:signal=KILL:when={write}"]
        done = node.run(*kill, node.binary, "--json", "id", status=None)
        found = node.hnode("inbox", "--search", "node")["handoffs"]
        assert [handoff["task"] for handoff in found] == ["In the node"]
        assert node.hnode("trust", "list")["peers"][0]["standing"] == "contact"
        with closing(sqlite3.connect(node.hnode_home / "node.db")) as database:
            assert database.execute("SELECT count(*) FROM handoffs").fetchall() == [(2,)]
        if done.returncode == 0:
            assert json.loads(done.stdout)["address"] == node.address
            break
        killed, write = killed + 1, write + 9
    assert killed >= 10
