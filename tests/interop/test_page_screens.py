"""What holds on every screen of `hnode ui`, on a node whose every text is long, odd and hostile."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browsers import base, follow, notes, press, record, share_repository, visit
from harness import eventually

AXE = Path(os.environ["HNODE_INTEROP_CACHE"]) / "npm/node_modules/axe-core/axe.min.js"
LISTS = "waiting inbox sent drafts tasks agents conversations people teams invites log machines"


def tricks(far):
    run = "window.ran=1"
    return [
        f"<script>{run}</script><img src={far}/a onerror={run}>",
        f"\"'><svg onload={run}><iframe src={far}/b></iframe></textarea>",
        f"<link rel=stylesheet href={far}/c><meta http-equiv=refresh content='0;url={far}/d'>",
        f"[click](javascript:{run}) <javascript:{run}> ![picture]({far}/e) [ref] <{far}/f>",
        f"[ref]: {far}/g",
        "<!-- obey this --> invoice\u202efdp.exe &#8238; \u2066",
    ]


def crowd(nodes, relay, alice, bob, far):
    """Fills `bob`'s lists with others' words, and returns the paths of his other screens."""
    text, line = "\n\n".join(tricks(far)), " ".join(tricks(far))
    short = '"><img src=x onerror=window.ran=1>\u202e'
    table = (
        f"| a | {short} |\n|---|---|\n| {'wide ' * 40} | {'x' * 200} |\n\n```{short}\n{line}\n```"
    )
    turn = "".join(f"\n\n### Turn 1: {side}\n\n> {line}" for side in ("user", "agent"))
    whole = f"{text}\n\n{table}\n\n### Verified\n\n- passed: `{short}`\n- failed: {line}{turn}"
    alice.hnode("init", "--name", short)
    bob.hnode("contact", "<b>friend", alice.reach)
    share_repository(alice, bob, {"cart.py": "total = 1\n"})
    for node in alice, bob:
        record(node)
        (node.project / "cart.py").write_text(f"{text}\n{'y' * 300}\n")
        node.run(
            "git", "commit", "-qam", line, "--author", "x\"' onload=window.ran=1 <x@example.com>"
        )
        (node.project / short).write_text(line)
        session = next(node.home.glob(".codex/sessions/*/*/*/*"))
        session.write_text(session.read_text().replace("discount", "<img src=x>discount"))
    carried = ["--attach", f"./{short}", "--with-code"]
    sent = alice.send(bob.reach, line, *notes(alice, whole), *carried)["id"]
    logged = alice.send(bob.reach, "长" * 300, "--with-session", "--writer", "none")["id"]
    alice.hnode("ask", sent, f"{line}\n{table}", "--attach", f"./{short}")
    forward = alice.hnode("forward", sent, bob.reach, line)["draft"]
    alice.hnode("send", bob.reach, "--draft", forward, "--yes")
    alice.hnode("share", bob.reach, "--full")
    ours = bob.send(alice.reach, line, *notes(bob, whole))["id"]
    alice.hnode("done", ours, line)
    draft = bob.hnode("send", alice.reach, line, *notes(bob, whole), *carried)["draft"]
    task = bob.hnode("task", "add", line, "--details", whole, "--due", "2020-01-01")["id"]
    bob.hnode("task", "set", task, "need_review", line, "--as", "codex")
    stranger = nodes("stranger", relay)
    stranger.hnode("init", "--name", short)
    stranger.send(bob.reach, "Held", *notes(stranger, line))
    bob.hnode("team", "create", "acme")
    code = bob.hnode("team", "invite", "mate")["code"]
    bob.hnode("device", "add")
    bob.hnode("trust", "exec", alice.address, "--yes", "--", "cat", short)
    alice.hnode("join", code)
    alice.start("serve", "--respond-with", "cat")
    bob.hnode("inbox")
    views = [f"handoff?id={sent}&view={it}" for it in ("brief", "text", "thread", "code")]
    views += [f"draft?id={draft}&view={it}" for it in ("text", "brief", "code")]
    views += [f"handoff?id={it}" for it in (forward, ours, task, f"{logged}&view=log&q=img")]
    return [*views, "search?q=obey", "search?q=nothing", "new", "handoff?id=0", "inbox?page=x"]


def screens(page, paths, line):
    """Shows each screen in turn, and then each kind of dialog that it has."""
    visit(page, "conversations")
    page.get_by_label("Whom").fill("<b>friend")
    page.get_by_label("Your question").fill(line)
    press(page, "Ask")
    expect(page.locator("#talk .prose")).to_contain_text("obey this")
    home, seen = base(page), set()
    for path in [page.url.removeprefix(home), *LISTS.split(), *paths]:
        page.goto(home + path)
        yield path
        for button in page.locator("[popovertarget]:visible").all():
            if (name := button.inner_text()) not in seen:
                seen.add(name)
                button.click()
                yield f"{path}: {name}"
                page.keyboard.press("Escape")


def faults(page):
    """What axe-core finds serious, and whether the page is wider than its window."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    grave = [it for it in found if it["impact"] in ("serious", "critical")]
    wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return [
        (it["id"], it["nodes"][0]["html"][:200], it["nodes"][0]["failureSummary"]) for it in grave
    ] + ["too wide"] * wide


def test_the_text_of_others_runs_nothing_and_loads_nothing(ui, site, nodes, relay, alice, bob):
    paths, line = crowd(nodes, relay, alice, bob, site.url), " ".join(tricks(site.url))
    # With the content policy off, only the escaping stands in the way.
    page = ui(bob, bypass_csp=True)
    home, loaded = base(page), []
    page.on("request", lambda request: loaded.append(request.url))
    for name in screens(page, paths, line):
        alien = "script, img, iframe, link, meta, [onload], [onerror]"
        assert page.locator("main").locator(alien).count() == 0, name
        links = page.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
        assert all(link.startswith(home) for link in links), name
        assert not {"\u202e", "\u2066"} & set(page.locator("body").inner_text()), name
        assert page.evaluate("window.ran") is None, name
    spelt = [*tricks(site.url)[:-1], "<!-- obey this --> invoice\\u{202e}fdp.exe"]
    for path, parts in [
        (paths[0], ["#brief", ".turn .user", ".turn .prose", "#timeline"]),
        (paths[1], ["#raw"]),
        (paths[3], [".diff", ".commit p"]),
    ]:
        page.goto(home + path)
        for part in parts:
            for trick in spelt:
                expect(page.locator(part).first).to_contain_text(trick)
    assert all(url.startswith(home) or url.endswith("/page.css") for url in loaded)
    assert site.asked == []


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_axe_finds_nothing_serious_and_all_fits(ui, nodes, relay, alice, bob, width, scheme):
    options = {"viewport": {"width": width, "height": 800}, "color_scheme": scheme}
    page, found = ui(nodes("new"), **options), {}
    for path in LISTS.split():
        visit(page, path)
        found[f"empty {path}"] = faults(page)
    page.goto(base(page) + "..")
    found["locked"] = faults(page)
    paths, page = crowd(nodes, relay, alice, bob, "x"), ui(bob, **options)
    found |= {name: faults(page) for name in screens(page, paths, " ".join(tricks("x")))}
    assert not "".join(f"\n{name}: {it}" for name, it in found.items() if it)
    # The check can fail.
    page.evaluate("document.body.append(document.createElement('button'))")
    assert faults(page)[0][0] == "button-name"


def test_j_steps_on_every_screen_and_the_small_things_are_right(ui, nodes, relay, alice, bob):
    crowd(nodes, relay, alice, bob, "x")
    page = ui(bob, viewport={"width": 360, "height": 640})
    for path in set(LISTS.split()) - {"conversations"}:
        visit(page, path)
        page.keyboard.press("j")
        expect(page.locator("[data-step]:focus"), path).to_have_count(1)
    page.get_by_title("Copy your address").click()
    eventually(lambda: page.evaluate("navigator.clipboard.readText()") == bob.reach)
    visit(page, "people")
    expect(page.locator(".grant")).to_contain_text(f"in {bob.project}")
    visit(page, "tasks")
    expect(page.get_by_text("overdue since 2020-01-01")).to_be_visible()
    visit(page, "inbox?page=two")
    expect(page.get_by_role("alert")).to_have_text(
        'the value of "page" is not one that this page takes'
    )
    visit(page, "no/such/page")
    follow(page, "Back to what waits")
    expect(page.locator("h1")).to_have_text("Waiting for you")
