"""Forwards, returned code and follow-ups, with a node and a relay of the first release."""

from pathlib import Path

import pytest

from harness import Relay
from releases import NEW, OLD


@pytest.fixture
def relay(nodes):
    return Relay(nodes("operator", binary=OLD))


def chain(nodes, relay, *binaries):
    """Three contacts. The first has handed the second code that builds on a pushed commit."""
    people = [nodes(name, relay, binary) for name, binary in zip("abc", binaries, strict=True)]
    a, b, c = people
    lines = "".join(f"line {number}\n" for number in range(500))
    (a.project / "cart.py").write_text(lines)
    a.run("sh", "-c", "git add -A && git commit -qm Pushed && git clone -q --bare . ../origin")
    for node in people:
        node.run("git", "remote", "add", "-f", "origin", a.home / "origin")
    for node, other in (a, b), (b, a), (b, c), (c, b):
        node.trust(other)
    (a.project / "cart.py").write_text(lines + "by a\n")
    a.run("git", "commit", "-qam", "By a")
    (a.home / "notes.md").write_text("价格 is in cents.\n")
    sent = a.send(b.reach, "Finish the cart", "--from-file", "../notes.md", "--with-code")
    b.hnode("inbox")
    return a, b, c, sent["id"]


def forward(node, handoff, to, *args):
    draft = node.hnode("forward", handoff, to.reach, "Over to you.", *args)["draft"]
    return node.hnode("send", to.reach, "--draft", draft, "--yes")["id"]


def applied(node, handoff):
    return Path(node.hnode("open", handoff, "--apply", "--agent", "none")["worktree"])


def test_the_old_release_reads_a_forward_whole_and_checks_it_after_an_upgrade(nodes, relay):
    a, b, c, first = chain(nodes, relay, NEW, NEW, OLD)
    b.hnode("ask", first, "Is tax included?")
    a.hnode("answer", first, "Tax comes on top.")
    second = forward(b, first, c)
    assert (applied(c, second) / "cart.py").read_text().endswith("by a\n")
    page = c.hnode("show", second)["markdown"]
    for words in (
        "Finish the cart",
        "价格 is in cents.",
        "Over to you.",
        "Tax comes on top.",
        a.address,
    ):
        assert words in page
    c.hnode("done", second, "Merged")
    again = b.hnode("reopen", second, "The tax is missing")["id"]
    assert f"sends the result of handoff {second[:12]} back" in c.hnode("show", again)["markdown"]

    c.binary = NEW
    found = c.hnode("show", second)["forwarded"]
    assert (found["verified"], found["author"]) == (True, a.address)
    assert c.hnode("status", second)["continued_by"] == [again]


def test_an_old_senders_signature_holds_and_it_is_told_of_code_that_it_cannot_apply(nodes, relay):
    a, b, c, first = chain(nodes, relay, OLD, NEW, NEW)
    # The old release packs changes to objects, so checking its commits takes a clone.
    refused = b.hnode("forward", first, c.reach, "--cd", b.home, status=1)
    assert refused["error"]["code"] == "missing_commit"
    second = forward(b, first, c)
    found = c.hnode("show", second)["forwarded"]
    assert (found["verified"], found["author"]) == (True, a.address)
    (applied(c, second) / "tax.py").write_text("by c\n")
    for node, handoff in (c, second), (b, first):
        draft = node.hnode("done", handoff, "Tax is in", "--with-code")["draft"]
        node.hnode("done", handoff, "--draft", draft, "--yes")

    status = a.hnode("status", first)
    assert status["work"] == "done"
    for words in "Tax is in", "carries code", "upgrade hnode":
        assert words in status["events"][-1]["text"]
    a.binary = NEW
    assert (applied(a, first) / "tax.py").read_text() == "by c\n"


def test_what_came_before_an_upgrade_is_forwarded_as_a_claim(nodes, relay):
    _, b, c, first = chain(nodes, relay, NEW, OLD, NEW)
    b.binary = NEW
    found = c.hnode("show", forward(b, first, c))["forwarded"]
    assert (found["verified"], found["fault"], found["author"]) == (False, None, b.address)
