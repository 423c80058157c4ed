"""The driver of the interactive clients."""

from contextlib import suppress
from pathlib import Path

from screen import interactive


def processes(node):
    """Those that have this person's home folder."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"HOME={node.home}".encode() in path.read_bytes().split(b"\0"):
                found.append(path.parent.name)
    return found


def test_a_client_answers_on_the_screen_and_leaves_no_process(nodes, model, client):
    person = nodes("person")
    model.on("Say something", "Here is something.")
    with interactive(person, client, size=(120, 40)) as screen:
        screen.say("Say something")
        screen.wait_for("Here is something.")
        assert len(screen.lines) == 40
        assert processes(person)
    assert processes(person) == []
