"""A scenario's nodes, and the version of the server that has their datadirs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from pullplug.engines.capabilities import CAPABILITIES
from pullplug.engines.contents import DATABASE
from pullplug.engines.data.source import DataSource
from pullplug.engines.data.sql_dump import MAY_BE_CUT_SHORT
from pullplug.engines.engine import Engine
from pullplug.engines.identify import Target
from pullplug.engines.setup import Setup
from pullplug.errors import Unavailable
from pullplug.history.events import Omitted, Seeded
from pullplug.history.recorder import Recorder
from pullplug.nodes.node import Node
from pullplug.nodes.template import template
from pullplug.nodes.volume import SIMULATED, make_sandbox
from pullplug.results.model import LeftOut
from pullplug.run.seeds.seed import Seed, seed_for
from pullplug.runtimes.sandbox import Runtime, SandboxRequest
from pullplug.runtimes.sparse import allocated_bytes
from pullplug.settings.options import RunOptions

_CONFINED = "It had no way to another host."
_SCREENED = "The kernel could not confine it here, so statements that lead outside were refused."


class NodeSet:
    def __init__(
        self, target: Target, options: RunOptions, runtime: Runtime, recorder: Recorder
    ) -> None:
        self.current = target
        """The version that has the datadir now, which an upgrade changes."""
        self.upgrades: tuple[Target, ...] = ()
        self.writable = options.writable
        """The outside folders of the nodes that are made from now on."""
        self._target, self._options = target, options
        self._runtime, self._recorder = runtime, recorder
        self._nodes: dict[str, Node] = {}
        self.seeds: dict[str, Seed] = {}
        """For each node that started from the user's data, where that came from."""
        self.sources: set[Path] = set()
        """The user's datadirs and dumps that those were made from."""

    def __getitem__(self, name: str) -> Node:
        return self._nodes[name]

    def __iter__(self) -> Iterator[Node]:
        """The nodes that have been started."""
        return (node for node in list(self._nodes.values()) if node.boots)

    def add(
        self, setup: Setup, data: Path | None = None, engine: Engine | None = None, **needs: Any
    ) -> Node:
        """A node that has not been started, on a copy of `data` or else on an empty database.

        `needs` are further fields of its SandboxRequest.
        """
        engine, options = engine or self._target.engine, self._options
        name = f"node{len(self._nodes) + 1}"
        data = data or template(self._target, setup, options)
        request = SandboxRequest(
            name, engine.mappable, real_fs=options.real_fs, writable=self.writable, **needs
        )
        sandbox, volume = make_sandbox(self._runtime, request, data, options)
        if volume and volume.simulated:
            self._recorder.note(SIMULATED)
        sandbox.load_data(data)
        if setup.users_mb:
            self._recorder.keep_private(hides_rows=not options.show_rows)
        node = Node(name, engine, sandbox, setup, self._recorder, options.deadlines, volume)
        return self._nodes.setdefault(name, node)

    def add_on_users_data(
        self, setup: Setup, source: DataSource | None = None, **needs: Any
    ) -> Node:
        """Like `add`, on a copy of `source` or of the run's --dbms-data, if there is one."""
        if not (source := source or self._options.data_for(self._target.engine)):
            return self.add(setup, **needs)
        self.sources.add(source.path.resolve())
        seed = seed_for(self._target, source, setup, self._options)
        seed.require_room(self._runtime.scratch())
        if type(needs.get("volume_mb")) is int:
            needs["volume_mb"] += _room_on_volume(
                seed, template(self._target, setup, self._options)
            )
        node = self.add(seed.applied_to(setup), seed.data, **needs)
        self.seeds[node.name] = seed
        self._recorder.avoid_names(seed.names_taken)
        self._recorder.history.record(Seeded(node.name, seed.names_taken))
        said = f"The server started from a copy of the {source.kind} {source.path.name}."
        confinement = _CONFINED if node.sandbox.is_guarded else _SCREENED
        self._recorder.note(" ".join([said, confinement, *seed.notes]))
        if MAY_BE_CUT_SHORT in seed.notes:
            rest = f"the rest of {source.path.name}, which may be cut short"
            self._recorder.history.record(Omitted([LeftOut(rest, MAY_BE_CUT_SHORT)]))
        return node

    def users_database(self) -> str:
        """Where the user's own SQL and programs start: in their one database, or the scenario's."""
        return next((seed.database for seed in self.seeds.values()), DATABASE)

    def successor(self) -> Target:
        """The version that an upgrade would go to."""
        current, newer = self.current.engine, self._options.successor(self.current)
        if newer is None:
            lack = f"There is nothing to upgrade {current.identity} to."
            raise Unavailable("upgrade", f"{lack} {CAPABILITIES['upgrade']}")
        if current.build.container_image or newer.engine.build.container_image:
            raise Unavailable("upgrade", "An upgrade needs both servers to run natively.")
        return newer

    def hand_over(self, node: Node, target: Target) -> None:
        self.current = target
        self.upgrades += () if target in (self._target, *self.upgrades) else (target,)
        node.hand_to(target.engine)


def _room_on_volume(seed: Seed, empty: Path) -> int:
    """How much larger a volume must be, for the same free space as with no data."""
    if seed.megabytes << 20 > psutil.virtual_memory().available // 4:
        raise Unavailable(
            "settings", "This scenario keeps its datadir in memory, and your data is too large."
        )
    return max(seed.megabytes - (allocated_bytes(empty) >> 20), 0)
