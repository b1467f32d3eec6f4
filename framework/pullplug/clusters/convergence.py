"""Waits until a cluster is whole, and each node has all that any other has."""

import contextlib
from collections.abc import Callable
from functools import partial

from pullplug.clusters.group import JOIN_SECONDS, Group, Topology, number_of
from pullplug.clusters.monitor import Monitor
from pullplug.engines.engine import Admin
from pullplug.engines.session import DatabaseError
from pullplug.errors import TimedOut
from pullplug.nodes.node import Node

_ANSWER_SECONDS = 5
_FIRST_MARK = 100


class Convergence:
    """A node's word is not enough: one that was expelled can still report that all is well.

    So each node that takes writes commits a mark, and every node must show every mark.
    """

    def __init__(self, topology: Topology, group: Group, monitor: Monitor) -> None:
        self.topology, self.group, self.monitor = topology, group, monitor
        self._mark = 0
        self._admins: dict[str, Admin] = {}
        self._connections = contextlib.ExitStack()

    def wait(self, quiet: bool = False, unless: Callable[[], object] = lambda: False) -> None:
        """Raises ServerFailed if a node never rejoins. One that stopped for good is left out.

        If the cluster is `quiet`, with no client at work, this also waits for the last straggler.
        """
        first, deadlines = self._mark + 1, self.group.nodes[0].deadlines
        try:
            deadlines.until(
                lambda: unless() or self._reached(first, quiet),
                "every node to catch up",
                JOIN_SECONDS,
                0.05,
            )
        except TimedOut:
            for node in self._following():
                view = self.monitor.view(node)
                # One that is still at work may only be short of CPU, which proves nothing.
                if not (view.ready or view.catching_up):
                    seconds = node.deadlines.seconds(JOIN_SECONDS)
                    how = f"had not rejoined after {seconds:g} s, and its state was: {view.state}"
                    raise self.group.failure(node, how) from None
            raise
        finally:
            self._hang_up()

    def wait_without_writing(self, writer: Node) -> None:
        """Wait until each reader has what this node has committed, or has stopped for good."""

        def has_it(node: Node) -> bool:
            node.watch()
            try:
                return bool(self.monitor.view(node).stopped) or self.topology.has_caught_up(
                    node, self._admin(node), self._admin(writer)
                )
            except DatabaseError:
                self._hang_up()
                return False

        try:
            for node in (each for each in self.topology.readers(self.group) if each is not writer):
                goal = f"{node.name} to catch up"
                node.deadlines.until(partial(has_it, node), goal, JOIN_SECONDS, 0.005)
        finally:
            self._hang_up()

    def _admin(self, node: Node) -> Admin:
        if node.name not in self._admins:
            self._admins[node.name] = self._connections.enter_context(node.admin(_ANSWER_SECONDS))
        return self._admins[node.name]

    def _hang_up(self) -> None:
        self._admins.clear()
        self._connections.close()

    def _shows(self, node: Node, writers: list[Node], least: int) -> bool:
        marks = self._admin(node).marks()
        return all(marks.get(_FIRST_MARK + number_of(writer), 0) >= least for writer in writers)

    def _following(self) -> list[Node]:
        return [node for node in self.group.nodes if not self.monitor.view(node).stopped]

    def _reached(self, first: int, quiet: bool) -> bool:
        for node in self.group.nodes:
            node.watch()
        nodes = self._following()
        views = [self.monitor.view(node) for node in nodes]
        writers = [node for node, view in zip(nodes, views, strict=True) if view.writable]
        if not writers or not all(v.ready and v.sees in (None, len(nodes)) for v in views):
            return False
        readers = [node for node in self.topology.readers(self.group) if node in nodes]
        try:
            if self._mark >= first and all(self._shows(node, writers, first) for node in readers):
                return not quiet or self.topology.drained(self.group, readers)
            # Written anew each time, since a failover may have taken the last one back.
            self._mark += 1
            for node in writers:
                self._admin(node).set_mark(_FIRST_MARK + number_of(node), self._mark)
        except DatabaseError:
            self._hang_up()
        return False
