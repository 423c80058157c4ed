"""All that the old binary offers a program, the new one offers too."""

import re

from faces import helps, mcp
from player import Player
from releases import NEW, OLD, lost


def command_line(node):
    """Each command, and what it takes: flags with or without a value, and arguments in order."""
    offered, required = set(), set()
    for command, text in helps(node):
        offered.add((command,))
        for short, flag, value, about in re.findall(r"^ +(-\w, )?(--\S+)( <)?(.*)", text, re.M):
            notes = re.findall(r"\[(?:env: \w+|default: \S+\])", about)
            offered |= {
                (command, flag, each) for each in (bool(value), short, *notes) if each != ""
            }
        usage = re.search(r"Usage: (.*)", text)[1]
        offered |= {(command, place) for place, _ in enumerate(re.findall(r"<.*?>|\[.*?\]", usage))}
        bare = re.sub(r"\[.*?\]|<COMMAND>", "", usage)
        required |= {(command, place) for place in range(bare.count("<"))}
    return offered, required


def test_every_command_and_flag_is_still_there(nodes):
    old, old_required = command_line(nodes("old", binary=OLD))
    new, new_required = command_line(nodes("new", binary=NEW))
    assert (("trust", "exec"), "--cd", True) in old, "the walk reaches nested commands"
    assert old - new == set()
    assert {each for each in new_required if each[:1] in old} <= old_required


def tools(node):
    return {tool["name"]: tool for tool in mcp(node, "tools/list", {})["tools"]}


def test_every_mcp_tool_takes_what_it_took(nodes):
    old, new = tools(nodes("old", binary=OLD)), tools(nodes("new", binary=NEW))
    assert old
    for name, tool in old.items():
        gone = {leaf for leaf in lost(tool, new[name]) if ".required" not in leaf[0]}
        assert {leaf for leaf in gone if not leaf[0].endswith(".description")} == set(), name
        assert not [leaf for leaf in lost(new[name], tool) if leaf[0].endswith(".required[]")], name


def test_the_scenario_gives_every_status_code_and_field_that_it_gave(nodes):
    old = list(Player(nodes.under("old"), OLD).play())
    new = list(Player(nodes.under("new"), NEW).play())
    gone = [(was.line, was.facts - now.facts) for was, now in zip(old, new, strict=True)]
    gone = [f"{line}: {facts}" for line, facts in gone if facts]
    assert not gone, "\n".join(gone)

    # The scenario leaves out no command and no tool.
    reader, script = nodes("reader", binary=OLD), "\n".join(step.line for step in old)
    used = [f"hnode {' '.join(command)}" for command, _ in helps(reader) if command != ("mcp",)]
    used += [f" tool {name} " for name in tools(reader)]
    assert [each for each in used if each not in script] == []
