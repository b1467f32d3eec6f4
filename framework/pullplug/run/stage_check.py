"""Reads a recovered server, and compares it with what its statements had promised by the crash."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from msgspec import structs

from pullplug.engines.contents import ContentsReader, ObjectKind, sort_marks
from pullplug.engines.engine import Admin
from pullplug.engines.sql.binlog import dropped_by_recovery
from pullplug.engines.sql.session import as_sql
from pullplug.engines.sql.words import defined_table, names_in
from pullplug.engines.statements import Effect, effect_of, runs_a_program, text_of, verb_of, xa_step
from pullplug.history.events import (
    Checked,
    Event,
    Omitted,
    Outcome,
    SchemaRead,
    StatementRead,
    XaRead,
)
from pullplug.nodes.node import Node
from pullplug.results.causes import Cause, Evidence
from pullplug.results.model import LeftOut
from pullplug.run.data_reading import DataReading
from pullplug.run.ddl_evidence import statement_evidence
from pullplug.run.stages import Sent, Stage
from pullplug.run.standing import Standing, by_subject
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
        damaged = by_subject(self._data.check(node, self._reader, checked))
        self.found = self._data.read_with(node, self._reader)
        self.damaged = list(damaged)
        now = replace(self.found, ignored=self.found.ignored | ignored)
        yield Omitted([*dict.fromkeys([*before.left_out, *after.left_out])])
        latest, subject = self._promise.latest, ""
        if latest and effect_of(latest.command) == Effect.SCHEMA and self._promise.interrupted:
            subject = defined_table(text_of(latest.command))
        yield from self._compare(Standing(before, after, now, damaged, subject), logged)

    def _compare(self, standing: Standing, logged: int | None) -> Iterator[Event]:
        latest, interrupted = self._promise.latest, self._promise.interrupted
        effect = latest.effect if latest else Effect.ROWS
        if latest and interrupted and effect == Effect.SEVERAL:
            program = text_of(latest.command) if runs_a_program(latest.command) else ""
            yield Omitted([LeftOut(name, _IN_PARTS) for name in standing.excuse_parts(program)])
        differences = [found for name in standing.harmed for found in standing.from_before[name]]
        # DDL that first commits a transaction may be left in part, but what it breaks is its own.
        breaks = latest and standing.strange and effect_of(latest.command) == Effect.SCHEMA
        is_ddl = effect == Effect.SCHEMA or breaks
        if not is_ddl:
            differences += [found for name in standing.strange for found in standing.nearer(name)]
        explained = list(with_causes(self._node, self._reader, differences, standing.objects))
        if latest and interrupted and latest.error and verb_of(latest.command) == "rename":
            inside = Evidence.INSIDE_REFUSED_RENAME
            explained = [structs.replace(d, evidence=(*d.evidence, inside)) for d in explained]
        yield self._data.compared(self._node, standing.before.amount(), explained)
        if latest is None:
            return
        applied, absent = standing.applied, standing.absent
        surplus = self._logged_surplus(logged, standing, latest)
        if is_ddl:
            in_binlog = (
                True if absent and surplus > 0 else False if applied and surplus < 0 else None
            )
            yield from self._schema(latest, standing, in_binlog)
            surplus = surplus if in_binlog is None else 0
        elif surplus and interrupted and (step := xa_step(latest.command)):
            engine = step[bool(applied)]
            told = step[0] if step[1] != "absent" else "absent"
            binlog = step[not applied]
            yield XaRead(self._node.name, told, step[1] == "committed", engine, binlog)
            surplus = 0
        parts = (applied, absent) if effect == Effect.ROWS else ([], [])
        text, verb = text_of(latest.command), verb_of(latest.command)
        evidence = tuple(statement_evidence(text, standing)) if surplus else ()
        if latest.error and surplus == 1:
            evidence += (Evidence.REFUSED_YET_LOGGED,)
            evidence += (Evidence.DROPPED_BY_RECOVERY,) * bool(self._dropped_by_recovery(latest))
        yield StatementRead(self._node.name, text, verb, interrupted, *parts, -surplus, evidence)

    def _logged_surplus(self, logged: int | None, standing: Standing, latest: Sent) -> int:
        """How many more transactions the binlog has than the data that survived; may be less."""
        before, after = (stage.logged for stage in self._promise.stages)
        if logged is None or before is None or after is None or standing.harmed:
            return 0
        allowed = [before, after]
        is_whole = not standing.strange and bool(standing.applied) != bool(standing.absent)
        # What became of a table that is left out may be all that the binlog has, or lacks.
        unseen = standing.unsafe_tables(text_of(latest.command))
        if is_whole and latest.effect != Effect.SEVERAL and not unseen:
            allowed = [after] if standing.applied else [before]
        if logged == before + 1 and self._logged_idle_drop(standing, latest):
            return 0
        return logged - min(max(logged, min(allowed)), max(allowed))

    def _logged_idle_drop(self, standing: Standing, latest: Sent) -> bool:
        """Whether recovery has logged a DROP of only such names as were not there anyway."""
        if standing.applied or not (dropped := self._dropped_by_recovery(latest)):
            return False
        held = standing.before.objects.values()
        return dropped.isdisjoint(item.name for item in held if item.kind != ObjectKind.DATABASE)

    def _dropped_by_recovery(self, latest: Sent) -> set[str]:
        """The names in the DROP that recovery has logged for this statement, if it has."""
        if verb_of(latest.command) != "drop":
            return set()
        dropped = dropped_by_recovery(as_sql(self._admin.session))
        # An earlier recovery may have logged the DROP of another statement.
        return dropped if dropped <= names_in(text_of(latest.command)) else set()

    def _schema(self, latest: Sent, standing: Standing, in_binlog: bool | None) -> Iterator[Event]:
        text, objects = text_of(latest.command), standing.objects
        names = {name: list(objects[name].full_names) for name in standing.own}
        databases = [i.name for i in self.found.objects.values() if i.kind == ObjectKind.DATABASE]
        if unsafe := standing.unsafe_tables(text):
            yield Omitted([LeftOut("files left over", _UNSAFE.format(unsafe[0]))])
            databases = []
        for database, path in lasting_orphans(self._node, self._admin, databases):
            self.orphans.append(path)
            stem, table = PurePosixPath(path).stem, defined_table(text)
            # A statement's scratch file belongs to the table that it is about, too.
            owners = [stem, table] if stem.startswith("#sql") and table else [stem]
            names[stem] = [f"{database}.{owner}" for owner in owners]
        causes, evidence = sort_marks(self._shared_marks(standing))
        yield SchemaRead(
            self._node.name,
            text,
            Outcome.UNKNOWN if self._promise.interrupted else Outcome.ACKNOWLEDGED,
            *standing.catalogs(),
            self.orphans,
            logged=in_binlog,
            verb=verb_of(latest.command),
            causes=causes,
            full_names=names,
            evidence=(*evidence, *statement_evidence(text, standing)),
        )

    def _shared_marks(self, standing: Standing) -> list[Cause | Evidence]:
        """Those on all the objects that are neither as before the statement nor as after it."""
        differences = [standing.from_after[name][0] for name in standing.strange]
        explained = with_causes(self._node, self._reader, differences, standing.objects)
        marks = [set[Cause | Evidence]((*each.causes, *each.evidence)) for each in explained]
        return sorted(set.intersection(*marks)) if marks else []
