"""A power cut at every sync of the story. It runs only when it is named.

tests/release/run power
"""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest

from harness import Nodes
from power import Disk, Tree
from power_story import Story


@pytest.mark.parametrize("remains", [Disk.synced, Disk.hollow])
def test_every_sync(nodes: Nodes, tmp_path: Path, remains: Callable[[Disk], Tree]) -> None:
    with closing(Story(nodes, tmp_path, remains)) as story:
        for name, step in story.steps.items():
            for machine, sync in [*story.points(name), *((it, None) for it in step.at)]:
                story.cut(name, machine, sync)
            print(f"{name}: {story.cuts.total()} cuts so far", flush=True)
    print(dict(story.cuts))
    assert story.cuts.total() >= 300
