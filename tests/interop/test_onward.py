"""A handoff goes from one real client through a second to a third, and its code comes back."""

import json
from pathlib import Path

from harness import shell_call
from test_clients import OPENING, OTHER, read_call, write_call


def run_hnode(node, client, model, prompt, *steps):
    """Has the agent run `hnode` with each step's arguments. DRAFT is the last draft's id."""
    log = node.root / "printed.json"

    def step(arguments):
        def call():
            draft = json.loads(log.read_text()).get("draft", "") if log.exists() else ""
            return shell_call(
                client, f"{node.binary} --json {arguments.replace('DRAFT', draft)} >{log}"
            )

        return call

    model.on(prompt, *map(step, steps), "It is done.")
    node.ask(client, prompt)
    printed = json.loads(log.read_text())
    assert "error" not in printed, printed
    return printed


def test_a_handoff_is_forwarded_and_its_code_comes_back(nodes, relay, alice, bob, model, client):
    carol, other = nodes("carol", relay), OTHER[client]
    bob.trust(carol)
    carol.trust(bob)
    model.on(
        "Add a cart", write_call(client, alice.project / "cart.py"), "Half done.", unless=[OPENING]
    )
    session = alice.ask(client, "Add a cart. We decided to keep prices in cents.")
    flags = ["--session", session, "--writer", "none", "--with-code"]
    first = alice.send(bob.reach, "Finish the cart", *flags)["id"]
    bob.hnode("ask", first, "Is tax included?")
    alice.hnode("answer", first, "Tax comes on top.")

    steps = [
        f"forward {first} {carol.reach} 'I am away.'",
        f"send {carol.reach} --draft DRAFT --yes",
    ]
    second = run_hnode(bob, other, model, "Pass the cart on", *steps)["id"]

    page = carol.hnode_home / "received" / second / "HANDOFF.md"
    model.on(OPENING, read_call(client, page), "I have read the brief.")
    model.requests.clear()
    opened = carol.hnode("open", second, "--apply", "--agent", client)
    assert opened["reply"] == "I have read the brief."
    signed = f"just as {alice.address} signed it"
    for words in signed, "keep prices in cents", "Tax comes on top.", "I am away.":
        assert words in model.seen()

    # The session that began from the forward cites it when it is handed on.
    handed = carol.hnode(
        "send", bob.reach, "Go on", "--session", opened["session"], "--writer", "none"
    )
    assert f"Continues handoff {second[:12]}." in handed["preview"]

    worktree = Path(opened["worktree"])
    commit = shell_call(client, f"cd {worktree} && git add -A && git commit -qm 'Add tax'")
    edits = [write_call(client, worktree / name) for name in ("tax.py", "later.py")]
    model.on("Add the tax", edits[0], commit, edits[1], "The tax is in.")
    carol.ask(client, "Add the tax")
    for node, agent, handoff in (carol, client, second), (bob, other, first):
        steps = [f"done {handoff} 'Tax is in' --with-code", f"done {handoff} --draft DRAFT --yes"]
        assert run_hnode(node, agent, model, f"Report on {handoff}", *steps)["work"] == "done"

    back = Path(
        run_hnode(alice, client, model, "Fetch the result", f"open {first} --apply")["worktree"]
    )
    assert [(back / name).read_text() for name in ("cart.py", "tax.py", "later.py")] == [
        "written\n"
    ] * 3
    logs = [
        alice.run("git", "-C", tree, "log", "--format=%H %s").stdout for tree in (back, worktree)
    ]
    assert logs[0] == logs[1]
    assert "Add tax" in logs[0]
    assert alice.run("git", "status", "--porcelain").stdout == "?? cart.py\n"
