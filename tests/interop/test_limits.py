"""The limits on size, at their value and just past it, under a cap on memory and time.

The limits of live calls, the relay and the SDK are tried beside their other tests.
"""

import json

import pytest

KIB, MIB = 1 << 10, 1 << 20


@pytest.fixture
def capped(alice, bob):
    """`alice`, with the name `bob` saved. Both get 1 GiB and 60 s of processor for a command."""
    for node in (alice, bob):
        node.prefix = ["prlimit", f"--data={1024 * MIB}", "--cpu=60", "--nofile=256:"]
    alice.hnode("contact", "bob", bob.reach)
    (alice.project / "notes.md").write_text("Notes.\n")
    return alice


def refused(node, *args, **options):
    """The message, which must name the limit."""
    return node.hnode(*args, status=1, **options)["error"]["message"]


def attach(node, size):
    with (node.project / "data.bin").open("wb") as file:
        file.truncate(size)
    return ["Go on", "--from-file", "notes.md", "--attach", "data.bin"]


@pytest.mark.optimised
def test_a_message_with_its_attachments(capped, bob):
    # The brief and the signed header take a few KiB of it.
    assert "252 MiB" in refused(capped, "send", "bob", *attach(capped, 252 * MIB))
    assert "252 MiB" in refused(capped, "send", "bob", *attach(capped, 1 << 40))
    sent = capped.send("bob", *attach(capped, 252 * MIB - 4 * KIB))
    assert [handoff["id"] for handoff in bob.hnode("inbox")["handoffs"]] == [sent["id"]]


def test_the_number_of_attachments(capped, bob):
    flags = ["Go on", "--from-file", "notes.md"]
    for number in range(256):
        (capped.project / f"{number}.txt").write_text(str(number))
        flags.append(f"--attach={number}.txt")
    assert "255 attachments" in refused(capped, "send", "bob", *flags)
    sent = capped.send("bob", *flags[:-1])
    assert len(bob.hnode("show", sent["id"])["parts"]) == 255


@pytest.mark.optimised
def test_a_mail(capped, bob):
    assert "32 MiB" in refused(capped, "send", "a@example.com", *attach(capped, 32 * MIB))
    capped.send("a@example.com", *attach(capped, 32 * MIB - 4 * KIB))
    [mail] = (capped.hnode_home / "mail").iterdir()
    with mail.open("ab") as file:
        file.write(b"\n" * (128 * MIB - mail.stat().st_size))
    assert bob.hnode("open", mail, "--agent", "none")["id"]
    with mail.open("ab") as file:
        file.write(b"\n")
    assert "128 MiB" in refused(bob, "open", mail)


@pytest.mark.optimised
def test_notes(capped, bob):
    notes, send = capped.project / "notes.md", ["Go on", "--from-file", "notes.md"]
    text = ("word " * 204 + "end\n") * (15 * KIB + 512)
    notes.write_text(text + "!")
    assert "15.50 MiB" in refused(capped, "send", "bob", *send)
    notes.write_text(text)
    sent = capped.send("bob", *send)
    assert bob.hnode("show", sent["id"])["brief"]["task"] == "Go on"


@pytest.mark.optimised
def test_a_row_of_a_transcript(capped):
    def save(size, **options):
        message = {"role": "user", "content": "Add a cart"}
        first = {"type": "user", "cwd": str(capped.project), "sessionId": "s", "message": message}
        start, end = '{"type":"progress","data":"', '"}'
        with (capped.root / "session.jsonl").open("w") as file:
            file.write(f"{json.dumps(first)}\n{start}{'x' * (size - len(start + end))}{end}\n")
        return capped.hnode("save", "--session", capped.root / "session.jsonl", **options)

    assert save(256 * MIB)["brief"]["user_messages"] == ["Add a cart"]
    assert "256 MiB" in save(256 * MIB + 1, status=1)["error"]["message"]


def test_the_short_texts(capped, bob):
    sent = capped.send("bob", "Go on", "--from-file", "notes.md")["id"]
    assert "32 KiB" in refused(capped, "ask", sent, "? " * 16 * KIB + "?")
    capped.hnode("ask", sent, "? " * (16 * KIB - 1) + "??")
    assert len(bob.hnode("status", sent)["events"][0]["text"]) == 32 * KIB

    save = ["save", "--state", "-"]
    assert "8 KiB" in refused(capped, *save, stdin=json.dumps({"goal": "g" * (8 * KIB + 1)}))
    capped.hnode(*save, stdin=json.dumps({"goal": "g" * 8 * KIB}))

    assert "64 characters" in refused(capped, "init", "--name", "名" * 65)
    capped.hnode("init", "--name", "名" * 64)

    assert "48" in refused(capped, "task", "list", "--as", "a" * 49)
    task = capped.hnode("task", "add", "Mend it", "--as", "a" * 48)["id"]
    assert "2000" in refused(capped, "task", "set", task, "blocked", "字" * 2001).replace(",", "")
    capped.hnode("task", "set", task, "blocked", "字" * 2000)
