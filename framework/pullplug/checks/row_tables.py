"""Checks the row workloads' tables, and the binlog, against all that the clients were told."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from pullplug.checks.binlog import BinlogModel
from pullplug.checks.checker import new_finding
from pullplug.checks.contents import CounterModel, check_integrity
from pullplug.checks.context import CheckContext, blame_engine
from pullplug.checks.operations import ACKNOWLEDGED, UNKNOWN
from pullplug.checks.restore import RestorePoint, newest_write
from pullplug.checks.rows import Differences, RowModel
from pullplug.history.events import Audit, Contents, Hazard, Reading, Restored, Table
from pullplug.results.causes import Cause, Symptom
from pullplug.results.model import FaultKind, Finding, Kind, LeftOut
from pullplug.text import MAX_DETAILS, counted


@dataclass(frozen=True)
class _Table:
    number: int
    rows: RowModel
    counters: CounterModel
    unsafe_engine: str
    diverged_nodes: set[str] = field(default_factory=set)
    """The nodes whose copy differs from the first node's, which the model goes on from."""


class RowTablesChecker:
    reads = (Table, Restored, Audit)

    def __init__(self) -> None:
        self._tables: dict[int, _Table] = {}
        self._by_name: dict[str, _Table] = {}
        self._binlogs: dict[str, BinlogModel] = {}
        self._restored: dict[str, float] = {}

    def check(self, event: Table | Restored | Audit, context: CheckContext) -> Iterator[Finding]:
        ops = context.ops
        if isinstance(event, Audit):
            yield from self._audit(event, context)
        elif isinstance(event, Restored):
            self._restored[event.node] = event.since
            self._binlogs[event.node] = BinlogModel(ops, event.node, first_op=len(ops))
        elif event.kind == "rows":
            table = _Table(
                len(ops.tables),
                RowModel(ops, len(ops.tables)),
                CounterModel(ops, event),
                event.unsafe_engine,
            )
            self._tables[table.number] = self._by_name[event.name] = table

    def _audit(self, audit: Audit, context: CheckContext) -> Iterator[Finding]:
        touched: set[int] = set()
        readable: set[int] = set()
        read = (c.table for reading in audit.readings for c in reading.tables)
        names = dict.fromkeys(name for name in read if name in self._by_name)
        following = [reading for reading in audit.readings if not reading.stopped]
        cuts = {
            reading.node: RestorePoint(context.ops, self._restored.pop(reading.node), reading)
            for reading in following
            if reading.node in self._restored
        }
        for reading in following:
            if (newest := newest_write(context.ops, reading)) is not None:
                kept = context.kept_until.get(reading.node, 0.0)
                context.kept_until[reading.node] = max(kept, context.ops.began[newest])
        for name in names:
            table = self._by_name[name]
            copies = [(r.node, c) for r in following for c in r.tables if c.table == name]
            found = list(check_integrity(copies, audit.t, context))
            if copies := [(node, contents) for node, contents in copies if not contents.error]:
                readable.add(table.number)
                found += self._check_rows(name, copies, cuts, touched, audit.t, context)
            engine = table.unsafe_engine
            yield from (blame_engine(finding, engine) if engine else finding for finding in found)
        for cut in cuts.values():
            yield from cut.check()
        for reading in audit.readings:
            # The model of the rows follows the first reading, so it says nothing about other rows.
            differs = reading.stopped or reading.node in self._diverged(names)
            if reading.binlog and differs:
                reason = "its rows differ from its peers', or it has stopped following them"
                context.left_out[LeftOut(f"the writes in the binlog of {reading.node}", reason)] = (
                    None
                )
            comparable = set() if differs or reading.ops_hidden else readable
            yield from self._binlog(reading, touched, comparable, audit.t, context)

    def _diverged(self, tables: Iterable[str]) -> set[str]:
        return {node for name in tables for node in self._by_name[name].diverged_nodes}

    def _check_rows(
        self,
        name: str,
        copies: list[tuple[str, Contents]],
        cuts: dict[str, RestorePoint],
        touched: set[int],
        now: float,
        context: CheckContext,
    ) -> Iterator[Finding]:
        """Compare each node's copy of a table. Adds the operations that it settles to `touched`."""
        table = self._by_name[name]
        pending, context.ops.unaudited[name] = context.ops.unaudited[name], []
        table.rows.advance(pending)
        copies = self._distinct(table, copies)
        differences = [table.rows.compare(contents.rows) for _, contents in copies]
        for (node, contents), found in zip(copies, differences, strict=True):
            place = f"{name} on {node}" if table.diverged_nodes else name
            owed = cuts[node].owed(found.lost) if node in cuts else found.lost
            yield from _describe(found, owed, place, node, now, context)
            yield from table.counters.check(contents, node)
        table.rows.settle(differences[0])
        table.counters.settle(copies[0][1])
        context.ops.unknown_kept += len(differences[0].kept)
        touched.update(pending, differences[0].lost)

    def _distinct(
        self, table: _Table, copies: list[tuple[str, Contents]]
    ) -> list[tuple[str, Contents]]:
        """The first copy, and those that have newly parted from it. Divergence covers the rest."""
        first = copies[0][1]
        differing = [
            (node, contents)
            for node, contents in copies[1:]
            if (set(contents.rows), len(contents.rows), contents.counters)
            != (set(first.rows), len(first.rows), first.counters)
        ]
        new = [(node, contents) for node, contents in differing if node not in table.diverged_nodes]
        table.diverged_nodes.clear()
        table.diverged_nodes.update(node for node, _ in differing)
        return [copies[0], *new]

    def _binlog(
        self,
        reading: Reading,
        touched: set[int],
        readable: set[int],
        now: float,
        context: CheckContext,
    ) -> Iterator[Finding]:
        ops, binlog = context.ops, reading.binlog
        if binlog is None:
            return
        model = self._binlogs.setdefault(reading.node, BinlogModel(ops, reading.node))
        changed = touched | model.update(binlog)
        wrong = model.disagreements(
            {op for op in changed if op < len(ops) and ops.table[op] in readable},
            lambda op: self._tables[ops.table[op]].rows.deleter(ops.key[op]),
        )
        settings = context.settings_of(reading.node)
        if settings.get("binlog_format") in ("MIXED", "STATEMENT"):
            # A statement is logged even if it changes no row, and changes none on a replica.
            wrong = [op for op in wrong if op not in ops.matched_no_row]
        if purged := model.purged_unread(wrong):
            wrong = [op for op in wrong if op not in purged]
            what = f"{counted(len(purged), 'write')} in the binlog of {reading.node}"
            context.left_out[LeftOut(what, "their files had been purged before the check")] = None
        lost = None
        if wrong:
            oldest = min(ops.ended[op] for op in wrong)
            lost = context.measure(model.describe(wrong), oldest, now, Hazard.BINLOG)
            # Writes that were in flight at an earlier crash, and that its recovery committed.
            # On a node that was applying them, a peer may have acknowledged them long before.
            sent_here = set(ops.sent_to.get(reading.node, ()))
            applying = (model.left_at_crash - sent_here) if ops.sent_to else set()
            if all(ops.outcome[op] == UNKNOWN or op in applying for op in wrong):
                if touched.isdisjoint(wrong) and context.had(FaultKind.POWER_CUT):
                    lost = replace(lost, causes=(*lost.causes, Cause.RECOVERED_UNSYNCED))
                else:
                    lost = context.with_cut_after_kill(lost)
            yield lost
        if any(f.kind == FaultKind.KILL and f.node == reading.node for f in context.faults):
            model.note_kill()
        killed, cut = context.had(FaultKind.KILL), context.had(FaultKind.POWER_CUT)
        for finding in model.check_files(binlog, context.causes(now), killed, cut):
            # A cut can leave zeros or gaps anywhere in a binlog that is not synced.
            marks_of_a_cut = {Cause.ZEROED_TAIL, Cause.TORN_TAIL, Cause.EARLIER_BINLOG}
            by_the_cut = cut and set(finding.causes) <= marks_of_a_cut
            yield context.blame(finding, Hazard.BINLOG) if by_the_cut else finding
        interrupted = any(fault.during_recovery for fault in context.faults)
        for finding in model.check_gtids(binlog):
            if finding.symptom == Symptom.GTIDS_UNLOGGED and lost:
                # These are the GTIDs of the writes that the binlog lost, for the same causes.
                same = replace(finding, window_seconds=lost.window_seconds, causes=lost.causes)
                yield context.blame(same, Hazard.BINLOG, *context.hazards())
            elif finding.symptom == Symptom.GTIDS_LOST and interrupted:
                yield replace(finding, causes=(Cause.INTERRUPTED_RECOVERY,))
            else:
                yield finding


def _describe(
    found: Differences, owed: list[int], table: str, node: str, now: float, context: CheckContext
) -> Iterator[Finding]:
    ops = context.ops
    if lost := sorted(owed):
        acknowledged = [op for op in lost if ops.outcome[op] == ACKNOWLEDGED]
        ops.lost.update(acknowledged)
        count = len(acknowledged or lost)
        noun = "acknowledged write" if acknowledged else "once recovered write"
        message = f"{counted(count, noun)} to {table} {'was' if count == 1 else 'were'} lost."
        details = [ops.describe(op) for op in lost[:MAX_DETAILS]]
        finding = new_finding(Kind.LOST_WRITE, Symptom.ROWS, node, message, details, count)
        yield context.measure(finding, min(ops.ended[op] for op in lost), now)
    for kind, lines, problem in (
        (Kind.PHANTOM_WRITE, found.phantoms, "that should not be there"),
        (Kind.CHANGED_DATA, found.changed, "with the wrong contents"),
    ):
        if lines:
            message = f"Table {table} has {counted(len(lines), 'row')} {problem}: {lines[0]}."
            finding = new_finding(kind, Symptom.ROWS, node, message, lines, len(lines))
            yield context.blame(finding, Hazard.DIVERGENCE)
