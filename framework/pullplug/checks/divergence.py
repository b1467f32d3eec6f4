"""Nodes that have caught up with each other hold the same, and no replica has GTIDs of its own."""

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import zip_longest

from msgspec.structs import replace

from pullplug.checks.checker import new_finding
from pullplug.checks.context import CheckContext
from pullplug.checks.operations import ACKNOWLEDGED
from pullplug.history.events import Audit, ErrantGtids, Hazard, Reading, Row
from pullplug.results.causes import Cause, Evidence, Symptom
from pullplug.results.model import FaultKind, Finding, Kind
from pullplug.text import counted, some

Holdings = Counter[tuple[str, Hashable]]
"""How often a node has each row, counter or line, by its table or object."""
_ITSELF = ""


class DivergenceChecker:
    """Holds each node against what most nodes have; on a tie, against the first."""

    reads = (Audit,)

    def __init__(self) -> None:
        self._reported: set[tuple[object, ...]] = set()

    def check(self, audit: Audit, context: CheckContext) -> Iterator[Finding]:
        """A node that has stopped, or an errant GTID, stays so, and is reported once."""
        findings = list(_differences(audit.readings, context)) if len(audit.readings) > 1 else []
        findings += [_errant(r.node, r.errant, context) for r in audit.readings if r.errant]
        for finding in findings:
            is_errant = finding.symptom == Symptom.ERRANT_GTIDS
            key = (finding.node, finding.stopped or finding.count, is_errant)
            if key not in self._reported:
                yield finding
            if finding.stopped or is_errant:
                self._reported.add(key)


def _differences(readings: list[Reading], context: CheckContext) -> Iterator[Finding]:
    unreadable = {c.table for reading in readings for c in reading.tables if c.error}
    held = [_holdings(reading, unreadable) for reading in readings]
    following = [n for n, reading in enumerate(readings) if not reading.stopped] or [0]
    usual = max(following, key=lambda n: sum(held[n] == held[other] for other in following))
    model = readings[usual].node
    for reading, own in zip(readings, held, strict=True):
        node = reading.node
        details = _details(node, own, held[usual])
        claims = [f"has stopped following its peers ({reading.stopped})"] if reading.stopped else []
        if details:
            claims.append(f"differs from {model} in {counted(len(details), 'place')}: {details[0]}")
        if claims:
            message = f"{node} {' and '.join(claims)}."
            finding = Finding(Kind.DIVERGENCE, message, node, "", some(details), len(details))
            differing = {table for table, _ in (own - held[usual]) + (held[usual] - own)}
            finding = replace(finding, objects=tuple(sorted(map(_full_name, differing))))
            has_crashed = any(fault.node == node for fault in context.faults)
            cause = Cause.REPEATED_DDL if reading.repeats_ddl and has_crashed else reading.cause
            if cause or reading.stopped:
                evidence = [
                    *_position_evidence(reading, readings[usual], own, held[usual], context)
                ]
                is_own = not differing.isdisjoint({*reading.others, *readings[usual].others})
                if is_own and reading.stopped and not reading.is_checked:
                    evidence.append(Evidence.OWN_OBJECTS_DIFFER)
                causes = (cause,) if cause else ()
                finding = replace(
                    finding, causes=causes, evidence=tuple(evidence), stopped=reading.stopped
                )
            yield _blamed(finding, [node, model], context)


def _errant(node: str, errant: ErrantGtids, context: CheckContext) -> Finding:
    message = (
        f"{node} has {counted(errant.count, 'GTID')} that its source {errant.source} lacks, which "
        f"can break a failover: {errant.examples[0]}."
    )
    finding = new_finding(Kind.DIVERGENCE, Symptom.ERRANT_GTIDS, node, message, [], errant.count)
    finding = replace(finding, details=errant.examples)
    if errant.only_memory_tables:
        return replace(finding, evidence=(Evidence.ONLY_MEMORY_TABLES,))
    if errant.only_recovered_ddl and any(fault.node == node for fault in context.faults):
        return replace(finding, evidence=(Evidence.LOGGED_BY_RECOVERY,))
    return _blamed(finding, [node, errant.source], context)


def _blamed(finding: Finding, nodes: list[str], context: CheckContext) -> Finding:
    """Of two nodes, either may have lost what the other has, if it crashed with lax settings."""
    crashed = {fault.node for fault in context.faults}
    for node in nodes:
        hazards = [Hazard.DIVERGENCE, *(context.hazards() if node in crashed else ())]
        if (blamed := context.blame(replace(finding, node=node), *hazards)).settings:
            return replace(blamed, node=finding.node)
    return finding


def _full_name(label: str) -> str:
    kind, _, name = label.rpartition(" ")
    return name if "." in name or kind == "database" else f"pullplug.{name}"


def _position_evidence(
    reading: Reading, model: Reading, own: Holdings, usual: Holdings, context: CheckContext
) -> Iterator[Evidence]:
    """Whether a wrong position accounts for how a replica differs.

    It makes a replica apply writes again, or stop and lack the rest. It cannot make up a row. Nor
    can it skip one, unless a power cut has taken the end of the relay log.
    """
    ops = context.ops
    repeats = own.keys() == usual.keys() and own > usual
    if reading.out_of_step or (repeats and not reading.stopped):
        yield Evidence.OUT_OF_STEP
    rows = {(c.table, row.key): row for c in reading.tables for row in c.rows}
    written = [
        row.op
        for row in rows.values()
        if 0 <= row.op < len(ops) and (ops.key[row.op], ops.digest[row.op]) == (row.key, row.digest)
    ]
    if len(written) < len(rows):
        yield Evidence.ROWS_NOBODY_WROTE
    if any(f.kind == FaultKind.POWER_CUT and f.node == reading.node for f in context.faults):
        return
    newest = max((ops.began[op] for op in written), default=0.0)
    inserts = (
        ops.lineage(row.op)[-1]
        for contents in model.tables
        for row in contents.rows
        if (contents.table, row.key) not in rows and 0 <= row.op < len(ops)
    )
    if any(ops.outcome[op] == ACKNOWLEDGED and ops.ended[op] < newest for op in inserts):
        yield Evidence.LATER_WRITES_KEPT


def _holdings(reading: Reading, skip: set[str]) -> Holdings:
    held: Holdings = Counter()
    for contents in reading.tables:
        if contents.table not in skip:
            held.update((contents.table, row) for row in contents.rows)
            held.update(
                (contents.table, f"counter {k} at {v}") for k, v in contents.counters.items()
            )
            held.update((contents.table, f"list {k} as {v}") for k, v in contents.lists.items())
    for table, rows in reading.others.items():
        held.update((table, row) for row in (_ITSELF, *rows))
    return held


def _details(node: str, own: Holdings, usual: Holdings) -> list[str]:
    """Objects take turns, so that the first few lines name as many of them as they can."""
    by_table: dict[str, list[str]] = {}
    for claim, surplus in ((f"only {node} has", own - usual), (f"{node} lacks", usual - own)):
        lines = sorted(
            (table, f"{claim} {_name(table, item)}")
            for table, item in surplus
            if item == _ITSELF or (table, _ITSELF) not in surplus
        )
        for table, line in lines:
            by_table.setdefault(table, []).append(line)
    return [line for turn in zip_longest(*by_table.values()) for line in turn if line]


def _name(table: str, item: Hashable) -> str:
    if item == _ITSELF:
        return table
    text = f"row {item.key} as op {item.op} wrote it" if isinstance(item, Row) else item
    return f"{text} in {table}"
