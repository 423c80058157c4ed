"""The units that `setup service` writes, read by other parsers than ours."""

import os
import plistlib
import shlex
import signal
from pathlib import Path
from xml.etree import ElementTree

from harness import Server, eventually

RESPONDER = """printf '%s <&> \\\\ ' "$HNODE_CALLER"; cat "$PWD/here" """
PROXY = "http://me:p%40ss&$x@127.0.0.1:9"


def test_the_command_of_each_unit_serves(nodes):
    node = nodes("a $b 100%")
    (node.project / "here").write_text("here")
    node.env["HTTPS_PROXY"] = PROXY
    setup = ["setup", "service", "--listen", "127.0.0.1:0", "--respond-with", RESPONDER]
    plist = Path(node.hnode(*setup, "--manager", "launchd")["path"])
    job = plistlib.loads(plist.read_bytes())
    assert job["WorkingDirectory"] == str(node.project)
    assert job["EnvironmentVariables"] == {"PATH": node.env["PATH"], "HTTPS_PROXY": PROXY}

    unit = Path(node.hnode(*setup)["path"])
    assert unit == node.home / ".config/systemd/user/hnode.service"
    lines = unit.read_text().replace("%%", "%").splitlines()
    settings = dict(line.partition("=")[::2] for line in lines)
    assert shlex.split(settings["ExecStart"].removeprefix(":")) == job["ProgramArguments"]
    variables = dict(word.split("=", 1) for word in shlex.split(settings["Environment"]))
    assert variables == job["EnvironmentVariables"]
    assert [path.stat().st_mode & 0o077 for path in (unit, plist)] == [0, 0]

    server: Server = node.spawn("env", "-u", "HNODE_HOME", *job["ProgramArguments"], "--json")
    caller = nodes("caller")
    node.trust(caller)
    caller.hnode("contact", "it", node.address, "--direct", server.ready["listen"])
    assert caller.hnode("input", "it", "hello")["text"] == f"{caller.address} <&> \\ here"

    node.hnode("setup", "service", "--remove")
    assert not unit.exists()
    unit.write_text("[Service]\nExecStart=/bin/mine\n")
    for flags in ([], ["--remove"]):
        assert node.hnode("setup", "service", *flags, status=1)["error"]["code"] == "bad_settings"
    assert unit.read_text() == "[Service]\nExecStart=/bin/mine\n"


def test_the_task_for_windows_serves_restarts_and_ends_with_its_console(nodes):
    node, caller = nodes("a & b"), nodes("caller")
    node.trust(caller)
    listen = "127.0.16.1:7401"
    caller.hnode("contact", "it", node.address, "--direct", listen)
    responder = 'printf %s "$HTTPS_PROXY" > proxy; echo $PPID'
    flags = ["--manager", "schtasks", "--listen", listen, "--respond-with", responder]
    path = Path(node.hnode("setup", "service", *flags, env={"HTTPS_PROXY": PROXY})["path"])
    task = ElementTree.parse(path)
    assert task.findtext(".//{*}LogonTrigger/{*}UserId") == str(os.getuid())
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"
    assert "p%40ss" not in path.read_text("utf-16")
    headless, *argv = shlex.split(task.findtext(".//{*}Arguments"))
    assert headless == "--headless"

    def serving():
        """The id of the process that answers."""
        return int(caller.hnode("input", "it", "hello")["text"])

    def is_listening():
        return node.run("ss", "-Hltn", "src", listen).stdout

    console = node.spawn("sh", "-c", '"$@" >/dev/null & wait', "-", *argv)
    eventually(is_listening)
    first = serving()
    assert (node.project / "proxy").read_text() == PROXY
    os.kill(first, signal.SIGKILL)
    eventually(lambda: "started again" in (node.hnode_home / "serve.log").read_text())
    eventually(is_listening)
    assert serving() != first
    console.stop()
    eventually(lambda: not is_listening())

    node.hnode("setup", "service", "--manager", "schtasks", "--remove")
    assert not list(path.parent.iterdir())
