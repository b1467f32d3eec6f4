"""Asks each node of a cluster, over and over, how it sees things, and records each change."""

import contextlib
import threading
from dataclasses import dataclass

from pullplug.clusters.group import Topology, View
from pullplug.engines.session import DatabaseError
from pullplug.errors import PullplugError
from pullplug.history.events import Observed
from pullplug.nodes.node import Node
from pullplug.results.model import NodeState

_INTERVAL_SECONDS = 0.1
_ANSWER_SECONDS = 3


@dataclass(frozen=True)
class Change:
    at: float
    view: View


class Monitor:
    """One thread a node, so that one that hangs does not hide the others."""

    def __init__(self, topology: Topology, nodes: list[Node]) -> None:
        self._topology = topology
        self._changes: dict[str, list[Change]] = {node.name: [] for node in nodes}
        self._closing = threading.Event()
        self._failure: Exception | None = None
        self._threads = [
            threading.Thread(target=self._watch, args=(node,), name=node.name, daemon=True)
            for node in nodes
        ]
        for thread in self._threads:
            thread.start()

    def view(self, node: Node) -> View:
        if self._failure:
            raise self._failure
        changes = self._changes[node.name]
        return (
            changes[-1].view
            if changes and (node.boot.serving or node.boot.is_joining)
            else View("down")
        )

    def changes(self, node: Node, since: float) -> list[Change]:
        return [change for change in self._changes[node.name] if change.at >= since]

    def abandon(self) -> None:
        self._closing.set()

    def join(self) -> None:
        for thread in self._threads:
            thread.join(2 * _ANSWER_SECONDS)

    def _watch(self, node: Node) -> None:
        try:
            while not self._closing.is_set():
                with contextlib.suppress(DatabaseError), node.admin(_ANSWER_SECONDS) as admin:
                    self._record(node, self._topology.view(node, admin))
                    while not self._closing.wait(_INTERVAL_SECONDS):
                        self._record(node, self._topology.view(node, admin))
                self._record(node, View("not answering" if node.running else "down"))
                self._closing.wait(_INTERVAL_SECONDS)
        except PullplugError as error:
            self._failure = error
        except Exception as error:
            self._failure = PullplugError(f"Could not read the state of {node.name}: {error!r}")

    def _record(self, node: Node, view: View) -> None:
        changes = self._changes[node.name]
        if not self._closing.is_set() and (not changes or changes[-1].view != view):
            changes.append(Change(node.history.now(), view))
            node.history.record(Observed(NodeState(changes[-1].at, node.name, view.state)))
