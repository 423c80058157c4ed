"""The two binaries, and what it means for the new one's JSON to keep all of the old one's."""

import os
from collections.abc import Iterator

from harness import HNODE

OLD, NEW = os.environ["HNODE_OLD_BIN"], HNODE


def leaves(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    """Each scalar of a JSON value with its path. A list or an object is given by its type."""
    if isinstance(value, dict):
        yield path, dict
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}")
    elif isinstance(value, list):
        yield path, list
        for item in value:
            yield from leaves(item, f"{path}[]")
    else:
        yield path, value


def lost(old: object, new: object) -> set[tuple[str, object]]:
    """What `old` holds and `new` does not. Additions are free."""
    return set(leaves(old)) - set(leaves(new))
