"""Makes the map of a sweep's file calls, at a size that does not grow with the action."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from pullplug.results.call_map import CallCell, CallMap
from pullplug.results.model import Verdict
from pullplug.search.states.points import SeenPoint
from pullplug.search.states.record import State

_MOST_COLUMNS, _MOST_FILES = 150, 24
_OTHER_FILES, _END = "other files", "after the last call"
# One call that was not tried does not hide the verdicts of its neighbours.
_WORST_FIRST = (*Verdict, "")


def call_map(points: Sequence[SeenPoint], verdicts: Mapping[State, Verdict], shard: str) -> CallMap:
    """A later crash counts towards the point of the first one."""
    by_first_crash: dict[object, list[Verdict]] = {}
    for state, verdict in (each for each in verdicts.items() if not each[0].victim):
        by_first_crash.setdefault(_first_crash(state), []).append(verdict)
    outcomes = {
        point: _worst(v for s in point.states for v in by_first_crash.get(_first_crash(s), ()))
        for point in points
    }
    worst_first = sorted(points, key=lambda point: _WORST_FIRST.index(outcomes[point]))
    named = list(dict.fromkeys(point.file for point in worst_first))[:_MOST_FILES]
    columns = min(len(points), _MOST_COLUMNS)
    cells: dict[tuple[str, int], list[SeenPoint]] = {}
    starts: dict[int, int] = {}
    for number, point in enumerate(points):
        file = point.file if point.file in named else _OTHER_FILES
        column = number * columns // len(points)
        cells.setdefault((file if point.call else _END, column), []).append(point)
        starts.setdefault(point.statement, column)
    return CallMap(
        len(points),
        columns,
        [
            CallCell(
                *place,
                dict(Counter(point.call for point in inside if point.call)),
                _worst(outcomes[point] for point in inside),
            )
            for place, inside in cells.items()
        ],
        sorted(set(starts.values())),
        shard,
    )


def _first_crash(state: State) -> object:
    return next(((each.calls, each.number, each.kind, each.seed) for each in state.crashes), None)


def _worst(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=_WORST_FIRST.index, default="")
