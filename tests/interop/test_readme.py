"""The README's commands and its brief, and what the manual points at."""

import re
from pathlib import Path

from harness import HNODE

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


def test_the_checks_run_the_commands_that_build_install_and_test():
    scripts = [(ROOT / script).read_text() for script in (".ci/run", "tests/release/run")]
    steps = [line.strip() for line in "".join(scripts).splitlines()]
    [block] = re.findall(r"(?s)```sh\n(.*?)```", README)
    commands = re.sub(r" *#.*", "", block).splitlines()
    assert [line for line in commands if f"step {line}" not in steps] == []


def test_the_brief_is_part_of_the_one_that_the_demo_drafts(nodes):
    [brief] = re.findall(r"(?s)```markdown\n(.*?)```", README)
    printed = iter(nodes("reader").run(HNODE, "demo").stdout.splitlines())
    assert [line for line in brief.splitlines() if line and line not in printed] == []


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
