"""An old node and a new one work together, whichever begins and whichever release relays."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Relay, eventually
from releases import NEW, OLD, leaves

RELEASES = {"old": OLD, "new": NEW}
ATTACHMENT = os.urandom(300_000)
SAMPLES = Path(__file__).parents[2] / "node/sessions/samples"
SESSIONS = {"claude": "claude/session.jsonl", "codex": "codex/.codex/sessions/**/*5a2189.jsonl"}


@pytest.fixture(params=RELEASES, ids="{} relay".format)
def relay(request, nodes):
    return Relay(nodes("operator", binary=RELEASES[request.param]))


@pytest.fixture(params=[(OLD, NEW), (NEW, OLD)], ids=["old to new", "new to old"])
def binaries(request):
    return request.param


def pair(nodes, binaries, relay=None):
    """Contacts, of whom the first knows the second as `bob`."""
    alice, bob = nodes("alice", relay, binaries[0]), nodes("bob", relay, binaries[1])
    alice.trust(bob)
    bob.trust(alice)
    alice.hnode("contact", "bob", bob.reach if relay else bob.address)
    (alice.project / "notes.md").write_text("价格 is in cents.\n")
    (alice.project / "data.bin").write_bytes(ATTACHMENT)
    return alice, bob


def draft(alice):
    flags = ["--from-file", "notes.md", "--attach", "data.bin"]
    return alice.hnode("send", "bob", "Finish the codes", *flags)


def assert_opens(bob, what, drafted):
    opened = bob.hnode("open", what, "--agent", "none")
    assert (Path(opened["dir"]) / "files/data.bin").read_bytes() == ATTACHMENT
    shown = bob.hnode("show", opened["id"])
    assert (shown["verified"], shown["hash"]) == (True, drafted["hash"])
    assert "价格 is in cents." in shown["markdown"]


def assert_converses(alice, bob, handoff):
    def said(node):
        return [event["text"] for event in node.hnode("status", handoff)["events"] if event["text"]]

    bob.hnode("ask", handoff, "Which branch?", status=None)
    eventually(lambda: said(alice) == ["Which branch?"])
    alice.hnode("answer", handoff, "The main one", "--question", "1")
    eventually(lambda: said(bob) == ["Which branch?", "The main one"])
    bob.hnode("done", handoff, "Merged", status=None)
    eventually(lambda: said(alice) == ["Which branch?", "The main one", "Merged"])
    status = alice.hnode("status", handoff)
    assert (status["delivery"], status["work"]) == ("read", "done")


def test_a_handoff_and_its_thread_go_through_a_relay(nodes, binaries, relay):
    alice, bob = pair(nodes, binaries, relay)
    drafted = draft(alice)
    sent = alice.hnode("send", "bob", "--draft", drafted["draft"], "--yes")
    assert (sent["route"], sent["delivery"]) == ("relay", "stored")
    assert [handoff["id"] for handoff in bob.hnode("inbox")["handoffs"]] == [sent["id"]]
    assert_opens(bob, sent["id"], drafted)
    assert_converses(alice, bob, sent["id"])


def test_a_handoff_and_its_thread_go_directly(nodes, binaries):
    alice, bob = pair(nodes, binaries)
    listen = bob.start("serve", "--listen", "127.0.0.1:0").ready["listen"]
    alice.hnode("contact", "bob", bob.address, "--direct", listen)
    drafted = draft(alice)
    sent = alice.hnode("send", "bob", "--draft", drafted["draft"], "--yes")
    assert (sent["route"], sent["delivery"]) == ("direct", "delivered")
    assert_opens(bob, sent["id"], drafted)
    assert_converses(alice, bob, sent["id"])


def test_a_sealed_file_opens(nodes, binaries, tmp_path):
    alice, bob = pair(nodes, binaries)
    drafted, file = draft(alice), tmp_path / "sealed.hnode"
    alice.hnode("send", "bob", "--draft", drafted["draft"], "--yes", "--out", file)
    assert_opens(bob, file, drafted)


def strings(value: object) -> Iterator[str]:
    return (leaf for _, leaf in leaves(value) if isinstance(leaf, str))


@pytest.mark.parametrize("client", SESSIONS)
def test_the_old_release_shows_a_new_brief_whole_and_opens_its_work_log(nodes, relay, client):
    alice, bob = pair(nodes, (NEW, OLD), relay)
    source = ["--session", next(SAMPLES.glob(SESSIONS[client])), "--writer", "none"]
    drafted = alice.hnode("send", "bob", "Finish the codes", *source, "--with-session")
    assert drafted["work_log"]["calls"] > 0
    sent = alice.hnode("send", "bob", "--draft", drafted["draft"], "--yes")
    folder = Path(bob.hnode("open", sent["id"], "--agent", "none")["dir"])
    shown = bob.hnode("show", sent["id"], "--evidence")
    assert (shown["brief"], shown["hash"]) == (drafted["brief"], drafted["hash"])
    assert shown["parts"] == drafted["parts"]
    saved = (folder / "HANDOFF.md").read_text() + (folder / "excerpt.md").read_text()
    for page in shown["markdown"], saved:
        # The page adds marks and escapes, so only letters and digits are compared.
        printed = re.sub(r"\W", "", page)
        lines = [line for text in strings(drafted["brief"]) for line in text.splitlines()]
        assert [line for line in lines if re.sub(r"\W", "", line) not in printed] == []
    assert_converses(alice, bob, sent["id"])


def test_calls_are_answered_through_a_relay_and_directly(nodes, binaries, relay):
    alice, bob = pair(nodes, binaries, relay)
    bob.hnode("trust", "exec", alice.address, "--yes", "--", "echo", "granted")
    server = bob.start("serve", "--listen", "127.0.0.1:0", "--respond-with", "tr a-z A-Z")
    # A call that comes before the node has its place at the relay is mailed.
    eventually(lambda: alice.hnode("input", "bob", "by relay")["text"] == "BY RELAY")
    alice.hnode("contact", "bob", bob.address, "--direct", server.ready["listen"])
    reply = alice.hnode("input", "bob", "directly")
    assert (reply["text"], reply["route"]) == ("DIRECTLY", "direct")
    assert alice.hnode("exec", "bob", "--", "echo", "granted")["stdout"] == "granted\n"
    assert alice.hnode("exec", "bob", "--", "id", status=1)["error"]["code"] == "not_permitted"


def test_an_invite_makes_guests(nodes, binaries, relay):
    host, guest = nodes("host", relay, binaries[0]), nodes("guest", relay, binaries[1])
    guest.hnode("join", host.hnode("invite")["code"])
    host.hnode("inbox")
    for node, other in (host, guest), (guest, host):
        [peer] = node.hnode("trust", "list")["peers"]
        assert (peer["address"], peer["standing"]) == (other.address, "guest")


def test_an_old_callee_is_asked_what_it_understands_and_the_rest_is_refused(nodes, relay):
    alice, bob = pair(nodes, (NEW, OLD), relay)
    server = bob.start("serve", "--listen", "127.0.0.1:0", "--respond-with", "echo >> calls; cat")
    eventually(lambda: alice.hnode("input", "bob", "ready")["text"] == "ready")
    for direct in [], ["--direct", server.ready["listen"]]:
        alice.hnode("contact", "bob", bob.reach, *direct)
        (bob.project / "calls").write_text("")
        for flags in ["--conversation", "c"], ["--attach", "notes.md"]:
            error = alice.hnode("input", "bob", "Hi", *flags, status=1)["error"]
            assert (error["code"], "upgrade" in error["message"]) == ("peer_too_old", True)
        assert alice.hnode("input", "bob", "Hi")["conversation"] is None
        whole = alice.run(NEW, "input", "bob", "All at once", "--stream")
        assert ("All at once" in whole.stdout, "cannot stream" in whole.stderr) == (True, True)
        assert (bob.project / "calls").read_text() == "\n\n"


def test_an_old_caller_is_told_of_the_files_that_it_cannot_get(nodes, relay):
    alice, bob = pair(nodes, (OLD, NEW), relay)
    bob.start("serve", "--respond-with", 'cat; echo tax > "$HNODE_REPLY_FILES/notes"')
    reply = eventually(lambda: (it := alice.hnode("input", "bob", "Hi"))["id"] is None and it)
    assert reply["text"].startswith("Hi\n[The reply had files")
