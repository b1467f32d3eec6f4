"""Checks a list-append workload at each audit: what survived, and what its transactions read.

Clients take new lists after an audit, so the transactions between two audits stand by themselves.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pullplug.checks.checker import new_finding
from pullplug.checks.contents import check_integrity
from pullplug.checks.context import CheckContext
from pullplug.checks.list_isolation import check_isolation
from pullplug.history.events import Audit, Contents, Outcome, Restored, Table
from pullplug.isolation.transactions import APPEND, READ, Key, Transaction, final_reads
from pullplug.results.causes import Symptom
from pullplug.results.isolation import IsolationReport
from pullplug.results.model import Finding, Kind, LeftOut
from pullplug.text import MAX_DETAILS, counted

Append = tuple[Key, int]


class ListTablesChecker:
    reads = (Table, Restored, Audit)

    def __init__(self) -> None:
        self._tables: dict[str, _ListTable] = {}
        self._restored: dict[str, float] = {}

    def check(self, event: Table | Restored | Audit, context: CheckContext) -> Iterator[Finding]:
        if isinstance(event, Restored):
            self._restored[event.node] = event.since
        elif isinstance(event, Audit):
            for name, table in self._tables.items():
                following = (reading for reading in event.readings if not reading.stopped)
                copies = {r.node: c for r in following for c in r.tables if c.table == name}
                yield from table.audit(copies, self._restored, event.t, context)
            for reading in event.readings:
                self._restored.pop(reading.node, None)
        elif event.promise:
            self._tables[event.name] = _ListTable(event)
            context.isolation[event.name] = IsolationReport(event.name, event.promise)


class _ListTable:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._writers: dict[Append, int] = {}
        """The operation of every append that was sent."""
        self._held: dict[int, list[int]] = {}
        """The lists as of the last audit."""

    def audit(
        self,
        copies: dict[str, Contents],
        restored: Mapping[str, float],
        now: float,
        context: CheckContext,
    ) -> Iterator[Finding]:
        """Nodes that differ from the first are left to the check of divergence."""
        yield from check_integrity(copies.items(), now, context)
        readable: list[tuple[str, dict[Any, list[int]]]]
        readable = [(node, each.lists) for node, each in copies.items() if not each.error]
        if not readable:
            return
        ops, name, (node, lists) = context.ops, self._table.name, readable[0]
        pending, ops.unaudited[name] = ops.unaudited[name], []
        history = [ops.transactions.pop(op) for op in pending]
        self._writers |= {append: each.number for each in history for append in _appends(each)}
        before, present = _appends_in(self._held), _appends_in(lists)
        owed = {
            a for each in history if each.outcome is Outcome.ACKNOWLEDGED for a in _appends(each)
        }
        gone = (owed | before) - present
        yield from self._losses(gone, restored.get(node), node, now, context)
        yield from self._check_whole(history, present, node, context)
        used = {key for each in history for _, key, _ in each.steps}
        yield from self._check_unused(lists, used, node)
        self._held = lists

        harmed = {key for key, _ in gone}
        self._leave_out(harmed & used, "they lost acknowledged appends", context)
        taken_back = _settle_unknown(history, present)
        assert self._table.promise
        if self._table.promise.shows_unsynced or context.lossy_settings(node, *context.hazards()):
            reason = "the settings let a fault take back an append that had been read"
            self._leave_out(taken_back - harmed, reason, context)
            harmed |= taken_back
        if restored:
            harmed |= taken_back
        history += final_reads({key: lists.get(key, ()) for key in sorted(used, key=str)}, now)
        for each in history if harmed else ():
            each.steps = [step for step in each.steps if step[1] not in harmed]
        yield from check_isolation(self._table, history, node, context)

    def _losses(
        self, gone: set[Append], since: float | None, node: str, now: float, context: CheckContext
    ) -> Iterator[Finding]:
        """With `since`, the node was restored from a backup that began at that moment."""
        ops = context.ops
        writers = {self._writers[append]: append for append in gone if append in self._writers}
        if lost := sorted(op for op in writers if since is None or ops.ended[op] < since):
            ops.lost.update(lost)
            message = (
                f"{counted(len(lost), 'committed transaction')} on {self._table.name} "
                f"{'was' if len(lost) == 1 else 'were'} lost."
            )
            details = [
                f"T{op} appended {writers[op][1]} to list {writers[op][0]}, and ended at "
                f"{ops.ended[op]:.3f} s"
                for op in lost[:MAX_DETAILS]
            ]
            finding = new_finding(Kind.LOST_WRITE, Symptom.LISTS, node, message, details, len(lost))
            yield context.measure(finding, min(ops.ended[op] for op in lost), now)

    def _check_whole(
        self, history: Sequence[Transaction], present: set[Append], node: str, context: CheckContext
    ) -> Iterator[Finding]:
        phantoms, partial = [], []
        for each in history:
            appends = _appends(each)
            kept = [append for append in appends if append in present]
            if kept and each.outcome is Outcome.REFUSED:
                phantoms.append(f"{each.name}'s {kept[0][1]} is in list {kept[0][0]}")
            elif 0 < len(kept) < len(appends):
                partial.append(f"{each.name} has {len(kept)} of its {len(appends)} appends")
            context.ops.unknown_kept += bool(kept) and each.outcome is Outcome.UNKNOWN
        for kind, lines, problem in (
            (Kind.PHANTOM_WRITE, phantoms, "that did not commit"),
            (Kind.PARTIAL_TRANSACTION, partial, "in part"),
        ):
            if lines:
                amount = counted(len(lines), "transaction")
                message = f"Table {self._table.name} holds {amount} {problem}: {lines[0]}."
                yield new_finding(kind, Symptom.LISTS, node, message, lines, len(lines))

    def _check_unused(
        self, lists: dict[int, list[int]], used: set[Key], node: str
    ) -> Iterator[Finding]:
        """A list that nobody has written since the last audit can have lost elements, no more."""
        changed = []
        for key, elements in lists.items():
            earlier = self._held.get(key, [])
            if key not in used and elements != earlier:
                kept = set(elements)
                if elements != [element for element in earlier if element in kept]:
                    changed.append(f"list {key} was {earlier} and is {elements}")
        if changed:
            amount = counted(len(changed), "list")
            message = f"Table {self._table.name} has {amount} that changed unasked: {changed[0]}."
            yield new_finding(
                Kind.CHANGED_DATA, Symptom.LISTS, node, message, changed, len(changed)
            )

    def _leave_out(self, keys: set[Key], reason: str, context: CheckContext) -> None:
        if keys:
            what = f"the isolation of {counted(len(keys), 'list')} of {self._table.name}"
            context.left_out[LeftOut(what, reason)] = None


def _appends(transaction: Transaction) -> list[Append]:
    return [(key, element) for verb, key, element in transaction.steps if verb == APPEND]


def _appends_in(lists: dict[int, list[int]]) -> set[Append]:
    return {(key, element) for key, elements in lists.items() for element in elements}


def _settle_unknown(history: Sequence[Transaction], present: set[Append]) -> set[Key]:
    """Mark as refused what the audit shows was not applied. Returns the lists where it was read."""
    absent: dict[Key, set[int]] = {}
    for each in history:
        if each.outcome is Outcome.UNKNOWN and present.isdisjoint(_appends(each)):
            each.outcome = Outcome.REFUSED
            for key, element in _appends(each):
                absent.setdefault(key, set()).add(element)
    return {
        key
        for each in history
        for verb, key, elements in each.steps
        if verb == READ and elements and key in absent and not absent[key].isdisjoint(elements)
    }
