"""The short form of the power cuts. `long_power.py` cuts at every sync."""

from contextlib import closing

import pytest

from power import Disk
from power_story import Lost, Story


def test_a_power_cut_loses_nothing_that_was_acknowledged(nodes, tmp_path):
    with closing(Story(nodes, tmp_path, Disk.synced)) as story:
        for step in story.steps.values():
            if not step.is_slow:
                for machine in step.at:
                    story.cut(step.name, machine, None)
        for step, remains in ("send", Disk.hollow), ("take in", Disk.synced):
            story.remains = remains
            for machine, sync in story.points(step)[3::6]:
                story.cut(step, machine, sync)

        # Each kind of sync is needed, and the test can tell.
        for step, machine, skipped, remains in [
            ("relay starts", story.relay, "/$", Disk.synced),
            ("alice", story.alice, "/keys/.", Disk.synced),
            ("trust", story.bob, r"\.db$", Disk.hollow),
            ("draft", story.alice, "/drafts/$", Disk.synced),
            ("send", story.relay, "-wal$", Disk.synced),
            ("take in", story.bob, "/(tmp|blobs)/.", Disk.synced),
            ("take in", story.bob, "/blobs/$", Disk.synced),
            ("direct", story.bob, "-wal$", Disk.synced),
        ]:
            print(f"without the syncs of {skipped} in {step!r}")
            story.remains = remains
            with pytest.raises(Lost, match=f"^{step}"):
                story.cut(step, machine, None, skipped)
