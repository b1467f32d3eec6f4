"""The nodes of one cluster, and what every topology does with them."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar, Self

from pullplug.engines.engine import Admin, Engine
from pullplug.engines.mongo.session import MongoSession, as_mongo
from pullplug.engines.session import DatabaseError, Session
from pullplug.engines.setup import Option
from pullplug.engines.sql.filters import Filters
from pullplug.engines.sql.session import SqlSession, as_sql
from pullplug.errors import PullplugError, TimedOut
from pullplug.history.events import ErrantGtids
from pullplug.nodes.boot import describe_exit
from pullplug.nodes.node import Node
from pullplug.nodes.startup import HANG_SECONDS, Startup, not_recovered, refusal
from pullplug.results.causes import Cause
from pullplug.results.model import LeftOut
from pullplug.settings.options import RunOptions

JOIN_SECONDS = 180
MAX_NODES = 9
_POLL_SECONDS = 0.04


@dataclass(frozen=True)
class View:
    """How one node sees itself and its peers."""

    state: str
    writable: bool = False
    ready: bool = False
    """It takes part in the cluster."""
    sees: int | None = None
    """How many healthy members it counts, itself included, if it keeps count."""
    catching_up: bool = False
    stopped: str = ""
    """Why it has stopped following its peers for good."""
    out_of_step: bool = False
    """It stopped as a replica does that has gone on from the wrong position."""
    is_held_back: bool = False
    """It has been told to apply nothing for now."""


@dataclass
class Group:
    nodes: list[Node]
    tapped: bool
    scratch: Path
    formed: bool = False
    """Until then, a node that does not start has bad settings and not a finding."""
    hang_seconds: float = HANG_SECONDS
    retired: list[Node] = field(default_factory=list)
    """Former sources that have not come back."""
    former_sources: list[Node] = field(default_factory=list)

    @property
    def addresses(self) -> list[str]:
        return [node.sandbox.layout.peer for node in self.nodes]

    @contextlib.contextmanager
    def forming(self) -> Iterator[None]:
        """If the cluster fails to form within this block, no node's exit is a finding."""
        try:
            yield
        except PullplugError:
            for boot in (boot for node in self.nodes for boot in node.boots):
                boot.dismiss()
            raise

    @contextlib.contextmanager
    def booting(self, tap: bool, hang_seconds: float) -> Iterator[None]:
        """Nodes that start within this block do so with these options."""
        usual = self.tapped, self.hang_seconds
        self.tapped, self.hang_seconds = self.tapped and tap, hang_seconds
        try:
            yield
        finally:
            self.tapped, self.hang_seconds = usual

    def reach(self, node: Node, condition: Callable[[Admin], object], goal: str) -> None:
        """Wait for a node to boot and meet `condition`. `goal` completes "before ..."."""
        said = ""

        def met() -> bool:
            nonlocal said
            if (status := node.boot.process.status()) is not None:
                raise self.failure(node, f"{describe_exit(status)} before {goal}")
            try:
                with node.admin(JOIN_SECONDS) as admin:
                    return bool(condition(admin))
            except DatabaseError as error:
                said = f" It last said: {error}."
                return False

        Startup(node, self.failure, self.hang_seconds, _POLL_SECONDS).until_connected()
        try:
            node.deadlines.until(met, f"the moment when {goal}", JOIN_SECONDS, interval=0.1)
        except TimedOut as late:
            raise TimedOut(f"{node.name}: {late.account}{said}") from None

    def start(self, nodes: Sequence[Node]) -> None:
        """Boot nodes side by side, and wait until each takes connections."""
        for node in nodes:
            node.start(self.tapped)
        for node in nodes:
            self.reach(node, lambda admin: True, "it took a connection")

    def failure(self, node: Node, how: str) -> PullplugError:
        return not_recovered(node, how) if self.formed else refusal(node, how)


class Succession(Enum):
    """What becomes of a write that a node was making when it crashed."""

    PEERS_HAVE_IT = auto()
    """It commits only what its peers already have, and gets the rest from them."""
    SOURCE_RETURNS = auto()
    """It comes back as the source, so its own files decide."""
    PRIMARY_ROLLS_BACK = auto()
    """Its peers elect another, and it undoes what they lack."""


class Topology(ABC):
    """A kind of cluster. Subclasses are frozen dataclasses, and keep their state in the Group."""

    capability: ClassVar[str]
    succession: ClassVar[Succession] = Succession.PEERS_HAVE_IT
    identity_file: ClassVar[str] = ""
    """By this file a node comes back as the same member, which its peers allow only once."""

    @abstractmethod
    def engines(self, engine: Engine) -> list[Engine]:
        """One for each node."""

    @abstractmethod
    def form(self, group: Group) -> None:
        """Configure and start nodes that have never run."""

    @abstractmethod
    def view(self, node: Node, admin: Admin) -> View: ...

    @abstractmethod
    def failure_seconds(self, node: Node, admin: Admin) -> float:
        """How long a node may be silent before its peers give up on it."""

    def as_the_user_has_it(self, options: RunOptions, engine: Engine, is_control: bool) -> Self:
        """The same kind of cluster, changed to what the user's config describes."""
        return self

    @abstractmethod
    def describe(self) -> str:
        """What kind of cluster it is, in a phrase."""

    def nodes_with_data(self, count: int) -> Sequence[int]:
        """Which of the nodes start from the user's data. Any others get it from those."""
        return range(count)

    def restart(self, group: Group, nodes: Sequence[Node]) -> None:
        """Start nodes that are down, as an operator would."""
        group.start(nodes)

    def launch(self, group: Group, node: Node) -> None:
        """Start a node that is down, and do not wait for it to join."""
        node.start(group.tapped)

    def leave(self, admin: Admin) -> None:
        """Have a node tell its peers that it goes, so that they need not wait to find out."""
        return

    def refit(self, group: Group, node: Node) -> None:
        """Give a node the options that another version of the server needs for this cluster."""
        return

    def holding_back(self, node: Node) -> contextlib.AbstractContextManager[None]:
        """Within this block, the node gets its peers' writes and applies none."""
        return _read_lock(node)

    def resume(self, node: Node, has_restarted: bool) -> None:
        """Let a node apply again, if the scenario or its own settings have told it not to."""
        return

    def has_caught_up(self, node: Node, admin: Admin, writer: Admin) -> bool:
        """Whether a node has applied all that the writer has committed. It writes nothing."""
        return bool(self.membership(admin.session, confirmed=True))

    def switch_over(self, group: Group, primary: Node) -> None:
        """Have another node take the writes, as an operator would before maintenance."""
        raise PullplugError(f"A {type(self).__name__} cluster has no one primary to demote.")

    def has_quorum(self, group: Group, side: Collection[Node]) -> bool:
        """Whether these nodes can go on by themselves."""
        return 2 * len(side) > len(group.nodes)

    def may_acknowledge(self, group: Group, side: Collection[Node]) -> bool:
        return self.has_quorum(group, side)

    def followers(self, group: Group) -> Sequence[Node]:
        """The nodes that have applied the writes of another."""
        has_one_source = self.succession == Succession.SOURCE_RETURNS and not group.former_sources
        return [node for node in group.nodes if not (has_one_source and number_of(node) == 1)]

    def readers(self, group: Group) -> list[Node]:
        """The nodes that must each hold all the data."""
        return group.nodes

    def lossy(self, group: Group) -> list[str]:
        """The settings that allow a failover to lose writes."""
        return []

    def may_diverge(self, group: Group, node: Node) -> list[str]:
        """What, if anything, allows this node to differ from its peers."""
        return []

    def drained(self, group: Group, nodes: Sequence[Node]) -> bool:
        """Whether nodes that show the latest write have also applied all before it."""
        return True

    def cause(self, node: Node, admin: Admin) -> Cause | None:
        """The set-up, if any, in which this node is documented to diverge."""
        return None

    def binlog_gap(self, node: Node, admin: Admin) -> str:
        """Why this node's binlog need not be whole; empty if it must."""
        return ""

    def repeats_ddl(self, node: Node, admin: Admin) -> bool:
        """Whether a node that has stopped did so at DDL which it had applied already."""
        return False

    def errant_gtids(self, group: Group, node: Node, admin: Admin) -> ErrantGtids | None:
        """The GTIDs, if any, that this node has and its source lacks."""
        return None

    def left_out(self) -> list[LeftOut]:
        """What no audit of this kind of cluster compares."""
        return []

    def membership(self, session: Session, confirmed: bool) -> str:
        """Names the group's present membership as a client's node sees it; empty outside one.

        If `confirmed`, the node first makes a round trip through its group.
        """
        return ""


def repeated(engine: Engine, count: int, least: int) -> list[Engine]:
    if not least <= count <= MAX_NODES:
        raise PullplugError(f"This cluster takes {least} to {MAX_NODES} nodes, and not {count}.")
    return [engine] * count


def configure(node: Node, cluster: Sequence[Option], defaults: Sequence[Option] = ()) -> None:
    unfiltered = Filters(node.setup.options).for_the_workloads()
    node.reconfigure(cluster=(*cluster, *unfiltered), defaults=tuple(defaults))


def sql(admin: Admin) -> SqlSession:
    return as_sql(admin.session)


def mongo(admin: Admin) -> MongoSession:
    return as_mongo(admin.session)


def number_of(node: Node) -> int:
    return int(node.name.removeprefix("node"))


@contextlib.contextmanager
def _read_lock(node: Node) -> Iterator[None]:
    with node.admin() as admin:
        sql(admin).execute("FLUSH NO_WRITE_TO_BINLOG TABLES WITH READ LOCK")
        yield
