"""Reading and editing on `hnode ui`: text, files, code and the work log, in Chromium."""

import re
from pathlib import Path

from playwright.sync_api import expect

from browsers import (
    SESSION,
    confirm,
    copied,
    follow,
    notes,
    paste,
    press,
    share_repository,
    visit,
)

ODD = r"__init__.py, src/*.py and tests/*.py, \d+\.\d+, C:\tmp\_x, **/a/**, &amp; `a  b` 1. ~~c~~"
TURNS = "".join(f"\n\n### Turn {n}: user\n\n> Step {n}." for n in range(1, 121))


def line(page, text):
    return page.locator(".lines li").filter(has=page.get_by_text(text, exact=True)).first


def edit(page, text, *keys):
    line(page, text).locator(".text").dblclick()
    for key in keys:
        page.keyboard.press(key) if "+" in key else page.keyboard.insert_text(key)


def save(page):
    page.keyboard.press("Enter")
    expect(page.locator(".editor")).to_have_count(0)


def test_text_is_shown_character_for_character_with_tables_checks_and_a_raw_view(ui, alice, bob):
    code = "```py\nif a:\n\tb  = '*c*'\n```"
    table = "| Case | Cost |\n|---|--:|\n| `a|b` | 3 * 4 |"
    checks = "### Verified\n\n- passed: `make`\n- failed: `pytest` (stale)\n- unknown: `tox`"
    turn = "".join(f"\n\n### Turn 1: {side}\n\n> {ODD}" for side in ("user", "agent"))
    text = f"{ODD}\n\n{code}\n\n{table}\n\n{checks}\n\n## Decided\n\n- {ODD}{turn}"
    draft = alice.hnode("send", bob.reach, ODD, *notes(alice, text))["draft"]
    sender, page = ui(alice), ui(bob)
    visit(sender, f"draft?id={draft}")
    approved = sender.locator(".lines .text").all_text_contents()
    press(sender, "Approve and send")
    follow(page, "__init__")
    alice.hnode("ask", draft, ODD)
    for part in (
        "h1",
        "#brief .md-line",
        "#brief li .md-line",
        ".user",
        ".turn .prose",
        "blockquote",
    ):
        assert page.locator(part).first.inner_text() == ODD, part
    assert page.locator("#brief pre").inner_text() == code
    assert page.locator("#brief :is(th, td)").all_inner_texts() == [
        "Case",
        "Cost",
        "`a|b`",
        "3 * 4",
    ]
    expect(page.locator("#checks")).to_have_text("1 passed 1 failed 1 unknown 1 stale")
    expect(page.locator(".check .chip.blocked")).to_have_text("failed:")
    follow(page, "Raw text")
    raw = page.locator("#raw").text_content().splitlines()
    assert [raw[0], *raw[2:]] == [approved[0], *approved[2:]]


def test_a_file_is_saved_before_accepting_and_is_never_rendered(ui, site, alice, bob):
    files = {"报告 1.html": f"<img src={site.url}>".encode(), "a.svg": bytes(range(256))}
    for name, content in files.items():
        (alice.project / name).write_bytes(content)
    draft = alice.hnode("send", bob.reach, "Go", *notes(alice, "."), "--attach", "报告 1.html")

    def check(page, name):
        link = page.get_by_role("link", name=name)
        # The answer alone must keep a browser from showing it.
        link.evaluate("link => link.removeAttribute('download')")
        with page.expect_download() as saving:
            link.click()
        assert saving.value.suggested_filename == name
        assert Path(saving.value.path()).read_bytes() == files[name]

    sender, page = ui(alice), ui(bob)
    follow(sender, "Go")
    check(sender, "报告 1.html")
    press(sender, "Approve and send")
    follow(page, "Go")
    alice.hnode("ask", draft["draft"], "And this?", "--attach", "a.svg")
    for name in reversed(files):
        check(page, name)
    assert bob.hnode("status", draft["draft"])["work"] == "offered"
    assert site.asked == []


def test_typed_text_stays_where_and_what_it_is_and_each_change_is_undone(ui, nodes):
    node, secret = nodes("alice"), "ghp_" + "a1B2c3" * 6
    (node.project / "a.txt").write_text("attached")
    text = "### Turn 1: user\n\n> One\u200b.\n\n### Turn 2: user\n\n> Two."
    made = node.hnode("send", node.address, "Go", *notes(node, text), "--attach", "a.txt")
    page = ui(node)
    follow(page, "Go")

    def state():
        shown = node.hnode("show", made["draft"], status=None)
        return shown.get("approval") or shown["error"]["code"]

    line(page, "### Turn 2: user").locator(".text").dblclick()
    expect(page.locator("#toast")).to_contain_text("holds the draft together")
    expect(page.locator(".editor")).to_have_count(0)
    states = [state()]
    edit(page, "> Two.", "Shift+Enter", "And ## more")
    save(page)
    states.append(state())
    edit(page, "> One\\u{200b}.", "!")
    save(page)
    brief = node.hnode("show", made["draft"])["brief"]
    assert brief["user_messages"] == ["One\u200b.!", "Two.\nAnd ## more"]
    assert brief["prose"]["task"] == ""

    for act, then in [
        (lambda: press(page, "Strike turn 1"), "### Turn 1: user"),
        (lambda: press(page, "Take out a.txt (8 B)"), "a.txt"),
    ]:
        states.append(state())
        act()
        expect(page.get_by_text(then)).to_have_count(0)
    states.append(state())
    edit(page, "> Two.", secret.rjust(len(secret) + 1))
    save(page)
    states.append(state())
    press(page, "Redact all secrets")
    expect(line(page, "> Two. [redacted]")).to_be_visible()
    last, seen = state(), page.locator("#approve [name=approval]")

    def go(keys):
        before = seen.input_value()
        page.keyboard.press(keys)
        expect(seen).not_to_have_value(before)

    for earlier in reversed(states):
        go("Control+z")
        assert state() == earlier
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    for _ in states:
        go("Control+Shift+z")
    assert state() == last
    press(page, "Approve and send")
    expect(page.locator("#timeline")).to_be_visible()
    kept = [path for path in node.hnode_home.rglob("*") if path.is_file()]
    assert [path for path in kept if secret.encode() in path.read_bytes()] == []


def test_an_unsaved_edit_outlives_a_link_and_a_change_from_elsewhere(ui, nodes):
    node = nodes("alice")
    made = node.hnode(
        "send", node.address, "Go", *notes(node, TURNS + TURNS.replace("Turn ", "Turn 9"))
    )
    page = ui(node)
    follow(page, "Go")
    edit(page, "> Step 2.", " Mine")
    follow(page, "Next")
    expect(page.locator("#unsaved")).to_contain_text("> Step 2. Mine")
    expect(page.locator("#approve")).to_contain_text("Save or cancel your edit first")
    page.locator(".number:enabled").first.click()
    expect(page.locator("#toast")).to_contain_text("your other edit")
    follow(page, "Previous")
    node.hnode("send", node.address, "--draft", made["draft"], "--strike", "1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("has changed since its preview")
    follow(page, "Show it as it is now")
    expect(page.locator("#unsaved, .editor textarea")).to_have_text(re.compile("Step 2. Mine"))


def test_a_message_and_the_place_outlive_a_citation_on_another_page(ui, alice, bob):
    text = "Filler.\n" * 80 + "\n## Decided\n\n- Stop (turn 110)" + TURNS
    alice.send(bob.reach, "Go", *notes(alice, text))
    page = ui(bob)
    follow(page, "Go")
    page.get_by_label("Your message").fill("Half a thought")
    page.get_by_role("link", name="turn 110").scroll_into_view_if_needed()
    follow(page, "turn 110")
    expect(page.locator("#turn-110:target")).to_be_in_viewport()
    expect(page.get_by_label("Your message")).to_have_value("Half a thought")
    page.go_back()
    expect(page.get_by_role("link", name="turn 110")).to_be_in_viewport()
    page.go_forward()
    press(page, "Ask")
    expect(page.locator("#timeline")).to_contain_text("Half a thought")
    expect(page.locator("#turn-110")).to_be_in_viewport()
    page.reload()
    expect(page.get_by_label("Your message")).to_have_value("")


def test_a_finding_is_allowed_by_a_person(ui, alice, bob):
    secret = "ghp_" + "a1B2c3" * 6
    page = ui(alice)
    follow(page, "New handoff")
    page.get_by_label("To:").fill(bob.reach)
    page.get_by_label("What they are to do").fill(f"Go\nThe example is {secret}")
    press(page, "Make the draft")
    expect(page.locator("mark.secret").first).to_have_text(secret)
    expect(page.get_by_role("button", name="Approve and send")).to_be_disabled()
    page.get_by_role("button", name="Allow").click()
    press(page, "Approve and send")
    expect(page.locator("#timeline")).to_be_visible()
    assert secret in bob.hnode("inbox")["handoffs"][0]["task"]


def test_the_work_log_is_searched_before_and_after_it_is_sent(ui, alice, bob):
    flags = ["--session", SESSION, "--writer", "none", "--with-session"]
    alice.hnode("send", bob.reach, "Go", *flags)
    for page in ui(alice), ui(bob):
        follow(page, "Go")
        follow(page, "Work log")
        calls = page.locator(".call")
        whole = calls.count()
        with page.expect_navigation():
            page.get_by_label("Words in the work log").fill("GIT commit")
            page.keyboard.press("Enter")
        assert 0 < calls.count() < whole
        for call in calls.all():
            assert {"git", "commit"} == {
                it.lower() for it in call.locator("mark").all_inner_texts()
            }
        page.get_by_label("Words in the work log").fill("")
        page.get_by_label("Only failures").check()
        with page.expect_navigation():
            press(page, "Find")
        assert 0 < calls.count() == page.locator(".call .chip.blocked").count()
        if page.locator("#approve").count():
            press(page, "Approve and send")


def test_code_is_shown_as_a_diff_before_it_is_approved_or_applied_both_ways(ui, alice, bob):
    base = {"cart.py": "a = 1\nb = 2\n", "old.txt": "gone\n", "moved.txt": "same\n" * 9}
    share_repository(alice, bob, base)
    work = """echo oops >tmp.txt; git add -A; git commit -qm 'Try it'
        git rm -q tmp.txt; git mv moved.txt new.txt; git commit -qm 'Tidy up'
        sed -i s/2/3/ cart.py; rm old.txt; printf '\\0\\1' >data.bin; echo mine >private.txt"""
    alice.run("sh", "-ec", work)
    alice.hnode("send", bob.reach, "Go", *notes(alice, "."), "--with-code")
    sender, taker = ui(alice), ui(bob)
    changes = ["tmp.txt new, +1 −0", "new.txt renamed from moved.txt", "tmp.txt deleted, +0 −1"]
    changes += ["cart.py +1 −1", "data.bin new, binary, or over 8 MiB", "old.txt deleted, +0 −1"]

    def shows(page, files, added):
        expect(page.locator(".change h3")).to_contain_text(files)
        expect(page.locator(".diff .added")).to_have_text(added)

    follow(sender, "Go")
    press(sender, "Take out private.txt")
    shows(sender, changes, ["+oops", "+b = 3"])
    expect(sender.locator(".commit")).to_contain_text(["Try it", "Tidy up", "Uncommitted"])
    press(sender, "Approve and send")

    follow(taker, "Go")
    follow(taker, "Code")
    shows(taker, changes, ["+oops", "+b = 3"])
    assert bob.run(
        "git", "cat-file", "-e", alice.run("git", "rev-parse", "@").stdout.strip(), status=1
    )
    confirm(taker, "Apply")
    worktree = Path(paste(bob, copied(taker.locator("#notices"), "cd ") + " && pwd").strip())
    assert (worktree / "cart.py").read_text() == "a = 1\nb = 3\n"
    press(taker, "Dismiss")
    bob.run("sh", "-ec", f"cd {worktree}; echo 'c = 4' >>cart.py; git commit -qm Finish cart.py")
    press(taker, "Accept")
    confirm(taker, "Return code", {"What came of it": "Finished"})
    back = ["cart.py +2 −1", "data.bin", "old.txt"]
    shows(taker, back, ["+b = 3", "+c = 4"])
    press(taker, "Approve and send")

    follow(sender, "See the diff")
    shows(sender, back, ["+b = 3", "+c = 4"])
    press(sender, "Apply")
    assert "result-" in paste(alice, copied(sender, "--apply") + " && git branch")
    sender.keyboard.press("Escape")
    confirm(sender, "Send back", {"What is still to do": "It lacks a test"})
    expect(sender.locator("h1")).to_have_text("It lacks a test")


def test_a_diff_whose_base_is_elsewhere_says_so_and_is_found_there(ui, nodes, alice, bob):
    clone = nodes("clone")
    share_repository(alice, clone, {"cart.py": "a = 1\nb = 2\n"})
    (alice.project / "cart.py").write_text("a = 1\nb = 3\n")
    (alice.project / "long.txt").write_text("".join(f"{n}\r\n" for n in range(1, 2501)))
    alice.send(bob.reach, "Go", *notes(alice, "."), "--with-code")
    page = ui(bob)
    follow(page, "Go")
    follow(page, "Code")
    expect(page.locator("#code .warning")).to_contain_text("This code builds on the commit")
    expect(page.locator("#file-0 .added")).to_have_text(["+a = 1", "+b = 3"])
    expect(page.get_by_role("button", name="Apply", exact=True)).to_have_count(0)
    page.get_by_label("Your checkout").fill(f"'{clone.project}' ")
    press(page, "Look there")
    expect(page.locator("#file-0 .added")).to_have_text(["+b = 3"])
    follow(page, "Last")
    expect(page.locator(".added").last).to_have_attribute("data-at", re.compile(" 2500$"))
    confirm(page, "Apply")
    assert "handoff-" in clone.run("git", "branch").stdout


def test_only_the_code_that_is_shown_is_applied_and_unshown_commits_are_named(ui, alice, bob):
    alice.project = alice.project.rename(alice.home / "a:b")
    share_repository(alice, bob, {"cart.py": "a = 1\n"})
    sent = alice.send(bob.reach, "Go", *notes(alice, "."))["id"]

    def give_back(text):
        (bob.project / "cart.py").write_text(text)
        draft = bob.hnode("done", sent, text, "--with-code")["draft"]
        bob.hnode("done", sent, "--draft", draft, "--yes")

    give_back("first\n")
    page = ui(alice)
    follow(page, "Go")
    follow(page, "Code that came back")
    give_back("second\n")
    expect(page.locator("#code")).to_contain_text("Newer code has come")
    press(page, "Apply")
    press(page.get_by_role("dialog"), "Apply")
    expect(page.get_by_role("alert")).to_contain_text("nothing was applied")
    assert "result" not in alice.run("git", "branch").stdout
    follow(page, "Show it as it is now")
    expect(page.locator(".added")).to_have_text(["+second"])

    bob.run("sh", "-ec", "git commit -qam Aside; git push -q origin @:refs/heads/aside; echo x >x")
    alice.run("git", "fetch", "-q")
    theirs = bob.send(alice.reach, "Look", *notes(bob, "."), "--with-code")["id"]
    alice.hnode("inbox")
    visit(page, f"handoff?id={theirs}&view=code")
    expect(page.locator("#code .warning")).to_contain_text("builds on 1 commit that the branch")


def test_taking_out_takes_just_that_and_undo_spares_a_change_from_elsewhere(ui, nodes):
    node, odd = nodes("alice"), ["code.json", "docs/report.md", 'q"uote', "z\u200bw"]
    (node.project / "docs").mkdir()
    for name in [*odd, "stays", "../report.md"]:
        (node.project / name).write_text(name)
    flags = [*notes(node, TURNS[:90]), "--with-code", "--attach", "../report.md"]
    draft = node.hnode("send", node.address, "Go", *flags)["draft"]
    page = ui(node)
    visit(page, f"draft?id={draft}&view=code")
    for name in odd:
        button = page.locator("#code").get_by_label(f"Take out {name.split(chr(0x200B))[0]}")
        button.click()
        expect(button).to_have_count(0)
    expect(page.locator(".change h3 bdi")).to_have_text(["stays"])
    expect(page.get_by_role("link", name="report.md")).to_be_visible()

    node.hnode("send", node.address, "--draft", draft, "--strike", "2")
    follow(page, "As it will read")
    expect(page.locator("#draft + .problem")).to_contain_text("changed elsewhere")
    expect(page.locator("#approve")).to_contain_text("not on the screen: the code")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    press(page, "Approve and send")
    expect(page.locator("#timeline")).to_be_visible()
    visit(page, f"draft?id={draft}")
    expect(page.locator("#timeline")).to_be_visible()


def test_a_press_while_another_is_under_way_is_answered_and_ending_forgets_secrets(ui, nodes):
    node, secret, held = nodes("alice"), "ghp_" + "a1B2c3" * 6, []
    node.hnode("send", node.address, "Go", *notes(node, secret + TURNS[:90]), status=1)
    server = node.start("ui")
    page = ui(node, server.ready["url"])
    follow(page, "Go")
    page.route("**/revise", lambda route: held.append(route), times=1)
    with page.expect_request("**/revise"):
        press(page, "Redact all secrets")
    press(page, "Strike turn 1")
    expect(page.locator("#toast")).to_contain_text("still under way")
    held[0].continue_()
    expect(page.get_by_text("No secrets found")).to_be_visible()
    server.stop()
    kept = [path for path in node.hnode_home.rglob("*") if path.is_file()]
    assert [path for path in kept if secret.encode() in path.read_bytes()] == []
