"""The long fault runs, which take minutes and run only when they are named.

cargo build --release --workspace --bins --examples
HNODE_BIN=target/release/hnode tests/interop/run long_faults.py -rP
"""

from faults import survive
from harness import Nodes


def test_sqlite(nodes: Nodes) -> None:
    survive(nodes, seed=2, handoffs=20_000, kills=120, cluster=False)


def test_postgres(nodes: Nodes) -> None:
    survive(nodes, seed=3, handoffs=20_000, kills=120, cluster=True)
