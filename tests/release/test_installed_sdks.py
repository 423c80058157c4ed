"""The two packages from target/dist, each with its own program and with none on PATH."""

import os
import shutil

import pytest

from test_packages import NPM, only
from test_sdks import (  # noqa: F401
    program,
    test_a_program_drafts_sends_lists_answers_and_waits,
    test_a_streamed_conversation_with_a_file_goes_through_a_relay,
)


@pytest.fixture
def install():
    def install(node):
        assert not shutil.which("hnode", path=node.env["PATH"])
        tools = {"PATH": f"{os.environ['HNODE_RELEASE_TOOLS']}:{node.env['PATH']}"}
        node.run("python3", "-m", "venv", "venv")
        node.run("venv/bin/pip", "install", "--no-index", only("*x86_64.whl"))
        (node.project / "package.json").write_text("{}")
        node.run("npm", "install", "--offline", *map(only, NPM), env=tools)
        return node.project / "venv/bin/python"

    return install
