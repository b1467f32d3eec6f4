"""One recorded run, and the crash states that come from it."""

import contextlib
import io
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from pullplug.cases.plans.steps import Point
from pullplug.clusters.group import Topology
from pullplug.crashmodel.calls import FileCall, read_calls
from pullplug.crashmodel.models import FsModel
from pullplug.crashmodel.versions import Entry, Tree
from pullplug.engines.setup import Setup
from pullplug.engines.statements import Command, for_a_ticket
from pullplug.history.events import Complete, Event, Invoke
from pullplug.oracle.stages import Promise, Sent, Stage
from pullplug.results.model import FaultKind
from pullplug.run.user_data import UserData
from pullplug.zstd import zstd

DATA = "data"
"""The datadir as it was when the recording began, in the record's folder and in every tree."""
FINAL = "final"
"""Holds the datadir of a cluster's node as it was when the recording had ended."""
ALL_NODES = "all nodes"


@dataclass
class Record:
    folder: Path
    setup: Setup
    port: int
    """A replica set's configuration names it."""
    model: FsModel
    is_sql: bool
    settings: dict[str, object] = field(default_factory=dict)
    """Those of the action, which `setup` has on top of the user's."""
    events: list[Event] = field(default_factory=list)
    """The run's history."""
    first_kill: Point | None = None
    users_rows: Path | None = None
    """The rows of the --dbms-data, which need not be fetched again."""
    hides_rows: bool = False
    is_foreign: bool = False
    """Its statements are a vendor's, so a state that cannot be judged is only passed over."""
    brought: list[str] = field(default_factory=list)
    """As for a history's header."""
    notes: tuple[str, ...] = ()
    refused: list[int] = field(default_factory=list)
    """The numbers of the action's statements that got an error."""
    refused_connections: list[str] = field(default_factory=list)
    """The addresses from which a program was kept."""
    cut_short: str = ""
    """Why the last of the action's statements were not sent."""
    crash_log: list[str] = field(default_factory=list)
    """What the server logged, if that was because it crashed. No state is to blame for it."""
    calls: Path | None = None
    """None if the run ended in a kill, whose recovery is what is to be swept."""
    origin: float = 0.0
    """The time of a call, less this, is a moment of the history."""
    end: float = 0.0
    start: Stage = field(default_factory=lambda: Stage(None, None))
    prepared: Sequence[Command] = ()
    statements: list[Sent] = field(default_factory=list)
    """On a node that only applies them, each has ended once the node had caught up."""
    node: str = "node1"
    topology: Topology | None = None
    peers: list["Record"] = field(default_factory=list)
    """Those of the other nodes. A server by itself has none."""
    finished: float = 0.0
    """When the nodes of a cluster were copied for the last time."""

    def user_data(self, case: str, workload_tables: Callable[[], set[str]]) -> UserData:
        """For readings that can be compared with the record's own."""
        data = UserData(self.folder, case, workload_tables)
        if self.users_rows:
            data.store.borrow_from(self.users_rows)
            data.store.hides_rows = self.hides_rows
        return data

    def history_of(self, state: "State") -> list[Event]:
        """The history, without the operations and the answers that came after a state's moment."""
        events = [
            event
            for event in self.events
            if not (isinstance(event, Invoke) and event.t > state.moment)
            and not (isinstance(event, Complete) and event.t > state.acknowledged_until)
        ]
        swept = [each.command for each in self.statements[: state.statement + 1]]
        sent = [*self.prepared, *swept]
        point = state.crashes[0].point if state.crashes else None
        where = point.by_file() if point else None
        return [*events, *for_a_ticket(sent, len(self.prepared), state.promise.interrupted, where)]


class Crash(Struct, frozen=True, omit_defaults=True):
    """A kill or a power cut at one point of one file of calls."""

    calls: str
    """That file's name in the record's folder."""
    number: int
    """How many of its calls came first."""
    kind: FaultKind
    point: Point | None
    """The call that it comes before; None if it follows a statement's answer, or the last call."""
    seed: int | None = None
    unit: int = 0
    """With a seed, a cut keeps some of the unsynced runs of this many bytes."""
    during_recovery: bool = False
    undone: tuple[str, ...] = ()
    """The paths whose creation, renaming or removal a cut undid."""
    node: str = ""
    """In a cluster, the one that crashed, or ALL_NODES. The point is then that of the writer."""

    def __str__(self) -> str:
        fault, point = self.kind.replace("_", " "), self.point
        where = f"before {point.call} {point.nth} of {point.file}" if point else "at the end"
        fault += f" of {self.node}" if self.node else ""
        return f"{fault} {where}{' in recovery' * self.during_recovery}"


@dataclass(eq=False)
class State:
    """What one or more crashes leave on the disk, and the most that had been promised by then."""

    changes: frozenset[tuple[str, Entry | bool]]
    """How it differs from the record's datadir. False is a path that is gone."""
    crashes: tuple[Crash, ...]
    promise: Promise
    statement: int
    """The number of the last swept statement that had been sent; -1 if none had."""
    acknowledged_until: float
    sent_until: float
    victim: int = 0
    """Which node's files `changes` are of: 0 for the one that took the statements, else a peer."""
    peers_moment: float | None = None
    """The other nodes hold what they held then. With None, they have gone on to the end."""

    @property
    def is_of_all_nodes(self) -> bool:
        return any(crash.node == ALL_NODES for crash in self.crashes)

    @property
    def moment(self) -> float:
        return max(self.acknowledged_until, self.sent_until)

    def tree(self, base: Tree) -> Tree:
        merged: dict[str, Entry | bool] = {**base, **dict(self.changes)}
        return {p: entry for p, entry in sorted(merged.items()) if not isinstance(entry, bool)}

    def __str__(self) -> str:
        return ", then ".join(map(str, self.crashes))


def pack_calls(stored: Path) -> Path:
    """Replace the tap's file by a compressed one. A server's start writes megabytes of zeros."""
    packed = stored.with_suffix(".zst")
    with stored.open("rb") as source, zstd.ZstdFile(packed, "wb", level=1) as target:
        shutil.copyfileobj(source, target)
    stored.unlink()
    return packed


@contextlib.contextmanager
def packed_calls(path: Path) -> Iterator[Iterator[FileCall]]:
    with zstd.ZstdFile(path) as unpacked:
        yield read_calls(io.BufferedReader(unpacked))
