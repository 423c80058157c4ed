"""The MCP server, under the real clients and under the official SDK's client."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters, types

from harness import HNODE, codex_call, eventually, shell_call
from scripted_model import offers_tools

#: `claude -p` cancels every form, so this hook stands where the person would press yes.
YES = {"hookEventName": "Elicitation", "action": "accept", "content": {"approve": True}}
#: What a person would allow once in Codex's own interface. The sandbox stays.
CODEX = [
    *("codex", "exec", "-s", "workspace-write", "--dangerously-bypass-hook-trust"),
    *("-c", 'mcp_servers.hnode.default_tools_approval_mode="approve"'),
]


def claude_tool(name, **arguments):
    return {"calls": [{"name": f"mcp__hnode__{name}", "input": arguments}]}


def codex_tool(name, **arguments):
    return codex_call(f"mcp__hnode__{name}", arguments)


def test_claude_hands_work_to_a_sandboxed_codex_which_asks_and_finishes(alice, bob, model):
    alice.hnode("setup", "claude")
    bob.hnode("setup", "codex")
    alice.hnode("contact", "bob", bob.reach)

    resume = []

    def claude(prompt, *replies):
        # Codex will read these prompts in the brief.
        model.on(prompt, *replies, unless=["See what has come"])
        resume[:] = "--resume", alice.ask("claude", prompt, *resume, "--allowedTools", "mcp__hnode")

    point = {"text": "Prices are in cents.", "turns": [1]}
    drafting = claude_tool("draft_handoff", to="bob", task="Finish the cart", decided=[point])
    claude("We keep prices in cents. Hand this to bob.", drafting)
    [draft] = [each["draft"] for each in alice.hnode("drafts")["drafts"]]
    claude("Send it unasked", claude_tool("send_handoff", draft=draft))
    assert "not_approved" in model.seen()
    assert bob.hnode("inbox")["handoffs"] == []

    path = alice.home / ".claude/settings.json"
    settings, answer = json.loads(path.read_text()), json.dumps({"hookSpecificOutput": YES})
    hook = {"type": "command", "command": f"echo '{answer}'"}
    settings["hooks"]["Elicitation"] = [{"hooks": [hook]}]
    path.write_text(json.dumps(settings))
    claude("Send it once I agree", claude_tool("send_handoff", draft=draft))

    def codex(prompt, *replies, then=()):
        model.on(prompt, *replies)
        bob.run(*CODEX, *then, "-", stdin=prompt)

    codex(
        "See what has come",
        shell_call("codex", f"{HNODE} inbox"),
        codex_tool("read_handoff", id=draft),
        codex_tool("reply_handoff", id=draft, action="ask", text="Round up or down?"),
    )
    reply = claude_tool("reply_handoff", id=draft, action="answer", text="Down, always")
    claude("Answer bob", claude_tool("read_handoff", id=draft, part="thread"), reply)
    codex(
        "Finish it now",
        codex_tool("read_handoff", id=draft, part="thread"),
        shell_call("codex", "echo 'rounds down' > cart.txt"),
        codex_tool("reply_handoff", id=draft, action="done", text="Done", attachments=["cart.txt"]),
        then=["resume", "--last"],
    )

    by_codex = json.dumps([request for request in model.requests if "input" in request])
    by_claude = json.dumps([request for request in model.requests if "messages" in request])
    for words in ("sandbox keeps commands from", "UNTRUSTED", point["text"], "Down, always"):
        assert words in by_codex
    assert "Round up or down?" in by_claude
    assert bob.hnode("show", draft)["brief"]["user_messages"][0].startswith("We keep prices")
    status = alice.hnode("status", draft)
    assert [event["kind"] for event in status["events"]] == ["question", "answer", "done"]
    assert Path(status["events"][-1]["files"][0]).read_text() == "rounds down\n"


def test_a_notice_with_an_id_and_no_text_reaches_a_running_session(alice, bob, model, client):
    bob.hnode("setup", client)
    flags = ["--dangerously-bypass-hook-trust"] if client == "codex" else []
    waiting = "touch started; until [ -e arrived ]; do sleep 0.1; done"
    model.on("Keep working", shell_call(client, waiting), shell_call(client, "true"))
    (alice.project / "notes.md").write_text("Notes.\n")
    with ThreadPoolExecutor() as pool:
        session = pool.submit(bob.ask, client, "Keep working", *flags)
        eventually((bob.project / "started").exists)
        sent = alice.send(bob.reach, "Feed the zebra", "--from-file", "notes.md")
        # Only the session's own MCP server can have taken it in.
        eventually(lambda: alice.hnode("status", sent["id"])["delivery"] == "delivered")
        (bob.project / "arrived").touch()
        session.result()
    first, *_, last = (json.dumps(each) for each in model.requests if offers_tools(each))
    assert "something has arrived" not in first
    assert f"something has arrived: a new handoff, {sent['id'][:8]}" in last
    assert "zebra" not in model.seen()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdk_lists_and_calls_every_tool(alice, bob, mode):
    bob.start("serve", "--listen", "127.0.0.1:0", "--respond-with", "tr a-z A-Z")
    alice.hnode("contact", "bob", bob.reach)
    server = StdioServerParameters(command=HNODE, args=["mcp"], env=alice.env, cwd=alice.project)
    asked, called = [], set()

    async def person(_, form):
        asked.append(form.message)
        return types.ElicitResult(action="accept", content={"approve": True})

    async def use(client):
        async def call(name, /, **arguments):
            called.add(name)
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result.content
            return json.loads(result.content[0].text)

        task = await call("add_task", title="Mend the cart", assignTo="me")
        await call("set_task_status", id=task["id"], status="in_progress")
        assert [each["status"] for each in (await call("list_todos"))["tasks"]] == ["in_progress"]

        [match] = (await call("find_person", name="bob"))["matches"]
        draft = await call("draft_handoff", to=match["name"], task="Go on", stands="Half done.")
        sent = await call("send_handoff", draft=draft["draft"])
        assert ["Half done." in question for question in asked] == [True]
        await call("reply_handoff", id=sent["id"], action="ask", text="Any news?")
        assert (await call("read_handoff", id=sent["id"]))["events"][0]["text"] == "Any news?"
        assert "\nREADY?\n" in (await call("input", to="bob", text="ready?"))["text"]

        state = {"goal": "Ship the cart", "key_decisions": ["No floats"]}
        ref = (await call("semantic_handoff", action="create", state=state))["ref"]
        assert "Ship the cart" in (await call("get_handoff", agent=ref))["markdown"]
        assert "No floats" in (await call("query", ref=ref, query="floats"))["passages"]
        return (await client.list_tools()).tools

    async def session():
        async with Client(server, mode=mode, elicitation_callback=person) as client:
            return await use(client)

    tools = asyncio.run(session())
    assert {tool.name for tool in tools} == called
    size = sum(len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in tools)
    print(f"{len(tools)} tools in {size} bytes")
    assert size < 8000
