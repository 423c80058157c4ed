"""The README's commands, as they are written, and what the manual points at."""

import re
import shlex
import subprocess
from pathlib import Path

from harness import HNODE
from terminal import on_terminal

ROOT = Path(__file__).parents[2]


def commands(block):
    code = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[block]
    return [line for line in re.sub(r" *#.*", "", code).splitlines() if line]


def test_the_checks_run_the_commands_that_build_install_and_test():
    scripts = [(ROOT / script).read_text() for script in (".ci/run", "tests/release/run")]
    steps = [line.strip() for line in "".join(scripts).splitlines()]
    assert [line for line in commands(0) if f"step {line}" not in steps] == []


def test_two_people_go_from_nothing_to_a_delivered_handoff(nodes, model, tmp_path, request):
    # The suite has its own mounts, so nothing else sees this name.
    (tmp_path / "hosts").write_text("127.0.0.1 localhost relay.example.com\n")
    subprocess.run(["mount", "--bind", tmp_path / "hosts", "/etc/hosts"], check=True)
    request.addfinalizer(lambda: subprocess.run(["umount", "/etc/hosts"], check=True))
    operator, sender, recipient = nodes("operator"), nodes("sender"), nodes("recipient")
    serve, use, trust, send, inbox, open_it = commands(1)
    blanks = {}

    def run(node, line, typed=""):
        program, *args = shlex.split(re.sub("<.*?>", lambda blank: blanks[blank[0]], line))
        assert program == "hnode"
        return on_terminal(node, *args, typed=typed)

    for node in (operator, sender, recipient):
        del node.env["HNODE_HOME"]
    printed = operator.spawn(HNODE, *shlex.split(serve)[1:]).process.stdout
    joins = (re.search(r"hnode-join-\w+", line) for line in printed)
    blanks["<join string>"] = next(filter(None, joins))[0]
    for name, node in ("sender", sender), ("recipient", recipient):
        blanks[f"<{name}'s reach>"] = re.search(r"Reach: +(\S+)", run(node, use))[1]
    run(recipient, trust)
    sender.ask("claude", "Add discount codes. We decided on one code an order.")
    assert "one code an order" in run(sender, send, typed="y\n")
    blanks["<id>"] = re.search(r"(\w+)\* offered.*Finish the discount", run(recipient, inbox))[1]
    assert "--resume" in run(recipient, open_it)
    assert "in_progress" in run(sender, "hnode status <id>")


def test_every_link_leads_somewhere_and_every_test_that_is_named_exists():
    sources = [*ROOT.glob("[!t]*/**/*.rs"), *ROOT.glob("tests/**/*.rs"), *ROOT.glob("tests/*/*.py")]
    defined = set(re.findall(r"(?:fn|def) (\w+)", "".join(map(Path.read_text, sources))))
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        text = page.read_text()
        assert set(re.findall(r"`((?:[a-z0-9]+_){4,}[a-z0-9]+)`", text)) <= defined, page
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in [title.lower().replace(" ", "-") for title in titles], page
