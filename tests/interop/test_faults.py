"""The short fault runs. `long_faults.py` has the long ones."""

import pytest

from faults import check, survive
from harness import Nodes


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_every_handoff_arrives_once_through_faults(nodes: Nodes, store: str) -> None:
    survive(nodes, seed=1, handoffs=160, kills=14, cluster=store == "postgres")


def test_the_checker_sees_each_broken_promise() -> None:
    task = ["offered", "accepted", "committed by then", "delivered", "arrived"]
    sound = [(kind, "t") for kind in task] + [("acknowledged", "h"), ("held", "h")]
    assert check(sound) == []
    for missing, fault in [
        ("arrived", "t was accepted and never arrived"),
        ("delivered", "t never got its receipt"),
        ("committed by then", "t was called delivered too early"),
        ("offered", "t arrived and was never sent"),
        ("held", "h was acknowledged by the relay and lost"),
    ]:
        assert check(event for event in sound if event[0] != missing) == [fault]
    assert check([*sound, ("arrived", "t")]) == ["t arrived more than once"]
