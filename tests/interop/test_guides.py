"""Runs the first handoff and the guides, with the commands and the output that their pages show.

A `console` block holds commands, as `person$ command`, each followed by some of the lines that it
prints, in order. In those lines `…` stands for any text. A `<name>` stands for one word, which is
learnt where a line first shows it and filled in wherever the story uses it again. A command that
ends with `&` goes on running. Any other block is a file, which its first line names.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import HNODE, eventually

ROOT = Path(__file__).parents[2]
#: The later pages of a story go on where the earlier ones ended.
STORIES = {
    "two people": ["first-handoff.md", "guides/person.md", "guides/program.md"],
    "team": ["guides/team.md"],
    "operator": ["guides/operator.md"],
}
BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```$")
COMMAND = re.compile(r"(?m)^(\w+)\$ (.*)\n")
BLANK = re.compile(r"<[a-z][a-z -]*>")
QUESTION = r"(\[N\]o: |\[y/N\] )"


class Story:
    def __init__(self, nodes, folder):
        self.nodes, self.folder = nodes, folder
        self.people, self.jobs, self.blanks = {}, {}, {}
        (folder / "bin").mkdir()
        (folder / "bin/hnode").symlink_to(HNODE)
        self.origin = nodes("origin")
        (self.origin.project / "cart.py").write_text("def total(items): ...\n")
        self.origin.run("sh", "-c", "git add . && git commit -qm 'Add the cart'")

    def person(self, name):
        """Has hnode and its packages installed, a clone of the project, and a session in it."""
        if name not in self.people:
            node = self.people[name] = self.nodes(name)
            del node.env["HNODE_HOME"]
            node.env["PATH"] = f"{self.folder / 'bin'}:{node.env['PATH']}"
            node.env["PYTHONPATH"] = str(ROOT / "node/packages/python")
            node.env |= {"PAGER": "cat", "PYTHONDONTWRITEBYTECODE": "1"}
            shutil.copytree(ROOT / "node/packages/npm", node.home / "node_modules/hnode")
            node.run("git", "remote", "add", "-f", "origin", self.origin.project)
            node.run("git", "reset", "--hard", "origin/main")
            sessions = node.home / ".claude/projects" / re.sub(r"[\W_]", "-", str(node.project))
            sessions.mkdir(parents=True)
            session = (ROOT / "node/sessions/samples/claude/session.jsonl").read_text()
            name_of_file = re.search(r'"sessionId": ?"(.*?)"', session)[1] + ".jsonl"
            moved = session.replace("/srv/acme/shop", str(node.project))
            (sessions / name_of_file).write_text(moved)
        return self.people[name]

    def play(self, page):
        files, commands = {}, []
        for language, block in BLOCK.findall(page):
            if language != "console":
                files[re.match(r"(?:#|//) (\S+)\n", block)[1]] = block
                continue
            before, *steps = COMMAND.split(block)
            assert not before, "a block starts with a prompt"
            for name, command, shown in zip(steps[::3], steps[1::3], steps[2::3], strict=True):
                for file in files.keys() & command.split():
                    (self.person(name).project / file).write_text(files.pop(file))
                self.run(name, command, [line for line in shown.splitlines() if line])
                commands.append(command)
        assert not files, "no command runs these"
        prose = BLOCK.sub("", page)
        assert not re.search(r"(?m)```|~~~|^ {4}|^\t", prose), "a block of another form"
        for named in re.findall(r"`(hnode [^`]*)`", prose):
            assert any(named in command for command in commands), f"{named} is never run"

    def run(self, name, command, shown):
        node = self.person(name)
        command = BLANK.sub(lambda blank: self.blanks[blank[0]], command)
        print(f"{name}$ {command}")
        if command == "kill %1":
            self.jobs.pop(name).stop()
            printed = ""
        elif command.endswith(" &"):
            assert shown, "a job shows a line that tells when it is ready"
            assert name not in self.jobs, "`kill %1` knows one job for each person"
            job = self.jobs[name] = node.spawn("sh", "-c", f"exec {command[:-2]} >&2")
            eventually(
                lambda: job.process.poll() is not None or not self.lacks(job.log.read_text(), shown)
            )
            printed = job.log.read_text()
        else:
            agrees = any(re.search(QUESTION + "y$", line) for line in shown)
            fails = any(line.startswith("Error: ") for line in shown)
            # `script` gives the command a terminal. The answer is typed ahead, and so shows first.
            argv = ["script", "--quiet", "--return", "--command", command, "/dev/null"]
            printed = node.run(*argv, stdin="y\n" * agrees, status=int(fails)).stdout
            printed = re.sub(QUESTION, r"\1y\n", printed)
        assert not (line := self.lacks(printed, shown)), f"{line!r} is not in:\n{printed}"

    def lacks(self, printed, shown):
        """Returns the first line of `shown` that was not printed, and learns the others' blanks."""
        lines = iter(re.findall(r"(.*)\n", printed))
        for line in shown:
            line = BLANK.sub(lambda blank: self.blanks.get(blank[0], blank[0]), line)
            pieces = [re.escape(piece).replace("…", ".*") for piece in BLANK.split(line)]
            found = next(
                filter(None, map(re.compile(r"(\S+)".join(pieces)).fullmatch, lines)), None
            )
            if not found:
                return line
            self.blanks.update(zip(BLANK.findall(line), found.groups(), strict=True))
        return None


@pytest.fixture
def story(nodes, tmp_path):
    # The suite has its own mounts, so nothing else sees this name.
    (tmp_path / "hosts").write_text("127.0.0.1 localhost relay.example.com\n")
    subprocess.run(["mount", "--bind", tmp_path / "hosts", "/etc/hosts"], check=True)
    yield Story(nodes, tmp_path)
    subprocess.run(["umount", "/etc/hosts"], check=True)


@pytest.mark.parametrize("pages", STORIES.values(), ids=STORIES)
def test_each_command_runs_and_prints_what_its_page_shows(story, pages):
    for page in pages:
        story.play((ROOT / "docs" / page).read_text())


def test_every_guide_is_in_a_story():
    told = {ROOT / "docs" / page for pages in STORIES.values() for page in pages}
    assert set(ROOT.glob("docs/guides/**/*.md")) <= told


@pytest.mark.parametrize(
    "page",
    [
        "```console\nlead$ echo one\ntwo\n```",
        "```console\nlead$ printf 'one\\ntwo\\n'\ntwo\none\n```",
        "```console\nlead$ false\n```",
        "```console\n$ true\n```",
        "```sh\n# unused.sh\ntrue\n```",
        "- In a list:\n  ```console\n  lead$ true\n  ```",
        "Then run `hnode inbox`.",
    ],
)
def test_a_page_fails_if_it_shows_other_output_or_a_command_that_is_not_run(story, page):
    with pytest.raises(AssertionError):
        story.play(page)
