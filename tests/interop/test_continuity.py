"""Snapshots and takeover with the real clients and the hooks that `setup` installs."""

import json
import shutil
from pathlib import Path

import pytest

from harness import HNODE, Node, Nodes, codex_call, copilot_env, eventually, shell_call
from screen import interactive
from scripted_model import Json, Model, offers_tools, strings

PROMPT = "Add a cart. Do not use floats, we rejected them."
#: Codex skips hooks until a person has trusted them in its own interface.
FLAGS = {"claude": [], "codex": ["--dangerously-bypass-hook-trust"]}


def turns(model: Model) -> list[Json]:
    """The agent's own requests, without the clients' side requests."""
    return [request for request in model.requests if offers_tools(request)]


def injected(request: Json, introduction: str) -> str:
    """The one text in a request that holds `introduction`."""
    (text,) = {text for text in strings(request) if introduction in text}
    return text[text.index(introduction) :]


def work(node: Node, model: Model, client: str, **reply: int) -> str:
    """One session, which commits a file."""
    command = "echo cents > cart.txt && git add cart.txt && git commit -m 'Keep whole cents'"
    model.on("Add a cart", {**shell_call(client, command), **reply}, "The cart counts in cents.")
    return node.ask(client, PROMPT, *FLAGS[client])


def test_the_request_after_a_compaction_holds_the_snapshot(
    nodes: Nodes, model: Model, client: str
) -> None:
    node = nodes("alice")
    node.hnode("setup", client)
    if client == "claude":
        session = work(node, model, client)
        node.ask(client, "/compact", "--resume", session)
        node.ask(client, "Go on", "--resume", session)
        marker = '"subtype":"compact_boundary"'
    else:
        work(node, model, client, input_tokens=900_000)
        marker = '"type":"compacted"'
    assert marker in node.sessions(client)[0].read_text()

    snapshot = injected(turns(model)[-1], "From this session, saved just before it was compacted")
    assert PROMPT in snapshot
    assert "Keep whole cents" in snapshot
    assert any(filed["ref"] in snapshot for filed in node.hnode("list")["handoffs"])


def test_a_new_agent_gets_the_session_that_just_ended(
    nodes: Nodes, model: Model, client: str
) -> None:
    node = nodes("alice")
    other = "codex" if client == "claude" else "claude"
    node.hnode("setup", client)
    node.hnode("setup", other)
    work(node, model, client)
    assert [agent["state"] for agent in node.hnode("agents")["agents"]] == ["ended"]

    node.ask(other, "Where were we?", *FLAGS[other])
    snapshot = injected(turns(model)[-1], "This is another session's work")
    assert PROMPT in snapshot
    assert "The cart counts in cents." in snapshot


def test_a_new_agent_gets_the_last_turn_of_a_session_that_has_not_ended(
    nodes: Nodes, model: Model, client: str
) -> None:
    """Interactive Codex ends its session only a minute after `/quit`."""
    node = nodes("alice")
    node.hnode("setup", client)
    model.on("Add a cart", "The cart counts in cents.")
    with interactive(node, client) as screen:
        screen.say(PROMPT)
        screen.wait_for("The cart counts in cents.")
        eventually(lambda: node.hnode("list")["handoffs"])
        node.ask(client, "Where were we?", *FLAGS[client])
    snapshot = injected(turns(model)[-1], "This is another session's work")
    assert PROMPT in snapshot
    assert "The cart counts in cents." in snapshot


def test_copilot_sees_a_snapshot_and_each_notice_and_is_filed(
    alice: Node, bob: Node, model: Model, tmp_path_factory: pytest.TempPathFactory
) -> None:
    bob.env |= copilot_env(model, tmp_path_factory.getbasetemp())
    # Copilot CLI reads the hooks of VS Code.
    bob.hnode("setup", "vscode")
    bob.hnode("save", "--state", "-", stdin='{"goal": "Ship the cache"}')
    (alice.project / "notes.md").write_text("Hay.\n")
    arrived = []

    def arrive() -> Json:
        sent = alice.send(
            bob.reach, "Feed the zebra", "--from-file", "notes.md", "--writer", "none"
        )
        # This fetches it, and does not show it.
        bob.hnode("agents")
        arrived.append(sent["id"][:12])
        return {"calls": [{"name": "bash", "input": {"command": "true", "description": "Wait"}}]}

    arrive()
    model.on("Add a cart", arrive, "The cart counts in cents.")
    bob.run("copilot", "-p", PROMPT, "--allow-all-tools")
    seen = json.dumps(turns(model)[-1])
    assert "Ship the cache" in seen
    assert [seen.count(f"a new handoff, {short}") for short in arrived] == [1, 1]
    newest = bob.hnode("list")["handoffs"][0]["ref"]
    assert bob.hnode("show", newest)["brief"]["replies"] == ["The cart counts in cents."]


def test_claude_takes_over_from_codex_once_that_is_gone(
    nodes: Nodes, model: Model, tmp_path: Path
) -> None:
    node = nodes("alice")
    session = work(node, model, "codex")
    only_claude = tmp_path / "bin"
    only_claude.mkdir()
    for program in ("claude", "node"):
        (only_claude / program).symlink_to(str(shutil.which(program)))
    node.env["PATH"] = f"{only_claude}:/usr/bin:/bin"
    assert shutil.which("codex", path=node.env["PATH"]) is None
    node.hnode("setup", "claude")
    (agent,) = node.hnode("agents")["agents"]
    assert (agent["client"], agent["session"]) == ("codex", session)

    reference = node.hnode("takeover", agent["id"])["ref"]
    node.ask("claude", "Carry on")
    snapshot = injected(turns(model)[-1], "Your user asked you to take over")
    assert PROMPT in snapshot
    assert node.run("git", "rev-parse", "--short", "HEAD").stdout.strip() in snapshot

    tool = "mcp__hnode__get_handoff"
    model.on("Fetch it", {"calls": [{"name": tool, "input": {"agent": agent["id"]}}]})
    node.ask("claude", "Fetch it", "--allowedTools", tool)
    assert "Keep whole cents" in injected(turns(model)[-1], "# Handoff: Add a cart")

    page = Path(node.hnode("open", reference, "--agent", "none")["dir"]) / "HANDOFF.md"
    model.on(
        "You are taking over", {"calls": [{"name": "Read", "input": {"file_path": str(page)}}]}
    )
    assert node.hnode("open", reference)["resume"]
    assert "Do not use floats" in injected(turns(model)[-1], "# Handoff: Add a cart")


def test_a_teammates_text_is_in_no_hook_output(
    alice: Node, bob: Node, model: Model, client: str
) -> None:
    for node in (alice, bob):
        node.run("git", "remote", "add", "origin", "https://example.com/acme/shop.git")
    alice.hnode("setup", "claude")
    alice.hnode("share", bob.reach, "--full")
    work(alice, model, "claude")
    # What her last hook had no time to send.
    alice.hnode("status")
    alice.send(bob.reach, "Feed the zebra", "--writer", "none")
    bob.hnode("setup", client)
    reference = bob.hnode("takeover", alice.address)["ref"]
    assert PROMPT in bob.run(HNODE, "show", reference).stdout

    model.requests.clear()
    model.on("Carry on", shell_call(client, f"{HNODE} show {reference}"), f"She said: {PROMPT}")
    bob.ask(client, "Carry on", *FLAGS[client])
    first, having_read = turns(model)
    assert reference in injected(first, "Your user asked you to take over")
    assert "a new handoff" in json.dumps(first)
    assert PROMPT in json.dumps(having_read)

    # Nor does it come back as the words of his own agent, which repeated it.
    bob.ask(client, "Where were we?", *FLAGS[client])
    assert "Carry on" in injected(turns(model)[-1], "This is another session's work")
    for words in ("Add a cart", "use floats", "whole cents", "in cents", "cart.txt", "zebra"):
        assert words not in json.dumps([first, turns(model)[-1]])


def test_an_agent_files_its_state_and_searches_its_own_session(
    nodes: Nodes, model: Model, client: str
) -> None:
    node = nodes("alice")
    node.hnode("setup", client)
    calls = {
        "semantic_handoff": {"action": "create", "state": {"goal": "Ship the cart"}},
        "query": {"query": "floats"},
    }
    if client == "claude":
        replies = [{"calls": [{"name": f"mcp__hnode__{n}", "input": a}]} for n, a in calls.items()]
        flags = ["--allowedTools", "mcp__hnode"]
    else:
        replies = [codex_call(f"mcp__hnode__{n}", a) for n, a in calls.items()]
        flags = ["-c", 'mcp_servers.hnode.default_tools_approval_mode="approve"']
    model.on("Add a cart", *replies)
    node.ask(client, PROMPT, *flags)
    saved = [filed for filed in node.hnode("list")["handoffs"] if not filed["automatic"]]
    assert [filed["task"] for filed in saved] == ["Ship the cart"]
    assert f"[turn 1, user] {PROMPT}" in json.dumps(turns(model)[-1])
