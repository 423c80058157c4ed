"""`hnode ui` with an inbox of 10,000 handoffs and a brief of 4,000 turns.

Each figure is Chromium's time from asking for a page to its next frame after loading it. Run this
with the Python of `tests/interop/run install`, which has playwright.
"""

import shutil
import time

from playwright.sync_api import Page, sync_playwright

from handoffs import node
from measure import HNODE, Machine, report, scratch

ROUNDS = 7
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


def load(page: Page, url: str) -> float:
    start = time.perf_counter()
    response = page.goto(url)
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
    with scratch() as folder, sync_playwright() as playwright:
        machine, _ = node(folder / "home", 10_000)
        sent = machine.hnode(*long_draft(machine), "--yes")["id"]
        draft = long_draft(machine)[-1]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        with machine.serving(HNODE, "--json", "ui") as server:
            page.goto(server.ready["url"], wait_until="commit")
            page.wait_for_url("**/inbox")
            base = page.url.removesuffix("inbox")
            for what, path in [
                ("inbox of 10,000, first page", "inbox"),
                ("inbox of 10,000, page 200", "inbox?page=200"),
                ("board of 10,000", "tasks"),
                ("handoff of 4,000 turns, last page", f"handoff?id={sent}&page=80"),
                ("draft of 4,000 turns", f"draft?id={draft}"),
            ]:
                report(f"{what}, ms", [load(page, base + path) for _ in range(ROUNDS)], QUICK)
            report("striking one of its turns, ms", [strike(page) for _ in range(ROUNDS)], QUICK)


if __name__ == "__main__":
    main()
