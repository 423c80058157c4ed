"""`hnode ui` with 100,000 handoffs, a diff of 500 files and a brief of 4,000 turns.

Each figure is Chromium's time from asking for a page to its next frame after loading it. Run this
with the Python of `tests/interop/run install`, which has playwright.
"""

import shutil
import time
from contextlib import ExitStack

from playwright.sync_api import Browser, Page, sync_playwright

from handoffs import node
from measure import HNODE, Machine, ratios, report, scratch

ROUNDS = 15
#: Milliseconds. Past a second, a wait breaks a person's train of thought.
QUICK = 1000
REPLY = "I changed `cart.py` and **all 40 tests** pass. Next I will look at the rounding. " * 6


def long_draft(machine: Machine) -> list[str]:
    """Drafts 4,000 turns, and returns the command that names the draft."""
    notes = machine.home / "long.md"
    with notes.open("w") as text:
        for n in range(1, 4001):
            text.write(f"### Turn {n}: user\n\n> Do step {n}, and keep the tests green.\n\n")
            text.write(f"### Turn {n}: agent\n\n> {REPLY}\n\n")
    address = machine.hnode("id")["address"]
    machine.run(HNODE, "send", address, "Go on", "--from-file", notes)
    return ["send", address, "--draft", machine.hnode("drafts")["drafts"][0]["draft"]]


def wide_draft(machine: Machine) -> list[str]:
    """The same for a change of three places in each of 500 files, of which half are committed."""
    machine.cwd = machine.home / "project"
    machine.cwd.mkdir(exist_ok=True)

    def write(numbers: range, changed: str) -> None:
        for number in numbers:
            lines = (
                f"value_{n} = f({number}, {changed if n % 40 == 9 else n})\n" for n in range(120)
            )
            (machine.cwd / f"module_{number}.py").write_text("".join(lines))

    if not (machine.cwd / ".git").exists():
        commit = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm Go"
        write(range(500), "old")
        machine.run("sh", "-c", f"git init -q && {commit} && git update-ref refs/remotes/o/main @")
        write(range(250), "new")
        machine.run("sh", "-c", commit)
        write(range(250, 500), "new")
    address, notes = machine.hnode("id")["address"], machine.home / "notes.md"
    draft = machine.hnode("send", address, "Go on", "--from-file", notes, "--with-code")["draft"]
    return ["send", address, "--draft", draft]


def enter(browser: Browser, machine: Machine, stack: ExitStack) -> tuple[Page, str]:
    """The machine's page, and the address that its views are under."""
    page, server = browser.new_page(), stack.enter_context(machine.serving(HNODE, "--json", "ui"))
    page.goto(server.ready["url"], wait_until="commit")
    page.wait_for_url("**/waiting")
    return page, page.url.removesuffix("waiting")


def load(page: Page, url: str) -> float:
    start = time.perf_counter()
    response = page.goto(url, timeout=0)
    page.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
    assert response
    assert response.ok, url
    return 1000 * (time.perf_counter() - start)


def strike(page: Page) -> float:
    button = page.locator(".strike").first
    turn = button.get_attribute("value")
    start = time.perf_counter()
    button.click()
    page.locator(f".strike[value='{turn}']").first.wait_for(state="detached")
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    with scratch() as folder, sync_playwright() as playwright, ExitStack() as stack:
        (small, _), (large, _) = (node(folder / str(size), size) for size in (100, 100_000))
        sent = large.hnode(*long_draft(large), "--yes")["id"]
        draft = long_draft(large)[-1]
        wide, unsent = large.hnode(*wide_draft(large), "--yes")["id"], wide_draft(large)[-1]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        (usual, usual_base), (page, base) = (enter(browser, it, stack) for it in (small, large))
        # The copies have not come by intake, after which a node indexes what is new.
        report("indexing 100,000 at the first search, ms", [load(page, base + "search?q=go")])
        yardsticks: list[float] = []
        for what, path, shown in [
            ("inbox of 100,000", "inbox", "of 100,002"),
            ("its last page", "inbox?page=2000", "of 100,002"),
            ("what waits, which is all of them", "waiting", "of 100,002"),
            ("a search that finds them all", "search?q=go+on", "of 100,002"),
            ("the same in the inbox, by status", "inbox?q=go+on&status=offered", "of 100,002"),
            ("a search that finds one", "search?q=rounding", "1 handoff found"),
            ("the board", "tasks", "100,002"),
            ("a received diff of 500 files", f"handoff?id={wide}&view=code", "500 files"),
            ("the same in a draft", f"draft?id={unsent}&view=code", "500 files"),
        ]:
            pairs = [
                (load(page, base + path), load(usual, usual_base + "inbox")) for _ in range(ROUNDS)
            ]
            assert shown in page.locator("main").inner_text(), what
            ours, theirs = zip(*pairs, strict=True)
            report(f"{what}, against an inbox of 100", ratios(ours, theirs), at_most=3)
            yardsticks += theirs
        report("inbox of 100, ms", yardsticks)
        for what, path in [
            ("handoff of 4,000 turns, last page", f"handoff?id={sent}&page=80"),
            ("draft of 4,000 turns", f"draft?id={draft}"),
        ]:
            report(f"{what}, ms", [load(page, base + path) for _ in range(ROUNDS)], QUICK)
        report("striking one of its turns, ms", [strike(page) for _ in range(ROUNDS)], QUICK)


if __name__ == "__main__":
    main()
