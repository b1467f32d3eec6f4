"""One DDL statement in a database of its own, whose result a twin database shows beforehand."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from pullplug.engines.engine import Admin
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.classifier import session_state
from pullplug.engines.statements import Effect, text_of
from pullplug.errors import PullplugError
from pullplug.history.events import Event, Outcome, SchemaRead
from pullplug.nodes.node import Node
from pullplug.oracle.snapshot import Snapshot
from pullplug.oracle.stages import Promise, Sent, Stage
from pullplug.run.scenario_run import ScenarioRun
from pullplug.run.stage_check import StageCheck
from pullplug.run.stages import FIXED_SESSION
from pullplug.workloads.schemas import Statement, run_statement


class SchemaChange:
    """Call it to send the statement. The next check reads what became of it."""

    def __init__(
        self, run: ScenarioRun, node: Node, prepare: Sequence[Statement], statement: Statement
    ) -> None:
        self._node, self._prepare, self._statement = node, prepare, statement
        self._database = database = node.recorder.new_name("ddl")
        self._outcome: Outcome | None = None
        self._data, twin = run.data.of_database(database), f"{database}_twin"
        run.data.checked_elsewhere(database, twin)
        with node.admin() as admin:
            for name in (twin, database):
                admin.create_database(name)
                self._send(name, prepare)
            before = self._data.read_before_fault(node)
            if before.unlike(self._renamed(run.data.of_database(twin).read(node), twin)):
                raise PullplugError(
                    "The statements before the change give other rows or definitions each time "
                    "that they run, as UUID() does, so its result cannot be foretold. Use fixed "
                    "values."
                )
            logged = admin.logged_statements(twin)
            self._send(twin, self._with_session())
            added = (admin.logged_statements(twin) or 0) - (logged or 0)
            after = self._renamed(run.data.of_database(twin).read_before_fault(node), twin)
            # A statement that changes only rows leaves no text in the binlog.
            logged = admin.logged_statements(database) if added else None
            admin.make_durable()
        if not before.unlike(after):
            raise PullplugError(f"{statement!r} changes nothing, so nothing could be checked.")
        done = Stage(after, None if logged is None else logged + added)
        sent = Sent(statement, Effect.SCHEMA, 0.0, 0.0, "", done)
        self._promise = Promise(Stage(before, logged), sent, interrupted=True)
        run.auditor.add_hook(node, self._read)

    def __call__(self) -> None:
        self._outcome = Outcome.UNKNOWN
        # An error proves nothing, since DDL can fail after it has done some of its work.
        with contextlib.suppress(DatabaseError):
            self._send(self._database, self._with_session())
            self._outcome = Outcome.ACKNOWLEDGED

    def _read(self, admin: Admin) -> Iterator[Event]:
        """What became of the statement, if it was sent since the last reading."""
        outcome, self._outcome = self._outcome, None
        if outcome is None:
            return
        check = StageCheck(self._node, admin, self._data, self._promise)
        prepare = list(map(text_of, self._prepare))
        for event in check.events(admin.logged_statements(self._database)):
            is_schema = isinstance(event, SchemaRead)
            yield structs.replace(event, outcome=outcome, prepare=prepare) if is_schema else event

    def _renamed(self, snapshot: Snapshot, twin: str) -> Snapshot:
        """A snapshot of the twin, as if it were of the statement's own database."""

        def own(text: str) -> str:
            return text.replace(twin, self._database)

        objects = {
            own(label): replace(
                item,
                database=own(item.database),
                name=own(item.name),
                definition=own(item.definition),
            )
            for label, item in snapshot.objects.items()
        }
        rows = {own(label): rows for label, rows in snapshot.rows.items()}
        return replace(
            snapshot, objects=objects, rows=rows, ignored=set(map(own, snapshot.ignored))
        )

    def _with_session(self) -> list[Statement]:
        settings = session_state([each for each in self._prepare if isinstance(each, str)])
        return [*settings, self._statement]

    def _send(self, database: str, statements: Sequence[Statement]) -> None:
        """Run statements on a connection of their own, whose locks end with it."""
        with contextlib.closing(self._node.connect()) as session:
            if "sql" in self._node.engine.capabilities:
                statements = [f"USE {database}", FIXED_SESSION, *statements]
            for statement in statements:
                run_statement(session, statement, database)
