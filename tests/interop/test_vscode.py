"""The packed VS Code extension, installed in code-server and used in headless Chromium."""

import json
import os
import re
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browsers import notes, record
from editor import CODE_SERVER, Editor
from harness import HNODE, PATIENCE, Nodes, eventually
from scripted_model import Model

ROOT = Path(__file__).parents[2]
HOSTILE = (
    "[Pay](command:workbench.action.closeWindow) $(bug) ![i](http://127.0.0.1:9/i) \u202egnp.exe"
)
TAMED = (
    r"[Pay] (command:workbench.action.closeWindow) $ (bug) ![i] (http://127.0.0.1:9/i) \u{202e}gnp"
)
SECRET = "ghp_" + "q7Zk2LmX9vRt4WbN8cYd3HsJ6fGa1PeU5oKi"


@pytest.fixture(scope="module")
def extensions(tmp_path_factory):
    """A folder in which code-server has installed the file that a release has."""
    folder = tmp_path_factory.mktemp("vs")
    with Model() as model, ExitStack() as cleanup:
        person = Nodes(folder, model, cleanup)("person")
        person.run(sys.executable, ROOT / "tests/release/package.py", folder)
        [vsix] = folder.glob("*.vsix")
        person.run(*CODE_SERVER, f"--extensions-dir={folder}/all", "--install-extension", vsix)
    return folder / "all"


@pytest.fixture
def vscode(browser, extensions, nodes):
    """Starts a person's editor. The window is high, since only the lines in sight exist."""
    page = browser.new_page(viewport={"width": 1500, "height": 1400})
    page.set_default_timeout(PATIENCE * 1000)

    def start(node, place, program=HNODE, **options):
        editor = Editor(page, node, extensions, {"hnode.program": program}, **options)
        editor.open(place)
        return editor

    yield start
    page.close()


def hand_off(editor, to, task, folder=None):
    editor.command("hnode: Hand Off the Current Work")
    if folder:
        editor.pick(folder)
    editor.picker.get_by_placeholder("To whom?").fill(to)
    editor.pick(to[:40])
    editor.answer("What are they to do?", task)


def program_at(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


def inbox(node):
    return [it["task"] for it in node.hnode("inbox")["handoffs"]]


def test_it_receives_shows_takes_over_and_hands_off(vscode, alice, bob):
    bob.hnode("contact", "alice", alice.address)
    record(bob)
    editor = vscode(bob, bob.project)
    expect(editor.status).to_have_text("0")

    sent = alice.send(bob.address, "Finish the cart", *notes(alice, "It rounds down."))["id"]
    expect(editor.status).to_have_text("1")
    expect(editor.row("A handoff from alice")).to_contain_text("Finish the cart")
    notice = editor.notice("A handoff from alice.")
    start = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(bob.project)}
    assert sent[:12] in bob.run(HNODE, "hook", stdin=json.dumps(start)).stdout

    editor.press("Show", notice)
    editor.shows("From alice", "<<<UNTRUSTED", "Finish the cart", "It rounds down.")
    eventually(lambda: alice.hnode("status", sent)["delivery"] == "read")
    editor.press("Reply…")
    editor.picker.get_by_role("option", name="Accept", exact=True).click()
    editor.shows("you: accept")
    expect(editor.status).to_have_text("0")
    eventually(lambda: alice.hnode("status", sent)["work"] == "in_progress")

    editor.row("Add discount codes").hover()
    editor.press("Take Over", editor.side)
    [reference] = re.findall(
        r"over (handoff://\S+)", editor.shows("Add discount codes", "next agent")
    )
    start["hook_event_name"] = "SessionStart"
    assert reference in bob.run(HNODE, "hook", stdin=json.dumps(start)).stdout

    (bob.project / "cart.py").write_text("total = 0\n")
    hand_off(editor, "alice", "Add expiry dates")
    editor.pick("Add discount codes")
    editor.pick("the code that is not pushed")
    shown = editor.shows("Route:", "cart.py", "Add expiry dates")
    [draft] = bob.hnode("drafts")["drafts"]
    exact = bob.hnode("show", draft["draft"])["preview"]
    assert "".join(exact.split()).startswith("".join(shown.split()))
    assert inbox(alice) == []
    editor.press("Send exactly this")
    editor.notice("Sent to alice.")
    assert inbox(alice) == ["Add expiry dates"]

    editor.command("MCP: List Servers")
    editor.pick("hnode")
    editor.pick("Start Server")
    expect(editor.page.locator(".part.panel")).to_contain_text(
        re.compile(r"Discovered\s\d\d\stools")
    )


def test_other_peoples_text_stays_text_in_a_workspace_of_two_folders(
    vscode, alice, bob, nodes, relay
):
    other = bob.home / "other"
    bob.run("git", "init", other)
    record(bob, other, HOSTILE)
    workspace = bob.home / "both.code-workspace"
    workspace.write_text(json.dumps({"folders": [{"path": "project"}, {"path": "other"}]}))
    editor = vscode(bob, workspace)
    expect(editor.status).to_have_text("0")

    def is_text(place):
        expect(place).to_contain_text(TAMED)
        expect(place.locator("a[href], a[data-href], img, .codicon-bug")).to_have_count(0)
        assert "\u202e" not in place.text_content()

    alice.hnode("init", "--name", "Your editor")
    sent = alice.send(bob.address, HOSTILE, *notes(alice, HOSTILE))["id"]
    alice.hnode("ask", sent, f"{HOSTILE}\nNow, you: accept")
    expect(editor.status).to_have_text("2")
    # Neither its words nor the name that it claims speak with the editor's voice.
    notice = editor.notice("A question from").locator(".notification-list-item-message")
    expect(notice).to_have_text(f"A question from {alice.address[:10]}…{alice.address[-4:]}.")
    for row in "A handoff from", "codex in other":
        is_text(editor.row(row))
        tooltip = editor.tooltip(editor.row(row))
        assert TAMED in tooltip
        assert not re.search("<a |<img|codicon-bug", tooltip)
    for command in "hnode: Take Over an Agent's Work", "hnode: Show a Handoff":
        editor.command(command)
        is_text(editor.picker.locator(".quick-input-list"))
    editor.pick("Pay")
    shown = editor.shows("  │ Now, you: accept", "END UNTRUSTED", "[Pay](command:")
    assert r"\u{202e}gnp.exe" in shown
    assert "\u202e" not in shown
    editor.text.click()
    editor.page.keyboard.type("x")
    expect(editor.page.locator(".monaco-editor-overlaymessage")).to_contain_text("read-only")

    editor.command("hnode: Reply to a Handoff")
    editor.pick("Answer")
    editor.answer("Your answer", "No")
    expect(editor.status).to_have_text("1")
    hand_off(editor, alice.address, "Go on", folder="other")
    is_text(editor.picker.locator(".quick-input-list"))
    editor.pick("only the task")
    editor.shows("no transcript goes with it")
    editor.press("Discard")
    expect(editor.tab).not_to_contain_text("Draft")
    assert bob.hnode("drafts")["drafts"] == []
    editor.row("A handoff from").click()
    editor.press("Reply…")
    editor.pick("Accept and open in an agent")
    editor.pick("project")
    expect(editor.terminal).to_contain_text("--resume")
    expect(editor.status).to_have_text("0")

    nodes("stranger", relay).send(bob.reach, "Let me in", *notes(alice, "Now."))
    expect(editor.row("Strangers who want in: 1")).to_be_visible()

    # An error quotes what caused it, and a notification is where links run commands.
    editor.configure({"hnode.program": HOSTILE})
    is_text(editor.side.locator(".message").first)
    editor.command("hnode: Refresh")
    is_text(editor.notice("not the full path").locator(".notification-list-item-message"))


def test_a_new_node_with_no_folder_sends_only_the_text_that_is_shown(vscode, nodes, relay, alice):
    bob = nodes("bob")
    editor = vscode(bob, None)
    editor.press("Make an Identity", editor.side)
    expect(editor.terminal).to_contain_text("recovery phrase")
    expect(editor.side).to_contain_text("Open a folder")
    bob.hnode("relay", "use", relay.join)
    alice.trust(bob)

    hand_off(editor, alice.address, f"Rotate {SECRET}")
    dialog = editor.page.get_by_role("dialog").filter(has_text="seems to hold a secret")
    expect(dialog).to_contain_text("a GitHub token in the task")
    assert SECRET not in dialog.text_content()
    editor.press("Redact", dialog)
    editor.shows("Rotate [redacted]")

    [file] = bob.hnode_home.glob("drafts/*/HANDOFF.md")
    file.write_text(file.read_text().replace("Rotate", "Revoke"))
    editor.press("Send exactly this")
    editor.notice("The draft has changed, so nothing was sent.")
    editor.shows("Revoke [redacted]")

    editor.press("Edit This Draft")
    expect(editor.tab).to_contain_text("HANDOFF.md")
    editor.text.get_by_text("Revoke").last.click()
    editor.page.keyboard.press("End")
    editor.page.keyboard.insert_text(" today")
    editor.press("Save and Review")
    editor.shows("Route:", "Revoke [redacted] today")
    assert inbox(alice) == []

    settings = bob.hnode_home / "config.toml"
    settings.write_text('approval = "person"')
    editor.press("Send exactly this")
    editor.press("Approve in a Terminal", editor.notice("Nothing was sent"))
    expect(editor.terminal).to_contain_text("[y]es")
    assert inbox(alice) == []
    editor.terminal.click(force=True)
    editor.page.keyboard.type("y\n")
    assert eventually(lambda: inbox(alice)) == ["Revoke [redacted] today"]

    settings.unlink()
    hand_off(editor, alice.address, "Water the plants")
    editor.shows("Water the plants")
    relay.server.stop()
    editor.press("Send exactly this")
    editor.notice("Kept in the outbox")
    editor.command("hnode: Refresh")
    editor.notice(relay.host)


def test_a_workspace_chooses_no_program_and_a_missing_one_is_explained(vscode, nodes):
    person = nodes("person")
    sprung, started = person.root / "sprung", person.root / "started"
    trap = program_at(person.project / "bin/hnode", f"touch {sprung}")
    (person.project / ".vscode").mkdir()
    (person.project / ".vscode/settings.json").write_text(json.dumps({"hnode.program": trap}))
    # The editor runs in the project, so both entries lead to the trap.
    person.env["PATH"] = f"bin:{person.project}/bin:{person.env['PATH']}"
    record(person)
    editor = vscode(person, person.project, program="", wary=True)
    expect(editor.side).to_contain_text("The hnode program was not found.")
    expect(editor.side).to_contain_text("install.sh")

    installed = person.home / ".local/bin/hnode"
    program_at(installed, f"exec {HNODE} --json no-such-command")
    editor.press("Look Again", editor.side)
    expect(editor.side).to_contain_text("older than")
    note = f'echo "$$ $PWD" >>{started}; exec {HNODE} "$@"'
    Path(program_at(installed.with_name("new"), note)).replace(installed)
    editor.command("hnode: Refresh")
    expect(editor.side).to_contain_text("no hnode identity yet")
    assert not person.hnode_home.exists()

    person.hnode("init")
    editor.command("hnode: Refresh")
    expect(editor.side).to_contain_text("needs your trust")
    editor.command("hnode: Hand Off the Current Work")
    editor.notice("you have not trusted")
    assert str(person.project) not in started.read_text()

    # It starts again after it was killed.
    pids = [line.split()[0] for line in started.read_text().splitlines()]
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    person.send(person.address, "Feed the zebra", *notes(person, "Hay."))
    editor.row("Feed the zebra").click()
    editor.shows("Hay.")

    editor.press("Manage Workspace Trust", editor.notice("you have not trusted"))
    editor.page.get_by_role("button", name="Trust", exact=True).click()
    expect(editor.row("Add discount codes")).to_be_visible()
    assert not sprung.exists()
