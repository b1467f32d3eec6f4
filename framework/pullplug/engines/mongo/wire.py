"""Follows one client's conversation with a MongoDB server.

Only the answers to `hello` are changed: they name the proxy's addresses in place of the nodes' own,
and offer no compression.
"""

import struct
from collections.abc import Callable, Mapping
from typing import Any

import bson
from bson.codec_options import CodecOptions, DatetimeConversion
from bson.raw_bson import RawBSONDocument

from pullplug.engines.client_protocol import PublicAddress, Reply, Request, Unsupported
from pullplug.engines.mongo.written import writes_of
from pullplug.engines.writes import ANY, Writes
from pullplug.runtimes.stream import Stream

_HEADER = struct.Struct("<4i")
_OP_REPLY, _OP_QUERY, _OP_MSG = 1, 2004, 2013
_HAS_CHECKSUM, _MORE_TO_COME = 1, 2
_MAX_MESSAGE_BYTES = 64 << 20
_MAX_WRITES = 100
_HAS_ERROR = b"\x02errmsg\0"
_TLS_HELLO, _TLS_HANDSHAKE_FAILURE = b"\x16\x03\x01", b"\x15\x03\x03\x00\x02\x02\x28"
_LAZY: CodecOptions[RawBSONDocument] = CodecOptions(
    RawBSONDocument,
    datetime_conversion=DatetimeConversion.DATETIME_AUTO,
    unicode_decode_error_handler="replace",
)

_HELLOS = {"hello", "ismaster"}
_LOGINS = {"saslstart", "saslcontinue"}
_OPEN_TO_ALL = {*_HELLOS, *_LOGINS, "ping", "buildinfo", "endsessions", "whatsmyuri", "logout"}
_UNAUTHORIZED = (13, "Unauthorized")
_ERRORS = {
    "deadlock": (112, "WriteConflict"),
    "lock_timeout": (24, "LockTimeout"),
    "read_only": (10107, "NotWritablePrimary"),
}
# Outside a transaction the server settles conflicts itself. This is its nearest passing error.
_CONFLICT_OUTSIDE_TRANSACTION = (262, "ExceededTimeLimit")

Command = Mapping[str, Any]
OpenTransactions = dict[bytes, tuple[str, ...]]
"""The writes so far, by session. Any connection may carry a session's next command."""


class MongoConversation:
    def __init__(
        self, client: Stream, server: Stream, public: PublicAddress, transactions: OpenTransactions
    ) -> None:
        self._client, self._server, self._public = client, server, public
        self._transactions = transactions
        self._signed_in = False
        self._command: Command = {}
        self._name = ""

    def open(self) -> None:
        if self._client.peek(4)[:3] == _TLS_HELLO and self._client.peek(6)[5] == 1:
            self._client.write(_TLS_HANDSHAKE_FAILURE)
            raise Unsupported("pullplug's address offers no TLS. Turn it off in the client.")

    def read_request(self) -> Request:
        message = _read_message(self._client)
        self._command = command = _body(message)
        name = next(iter(command), "")
        self._name, target = name.lower(), command.get(name)
        if not (self._signed_in or self._name in _OPEN_TO_ALL):
            return Request(message)
        text = f"{name} {target}" if isinstance(target, str) else name
        changes = writes_of(command, ANY)
        is_write = bool(changes.rows) or changes.is_unknown
        writes: tuple[str, ...] = (text,) if is_write else ()
        if self._in_transaction:
            session = command["lsid"].raw
            earlier = () if "startTransaction" in command else self._transactions.get(session, ())
            self._transactions[session] = writes = (*earlier[-_MAX_WRITES:], *writes)
            commits = self._name == "committransaction" and bool(writes)
        else:
            commits = is_write and not _flags(message) & _MORE_TO_COME
        disturbs = is_write or self._in_transaction or changes != Writes()
        writes = writes if is_write or commits else ()
        return Request(message, text, writes, is_write, commits, disturbs)

    def exchange(self, request: Request, out: Callable[[bytes], None]) -> Reply:
        if not (self._signed_in or self._name in _OPEN_TO_ALL):
            # A native server asks for no password, and is private but for this address.
            advice = "Use DATABASE_URL, or {user} and {password}."
            text = f"Command {self._name} requires authentication. {advice}"
            self._answer(request, _error(*_UNAUTHORIZED, text))
            return Reply(str(_UNAUTHORIZED[0]))
        self._server.write(request.message)
        reply, more = Reply(), not _flags(request.message) & _MORE_TO_COME
        while more:
            message = _read_message(self._server)
            more = bool(_flags(message) & _MORE_TO_COME)
            if self._name in _HELLOS:
                message = self._with_public_addresses(message)
            elif self._name in _LOGINS:
                self._signed_in |= _body(message).get("done") is True
            elif request.writes or _HAS_ERROR in message:
                reply = _outcome(_body(message))
            out(message)
        return reply

    def fail(self, request: Request, error: str) -> str:
        code, name = _ERRORS[error]
        if error == "deadlock" and not self._in_transaction:
            code, name = _CONFLICT_OUTSIDE_TRANSACTION
        answer = _error(code, name, f"{name}. Please retry your operation or transaction.")
        done = f"The client got error {code} ({name}), and the server never saw the command."
        if self._in_transaction:
            answer["errorLabels"] = ["TransientTransactionError"]
            done += self._abort_transaction()
        elif "txnNumber" in self._command and error != "lock_timeout":
            answer["errorLabels"] = ["RetryableWriteError"]
        self._answer(request, answer)
        return done

    @property
    def _in_transaction(self) -> bool:
        return self._command.get("autocommit") is False and "lsid" in self._command

    def _abort_transaction(self) -> str:
        same = {key: self._command[key] for key in ("lsid", "txnNumber", "autocommit")}
        self._server.write(_op_msg({"abortTransaction": 1, **same, "$db": "admin"}, 0))
        aborted = _body(_read_message(self._server)).get("ok")
        return " The server confirmed the abort of the transaction." if aborted else ""

    def _answer(self, request: Request, document: Command) -> None:
        _, number, _, operation = _HEADER.unpack_from(request.message)
        if operation != _OP_MSG:
            raise Unsupported("It sent a command in a form older than OP_MSG.")
        if not _flags(request.message) & _MORE_TO_COME:
            self._client.write(_op_msg(document, number))

    def _with_public_addresses(self, message: bytes) -> bytes:
        hello = dict(_body(message))
        hello.pop("compression", None)
        for key in hello.keys() & {"hosts", "passives", "arbiters"}:
            hello[key] = [self._public(host) for host in hello[key]]
        for key in hello.keys() & {"me", "primary"}:
            hello[key] = self._public(hello[key])
        _, number, answers, operation = _HEADER.unpack_from(message)
        if operation == _OP_MSG:
            return _op_msg(hello, answers, number, _flags(message) & ~_HAS_CHECKSUM)
        rest = message[_HEADER.size : _body_start(message)] + bson.encode(hello)
        return _HEADER.pack(_HEADER.size + len(rest), number, answers, operation) + rest


def _read_message(stream: Stream) -> bytes:
    size = int.from_bytes(stream.peek(4), "little")
    if not _HEADER.size < size <= _MAX_MESSAGE_BYTES:
        raise Unsupported("It does not speak MongoDB's protocol.")
    return stream.read(size)


def _number_at(message: bytes, at: int) -> int:
    return int.from_bytes(message[at : at + 4], "little")


def _flags(message: bytes) -> int:
    return _number_at(message, _HEADER.size) if _number_at(message, 12) == _OP_MSG else 0


def _body_start(message: bytes) -> int:
    operation, at = _number_at(message, 12), _HEADER.size + 4
    if operation == _OP_REPLY:
        return at + 16
    if operation == _OP_QUERY:
        return message.index(b"\0", at) + 9
    if operation != _OP_MSG:
        raise Unsupported("pullplug's address offers no compression, and no legacy operations.")
    while message[at]:  # A section of documents, such as those to insert.
        at += 1 + _number_at(message, at + 1)
    return at + 1


def command_in(request: Request) -> Command:
    return _body(request.message)


def _body(message: bytes) -> Command:
    at = _body_start(message)
    document = RawBSONDocument(message[at : at + _number_at(message, at)], _LAZY)
    inner: Command = document.get("$query", document)
    return inner


def _op_msg(document: Command, answers: int, number: int = 0, flags: int = 0) -> bytes:
    rest = struct.pack("<IB", flags, 0) + bson.encode(document)
    return _HEADER.pack(_HEADER.size + len(rest), number, answers, _OP_MSG) + rest


def _error(code: int, name: str, text: str) -> dict[str, Any]:
    return {"ok": 0.0, "errmsg": text, "code": code, "codeName": name}


def _outcome(answer: Command) -> Reply:
    problems = [*answer.get("writeErrors", ()), answer.get("writeConcernError")]
    problem = next(filter(None, problems), None) if answer.get("ok") else answer
    if not problem:
        return Reply()
    return Reply(str(problem.get("code", "unknown")), str(problem.get("errmsg", "")))
