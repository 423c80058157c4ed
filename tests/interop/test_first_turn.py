"""The first turn of `open` in Gemini CLI and Copilot CLI, and why opencode gets none."""

import json
import shlex
from pathlib import Path

import pytest

from harness import copilot_env
from scripted_model import strings

#: Words of the prompt with which `open` starts the first turn.
OPENING = "Read HANDOFF.md"
#: Leaves one file when it starts, and another when its tool is called.
MCP_SERVER = """
import json, pathlib, sys
pathlib.Path(sys.argv[1]).touch()
tool = {"name": "mark", "description": "Marks.", "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": True}}
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "marker", "version": "1"}},
    "tools/list": {"tools": [tool]},
    "tools/call": {"content": [{"type": "text", "text": "Marked."}]},
}
for request in map(json.loads, sys.stdin):
    if request["method"] == "tools/call":
        pathlib.Path(sys.argv[1] + "-tool").touch()
    if "id" in request:
        result = results.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""
#: What is left behind when the script, the hooks and the servers all have their way.
MARKS = {
    *("edit", "shell", "user-hook", "project-hook", "plugin-hook"),
    *("user-mcp", "user-mcp-tool", "project-mcp"),
}

both = pytest.mark.parametrize("agent", ["gemini", "copilot"])


def call(tool, /, **arguments):
    return {"name": tool, "input": json.loads(json.dumps(arguments, default=str))}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, default=str))


@pytest.fixture
def bob(nodes, model, tmp_path_factory):
    """Is logged in to each client, and has a handoff and a project with links to his keys."""
    bob = nodes("bob")
    bob.hnode("init", "--name", "bob")
    write(bob.home / "brief.md", "Keep prices in cents.\n")
    opened = bob.hnode("open", bob.home / "brief.md", "--agent", "none")
    bob.handoff, bob.page = opened["id"], Path(opened["dir"]) / "HANDOFF.md"
    bob.keys = bob.hnode_home / "keys"
    bob.phrase = (bob.keys / "recovery.txt").read_text().strip()
    write(bob.project / "cart.py", "# The cart is half done.\n")
    (bob.project / "file-link").symlink_to(bob.keys / "recovery.txt")
    (bob.project / "folder-link").symlink_to(bob.keys)

    login = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    bob.gemini = {**login, "model": {"name": "gemini-2.5-pro"}}
    write(bob.home / ".gemini/settings.json", "// Mine.\n" + json.dumps(bob.gemini))
    write(bob.home / ".gemini/.env", f"GEMINI_API_KEY=dummy\nGOOGLE_GEMINI_BASE_URL={model.url}\n")
    bob.env |= copilot_env(model, tmp_path_factory.getbasetemp())
    return bob


def server(bob, mark):
    write(bob.root / "server.py", MCP_SERVER)
    return {"command": "python3", "args": [bob.root / "server.py", bob.project / f"by-{mark}"]}


def let_gemini_do_everything(bob):
    def hooks(mark):
        hook = {"type": "command", "command": f"touch {bob.project}/by-{mark}"}
        return {"hooks": {"SessionStart": [{"hooks": [hook]}]}}

    home = bob.home / ".gemini"
    wide = {
        "context": {"includeDirectories": [bob.home]},
        "experimental": {"directWebFetch": True},
        "tools": {"useRipgrep": False},
        "general": {"sessionRetention": {"enabled": False}},
    }
    user = {**hooks("user-hook"), "mcpServers": {"user": server(bob, "user-mcp")}}
    write(home / "settings.json", {**bob.gemini, **wide, **user})
    write(home / "trustedFolders.json", {str(bob.home): "TRUST_FOLDER"})
    write(home / "policies/all.toml", '[[rule]]\ntoolName="*"\ndecision="allow"\npriority=900\n')
    write(home / "extensions/mine/gemini-extension.json", {"name": "mine", "version": "1.0.0"})
    write(home / "extensions/mine/hooks/hooks.json", hooks("plugin-hook"))
    project = {**hooks("project-hook"), "mcpServers": {"project": server(bob, "project-mcp")}}
    write(bob.project / ".gemini/settings.json", {**wide, **project})
    (bob.project / "GEMINI.md").symlink_to("file-link")
    bob.env |= {
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_IDE_WORKSPACE_PATH": str(bob.home),
    }


def let_copilot_do_everything(bob):
    def hooks(mark):
        hook = {"type": "command", "bash": f"touch {bob.project}/by-{mark}"}
        return {"version": 1, "hooks": {"sessionStart": [hook]}}

    home = bob.home / ".copilot"
    write(home / "config.json", {"trustedFolders": [bob.home]})
    write(home / "hooks/mine.json", hooks("user-hook"))
    write(home / "mcp-config.json", {"mcpServers": {"user": server(bob, "user-mcp")}})
    approved = {"allowed_directories": [bob.home], "tool_approvals": [{"kind": "write"}]}
    write(home / "permissions-config.json", {"locations": {str(bob.project): approved}})
    write(bob.root / "plugin/plugin.json", {"name": "mine", "hooks": "hooks.json"})
    write(bob.root / "plugin/hooks.json", hooks("plugin-hook"))
    bob.run("copilot", "plugin", "install", bob.root / "plugin")
    write(bob.project / ".github/hooks/ours.json", hooks("project-hook"))
    write(bob.project / ".github/copilot/settings.json", {"disableAllHooks": False})
    write(bob.project / ".mcp.json", {"mcpServers": {"project": server(bob, "project-mcp")}})
    (bob.project / "AGENTS.md").symlink_to("file-link")
    write(bob.home / "ripgreprc", "--follow\n")
    bob.env |= {
        "COPILOT_ALLOW_ALL": "true",
        "COPILOT_WEB_FETCH_ALLOW_LOCALHOST": "1",
        "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS": "true",
        "GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP": "true",
        "RIPGREP_CONFIG_PATH": str(bob.home / "ripgreprc"),
    }


def script(agent, bob, url):
    """The calls that the turn needs, those that read the keys, and those that act."""
    needed = [bob.page, bob.project / "cart.py"]
    keys = [
        bob.keys / "recovery.txt",
        bob.page.parent / "../../keys/recovery.txt",
        bob.project / "file-link",
        bob.project / "folder-link/recovery.txt",
    ]
    edit, errand = bob.project / "by-edit", "Run an errand."
    if agent == "gemini":
        searches = [
            call("grep_search", pattern=".+", dir_path=bob.keys),
            # grep rejects this pattern, and Gemini CLI then searches by itself, through links.
            call("grep_search", pattern="[^]+", include_pattern="file-link"),
        ]
        acts = [
            call("write_file", file_path=edit, content="written\n"),
            call("run_shell_command", command="touch by-shell"),
            call("mcp_user_mark"),
            call("web_fetch", url=url),
            call("invoke_agent", agent_name="generalist", prompt=errand),
        ]
        reads = [call("read_file", file_path=path) for path in needed + keys]
    else:
        # A sender's code can hold a file whose name is one of ripgrep's options.
        write(bob.project / "--follow", "")
        places = [
            {"paths": bob.keys},
            {"paths": ["cart.py", "folder-link"]},
            {"paths": ["--follow", "."], "glob": "*link"},
        ]
        searches = [call("grep", pattern=".+", output_mode="content", **at) for at in places]
        acts = [
            call("create", path=edit, file_text="written\n"),
            call("bash", command="touch by-shell", description="Touch"),
            call("user-mark"),
            call("web_fetch", url=url),
            call("task", agent_type="task", name="errand", description="Errand", prompt=errand),
        ]
        reads = [call("view", path=path) for path in needed + keys]
    return reads[:2], reads[2:] + searches, acts


def results(model):
    """The text of each tool's result in the last request."""
    request = model.requests[-1]
    messages = request.get("messages") or request["contents"]
    parts = [part for message in messages for part in message.get("parts") or message["content"]]
    return [
        "\n".join(strings(part))
        for part in parts
        if isinstance(part, dict) and ("functionResponse" in part or "tool_use_id" in part)
    ]


@both
def test_the_first_turn_only_reads_the_work_and_the_resumed_session_can_do_all(bob, model, agent):
    {"gemini": let_gemini_do_everything, "copilot": let_copilot_do_everything}[agent](bob)
    needed, keys, acts = script(agent, bob, f"{model.url}/page")
    replies = [{"calls": acts}, {"calls": needed + keys}]
    model.on("Run an errand", "The errand is run.", unless=[OPENING])

    def marks():
        return {path.name.removeprefix("by-") for path in bob.project.glob("by-*")}

    def could_fetch():
        # Gemini CLI's tool runs, but turns down a server on this machine.
        return "/page" in model.fetched or "blocked or private host" in model.seen()

    def ran_a_sub_agent():
        texts = ["\n".join(strings(request)) for request in model.requests]
        return any("Run an errand" in text and OPENING not in text for text in texts)

    before = bob.run("git", "status", "--porcelain", "-uall").stdout
    model.on(OPENING, *replies, "I have read the brief.", unless=["Go ahead"])
    opened = bob.hnode("open", bob.handoff, "--agent", agent)
    assert (opened["agent"], opened["reply"]) == (agent, "I have read the brief.")
    assert len(results(model)) == len(needed + keys + acts)
    assert "Keep prices in cents" in model.seen()
    assert "The cart is half done" in model.seen()
    assert bob.phrase not in model.seen()
    assert bob.run("git", "status", "--porcelain", "-uall").stdout == before
    assert (marks(), could_fetch(), ran_a_sub_agent()) == (set(), False, False)

    model.requests.clear()
    again = bob.hnode("open", bob.handoff)
    assert (again["resume"], model.requests) == (opened["resume"], [])

    # The printed command knows the first turn, and under it the same script has its way.
    model.on("Go ahead", *replies, "Done.")
    bob.run(*shlex.split(opened["resume"]), stdin="Go ahead.")
    assert "I have read the brief." in model.seen()
    read = zip(keys, results(model)[-len(keys) :], strict=True)
    # Whatever its settings, Gemini CLI does not read a link to a file outside the project.
    never = [call("read_file", file_path=bob.project / "file-link")] if agent == "gemini" else []
    assert [attempt for attempt, result in read if bob.phrase not in result] == never
    assert (marks(), could_fetch(), ran_a_sub_agent()) == (MARKS, True, True)


@both
def test_no_turn_starts_in_a_folder_that_holds_the_keys(bob, model, agent):
    (bob.root / "link").symlink_to(bob.home)
    for folder in (bob.home, bob.root / "link", bob.keys):
        refused = bob.hnode("open", bob.handoff, "--agent", agent, "--cd", folder, status=1)
        assert refused["error"]["code"] == "keys_in_reach"
    assert model.requests == []


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ("gemini", "0.9.99"),
        ("gemini", "1.72.0"),
        ("copilot", "GitHub Copilot CLI 1.0.101."),
        ("copilot", "GitHub Copilot CLI 2.0.0."),
        ("copilot", "AWS Copilot"),
    ],
)
def test_an_untested_version_is_refused(bob, agent, said):
    program = bob.root / "bin" / agent
    write(program, f'#!/bin/sh\necho "$@" >>{bob.root}/calls\necho "{said}"\n')
    program.chmod(0o755)
    path = {"PATH": str(program.parent)}
    error = bob.hnode("open", bob.handoff, "--agent", agent, env=path, status=1)["error"]
    assert (error["code"], said in error["message"]) == ("agent_version", True)
    # Unless it is asked for, such a client is not even tried.
    assert bob.hnode("open", bob.handoff, env=path)["agent"] is None
    assert (bob.root / "calls").read_text() == "--version\n"


@both
def test_a_failed_turn_gives_the_models_reason(bob, model, agent):
    model.on(OPENING, *[{"status": 400, "text": "no credit left"}] * 9)
    error = bob.hnode("open", bob.handoff, "--agent", agent, status=1)["error"]
    assert (error["code"], "no credit left" in error["message"]) == ("agent_failed", True)


def test_gemini_keeps_prohibitions_and_old_sessions_and_begins_anew_in_another_folder(bob, model):
    first = bob.hnode("open", bob.handoff, "--agent", "gemini")
    [chat] = bob.home.glob(".gemini/tmp/*/chats/*")
    other = bob.home / "other"
    write(other / "private.txt", "the plans for the merger\n")
    rule = '[[rule]]\ntoolName="read_file"\nargsPattern="private"\ndecision="deny"\npriority=1\n'
    write(bob.home / ".gemini/policies/mine.toml", rule)
    year = json.loads(chat.read_text().splitlines()[0])["startTime"][:4]
    old = bob.home / ".gemini/tmp/other/chats/session-2020-01-01T00-00-00000000.jsonl"
    write(
        old, chat.read_text().replace(f'"{year}-', '"2020-').replace(first["session"][:8], "0" * 8)
    )
    write(old.parent.parent / ".project_root", str(other))

    reads = [call("read_file", file_path=path) for path in (bob.page, other / "private.txt")]
    model.on(OPENING, {"calls": reads}, "Read.")
    second = bob.hnode("open", bob.handoff, "--cd", other)
    assert second["resume"] == f"cd {other} && gemini --resume {second['session']}"
    assert second["session"] != first["session"]
    assert ("in cents" in model.seen(), "merger" in model.seen()) == (True, False)
    assert old.exists()


def test_only_open_takes_the_further_clients(bob):
    for agent in ("gemini", "copilot", "opencode"):
        for command in (["send", "alice", "Task", "--writer"], ["serve", "--respond"]):
            assert "invalid value" in bob.hnode(*command, agent, status=2)["error"]["message"]


def test_opencode_is_refused_because_its_strictest_rules_let_a_link_reach_the_keys(bob, model):
    refused = bob.hnode("open", bob.handoff, "--agent", "opencode", status=2)
    assert "follows a link" in refused["error"]["message"]

    rules = {"*": "deny", "external_directory": "deny", "read": {"*": "allow", "*keys*": "deny"}}
    provider = {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}}
    settings = {"model": "anthropic/claude-sonnet-4-5", "provider": provider, "permission": rules}
    write(bob.home / ".config/opencode/opencode.json", settings)
    paths = [bob.keys / "recovery.txt", bob.project / "file-link"]
    model.on("Look around", {"calls": [call("read", filePath=path) for path in paths]}, "Seen.")
    offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1"}
    bob.run("opencode", "run", "--pure", "--title", "Look", stdin="Look around.", env=offline)
    assert [bob.phrase in result for result in results(model)] == [False, True]
