"""A connection to a MongoDB server."""

import contextlib
import socket
import struct
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote

import bson
import pymongo
from pymongo import errors
from pymongo.client_session import ClientSession
from pymongo.monitoring import CommandListener
from pymongo.write_concern import WriteConcern

from pullplug.engines.contents import DATABASE
from pullplug.engines.mongo.messages import without_values
from pullplug.engines.session import DatabaseError
from pullplug.errors import Unavailable
from pullplug.runtimes.ports import LOOPBACK
from pullplug.runtimes.sandbox import Endpoint

Document = dict[str, Any]

# Errors after which a write is certainly not applied, even as the answer to a commit. Any other
# leaves it unknown, as does a write concern's error whatever its code.
_REFUSALS = {
    112: "WriteConflict",
    11000: "DuplicateKey",
    13435: "NotPrimaryNoSecondaryOk",
}
# Lock timeout or busy; too slow; out of memory; shutting down; a change of primary; object busy.
_TRANSIENT = (24, 46, 50, 146, 91, 11600, 189, 10107, 11602, 13435, 13436, 314)
_CONNECT_SECONDS = 10
_GREETING_SECONDS = 0.2
_OP_MSG = 2013


class MongoSession:
    """`db` is the scenario's database, with the run's write concern. The driver never retries."""

    def __init__(
        self,
        endpoint: Endpoint,
        write_concern: Mapping[str, Any],
        seconds: float | None,
        listeners: Sequence[CommandListener] = (),
    ) -> None:
        _knock(endpoint)
        self.hides_rows = endpoint.hides_rows
        self.tag = f"pullplug-{uuid.uuid4().hex[:12]}"
        self.write_concern = WriteConcern(**write_concern)
        self.client: pymongo.MongoClient[Document] = pymongo.MongoClient(
            address(endpoint),
            appname=self.tag,
            event_listeners=listeners,
            retryReads=False,
            retryWrites=False,
            serverMonitoringMode="poll",
            serverSelectionTimeoutMS=2000,
            connectTimeoutMS=_CONNECT_SECONDS * 1000,
            socketTimeoutMS=seconds and int(seconds * 1000),
        )
        self.db = self.client.get_database(DATABASE, write_concern=self.write_concern)
        try:
            self.command("ping")
        except DatabaseError:
            self.close()
            raise

    @cached_property
    def logical_session(self) -> ClientSession:
        """What the commands of a transaction must share."""
        return self.client.start_session(causal_consistency=False)

    def command(self, command: str | Mapping[str, Any], database: str = "admin") -> Document:
        """Run a command. Errors are raised as DatabaseError, with the server's code."""
        with classified(self.hides_rows):
            return self.client[database].command(
                command if isinstance(command, str) else {**command}
            )

    def write(self, command: Document, database: str, session: ClientSession | None) -> int:
        """Send a write command once, and return how many documents it matched.

        The driver's own methods retry a commit whatever they are told, and hide a failed abort.
        """
        with classified(self.hides_rows):
            reply = self.client[database].command(command, session=session)
            if doubt := reply.get("writeConcernError"):
                raise errors.WriteConcernError(doubt["errmsg"], doubt["code"], doubt)
            for problem in reply.get("writeErrors", ()):
                raise errors.WriteError(problem["errmsg"], problem["code"], problem)
        return int(reply.get("n", 0))

    def close(self) -> None:
        # Closing ends the driver's sessions, and would wait for a dead server to do so.
        # It looks at its deadline only every half second, unless that has already passed.
        with pymongo.timeout(0.05 if self.client.topology_description.has_known_servers else 1e-9):
            self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def as_mongo(session: object) -> MongoSession:
    if not isinstance(session, MongoSession):
        raise Unavailable("journal", "This scenario needs a MongoDB server.")
    return session


def address(endpoint: Endpoint, database: str = "") -> str:
    host = quote(endpoint.socket, safe="") or f"{LOOPBACK}:{endpoint.port}"
    user = f"__system:{endpoint.password}@" if endpoint.password else ""
    source = "&authSource=local" if endpoint.password else ""
    return f"mongodb://{user}{host}/{database}?directConnection=true{source}"


@contextlib.contextmanager
def classified(hides_rows: bool = False) -> Iterator[None]:
    """Raise the driver's errors as DatabaseError. With `hides_rows`, they quote no document."""
    try:
        yield
    except errors.PyMongoError as error:
        details = getattr(error, "details", None)
        details = details if isinstance(details, Mapping) else {}
        code = getattr(error, "code", None) or details.get("code")
        doubtful = isinstance(error, errors.WriteConcernError) or "writeConcernError" in details
        unsent = isinstance(error, errors.ServerSelectionTimeoutError)
        said = str(details.get("errmsg") or error)
        if hides_rows and not isinstance(error, errors.ConnectionFailure):
            said = without_values(str(code), str(details.get("codeName", "")), said)
        raise DatabaseError(
            str(code or type(error).__name__),
            said[:300],
            refused=unsent or (code in _REFUSALS and not doubtful),
            disconnected=code is None,
            transient=code in _TRANSIENT,
        ) from None


def _knock(endpoint: Endpoint) -> None:
    """Fail at once if nothing listens. The driver would wait out its selection timeout."""
    with socket.socket(socket.AF_UNIX if endpoint.socket else socket.AF_INET) as probe:
        probe.settimeout(_CONNECT_SECONDS)
        try:
            probe.connect(endpoint.socket or (LOOPBACK, endpoint.port))
            _greet(probe)
        except OSError as error:
            raise DatabaseError(
                "ConnectionFailure", f"Cannot connect: {error}", refused=True, disconnected=True
            ) from error


def _greet(probe: socket.socket) -> None:
    """A dying server, or Docker's proxy with none behind it, takes a connection and hangs up."""
    body = bytes(5) + bson.encode({"ping": 1, "$db": "admin"})
    probe.sendall(struct.pack("<4i", 16 + len(body), 1, 0, _OP_MSG) + body)
    probe.settimeout(_GREETING_SECONDS)
    with contextlib.suppress(TimeoutError):
        if not probe.recv(4096):
            raise ConnectionResetError("it hung up")
