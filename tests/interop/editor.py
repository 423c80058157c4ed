"""VS Code in a browser: code-server with the packed extension, and what a person does in it."""

from __future__ import annotations

import json
import os
import re
import select
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import Locator, Page, expect
from playwright.sync_api import TimeoutError as Expired

from harness import PATIENCE, Node, eventually
from scripted_model import Json

CONDA = Path(os.environ.get("HNODE_INTEROP_CACHE", ""), "conda")
#: Its own launcher splits arguments at spaces, and runs whichever Node.js is on PATH.
CODE_SERVER = [CONDA / "bin/node", CONDA / "share/code-server/out/node/entry.js"]
#: Nothing else may open, take the keyboard or spend time.
QUIET = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.quickOpen.closeOnFocusLost": False,
    "workbench.reduceMotion": "on",
    "security.workspace.trust.startupPrompt": "never",
    "extensions.autoCheckUpdates": False,
    "files.autoSave": "off",
    "git.enabled": False,
    "terminal.integrated.gpuAcceleration": "off",
}


class Editor:
    """A window of `node`'s code-server. Unless it is `wary`, that trusts every folder."""

    def __init__(
        self, page: Page, node: Node, extensions: Path, settings: Json, wary: bool = False
    ) -> None:
        self.page, self._data = page, node.root / "code-server"
        self.configure(settings)
        flags = ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry"]
        flags += ["--disable-update-check", *([] if wary else ["--disable-workspace-trust"])]
        folders = [f"--user-data-dir={self._data}", f"--extensions-dir={extensions}"]
        # The path of a socket is short, and pytest's folders are not.
        socket = f"--session-socket={extensions.with_name('socket')}"
        # Or it would take its environment from a login shell.
        server = node.spawn("env", "VSCODE_CLI=1", *CODE_SERVER, *flags, *folders, socket)
        output, printed = server.process.stdout, ""
        assert output
        while not (url := re.search(r"listening on (http\S+)\n", printed)):
            assert select.select([output], [], [], PATIENCE)[0]
            more = os.read(output.fileno(), 4096)
            assert more, printed
            printed += more.decode(errors="replace")
        self.url = url[1]
        self.status = page.locator('[id="hnode.hnode.waiting"]')
        self.side = page.locator(".part.sidebar")
        self.picker = page.locator(".quick-input-widget")
        self.text = page.locator(".editor-instance .view-lines")
        self.tab = page.locator(".tab.active")
        self.terminal = page.locator(".terminal-wrapper.active .xterm-rows")

    def configure(self, settings: Json) -> None:
        """The user's own settings, of which a server keeps those for its machine apart."""
        for scope, values in ("User", QUIET), ("Machine", settings):
            (self._data / scope).mkdir(parents=True, exist_ok=True)
            (self._data / scope / "settings.json").write_text(json.dumps(values))

    def open(self, place: Path | None) -> None:
        """Opens a folder, a workspace's file or nothing, and then hnode's views."""
        kind = "workspace" if place and place.is_file() else "folder"
        self.page.goto(f"{self.url}?{kind}={place}" if place else f"{self.url}?ew=true")
        self.status.click()

    def command(self, title: str) -> None:
        self.page.keyboard.press("F1")
        self.picker.get_by_role("textbox").fill(f">{title}")
        self.pick(title)

    def pick(self, label: str) -> None:
        self.picker.get_by_role("option").filter(has_text=label).first.click()

    def answer(self, question: str, words: str) -> None:
        expect(self.picker).to_contain_text(question)
        self.picker.get_by_role("textbox").fill(words)
        self.page.keyboard.press("Enter")

    def row(self, text: str) -> Locator:
        return self.side.get_by_role("treeitem").filter(has_text=text)

    def tooltip(self, row: Locator) -> str:
        """Its HTML. A list that is drawn again drops it, so the pointer may have to come back."""
        hover = self.page.locator(".workbench-hover")

        def rest_on_it() -> str | None:
            self.page.mouse.move(900, 600)
            expect(hover).to_have_count(0)
            row.hover()
            with suppress(Expired):
                return hover.inner_html(timeout=3000)
            return None

        return eventually(rest_on_it)

    def notice(self, text: str) -> Locator:
        """Waits for it, among those that are kept: a toast goes by itself."""
        kept = self.page.locator(".notifications-center.visible")
        found = kept.locator(".notification-list-item").filter(has_text=text).first

        def is_in_sight() -> bool:
            if not kept.is_visible():
                self.page.locator('[id="status.notifications"]').click()
            return found.is_visible()

        eventually(is_in_sight)
        return found

    def press(self, name: str, within: Locator | None = None) -> None:
        (within or self.page.locator(".part.editor")).get_by_role("button", name=name).first.click()

    def shows(self, *texts: str) -> str:
        """Waits for these in the active editor, and returns its lines that are in sight."""
        for text in texts:
            expect(self.text).to_contain_text(text)
        by_place = "all => all.sort((a, b) => a.offsetTop - b.offsetTop).map(it => it.textContent)"
        lines: list[str] = self.text.locator(".view-line").evaluate_all(by_place)
        return "\n".join(lines).replace("\xa0", " ")
