"""The points of a file of calls, and the distinct states that a crash at each may leave."""

import re
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from msgspec import structs

from pullplug.cases.plans.steps import Point
from pullplug.crashmodel import calls
from pullplug.crashmodel.versions import Entry
from pullplug.history.events import Complete
from pullplug.oracle.stages import Promise
from pullplug.results.model import FaultKind
from pullplug.search.states.record import ALL_NODES, DATA, Crash, Record, State

Changes = frozenset[tuple[str, Entry | bool]]

_CALL_NAMES: dict[type[calls.FileCall], str] = {
    calls.Write: "write",
    calls.Sync: "sync",
    calls.SyncRange: "sync",
    calls.Truncate: "truncate",
    calls.Allocate: "allocate",
    calls.Link: "link",
    calls.Rename: "rename",
}
_CREATIONS = {"file": "create", "folder": "mkdir", "symlink": "symlink"}
# Numbers in names differ from run to run.
_NUMBERS = re.compile(r"(?<=#sql).*(?=\.)|[0-9a-f]{8}[0-9a-f-]*|\d+")


@dataclass(frozen=True)
class Leftover:
    """What one fault at one point leaves."""

    kind: FaultKind
    changes: Changes
    seed: int | None = None
    undone: tuple[str, ...] = ()


@dataclass(eq=False)
class SeenPoint:
    """The moment before one call, or after the last."""

    number: int
    call: str
    file: str
    leftovers: list[Leftover] = field(default_factory=list)
    began: float = 0.0
    ended: float = 0.0
    """The moments of the history between which the files were like this."""
    statement: int = -1
    """The last one that had been sent by its end."""
    answered: range = range(0)
    """The statements whose answers came while the files were like this."""
    siblings: Sequence["SeenPoint"] = ()
    """All the points of its statement."""
    nth: int = 1
    rank: int = 0
    """Among its statement's calls of this kind on this file: 0 for the first, 1 for the last, and
    then ever closer together."""
    states: list[State] = field(default_factory=list)
    victim: int = 0
    """As for a State."""

    @property
    def point(self) -> Point | None:
        return Point(self.call, file=self.file, nth=self.nth) if self.call else None

    @property
    def name(self) -> str:
        return str(self.point.crash_point()) if self.point else "after-the-last-call"


def find_points(stored: Iterable[calls.FileCall], origin: float, end: float) -> list[SeenPoint]:
    """Those of the calls up to the moment `end`, with no leftovers yet."""
    points: list[SeenPoint] = []
    times: list[float] = []
    folders: set[int] = set()
    for number, call in enumerate(stored):
        if call.at - origin > end:
            break
        if isinstance(call, calls.Found | calls.Create) and call.kind == "folder":
            folders.add(call.file)
        if name := _name_of(call, call.file in folders):
            file = _NUMBERS.sub("*", call.path.removeprefix(DATA).lstrip("/") or ".")
            points.append(SeenPoint(number, name, file))
        times.append(call.at - origin)
    points.append(SeenPoint(len(times), "", ""))
    # A call that grows a file is stored once it has ended, so the times are not in order.
    latest = [0.0, *accumulate(times, max)]
    earliest = [*accumulate(reversed([*times, end]), min)][::-1]
    for previous, point in zip([-1, *(p.number for p in points)], points, strict=False):
        point.began, point.ended = latest[previous + 1], earliest[point.number]
    return points


def number_points(points: Sequence[SeenPoint], record: Record | None) -> None:
    """Say of each point which statement it belongs to, and which of its kind it is."""
    statements = record.statements if record else []
    sent, ended = [each.sent for each in statements], [each.ended for each in statements]
    series: dict[tuple[int, str, str], list[SeenPoint]] = {}
    by_statement: dict[int, list[SeenPoint]] = {}
    answers = 0
    for point in points:
        point.statement = bisect_right(sent, point.ended) - 1
        point.answered = range(answers, bisect_right(ended, point.ended))
        answers = bisect_right(ended, point.ended)
        point.siblings = siblings = by_statement.setdefault(point.statement, [])
        siblings.append(point)
        alike = series.setdefault((point.statement, point.call, point.file), [])
        alike.append(point)
        point.nth = len(alike)
    for alike in series.values():
        for rank, index in enumerate(spread(len(alike))):
            alike[index].rank = rank


def spread(count: int) -> Iterator[int]:
    """The numbers below `count`: the first, the last, the middle, and then each gap's middle."""
    yield from dict.fromkeys([0, count - 1] if count else [])
    gaps = deque([(0, count - 1)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            yield (middle := (low + high) // 2)
            gaps += [(low, middle), (middle, high)]


def in_order(points: Sequence[SeenPoint]) -> list[SeenPoint]:
    """So that a sweep that runs out of time has tried each kind of call on each kind of file."""
    seen: Counter[tuple[str, str, int]] = Counter()
    keys = {}
    for point in points:
        kind = ("", "", 0) if point.answered else (point.call, point.file, point.rank)
        keys[point] = (kind[2], seen[kind], point.call in ("write", "allocate"))
        seen[kind] += 1
    return sorted(points, key=keys.__getitem__)


class DistinctStates:
    """Gives each point its states. Equal ones are one, with the most that any had promised."""

    def __init__(
        self, record: Record, unit: int, by_fault: bool, live_cuts: bool, by_answers: bool = False
    ) -> None:
        """With `by_fault`, a kill's state stays apart from a cut's, which a setting may excuse.

        With `live_cuts` the kernel decides what a cut leaves, so no two are taken to be equal.
        With `by_answers`, a kill before the last sync of a commit stays apart from one after its
        answer. They leave the same files, and a later power cut does not.
        """
        self._live_cuts, self._by_answers = live_cuts, by_answers
        self._record, self._unit, self._by_fault = record, unit, by_fault
        self._ended = [each.ended for each in record.statements]
        completed = [event.t for event in record.events if isinstance(event, Complete)]
        self._answers = sorted([*self._ended, *completed])
        self._states: dict[tuple[Changes, object], State] = {}

    def add(self, points: Sequence[SeenPoint], calls_file: str) -> None:
        """The points of the recorded run itself, in the order in which they came."""
        formed: dict[Changes, float] = {}
        for point in points:
            for left in point.leftovers:
                began = formed.setdefault(left.changes, point.began)
                new = self._first_crash(point, left, began, calls_file)
                is_kill = self._by_answers and left.kind == FaultKind.KILL
                told = self._strictness(new)[0] if is_kill else None
                key = self._key(point, left, (left.kind if self._by_fault else None, told))
                state = self._states.setdefault(key, new)
                if self._strictness(new) > self._strictness(state):
                    vars(state).update(vars(new))
                point.states.append(state)

    def add_for_all_nodes(self, points: Sequence[SeenPoint], calls_file: str) -> None:
        """A power cut of the whole cluster, at the last of the points that leave the writer alike.

        Its peers have then come furthest, and may have a statement of which it has no trace yet.
        """
        for point in points:
            cut = next(left for left in point.leftovers if left.kind == FaultKind.POWER_CUT)
            new = self._first_crash(point, cut, point.ended, calls_file)
            new.crashes = (structs.replace(new.crashes[0], node=ALL_NODES),)
            new.peers_moment = point.ended
            state = self._states.setdefault((cut.changes, (ALL_NODES, point.statement)), new)
            vars(state).update(vars(new))
            point.states.append(state)

    def add_after(self, parent: State, points: Sequence[SeenPoint], calls_file: str) -> None:
        """The points of a state's recovery, in which nothing more is promised."""
        told = bisect_right(self._answers, parent.acknowledged_until)
        for point in points:
            for left in point.leftovers:
                crash = self._crash(point, left, calls_file, point.point, during_recovery=True)
                new = replace(parent, changes=left.changes, crashes=(*parent.crashes, crash))
                unchanged = left.changes == parent.changes and parent.crashes
                key = self._key(point, left, (told, parent.statement))
                point.states.append(parent if unchanged else self._states.setdefault(key, new))

    def _key(self, point: SeenPoint, left: Leftover, apart: object) -> tuple[Changes, object]:
        return left.changes, point if self._live_cuts and left.kind != FaultKind.KILL else apart

    def _first_crash(self, point: SeenPoint, left: Leftover, began: float, name: str) -> State:
        record = self._record
        done = bisect_right(self._ended, point.ended)
        acknowledged = record.statements[done - 1].after if done else record.start
        # A statement that was sent after the files came to be like this has had no part in them.
        interrupted = done < len(self._ended) and record.statements[done].sent <= began
        latest = done if interrupted else done - 1
        promise = Promise(
            acknowledged, record.statements[latest] if latest >= 0 else None, interrupted
        )
        follows_answer = (
            not interrupted
            and latest >= 0
            and (point.statement > latest or began <= self._ended[latest])
        )
        crash = self._crash(point, left, name, None if follows_answer else point.point)
        moments = point.ended, point.began
        return State(left.changes, (crash,), promise, latest, *moments, point.victim)

    def _crash(
        self,
        point: SeenPoint,
        left: Leftover,
        name: str,
        live: Point | None,
        during_recovery: bool = False,
    ) -> Crash:
        unit = 0 if left.seed is None else self._unit
        node = self._record.node if self._record.topology else ""
        return Crash(
            name, point.number, left.kind, live, left.seed, unit, during_recovery, left.undone, node
        )

    def _strictness(self, state: State) -> tuple[int, bool, bool]:
        """More answers promise more. Of equal ones, the plainer fault is the better account."""
        crash = state.crashes[0]
        told = bisect_right(self._answers, state.acknowledged_until)
        return told, crash.kind == FaultKind.KILL, crash.seed is None


def _name_of(call: calls.FileCall, is_folder: bool) -> str:
    """The name by which a plan crashes before this call; empty if it is no point."""
    if not (call.path == DATA or call.path.startswith(f"{DATA}/")):
        return ""
    if isinstance(call, calls.Create):
        return _CREATIONS[call.kind]
    if isinstance(call, calls.Remove):
        return "rmdir" if is_folder else "unlink"
    return _CALL_NAMES.get(type(call), "")
