"""The program for Windows, under Wine.

HNODE_WINDOWS_BIN is the absolute path of hnode.exe, and HNODE_WINDOWS_E2E that of tests/e2e as
built for Windows. Wine has no git, so a test that says that it needs git is counted as left out.
"""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import eventually

WINE = Path(__file__).with_name("wine")
PROGRAM, E2E = os.environ["HNODE_WINDOWS_BIN"], os.environ["HNODE_WINDOWS_E2E"]


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


def on_linux(path):
    assert path.startswith("Z:\\"), path
    return Path(path[2:].replace("\\", "/"))


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """The variable that keeps one Windows machine for all of these tests."""
    return {"HNODE_WINE": str(tmp_path_factory.mktemp("wine")), "HNODE_INTEROP_ISOLATED": "1"}


@pytest.fixture
def winnie(nodes, machine):
    """A person whose hnode is the one for Windows."""
    node = nodes("winnie")
    node.env |= machine
    command = [str(WINE), f"HNODE_HOME={on_windows(node.hnode_home)}", PROGRAM]
    node.binary = node.root / "hnode"
    node.binary.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    node.binary.chmod(0o755)
    return node


def test_the_demo_passes(winnie):
    demo = winnie.hnode("demo")
    assert (demo["delivery"], demo["route"]) == ("read", "relay")


def test_windows_and_linux_exchange_handoffs_with_attachments(relay, alice, winnie):
    winnie.hnode("init", "--name", "winnie")
    winnie.hnode("relay", "use", relay.join)
    winnie.trust(alice)
    alice.trust(winnie)
    for sender, recipient, place, name, saved in [
        (alice, winnie, on_linux, "nul.bin", "_nul.bin"),
        (winnie, alice, Path, "数据 1.bin", "数据 1.bin"),
    ]:
        content = b"\r\n\n\x1a" + os.urandom(3 << 20)
        (sender.project / name).write_bytes(content)
        (sender.project / "notes.md").write_text("The tests pass.\r\n")
        sent = sender.send(recipient.reach, "Finish", "--from-file", "notes.md", "--attach", name)
        assert [it["id"] for it in recipient.hnode("inbox")["handoffs"]] == [sent["id"]]
        folder = place(recipient.hnode("open", sent["id"], "--agent", "none")["dir"])
        assert (folder / "files" / saved).read_bytes() == content
        assert "The tests pass." in (folder / "HANDOFF.md").read_text()
        recipient.hnode("done", sent["id"], "It is in")
        assert eventually(lambda s=sender, id=sent["id"]: s.hnode("status", id)["work"] == "done")


def test_the_end_to_end_tests_pass(machine):
    ran = subprocess.run(
        [WINE, f"HNODE_BIN={on_windows(PROGRAM)}", E2E],
        env=os.environ | machine,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=7200,
    )
    totals = re.search(r"(\d+) passed; (\d+) failed; (\d+) ignored.* in (\S+)", ran.stdout)
    assert totals, ran.stdout[-4000:] + ran.stderr[-4000:]
    passed, stopped, ignored = map(int, totals.groups()[:3])
    reports = re.split(r"^---- (?=\S+ stdout ----$)", ran.stdout, flags=re.MULTILINE)[1:]
    failures = [report for report in reports if "this test needs git" not in report]
    print(f"{passed} passed in {totals[4]}, and {len(failures)} failed.")
    print(f"Left out: {stopped - len(failures)} that need git, {ignored} that need POSIX.")
    assert len(reports) == stopped
    assert not failures, "\n".join(failures)
    assert passed > stopped + ignored
