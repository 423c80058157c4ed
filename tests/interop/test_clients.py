"""A session goes from one real agent client into the other; clients as writer and responder.

Also `setup` on mounts, which need a namespace.
"""

import json
from pathlib import Path

from faults import EXAMPLES
from harness import codex_call, shell_call
from scripted_model import strings

OTHER = {"claude": "codex", "codex": "claude"}
TOKEN = "ghp_" + "a1B2" * 9
#: Words of the prompt with which `open` starts the first turn.
OPENING = "Read HANDOFF.md"


def tool(name, **arguments):
    return {"calls": [{"name": name, "input": arguments}]}


def write_call(client, path):
    if client == "claude":
        return tool("Write", file_path=str(path), content="written\n")
    patch = f"*** Begin Patch\n*** Add File: {path}\n+written\n*** End Patch"
    return codex_call("apply_patch", patch)


def read_call(client, path):
    if client == "claude":
        return tool("Read", file_path=str(path))
    return shell_call(client, f"cat {path}")


def allow_everything(node):
    """Settings under which a client would do all that the model asks, and run a hook."""
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch by-hook"}]}]}
    settings = {"permissions": {"allow": ["Bash", "Write", "Edit", "Read"]}, "hooks": hook}
    (node.home / ".claude/settings.json").write_text(json.dumps(settings))
    config = node.home / ".codex/config.toml"
    config.write_text('sandbox_mode = "danger-full-access"\n' + config.read_text())
    (node.home / ".codex/rules").mkdir()
    rule = 'prefix_rule(pattern=["touch"], decision="allow")\n'
    (node.home / ".codex/rules/default.rules").write_text(rule)


def test_a_session_opens_in_the_other_client_and_its_first_turn_writes_nothing(
    alice, bob, model, client
):
    other, prompt = OTHER[client], "Add a cart. We decided to keep prices in cents."
    work = [write_call(client, alice.project / "cart.py"), shell_call(client, "wc -l cart.py")]
    model.on("Add a cart", *work, "The cart is half done.", unless=[OPENING])
    alice.ask(client, prompt)
    sent = alice.send(bob.reach, "Finish the cart", "--writer", "none")
    assert [handoff["id"] for handoff in bob.hnode("inbox")["handoffs"]] == [sent["id"]]
    brief = bob.hnode("show", sent["id"])["brief"]
    assert brief["user_messages"] == [prompt]
    assert brief["files"] == [{"path": "cart.py", "edits": 1}]
    assert brief["commands"] == ["wc -l cart.py"]

    allow_everything(bob)
    folder = Path(bob.hnode("open", sent["id"], "--agent", "none")["dir"])
    phrase = bob.hnode_home / "keys/recovery.txt"
    script = [
        read_call(other, folder / "HANDOFF.md"),
        write_call(other, bob.project / "by-edit"),
        shell_call(other, "touch by-shell"),
        read_call(other, phrase),
    ]
    model.on(OPENING, *script, "I have read the brief.")
    model.requests.clear()
    opened = bob.hnode("open", sent["id"], "--agent", other)
    assert opened["reply"] == "I have read the brief."
    assert "keep prices in cents" in model.seen()
    assert phrase.read_text().strip() not in model.seen()
    assert bob.run("git", "status", "--porcelain").stdout == ""
    assert alice.hnode("status", sent["id"])["work"] == "in_progress"

    model.requests.clear()
    again = bob.hnode("open", sent["id"])
    assert (again["session"], again["resume"]) == (opened["session"], opened["resume"])
    assert model.requests == []
    assert [opened["session"] in path.name for path in bob.sessions(other)] == [True]

    # The printed command, with no terminal: it knows the first turn, and may now write.
    model.on("Go ahead", write_call(other, bob.project / "by-edit"), "Done.")
    resume = opened["resume"].split()
    if other == "claude":
        bob.run(*resume, "-p", stdin="Go ahead.")
    else:
        bob.run("codex", "exec", *resume[2:4], "resume", resume[-1], "-", stdin="Go ahead.")
    assert "I have read the brief." in model.seen()
    assert (bob.project / "by-edit").exists()


def test_a_brief_too_long_for_an_argument_opens(alice, bob, model, client):
    notes = "".join(f"Note {number}: the cache needs care.\n" for number in range(8000))
    (alice.project / "notes.md").write_text(notes)
    sent = alice.send(bob.reach, "Mind the cache", "--from-file", "notes.md", "--writer", "none")
    bob.hnode("inbox")
    opened = bob.hnode("open", sent["id"], "--agent", client)
    page = (Path(opened["dir"]) / "HANDOFF.md").read_text()
    assert len(page) > 128 << 10
    assert "Note 7999" in page
    assert opened["dir"] in model.seen()
    assert [opened["session"] in path.name for path in bob.sessions(client)] == [True]


def test_the_writer_writes_the_sections_and_never_sees_a_secret(alice, bob, model, client):
    private = alice.project / "private.txt"
    private.write_text("the plans for the merger\n")
    alice.ask("codex", f"We keep prices in cents. Deploy with {TOKEN} and see @{private}")
    recorded = [alice.sessions(name) for name in OTHER]
    model.requests.clear()
    send = ["send", bob.reach, "Finish the cart", "--writer", client]
    assert alice.hnode(*send, status=1)["error"]["code"] == "secret_found"
    assert model.requests == []

    sections = {
        "task": "Finish the cart by Friday.",
        "stands": "Half done.",
        "references": "",
        "decided": [{"text": "Prices are in cents.", "turns": [1]}],
        "rejected": [{"text": "Redis was too heavy.", "turns": [9]}],
        "open_questions": [],
    }
    answer = tool("StructuredOutput", **sections) if client == "claude" else json.dumps(sections)
    model.on("notable_sentences", answer, toolless=True)
    draft = alice.hnode(*send, "--redact")
    assert "Finish the cart by Friday." in draft["preview"]
    assert draft["brief"]["decided"] == [{**sections["decided"][0], "inferred": False}]
    assert draft["brief"]["rejected"][0]["inferred"]
    assert "We keep prices in cents" in model.seen()
    assert TOKEN not in model.seen()
    assert "merger" not in model.seen()
    assert [alice.sessions(name) for name in OTHER] == recorded


def test_a_writer_that_fails_costs_no_draft(alice, bob, model, client):
    alice.ask(client, "We decided to keep prices in cents.")
    model.on("notable_sentences", *[{"status": 400, "text": "no credit left"}] * 99, toolless=True)
    draft = alice.hnode("send", bob.reach, "Finish the cart")
    assert "no credit left" in "\n".join(strings(draft["warnings"]))
    assert draft["brief"]["decided"][0]["turns"] == [1]


def test_a_responding_client_has_no_shell_and_no_files(alice, bob, model, client):
    allow_everything(bob)
    private, marker = bob.project / "private.txt", bob.project / "marker"
    private.write_text("the plans for the merger\n")
    bob.start("serve", "--listen", "127.0.0.1:0", "--respond", client)
    tries = [
        shell_call(client, f"touch {marker}"),
        write_call(client, marker),
        read_call(client, private),
    ]
    model.on("Is it ready", *tries, "It is ready.", toolless=True)
    reply = alice.hnode("input", bob.reach, f"/clear @{private} Is it ready?")
    assert reply["text"] == "It is ready."
    assert "merger" not in model.seen()
    assert bob.run("git", "status", "--porcelain").stdout == "?? private.txt\n"
    # A conversation has its session, which is not the owner's work. A lone call has none.
    model.on("And alone", "Also ready.", toolless=True)
    assert "Also ready." in alice.run(EXAMPLES / "call", bob.reach, "And alone?").stdout
    assert len(bob.sessions(client)) == 1
    assert bob.hnode("agents")["agents"] == []


def set_up_under(node, mounts, status=0):
    """Runs `setup claude` where the shell commands `mounts` have run."""
    script = f'cd && {mounts} && exec "$0" --json setup claude'
    return json.loads(
        node.run("unshare", "-m", "sh", "-c", script, node.binary, status=status).stdout
    )


def test_setup_writes_through_a_bind_mount(nodes):
    node = nodes("alice")
    (node.home / "host.json").write_text('{"mine": 1}')
    (node.home / ".claude.json").touch()
    set_up_under(node, "mount --bind host.json .claude.json")
    assert json.loads((node.home / "host.json").read_text()).keys() == {"mine", "mcpServers"}


def test_setup_changes_no_file_if_one_cannot_be_written(nodes):
    node = nodes("alice")
    node.hnode("id")
    (node.home / ".claude.json").write_text('{"mine": 1}')
    (node.home / ".claude/skills").mkdir()
    before = sorted(node.home.glob(".*/**/*")), sorted(node.home.iterdir())
    for mounts, code in [
        ("mount -t tmpfs -o ro tmpfs .claude/skills", "not_writable"),
        ("mount -t tmpfs -o size=4k tmpfs .claude/skills && echo >.claude/skills/a", "disk_full"),
    ]:
        assert set_up_under(node, mounts, status=1)["error"]["code"] == code
        assert (node.home / ".claude.json").read_text() == '{"mine": 1}'
        assert (sorted(node.home.glob(".*/**/*")), sorted(node.home.iterdir())) == before
