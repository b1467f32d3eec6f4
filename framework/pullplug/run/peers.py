"""Reduces the readings of a cluster's nodes to what they must all hold alike."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace

from pullplug.engines.contents import ObjectKind, StoredObject
from pullplug.engines.sql.filters import Filters
from pullplug.engines.sql.peer_definitions import (
    NODE_LOCAL_PARTS,
    for_peers,
    has_local_rows,
    has_shared_value,
)
from pullplug.nodes.node import Node
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.model import Amount, LeftOut

_NAMED_ROWS = 50_000
_LINE_CHARACTERS = 300
_OF_ONE_NODE = (ObjectKind.SETTING, ObjectKind.PREPARED_XA, ObjectKind.EXTENSION)


class Peers:
    """What one node's reading leaves out is left out on all: only a source runs an event, say."""

    def __init__(self, readings: Mapping[str, Snapshot]) -> None:
        self._readings = readings
        self._ignored = {label for each in readings.values() for label in each.ignored}
        self._without_rows: set[str] = set()
        self.left_out = [item for each in readings.values() for item in each.left_out]
        for reading in readings.values():
            for item in reading.objects.values():
                self._sort_out(item, reading)

    def lines(self, node: str) -> dict[str, list[str]]:
        """For each object, lines that are the same on two nodes exactly if the object is."""
        reading = self._readings[node]
        return {
            label: [*self._definition(label, item), *self._rows(label, reading)]
            for label, item in reading.objects.items()
            if label not in self._ignored
        }

    def amount(self, node: str) -> Amount:
        reading = self._readings[node]
        own = {k for k, item in reading.objects.items() if not item.built_in} - self._ignored
        rows = sum(len(reading.rows.get(label, ())) for label in own - self._without_rows)
        return Amount(rows, len(own))

    def _sort_out(self, item: StoredObject, reading: Snapshot) -> None:
        label = item.label
        if item.kind in _OF_ONE_NODE:
            self._ignored.add(label)
            self.left_out.append(LeftOut(f"{label} between nodes", "each node has its own"))
        elif item.kind in NODE_LOCAL_PARTS and not has_shared_value(item):
            part, reason = NODE_LOCAL_PARTS[item.kind]
            self.left_out.append(LeftOut(f"the {part} of {label} between nodes", reason))
        elif has_local_rows(item):
            self._without_rows.add(label)
            reason = "each node stamps them with its own transaction ids"
            self.left_out.append(LeftOut(f"the rows of {label} between nodes", reason))
        elif item.rows_left_out and label not in reading.rows:
            self._without_rows.add(label)

    def _definition(self, label: str, item: StoredObject) -> list[str]:
        """Nothing where all agree, which keeps the history small."""
        texts = {_text(r.objects[label]) for r in self._readings.values() if label in r.objects}
        if len(texts) == 1:
            return []
        text = _text(item)
        if len({tuple(sorted(_brief_lines(each))) for each in texts}) == len(texts):
            return _brief_lines(text)
        # Some differ only in the order of their lines, or far into one.
        return [*_brief_lines(text), f"the text with checksum {zlib.crc32(text.encode()):08x}"]

    def _rows(self, label: str, reading: Snapshot) -> list[str]:
        if has_shared_value(item := reading.objects[label]):
            return [f"the next value {item.counter}"]
        if label in self._without_rows or label not in reading.rows:
            return []
        rows = reading.rows[label]
        copies = [each.rows[label] for each in self._readings.values() if label in each.rows]
        agree = all(copy.checksum == rows.checksum for copy in copies)
        if agree or max(map(len, copies)) > _NAMED_ROWS:
            return [f"{len(rows):,} rows with checksum {rows.checksum:x}"]
        return [f"row {row}" for row in reading.store.show(rows)]


def _text(item: StoredObject) -> str:
    return item.error or for_peers(item)


def _brief_lines(text: str) -> list[str]:
    return [f"the line {line.strip()[:_LINE_CHARACTERS]!r}" for line in text.splitlines()]


def as_any_node_must_have_it(reading: Snapshot) -> Snapshot:
    """A record of one node, without what each node has of its own."""
    shared = replace(reading, ignored=set(reading.ignored), left_out=list(reading.left_out))
    shared.used_values = {}
    for label, item in reading.objects.items():
        if item.built_in:
            shared.ignored.add(label)
        elif item.kind == ObjectKind.PREPARED_XA or has_shared_value(item):
            continue  # Replication carries both.
        elif item.kind in (*_OF_ONE_NODE, *NODE_LOCAL_PARTS) or has_local_rows(item):
            shared.leave_out(label, "it was recorded on another node, and each has its own")
    return shared


def without_filtered(
    followers: Iterable[Node], readings: Mapping[str, Snapshot]
) -> dict[str, Snapshot]:
    """A node is taken to have what its own filters keep from it. Its peers are still compared."""
    kept_out: dict[str, set[str]] = {name: set() for name in readings}
    items = [item for reading in readings.values() for item in reading.objects.values()]
    for node in followers:
        if node.name in readings:
            filters = Filters(node.setup.options)
            kept_out[node.name] = {item.label for item in items if filters.keep_out(item)}
    filled = dict(readings)
    for name, labels in kept_out.items():
        models = {
            label: next((n for n in readings if label not in kept_out[n]), next(iter(readings)))
            for label in sorted(labels)
        }
        for model in dict.fromkeys(models.values()):
            own = {label for label in labels if models[label] == model}
            filled[name] = filled[name].with_objects_of(readings[model], own)
        reason = f"a replication filter keeps it from {name}"
        filled[name].left_out += [LeftOut(label, reason) for label in models]
    return filled
