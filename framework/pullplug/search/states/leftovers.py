"""What a kill and a power cut leave of the files at a point."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from pullplug.crashmodel import calls
from pullplug.crashmodel.image import Image
from pullplug.crashmodel.outcomes import Outcome
from pullplug.crashmodel.versions import Entry, Tree
from pullplug.results.model import FaultKind
from pullplug.search.states.points import Changes, Leftover, SeenPoint
from pullplug.search.states.record import DATA


@dataclass(frozen=True)
class LeftoverFinder:
    base: Tree
    scratch: str
    """A pattern for the files that every start makes anew. No state holds them."""
    draws: int = 0
    unit: int = 0
    """Before each sync, so many cuts keep some of the unsynced runs of `unit` bytes."""
    seed: int = 0
    check_time: Callable[[], None] = lambda: None

    def fill(
        self, points: Sequence[SeenPoint], image: Image, stored: Iterable[calls.FileCall]
    ) -> None:
        """Give these points their leftovers. Each costs a walk over all the files."""
        known: dict[Changes, Changes] = {}
        killed = cut = None
        to_come, applied = iter(stored), 0
        for point in points:
            for call in islice(to_come, point.number - applied):
                self.check_time()
                image.apply(call)
                # A sync changes nothing that a kill leaves, and a cached write nothing of a cut.
                is_cached = isinstance(call, calls.Write) and not (call.sync or call.direct)
                killed = killed if isinstance(call, calls.Sync) else None
                cut = cut if is_cached else None
            applied = point.number
            killed = killed or self._leftover(image, None, known)
            cut = cut or self._leftover(image, image.disk.cut(), known)
            drawn = self._drawn(image, point.number, known) if point.call in ("sync", "") else ()
            point.leftovers = [killed, cut, *drawn]

    def _drawn(
        self, image: Image, number: int, known: dict[Changes, Changes]
    ) -> Iterator[Leftover]:
        for draw in range(self.draws):
            seed = hash((self.seed, number, draw)) % 2**32
            yield self._leftover(image, image.disk.cut(seed, self.unit), known, seed)

    def _leftover(
        self,
        image: Image,
        outcome: Outcome | None,
        known: dict[Changes, Changes],
        seed: int | None = None,
    ) -> Leftover:
        changes = self.changes(image.tree(outcome))
        changes = known.setdefault(changes, changes)
        if outcome is None:
            return Leftover(FaultKind.KILL, changes)
        return Leftover(FaultKind.POWER_CUT, changes, seed, tuple(image.undone_names(outcome)))

    def changes(self, tree: Tree) -> Changes:
        base = self.base
        differing: list[tuple[str, Entry | bool]] = [
            (path, entry)
            for path, entry in tree.items()
            if (old := base.get(path, False)) is not entry and old != entry
        ]
        differing += [(path, False) for path in base.keys() - tree.keys()]
        return frozenset(each for each in differing if not self.is_scratch(each[0]))

    def is_scratch(self, path: str) -> bool:
        return not path.startswith(DATA) or bool(self.scratch and re.search(self.scratch, path))
