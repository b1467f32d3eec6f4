"""Sends statements one by one, and reads after each what a crash must then leave."""

import contextlib
from collections import deque
from collections.abc import Collection

from pullplug.engines.contents import DATABASE, ObjectKind
from pullplug.engines.session import DatabaseError, Session
from pullplug.engines.sql.binlog import GrowingBinlog
from pullplug.engines.sql.classifier import keeps_locks
from pullplug.engines.sql.session import SqlSession, as_sql
from pullplug.engines.sql.used_values import UsedValues
from pullplug.engines.sql.words import names_in
from pullplug.engines.statements import Command, Effect, effect_of, has_several, text_of, verb_of
from pullplug.history.events import Difference
from pullplug.nodes.node import Node
from pullplug.oracle.snapshot import Snapshot, consequences
from pullplug.oracle.stages import Sent, Stage
from pullplug.results.harm import Change
from pullplug.run.user_data import UserData
from pullplug.workloads.schemas import run_statement

FIXED_SESSION = "SET timestamp = 1700000000, rand_seed1 = 7, rand_seed2 = 11"
"""Gives every run of the same statements the same clock and the same random numbers."""
_STATEMENT_SECONDS = 86400.0
_USES_UNSAFE = "it uses a table whose engine is not crash-safe"
_NOT_CRASH_SAFE = "it is stored by {}, which is not crash-safe"


class StageReader:
    def __init__(self, node: Node, data: UserData, crash_safe_only: bool = False) -> None:
        """With `crash_safe_only`, tables of engines that promise nothing are left out."""
        self._node, self._data, self._crash_safe_only = node, data, crash_safe_only
        self._binlog = GrowingBinlog()

    def of_another(self, node: Node) -> "StageReader":
        """The same kind of reader, for a server that applies what this one has logged."""
        return StageReader(node, self._data, self._crash_safe_only)

    def snapshot(self) -> Snapshot:
        """Of a replay, whose sequences need not have come as far as the original's had."""
        reading = self.read({}, locked=False, in_transaction=True).reading
        assert reading
        return reading

    def read(
        self,
        used_values: dict[str, int],
        locked: bool,
        in_transaction: bool,
        repaired: Collection[str] = (),
    ) -> Stage:
        reading = None if locked else self._data.read_promised(self._node, used_values, repaired)
        if reading and self._crash_safe_only:
            _leave_out_unsafe(reading)
        for item in reading.objects.values() if reading and in_transaction else ():
            if item.kind == ObjectKind.SEQUENCE:
                item.counter = None  # How far it has come is durable only with the commit.
        if "sql" not in self._node.engine.capabilities:
            return Stage(reading, None)
        with self._node.admin() as admin:
            return Stage(reading, self._binlog.count(as_sql(admin.session)))


class StatementSender:
    """One session, which keeps its settings, locks and transaction from statement to statement."""

    def __init__(
        self, node: Node, undo: contextlib.ExitStack, seconds: float = _STATEMENT_SECONDS
    ) -> None:
        """`undo` closes the connections. A statement is given up after `seconds`."""
        self._node, self._undo, self._locked = node, undo, False
        self._session = self._connect(seconds)
        self._repaired: set[str] = set()
        self._used_values = UsedValues(lambda: as_sql(self._connect(seconds)))
        if isinstance(self._session, SqlSession):
            self._session.execute(FIXED_SESSION)

    def send(self, command: Command) -> DatabaseError | None:
        """Returns the server's refusal, if any. A lost connection is raised."""
        self.look_ahead(command)
        return self.send_now(command)

    def look_ahead(self, command: Command) -> None:
        """Note what can only be seen before the command has run."""
        self._node.note_command(command)
        if verb_of(command) == "repair":
            self._repaired |= names_in(text_of(command))
        if isinstance(command, str) and not self._locked:
            self._used_values.before(command.encode(errors="surrogateescape"))

    def send_now(self, command: Command) -> DatabaseError | None:
        try:
            if isinstance(command, str) and isinstance(self._session, SqlSession):
                deque(self._session.stream(command.encode(errors="surrogateescape")), maxlen=0)
                self._locked = keeps_locks(command, self._locked)
            else:
                run_statement(self._session, command, DATABASE)
        except DatabaseError as error:
            if error.disconnected:
                raise
            return error
        return None

    def stage(self, reader: StageReader) -> Stage:
        used_values, repaired = self._used_values.highest, self._repaired
        stage = reader.read(used_values, self._locked, self._in_transaction(), repaired)
        # A sound table is not checked again, since a check closes it and so makes it safer.
        if stage.reading:
            self._repaired &= {item.name for item in stage.reading.objects.values() if item.error}
        return stage

    def send_and_read(self, command: Command, before: Stage, reader: StageReader) -> Sent:
        history, was_in_transaction = self._node.history, self._in_transaction()
        self.look_ahead(command)
        sent = history.now()
        error = self.send_now(command)
        ended = history.now()
        after = self.stage(reader)
        effect = true_effect(command, before, after, was_in_transaction)
        return Sent(command, effect, sent, ended, str(error or ""), after)

    def _in_transaction(self) -> bool:
        return isinstance(self._session, SqlSession) and self._session.in_transaction()

    def _connect(self, seconds: float) -> Session:
        session = self._node.connect(self._node.deadlines.seconds(seconds))
        return self._undo.enter_context(contextlib.closing(session))


def _leave_out_unsafe(reading: Snapshot) -> None:
    """What is stored by an engine that promises nothing, and the views and triggers on that."""
    may_break = []
    for label, item in reading.objects.items():
        engine = item.unsafe_engine or item.unsafe_for_ddl
        if engine and item.kind in (ObjectKind.TABLE, ObjectKind.SEQUENCE):
            reading.leave_out(label, _NOT_CRASH_SAFE.format(engine))
            may_break.append(label)
        elif item.kind in (ObjectKind.VIEW, ObjectKind.TRIGGER):
            may_break.append(label)
    broken = (Difference(label, Change.UNUSABLE) for label in may_break)
    for label in sorted(consequences(broken, reading.objects)):
        reading.leave_out(label, _USES_UNSAFE)


def true_effect(command: Command, before: Stage, after: Stage, in_transaction: bool) -> Effect:
    """DDL first commits an open transaction, and a statement may be logged in several parts."""
    effect = effect_of(command)
    if (effect == Effect.SCHEMA and in_transaction) or has_several(command):
        return Effect.SEVERAL
    logged = (after.logged or 0) - (before.logged or 0)
    is_drop = verb_of(command) == "drop" and "TEMPORARY" not in text_of(command).upper()
    return Effect.SEVERAL if logged not in (0, 1) and not is_drop else effect
