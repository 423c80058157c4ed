"""Each release opens the other's mails whole, or says that it is too old."""

import os
from pathlib import Path

import pytest

from releases import NEW, OLD

TO = "bob@example.com"


def mailed(alice, content):
    (alice.project / "notes.md").write_text("The tests pass.\n")
    (alice.project / "data.bin").write_bytes(content)
    draft = alice.hnode("send", TO, "Finish", "--from-file", "notes.md", "--attach", "data.bin")
    alice.hnode("send", TO, "--draft", draft["draft"], "--yes", "--out", "out.eml")
    return alice.project / "out.eml"


@pytest.mark.parametrize(
    ("writer", "reader", "size"),
    [(OLD, NEW, 1000), (OLD, NEW, 300_000), (NEW, OLD, 1000)],
    ids=["old to new, small", "old to new, large", "new to old, small"],
)
def test_a_mail_opens_whole(nodes, writer, reader, size):
    content = os.urandom(size)
    mail = mailed(nodes("alice", binary=writer), content)
    opened = nodes("bob", binary=reader).hnode("open", mail, "--agent", "none")
    assert (Path(opened["dir"]) / "files/data.bin").read_bytes() == content


def test_the_old_release_refuses_a_mail_that_carries_its_files_once(nodes):
    mail, bob = mailed(nodes("alice", binary=NEW), os.urandom(300_000)), nodes("bob", binary=OLD)
    refused = bob.hnode("open", mail, "--agent", "none", status=1)
    assert "needs a newer release" in refused["error"]["message"]
    assert bob.hnode("inbox")["handoffs"] == []
