"""One DDL statement, with what the schema is before it and should be after it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pullplug.engines.contents import ObjectKind, keeping_error
from pullplug.engines.engine import Admin
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.ddl import session_state
from pullplug.engines.statements import text_of, verb_of
from pullplug.errors import PullplugError, TimedOut
from pullplug.history.events import Catalog, Outcome, SchemaRead
from pullplug.nodes.node import Node
from pullplug.results.causes import Cause
from pullplug.workloads.schemas import Statement, read_catalog, run_statement

# Atomic DDL may leave the deleting of files to a background thread.
_CLEAN_UP_SECONDS = 20
_FIXED_CLOCK = "SET timestamp = 1700000000"


@dataclass(frozen=True)
class ExpectedSchema:
    """A database before a statement, and after it as seen on a twin."""

    database: str
    before: Catalog
    after: Catalog
    logged_before: int | None
    """None without a binlog, and for a statement that changes only rows, which leaves no text."""
    prepare: Sequence[Statement]

    @property
    def databases(self) -> tuple[str, str]:
        return self.database, _twin_of(self.database)


def run_on_twin(node: Node, prepare: Sequence[Statement], statement: Statement) -> ExpectedSchema:
    database = node.recorder.new_name("ddl")
    twin = _twin_of(database)
    with node.admin() as admin:
        for name in (twin, database):
            admin.create_database(name)
            _send(node, name, prepare)
        before, _ = read_catalog(admin, database)
        if read_catalog(admin, twin, shown_as=database)[0] != before:
            raise PullplugError(
                "The statements before the change give other rows or definitions each time that "
                "they run, as UUID() does, so its result cannot be foretold. Use fixed values."
            )
        logged = admin.logged_statements(twin)
        _send(node, twin, [*_session_state(prepare), statement])
        is_logged = admin.logged_statements(twin) != logged
        after, _ = read_catalog(admin, twin, shown_as=database)
        logged = admin.logged_statements(database) if is_logged else None
        admin.make_durable()
    if before == after:
        raise PullplugError(f"{statement!r} changes nothing, so nothing could be checked.")
    return ExpectedSchema(database, before, after, logged, prepare)


class SchemaChange:
    """Call it to send the statement. The next check reads what became of it."""

    def __init__(self, node: Node, statement: Statement, expected: ExpectedSchema) -> None:
        self._node = node
        self._statement = statement
        self._expected = expected
        self._outcome: Outcome | None = None

    def __call__(self) -> None:
        self._outcome = Outcome.UNKNOWN
        # An error proves nothing, since DDL can fail after it has done some of its work.
        with contextlib.suppress(DatabaseError):
            statements = [*_session_state(self._expected.prepare), self._statement]
            _send(self._node, self._expected.database, statements)
            self._outcome = Outcome.ACKNOWLEDGED

    def read(self, admin: Admin) -> Iterator[SchemaRead]:
        """What became of the statement, if it was sent since the last reading."""
        outcome, self._outcome = self._outcome, None
        if outcome is None:
            return
        node, expected, database = self._node, self._expected, self._expected.database
        node.deadlines.until(lambda: not admin.is_finishing_ddl(), "the server to finish its DDL")
        damage, causes = _check_tables(node, admin, database)
        found, amount = read_catalog(admin, database)
        logged = None if expected.logged_before is None else admin.logged_statements(database)

        statement = self._statement
        yield SchemaRead(
            node.name,
            text_of(statement),
            outcome,
            expected.before,
            expected.after,
            found,
            [path for _, path in lasting_orphans(node, admin, [database])],
            damage,
            None if logged is None else logged != expected.logged_before,
            verb_of(statement),
            prepare=list(map(text_of, expected.prepare)),
            database=database,
            causes=causes,
            amount=amount,
        )


def lasting_orphans(node: Node, admin: Admin, databases: list[str]) -> list[tuple[str, str]]:
    """Each file that belongs to no table, with its database, once the server has tidied up."""

    def orphans() -> list[tuple[str, str]]:
        files = node.sandbox.data_files()
        return [(name, path) for name in databases for path in admin.orphan_files(name, files)]

    found = orphans()
    # Only the engine's own files are deleted in the background, and never a definition.
    may_go = found and not any(name.endswith(".frm") for _, name in found)
    if not (may_go and "atomic_ddl" in node.engine.capabilities):
        return found
    if admin.finish_purge():
        return orphans()
    with contextlib.suppress(TimedOut):
        node.deadlines.until(lambda: not orphans(), "files to go", _CLEAN_UP_SECONDS, 0.1)
    return orphans()


def _check_tables(node: Node, admin: Admin, database: str) -> tuple[list[str], tuple[Cause, ...]]:
    """What the server's own check objects to, and the causes that all the damaged tables share."""
    reader, damage, marks = admin.contents(), [], []
    reader.watch_log(node.boot.lines)
    for item in reader.objects(database):
        with keeping_error(reader, item):
            if item.kind == ObjectKind.TABLE and (problems := reader.check(item)):
                damage += problems
                item.error = problems[0]
                marks.append(set(reader.diagnose(item, node.sandbox.data_files())))
    shared = set.intersection(*marks) if marks else set()
    return damage, tuple(sorted(mark for mark in shared if isinstance(mark, Cause)))


def _send(node: Node, database: str, statements: Sequence[Statement]) -> None:
    """Run statements on a connection of their own, whose locks end with it."""
    with contextlib.closing(node.connect()) as session:
        if "sql" in node.engine.capabilities:
            # The twin must get the same values from NOW().
            statements = [f"USE {database}", _FIXED_CLOCK, *statements]
        for statement in statements:
            run_statement(session, statement, database)


def _session_state(prepare: Sequence[Statement]) -> list[str]:
    return session_state([statement for statement in prepare if isinstance(statement, str)])


def _twin_of(database: str) -> str:
    return f"{database}_twin"
