"""The units that `setup service` writes, read by other parsers than ours."""

import plistlib
import shlex
from pathlib import Path

from harness import Server

RESPONDER = """printf '%s <&> \\\\ ' "$HNODE_CALLER"; cat "$PWD/here" """


def test_the_command_of_each_unit_serves(nodes):
    node = nodes("a $b 100%")
    (node.project / "here").write_text("here")
    setup = ["setup", "service", "--listen", "127.0.0.1:0", "--respond-with", RESPONDER]
    plist = Path(node.hnode(*setup, "--manager", "launchd")["path"])
    job = plistlib.loads(plist.read_bytes())
    assert job["WorkingDirectory"] == str(node.project)
    assert job["EnvironmentVariables"] == {"PATH": node.env["PATH"]}

    unit = Path(node.hnode(*setup)["path"])
    assert unit == node.home / ".config/systemd/user/hnode.service"
    start = next(line for line in unit.read_text().splitlines() if line.startswith("ExecStart=:"))
    assert shlex.split(start[11:].replace("%%", "%")) == job["ProgramArguments"]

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
