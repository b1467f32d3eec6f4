"""Follows one client's conversation with an SQL server, and changes no byte after the login."""

from collections.abc import Callable
from enum import IntEnum

from pullplug.engines.client_protocol import Account, Reply, Request
from pullplug.engines.sql.classifier import SqlKind
from pullplug.engines.sql.wire_login import DEPRECATE_EOF, QUERY_ATTRIBUTES, Login
from pullplug.engines.sql.wire_packets import (
    AUTOCOMMIT,
    HEADER,
    IN_TRANSACTION,
    ReplyReader,
    error_payload,
    framed,
    next_sequence,
    payload_of,
    read_packet,
)
from pullplug.engines.sql.wire_parameters import Prepared, after_attributes
from pullplug.engines.sql.wire_statements import WRITING, Statements, Transaction, read_statements
from pullplug.runtimes.stream import Closed, Stream


class Code(IntEnum):
    """The commands that need more than a reply of one result."""

    QUIT = 0x01
    QUERY = 0x03
    FIELD_LIST = 0x04
    STATISTICS = 0x09
    CHANGE_USER = 0x11
    BINLOG_DUMP = 0x12
    PREPARE = 0x16
    EXECUTE = 0x17
    LONG_DATA = 0x18
    CLOSE = 0x19
    RESET = 0x1A
    FETCH = 0x1C
    BINLOG_DUMP_GTID = 0x1E
    BULK_EXECUTE = 0xFA


_UNANSWERED = (Code.QUIT, Code.LONG_DATA, Code.CLOSE)
_ANSWERED_BY_ROWS = (Code.FIELD_LIST, Code.FETCH, Code.BINLOG_DUMP, Code.BINLOG_DUMP_GTID)
_LAST_PREPARED = 0xFFFFFFFF
"""With this number, MariaDB's drivers execute a statement in the same breath as they prepare it."""
_NO_SQL = Statements("", ())
_ROLLBACK = b"ROLLBACK AND NO CHAIN NO RELEASE"
_DEADLOCK = 1213
_ERRORS = {
    "deadlock": (
        _DEADLOCK,
        "40001",
        "Deadlock found when trying to get lock; try restarting transaction",
    ),
    "lock_timeout": (1205, "HY000", "Lock wait timeout exceeded; try restarting transaction"),
    "read_only": (
        1290,
        "HY000",
        "The server is running with the --read-only option so it cannot execute this statement",
    ),
}


class SqlConversation:
    def __init__(self, client: Stream, server: Stream, account: Account) -> None:
        self._client, self._server = client, server
        self._login = Login(client, server, account)
        self._prepared: dict[int, Prepared] = {}
        self._state = self._if_successful = Transaction()
        self._preparing = _NO_SQL

    @property
    def _has_attributes(self) -> bool:
        return bool(self._login.capabilities & QUERY_ATTRIBUTES)

    def open(self) -> None:
        self._note_status(self._login.connect(), ())

    def read_request(self) -> Request:
        message = read_packet(self._client)
        statements = self._statements(payload_of(message))
        self._if_successful, committed = self._state.after(statements)
        is_write = any(kind in WRITING for kind in statements.kinds)
        is_ddl = any(kind in (SqlKind.DDL, SqlKind.LOCK) for kind in statements.kinds)
        return Request(
            message,
            statements.text,
            writes=committed or (self._if_successful.writes if is_write else ()),
            is_write=is_write,
            commits=bool(committed),
            disturbs_audit=is_write or bool(committed) or is_ddl,
        )

    def exchange(self, request: Request, out: Callable[[bytes], None]) -> Reply:
        code = request.message[HEADER]
        if code == Code.CHANGE_USER:
            self._note_status(self._login.change_user(payload_of(request.message)), ())
            return Reply()
        self._server.write(self._with_unsent_types(request.message))
        reply = self._reader(out)
        if code == Code.PREPARE:
            number, parameters = reply.prepared()
            prepared = Prepared(self._preparing, parameters, self._has_attributes)
            self._prepared[number] = self._prepared[_LAST_PREPARED] = prepared
        elif code in _ANSWERED_BY_ROWS:
            reply.rows()
        elif code == Code.STATISTICS:
            reply.packet()
        elif code not in _UNANSWERED:
            reply.results(self._send_file)
        if reply.error == _DEADLOCK or (reply.error and request.commits and reply.status is None):
            self._state = Transaction(self._state.autocommit)
        else:
            self._note_status(reply.status, self._if_successful.writes)
        return Reply(str(reply.error or ""), reply.message)

    def fail(self, request: Request, error: str) -> str:
        code, state, message = _ERRORS[error]
        done = f"The client got error {code}, and the server never saw the statement."
        payload = payload_of(request.message)
        if payload[0] == Code.EXECUTE and (prepared := self._executed(payload)):
            prepared.keep_types(payload)
            self._send_own(bytes([Code.RESET]) + payload[1:5])  # It drops values sent in advance.
        if code == _DEADLOCK or (request.commits and self._state.open):
            no_attributes = b"\0\1" if self._has_attributes else b""
            self._send_own(bytes([Code.QUERY]) + no_attributes + _ROLLBACK)
            done += " The server confirmed the rollback of the transaction."
        answer = error_payload(code, state, message)
        self._client.write(framed(answer, next_sequence(request.message)))
        return done

    def _statements(self, payload: bytes) -> Statements:
        code, number = payload[0], int.from_bytes(payload[1:5], "little")
        if code == Code.QUERY:
            return read_statements(
                payload[after_attributes(payload) if self._has_attributes else 1 :]
            )
        if prepared := self._executed(payload):
            return prepared.statements
        if code == Code.PREPARE:
            self._preparing = read_statements(payload[1:])
        elif code == Code.CLOSE:
            self._prepared.pop(number, None)
        return _NO_SQL

    def _reader(self, out: Callable[[bytes], None]) -> ReplyReader:
        return ReplyReader(self._server, out, not self._login.capabilities & DEPRECATE_EOF)

    def _note_status(self, status: int | None, writes: tuple[str, ...]) -> None:
        """The server's own word on the transaction overrides what the statements implied."""
        if status is not None:
            is_open = bool(status & IN_TRANSACTION)
            self._state = Transaction(bool(status & AUTOCOMMIT), is_open, writes if is_open else ())

    def _send_file(self) -> None:
        while len(packet := read_packet(self._client)) > HEADER:
            self._server.write(packet)
        self._server.write(packet)

    def _with_unsent_types(self, message: bytes) -> bytes:
        prepared = self._executed(message[HEADER : HEADER + 5])
        if prepared and prepared.unsent_types and message[HEADER] == Code.EXECUTE:
            return framed(prepared.with_types(payload_of(message)), 0)
        return message

    def _executed(self, payload: bytes) -> Prepared | None:
        is_execute = payload[0] in (Code.EXECUTE, Code.BULK_EXECUTE)
        return self._prepared.get(int.from_bytes(payload[1:5], "little")) if is_execute else None

    def _send_own(self, payload: bytes) -> None:
        """Send a command that the client knows nothing of."""
        self._server.write(framed(payload, 0))
        reply = self._reader(lambda packet: None)
        reply.results(self._send_file)
        if reply.error:  # As for a rollback in XA. The end of the connection rolls that back.
            raise Closed
        self._note_status(reply.status, self._state.writes)
