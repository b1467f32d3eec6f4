"""Reads a recovered server, has the oracle assess it, and writes that into the history."""

import contextlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from msgspec import structs

from pullplug.engines.contents import ContentsReader, ObjectKind, sort_marks
from pullplug.engines.engine import Admin
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.binlog import GrowingBinlog, dropped_by_recovery
from pullplug.engines.sql.session import SqlSession, as_sql
from pullplug.engines.sql.words import defined_table, names_in
from pullplug.engines.statements import Effect, text_of, verb_of, xa_step
from pullplug.errors import TimedOut
from pullplug.history.events import (
    Checked,
    Event,
    Omitted,
    Outcome,
    SchemaRead,
    StatementRead,
    Unjudged,
    XaRead,
)
from pullplug.nodes.node import Node
from pullplug.oracle.assessment import Assessment, assess
from pullplug.oracle.comparison import Comparison, by_subject
from pullplug.oracle.evidence import statement_evidence
from pullplug.oracle.snapshot import Snapshot
from pullplug.oracle.stages import Promise, Sent
from pullplug.results.causes import Cause, Evidence
from pullplug.results.harm import binlog_harm
from pullplug.results.model import Amount, LeftOut
from pullplug.run.user_data import UserData, with_causes

_LOCKED = (
    "The statements had tables locked, and the binlog does not show what those held, so only the "
    "server's own check could be run."
)
_UNSAFE = "the statement is about {}, whose engine is not crash-safe"
# Atomic DDL may leave the deleting of files to a background thread.
_CLEAN_UP_SECONDS = 20


class StageCheck:
    """`found`, `orphans` and `is_applied` are there once `events` has been run to its end."""

    def __init__(self, node: Node, admin: Admin, data: UserData, promise: Promise) -> None:
        self._node, self._admin, self._data, self._promise = node, admin, data, promise
        self._reader: ContentsReader = admin.contents()
        self.found = Snapshot(data.store)
        self.orphans: list[str] = []
        self.is_applied = not promise.interrupted
        """Whether all of the latest statement has taken effect, harm apart."""

    def events(self, logged: int | None) -> Iterator[Event]:
        """`logged` is how many of the user's transactions the recovered binlog has."""
        node, admin, data = self._node, self._admin, self._data
        node.deadlines.until(lambda: not admin.is_finishing_ddl(), "the server to finish its DDL")
        before, after = (stage.reading for stage in self._promise.stages)
        yield Checked("the statements' stages")
        # The check comes first, since merely opening a MyISAM table may repair it.
        tables = data.objects(self._reader, tables_only=True)
        if before is None or after is None:
            safe = {item.label: item for item in tables if not item.unsafe_engine}
            broken = data.check(node, self._reader, list(safe.values()))
            yield data.compared(node, Amount(), list(with_causes(node, self._reader, broken, safe)))
            self.found = data.read_with(node, self._reader)
            yield Unjudged(_LOCKED)
            return
        checked = [item for item in tables if item.label not in before.ignored | after.ignored]
        damaged = by_subject(data.check(node, self._reader, checked))
        self.found = data.read_with(node, self._reader)
        yield Omitted([*dict.fromkeys([*before.left_out, *after.left_out])])
        assessment = assess(self._promise, self.found, damaged, logged)
        if latest := self._promise.latest:
            is_last_part = not latest.parts or assessment.step is latest.parts[-1]
            self.is_applied |= is_last_part and assessment.comparison.is_nearer_after
        yield from self._described(assessment)

    def _described(self, assessment: Assessment) -> Iterator[Event]:
        comparison, step, interrupted = (
            assessment.comparison,
            assessment.step,
            self._promise.interrupted,
        )
        differences = list(
            with_causes(self._node, self._reader, assessment.differences, comparison.objects)
        )
        if step and interrupted and step.error and verb_of(step.command) == "rename":
            inside = Evidence.INSIDE_REFUSED_RENAME
            differences = [structs.replace(d, evidence=(*d.evidence, inside)) for d in differences]
        yield self._data.compared(self._node, comparison.before.amount(), differences)
        if assessment.doubt:
            yield Unjudged(assessment.doubt)
        if step is None:
            return
        applied, absent, surplus = comparison.applied, comparison.absent, assessment.surplus
        if surplus == 1 and self._logged_idle_drop(comparison, step):
            surplus = 0
        if assessment.is_ddl:
            is_its_own = (absent and surplus > 0) or (applied and surplus < 0)
            is_its_own = is_its_own and not comparison.mixed and not (applied and absent)
            yield from self._schema(step, assessment, surplus if is_its_own else 0)
            surplus = 0 if is_its_own else surplus
        elif abs(surplus) == 1 and interrupted and (states := xa_step(step.command)):
            told = states[0] if states[1] != "absent" else "absent"
            engine, binlog = states[bool(applied)], states[not applied]
            yield XaRead(self._node.name, told, states[1] == "committed", engine, binlog)
            surplus = 0
        parts = (applied, absent) if step.effect == Effect.ROWS else ([], [])
        text, verb = text_of(step.command), verb_of(step.command)
        evidence = tuple(statement_evidence(text, comparison)) if surplus else ()
        if step.error and surplus == 1:
            evidence += (Evidence.REFUSED_YET_LOGGED,)
            if self._dropped_by_recovery(step):
                evidence += (Evidence.DROPPED_BY_RECOVERY,)
        yield StatementRead(self._node.name, text, verb, interrupted, *parts, -surplus, evidence)

    def _logged_idle_drop(self, comparison: Comparison, step: Sent) -> bool:
        """Whether recovery has logged a DROP of only such names as were not there anyway."""
        if comparison.applied or not (dropped := self._dropped_by_recovery(step)):
            return False
        held = comparison.before.objects.values()
        return dropped.isdisjoint(item.name for item in held if item.kind != ObjectKind.DATABASE)

    def _dropped_by_recovery(self, step: Sent) -> set[str]:
        """The names in the DROP that recovery has logged for this statement, if it has."""
        if verb_of(step.command) != "drop" or not isinstance(step.command, str):
            return set()
        dropped = dropped_by_recovery(as_sql(self._admin.session))
        # An earlier recovery may have logged the DROP of another statement.
        return dropped if dropped <= names_in(step.command) else set()

    def _schema(self, step: Sent, assessment: Assessment, surplus: int) -> Iterator[Event]:
        text, comparison = text_of(step.command), assessment.comparison
        names = {name: list(comparison.objects[name].full_names) for name in comparison.own}
        databases = [i.name for i in self.found.objects.values() if i.kind == ObjectKind.DATABASE]
        if unsafe := comparison.unsafe_tables(text):
            yield Omitted([LeftOut("files left over", _UNSAFE.format(unsafe[0]))])
            databases = []
        for database, path in self._lasting_orphans(databases):
            self.orphans.append(path)
            stem, table = PurePosixPath(path).stem, defined_table(text)
            # A statement's scratch file belongs to the table that it is about, too.
            owners = [stem, table] if stem.startswith("#sql") and table else [stem]
            names[stem] = [f"{database}.{owner}" for owner in owners]
        causes, evidence = sort_marks(self._shared_marks(comparison))
        harms = assessment.own_harms
        yield SchemaRead(
            self._node.name,
            text,
            Outcome.UNKNOWN if self._promise.interrupted else Outcome.ACKNOWLEDGED,
            *comparison.catalogs(),
            self.orphans,
            logged=surplus > 0 if surplus else None,
            verb=verb_of(step.command),
            causes=causes,
            full_names=names,
            evidence=(*evidence, *statement_evidence(text, comparison)),
            harms=[*harms, binlog_harm(surplus)] if surplus else harms,
        )

    def _shared_marks(self, comparison: Comparison) -> list[Cause | Evidence]:
        """Those on all the objects that are neither as before the statement nor as after it."""
        differences = [comparison.from_after[name][0] for name in comparison.mixed]
        explained = with_causes(self._node, self._reader, differences, comparison.objects)
        marks = [set[Cause | Evidence]((*each.causes, *each.evidence)) for each in explained]
        return sorted(set.intersection(*marks)) if marks else []

    def _lasting_orphans(self, databases: list[str]) -> list[tuple[str, str]]:
        """Each file that belongs to no table, with its database, once the server has tidied up."""
        node, admin = self._node, self._admin

        def orphans() -> list[tuple[str, str]]:
            files = node.sandbox.data_files()
            return [(name, path) for name in databases for path in admin.orphan_files(name, files)]

        found = orphans()
        # Only the engine's own files are deleted in the background, and never a definition.
        may_go = found and not any(name.endswith(".frm") for _, name in found)
        if not (may_go and "atomic_ddl" in node.engine.capabilities):
            return found
        if not admin.finish_purge():
            with contextlib.suppress(TimedOut):
                node.deadlines.until(lambda: not orphans(), "files to go", _CLEAN_UP_SECONDS, 0.1)
        return orphans()


def logged_count(admin: Admin) -> int | None:
    """How many of the user's transactions a node's binlog has, if it has one that can be read."""
    with contextlib.suppress(DatabaseError):  # The audit reports a damaged binlog.
        if isinstance(admin.session, SqlSession):
            return GrowingBinlog().count(admin.session)
    return None
