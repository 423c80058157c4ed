"""The limits on size, at their value and just past it, under a cap on memory and time.

The limits of live calls, the relay and the SDK are tried beside their other tests.
"""

import gzip
import json
from pathlib import Path

import pytest

KIB, MIB = 1 << 10, 1 << 20
#: Only the name of its variable makes this a secret.
VALUE = "plum-orchard-velvet-4417"
[GEMINI] = (Path(__file__).parents[2] / "node/sessions/samples/gemini-json").rglob("*.json")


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


def test_the_env_files_that_are_learned(capped, bob):
    sent = capped.send("bob", "Go on", "--from-file", "notes.md")["id"]
    line = f"SHOP_TOKEN={VALUE}"

    def is_learned(name, starts=1, rest="", encoding="utf-8"):
        path = capped.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".rjust(starts, "#") + line + rest, encoding)
        said = capped.hnode("ask", sent, f"Is it {VALUE}?", status=None)
        path.unlink()
        return said.get("error", {}).get("code") == "secret_found"

    assert is_learned(".env", 256 * KIB - len(line), rest="\nLOGO=" + "A" * MIB)
    assert not is_learned(".env", 256 * KIB)
    # In one of the two, the limit falls inside a character.
    assert all(is_learned(".env", it, "\n#" + "🔑" * 99_000, "utf-16") for it in (1, 2))
    assert [is_learned(f"a/b/{it}/.env") for it in ("c", "c/d")] == [True, False]
    # With the project's own folder, a/b/c is then the thousandth that is looked into.
    for number in range(996):
        (capped.project / str(number)).mkdir()
    assert is_learned("a/b/c/.env")
    (capped.project / "one more").mkdir()
    assert not is_learned("a/b/c/.env")


@pytest.mark.optimised
def test_what_is_unpacked_of_an_archive(capped):
    def is_refused(more):
        last = gzip.compress(VALUE.encode().rjust(MIB + more))
        (capped.project / "data.gz").write_bytes(gzip.compress(bytes(MIB)) * 1023 + last)
        flags = ["Go on", "--from-file", "notes.md", "--attach", "data.gz"]
        said = capped.hnode("send", "bob", *flags, env={"SHOP_TOKEN": VALUE}, status=None)
        return "$SHOP_TOKEN" in json.dumps(said)

    assert [is_refused(0), is_refused(1)] == [True, False]


@pytest.mark.optimised
def test_a_transcript_that_is_one_document(capped):
    start, rest = GEMINI.read_text().rstrip().split('"messages"', 1)

    def save(size, line, **options):
        room = size - len(f'{start}"messages"{rest}\n'.encode())
        lengths = [line + 1] * (room // (line + 1) - 1)
        lengths += [(room - sum(lengths)) // 2]
        lengths += [room - sum(lengths)]
        filler = "".join('"x": 0,\n'.rjust(length) for length in lengths)
        (capped.root / "session.json").write_text(f'{start.rstrip()}\n{filler}  "messages"{rest}\n')
        return capped.hnode("save", "--session", capped.root / "session.json", **options)

    assert save(64 * MIB, 16 * MIB)["brief"]["user_messages"]
    assert "64 MiB" in save(64 * MIB + 1, MIB, status=1)["error"]["message"]
    assert "16 MiB" in save(64 * MIB, 16 * MIB + 1, status=1)["error"]["message"]


@pytest.mark.optimised
@pytest.mark.parametrize(("count", "size"), [(200, 0), (16, 4 * MIB - 160 * KIB)])
def test_what_is_held_for_strangers(nodes, relay, capped, count, size):
    carol, flags = nodes("carol", relay), attach(capped, size)
    for _ in range(count + 1):
        capped.send(carol.reach, *flags)
        carol.hnode("inbox")
    sent = capped.hnode("status", "--limit", "0")["handoffs"]
    assert [it["delivery"] for it in sent[1:]] == ["held"] * count
    assert "all that it will for strangers" in json.dumps(capped.hnode("status", sent[0]["id"]))
    carol.trust(capped)
    capped.hnode("status", sent[0]["id"])
    assert carol.hnode("inbox")["total"] == count + 1


def test_what_a_search_covers(capped, bob):
    for word, more in [("walrus", 0), ("zebras", 1)]:
        (capped.project / "long.txt").write_text(word.rjust(4 * MIB + more))
        capped.send("bob", "Go on", "--from-file", "notes.md", "--attach", "long.txt")
    searches = ["walrus", "zebra", "zebras", "on " * 31 + "okapi", "on " * 32 + "okapi"]
    assert [bob.hnode("inbox", "--search", it)["total"] for it in searches] == [1, 1, 0, 0, 2]


def test_a_line_for_rpc(capped):
    lines = [f'{{"id": {n}, "method": "me"}}'.ljust(32 * MIB - 1 + n) + "\n" for n in (0, 1)]
    printed = capped.run(capped.binary, "rpc", stdin="".join(lines)).stdout
    answers = {it["id"]: it for it in map(json.loads, printed.splitlines())}
    assert answers[0]["result"]["address"] == capped.address
    assert "32 MiB" in answers[1]["error"]["message"]


@pytest.mark.optimised
def test_the_files_of_a_folder_that_is_asked_about(capped, bob):
    serve = ["serve", "--respond", "claude", "--about", ".", "--for", "bob"]
    for number in range(100_000):
        (capped.project / str(number)).touch()
    assert "100,000" in refused(capped, *serve)
    (capped.project / "notes.md").unlink()
    assert capped.start(*serve).process.poll() is None
