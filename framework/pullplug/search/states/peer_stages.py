"""Follows the nodes that apply a swept action, so that each gets a record of its own."""

from collections.abc import Collection
from dataclasses import replace

from pullplug.nodes.node import Node
from pullplug.operations.cluster_control import ClusterControl
from pullplug.oracle.stages import Sent, Stage
from pullplug.run.stages import StageReader
from pullplug.run.user_data import UserData
from pullplug.search.states.record import Record


class ClusterReader(StageReader):
    """Each reading of the writer is followed by one of each peer, once that has caught up."""

    def __init__(
        self, cluster: ClusterControl, writer: Node, data: UserData, crash_safe_only: bool
    ) -> None:
        super().__init__(writer, data, crash_safe_only)
        self._cluster = cluster
        peers = (node for node in cluster.topology.readers(cluster.group) if node is not writer)
        self._readers = {node.name: self.of_another(node) for node in peers}
        self._stages: list[tuple[float, dict[str, Stage]]] = []

    def read(
        self,
        used_values: dict[str, int],
        locked: bool,
        in_transaction: bool,
        repaired: Collection[str] = (),
    ) -> Stage:
        own = super().read(used_values, locked, in_transaction, repaired)
        self._cluster.convergence.wait_without_writing(self._node)
        caught_up = self._node.history.now()
        stages = {
            name: each.read({}, False, True, repaired) for name, each in self._readers.items()
        }
        self._stages.append((caught_up, stages))
        return own

    def complete(self, peer: Record, writer: Record) -> None:
        """Give a peer's record the writer's statements, as they ended on that peer."""
        peer.events, peer.finished = writer.events, writer.finished
        peer.end = writer.end if writer.statements else writer.finished
        if peer.node not in self._readers:  # An arbiter holds nothing.
            return
        (_, first), *later = self._stages
        peer.start = first[peer.node]
        if writer.start.logged is None:
            peer.start = Stage(peer.start.reading, None)
        peer.statements = [
            _as_applied(sent, caught_up, stages[peer.node])
            for sent, (caught_up, stages) in zip(writer.statements, later, strict=False)
        ]


def _as_applied(sent: Sent, caught_up: float, stage: Stage) -> Sent:
    parts = tuple(replace(part, after=Stage(part.after.reading, None)) for part in sent.parts)
    return replace(sent, ended=caught_up, after=stage, parts=parts)
