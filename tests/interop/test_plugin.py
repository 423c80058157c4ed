"""The real clients install the plugin from this checkout, alone and beside `hnode setup`."""

import re
from pathlib import Path

from harness import HNODE, eventually, hnode_call, shell_call
from screen import interactive
from scripted_model import offers_tools, strings

CHECKOUT = Path(__file__).parents[2]
TRUSTING = {"claude": [], "codex": ["--dangerously-bypass-hook-trust"]}
#: What a person would allow once, for the tools that keep the client's question.
ALLOWING = {
    "claude": ["--allowedTools", "mcp__plugin_hnode_hnode"],
    "codex": ["-c", 'plugins.hnode@hnode.mcp_servers.hnode.default_tools_approval_mode="approve"'],
}
#: The clients' own questions before a tool runs, and the last line of hnode's form.
TOOL_PROMPTS = ["Do you want to proceed?", "Allow the hnode MCP server"]
FORM = ["space to toggle", "f6 to decline"]
OVER = "The turn is over."


def install(node, client):
    """Installs the plugin, with an `hnode` on PATH that notes each of its runs in a file."""
    program = node.root / "bin/hnode"
    if not program.exists():
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\necho "$1" >>{node.root}/runs\nexec {HNODE} "$@"\n')
        program.chmod(0o755)
        node.env["PATH"] += f":{program.parent}"
    if client == "claude":
        node.run("claude", "plugin", "install", "hnode", "--marketplace", CHECKOUT)
    else:
        node.run("codex", "plugin", "marketplace", "add", CHECKOUT)
        node.run("codex", "plugin", "add", "hnode@hnode")


def tool(client, name, **arguments):
    call = hnode_call(client, name, **arguments)
    if client == "claude":
        call["calls"][0]["name"] = f"mcp__plugin_hnode_hnode__{name}"
    return call


def test_a_handoff_goes_through_the_plugin_on_one_decision(alice, bob, model, client):
    other = "codex" if client == "claude" else "claude"
    install(alice, client)
    install(bob, other)
    alice.hnode("contact", "bob", bob.reach)
    assert {"name": client, "state": "ok"}.items() <= next(
        check for check in alice.hnode("doctor")["checks"] if check["name"] == client
    ).items()

    def send():
        [draft] = alice.hnode("drafts")["drafts"]
        return tool(client, "send_handoff", draft=draft["draft"])

    draft = tool(client, "draft_handoff", to="bob", task="Finish the cart", stands="It has cents.")
    model.on("Hand this to bob", draft, send, OVER, unless=["See what has come"])
    flags = ["--permission-mode", "default"] if client == "claude" else []
    with interactive(alice, client, *flags) as screen:
        screen.say("Hand this to bob")
        assert screen.wait_for(*TOOL_PROMPTS, *FORM, OVER) in FORM
        screen.press_until(*(("y", "*:  Yes") if client == "claude" else ("Up", "› 1. True")))
        assert screen.press_until("Enter", *TOOL_PROMPTS, OVER) == OVER
    [sent] = alice.hnode("status")["handoffs"]

    def once_it_has_come():
        # Only the plugin's server can have taken it in.
        eventually(lambda: alice.hnode("status", sent["id"])["delivery"] == "delivered")
        return shell_call(other, "true")

    reading = tool(other, "read_handoff", id=sent["id"])
    adding = tool(other, "add_task", title="Count the cents")
    model.on("See what has come", once_it_has_come, reading, adding)
    model.requests.clear()
    bob.ask(other, "See what has come", *TRUSTING[other], *ALLOWING[other])
    assert f"something has arrived: a new handoff, {sent['id'][:8]}" in model.seen()
    assert "It has cents." in model.seen()
    assert alice.hnode("status", sent["id"])["delivery"] == "read"
    assert bob.hnode("task", "list")["agents"] == [other]

    # Our own turns load no plugin.
    (bob.root / "runs").unlink()
    model.requests.clear()
    bob.hnode("open", sent["id"], "--agent", other)
    bob.hnode("send", alice.reach, "Check the cart", "--writer", other)
    assert "notable_sentences" in model.seen()
    assert "hnode:hnode" not in model.seen()
    assert not (bob.root / "runs").exists()


def test_the_plugin_and_setup_double_nothing_and_each_works_alone(alice, bob, model, client):
    (alice.project / "notes.md").write_text("Notes.\n")
    alice.send(bob.reach, "Feed the zebra", "--from-file", "notes.md")
    # This takes it in, and does not show it.
    bob.hnode("status")

    def session():
        """How many servers, skills and notices a new session has."""
        model.requests.clear()
        if client == "codex":
            names = "text(ALL_TOOLS.map((tool) => tool.name).join(' '));"
            model.on("Say hello", {"calls": [{"name": "exec", "input": names}]})
        bob.ask(client, "Say hello", *TRUSTING[client])
        seen = "\n".join(strings([each for each in model.requests if offers_tools(each)][-1]))
        servers = set(re.findall(r"mcp__\w+__draft_handoff", seen))
        skills = re.findall(r"(?m)^- hnode(?::hnode)?: ", seen)
        return len(servers), len(skills), seen.count("something has arrived")

    bob.hnode("setup", client)
    install(bob, client)
    assert session() == (1, 1, 1)
    assert "mcp" not in (bob.root / "runs").read_text()
    bob.hnode("setup", client, "--remove")
    assert session() == (1, 1, 1)
    bob.hnode("setup", client)
    assert session() == (1, 1, 1)
    bob.run(client, "plugin", "remove", "hnode@hnode")
    assert session() == (1, 1, 1)
    bob.hnode("doctor")
