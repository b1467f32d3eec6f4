"""The seam between the harness and a vendor's server."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Protocol

from pullplug.builds.build import Build
from pullplug.engines.binlog_cache import BinlogCache
from pullplug.engines.churn import Churn
from pullplug.engines.client_protocol import ClientProtocol
from pullplug.engines.contents import ContentsReader, StoredObject
from pullplug.engines.identity import Identity
from pullplug.engines.logs import LogPatterns
from pullplug.engines.session import Session
from pullplug.engines.setup import Option, Setup, effective_value
from pullplug.engines.writes import WriteLog
from pullplug.history.events import Binlog, Durability
from pullplug.runtimes.sandbox import Endpoint, Launch, Layout


class Admin(Protocol):
    """The harness's own connection to a node. Methods raise DatabaseError."""

    @property
    def session(self) -> Session: ...

    def create_harness_tables(self) -> None:
        """Turn a newly initialised datadir into a template."""

    def make_writable(self, layout: Layout) -> None:
        """On its first boot, make a node writable by itself."""

    def commit(self) -> None:
        """Commit one write, outside any workload's table."""

    def make_durable(self) -> None:
        """Sync all that was committed, whatever the settings."""

    def has_settled(self) -> bool:
        """Whether a new server now syncs only as its settings say."""

    def durability(self, node: str) -> Durability: ...

    def backlog_bytes(self, files: Callable[[], Mapping[str, int]]) -> int | None:
        """How much log a recovery would replay now. `files` lists the datadir, with sizes."""

    def log_capacity(self) -> int | None:
        """The size of the redo log; None if only the time between checkpoints limits the log."""

    def churn(self, objects: Sequence[tuple[StoredObject, int]], random: Random) -> Churn:
        """Updates for these objects, each of which comes with its count of rows."""

    def log_syncs(self) -> int:
        """How often this boot has synced its redo log or journal, by its own count."""

    def binlog(self, cache: BinlogCache, datadir: Path | None) -> Binlog | None:
        """Read the files that have changed since the last time. None with no binlog."""

    def set_mark(self, number: int, value: int) -> None:
        """Commit a value outside any workload's table, for other nodes to show."""

    def marks(self) -> dict[int, int]: ...

    def contents(self) -> ContentsReader:
        """A reader of all that the server holds for its user, on this connection."""

    def create_database(self, name: str) -> None: ...

    def is_finishing_ddl(self) -> bool:
        """Whether the server is still carrying on by itself with DDL that a crash interrupted."""

    def finish_purge(self) -> bool:
        """Wait until no file is still to be deleted in the background. False if it cannot tell."""

    def logged_statements(self, database: str) -> int | None:
        """How many statements on this database the binlog has; None without one."""

    def orphan_files(self, database: str, files: Iterable[str]) -> list[str]:
        """Those of the datadir's files that are in a database and belong to none of its tables."""

    def waits_for_lock(self, tag: str) -> bool: ...

    def cancel(self, tag: str) -> None:
        """End the command that the session with this tag is running, and leave it connected."""

    def allow_stale_reads(self) -> None:
        """Let this connection read from a node that has left its cluster."""

    def is_connected(self, tag: str) -> bool:
        """Whether the server is still working for the session with this tag."""

    def now(self) -> float:
        """The Unix time by the server's clock."""

    def status(self) -> str:
        """The engine's own account of what it is doing."""

    def shut_down(self) -> None: ...

    def close(self) -> None: ...


class Engine(Protocol):
    @property
    def identity(self) -> Identity: ...

    @property
    def build(self) -> Build: ...

    @property
    def capabilities(self) -> frozenset[str]: ...

    @property
    def roles(self) -> Mapping[str, str]:
        """For each file role, a pattern for paths relative to the node's folder."""

    @property
    def mappable(self) -> str:
        """A pattern for the files that the server cannot run without mapping."""

    @property
    def identity_files(self) -> tuple[str, ...]:
        """The files of a datadir without which each copy of it makes up an identity of its own."""

    @property
    def logs(self) -> LogPatterns: ...

    def objects_of(self, paths: Iterable[str]) -> set[str]:
        """The objects that these files of a node belong to, as far as their names tell."""

    def option_key(self, name: str) -> str:
        """The one spelling of an option's name. Refuses options that the harness must own."""

    def is_protected_setting(self, key: str) -> bool:
        """Whether an option is about durability, the binlog or timeouts: the user decides those."""

    def disabling_setting(self, setup: Setup, role: str, call: str | None) -> str | None:
        """The setting because of which no file has this role, or none gets this call."""

    def template_setup(self, setup: Setup) -> Setup:
        """The part of `setup` that is fixed when a datadir is made."""

    def initialize(self, layout: Layout, setup: Setup) -> Launch | None:
        """The program that fills an empty datadir, if the server does not do so itself."""

    def launch(self, layout: Layout, setup: Setup, tapped: bool) -> Launch: ...

    def for_inspection(self, setup: Setup) -> Setup:
        """Settings for looking at a copy of a node's datadir, away from its peers."""

    def for_many_starts(self, setup: Setup) -> Setup:
        """Settings that spare a start work which is no part of recovery."""

    def client_command(self, endpoint: Endpoint) -> list[str]: ...

    def quoted_values(self, code: str, message: str) -> list[str]:
        """The parts of one of the server's error messages that may come from rows."""

    def client_protocol(self) -> ClientProtocol: ...

    def connect(
        self,
        endpoint: Endpoint,
        setup: Setup,
        seconds: float | None,
        writes: WriteLog | None = None,
    ) -> Session:
        """A session whose calls give up after `seconds`, or never. It adds to `writes`."""

    def admin(self, endpoint: Endpoint, setup: Setup, seconds: float) -> Admin: ...


def last_values(engine: Engine, options: tuple[Option, ...]) -> dict[str, str | None]:
    """By key. A flag such as skip-log-bin has the value OFF."""
    return {engine.option_key(name): effective_value(name, value) for name, value in options}
