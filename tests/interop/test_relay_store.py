"""The relay crate's own tests, on PostgreSQL in place of SQLite."""

import os
import re
from pathlib import Path

from harness import Nodes
from servers import Postgres


def test_postgres_passes_the_conformance_suite_and_the_cluster_tests(nodes: Nodes) -> None:
    built = Path(__file__).parents[2].glob("target/*/deps/hnode_relay-*")
    suites = [path for path in built if not path.suffix and os.access(path, os.X_OK)]
    assert suites, "run `cargo test --workspace --no-run` first"
    operator = nodes("operator")
    database = Postgres(operator)
    ran = operator.run(
        max(suites, key=lambda path: path.stat().st_mtime),
        *("tests::conformance", "tests::limits", "tests::cluster", "tests::operating"),
        *("tests::migrations", "tests::vouchers", "--include-ignored"),
        env={"HNODE_TEST_POSTGRES": database.url},
    )
    for module in "cluster", "migrations", "vouchers":
        assert re.search(rf"tests::{module}::\w+ ... ok", ran.stdout)
    conformance = len(re.findall(r"tests::conformance::\w+ ... ok", ran.stdout))
    stores = int(database.sql("SELECT count(*) FROM pg_tables WHERE tablename = 'envelopes'"))
    assert stores > conformance > 10
