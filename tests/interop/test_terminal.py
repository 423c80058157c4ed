"""What a person sees on a terminal: the question before sending, and progress bars."""

import re

from harness import HNODE
from terminal import on_terminal


def tasks(node):
    return [handoff["task"] for handoff in node.hnode("inbox")["handoffs"]]


def test_only_a_yes_sends_and_an_edit_is_shown_again(alice, bob):
    (alice.project / "notes.md").write_text("The cache is half done.\n")
    send = ["send", bob.reach, "Finish the cache", "--from-file", "notes.md"]
    shown = on_terminal(alice, *send, typed="\n")
    assert bob.address in shown
    assert "half done" in shown
    assert "Nothing was sent" in shown
    assert tasks(bob) == []

    alice.env["EDITOR"] = "sed -i s/half/nearly/"
    shown = on_terminal(alice, *send, typed="e\ny\n")
    assert shown.count("Send exactly this") == 2
    assert tasks(bob) == ["Finish the cache"]
    assert "nearly done" in bob.hnode("show", bob.hnode("inbox")["handoffs"][0]["id"])["markdown"]


def test_a_mistyped_answer_is_asked_for_again(alice, bob):
    (alice.project / "notes.md").write_text("Notes.\n")
    send = ["send", bob.reach, "Go on", "--from-file", "notes.md"]
    for answer, sent in ("No", []), ("yes", ["Go on"]):
        shown = on_terminal(alice, *send, typed=f"yse\n{answer}\n")
        assert shown.count("Please answer") == 1
        assert tasks(bob) == sent


def test_nobody_is_asked_to_approve_what_would_be_refused(alice, bob, nodes):
    alice.hnode("team", "create", "core")
    bob.hnode("join", alice.hnode("team", "invite", "tester")["code"])
    alone = nodes("alone")
    address = alone.hnode("init")["address"]
    for node in alice, alone:
        (node.project / "notes.md").write_text("Notes.\n")
    notes = ["Go on", "--from-file", "notes.md"]
    for node, command, status, why in [
        (alice, ["team", "leave"], 1, "last admin"),
        (alice, ["send", f"{bob.reach},{address}", *notes, "--out", "x"], 1, "needs the network"),
        (alone, ["send", bob.address, *notes], 0, "no route"),
    ]:
        shown = on_terminal(node, *command, typed="y\n", status=status)
        assert why in shown
        assert "[y]es" not in shown


def test_a_team_changes_only_after_a_yes(alice, bob):
    alice.hnode("team", "create", "core")
    bob.hnode("join", alice.hnode("team", "invite", "tester")["code"])
    for answer, left in [("", 2), ("y", 1)]:
        shown = on_terminal(alice, "team", "remove", "tester", typed=f"{answer}\n", status=left - 1)
        assert "Remove tester from core for everyone" in shown
        assert len(alice.hnode("team", "list")["members"]) == left


def test_a_handoff_is_deleted_only_after_a_yes(alice, bob):
    (alice.project / "notes.md").write_text("Notes.\n")
    sent = alice.send(bob.reach, "Feed the zebra", "--from-file", "notes.md")["id"]
    assert bob.hnode("inbox")["total"] == 1
    (bob.hnode_home / "config.toml").write_text('approval = "person"')
    for answer, left in ("", 1), ("y", 0):
        shown = on_terminal(bob, "delete", sent, typed=f"{answer}\n")
        assert 'Delete 1 handoff ("Feed the zebra") for good?' in shown
        assert bob.hnode("inbox")["total"] == left


def test_a_large_transfer_has_a_bar_on_a_terminal_only(alice, bob):
    (alice.project / "notes.md").write_text("A log.\n")
    (alice.project / "large.bin").write_bytes(bytes(8 << 20))
    send = ["send", bob.reach, "Read the log", "--from-file", "notes.md", "--attach", "large.bin"]
    assert re.search(r"Sending .*/8\.\d\d MiB", on_terminal(alice, *send, typed="y\n"))
    assert re.search(r"Receiving .*/8\.\d\d MiB", on_terminal(bob, "inbox"))
    draft = alice.hnode(*send)["draft"]
    assert alice.run(HNODE, "send", bob.reach, "--draft", draft, "--yes").stderr == ""


def test_a_person_lets_a_false_alarm_through(alice, bob):
    (alice.project / "notes.md").write_text("The fixture has PASSWORD=plum7tree.\n")
    send = ["send", bob.reach, "Mend the fixture", "--from-file", "notes.md"]
    refusal = alice.run(HNODE, *send, status=1).stderr
    draft, finding = (re.search(rf"--{flag} (\w+)", refusal)[1] for flag in ("draft", "allow"))
    shown = on_terminal(alice, "send", bob.reach, "--draft", draft, "--allow", finding, typed="y\n")
    assert shown.index("Allowed as false alarms") < shown.index("Send exactly this")
    assert "plum7tree" in bob.hnode("show", bob.hnode("inbox")["handoffs"][0]["id"])["markdown"]
