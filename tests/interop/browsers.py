"""The fixtures `browser`, `ui` and `site`, and the ways in which a person uses a page."""

import json
import shutil
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, BrowserContext, Locator, Page, expect, sync_playwright

from harness import PATIENCE, Arg, Node, eventually

SAMPLES = Path(__file__).parents[2] / "node/sessions/samples"
SESSION = next(SAMPLES.glob("codex/.codex/sessions/*/*/*/*01a2acbe*.jsonl"))
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def ui(browser: Browser) -> Iterator[Callable[..., Page]]:
    """Opens a node's page. A script error or a breach of the content policy fails the test."""
    contexts: list[BrowserContext] = []
    faults: list[object] = []

    def start(node: Node, link: str = "", **options: Any) -> Page:
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
        context.set_default_timeout(PATIENCE * 1000)
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda it: faults.extend([it] * ("Content Security Policy" in it.text)))
        page.goto(link or node.start("ui").ready["url"], wait_until="commit")
        page.wait_for_url("**/waiting")
        return page

    yield start
    for context in contexts:
        context.close()
    assert not faults


class Site(ThreadingHTTPServer):
    """Another web server on this machine, which notes each request's path and cookies."""

    def __init__(self) -> None:
        self.asked: list[tuple[str, str | None]] = []
        asked = self.asked

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                asked.append((self.path, self.headers["Cookie"]))
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"


@pytest.fixture
def site() -> Iterator[Site]:
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def base(page: Page) -> str:
    return page.url.split("?")[0].rpartition("/")[0] + "/"


def visit(page: Page, path: str) -> None:
    page.goto(base(page) + path)


def press(scope: Page | Locator, name: str) -> None:
    scope.get_by_role("button", name=name, exact=True).first.click()


def confirm(scope: Page | Locator, name: str, typed: dict[str, str] | None = None) -> None:
    """Presses a button that asks first, fills in the fields with these labels, and says yes."""
    press(scope, name)
    dialog = (scope.page if isinstance(scope, Locator) else scope).get_by_role("dialog")
    for label, text in (typed or {}).items():
        dialog.get_by_label(label).fill(text)
    press(dialog, name)
    expect(dialog).to_have_count(0)


def follow(page: Page, name: str) -> None:
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def copied(scope: Page | Locator, words: str) -> str:
    """What the button that copies a text with these words puts on the clipboard."""
    page = scope.page if isinstance(scope, Locator) else scope
    page.evaluate("navigator.clipboard.writeText('')")
    scope.locator("[data-copy]:visible", has_text=words).first.click()
    return str(eventually(lambda: page.evaluate("navigator.clipboard.readText()")))


def paste(node: Node, command: str) -> str:
    """Runs `command` as a new terminal would: in the home folder, and with no HNODE_HOME."""
    return node.run("env", "-u", "HNODE_HOME", "-C", node.home, "sh", "-c", command).stdout


def notes(node: Node, text: str) -> list[Arg]:
    path = node.root / "notes.md"
    path.write_text(text)
    return ["--from-file", path]


def record(node: Node, folder: Path | None = None, task: str = "Add discount codes") -> None:
    """Gives `folder`, or else the node's project, one Codex session that began with `task`."""
    session = node.home / ".codex/sessions/2026/12/25" / SESSION.name
    session.parent.mkdir(parents=True)
    rows = SESSION.read_text()
    recorded = json.loads(rows.splitlines()[0])["payload"]["cwd"]
    rows = rows.replace(recorded, str(folder or node.project))
    session.write_text(rows.replace("Add discount codes", task))


def share_repository(first: Node, second: Node, files: dict[str, str]) -> None:
    """Makes both projects clones of one repository, which has these files."""
    remote = first.root / "remote.git"
    for name, text in files.items():
        (first.project / name).write_text(text)
    first.run("git", "init", "-q", "--bare", remote)
    first.run("sh", "-c", "git add -A && git commit -q --allow-empty -m Base")
    for node in first, second:
        node.run("git", "remote", "add", "origin", remote)
    first.run("git", "push", "-q", "origin", "main")
    second.run("sh", "-c", "git fetch -q && git reset -q --hard origin/main")
