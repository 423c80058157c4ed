"""The daily round on `hnode ui`, in Chromium. What plain HTTP can show is in tests/e2e/page.rs."""

import json
import os
import re
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browsers import SESSION, base, confirm, copied, follow, notes, paste, press, record
from harness import HNODE, Relay, eventually
from servers import free_port


def test_a_draft_is_edited_approved_accepted_and_answered(ui, alice, bob):
    (alice.hnode_home / "config.toml").write_text('name = "alice"\napproval = "person"\n')
    draft = alice.hnode("send", bob.reach, "Finish it", "--session", SESSION, "--writer", "none")
    struck = draft["brief"]["user_messages"][1]
    sender, recipient = ui(alice), ui(bob)
    expect(recipient.get_by_text("Your first handoff")).to_be_visible()
    recipient.evaluate("window.neverReloaded = true")

    follow(sender, "Drafts")
    follow(sender, "Finish it")
    sender.locator("#L1 .text").dblclick()
    expect(sender.get_by_text("Save or cancel your edit first")).to_be_visible()
    sender.get_by_label("The line's text").fill("# Handoff: 完成折扣码 & <b>tests</b>")
    press(sender, "Save")
    expect(sender.locator("h1")).to_have_text("完成折扣码 & <b>tests</b>")
    sender.get_by_role("button", name="Strike turn 2").first.dblclick(delay=300)
    expect(sender.get_by_text("### Turn 2: user")).to_have_count(0)
    lines = sender.locator(".lines .text").all_text_contents()
    press(sender, "Approve and send")

    expect(recipient.get_by_role("link", name="完成折扣码")).to_be_visible()
    assert recipient.evaluate("window.neverReloaded")
    follow(recipient, "完成折扣码")
    expect(sender.locator("#timeline")).to_contain_text("Read")
    press(recipient, "Accept")
    expect(sender.locator("#head")).to_contain_text("In progress")

    # What is being typed outlives an arrival.
    recipient.get_by_role("button", name="Mark done").wait_for()
    recipient.get_by_label("Your message").fill("周五之前。")
    sender.get_by_label("Your message").fill("By when?")
    press(sender, "Ask")
    press(recipient, "Answer question 1")
    expect(sender.locator("#timeline")).to_contain_text("周五之前。")

    # The second line names the two sides as each of them knows them, and does not travel.
    folder = Path(bob.hnode("open", draft["draft"], "--agent", "none")["dir"])
    page, excerpt = (
        (folder / name).read_text().split("\n")[1:-2] for name in ("HANDOFF.md", "excerpt.md")
    )
    assert [page[0], *page[2:], "", *excerpt] == [lines[0], *lines[2:]]
    shown = bob.hnode("show", draft["draft"])
    assert shown["hash"] == alice.hnode("show", draft["draft"])["hash"] != draft["hash"]
    assert shown["brief"]["user_messages"][2:] == draft["brief"]["user_messages"][2:]
    assert struck not in json.dumps(shown["brief"], ensure_ascii=False)


def test_another_local_site_gets_no_cookie_and_no_data(ui, site, nodes):
    node = nodes("alice")
    page = ui(node)
    home = base(page)
    page.goto(site.url)
    assert {cookie for _, cookie in site.asked} == {None}
    # Even if it had learnt the path.
    post = """url => fetch(url, {method: "POST", mode: "no-cors", credentials: "include",
        body: new URLSearchParams("uses=1&days=1")}).catch(() => {})"""
    page.evaluate(post, home + "invites")
    assert node.hnode("invite", "--list")["total"] == 0
    with page.expect_navigation():
        page.evaluate("url => { location = url }", home + "inbox")
    expect(page.locator("h1")).to_have_text("This page is locked")


def test_it_works_by_keyboard_in_a_narrow_dark_window(ui, nodes):
    node = nodes("alice")
    record(node)
    node.hnode("task", "add", "修复不稳定的测试" * 9, "--to", "codex")
    text = "## Decided\n\n- 用 SQLite (turn 1)\n\n### Turn 1: user\n\n> " + "x" * 300
    node.hnode("send", node.address, "完成折扣码", *notes(node, text))
    page = ui(node, viewport={"width": 360, "height": 640}, color_scheme="dark")

    def go(*keys):
        with page.expect_navigation():
            for key in keys:
                page.keyboard.press(key)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url

    def tab_to(name):
        for _ in range(40):
            if page.evaluate("document.activeElement.textContent") == name:
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {name}")

    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(int(part) for part in paper[4:-1].split(",")) < 64
    go("5")
    expect(page.get_by_role("region", name="Offered").locator(".holder")).to_have_text("codex")
    go("6")
    expect(page.locator(".row")).to_contain_text("Add discount codes")
    go("7")
    go("4")
    go("j", "Enter")
    for key in ["j", "Enter", "x", "Escape", "Enter", "End", "!"]:
        page.keyboard.press(key)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("完成折扣码!")
    tab_to("Approve and send")
    go("Enter")
    tab_to("turn 1")
    go("Enter")
    expect(page.locator("#turn-1:target")).to_be_in_viewport()


def test_on_a_terminal_the_link_goes_to_the_browser(browser, nodes):
    node = nodes("alice")
    opener, link = node.root / "xdg-open", node.root / "link"
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > {link}\n')
    opener.chmod(0o755)
    env = {**node.env, "PATH": f"{node.root}:{node.env['PATH']}"}
    ours, theirs = os.openpty()
    with subprocess.Popen([HNODE, "ui"], env=env, stdin=theirs, stdout=theirs) as server:
        try:
            page = browser.new_page()
            page.goto(eventually(lambda: link.exists() and link.read_text()), wait_until="commit")
            expect(page.get_by_text("Your first handoff")).to_be_visible()
            page.close()
        finally:
            server.terminate()
    os.close(ours)
    os.close(theirs)
    assert server.returncode == 0


def test_an_empty_node_is_led_to_its_first_delivered_handoff(ui, nodes):
    first, second = nodes("first"), nodes("second")
    one, other = ui(first), ui(second)
    relay = first.spawn("sh", "-c", "exec " + copied(one, "relay serve"))
    join = next(filter(None, (re.search(r"hnode-join-\w+", it) for it in relay.process.stdout)))[0]
    for page, name in (one, "first"), (other, "second"):
        page.get_by_label("The name that colleagues will see").fill(name)
        press(page, "Save")
        expect(page.locator("#me")).to_contain_text(name)
        page.get_by_label("A relay’s join string").fill("nonsense")
        press(page, "Join")
        expect(page.get_by_role("alert")).to_be_visible()
        page.get_by_label("A relay’s join string").fill(f" hnode relay use {join} ")
        press(page, "Join")
        expect(page.get_by_label("Their address")).to_be_visible()
        press(page, "Dismiss")

    def swap(page, theirs):
        page.get_by_label("Their address").fill(copied(theirs.locator("#guide"), "@"))
        page.get_by_label("Your name for them").fill("colleague")
        press(page, "Let them in")

    swap(one, other)
    follow(one, "Write it")
    one.get_by_label("To:").fill("colleague")
    one.get_by_label("What they are to do").fill("Say hello\nAnd mean it.")
    press(one, "Make the draft")
    press(one, "Approve and send")
    follow(one, "Waiting")
    expect(one.locator("#guide")).to_contain_text("is held until its recipient lets you in")
    swap(other, one)
    expect(one.get_by_text("Nothing waits for you")).to_be_visible()
    follow(other, "Say hello")
    expect(other.locator("#brief")).to_contain_text("And mean it.")


def test_the_own_address_follows_a_relay_that_is_chosen_in_a_terminal(ui, nodes, relay):
    node = nodes("alice")
    page = ui(node)
    node.hnode("relay", "use", relay.join)
    expect(page.get_by_title("Copy your address")).to_have_attribute("data-copy", node.reach)


def test_one_of_200_is_found_and_a_new_question_comes_first(ui, alice, bob):
    oldest = alice.send(bob.reach, "The oldest", *notes(alice, "Mind the narwhal."))["id"]
    bob.hnode("accept", oldest)
    bob.hnode("contact", "colleague", alice.reach)
    bob.send(alice.reach, "Ours", *notes(bob, "A narwhal too."))
    bob.hnode("task", "add", "Feed the narwhals")
    bob.send(bob.address, "Newer", *notes(bob, "."))
    with closing(sqlite3.connect(bob.hnode_home / "node.db")) as db, db:
        kept = "title, message, sender, recipient, parts, time, delivery, inbound, outbound, hidden"
        db.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 198) "
            f"INSERT INTO handoffs (id, fresh, changed, {kept}) "
            f"SELECT printf('%032x', i), 0, 0, {kept} FROM n, handoffs WHERE title = 'Newer'"
        )
    page = ui(bob)
    titles = page.locator(".row .title")
    follow(page, "Inbox")
    expect(page.locator(".pager")).to_contain_text("1–50 of 200")
    page.get_by_label("Status").select_option("In progress")
    press(page, "Find")
    expect(titles).to_have_text(["The oldest"])
    page.get_by_label("Search all handoffs").fill("NARWH")
    page.keyboard.press("Enter")
    expect(titles).to_have_text(["Feed the narwhals", "Ours", "The oldest"])
    page.get_by_label("Person").select_option("colleague")
    press(page, "Find")
    expect(titles).to_have_text(["Ours", "The oldest"])
    follow(page, "Received")
    expect(titles).to_have_text(["The oldest"])

    alice.hnode("ask", oldest, "Is it fed?")
    for tab in "Inbox", "Waiting":
        follow(page, tab)
        expect(page.locator(".row").first).to_contain_text(re.compile("oldest.*A question", re.S))
    expect(page.locator(".pager")).to_contain_text("1–50 of 200")
    follow(page, "The oldest")
    expect(page.locator("#timeline")).to_contain_text("Is it fed?")


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_the_page_says_when_the_relay_is_gone_and_when_it_is_back(ui, nodes, end):
    operator, listen = nodes("operator"), f"127.0.0.1:{free_port()}"
    relay = Relay(operator, listen=listen)
    page = ui(nodes("alice", relay))
    expect(page.locator("#outages p")).to_have_count(0)
    relay.server.process.send_signal(end)
    expect(page.locator("#outages")).to_contain_text(listen)
    relay.server.process.wait()
    Relay(operator, listen=listen)
    expect(page.locator("#outages p")).to_have_count(0)


def test_running_ui_again_gets_a_person_back_in_and_never_an_agent(ui, nodes):
    node, port = nodes("alice"), str(free_port())
    server = node.start("ui", "--port", port)
    page = ui(node, server.ready["url"])
    page.goto(f"http://127.0.0.1:{port}/")
    expect(page.locator("main")).to_contain_text("run the same hnode ui command again")
    for flags in ["--port", port], []:
        link = node.hnode("ui", *flags)["url"]
        assert f":{port}/" in link
        again = ui(node, link)
        expect(again.locator("h1")).to_have_text("Waiting for you")
        page.context.clear_cookies()
        assert page.goto(link).status == 401
    refusal = node.hnode("ui", "--port", port, env={"CLAUDECODE": "1"}, status=1)
    assert refusal["error"]["code"] == "cannot_listen"

    server.process.kill()
    expect(again.locator("#notices")).to_contain_text("hnode ui has stopped")
    expect(ui(node, node.start("ui", "--port", port).ready["url"]).locator("h1")).to_be_visible()


def test_each_command_works_in_a_fresh_terminal_and_none_opens_what_is_withdrawn(ui, alice, bob):
    bob.run("git", "fetch", "-q", alice.project, "main")
    bob.run("git", "reset", "-q", "--hard", "FETCH_HEAD")
    bob.project = bob.project.rename(bob.home / "it's a $project")
    bob.hnode("contact", "teammate", alice.reach)
    page = ui(bob)
    follow(page, "Agents")
    expect(page.get_by_text("No agent has worked here")).to_be_visible()
    record(alice)
    alice.hnode("share", bob.reach)
    expect(page.locator(".row .who")).to_have_text("teammate")
    press(page, "Take over")
    assert "Prepared handoff://" in paste(bob, copied(page, "takeover"))
    press(page.get_by_role("dialog"), "Take over")
    assert "handoff" in paste(bob, copied(page.locator("#notices"), " open ") + " --agent none")

    sent = alice.send(bob.reach, "Go on", "--writer", "none")["id"]
    follow(page, "Inbox")
    follow(page, "Go on")
    paste(bob, copied(page, " open ") + " --agent none")
    expect(page.locator("#head .state")).to_have_text("In progress")
    alice.hnode("withdraw", sent)
    expect(page.locator("#head .state")).to_have_text("Withdrawn")
    expect(page.locator("main [data-copy]")).to_have_count(0)


def test_a_task_is_added_reviewed_sent_back_and_ticked_off(ui, nodes):
    node, report = nodes("alice"), "It passes 200 runs, " + "and so on " * 30 + "to the end."
    node.hnode("task", "list", "--as", "codex")
    page = ui(node)
    follow(page, "Tasks")
    typed = {
        "Title": "Mend it",
        "Details": "a\u200bb",
        "For an agent": "codex",
        "Due": "2099-01-02",
    }
    confirm(page, "Add task", typed)
    expect(page.get_by_role("region", name="Offered")).to_contain_text("Mend it")
    [task] = node.hnode("task", "list")["tasks"]
    node.hnode("task", "set", task["id"], "need_review", report, "--as", "codex")
    follow(page, "Waiting")
    follow(page, "Mend it")
    expect(page.locator("#report")).to_contain_text(report)
    expect(page.locator(".facts")).to_contain_text(re.compile("codex.*due 2099-01-02", re.S))

    press(page, "Edit")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Details").fill("Never mind")
    node.hnode("task", "edit", task["id"], "--title", "Mend it now")
    press(dialog, "Edit")
    expect(dialog.get_by_role("alert")).to_contain_text("edited meanwhile")
    press(dialog, "Cancel")
    expect(page.locator("h1")).to_have_text("Mend it now")
    confirm(page, "Edit", {"Title": "Mend it well"})
    expect(page.locator("h1")).to_have_text("Mend it well")
    confirm(page, "Send back", {"A note": "Try 2,000 runs"})
    [task] = node.hnode("task", "list")["tasks"]
    assert [task[it] for it in ("work", "assigned_to", "note", "details", "due")] == [
        *("offered", "codex", "Try 2,000 runs", "a\u200bb", "2099-01-02")
    ]
    node.hnode("task", "set", task["id"], "in_progress", "--as", "codex")
    expect(page.locator("#head .state")).to_have_text("In progress")
    confirm(page, "Reassign", {"To an agent": ""})
    expect(page.locator(".facts")).to_contain_text("Unclaimed")
    press(page, "Tick off")
    expect(page.locator("#head .state")).to_have_text("Done")


def test_an_old_task_shows_when_it_is_finished_and_a_deleted_one_is_said_to_be(ui, nodes):
    node = nodes("alice")
    (node.project / "ci.log").write_text("red\n")
    old = node.hnode("task", "add", "The old one", "--attach", "ci.log")["id"]
    for number in range(13):
        node.hnode("task", "set", node.hnode("task", "add", f"Newer {number}")["id"], "done")
    node.hnode("task", "set", old, "need_review", "--as", "codex")
    page = ui(node)
    follow(page, "Tasks")
    press(page, "Tick off")
    expect(page.get_by_role("region", name="Done").locator(".task").first).to_contain_text("old")
    follow(page, "The old one")
    with page.expect_download() as saving:
        page.get_by_role("link", name="ci.log").click()
    assert Path(saving.value.path()).read_text() == "red\n"

    statuses = []
    page.on("response", lambda response: statuses.append(response.status))
    node.hnode("task", "delete", old)
    expect(page.get_by_role("alert")).to_contain_text("This was deleted")
    expect(page.get_by_role("button", name="Reopen")).to_be_disabled()
    # The page has looked again by the time that it counts this.
    node.hnode("send", node.address, "A draft", *notes(node, "Soon."))
    expect(page.get_by_role("link", name="Drafts")).to_contain_text("1")
    assert statuses.count(404) == 1


def test_a_button_that_comes_too_late_says_so_and_the_page_goes_on(ui, alice, bob):
    sent, held = alice.send(bob.reach, "Go on", *notes(alice, "Soon."))["id"], []
    page = ui(bob)
    follow(page, "Go on")
    page.route("**/say", lambda route: held.append(route))
    with page.expect_request("**/say"):
        press(page, "Accept")
    alice.hnode("withdraw", sent)
    expect(page.locator("#timeline")).to_contain_text("withdrew")
    held[0].continue_()
    expect(page.locator("#notices")).to_contain_text("withdrawn")
    expect(page.locator("#head .state")).to_have_text("Withdrawn")


def test_either_question_is_answered_and_an_accepted_handoff_is_declined(ui, alice, bob):
    sent = alice.send(bob.reach, "Go on", *notes(alice, "Soon."))["id"]
    for question in "Who?", "When?":
        alice.hnode("ask", sent, question)
    page = ui(bob)
    follow(page, "Go on")
    press(page, "Accept")
    page.get_by_label("Your message").fill("Friday")
    press(page, "Answer question 2")
    expect(page.locator("#replies .asked")).to_have_text([re.compile("Who")])
    expect(page.get_by_label("Your message")).to_have_value("")

    press(page, "Decline")
    dialog, secret = page.get_by_role("dialog"), "Use ghp_" + "a1B2c3" * 6
    dialog.get_by_role("textbox").fill(secret)
    press(dialog, "Decline")
    expect(dialog.get_by_role("alert")).to_contain_text("a GitHub token")
    expect(dialog.get_by_role("textbox")).to_have_value(secret)
    dialog.get_by_role("textbox").fill("Not this week")
    press(dialog, "Decline")
    expect(page.locator("#head .state")).to_have_text("Declined")
    status = alice.hnode("status", sent)
    assert status["work"] == "declined"
    assert [it["question"] for it in status["events"] if it["text"] == "Friday"] == [2]

    confirm(page, "Delete")
    expect(page.locator("#notices")).to_contain_text("It is deleted")
    assert bob.hnode("inbox")["total"] == 0
    page.go_back(wait_until="commit")
    expect(page.locator("h1")).to_have_text("That did not work")
