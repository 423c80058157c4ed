"""`setup` under uvx, `pipx run` and npx, and what it wrote once their caches are cleared."""

import json
import os
import plistlib
import shutil
from pathlib import Path

import pytest

from harness import hnode_call
from test_packages import NPM, only


def runner(name, cache):
    """The words before hnode's own, and the variable that moves the runner's cache."""
    wheel, packages = only("*x86_64.whl"), [f"--package={only(it)}" for it in NPM]
    words, variable = {
        "uvx": (["uvx", "--offline", "--from", wheel], "UV_CACHE_DIR"),
        "pipx": (["pipx", "run", "--spec", wheel], "PIPX_HOME"),
        "npx": (["npx", "--offline", "--yes", *packages], "npm_config_cache"),
    }[name]
    return ["env", f"{variable}={cache}", *words, "hnode", "--json"]


@pytest.mark.parametrize("name", ["uvx", "pipx", "npx"])
def test_the_hooks_the_server_and_the_service_outlast_the_runners_folder(nodes, model, name):
    person = nodes("person")
    person.env["PATH"] = f"{os.environ['HNODE_RELEASE_TOOLS']}:{person.env['PATH']}"
    folder = person.home / "runner"
    hnode = runner(name, folder)
    person.run(*hnode, "setup")
    service = ["setup", "service", "--manager", "launchd", "--listen", "127.0.0.1:0"]
    unit = Path(json.loads(person.run(*hnode, *service).stdout)["path"])
    assert list(folder.rglob("hnode"))
    shutil.rmtree(folder)

    job = plistlib.loads(unit.read_bytes())
    assert person.spawn(*job["ProgramArguments"], "--json").ready["listen"]
    person.binary = job["ProgramArguments"][0]
    # A responder that called `hnode` under the runner can still call it. pipx puts nothing on PATH.
    found = shutil.which("hnode", path=job["EnvironmentVariables"]["PATH"])
    assert found == (None if name == "pipx" else person.binary)
    model.on("Note it", hnode_call("claude", "add_task", title="Feed the zebra"))
    person.ask("claude", "Note it", "--allowedTools", "mcp__hnode")
    assert [task["title"] for task in person.hnode("task", "list")["tasks"]] == ["Feed the zebra"]
    assert person.hnode("list")["handoffs"]
    person.hnode("doctor")
