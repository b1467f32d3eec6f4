"""Which scenarios run on which servers."""

import zlib
from collections import defaultdict
from pathlib import Path

import pytest

from pullplug.engines.identity import FAMILY_NAMES, belongs
from pullplug.plugin import SERVER_PARAMETER
from pullplug.text import check_choice


def parameters(item: pytest.Item) -> dict[str, object]:
    callspec = getattr(item, "callspec", None)
    return dict(callspec.params) if callspec else {}


def server_label(item: pytest.Item) -> str | None:
    """None for a test that is no scenario."""
    label = parameters(item).get(SERVER_PARAMETER)
    return label if isinstance(label, str) else None


def applies(item: pytest.Item, family: str) -> bool:
    """Every dbms marker must agree, so one on a parameter narrows one on the function."""
    markers = list(item.iter_markers("dbms"))
    for name in (name for marker in markers for name in marker.args):
        check_choice(f"family (in {item.nodeid.partition('[')[0]})", str(name), FAMILY_NAMES)
    return all(any(belongs(family, name) for name in marker.args) for marker in markers)


def smoke_cases(items: list[pytest.Item]) -> list[pytest.Item]:
    """One case of each file's first scenario, always the same. Other tests all stay.

    A file that is marked every_server gets one for each server.
    """
    by_file: dict[tuple[Path, object], list[pytest.Item]] = defaultdict(list)
    for item in filter(server_label, items):
        by_file[item.path, item.get_closest_marker("every_server") and server_label(item)].append(
            item
        )
    chosen = set()
    for (path, _), cases in by_file.items():
        first = [c for c in cases if c.name.partition("[")[0] == cases[0].name.partition("[")[0]]
        chosen.add(first[zlib.crc32(path.name.encode()) % len(first)])
    return [item for item in items if item in chosen or not server_label(item)]
