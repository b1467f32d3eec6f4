"""What the proxy and an application's checks need to know of how a vendor's clients talk."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pullplug.engines.session import Session
from pullplug.engines.writes import WriteLog
from pullplug.runtimes.sandbox import Endpoint
from pullplug.runtimes.stream import Stream

APP_USER = "pullplug_app"
"""The account of every address. It is the harness's own, so no check compares it."""
ERRORS = ("deadlock", "lock_timeout", "read_only")
"""What the proxy can answer with, in place of the server."""
TEXT_BYTES = 2000
"""How much of a statement is kept, to match it and to quote it."""


@dataclass(frozen=True)
class Account:
    user: str
    password: str = field(repr=False)
    database: str


@dataclass(frozen=True)
class Request:
    """One message from a client."""

    message: bytes
    text: str = ""
    """The start of its SQL, also for a prepared statement; or a command and its collection."""
    writes: tuple[str, ...] = ()
    """If it writes or commits rows: the text of each write in its transaction so far."""
    is_write: bool = False
    commits: bool = False
    """If it succeeds, writes become permanent: by a commit, or outside any transaction."""
    disturbs_audit: bool = False
    """It may change what others read, or take locks that the server's own checks wait for."""


@dataclass(frozen=True)
class Reply:
    error: str = ""
    """The server's code, if the request failed."""
    message: str = field(default="", repr=False)


class Unsupported(OSError):
    """A client was turned away. The message says why, for the report."""


class Conversation(Protocol):
    """One client's connection, relayed one request at a time. Methods raise OSError at its end."""

    def open(self) -> None:
        """Relay what comes before the first request."""

    def read_request(self) -> Request: ...

    def exchange(self, request: Request, out: Callable[[bytes], None]) -> Reply:
        """Send the latest request to the server, and give each part of its reply to `out`."""

    def fail(self, request: Request, error: str) -> str:
        """Answer the latest request with one of ERRORS, and undo on the server what that undoes.

        Returns what was done, in a sentence.
        """


PublicAddress = Callable[[str], str]
"""From the HOST:PORT by which its peers know a node, to the one that clients should use."""


class ClientProtocol(Protocol):
    """One of these serves all the connections of one proxy."""

    def create_account(
        self, session: Session, endpoint: Endpoint, account: Account, clustered: bool
    ) -> bool:
        """Make the account, or give it this password. False if the server cannot sync that.

        In a cluster it reaches the peers as any write does, and it cannot override read-only mode.
        """

    def url(self, account: Account, hosts: Sequence[str], replica_set: str) -> str: ...

    def converse(
        self, client: Stream, server: Stream, account: Account, public: PublicAddress
    ) -> Conversation: ...

    def note_writes(self, request: Request, log: WriteLog) -> None:
        """Add what a request may change. Its text does not say in which database."""

    def stored_keys(self, session: Session, database: str, query: str) -> Counter[str]:
        """How often the user's query lists each key. Close the session afterwards.

        Raises NoSuchTable or DatabaseError.
        """

    def tables_in(self, query: str) -> set[str]:
        """The tables or collections that the user's query reads, as far as its text shows."""


class NoSuchTable(Exception):
    """The query of the stored keys reads a table that is not there."""
