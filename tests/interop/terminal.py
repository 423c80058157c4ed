"""Running hnode as a person does."""

import os
import pty
import subprocess
import termios

from harness import HNODE, Node


def on_terminal(node: Node, *args: str, typed: str = "", status: int = 0) -> str:
    """Runs hnode with a terminal, types ahead, and returns all that it showed."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 100))
    env = {**node.env, "TERM": "xterm"}
    with subprocess.Popen(
        [HNODE, *args], cwd=node.project, env=env, stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:
            pass  # Linux's way to say that the other end has closed.
    os.close(ours)
    assert process.returncode == status, shown
    return shown.decode()
