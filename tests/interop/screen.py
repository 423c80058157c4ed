"""An interactive agent client on a terminal of a given size, as a person sees it."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from harness import PATIENCE, Arg, Node, eventually

#: What each client shows once it takes a prompt.
READY = {"claude": "\n❯", "codex": "· ~/project"}


class Screen:
    """The one pane of a tmux server."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.socket = node.root / "tmux"

    def tmux(self, *args: Arg) -> str:
        return self._node.run("tmux", "-N", "-S", self.socket, *args).stdout

    @property
    def lines(self) -> list[str]:
        """The visible lines, without what has scrolled away."""
        return self.tmux("capture-pane", "-p").splitlines()

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def _watch(self, texts: Sequence[str], seconds: float) -> str | None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            visible = self.text
            for text in texts:
                if text in visible:
                    return text
            time.sleep(0.05)
        return None

    def wait_for(self, *texts: str, patience: float = PATIENCE) -> str:
        """Waits until one of `texts` is visible, and returns that one."""
        found = self._watch(texts, patience)
        assert found, f"none of {texts} came:\n{self.text}"
        return found

    def press(self, *keys: str) -> None:
        """Presses keys, by tmux's names for them: `Enter`, `Down`, `Space`, `Escape`, `y`."""
        self.tmux("send-keys", *keys)

    def press_until(self, key: str, *texts: str) -> str:
        """Presses a key again and again until one of `texts` is visible, and returns that one."""
        for _ in range(PATIENCE):
            self.press(key)
            if found := self._watch(texts, 1):
                return found
        raise AssertionError(f"{key} brought none of {texts}:\n{self.text}")

    def say(self, prompt: str) -> None:
        """Submits a prompt of one line. Codex takes fast typing for a paste, Enter and all."""
        self.tmux("set-buffer", "--", prompt, ";", "paste-buffer", "-p")
        self.wait_for(prompt)
        self.press("Enter")


@contextmanager
def terminal(node: Node, *argv: Arg, size: tuple[int, int] = (80, 24)) -> Iterator[Screen]:
    """Runs a program in the project, on a terminal of `size` columns and lines.

    tmux is the first process of a process namespace, so all that the program starts ends with it.
    That includes Codex's daemon, which leaves its process group.
    """
    screen = Screen(node)
    settings = node.root / "tmux.conf"
    settings.write_text("set -g status off\nset -g focus-events on\nset -g remain-on-exit on\n")
    apart = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    screen.socket.unlink(missing_ok=True)
    server = node.spawn(*apart, "tmux", "-D", "-u", "-f", settings, "-S", screen.socket)
    eventually(screen.socket.exists)
    try:
        screen.tmux("new-session", "-d", "-x", str(size[0]), "-y", str(size[1]), "env", *argv)
        try:
            yield screen
        finally:
            # pytest shows this only for a test that failed.
            print(screen.text)
    finally:
        screen.tmux("kill-server")
        server.process.wait(PATIENCE)


def onboard(node: Node, client: str) -> None:
    """Records the answers that a person gives once, at the client's first start in a project."""
    project = str(node.project)
    if client == "claude":
        path = node.home / ".claude.json"
        state = json.loads(path.read_text()) if path.exists() else {}
        state["hasCompletedOnboarding"] = True
        state["customApiKeyResponses"] = {"approved": [node.env["ANTHROPIC_API_KEY"]]}
        state.setdefault("projects", {}).setdefault(project, {})["hasTrustDialogAccepted"] = True
        path.write_text(json.dumps(state))
        return
    path = node.home / ".codex/config.toml"
    trust = f'\n[projects.{json.dumps(project)}]\ntrust_level = "trusted"\n'
    if trust not in (text := path.read_text()):
        path.write_text(text + trust)


def _has_new_hooks(node: Node) -> bool:
    codex = node.home / ".codex"
    config = (codex / "config.toml").read_text()
    return (
        (codex / "hooks.json").exists() or "[plugins." in config
    ) and "[hooks.state" not in config


@contextmanager
def interactive(
    node: Node, client: str, *flags: str, size: tuple[int, int] = (80, 24)
) -> Iterator[Screen]:
    """Starts Claude Code or Codex, trusts the hooks, and waits until it takes a prompt."""
    onboard(node, client)
    with terminal(node, client, *flags, size=size) as screen:
        if client == "codex" and _has_new_hooks(node):
            screen.wait_for("2. Trust all and continue")
            # Codex drops keys that come as the dialog opens.
            screen.press_until("2", "› 2. Trust all and continue", READY[client])
            screen.press_until("Enter", READY[client])
        screen.wait_for(READY[client])
        yield screen
