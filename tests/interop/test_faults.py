"""The short fault runs. `long_faults.py` has the long ones."""

import pytest

from fault_history import History
from faults import Plan, survive
from harness import Nodes

HANDOFF = ["offered", "accepted", "arrived", "delivered", "committed by then"]
SOUND = [(kind, "t") for kind in HANDOFF]
SOUND += [("acknowledged", "h"), ("held", "h"), ("contested", "o"), ("won by one", "o")]


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_every_handoff_arrives_once_through_faults(nodes: Nodes, store: str) -> None:
    plan = Plan(seed=1, handoffs=200, kills=14, offer_every=40, cluster=store == "postgres")
    survive(nodes, plan)


def broken(*looks):
    history = History()
    for events in looks:
        for event in events:
            history.note(*event)
        history.forget_finished()
    return history.broken()


def test_the_checker_sees_each_broken_promise() -> None:
    assert broken(SOUND) == broken(*([event] for event in SOUND)) == []
    unsent = "t arrived and was never sent, or long after it first did"
    for missing, fault in [
        ("arrived", "t was accepted and never arrived"),
        ("delivered", "t never got its receipt"),
        ("committed by then", "t was called delivered too early"),
        ("offered", unsent),
        ("held", "h was acknowledged by the relay and lost"),
        ("won by one", "o did not go to exactly one of its takers"),
    ]:
        assert broken(event for event in SOUND if event[0] != missing) == [fault]
    assert broken([*SOUND, ("arrived", "t")]) == ["t arrived more than once"]
    assert broken(SOUND, [("arrived", "t")]) == [unsent]
