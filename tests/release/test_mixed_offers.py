"""An old node takes part in an offer to several, which it sees as an ordinary handoff."""

import pytest

from harness import Relay
from releases import NEW, OLD


@pytest.fixture(params=[OLD, NEW], ids=["old relay", "new relay"])
def offer(request, nodes):
    """The sender, two old recipients and a new one, and the id of an offer to those three."""
    relay = Relay(nodes("operator", binary=request.param))
    sender = nodes("sender", relay, NEW)
    members = {"old": OLD, "older": OLD, "new": NEW}
    members = {name: nodes(name, relay, binary) for name, binary in members.items()}
    for name, member in members.items():
        member.trust(sender)
        sender.hnode("contact", name, member.reach)
    (sender.project / "notes.md").write_text("Totals are in cents.\n")
    draft = sender.hnode("send", "old,older,new", "Finish the codes", "--from-file", "notes.md")
    sent = sender.hnode("send", "old,older,new", "--draft", draft["draft"], "--yes")
    return sender, *members.values(), sent["id"]


def printed(node, *arguments):
    return node.run(node.binary, *arguments).stdout


def test_an_old_node_takes_an_offer(offer):
    sender, old, older, new, handoff = offer
    assert "3 recipients; the first to accept takes it" in printed(old, "show", handoff)
    old.hnode("open", handoff, "--agent", "none")
    new.hnode("accept", handoff)
    assert sender.hnode("status", handoff)["taken_by"] == old.address
    assert "you were the first to accept this offer" in printed(old, "status", handoff)
    assert old.hnode("status", handoff)["work"] == "in_progress"
    assert new.hnode("status", handoff)["taken_by"] == old.address
    assert older.hnode("status", handoff)["work"] == "withdrawn"

    old.hnode("ask", handoff, "Which branch?")
    sender.hnode("answer", handoff, "The main one")
    assert old.hnode("status", handoff)["events"][-1]["question"] == 1
    old.hnode("done", handoff, "Merged")
    status = sender.hnode("status", handoff)
    assert (status["work"], status["queued"], status["problem"]) == ("done", False, None)


def test_an_old_node_that_loses_is_told_in_words_who_took_it(offer):
    sender, old, older, new, handoff = offer
    new.hnode("accept", handoff)
    old.hnode("accept", handoff)
    assert sender.hnode("status", handoff)["taken_by"] == new.address
    for loser in (old, older):
        assert f"This offer was taken by {new.address}" in printed(loser, "status", handoff)
        assert loser.hnode("status", handoff)["work"] == "withdrawn"
    old.hnode("done", handoff, "I had finished")
    status = sender.hnode("status", handoff)
    assert (status["taken_by"], status["work"]) == (new.address, "in_progress")
    assert status["events"][-1]["text"] == "I had finished"
