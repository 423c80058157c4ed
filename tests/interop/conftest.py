"""The fixtures: `model`, `nodes`, `relay`, `alice`, `bob` and `client`."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import CLIENTS, Node, Nodes, Relay
from scripted_model import Model

pytest_plugins = ["browsers"]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "first: starts something that takes long")
    config.addinivalue_line("markers", "last: waits for it to end")
    config.addinivalue_line("markers", "optimised: needs a release build; see tests/release/run")
    if "HNODE_INTEROP_ISOLATED" not in os.environ:
        raise pytest.UsageError("these tests must not reach a network: use tests/interop/run")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    def place(item: pytest.Item) -> int:
        return bool(item.get_closest_marker("last")) - bool(item.get_closest_marker("first"))

    items.sort(key=place)


@pytest.fixture
def model() -> Iterator[Model]:
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def nodes(tmp_path: Path, model: Model) -> Iterator[Nodes]:
    with ExitStack() as cleanup:
        yield Nodes(tmp_path, model, cleanup)


@pytest.fixture
def relay(nodes: Nodes) -> Relay:
    return Relay(nodes("operator"))


@pytest.fixture
def alice(nodes: Nodes, relay: Relay) -> Node:
    """Has a mailbox at `relay`."""
    return nodes("alice", relay)


@pytest.fixture
def bob(nodes: Nodes, relay: Relay, alice: Node) -> Node:
    """Has a mailbox at `relay`, and is a contact of `alice` as she is of him."""
    bob = nodes("bob", relay)
    bob.trust(alice)
    alice.trust(bob)
    return bob


@pytest.fixture(params=CLIENTS)
def client(request: pytest.FixtureRequest) -> str:
    """Runs a test once with Claude Code and once with Codex."""
    return str(request.param)
