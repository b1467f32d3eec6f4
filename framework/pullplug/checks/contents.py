"""Checks of a table that was read back, other than the comparison of its rows."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pullplug.checks.checker import new_finding
from pullplug.checks.context import CheckContext
from pullplug.checks.operations import Operations
from pullplug.history.events import Contents, Hazard, Table
from pullplug.results.causes import Symptom
from pullplug.results.model import Finding, Kind
from pullplug.text import counted


def check_integrity(
    copies: Iterable[tuple[str, Contents]], now: float, context: CheckContext
) -> Iterator[Finding]:
    """Check each node's copy of a table for corruption."""
    for node, contents in copies:
        for finding in _corruption(contents, node):
            causes = (*context.causes(now), *contents.causes)
            finding = replace(finding, causes=causes, evidence=contents.evidence)
            yield context.blame(finding, Hazard.CORRUPTION)


def _corruption(contents: Contents, node: str) -> Iterator[Finding]:
    name = contents.table
    if contents.error:
        message = f"Table {name} cannot be read: {contents.error}"
        yield new_finding(Kind.CORRUPTION, Symptom.UNREADABLE, node, message, contents.damage)
        return
    if contents.damage:
        message = f"The server's own check of {name} failed: {contents.damage[0]}"
        yield new_finding(Kind.CORRUPTION, Symptom.INTEGRITY_CHECK, node, message, contents.damage)
    in_table = [(row.key, row.tag) for row in contents.rows]
    if sorted(in_table) != sorted(contents.index):
        rows, entries = Counter(in_table), Counter(contents.index)
        details = [f"row {key} (tag {tag}) is not in the index" for key, tag in rows - entries]
        details += [f"the index has an extra row {key} (tag {tag})" for key, tag in entries - rows]
        message = (
            f"The secondary index of {name} disagrees with the table in "
            f"{counted(len(details), 'place')}."
        )
        yield new_finding(Kind.CORRUPTION, Symptom.INDEX, node, message, details, len(details))


class CounterModel:
    """Each counter must equal its first value plus the deltas of the rows that are there."""

    def __init__(self, ops: Operations, table: Table) -> None:
        self._ops = ops
        self._table = table
        self._reported: dict[int, int | None] = {}

    def errors(self, contents: Contents) -> dict[int, int | None]:
        """How far off each wrong counter is; None for one that is missing or should be."""
        expected = dict(self._table.counters)
        if expected:
            for row in contents.rows:
                for counter, delta in self._ops.deltas.get(row.op, {}).items():
                    expected[counter] = expected.get(counter, 0) + delta
        found = contents.counters
        return {
            key: found[key] - expected[key] if key in found and key in expected else None
            for key in sorted(expected.keys() | found.keys())
            if found.get(key) != expected.get(key)
        }

    def check(self, contents: Contents, node: str) -> Iterator[Finding]:
        details = [
            f"counter {key} is missing or extra"
            if by is None
            else f"counter {key} is off by {by:+}"
            for key, by in self.errors(contents).items()
            if self._reported.get(key, 0) != by
        ]
        if details:
            message = (
                f"The transactions that survived in {contents.table} do not add up to "
                f"{counted(len(details), 'counter')} that they updated: {details[0]}."
            )
            yield new_finding(self._table.mismatch, Symptom.COUNTERS, node, message, details)

    def settle(self, contents: Contents) -> None:
        self._reported = self.errors(contents)
