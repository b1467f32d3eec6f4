"""The data that nodes started from, which must survive unless the scenario itself changes it."""

from pullplug.engines.writes import Writes
from pullplug.nodes.node import Node
from pullplug.oracle.snapshot import Snapshot


class HeldData:
    def __init__(self) -> None:
        self._readings: dict[str, Snapshot] = {}
        self.writes = Writes()
        """Those of the scenario to any of the nodes, which may replicate to each other."""
        self.own_writes: dict[str, Writes] = {}
        """By node, those that were sent to it."""

    def hold(self, node: Node, reading: Snapshot) -> None:
        """From now on, watch what the scenario's connections to this node write."""
        reading.ignored |= {label for label, item in reading.objects.items() if item.built_in}
        self._readings[node.name] = reading
        if not any(since is self.writes for since in node.writes):
            node.writes.append(self.writes)
        node.writes.append(own := Writes())
        self.own_writes[node.name] = own

    def release(self, node: Node) -> None:
        self._readings.pop(node.name, None)

    def reading(self, node: Node) -> Snapshot | None:
        return self._readings.get(node.name)
