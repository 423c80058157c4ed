"""The long fault runs, which run only when they are named. They need root, for a loop device.

    HNODE_FAULT_HANDOFFS=1000000 tests/release/run faults

Each 100,000 handoffs take about 0.8 GB of disk in the temporary folder.
"""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from faults import Plan, ext4_disk, survive
from harness import Nodes

HANDOFFS = int(os.environ.get("HNODE_FAULT_HANDOFFS") or 20_000)


@pytest.fixture
def plan(tmp_path: Path) -> Plan:
    kind = subprocess.check_output(["stat", "-fc", "%T", tmp_path], text=True)
    assert kind != "tmpfs\n", "the nodes would be in memory: set TMPDIR to a folder on a disk"
    old = os.environ["HNODE_OLD_BIN"]
    assert old, "set HNODE_OLD_BIN to the first release's program"
    kills = max(min(120, HANDOFFS // 150), HANDOFFS // 1000)
    return Plan(seed=2, handoffs=HANDOFFS, kills=kills, offer_every=2, old=old, disk=ext4_disk)


def test_sqlite(nodes: Nodes, plan: Plan) -> None:
    survive(nodes, plan)


def test_postgres(nodes: Nodes, plan: Plan) -> None:
    survive(nodes, replace(plan, seed=3, cluster=True))
