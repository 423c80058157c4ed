"""What a person sees and decides when an interactive client sends a handoff."""

import re
import shlex

import pytest

from harness import HNODE, eventually, hnode_call
from screen import interactive

TASK = "Finish the cart"
NOTES = "".join(f"Note {number}: the cache needs care.\n" for number in range(500))
#: The last line of a form, so that all of it has been drawn.
FORM = ["space to toggle", "f6 to decline"]
#: The clients' own questions before a tool runs.
TOOL_PROMPTS = ["Do you want to proceed?", "Allow the hnode MCP server"]
#: Claude Code's auto mode needs a check that the scripted model does not offer.
FLAGS = {"claude": ["--permission-mode", "default"], "codex": []}
HEADLESS = {"claude": ["claude", "-p"], "codex": ["codex", "exec", "-"]}
PROMPT, OVER = "Hand this to bob", "The turn is over."


@pytest.fixture(autouse=True)
def _set_up(alice, bob, client):
    alice.hnode("setup", client)
    alice.hnode("contact", "bob", bob.reach)


def script_a_send(alice, model, client):
    def send():
        [draft] = alice.hnode("drafts")["drafts"]
        return hnode_call(client, "send_handoff", draft=draft["draft"])

    draft = hnode_call(client, "draft_handoff", to="bob", task=TASK, stands=NOTES)
    model.on(PROMPT, draft, send, OVER)


@pytest.fixture
def form(alice, model, client):
    """The screen at the first question after the prompt, which has to be hnode's form."""
    script_a_send(alice, model, client)
    with interactive(alice, client, *FLAGS[client]) as screen:
        screen.say(PROMPT)
        assert screen.wait_for(*TOOL_PROMPTS, *FORM, OVER) in FORM
        yield screen


def test_the_form_shows_the_recipient_the_task_the_size_and_where_to_read_it_all(alice, bob, form):
    # The conversation above the form may hold the same words.
    visible = re.split("requests your input|Server: hnode", form.text)[1]
    assert re.search(r"To: +bob\b", visible)
    assert bob.address in visible
    assert re.search(f"Task: +{TASK}", visible)
    assert re.search(r"Size: +[\d.]+ KiB", visible)
    assert "more lines" not in visible
    [command] = re.findall("Read it all: hnode (.+)", visible)
    assert "Note 499: the cache" in alice.run(HNODE, *shlex.split(command)).stdout


def test_enter_alone_sends_nothing(alice, bob, model, form):
    form.press_until("Enter", OVER)
    assert "not_approved" in model.seen()
    assert len(alice.hnode("drafts")["drafts"]) == 1
    assert bob.hnode("inbox")["handoffs"] == []


def test_one_decision_sends_it(bob, client, form):
    if client == "claude":
        form.press_until("y", "*:  Yes")
    else:
        form.press_until("Up", "› 1. True")
    # A client may drop a key, or draw late. Enter would answer a second form with no.
    assert form.press_until("Enter", *TOOL_PROMPTS, OVER) == OVER
    [handoff] = eventually(lambda: bob.hnode("inbox")["handoffs"])
    assert handoff["task"] == TASK


def test_with_nobody_present_nothing_is_sent(alice, bob, model, client):
    script_a_send(alice, model, client)
    alice.run(*HEADLESS[client], stdin=PROMPT)
    assert "not_approved" in model.seen()
    assert bob.hnode("inbox")["handoffs"] == []


@pytest.mark.parametrize(("client", "launched"), [("claude", 0), ("codex", 0), ("codex", 1)])
def test_a_draft_with_a_secret_from_the_clients_environment_is_refused(
    alice, model, client, launched
):
    if launched:
        # As npm's launcher does, this stays between the client and the program.
        launcher, config = alice.root / "hnode", alice.home / ".codex/config.toml"
        launcher.write_text(f'#!/bin/sh\n{shlex.quote(HNODE)} "$@"\nexit\n')
        launcher.chmod(0o755)
        text, found = re.subn("(?m)^command = .*", f'command = "{launcher}"', config.read_text())
        assert found == 1
        config.write_text(text)
    # Only the variable's name marks this as a secret.
    alice.env["BILLING_TOKEN"] = value = "plum-orchard-velvet-4417"
    draft = hnode_call(client, "draft_handoff", to="bob", task=TASK, stands=f"Try {value} first.")
    model.on(PROMPT, draft, OVER)
    with interactive(alice, client, *FLAGS[client]) as screen:
        screen.say(PROMPT)
        if screen.wait_for(*TOOL_PROMPTS, OVER) != OVER:
            screen.press_until("Enter", OVER)
    refused = "secret_found" in model.seen()
    assert refused
