"""A connection to an SQL server."""

import os
import ssl
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import pymysql
from pymysql.connections import Connection
from pymysql.constants import COMMAND, SERVER_STATUS
from pymysql.cursors import SSCursor

from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.messages import ErrorMessages
from pullplug.errors import Unavailable
from pullplug.runtimes.ports import LOOPBACK
from pullplug.runtimes.sandbox import Endpoint

# Errors after which a write is certainly not applied, even as the answer to COMMIT. Any other
# leaves it unknown: 1180 (error during commit) and 1317 (interrupted) can follow a commit.
_REFUSALS = {
    1047: "the Galera node is not ready",
    1062: "duplicate key",
    1205: "lock wait timeout",
    1213: "deadlock",
    1290: "read-only server",
    1836: "read-only mode",
}
# The loser of a conflict gets these. So can a commit that was on its way to the peers when its node
# left the group, and the peers may then apply it.
_GROUP_CONFLICT, _GALERA_CONFLICT = 3101, 1213
_CLIENT_ERRORS = range(2000, 3000)
# Shutdown in progress, aborted connection, killed connection, idle timeout.
_DISCONNECT_CODES = (1053, 1152, 1927, 4031)
# Out of disk, memory or connections; node not ready; lock timeout; deadlock; interrupted; too slow.
_TRANSIENT = (3, 28, 1021, 1037, 1038, 1040, 1041, 1047, 1114, 1205, 1213, 1317, 1969, 3024)
_CONNECT_SECONDS = 10
CONSTRAINT_ERRORS = ("1062", "1451", "1452", "3819", "4025")
"""A unique key, a foreign key or a CHECK refused the values."""


class SqlSession:
    """Autocommits. Errors are raised as DatabaseError, with the server's number as the code."""

    def __init__(
        self,
        endpoint: Endpoint,
        seconds: float | None,
        database: str | None,
        tls: bool = False,
        galera: bool = False,
        messages: ErrorMessages | None = None,
    ) -> None:
        """With `messages`, the server's errors lose the values that they quote."""
        self._galera, self._messages = galera, messages
        # A start-up is polled, and the driver takes a millisecond to describe each refusal.
        if endpoint.socket and not os.path.exists(endpoint.socket):
            raise self._classified(pymysql.OperationalError(2003, "The server has no socket"))
        self.watchers: list[Callable[[str | bytes], object]] = []
        """These are shown each statement before it is sent."""
        self.on_answer: Callable[[int, bool], object] | None = None
        """It is told how many rows that touched, and whether a transaction is open."""
        try:
            self.connection: Connection[Any] = pymysql.connect(
                unix_socket=endpoint.socket or None,
                host=LOOPBACK,
                port=endpoint.port,
                user="root",
                password=endpoint.password,
                database=database,
                autocommit=True,
                # A greeting claims autocommit even where the server's default is off.
                init_command="SET autocommit = 1",
                ssl=any_certificate() if tls else None,
                ssl_disabled=not tls,
                connect_timeout=_CONNECT_SECONDS,
                read_timeout=seconds,
                write_timeout=seconds,
            )
        except (pymysql.MySQLError, OSError) as error:
            raise self._classified(error) from None
        self._cursor = self.connection.cursor()
        self.tag = str(self.connection.thread_id())  # type: ignore[no-untyped-call]

    def execute(self, statement: str, arguments: Sequence[object] | None = None) -> int:
        """Run a statement, with `%s` for each argument. Returns how many rows it changed."""
        for watcher in self.watchers:
            watcher(statement)
        try:
            changed: int = self._cursor.execute(statement, arguments)
        except (pymysql.MySQLError, OSError) as error:
            raise self._classified(error) from None
        return self._answered(changed)

    def change_rows(self, statement: str) -> int:
        """As `execute`, for a statement with no arguments and no result. It skips the cursor."""
        for watcher in self.watchers:
            watcher(statement)
        try:
            changed: int = self.connection.query(statement)
        except (pymysql.MySQLError, OSError) as error:
            raise self._classified(error) from None
        return self._answered(changed)

    def query(
        self, statement: str, arguments: Sequence[object] | None = None
    ) -> list[tuple[Any, ...]]:
        self.execute(statement, arguments)
        return list(self._cursor.fetchall())

    def value(self, statement: str, arguments: Sequence[object] | None = None) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.query(statement, arguments)
        return rows[0][0] if rows else None

    def stream(self, statement: bytes) -> Iterator[tuple[bytes | None, ...]]:
        """The rows of all its results, undecoded and one at a time."""
        for watcher in self.watchers:
            watcher(statement)
        connection = self.connection
        usual = connection.decoders, connection.use_unicode, connection.encoding
        # The driver still decodes the columns' names, which may be in any character set.
        connection.decoders, connection.use_unicode, connection.encoding = {}, False, "latin-1"
        try:
            with connection.cursor(SSCursor) as cursor:
                cursor.execute(statement)  # type: ignore[call-overload]
                yield from cursor
                while cursor.nextset():
                    yield from cursor
                self._answered(cursor.rowcount)
        except (pymysql.MySQLError, OSError) as error:
            raise self._classified(error) from None
        finally:
            connection.decoders, connection.use_unicode, connection.encoding = usual

    def texts(self, statement: str) -> list[list[str]]:
        """The rows as text, whatever bytes they hold. NULL is an empty string."""
        rows = self.stream(statement.encode())
        return [[(cell or b"").decode(errors="backslashreplace") for cell in row] for row in rows]

    def in_transaction(self) -> bool:
        try:
            self.connection.ping(reconnect=False)  # An error does not bring the server's status.
        except (pymysql.MySQLError, OSError) as error:
            raise self._classified(error) from None
        status: int = self.connection.server_status  # type: ignore[attr-defined]
        return bool(status & SERVER_STATUS.SERVER_STATUS_IN_TRANS)

    def allow_several_statements(self) -> None:
        """In one call, as the mysql client does. PyMySQL offers this only when it connects."""
        connection: Any = self.connection
        connection._execute_command(COMMAND.COM_SET_OPTION, bytes(2))  # noqa: SLF001
        connection._read_packet()  # noqa: SLF001

    def records(self, statement: str) -> list[dict[str, Any]]:
        """The rows, each keyed by the names of its columns."""
        rows = self.query(statement)
        names = [column[0] for column in self._cursor.description]
        return [dict(zip(names, row, strict=True)) for row in rows]

    def use(self, database: str) -> None:
        """A replica's filters judge a logged statement by the database that it ran in."""
        self.execute(f"USE {quote_name(database)}")

    def status(self, like: str = "%") -> dict[str, str]:
        return dict(self.query("SHOW GLOBAL STATUS LIKE %s", (like,)))

    def variables(self) -> dict[str, str]:
        return dict(self.query("SHOW GLOBAL VARIABLES"))

    def close(self) -> None:
        if self.connection.open:
            self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _answered(self, rows: int) -> int:
        if self.on_answer:
            status: int = self.connection.server_status  # type: ignore[attr-defined]
            self.on_answer(rows, bool(status & SERVER_STATUS.SERVER_STATUS_IN_TRANS))
        return rows

    def _classified(self, error: Exception) -> DatabaseError:
        numbered = isinstance(error, pymysql.MySQLError) and len(error.args) > 1
        code = error.args[0] if numbered else 0
        said = str(error.args[1] if numbered else error) or "The connection is closed"
        is_ours = not code or code in _CLIENT_ERRORS
        conflict = code == _GROUP_CONFLICT or (self._galera and code == _GALERA_CONFLICT)
        return DatabaseError(
            str(code),
            self._messages.without_values(code, said) if self._messages and not is_ours else said,
            refused=code in _REFUSALS and not conflict,
            disconnected=is_ours or code in _DISCONNECT_CODES,
            transient=code in _TRANSIENT,
            conflict=conflict,
            whole_message=said,
        )


def as_sql(session: object) -> SqlSession:
    if not isinstance(session, SqlSession):
        raise Unavailable("sql", "This scenario needs a server that speaks SQL.")
    return session


def any_certificate() -> ssl.SSLContext:
    """The server is our own, on loopback, and made up its certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
