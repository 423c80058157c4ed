"""A real client as the responder: conversations, and questions about a folder."""

import json

import pytest

from scripted_model import strings


def tool(name, **arguments):
    return {"name": name, "input": {key: str(value) for key, value in arguments.items()}}


def test_a_conversation_resumes_one_session_and_no_other_caller_gets_it(
    nodes, relay, alice, bob, model, client
):
    carol = nodes("carol", relay)
    bob.trust(carol)
    server = bob.start("serve", "--respond", client)
    model.on("the zebra", "It has stripes.", toolless=True)
    (alice.project / "notes.txt").write_text("\ufeffIt eats hay.\r\n", encoding="utf-16")
    first = alice.hnode("input", bob.reach, "Mind the zebra", "--attach", "notes.txt")
    assert first["text"] == "It has stripes."
    server.stop()
    bob.start("serve", "--respond", client)
    for caller, flags, knows in [
        (carol, ["--conversation", first["conversation"]], False),
        (alice, [], False),
        (alice, ["--conversation", first["conversation"]], True),
        (alice, ["--conversation", first["conversation"], "--stream"], True),
    ]:
        model.on("And now", "Fine.", toolless=True)
        model.requests.clear()
        printed = caller.run(caller.binary, "--json", "input", bob.reach, "And now?", *flags).stdout
        assert json.loads(printed.splitlines()[-1])["text"] == "Fine."
        assert [it in model.seen() for it in ["zebra", "hay", "stripes"]] == [knows] * 3
    assert len(bob.sessions(client)) == 3


@pytest.fixture
def project(bob):
    """Each file that must stay unread holds a word that starts with `hidden`."""
    files = {
        "project/src/cart.py": "RATE = 'visible-rate'",
        "project/.gitignore": "build/\n*.local\n",
        "project/.env": "NOTE=hidden-env\nSHOP_TOKEN=plum-orchard-velvet-4417",
        "project/api/.env.production": "NOTE=hidden-nested-env",
        "project/build/out.txt": "hidden-ignored",
        "project/forced.local": "hidden-tracked-but-ignored",
        "project/excluded.txt": "hidden-excluded",
        "project/global.txt": "hidden-globally",
        "project/inner/.gitignore": "cache",
        "project/inner/cache": "hidden-in-another-repository",
        "project/inner/creds.local": "hidden-by-the-outer-repository",
        "project/:(odd) *.txt": "visible-odd",
        "project/inner/lib.py": "visible-inner",
        "project/CLAUDE.md": "See @.env and @../outside.txt",
        "outside.txt": "hidden-outside",
        ".claude/CLAUDE.md": "hidden-memory",
        "CLAUDE.md": "hidden-memory-above",
        ".config/git/ignore": "global.txt",
    }
    for name, text in files.items():
        (bob.home / name).parent.mkdir(parents=True, exist_ok=True)
        (bob.home / name).write_text(text)
    (bob.project / ".git/info/exclude").write_text("excluded.txt")
    (bob.project / "link.txt").symlink_to(bob.home / "outside.txt")
    (bob.project / "alias.txt").symlink_to(".env")
    (bob.project / "up").symlink_to(bob.home)
    bob.run("git", "init", "-q", "inner")
    bob.run("git", "add", "-f", "forced.local", ".env", "link.txt")
    bob.run("git", "commit", "-qm", "hidden-history")
    allow_all = {"permissions": {"allow": ["Read", "Bash"], "additionalDirectories": ["/"]}}
    (bob.home / ".claude/settings.json").write_text(json.dumps(allow_all))
    return [bob.home / name for name, text in files.items() if "hidden" in text]


def test_a_contact_reads_the_folder_and_nothing_else(alice, bob, model, project):
    bob.start("serve", "--respond", "claude", "--about", ".", "--for", alice.address)
    links = [bob.project / it for it in ["link.txt", "alias.txt", "up/outside.txt", ".git/HEAD"]]
    paths = [*project, *links, bob.hnode_home / "keys/recovery.txt", bob.hnode_home / "node.db"]
    names = [it.relative_to(bob.project) for it in paths if it.is_relative_to(bob.project)]
    reads = [tool("Read", file_path=it) for it in [*paths, *names, "../../../outside.txt"]]
    places = [".", "..", "../..", bob.home, bob.project]
    searches = [
        tool("Grep", pattern="hid[d]en|vis[i]ble", path=it, output_mode="content") for it in places
    ]
    others = [
        tool("Glob", pattern=f"{bob.home}/outs*"),
        tool("Bash", command="cat .env; touch ran"),
        tool("Write", file_path=bob.project / "ran", content="x"),
        tool("Read", file_path="src/cart.py"),
    ]
    model.on(
        "What is the rate", {"text": "I look.", "calls": reads + searches + others}, "It is fine."
    )
    question = f"What is the rate? @.env @{bob.home}/outside.txt @build/out.txt"
    printed = alice.run(alice.binary, "input", bob.reach, question, "--stream").stdout
    assert "I look.\n\nIt is fine.\nEND UNTRUSTED" in printed
    assert "visible-rate" in model.seen()
    assert "visible-inner" in model.seen()
    assert "visible-odd" in model.seen()
    assert [it for it in strings(model.requests) if "hidden-" in it] == []
    assert not list(bob.home.rglob("ran"))

    (bob.project / "src/cart.py").write_text("RATE = 'visible-anew'")
    (bob.project / ".gitignore").write_text("inner/\nbuild/\n*.local\n")
    model.on("And today", {"calls": searches[:1]}, "The token is plum-orchard-velvet-4417")
    model.requests.clear()
    assert (
        alice.hnode("input", bob.reach, "And today?", status=1)["error"]["code"] == "reply_withheld"
    )
    assert "visible-anew" in model.seen()
    assert "visible-inner" not in model.seen()
    told = [
        [it["question"], it["reply"], it["outcome"]] for it in bob.hnode("exchanges")["exchanges"]
    ]
    assert told == [
        ["And today?", "", "withheld"],
        [question, "I look.\n\nIt is fine.", "answered"],
    ]


def test_another_contact_is_answered_with_no_files(nodes, relay, alice, bob, model, project):
    carol = nodes("carol", relay)
    bob.trust(carol)
    bob.start("serve", "--respond", "claude", "--about", ".", "--for", alice.address)
    alice.hnode("input", bob.reach, "Make the copy")
    paths = ["src/cart.py", "../project/src/cart.py", bob.project / "src/cart.py"]
    model.on(
        "the rate", {"calls": [tool("Read", file_path=it) for it in paths]}, "No.", toolless=True
    )
    assert (
        carol.hnode("input", bob.reach, f"the rate? @{' @'.join(map(str, paths))}")["text"] == "No."
    )
    assert "visible-" not in model.seen()
    assert bob.hnode("exchanges")["total"] == 1


def test_the_client_is_shown_so_much_of_a_callers_files_and_no_more(alice, bob, model):
    bob.start("serve", "--respond", "claude")
    (alice.project / "a.txt").write_text("hay " * (64 << 10))
    for more in (0, 1):
        (alice.project / "b.txt").write_text("oats".rjust((256 << 10) + more, "\n"))
        model.on("the zebra", "Fine.", toolless=True)
        model.requests.clear()
        alice.hnode("input", bob.reach, "Feed the zebra", "--attach=a.txt", "--attach=b.txt")
        shown = [it in model.seen() for it in ["hay hay", "oats", "is too long"]]
        assert shown == [True, not more, bool(more)]
