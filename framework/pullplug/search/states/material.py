"""What the states of one record are built from."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from pullplug.crashmodel.versions import BlockStore, Tree, tree_of
from pullplug.engines.identify import Target
from pullplug.history.events import Table
from pullplug.run.user_data import UserData
from pullplug.search.states.leftovers import LeftoverFinder
from pullplug.search.states.record import DATA, FINAL, Record
from pullplug.workloads.tables import names_of


@dataclass(frozen=True)
class Material:
    name: str
    record: Record
    base: Tree
    blocks: BlockStore
    final: Tree = field(default_factory=dict)
    """What a node of a cluster held in the end."""
    peers: tuple["Material", ...] = ()

    @property
    def nodes(self) -> tuple["Material", ...]:
        """Its own comes first."""
        return (self, *self.peers)

    @property
    def tables(self) -> list[Table]:
        return [event for event in self.record.events if isinstance(event, Table)]

    def user_data(self) -> UserData:
        return self.record.user_data(
            self.name, lambda: {n for t in self.tables for n in names_of(t)}
        )


@contextlib.contextmanager
def material_of(name: str, record: Record, target: Target) -> Iterator[Material]:
    finder = LeftoverFinder({}, target.engine.roles.get("temp", ""))

    def of_node(own: Record, peers: tuple[Material, ...] = ()) -> Material:
        folders = [own.folder, *([own.folder / FINAL] if own.topology else [])]
        base, *final = (
            {p: entry for p, entry in tree_of(f / DATA, DATA).items() if not finder.is_scratch(p)}
            for f in folders
        )
        return Material(name, own, base, blocks, final[0] if final else {}, peers)

    with contextlib.closing(BlockStore(record.folder)) as blocks:
        yield of_node(record, tuple(map(of_node, record.peers)))
