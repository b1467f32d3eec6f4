"""Holds a server to the user's own data: reads it before a fault, and checks it afterwards."""

import dataclasses
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from pullplug.engines.contents import (
    DATABASE,
    ContentsReader,
    ObjectKind,
    StoredObject,
    keeping_error,
    sort_marks,
)
from pullplug.engines.engine import Admin
from pullplug.engines.writes import Writes
from pullplug.errors import PullplugError
from pullplug.history.events import Compared, Difference, Event, Omitted, Unjudged
from pullplug.nodes.node import Node
from pullplug.oracle.own_writes import filled_since, losses_in_new_tables, sort_differences
from pullplug.oracle.row_sets import RowSets
from pullplug.oracle.snapshot import Snapshot, consequences
from pullplug.results.harm import Change
from pullplug.results.model import Amount, LeftOut
from pullplug.run.held_data import HeldData
from pullplug.run.peers import as_any_node_must_have_it
from pullplug.text import Progress, counted, some

_CHANGED = (
    "the scenario itself changed it, so only what that cannot explain counts as harm. "
    "Call record() just before a fault to compare all of it"
)
_UNSEEN = (
    "The state of {} may be harm, or the work of a write that cannot be followed, such as updates "
    "that undo each other, EXECUTE, RENAME, applyOps or a program on the server's socket. "
    "Call record() after your last write."
)


class UserData:
    def __init__(self, scratch: Path, case: str, workload_tables: Callable[[], set[str]]) -> None:
        """`case` is the scenario's name, which goes into the signatures of findings."""
        self._path, self._case = scratch / "rows", case
        self._workload_tables = workload_tables
        self._harness_names: set[str] = set()
        self._expected: dict[str, Snapshot] = {}
        self._written: dict[str, Writes] = {}
        """For each node, what the scenario has written since its record."""
        self._checked_boots: dict[str, int] = {}
        self._checked_faults: dict[str, int] = {}
        self._database = ""
        self.held = HeldData()

    @cached_property
    def store(self) -> RowSets:
        return RowSets(self._path)

    @property
    def has_record(self) -> bool:
        return bool(self._expected)

    def of_database(self, name: str) -> "UserData":
        """For reading just one database."""
        narrow = UserData(self._path.parent, self._case, set)
        narrow._database, narrow.store = name, self.store
        return narrow

    def for_peers(self) -> "UserData":
        """For comparing nodes, which must also agree on what another check covers on one."""
        whole = UserData(self._path.parent, self._case, self._workload_tables)
        whole.store = self.store
        return whole

    def checked_elsewhere(self, *names: str) -> None:
        """Skip these databases, or objects in the scenario's own. Another check covers them."""
        self._harness_names.update(names)

    def skip_audits(self, node: Node) -> None:
        """For a twin, which is there only to be compared with."""
        self._checked_boots[node.name] = sys.maxsize
        self.held.release(node)

    def objects(self, reader: ContentsReader, tables_only: bool = False) -> list[StoredObject]:
        """All that a server holds, except for what the harness made."""
        return self._without_the_harness(reader.objects(self._database, tables_only))

    def _without_the_harness(self, items: Iterable[StoredObject]) -> list[StoredObject]:
        own = self._harness_names | self._workload_tables()
        return [
            item
            for item in items
            if item.database not in self._harness_names
            and not (
                item.name in own
                and item.database in ("", DATABASE)
                and item.kind in (ObjectKind.TABLE, ObjectKind.PREPARED_XA)
            )
        ]

    def read(self, node: Node) -> Snapshot:
        with node.disk.room_to_work(), node.admin() as admin:
            return self.read_with(node, admin.contents())

    def read_before_fault(self, node: Node, repaired: Collection[str] = ()) -> Snapshot:
        """A reading that leaves out what is unusable already, which no fault can be blamed for.

        `repaired` names tables that a REPAIR may have broken: one that fails is not an error.
        """
        with node.disk.room_to_work(), node.admin() as admin:
            reader = admin.contents()
            reading = self.read_with(node, reader)
            for label, item in reading.objects.items():
                may_fail = item.may_fail_check or item.name in repaired
                if may_fail and not item.error and label not in reading.ignored:
                    with keeping_error(reader, item):
                        item.error = node.without_rows(next(iter(reader.check(item)), ""))
        for label, item in reading.objects.items():
            if not item.error or label in reading.ignored:
                continue
            reason = f"it could not be used even before the fault: {item.error}"
            if item.built_in:
                reading.ignored.add(label)
            elif item.kind == ObjectKind.VIEW:  # It must still be there, with its definition.
                reading.left_out.append(LeftOut(f"whether {label} works", reason))
            else:
                reading.leave_out(label, reason)
        return reading

    def record(self, node: Node, used_values: Mapping[str, int] = {}) -> Snapshot:
        """Read a node, and have its next audit require the same, less the writes to it."""
        reading = self.read_promised(node, used_values)
        if locked := [item.label for item in reading.objects.values() if item.locked]:
            raise PullplugError(
                f"{locked[0]} cannot be read while it is locked. End with UNLOCK TABLES."
            )
        self._expected[node.name], self._written[node.name] = reading, Writes()
        node.writes.append(self._written[node.name])
        return reading

    def follow_writes(self, cluster: Sequence[Node]) -> None:
        """From now on, a write to any of these nodes may change what was recorded on one."""
        for written in (self._written[n.name] for n in cluster if n.name in self._written):
            for node in cluster:
                if not any(since is written for since in node.writes):
                    node.writes.append(written)

    def pass_on_record(self, gone: Node, heir: Node) -> None:
        """Hold another node to the record of one that has left its cluster."""
        if recorded := self._expected.pop(gone.name, None):
            self._expected[heir.name] = as_any_node_must_have_it(recorded)
            self._written[heir.name] = self._written.pop(gone.name)
        elif not gone.running and self._checked_boots.get(heir.name) != sys.maxsize:
            self._checked_boots[heir.name] = 0  # Its tables are checked, as after a boot.

    def read_promised(
        self, node: Node, used_values: Mapping[str, int], repaired: Collection[str] = ()
    ) -> Snapshot:
        """All that a crash must leave, with the AUTO_INCREMENT values that are spent."""
        reading = self.read_before_fault(node, repaired)
        tables = [item for item in reading.objects.values() if item.kind == ObjectKind.TABLE]
        namesakes = Counter(item.name for item in tables)
        for item in tables:
            if namesakes[item.name] == 1 and used_values.get(item.name, 0) < (item.counter or 0):
                reading.used_values[item.label] = used_values.get(item.name, 0)
        return reading

    def hold(self, node: Node, rows: Mapping[str, int]) -> None:
        """Have every audit require what a new node has. `rows` is what its tables began with."""
        reading = self.read_before_fault(node)
        for label, count in rows.items():
            if label not in reading.ignored and len(reading.rows.get(label, ())) == count:
                continue
            if label in reading.objects and reading.objects[label].locked:
                continue
            said = reading.objects[label].error if label in reading.objects else "It is not there"
            raise PullplugError(
                f"Before any fault, {node.name} does not show the {counted(count, 'row')} of "
                f"{label} that your data has. {said or 'It shows another number'}. If no setting "
                "explains that, remove the cached copy with `pullplug clean --data`."
            )
        self.held.hold(node, reading)

    def expect(self, node: Node, reading: Snapshot) -> None:
        """Have the next audit require this reading, unless the scenario has made a record."""
        self._expected.setdefault(node.name, reading)

    def audit(self, node: Node, admin: Admin) -> Iterator[Event]:
        """After a boot, run the server's own check on each table. Compare with a record, if any."""
        expected, held = self._expected.get(node.name), self.held.reading(node)
        booted = self._checked_boots.get(node.name, 1) < len(node.boots)
        faults = node.recorder.fault_count
        if not (expected or booted or (held and self._checked_faults.get(node.name) != faults)):
            return
        self._checked_faults[node.name] = faults
        reader = admin.contents()
        # The check comes first, since merely opening a MyISAM table may repair it.
        tables = self.objects(reader, tables_only=True) if booted else []
        ignored = expected.ignored if expected else held.unusable() if held else ()
        tables = [item for item in tables if item.label not in ignored]
        found = {each.subject: each for each in self.check(node, reader, tables)}
        objects = {item.label: item for item in tables}
        if locked := [item.label for item in tables if item.locked]:
            yield Omitted([LeftOut(f"the check of {label}", "it was locked") for label in locked])
        amount = Amount()
        left_out: list[LeftOut] = []
        now = self.read_with(node, reader) if expected or held else None
        if now and held:
            made_since = now.objects.keys() - held.objects.keys()
            held = dataclasses.replace(held, ignored=held.ignored | made_since)
        since_record = self._written.pop(node.name, Writes()).holding_definitions()
        since_start = (held, self.held.writes, self.held.own_writes.get(node.name, Writes()))
        for earlier, writes, own in (since_start, (expected, since_record, since_record)):
            if not (earlier and now):
                continue
            outcome = sort_differences(earlier, now, writes, own)
            is_sql = "sql" in node.engine.capabilities
            new_tables = self._without_the_harness(filled_since(earlier, now, own, is_sql))
            outcome.harm += losses_in_new_tables(new_tables, now, writes, own)
            found = {each.subject: each for each in outcome.harm} | found
            objects = earlier.objects | {t.label: t for t in new_tables} | objects | now.objects
            in_part = {*outcome.explained, *outcome.unjudged} - {*outcome.only_added_to}
            amount = earlier.amount(without_rows_of=in_part)
            left_out += earlier.left_out_against(now)
            if earlier is (expected or held):  # A record covers what has changed before it.
                left_out += [LeftOut(label, _CHANGED) for label in outcome.explained]
                yield from (
                    [Unjudged(_UNSEEN.format(outcome.unjudged[0]))] if outcome.unjudged else []
                )
        uncompared = [item.label for item in tables if not (held and item.label in held.objects)]
        if uncompared and not expected:
            reason = "only the server's own check ran on them. Call record() to compare them"
            names = ", ".join(some(uncompared))
            left_out.append(
                LeftOut(f"the rows of {counted(len(uncompared), 'table')} ({names})", reason)
            )
        if left_out or expected:
            yield Omitted(left_out)
        as_they_were = objects | (expected.objects if expected else held.objects if held else {})
        for label in consequences(found.values(), as_they_were):
            del found[label]
        explained = list(with_causes(node, reader, found.values(), objects))
        yield self.compared(node, amount, explained)
        self._checked_boots[node.name] = len(node.boots)
        self._expected.pop(node.name, None)

    def compared(
        self, node: Node, amount: Amount, differences: list[Difference], **how: bool
    ) -> Compared:
        return Compared(node.name, self._case, amount, differences, **how)

    def read_with(
        self, node: Node, reader: ContentsReader, progress: Progress | None = None
    ) -> Snapshot:
        reading = Snapshot(self.store, node.engine.identity.release)
        for item in self.objects(reader):
            reading.objects[item.label] = item
            with keeping_error(reader, item):
                reader.describe(item)
                if item.has_rows:
                    reading.rows[item.label] = self.store.store_ranges(
                        reader.ranges(item), progress
                    )
            if item.locked or item.left_out:
                reading.leave_out(item.label, item.left_out or "it was locked")
            elif item.rows_left_out:
                rows = f"{'some' if item.has_rows else 'the'} rows of {item.label}"
                reading.left_out.append(LeftOut(rows, item.rows_left_out))
        return reading

    def check(
        self, node: Node, reader: ContentsReader, tables: list[StoredObject]
    ) -> Iterator[Difference]:
        """What the server's own check of each table objects to."""
        notes: list[str] = []
        reader.watch_log(node.boot.lines)
        for item in tables:
            with keeping_error(reader, item):
                if problems := reader.check(item, notes):
                    shown = some(list(map(node.without_rows, problems)))
                    yield Difference(item.label, Change.FAILS_CHECK, after=shown)
            if item.error and not item.locked:
                yield Difference(item.label, Change.UNUSABLE, after=[item.error])
        for note in notes:
            node.recorder.note(note)


def with_causes(
    node: Node,
    reader: ContentsReader,
    differences: Iterable[Difference],
    objects: Mapping[str, StoredObject],
) -> Iterator[Difference]:
    """Add to each difference what the object's engine and files say about its cause."""
    files: dict[str, int] = {}
    for difference in differences:
        item, marks = objects[difference.subject], []
        files = files or node.sandbox.data_files()
        with keeping_error(reader, item):
            marks = reader.diagnose(item, files)
        causes, evidence = sort_marks(marks)
        yield replace(
            difference,
            unsafe_engine=item.unsafe_engine,
            objects=item.full_names,
            causes=causes,
            evidence=evidence,
        )
