"""An idle session of an interactive client goes on by itself when a contact answers it."""

import json
import time

import pytest

from harness import eventually, hnode_call
from screen import interactive
from scripted_model import strings

FLAGS = {
    "claude": ["--permission-mode", "default", "--allowedTools", "mcp__hnode"],
    "codex": [],
}
PROMPT, IDLE, WOKEN = "Ask about the cart", "I have asked.", "Now I go on."
NOTICE, WORDS = "[hnode wake-up]", "The blue cart, zebra."


def is_waiting(node):
    """Whether a process waits to wake a session."""
    commands = node.run("ps", "-ewwo", "args").stdout.splitlines()
    return any(" --wake" in it and str(node.hnode_home) in it for it in commands)


def set_up(node, client, *flags):
    node.hnode("setup", client, *flags)
    # With `-c` in its place, Codex would not use its daemon.
    config, server = node.home / ".codex/config.toml", "[mcp_servers.hnode]\n"
    unasked = 'default_tools_approval_mode = "approve"\n'
    config.write_text(config.read_text().replace(server, server + unasked))


def send(sender, recipient):
    (sender.project / "notes.md").write_text("The cart is half done.\n")
    return sender.send(recipient.reach, "A task", "--from-file", "notes.md")["id"]


def ask(screen, bob, model, client, *handoffs):
    asking = [
        hnode_call(client, "reply_handoff", id=it, action="ask", text="Which?") for it in handoffs
    ]
    model.on(PROMPT, *asking, IDLE)
    screen.say(PROMPT)
    screen.wait_for(IDLE)


def test_a_contacts_answer_starts_a_turn_and_nobody_elses_does(
    nodes, relay, alice, bob, model, client
):
    guest, stranger = nodes("guest", relay), nodes("stranger", relay)
    guest.hnode("join", bob.hnode("invite")["code"])
    ours, theirs, other = (send(it, bob) for it in (alice, guest, alice))
    bob.hnode("inbox")
    bob.hnode("ask", other, "A person asks this")
    set_up(bob, client, "--wake")
    times = []
    woken = lambda: times.append(time.monotonic()) or hnode_call(client, "read_handoff", id=ours)  # noqa: E731
    model.on(NOTICE, woken, WOKEN)
    with interactive(bob, client, *FLAGS[client]) as screen:
        ask(screen, bob, model, client, ours, theirs)
        eventually(lambda: is_waiting(bob))
        guest.hnode("answer", theirs, "A guest answers")
        send(stranger, bob)
        alice.hnode("answer", other, "This is for no session")
        send(alice, bob)
        # The relay hands them over in order.
        eventually(lambda: alice.hnode("status")["handoffs"][0]["delivery"] == "delivered")

        alice.hnode("inbox")
        sent = time.monotonic()
        alice.hnode("answer", ours, WORDS)
        screen.wait_for(WOKEN)
        print(f"{client} went on {times[0] - sent:.2f} s after `hnode answer` began")
    [notice] = {it for it in strings(model.requests) if NOTICE in it}
    assert f"an answer in handoff {ours[:8]}" in notice
    assert not any(it in notice for it in ["zebra", theirs[:8], other[:8]])
    assert times[0] > sent
    assert WORDS in model.seen()
    draft = bob.hnode("send", alice.reach, "Go on", "--writer", "none")
    assert NOTICE not in json.dumps(draft)
    eventually(lambda: not is_waiting(bob))


def test_after_eight_wake_ups_only_the_user_starts_a_turn(alice, bob, model, client):
    handoff = send(alice, bob)
    set_up(bob, client, "--wake")
    model.on(NOTICE, *(f"Woken {number} times." for number in range(1, 10)))
    model.on("Carry on", "As you say.")
    with interactive(bob, client, *FLAGS[client]) as screen:
        ask(screen, bob, model, client, handoff)
        for number in range(1, 9):
            alice.hnode("ask", handoff, f"And {number}?")
            screen.wait_for(f"Woken {number} times.")
        assert "none follows until your user types" in model.seen()
        alice.hnode("ask", handoff, "And one more?")
        watching = bob.spawn(bob.binary, "--json", "watch", "--session", session(bob, client))
        assert watching.ready == {"id": handoff, "why": "question"}
        eventually(lambda: not is_waiting(bob))
        assert "Woken 9" not in screen.text
        screen.say("Carry on")
        screen.wait_for("Woken 9 times.")
        assert screen.text.index("As you say.") < screen.text.index("Woken 9 times.")


def session(node, client):
    return node.sessions(client)[0].stem[-36:]


@pytest.mark.parametrize("flags", [[], ["--wake"]])
def test_with_nobody_at_the_terminal_a_turn_ends_as_ever(alice, bob, model, client, flags):
    handoff = send(alice, bob)
    set_up(bob, client, *flags)
    model.on(PROMPT, hnode_call(client, "reply_handoff", id=handoff, action="ask", text="Which?"))
    bob.ask(client, PROMPT, *FLAGS[client][-2:])
    assert alice.hnode("status", handoff)["events"][0]["text"] == "Which?"
    assert not is_waiting(bob)
