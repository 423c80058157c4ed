"""Requests, teams, machines, offers, forwards and conversations on `hnode ui`, in Chromium."""

import re
import signal

from playwright.sync_api import expect

from browsers import confirm, copied, follow, notes, paste, press, visit
from harness import eventually


def row(page, text):
    return page.locator(".row", has_text=text)


def standings(node):
    return {it["address"]: it["standing"] for it in node.hnode("trust", "list")["peers"]}


def test_a_request_says_why_and_is_turned_down_and_a_stale_dialog_changes_nothing(
    ui, nodes, relay, alice
):
    sender, caller = nodes("sender", relay), nodes("caller", relay)
    alice.hnode("contact", "the-tester", sender.reach)
    alice.start("serve", "--respond-with", "cat")
    page = ui(alice)
    sender.send(alice.reach, "Review this", *notes(sender, "Soon."))
    caller.hnode("input", alice.reach, "Hello?", status=None)
    expect(row(page, "the-tester")).to_contain_text("1 handoff held")
    expect(row(page, caller.address[:10])).to_contain_text("It called your agent")
    confirm(row(page, "the-tester"), "Turn down")
    expect(page.locator("#requests .row")).to_have_count(1)
    assert standings(alice) == {}

    press(page, "Admit")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(caller.address)
    dialog.get_by_label("Your name").fill("The-Tester")
    press(dialog, "Admit")
    expect(dialog.get_by_role("alert")).to_contain_text(f"your name for {sender.address}")
    dialog.get_by_label("Your name").fill("friend")
    alice.hnode("trust", "block", caller.address)
    press(dialog, "Admit")
    expect(dialog.get_by_role("alert")).to_contain_text("has become blocked meanwhile")
    assert standings(alice) == {caller.address: "blocked"}
    assert [it["name"] for it in alice.hnode("contact")["contacts"]] == ["the-tester"]


def test_with_a_slow_relay_two_decisions_both_happen(ui, nodes, relay, alice):
    good, bad = nodes("good", relay), nodes("bad", relay)
    for node in good, bad:
        node.send(alice.reach, "Review this", *notes(node, "Soon."))
    page = ui(alice)
    expect(page.locator("#requests .row")).to_have_count(2)
    relay.server.process.send_signal(signal.SIGSTOP)
    try:
        for name, label in ("“good”", "Admit"), ("“bad”", "Block"):
            press(row(page, name), label)
            press(page.get_by_role("dialog"), label)
            page.keyboard.press("Escape")
        expect(page.locator("form[aria-busy]")).to_have_count(2)
    finally:
        relay.server.process.send_signal(signal.SIGCONT)
    expect(page.locator("#requests")).to_have_count(0)
    assert standings(alice) == {good.address: "contact", bad.address: "blocked"}
    expect(page.get_by_role("link", name="Review this")).to_have_count(1)


def test_a_team_is_made_and_its_offer_is_taken_and_forwarded(ui, nodes, alice):
    bob, carol = nodes("bob"), nodes("carol")
    sender, taker, loser = ui(alice), ui(bob), ui(carol)
    visit(sender, "teams")
    sender.get_by_label("The new team’s name").fill("acme")
    press(sender, "Start a team")
    confirm(sender, "Invite", {"Their names": "bob, carol"})
    codes = sender.locator("#notices [data-copy]")
    expect(codes).to_have_count(2)
    for page, code in zip((taker, loser), codes.all_inner_texts(), strict=True):
        page.get_by_label("a team’s code").fill(code)
        press(page, "Join")
        press(page, "Dismiss")
    press(sender, "Dismiss")
    expect(sender.locator(".row .title bdi")).to_have_text(["alice", "bob", "carol"])

    follow(sender, "Offer work")
    sender.get_by_label("What they are to do").fill("Finish it\nKeep cents.")
    press(sender, "Make the draft")
    for member in bob, carol:
        expect(sender.locator(".facts")).to_contain_text(member.address)
    press(sender, "Approve and send")
    follow(loser, "Finish it")
    follow(taker, "Finish it")
    press(taker, "Accept")
    for page in sender, loser:
        expect(page.locator(".facts")).to_contain_text("taken by acme/bob")
    expect(loser.locator("main [data-copy], button[value=accept]")).to_have_count(0)

    taker.get_by_label("Your message").fill("Is <b>tax</b> included?")
    press(taker, "Ask")
    expect(taker.locator("#timeline")).to_contain_text("included?")
    confirm(taker, "Forward", {"To": "carol", "Your note": "I am <i>away</i>."})
    press(taker, "Approve and send")
    follow(loser, "Waiting")
    follow(loser, "Finish it")
    expect(loser.locator("#forwarded")).to_contain_text("signatures checked")
    expect(loser.locator("#forwarded .event")).to_contain_text(
        [
            "acme/alice signed the brief",
            "acme/bob accepted",
            re.compile(r"acme/bob asked\s*Is <b>tax</b> included\?"),
            re.compile(r"acme/bob forwarded it\s*I am <i>away</i>\."),
        ]
    )
    expect(loser.locator("article .caption")).to_contain_text("The words of acme/alice")

    visit(sender, "teams")
    confirm(sender, "Trust all")
    assert standings(alice) == {bob.address: "contact", carol.address: "contact"}
    confirm(row(sender, "bob"), "Make admin")
    confirm(row(sender, "carol"), "Remove")
    members = alice.hnode("team", "list")["members"]
    assert [(it["name"], it["admin"]) for it in members] == [("alice", True), ("bob", True)]
    confirm(sender, "Leave")
    visit(taker, "teams")
    expect(taker.locator(".row .title bdi")).to_have_text(["bob"])


def test_a_machine_is_linked_only_by_its_owners_word_and_is_unlinked(ui, nodes, alice):
    laptop = nodes("laptop")
    first, second = ui(alice), ui(laptop)
    visit(first, "machines")
    first.get_by_label("A name for the other machine").fill("laptop")
    press(first, "Make a code")
    code = copied(first, "hnode join")
    press(first, "Dismiss")
    second.get_by_label("a team’s code").fill(code)
    press(second, "Join")
    expect(second.get_by_role("alert")).to_contain_text("links two machines of one person")
    visit(second, "machines")
    second.get_by_label("A code from your other machine").fill(code)
    second.get_by_label("I made this code").check()
    press(second, "Link")
    expect(row(first, laptop.address)).to_contain_text("guest")

    alice.trust(laptop)
    first.get_by_text("Let it take over").click()
    assert "snapshots now go to" in paste(alice, copied(first, "share"))
    confirm(row(first, laptop.address), "Unlink")
    expect(row(first, laptop.address)).to_have_count(0)


def test_a_conversation_goes_on_and_is_stopped(ui, alice, bob):
    script = bob.root / "answer"
    script.write_text(
        "#!/bin/sh\nread -r text\n"
        'printf "%s in %.6s.\\nIt goes on.\\n" "$text" "$HNODE_CONVERSATION"\n'
        f'[ "$text" != Wait ] || {{ echo $$ >{bob.root}/pid; exec sleep 600; }}\n'
    )
    script.chmod(0o755)
    bob.start("serve", "--respond-with", script)
    page = ui(alice)
    visit(page, "conversations")
    page.get_by_label("Whom").fill(bob.reach)
    page.get_by_label("Your question").fill("Use ghp_" + "a1B2c3" * 6)
    press(page, "Ask")
    expect(page.get_by_role("alert")).to_contain_text("a GitHub token")
    page.get_by_label("Your question").fill("Ready?")
    press(page, "Ask")
    answers = page.locator("#talk .md-line:first-child")
    expect(answers).to_contain_text("Ready? in")
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)
    page.get_by_label("Your next question").fill("Wait")
    page.keyboard.press("Control+Enter")
    # The answer shows as it comes, and its command was given the same conversation.
    expect(answers.nth(1)).to_have_text(answers.first.inner_text().replace("Ready?", "Wait"))
    pid = eventually(lambda: (bob.root / "pid").exists() and (bob.root / "pid").read_text().strip())
    press(page, "Stop")
    expect(page.locator("#talk .problem")).to_contain_text("you stopped this call")
    eventually(lambda: bob.run("kill", "-0", pid, status=None).returncode)


def test_what_a_colleague_asked_about_a_folder_is_on_record(ui, alice, bob, model):
    model.on("the <b>cart", "It is in <i>cart.py.")
    (bob.project / "cart.py").write_text("total = 1\n")
    bob.start("serve", "--respond", "claude", "--about", ".", "--for", alice.address)
    alice.hnode("input", bob.reach, "Where is the <b>cart?")
    page = ui(bob)
    visit(page, "conversations")
    expect(page.locator("#exchanges .user")).to_have_text("Where is the <b>cart?")
    expect(page.locator("#exchanges .prose")).to_have_text("It is in <i>cart.py.")
