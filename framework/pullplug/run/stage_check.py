"""Reads a recovered server, and compares it with what its statements had promised by the crash."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import msgspec

from pullplug.engines.contents import ContentsReader, ObjectKind, StoredObject
from pullplug.engines.engine import Admin
from pullplug.engines.sql.ddl_marks import lost_only_foreign_keys
from pullplug.engines.sql.words import defined_table, names_in
from pullplug.engines.statements import Effect, text_of, verb_of, xa_step
from pullplug.history.events import (
    Catalog,
    Change,
    Checked,
    Difference,
    Event,
    Omitted,
    Outcome,
    SchemaRead,
    StatementRead,
    XaRead,
)
from pullplug.nodes.node import Node
from pullplug.results.causes import Cause, Evidence
from pullplug.results.model import Amount, LeftOut
from pullplug.run.data_reading import DataReading, consequences
from pullplug.run.stages import Sent, Stage
from pullplug.run.user_data import UserData, with_causes
from pullplug.workloads.schema_change import lasting_orphans

_LOCKED = "the statements had tables locked, so there is no reading to compare with"
_IN_PARTS = "the statement under way may commit more than once"
_UNSAFE = "the statement is about {}, whose engine is not crash-safe"


@dataclass(frozen=True)
class Promise:
    """What the client had been told at the moment of a crash."""

    acknowledged: Stage
    latest: Sent | None = None
    """The last statement that was sent."""
    interrupted: bool = False
    """It had not been answered, so its own stage is as right as the acknowledged one."""

    @property
    def stages(self) -> tuple[Stage, Stage]:
        ahead = self.latest.after if self.latest and self.interrupted else self.acknowledged
        return self.acknowledged, ahead


class StageCheck:
    """`found`, `orphans` and `damaged` are there once `events` has been run to its end."""

    def __init__(self, node: Node, admin: Admin, data: UserData, promise: Promise) -> None:
        self._node, self._admin, self._data, self._promise = node, admin, data, promise
        self._reader: ContentsReader = admin.contents()
        self.found = DataReading(data.store)
        self.orphans: list[str] = []
        self.damaged: list[str] = []

    def events(self, logged: int | None) -> Iterator[Event]:
        """`logged` is how many of the user's transactions the recovered binlog has."""
        node, admin = self._node, self._admin
        node.deadlines.until(lambda: not admin.is_finishing_ddl(), "the server to finish its DDL")
        before, after = (stage.reading for stage in self._promise.stages)
        yield Checked("the statements' stages")
        if before is None or after is None:
            self.found = self._data.read_with(node, self._reader)
            yield Omitted([LeftOut("the tables' rows and definitions", _LOCKED)])
            return
        ignored = before.ignored | after.ignored
        # The check comes first, since merely opening a MyISAM table may repair it.
        tables = self._data.objects(self._reader, tables_only=True)
        checked = [item for item in tables if item.label not in ignored]
        damaged = _by_subject(self._data.check(node, self._reader, checked))
        self.found = self._data.read_with(node, self._reader)
        self.damaged = list(damaged)
        now = replace(self.found, ignored=self.found.ignored | ignored)
        yield Omitted([*dict.fromkeys([*before.left_out, *after.left_out])])
        yield from self._compare(before, after, now, damaged, logged)

    def _compare(
        self,
        before: DataReading,
        after: DataReading,
        now: DataReading,
        damaged: dict[str, list[Difference]],
        logged: int | None,
    ) -> Iterator[Event]:
        latest, interrupted = self._promise.latest, self._promise.interrupted
        effect = latest.effect if latest else Effect.ROWS
        changed = list(_by_subject(before.differences(after))) if interrupted else []
        from_before = _by_subject(before.differences(now)) | damaged
        from_after = _by_subject(after.differences(now)) | damaged if changed else from_before
        applied = [name for name in changed if name in from_before and name not in from_after]
        absent = [name for name in changed if name in from_after and name not in from_before]
        strange = [name for name in changed if name in from_before and name in from_after]
        harmed = [name for name in from_before if name not in changed]
        wrong = (found for name in (*strange, *harmed) for found in from_before[name])
        following = consequences(wrong, now.objects | after.objects | before.objects)
        harmed = [name for name in harmed if name not in following]
        if effect == Effect.SEVERAL and changed:
            yield Omitted([LeftOut(name, _IN_PARTS) for name in changed])
            strange = [n for n in strange if n in damaged or _is_unusable(n, now)]
        own = [] if effect == Effect.SCHEMA else strange
        objects = before.objects | after.objects | now.objects
        differences = [found for name in harmed for found in from_before[name]]
        differences += [f for name in own for f in _nearer(from_before[name], from_after[name])]
        explained = list(with_causes(self._node, self._reader, differences, objects))
        yield self._data.compared(self._node, before.amount(), explained)
        if latest is None:
            return
        whole = not (harmed or strange or (applied and absent)) and effect != Effect.SEVERAL
        surplus = self._logged_surplus(logged, bool(applied), bool(absent), whole, bool(harmed))
        if effect == Effect.SCHEMA:
            states = dict.fromkeys(changed, before if absent else after)
            states |= dict.fromkeys(applied, after) | dict.fromkeys(absent, before)
            found = {n: _brief(n, each) for n, each in states.items() if n in each.objects}
            for name in strange:
                found[name] = _strangeness(name, now, from_after[name][0])
            causes = self._causes([from_after[name][0] for name in strange], objects)
            in_binlog = (
                True if absent and surplus > 0 else False if applied and surplus < 0 else None
            )
            read = self._schema(latest, changed, (before, after), found, objects, in_binlog, causes)
            if unsafe := _unsafe_tables(latest, before, after):
                yield Omitted([LeftOut("files left over", _UNSAFE.format(unsafe[0]))])
            keys_lost = strange and all(
                lost_only_foreign_keys(from_before[name])
                or lost_only_foreign_keys(from_after[name])
                for name in strange
            )
            yield msgspec.structs.replace(
                read, evidence=(Evidence.ONLY_FOREIGN_KEYS_LOST,) if keys_lost else ()
            )
            surplus = surplus if in_binlog is None else 0
        elif surplus and interrupted and (step := xa_step(latest.command)):
            engine = step[bool(applied)]
            told = step[0] if step[1] != "absent" else "absent"
            binlog = step[not applied]
            yield XaRead(self._node.name, told, step[1] == "committed", engine, binlog)
            surplus = 0
        parts = (applied, absent) if effect == Effect.ROWS else ([], [])
        text, verb = text_of(latest.command), verb_of(latest.command)
        yield StatementRead(self._node.name, text, verb, interrupted, *parts, unlogged=-surplus)

    def _logged_surplus(
        self, logged: int | None, applied: bool, absent: bool, whole: bool, harmed: bool
    ) -> int:
        """How many more transactions the binlog has than the data that survived; may be less."""
        before, after = (stage.logged for stage in self._promise.stages)
        if logged is None or before is None or after is None or harmed:
            return 0
        allowed = (
            [after] if whole and applied else [before] if whole and absent else [before, after]
        )
        return logged - min(max(logged, min(allowed)), max(allowed))

    def _causes(
        self, differences: list[Difference], objects: dict[str, StoredObject]
    ) -> tuple[Cause, ...]:
        """Those that all of these differences share."""
        explained = with_causes(self._node, self._reader, differences, objects)
        marks = [set(found.causes) for found in explained]
        return tuple(sorted(set.intersection(*marks))) if marks else ()

    def _schema(
        self,
        latest: Sent,
        changed: list[str],
        readings: tuple[DataReading, DataReading],
        found: Catalog,
        objects: dict[str, StoredObject],
        in_binlog: bool | None,
        causes: tuple[Cause, ...],
    ) -> SchemaRead:
        names = {name: list(objects[name].full_names) for name in changed}
        table = defined_table(text_of(latest.command))
        databases = [i.name for i in self.found.objects.values() if i.kind == ObjectKind.DATABASE]
        databases = [] if _unsafe_tables(latest, *readings) else databases
        for database, path in lasting_orphans(self._node, self._admin, databases):
            self.orphans.append(path)
            stem = PurePosixPath(path).stem
            # A statement's scratch file belongs to the table that it is about, too.
            owners = [stem, table] if stem.startswith("#sql") and table else [stem]
            names[stem] = [f"{database}.{owner}" for owner in owners]
        before, after = ({n: _brief(n, r) for n in changed if n in r.objects} for r in readings)
        return SchemaRead(
            self._node.name,
            text_of(latest.command),
            Outcome.UNKNOWN if self._promise.interrupted else Outcome.ACKNOWLEDGED,
            before,
            after,
            found,
            self.orphans,
            logged=in_binlog,
            verb=verb_of(latest.command),
            causes=causes,
            amount=Amount(),
            full_names=names,
        )


def _by_subject(differences: Iterable[Difference]) -> dict[str, list[Difference]]:
    grouped: dict[str, list[Difference]] = {}
    for found in differences:
        grouped.setdefault(found.subject, []).append(found)
    return grouped


def _unsafe_tables(sent: Sent, *readings: DataReading) -> list[str]:
    """The tables in a statement that are left out since their engine is not crash-safe."""
    named = names_in(text_of(sent.command))
    return [
        label
        for reading in readings
        for label, item in reading.objects.items()
        if item.unsafe_engine and label in reading.ignored and item.name in named
    ]


def _nearer(one: list[Difference], other: list[Difference]) -> list[Difference]:
    """The differences from the reading that the object is more like."""
    return min(one, other, key=lambda found: sum(each.gone + each.new for each in found))


def _is_unusable(label: str, reading: DataReading) -> bool:
    item = reading.objects.get(label)
    return bool(item and item.error and item.kind != ObjectKind.VIEW)


def _brief(label: str, reading: DataReading) -> str:
    """A text for an object that changes whenever the object does."""
    item, rows = reading.objects[label], reading.rows.get(label)
    parts = [" ".join(item.definition.split())]
    parts += [] if rows is None else [f"with {len(rows)} rows, checksum {rows.checksum:x}"]
    parts += [f"next value {item.counter}"] if item.counter else []
    return " ".join([*parts, *([f"unreadable: {item.error}"] if item.error else [])])


def _strangeness(label: str, now: DataReading, difference: Difference) -> str:
    if label not in now.objects:
        return "missing"
    lines = [
        *(f"has {line}" for line in difference.after),
        *(f"lacks {x}" for x in difference.before),
    ]
    if difference.change in (Change.UNUSABLE, Change.FAILS_CHECK):
        lines = difference.after
    return f"{difference.change.replace('_', ' ')}: {'; '.join(lines) or _brief(label, now)}"
