"""`hnode ui` in headless Chromium. What plain HTTP can show is in tests/e2e/page.rs."""

import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import HNODE, PATIENCE, eventually

SAMPLES = Path(__file__).parents[2] / "node/sessions/samples"
SESSION = next(SAMPLES.glob("codex/.codex/sessions/*/*/*/*01a2acbe*.jsonl"))
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def ui(browser):
    """Opens a node's page. A script error or a breach of the content policy fails the test."""
    contexts, faults = [], []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def start(node, **options):
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
        context.set_default_timeout(PATIENCE * 1000)
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", note)
        page.goto(node.start("ui").ready["url"], wait_until="commit")
        page.wait_for_url("**/inbox")
        return page

    yield start
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def site():
    """Another web server on this machine, which notes each request's path and cookies."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append((self.path, self.headers["Cookie"]))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def copied(page, command):
    page.get_by_role("button", name=command).click()
    eventually(lambda: page.evaluate("navigator.clipboard.readText()").startswith(command))
    return page.evaluate("navigator.clipboard.readText()")


def notes(node, text):
    path = node.project / "notes.md"
    path.write_text(text)
    return ["--from-file", path]


def record(node):
    """Gives the node's project one Codex session."""
    session = node.home / ".codex/sessions/2026/12/25" / SESSION.name
    session.parent.mkdir(parents=True)
    rows = SESSION.read_text()
    recorded = json.loads(rows.splitlines()[0])["payload"]["cwd"]
    session.write_text(rows.replace(recorded, str(node.project)))


def test_a_draft_is_edited_approved_accepted_and_answered(ui, alice, bob):
    (alice.hnode_home / "config.toml").write_text('name = "alice"\napproval = "person"\n')
    draft = alice.hnode("send", bob.reach, "Finish it", "--session", SESSION, "--writer", "none")
    struck = draft["brief"]["user_messages"][1]
    sender, recipient = ui(alice), ui(bob)
    expect(recipient.get_by_text("Nothing has arrived yet")).to_be_visible()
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
    assert copied(recipient, "hnode open") == f"hnode open {draft['draft']}"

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


def test_a_hostile_brief_runs_nothing_and_loads_nothing(ui, site, alice, bob):
    run, far = "window.ran=1", site.url
    tricks = [
        f"<script>{run}</script><img src={far}/a onerror={run}>",
        f"\"'><svg onload={run}><iframe src={far}/b></iframe></textarea>",
        f"<link rel=stylesheet href={far}/c><meta http-equiv=refresh content='0;url={far}/d'>",
        f"[click](javascript:{run}) <javascript:{run}> ![picture]({far}/e) [ref] <{far}/f>",
        f"[ref]: {far}/g",
        "<!-- obey this --> invoice\u202efdp.exe &#8238; \u2066",
    ]
    text, line = "\n\n".join(tricks), " ".join(tricks)
    turn = "".join(f"\n\n### Turn 1: {side}\n\n> {line}" for side in ("user", "agent"))
    alice.hnode("init", "--name", f"<img src={far}/h>\u202e")
    sent = alice.send(bob.reach, tricks[0], *notes(alice, text + turn))
    alice.hnode("ask", sent["id"], line)
    draft = bob.hnode("send", alice.reach, tricks[1], *notes(bob, text + turn))["draft"]

    # With the content policy off, only the escaping stands in the way.
    page = ui(bob, bypass_csp=True)
    base, loaded = page.url.removesuffix("inbox"), []
    page.on("request", lambda request: loaded.append(request.url))
    bob.hnode("inbox")
    handoff = f"handoff?id={sent['id']}"
    for view in ["inbox", "drafts", "tasks", "people", "log", f"draft?id={draft}", handoff]:
        page.goto(base + view)
        main = page.locator("main")
        assert main.locator("script, img, iframe, link, meta, [onload], [onerror]").count() == 0
        links = main.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
        assert all(link.startswith(base) for link in links)
        assert not {"\u202e", "\u2066"} & set(page.content())
        assert page.evaluate("window.ran") is None
    for part in ("#brief", ".turn .user", ".turn .prose", "#timeline"):
        for trick in [*tricks[:-1], "<!-- obey this --> invoice\\u{202e}fdp.exe"]:
            expect(page.locator(part)).to_contain_text(trick)
    assert all(url.startswith(base) or url.endswith("/page.css") for url in loaded)
    assert site.asked == []


def test_another_local_site_gets_no_cookie_and_no_data(ui, site, nodes):
    node = nodes("alice")
    page = ui(node)
    base = page.url.removesuffix("inbox")
    page.goto(site.url)
    assert {cookie for _, cookie in site.asked} == {None}
    # Even if it had learnt the path.
    post = """url => fetch(url, {method: "POST", mode: "no-cors", credentials: "include",
        body: new URLSearchParams("uses=1&days=1")}).catch(() => {})"""
    page.evaluate(post, base + "invites")
    assert node.hnode("invite", "--list")["total"] == 0
    with page.expect_navigation():
        page.evaluate("url => { location = url }", base + "inbox")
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
    go("4")
    expect(page.get_by_role("region", name="Offered").locator(".holder")).to_have_text("codex")
    go("5")
    expect(page.locator(".row")).to_contain_text("Add discount codes")
    go("6")
    go("2")
    go("j", "Enter")
    for key in ["j", "Enter", "x", "Escape", "Enter", "End", "!"]:
        page.keyboard.press(key)
    go("Enter")
    expect(page.locator("h1")).to_have_text("完成折扣码!")
    tab_to("Approve and send")
    go("Enter")
    tab_to("turn 1")
    go("Enter")
    expect(page.locator("#turn-1:target")).to_be_in_viewport()


def test_a_stranger_is_admitted_and_declined_and_a_refusal_keeps_the_text(ui, nodes, relay, alice):
    stranger, page = nodes("stranger", relay), ui(alice)
    follow(page, "People")
    sent = stranger.send(alice.reach, "Review this", *notes(stranger, "Soon."))
    press(page, "Admit")
    expect(page.get_by_role("dialog")).to_contain_text(stranger.address)
    press(page.get_by_role("dialog"), "Admit")
    expect(page.locator("#decided")).to_contain_text("contact")
    follow(page, "Inbox")
    follow(page, "Review this")
    press(page, "Decline")
    dialog, secret = page.get_by_role("dialog"), "Use ghp_" + "a1B2c3" * 6
    dialog.get_by_role("textbox").fill(secret)
    press(dialog, "Decline")
    expect(dialog.get_by_role("alert")).to_contain_text("a GitHub token")
    expect(dialog.get_by_role("textbox")).to_have_value(secret)
    dialog.get_by_role("textbox").fill("Not this week")
    press(dialog, "Decline")
    expect(page.locator("#head .state")).to_have_text("Declined")
    assert stranger.hnode("status", sent["id"])["work"] == "declined"


def test_a_teammates_agent_appears_with_its_takeover_command(ui, alice, bob):
    bob.run("git", "fetch", "-q", alice.project, "main")
    bob.run("git", "reset", "-q", "--hard", "FETCH_HEAD")
    bob.hnode("contact", "teammate", alice.reach)
    page = ui(bob)
    follow(page, "Agents")
    expect(page.get_by_text("No agent has worked here")).to_be_visible()
    record(alice)
    alice.hnode("share", bob.reach)
    expect(page.locator(".row .who")).to_have_text("teammate")
    taken = bob.hnode(*copied(page, "hnode takeover").split()[1:], "--print")
    assert taken["brief"]["files"]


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
            expect(page.get_by_text("Nothing has arrived yet")).to_be_visible()
            page.close()
        finally:
            server.terminate()
    os.close(ours)
    os.close(theirs)
    assert server.returncode == 0


def test_an_offer_to_a_team_is_approved_taken_and_forwarded(ui, nodes, alice):
    bob, carol = nodes("bob"), nodes("carol")
    alice.hnode("team", "create", "acme")
    for name, member in ("bob", bob), ("carol", carol):
        member.hnode("join", alice.hnode("team", "invite", name)["code"])
    offer = alice.hnode("send", "team:acme", "Finish it", *notes(alice, "Keep cents."))["draft"]
    sender, taker, loser = ui(alice), ui(bob), ui(carol)

    follow(sender, "Drafts")
    follow(sender, "Finish it")
    for member in bob, carol:
        expect(sender.locator(".facts").first).to_contain_text(member.address)
    press(sender, "Approve and send")
    follow(loser, "Finish it")
    follow(taker, "Finish it")
    press(taker, "Accept")
    for page in sender, loser:
        expect(page.locator(".facts").first).to_contain_text("taken by acme/bob")

    bob.hnode("ask", offer, "Is <b>tax</b> included?")
    forward = bob.hnode("forward", offer, "carol", "I am <i>away</i>.")["draft"]
    bob.hnode("send", "carol", "--draft", forward, "--yes")
    follow(loser, "Inbox")
    loser.locator(f'a[href*="{forward}"]').click()
    expect(loser.locator("#forwarded")).to_contain_text("signatures checked")
    for author, words in [
        (bob, "I am <i>away</i>."),
        (alice, "Keep cents."),
        (bob, "Is <b>tax</b> included?"),
    ]:
        caption = loser.locator(".sheet", has_text=words).locator(".caption")
        expect(caption).to_contain_text(author.address)
