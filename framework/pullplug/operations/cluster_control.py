"""Forms a cluster, partitions it, brings it back together and audits it."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse

from pullplug.clusters.convergence import Convergence
from pullplug.clusters.group import JOIN_SECONDS, Group, Topology
from pullplug.clusters.monitor import Monitor
from pullplug.clusters.replication import Replication
from pullplug.errors import PullplugError
from pullplug.faults.partition import Partition
from pullplug.faults.slow_link import MeasuredLink, slow_links
from pullplug.history.events import Omitted
from pullplug.nodes.node import Node
from pullplug.nodes.startup import HANG_SECONDS
from pullplug.operations.downtime import Canary, Downtime
from pullplug.oracle.snapshot import Snapshot
from pullplug.proxy.proxy import Proxy
from pullplug.results.model import Fault, FaultKind, LeftOut, Recovery
from pullplug.run.auditor import with_cluster_hazards
from pullplug.run.scenario_run import ScenarioRun
from pullplug.runtimes.link_shape import LinkShape
from pullplug.text import counted
from pullplug.workloads.client_pool import ClientPool
from pullplug.workloads.route import Route
from pullplug.workloads.workload import Workload

_CLIENT_SECONDS = 3
# Flat out, clients would leave the nodes too little CPU to answer each other's heartbeats.
_CLIENT_PAUSE_SECONDS = 0.04
# A node that shares its CPUs with its peers may never catch up while their clients go on.
_CATCH_UP_UNDER_LOAD_SECONDS = 5


class ClusterControl:
    def __init__(self, run: ScenarioRun, topology: Topology, group: Group, timed: bool) -> None:
        """If it is `timed`, a canary measures each outage."""
        self._run, self.topology, self.group = run, topology, group
        with group.forming():
            topology.form(group)
        self.monitor = Monitor(topology, group.nodes)
        run.undo.callback(self.monitor.abandon)
        run.after_servers.callback(self.monitor.join)
        self.downtime = Downtime(group, self.monitor)
        self.convergence = Convergence(topology, group, self.monitor)
        self._lagging: dict[Node, contextlib.ExitStack] = {}
        self._partition: Partition | None = None
        self._pools: list[ClientPool] = []
        self._addressed: Node | None = None
        self.make_durable()
        if timed:
            self.downtime.prepare(self._start_canary)
        for node in group.nodes:
            # A real cluster was set up long ago. MySQL 5.7 would never sync the accounts just made.
            node.disk.mark_durable()
            with node.admin() as admin:
                node.record_durability(admin.durability(node.name))
        group.formed = True
        run.recorder.cluster = topology.describe()
        run.at_end(self.recover)

    @cached_property
    def proxy(self) -> Proxy:
        """It is started, and its account made, on first use."""
        if self.downtime.ongoing:
            raise PullplugError(
                "Ask for a cluster's address before its first fault, or after recover()."
            )
        proxy = self._run.loads.add_proxy(
            Proxy(self.group.nodes, self._writer_for_address, self._run.address_database)
        )
        proxy.create_account(self.primary(), self.make_durable)
        return proxy

    def writable_since(self, fault_at: float) -> float | None:
        """Since when clients of the address have been able to write, after a fault."""
        since = self.downtime.writable_since(fault_at)
        return since and max(since, self.proxy.opened_at)

    def primary(self) -> Node:
        def find() -> Node | None:
            outside = self._partition.without_quorum if self._partition else []
            for node in self.group.nodes:
                node.watch()
            return next((node for node in self._writers() if node not in outside), None)

        return self._run.options.deadlines.until(find, "a primary", JOIN_SECONDS)

    def failure_seconds(self) -> float:
        node = next(node for node in reversed(self.group.nodes) if node.running)
        with node.admin() as admin:
            return self.topology.failure_seconds(node, admin)

    def partition(self, side: Sequence[Node], one_way: bool) -> None:
        if not 0 < len(side) < len(self.group.nodes):
            raise PullplugError("A partition needs at least one node on each side.")
        if self._partition:
            raise PullplugError("The cluster is partitioned already. Call heal() first.")
        with self.downtime.fault():
            network = self._run.runtime.network()
            self._partition = Partition(network, self.topology, self.group, side, one_way)

    def heal(self) -> None:
        partition, self._partition = self._partition, None
        if partition:
            # A setting may have let a side go on alone, and its finding must name that.
            for node in (*self.group.nodes, *self.group.retired):
                node.record_durability(
                    with_cluster_hazards(self.convergence, node, node.durability)
                )
            fault = partition.heal(self.monitor)
            self.downtime.may_rejoin(partition.without_quorum or partition.side)
            self._run.recorder.fault(fault)

    def flap(
        self, side: Sequence[Node], down: float, up: float | None, times: int, one_way: bool
    ) -> None:
        for _ in range(times):
            self.partition(side, one_way)
            time.sleep(down)
            self.heal()
            self._settle() if up is None else time.sleep(up)

    def slow_link(
        self, side: Sequence[Node], to: Sequence[Node], shape: LinkShape, one_way: bool
    ) -> contextlib.AbstractContextManager[MeasuredLink]:
        """With no `side` every node is on it, and with no `to` every other node is."""
        senders = [node.name for node in side or self.group.nodes]
        receivers = [node.name for node in to or self.group.nodes if to or node not in side]
        links = {(a, b) for a in senders for b in receivers if a != b}
        if not links:
            raise PullplugError("A slow link needs a node at each end.")
        if self._partition:
            raise PullplugError("A link that is cut cannot be measured. Slow it down first.")
        links |= set() if one_way else {(b, a) for a, b in links}
        return slow_links(self._run.runtime.network(), self._run.recorder, sorted(links), shape)

    @contextlib.contextmanager
    def lagging(self, node: Node) -> Iterator[None]:
        """The hold ends with the block, or with the node's boot, or when the cluster recovers."""
        node.require_running()
        with contextlib.ExitStack() as hold:
            hold.enter_context(self.topology.holding_back(node))
            hold.callback(self._lagging.pop, node)
            self._lagging[node] = hold
            yield

    def promote(self, replica: Node | None) -> Node:
        if not isinstance(self.topology, Replication):
            raise PullplugError("Only Replication needs promote(). Others elect a primary.")
        self._run.data.follow_writes([*self.group.retired, *self.group.nodes])
        return self.topology.promote(self.group, replica)

    def take_back(self, node: Node) -> None:
        """If it is a former source, have it follow the new one."""
        if isinstance(self.topology, Replication) and node in self.group.retired:
            self._run.datadirs.take(node)
            self.downtime.may_rejoin([node])
            self.topology.take_back(self.group, node)

    def record(self, node: Node, used_values: Mapping[str, int]) -> Snapshot:
        """A node that only follows may be behind, so one that takes writes is read."""
        writer = node if self.monitor.view(node).writable else self.primary()
        with writer.admin() as admin:
            self.topology.membership(admin.session, confirmed=True)  # It sees its peers' commits.
        reading = self._run.data.record(writer, used_values)
        # What is sent to a replica changes only that replica, and excuses nothing.
        if not isinstance(self.topology, Replication):
            self._run.data.follow_writes(self.group.nodes)
        return reading

    def switch_over(self, keep_connections: bool) -> Node:
        """Demote the primary, which stays up, and return the node that takes its place."""
        old, proxy, now = self.primary(), self.proxy, self.group.nodes[0].history.now
        self.downtime.begin()
        with contextlib.ExitStack() as held:
            # These clients are root, whom read-only mode does not stop.
            for pool in self._run.loads.on(*self.group.nodes):
                held.enter_context(pool.held_back())
            self._run.data.follow_writes(self.group.nodes)
            at = now()
            self.topology.switch_over(self.group, old)
            new = old.deadlines.until(
                lambda: (
                    ((writers := self._writers()) and old not in writers and writers[0]) or None
                ),
                "another node to take writes",
                JOIN_SECONDS,
            )
        connections = counted(proxy.connections_to(old), "connection")
        if not keep_connections:
            proxy.disconnect(old)
        evidence = (
            f"{old.name} says that it is {self.monitor.view(old).state!r}, and {new.name} that it "
            f"is {self.monitor.view(new).state!r}. The address "
            f"{'kept' if keep_connections else 'closed'} {connections} to {old.name}."
        )
        self._run.recorder.fault(Fault(FaultKind.SWITCHOVER, True, evidence, old.name, at, now()))
        return new

    def recover(self) -> list[Recovery]:
        times = self.rejoin()
        self.audit()
        return times

    def rejoin(self, tap: bool = True, hang_seconds: float = HANG_SECONDS) -> list[Recovery]:
        """Heal, start what is down, and wait until all have caught up."""
        self.heal()
        for hold in list(self._lagging.values()):
            hold.close()
        for node in self.group.nodes:
            node.watch()
        down = [node for node in self.group.nodes if not node.running]
        for node in down:
            self._run.datadirs.take(node)
        with self.group.booting(tap, hang_seconds):
            return self._settle(down)

    def audit(self) -> None:
        for node in self.group.retired:
            why = "it left the cluster in a failover. Recover it by name to have it follow"
            node.history.record(Omitted([LeftOut(f"the former source {node.name}", why)]))
        self._run.auditor.audit_cluster(self.convergence)

    def load(self, workload: Workload, only: Node | None = None) -> ClientPool:
        def choose(number: int) -> Node | None:
            writers = [only] if only else self._writers()
            return writers[number % len(writers)] if writers else None

        self._pools.append(self._start(workload, choose))
        return self._pools[-1]

    def make_durable(self) -> None:
        """Have every node get and sync what has been written, unless one is down or behind."""

        def is_behind(node: Node) -> bool:
            return node in self._lagging or self.monitor.view(node).is_held_back

        if self.downtime.ongoing:
            return
        self.convergence.wait(unless=lambda: any(map(is_behind, self.group.nodes)))
        for node in filterfalse(is_behind, self.group.nodes):
            view = self.monitor.view(node)
            if view.writable or (view.ready and "sql" in node.engine.capabilities):
                node.make_durable()

    def _writers(self) -> list[Node]:
        return [node for node in self.group.nodes if self.monitor.view(node).writable]

    def _writer_for_address(self) -> Node | None:
        """The same node for as long as that takes writes, and has a quorum."""
        partition = self._partition
        writers = [n for n in self._writers() if not (partition and n in partition.without_quorum)]
        if writers and self._addressed not in writers:
            self._addressed = writers[0]
        return self._addressed if writers else None

    def _settle(self, down: Sequence[Node] = ()) -> list[Recovery]:
        with contextlib.ExitStack() as slowed:
            for pool in self._pools:
                slowed.enter_context(pool.slowed(_CATCH_UP_UNDER_LOAD_SECONDS))
            if down:
                self.downtime.may_rejoin(down)
                self.topology.restart(self.group, down)
            for node in (node for node in self.group.nodes if node not in self._lagging):
                self.topology.resume(node, has_restarted=node in down)
            self.convergence.wait(unless=lambda: self._lagging)
        return self.downtime.end()

    def _start_canary(self, canary: Canary) -> ClientPool:
        nodes = list(self.group.nodes)
        return self._start(
            canary, lambda n: nodes[n] if self.monitor.view(nodes[n]).writable else None
        )

    def _start(self, workload: Workload, choose: Callable[[int], Node | None]) -> ClientPool:
        seconds = self._run.options.deadlines.seconds(_CLIENT_SECONDS)
        nodes, membership = list(self.group.nodes), self.topology.membership
        route = Route(nodes, choose, seconds, _CLIENT_PAUSE_SECONDS, membership)
        return self._run.loads.start(workload, route, self.primary(), self.make_durable)
