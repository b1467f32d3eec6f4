"""A server on which the body of an SQL file has been run."""

import contextlib
import re
from collections.abc import Iterator
from functools import partial

from pullplug.api.lab import Lab
from pullplug.cases.default_settings import with_defaults
from pullplug.cases.sessions import MAIN, Sending, Sessions
from pullplug.cases.sql.script import Script
from pullplug.cases.sql.statements import Statement
from pullplug.engines.contents import DATABASE, Cells
from pullplug.engines.session import DatabaseError, Session
from pullplug.engines.sql import words
from pullplug.engines.sql.options import NO_GTIDS, SQL_FILE_DEFAULTS
from pullplug.engines.sql.session import SqlSession, as_sql, quote_name
from pullplug.errors import PullplugError
from pullplug.history.events import Omitted
from pullplug.results.model import LeftOut
from pullplug.run.stages import FIXED_SESSION

_UNKNOWN_DATABASE = "1049"
_TEMPORARY = re.compile(rb"CREATE\s+(OR\s+REPLACE\s+)?TEMPORARY\b", re.I)
_IN_SYSTEM_DATABASE = re.compile(
    rb"USE\s+`?(mysql|sys)\b|(CREATE|ALTER|DROP|INSERT|UPDATE|DELETE)\b[^(]{0,60}?\s`?(mysql|sys)`?\.",
    re.I,
)


class ScriptServer:
    def __init__(self, lab: Lab, script: Script) -> None:
        """The sessions stay open, and with them any transaction that the file leaves so."""
        self.lab, self.script = lab, script
        defaults = SQL_FILE_DEFAULTS | ({} if script.uses_gtids else NO_GTIDS)
        self.server = lab.server(
            with_defaults(lab, script.settings, defaults), tap=not script.recovery_time
        )
        control = lab.controls[self.server.name]
        self.node, self.sessions = control.node, Sessions(control, self._set_up)
        self._first_database = lab.run.nodes.users_database()
        self.left_out: list[LeftOut] = []
        with self.server.sql() as db:
            self._first_variables = db.variables()
        last = MAIN
        for last, statement in script.body():
            place = f"{script.path.name}, line {statement.line}"
            self.sessions.send(last, Sending(statement.text, place, partial(self.fail, statement)))
            self._note_what_is_not_read(statement)
        self.sessions.settle()
        self.database = "" if self._first_database == DATABASE else self._first_database
        if session := self.sessions.idle_session(last):
            self.database = as_sql(session).texts("SELECT CONVERT(DATABASE() USING binary)")[0][0]

    def twin(self) -> "ScriptServer":
        """Another server that has run the same statements, and then lost its connections."""
        twin = ScriptServer(self.lab, self.script)
        twin.sessions.close()
        self.lab.run.data.skip_audits(twin.node)
        return twin

    def connect(self) -> SqlSession:
        """A connection in the file's last database, with the settings that the server began with.

        SET GLOBAL ends at a restart, so it must have no say in what is compared.
        """
        try:
            db = self.server.sql()
        except DatabaseError as error:
            if error.code != _UNKNOWN_DATABASE:
                raise
            raise PullplugError(
                f"{self.script.path.name} drops the database {DATABASE}, which pullplug connects "
                "to. Leave it there, or make it again."
            ) from None
        for name, value in db.variables().items():
            if (first := self._first_variables.get(name, value)) != value:
                with contextlib.suppress(DatabaseError):  # Not all can be set for one session.
                    typed = int(first) if first.isdecimal() else first
                    db.execute(f"SET SESSION {quote_name(name)} = %s", (typed,))
        if self.database:
            db.execute(f"USE {quote_name(self.database)}")
        return db

    def results(self, db: SqlSession, statement: Statement, strict: bool = True) -> Iterator[Cells]:
        """A statement's rows. Unless `strict`, its error is a result like any other."""
        try:
            yield from db.stream(statement.text)
        except DatabaseError as error:
            if error.disconnected:
                raise
            if strict:
                self.fail(statement, error)
            yield b"error", f"{error.whole_message} (error {error.code})".encode()

    def leave_out_statements(self, unrun: list[Statement], kind: str) -> None:
        """List the statements that are not compared because the data is harmed already."""
        reason = f"the recovery had already left a finding of the kind {kind}"
        self.node.history.record(
            Omitted([LeftOut(f"result of line {s.line}", reason) for s in unrun])
        )

    def _set_up(self, session: Session) -> None:
        as_sql(session).allow_several_statements()
        if self._first_database != DATABASE:
            as_sql(session).execute(f"USE {quote_name(self._first_database)}")
        if self.script.after:
            as_sql(session).execute(FIXED_SESSION)

    def fail(self, statement: Statement, error: DatabaseError) -> None:
        raise self.script.error(statement.line, f"`{statement}` failed: {error}") from None

    def _note_what_is_not_read(self, statement: Statement) -> None:
        if _TEMPORARY.match(statement.text):
            name = words.defined_table(statement.text[:400].decode(errors="replace"))
            self.left_out.append(LeftOut(name or str(statement), "it is temporary"))
        elif found := _IN_SYSTEM_DATABASE.match(statement.text):
            database = (found[1] or found[3]).decode().lower()
            reason = "it is the server's own, though the file works in it"
            self.left_out.append(LeftOut(f"database {database}", reason))
