"""Times what a fault does to a cluster: the write outage, a new primary, and each rejoin."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pullplug.clusters.group import Group
from pullplug.clusters.monitor import Monitor
from pullplug.history.events import Outcome, Recovered
from pullplug.nodes.node import Node
from pullplug.results.model import Recovery, RecoveryKind
from pullplug.workloads.client import Client
from pullplug.workloads.client_pool import ClientPool
from pullplug.workloads.workload import Workload


@dataclass(frozen=True, kw_only=True)
class Canary(Workload):
    """A client for each node, so that one stuck on a dead primary cannot lengthen the outage."""

    now: Callable[[], float]
    acknowledged_at: list[float] = field(default_factory=list)
    is_due: threading.Event = field(default_factory=threading.Event)
    """It writes only from a fault until the cluster is whole, since a commit syncs the logs."""

    is_canary = True

    def step(self, client: Client) -> None:
        if not self.is_due.is_set():
            return
        outcome = client.update(client.keys[0], 2) if client.keys else client.insert(2)
        if outcome == Outcome.ACKNOWLEDGED:
            self.acknowledged_at.append(self.now())


class Downtime:
    def __init__(self, group: Group, monitor: Monitor) -> None:
        self._group, self._monitor = group, monitor
        self._history = group.nodes[0].history
        self._canary = Canary(clients=len(group.nodes), now=self._history.now, pause_seconds=0.05)
        self._load: ClientPool | None = None
        self._since: float | None = None
        self._writers: list[Node] = []
        self._away: dict[str, float] = {}

    @property
    def ongoing(self) -> bool:
        return self._since is not None

    def prepare(self, start: Callable[[Canary], ClientPool]) -> None:
        """Make the canary's table, long before any fault."""
        self._load = start(self._canary)

    @contextlib.contextmanager
    def fault(self) -> Iterator[None]:
        """Strike within this block. A fault that comes before the last has ended joins it."""
        writers = [node for node in self._group.nodes if self._monitor.view(node).writable]
        yield
        if not self.ongoing:
            self._since, self._writers = self._history.now(), writers
            self._canary.acknowledged_at[:] = [self._since]
            self._canary.is_due.set()

    def begin(self) -> None:
        """Call this before a change that takes its time, such as a clean stop."""
        with self.fault():
            pass

    def writable_since(self, fault_at: float) -> float | None:
        """When the cluster first took a write after a fault; None if it has not yet."""
        if not (self.ongoing and self._load and self._load.at_work):
            return fault_at
        return min((t for t in self._canary.acknowledged_at[1:] if t > fault_at), default=None)

    def may_rejoin(self, nodes: Sequence[Node]) -> None:
        """From now on, nothing but the cluster itself keeps these nodes out."""
        self._away |= dict.fromkeys((node.name for node in nodes), self._history.now())

    def end(self) -> list[Recovery]:
        """Call this once the cluster is whole."""
        since, self._since = self._since, None
        if since is None:
            return []
        times = [*self._outage(), *self._new_primary(since), *self._rejoins()]
        self._canary.is_due.clear()
        if self._load and self._load.at_work:
            with self._load.held_back():  # Its last write must not come after the next step.
                pass
        for recovery in times:
            self._history.record(Recovered(recovery))
        return times

    def _outage(self) -> list[Recovery]:
        if not (self._load and self._load.at_work):
            return []
        self._load.wait_for(acknowledged=2)
        gaps = pairwise(sorted(self._canary.acknowledged_at))
        start, end = max(gaps, key=lambda gap: gap[1] - gap[0])
        return [Recovery(round(end - start, 3), "cluster", start, kind=RecoveryKind.WRITE_OUTAGE)]

    def _new_primary(self, since: float) -> list[Recovery]:
        heirs = [
            (change.at, node.name)
            for node in self._group.nodes
            for change in self._monitor.changes(node, since)
            if change.view.writable and node not in self._writers
        ]
        return [
            Recovery(round(at - since, 3), name, since, kind=RecoveryKind.NEW_PRIMARY)
            for at, name in sorted(heirs)[:1]
        ]

    def _rejoins(self) -> list[Recovery]:
        away, self._away, times = self._away, {}, []
        for node in (node for node in self._group.nodes if node.name in away):
            since, whole = away[node.name], (None, len(self._group.nodes))
            back = None
            for change in self._monitor.changes(node, since):
                is_back = change.view.ready and change.view.sees in whole
                back = (back or change.at) if is_back else None
            if back:
                times.append(
                    Recovery(round(back - since, 3), node.name, since, kind=RecoveryKind.REJOIN)
                )
        return times
