"""Reads back what a server or a cluster holds, records it, and stops at a broken promise."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from pullplug.checks.context import FAULT_HAZARDS
from pullplug.clusters.convergence import Convergence
from pullplug.clusters.group import JOIN_SECONDS, Topology
from pullplug.engines.engine import Admin
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.clustering import hidden_statements
from pullplug.engines.sql.session import SqlSession
from pullplug.errors import ServerFailed
from pullplug.history.events import (
    Audit,
    Binlog,
    Contents,
    Durability,
    Event,
    Hazard,
    MarkKept,
    Omitted,
    Reading,
)
from pullplug.nodes.node import Node
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.model import Kind, LeftOut
from pullplug.run.peers import Peers, without_filtered
from pullplug.run.user_data import UserData
from pullplug.verdicts.judge import Judge
from pullplug.workloads.load_set import LoadSet
from pullplug.workloads.tables import TABLE_KINDS

AuditHook = Callable[[Admin], Iterable[Event]]
"""Reads something more of a node at each audit."""
MOMENT_MARK = 2
"""The mark that holds a moment of the history, in microseconds."""


class Auditor:
    def __init__(self, judge: Judge, loads: LoadSet, data: UserData) -> None:
        self._judge, self._loads, self._data = judge, loads, data
        self._hooks: dict[str, list[AuditHook]] = defaultdict(list)
        self._hooks_if_stopped: dict[str, list[AuditHook]] = defaultdict(list)

    def add_hook(self, node: Node, hook: AuditHook, even_if_stopped: bool = False) -> None:
        """A node that has stopped following its peers lacks writes, which most hooks would miss."""
        self._hooks[node.name].append(hook)
        self._hooks_if_stopped[node.name] += [hook] if even_if_stopped else []

    def audit(self, node: Node) -> None:
        """Check a server by itself. Raises ServerFailed if a promise was broken."""
        self._loads.settle([node])
        try:
            with node.disk.room_to_work():
                reading = self._read(node)
            with node.admin() as admin:
                durability = admin.durability(node.name)
        except DatabaseError as error:
            node.suspect_crash(error)
            raise
        self._record([node], [reading])
        # Only now, since a loss is down to the settings that the server had at the fault.
        node.record_durability(durability)
        self._conclude([reading])

    def audit_cluster(self, cluster: Convergence) -> None:
        """Check every node at a moment when they should all agree."""
        group, history = cluster.group, cluster.group.nodes[0].history

        def read_all() -> list[tuple[Reading, Snapshot | None]] | None:
            cluster.wait(quiet=True)
            readers = cluster.topology.readers(group)
            stopped = [node for node in readers if cluster.monitor.view(node).stopped]
            for gone in (*group.retired, *stopped):
                self._data.pass_on_record(gone, next(n for n in readers if n not in stopped))
            try:
                return [self._read_member(node, cluster) for node in readers]
            except DatabaseError as error:
                # An election can come at any time, and says nothing about the data.
                if not (error.disconnected or error.transient):
                    raise
                for node in group.nodes:
                    node.disk.forget_binlogs()  # What was read of them has not been recorded.
                return None

        self._loads.settle(group.nodes, has_left=lambda node: cluster.monitor.view(node).stopped)
        found = group.nodes[0].deadlines.until(read_all, "a quiet cluster to read", JOIN_SECONDS)
        found.sort(key=lambda pair: bool(pair[0].stopped))
        snapshots = {reading.node: data for reading, data in found if data}
        peers = Peers(without_filtered(cluster.topology.followers(group), snapshots))
        readings = [
            replace(reading, others=peers.lines(reading.node)) if data else reading
            for reading, data in found
        ]
        self._record([*group.nodes, *group.retired], readings)
        if left_out := [*dict.fromkeys(peers.left_out), *cluster.topology.left_out()]:
            history.record(Omitted(left_out))
        if len(readings) > 1:
            # After the audit, so that it does not count as data at stake: all may have lost it.
            first = next(node for node in group.nodes if node.name == readings[0].node)
            history.record(self._data.compared(first, peers.amount(first.name), []))
        self._conclude(readings)

    def _read(self, node: Node) -> Reading:
        with node.admin() as admin:
            if node.durability.cause and (mark := admin.marks().get(MOMENT_MARK)):
                node.history.record(MarkKept(node.name, mark / 1e6))
            reading = Reading(node.name, self._tables(node, admin), node.disk.read_binlog(admin))
            self._run_hooks(node, admin)
        return reading

    def _read_member(self, node: Node, cluster: Convergence) -> tuple[Reading, Snapshot | None]:
        """A node's reading, and the user's data on it if there are peers to compare it with."""
        topology, view = cluster.topology, cluster.monitor.view(node)
        with node.admin() as admin:
            admin.allow_stale_reads()
            durability = with_cluster_hazards(cluster, node, admin.durability(node.name))
            node.record_durability(durability)
            node.lossy_at_crash = {}
            contents = self._tables(node, admin)
            if view.stopped:
                what = f"the server's and the scenario's own checks of {node.name}"
                node.history.record(Omitted([LeftOut(what, "it has stopped following its peers")]))
                for hook in self._hooks_if_stopped[node.name]:
                    for event in hook(admin):
                        node.history.record(event)
            else:
                self._run_hooks(node, admin)
            has_peers = len(topology.readers(cluster.group)) > 1
            data = self._data.for_peers().read_with(node, admin.contents()) if has_peers else None
            # Last, since merely opening a MEMORY table can add to the binlog.
            binlog, ops_hidden = _member_binlog(node, admin, topology)
            reading = Reading(
                node.name,
                contents,
                binlog,
                stopped=view.stopped,
                cause=topology.cause(node, admin),
                out_of_step=view.out_of_step,
                is_checked=bool(view.stopped and self._hooks_if_stopped[node.name]),
                repeats_ddl=bool(view.stopped) and topology.repeats_ddl(node, admin),
                errant=topology.errant_gtids(cluster.group, node, admin),
                ops_hidden=ops_hidden,
            )
        return reading, data

    def _tables(self, node: Node, admin: Admin) -> list[Contents]:
        tables = [table for table in self._judge.tables() if node.name in table.nodes]
        return [TABLE_KINDS[table.kind].read(node, admin, table) for table in tables]

    def _run_hooks(self, node: Node, admin: Admin) -> None:
        for hook in (lambda admin: self._data.audit(node, admin), *self._hooks[node.name]):
            for event in hook(admin):
                node.history.record(event)

    def _record(self, nodes: Sequence[Node], readings: list[Reading]) -> None:
        for node in nodes:
            node.check_logs()
        nodes[0].history.record(Audit(nodes[0].history.now(), readings))

    def _conclude(self, readings: list[Reading]) -> None:
        """Judge the audit. The paused loads go on from the first reading, if all is well."""
        for finding in self._judge.judge().findings:
            if not (finding.expected or finding.known or finding.kind == Kind.SLOW_RECOVERY):
                raise ServerFailed(finding.message)
        self._loads.resume(readings)


def with_cluster_hazards(cluster: Convergence, node: Node, durability: Durability) -> Durability:
    """A node's settings, with those that let its cluster lose writes in a failover."""
    topology, group = cluster.topology, cluster.group
    more = dict.fromkeys(FAULT_HAZARDS.values(), topology.lossy(group))
    more[Hazard.DIVERGENCE] = topology.may_diverge(group, node)
    # A restart undoes SET GLOBAL, and a loss is down to the settings at the fault.
    sources = (more, node.lossy_at_crash, durability.lossy)
    lossy = {
        hazard: [*dict.fromkeys(setting for each in sources for setting in each.get(hazard, ()))]
        for hazard in Hazard
    }
    return replace(durability, lossy={hazard: found for hazard, found in lossy.items() if found})


def _member_binlog(node: Node, admin: Admin, topology: Topology) -> tuple[Binlog | None, bool]:
    """A node's binlog if it must be whole, and whether that hides which operations it has."""
    if not isinstance(admin.session, SqlSession):
        return None, False
    if gap := topology.binlog_gap(node, admin):
        node.history.record(Omitted([LeftOut(f"the binlog of {node.name}", gap)]))
        return None, False
    binlog = node.disk.read_binlog(admin)
    if hidden := binlog and hidden_statements(admin.session, node.engine.identity):
        reason = f"with {hidden}, it does not say which writes came from its peers"
        node.history.record(Omitted([LeftOut(f"the writes in the binlog of {node.name}", reason)]))
    return binlog, bool(hidden)
