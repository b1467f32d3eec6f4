"""A cluster and its members, as a scenario sees them."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from pullplug.api.proxy import ProxyFaults
from pullplug.api.server import Server
from pullplug.clusters.sharded import Sharded
from pullplug.crashmodel.models import FsModel
from pullplug.errors import PullplugError
from pullplug.faults.slow_link import MeasuredLink
from pullplug.nodes.node import Node
from pullplug.operations.cluster_control import ClusterControl
from pullplug.operations.member_control import MemberControl, crash_together
from pullplug.operations.rolling_upgrade import upgrade_one_by_one
from pullplug.operations.server_control import Loss
from pullplug.proxy.address import Address
from pullplug.results.model import Recovery
from pullplug.runtimes.link_shape import LinkShape


class Member(Server):
    """Clients go on while it is down, and to recover it is to recover its whole cluster."""

    _control: MemberControl

    @property
    def state(self) -> str:
        """How the node sees itself and its peers, in its vendor's words."""
        return self._control.cluster.monitor.view(self._control.node).state

    @property
    def writable(self) -> bool:
        """Whether the node says that it takes writes."""
        return self._control.cluster.monitor.view(self._control.node).writable

    @property
    def health_port(self) -> int:
        """For a router's HTTP checks: 200 while the node takes writes, and otherwise 503."""
        return self._control.proxy.health_port(self._control.node, lambda: self.writable)

    def lagging(self) -> AbstractContextManager[None]:
        """For a `with` block, the node applies none of its peers' writes. It may crash in it."""
        return self._control.cluster.lagging(self._control.node)

    def joining(self, empty: bool = False) -> AbstractContextManager[None]:
        """Start a node that is down, so that a `with` block can strike while it catches up.

        With `empty` it has lost its datadir. Call recover() after the block.
        """
        return self._control.joining(empty)


class Cluster:
    def __init__(self, control: ClusterControl, members: Mapping[str, MemberControl]) -> None:
        self._control, self._controls = control, members
        self._members = {name: Member(member) for name, member in members.items()}

    @property
    def nodes(self) -> list[Member]:
        return [self._members[node.name] for node in self._control.group.nodes]

    @property
    def address(self) -> Address:
        """Where programs reach, by TCP, whichever node takes writes."""
        return self._control.proxy.address

    @property
    def proxy(self) -> ProxyFaults:
        """Faults for the clients of its address, and of its nodes' addresses."""
        member = next(iter(self._controls.values()))
        return ProxyFaults(self._control.proxy, member.run.loads)

    @property
    def primary(self) -> Member:
        """A node that takes writes and has a quorum, once there is one; or else the router."""
        return self._members[self._control.primary().name]

    @property
    def secondaries(self) -> list[Member]:
        """Every node but `primary`. Arbiters come last."""
        primary = self.primary
        return [member for member in self.nodes if member is not primary]

    @property
    def shards(self) -> list[Member]:
        """Each is named in the cluster as it is here."""
        if not isinstance(self._control.topology, Sharded):
            raise PullplugError("Only a Sharded cluster has shards.")
        return self.nodes[2:]

    @property
    def failure_timeout(self) -> float:
        """The seconds of silence after which a node is given up, by the servers' own settings."""
        return self._control.failure_seconds()

    def partition(self, *side: Member, one_way: bool = False) -> None:
        """Drop all packets between these nodes and the rest; with `one_way`, only those they send.

        Clients still reach every node.
        """
        self._control.partition(self._nodes_of(side), one_way)

    def heal(self) -> None:
        """End the partition, if there is one, and wait for nothing."""
        self._control.heal()

    def flap(
        self,
        *side: Member,
        down: float,
        up: float | None = None,
        times: int = 1,
        one_way: bool = False,
    ) -> None:
        """Partition for `down` seconds, then heal for `up` or else until all have rejoined."""
        self._control.flap(self._nodes_of(side), down, up, times, one_way)

    def slow_link(
        self,
        *side: Member,
        to: Member | None = None,
        delay: float = 0.0,
        jitter: float = 0.0,
        loss: float = 0.0,
        megabits: float | None = None,
        one_way: bool = False,
    ) -> AbstractContextManager[MeasuredLink]:
        """For a `with` block, slow the links between these nodes and the rest, or the node `to`.

        With no node, every link is slowed. `delay` and `jitter` are seconds in each direction,
        and `loss` is a share of the packets. With `one_way`, only what `side` sends is slowed.
        """
        shape, others = LinkShape(delay, jitter, loss, megabits), self._nodes_of([to] if to else [])
        return self._control.slow_link(self._nodes_of(side), others, shape, one_way)

    def kill(self, *nodes: Member) -> None:
        """SIGKILL these nodes, or all, at the same moment."""
        crash_together(self._victims(nodes), None)

    def power_cut(
        self, *nodes: Member, lose: Loss = "all", fs_model: FsModel | None = None
    ) -> None:
        """Cut the power of these nodes, or of all, at the same moment."""
        crash_together(self._victims(nodes), lose, fs_model)

    def promote(self, replica: Member | None = None) -> Member:
        """Replace a dead source with this replica, or the furthest.

        The old source stays down until its own recover(), which has it follow the new one.
        """
        chosen = self._nodes_of([replica])[0] if replica else None
        return self._members[self._control.promote(chosen).name]

    def switch_over(self, keep_connections: bool = False) -> Member:
        """Demote the primary to a read-only replica, and return the node that takes its place.

        With `keep_connections`, clients of the addresses stay connected to the old primary.
        """
        return self._members[self._control.switch_over(keep_connections).name]

    def record(self) -> None:
        """Read all that the primary holds of your own. The next check requires it of every node."""
        self.primary.record()

    def upgrade(self) -> None:
        """Hand each node in turn to the next version, the primary last, and run every check."""
        upgrade_one_by_one(self._control, self._controls)

    def recover(self) -> list[Recovery]:
        """Heal, start what is down, wait until all have caught up, and run every check."""
        return self._control.recover()

    def _victims(self, members: Sequence[Member]) -> list[MemberControl]:
        running = [node for node in self._control.group.nodes if node.running]
        return [self._controls[node.name] for node in self._nodes_of(members) or running]

    def _nodes_of(self, members: Sequence[Member]) -> list[Node]:
        if not all(member in self.nodes for member in members):
            raise PullplugError("Give nodes of this cluster, as in partition(cluster.primary).")
        return [self._controls[member.name].node for member in dict.fromkeys(members)]
