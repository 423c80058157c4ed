"""Plays the files in `scenario/`, in order, with one binary. Each line is one of:

WHO STATUS COMMAND   runs a shell command in that person's project, and requires its exit status
WHO OLD>NEW COMMAND  the same, where a wrong result was corrected; its fields are not compared
WHO & COMMAND        starts a server, and waits until it is ready
WHO stop             stops that person's server
WHO tool NAME JSON   calls an MCP tool that must succeed; `refused` is for one that must not
WHO page             visits every page of `hnode ui`
NAME = PATTERN       sets $NAME to what the pattern's group matches in the last output
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template

from faces import crawl, mcp
from harness import Node, Nodes, Server
from releases import OLD, leaves

HERE = Path(__file__).resolve().parent
#: A state, a role or an error's code. Text, ids and paths differ from run to run.
WORD = re.compile(r"(?![a-f]+$)[a-z_]+")


@dataclass
class Step:
    """A line of the scenario, what it printed, and what a program could rely on in that."""

    line: str
    output: str
    facts: set[str]


def shape(output: str) -> set[str]:
    """Each field of a line of JSON with its type, or with its value if that is a flag or a word."""
    facts = set()
    for path, value in leaves(json.loads(output)) if output.startswith("{") else ():
        plain = isinstance(value, bool | type) or (isinstance(value, str) and WORD.fullmatch(value))
        facts.add(f"{path}: {value if plain else type(value)}")
    return facts


class Player:
    """`flags` go with each `hnode` but a server, which always gets `--json`."""

    def __init__(self, nodes: Nodes, binary: str, flags: str = "--json") -> None:
        self._nodes, self._binary, self._flags = nodes, binary, flags
        self.people: dict[str, Node] = {}
        self._servers: dict[str, Server] = {}
        self._variables = {"repository": str(HERE.parents[1])}

    def play(self) -> Iterator[Step]:
        output = ""
        for file in sorted(HERE.glob("scenario/*.txt")):
            for line in file.read_text().replace("\\\n", "").splitlines():
                if not line or line.startswith("#"):
                    continue
                name, verb, rest = [*line.split(maxsplit=2), ""][:3]
                if verb == "=":
                    found = re.search(rest, output)
                    assert found, f"{line}: {output}"
                    self._variables[name] = found[1]
                    continue
                output, facts = self._step(name, verb, rest)
                yield Step(f"{file.name}: {line}", output, facts)

    def _step(self, name: str, verb: str, rest: str) -> tuple[str, set[str]]:
        if name not in self.people:
            self.people[name] = self._nodes(name, binary=self._binary)
        node = self.people[name]
        node.env |= {"binary": self._binary, **self._variables}
        match verb:
            case "&":
                script = f'hnode() {{ exec "$binary" --json "$@"; }}; {rest}'
                self._servers[name] = node.spawn("bash", "-c", script)
                output = json.dumps(self._servers[name].ready)
                return output, shape(output)
            case "stop":
                self._servers.pop(name).stop()
                return "", set()
            case "page":
                routes, pages = crawl(node)
                return pages, routes
            case "tool" | "refused":
                tool, given = Template(rest).substitute(self._variables).split(maxsplit=1)
                result = mcp(node, "tools/call", {"name": tool, "arguments": json.loads(given)})
                assert result.get("isError", "error" in result) == (verb == "refused"), result
                texts = [part["text"] for part in result.get("content", [])]
                facts = shape(json.dumps(result)).union(*map(shape, texts))
                return "\n".join(texts) or json.dumps(result), facts
        script = f'set -o pipefail; hnode() {{ "$binary" {self._flags} "$@"; }}; {rest}'
        old, corrected, new = verb.partition(">")
        status = new if corrected and self._binary != OLD else old
        done = node.run("bash", "-c", script, status=int(status))
        return done.stdout + done.stderr, set() if corrected else shape(done.stdout)
