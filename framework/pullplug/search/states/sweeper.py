"""Recovers the states of a record on several servers at a time, the most telling ones first."""

import contextlib
import heapq
import itertools
import queue
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, field, replace
from pathlib import Path

from pullplug.engines.identify import Target
from pullplug.errors import OutOfTime
from pullplug.history.events import Durability, Hazard
from pullplug.oracle.stages import Promise
from pullplug.results.model import JUDGED, FaultKind, Kind, LeftOut, Verdict
from pullplug.results.run import Sweep
from pullplug.runtimes.scratch import memory_folder, scratch_folder
from pullplug.runtimes.sparse import allocated_bytes
from pullplug.search.states.boots import image_after, of_next_boot
from pullplug.search.states.cluster_recoverer import ClusterRecoverer
from pullplug.search.states.leftovers import LeftoverFinder
from pullplug.search.states.material import Material
from pullplug.search.states.points import (
    DistinctStates,
    SeenPoint,
    find_points,
    in_order,
    number_points,
    spread,
)
from pullplug.search.states.record import DATA, Crash, State, packed_calls
from pullplug.search.states.recoverer import Judged, Recoverer
from pullplug.search.states.survivors import Survivors
from pullplug.settings.options import RunOptions
from pullplug.text import counted

# Each state gets so many second crashes before any gets more.
_SECOND_CRASHES_A_ROUND = 3
_BLOCK_BYTES = 4096
_SERVER_BYTES = 600 << 20


@dataclass(frozen=True)
class Reach:
    """Which states a sweep is after."""

    why_not: Callable[[SeenPoint], str] = lambda point: ""
    """Why a point of the action is pruned; empty if it is wanted."""
    if_time_is_left: str = ""
    """Points that were pruned for this reason get what time the others leave, if none is red."""
    depth: int = 1
    """How many crashes follow one another."""
    lose: str = "all"
    draws: int = 2
    live_cut: Callable[[State], Judged] | None = None
    """Makes a power cut for real, in place of building its state."""


@dataclass
class Progress:
    points: list[SeenPoint] = field(default_factory=list)
    pruned: Counter[str] = field(default_factory=Counter)
    queued: set[State] = field(default_factory=set)
    verdicts: dict[State, Verdict] = field(default_factory=dict)
    first_points: list[SeenPoint] = field(default_factory=list)
    """Those of the action itself, in their order."""
    required: set[State] = field(default_factory=set)
    """The sweep proves nothing without these: the first crashes at the points that are wanted."""
    recovered: int = 0
    began: float = 0.0
    ended: float = 0.0

    def summary(self) -> Sweep:
        wanted = [point for point in self.points if point.states]
        judged = {state for state, verdict in self.verdicts.items() if verdict in JUDGED}
        covered = sum(judged.issuperset(point.states) for point in wanted)
        pruned = [LeftOut(counted(count, "point"), why) for why, count in self.pruned.items()]
        if equal := sum(len(point.states) for point in wanted) - len(self.queued):
            pruned.append(LeftOut(counted(equal, "state"), "each is equal to another one"))
        if left := len(self.queued) - self.recovered:
            pruned.append(LeftOut(counted(left, "state"), "the sweep ended before their turn"))
        seconds = round(self.ended - self.began, 3)
        return Sweep(len(self.points), covered, len(self.queued), self.recovered, seconds, pruned)


class Sweeper:
    """Its servers' folders last from one record to the next."""

    def __init__(self, target: Target, options: RunOptions, jobs: int, in_memory: bool) -> None:
        """With `in_memory`, the folders are in memory for as long as they fit."""
        self.target, self.options, self.jobs, self._in_memory = target, options, jobs, in_memory
        self._idle: dict[Path, queue.SimpleQueue[Recoverer]] = {}
        self._undo = contextlib.ExitStack()

    def close(self) -> None:
        self._undo.close()

    def sweep(self, material: Material, reach: Reach, progress: Progress) -> Generator[Judged]:
        """Ends when every state is judged, or the budget is spent."""
        with contextlib.suppress(OutOfTime):
            yield from _Sweep(self, material, reach, progress).run()

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the disk."""
        with scratch_folder(str(self.options.work_dir)) as folder:
            (folder / "files").mkdir()
            yield folder / "files"

    def folder_for(self, material: Material) -> Path:
        """Where the states of this record are recovered."""
        each = 2 * allocated_bytes(material.record.folder / DATA) + _SERVER_BYTES
        each *= len(material.nodes)
        return (self._in_memory and memory_folder(self.jobs * each)) or self.options.work_dir

    @contextlib.contextmanager
    def recoverer(self, work_dir: Path) -> Iterator[Recoverer]:
        idle = self._idle.setdefault(work_dir, queue.SimpleQueue())
        try:
            one = idle.get_nowait()
        except queue.Empty:
            kind = ClusterRecoverer if self.options.topology else Recoverer
            one = kind(self.target, replace(self.options, work_dir=work_dir, real_fs=""))
            self._undo.callback(one.close)
        try:
            yield one
        finally:
            idle.put(one)


@dataclass(frozen=True)
class _Recovery:
    """The points of a state's own recovery."""

    parent: State
    calls_file: str
    points: list[SeenPoint]


_Task = Callable[[], Judged | _Recovery]


class _Victim:
    """Works out the states of one node's files."""

    def __init__(self, material: Material, sweeper: Sweeper, reach: Reach) -> None:
        self.material, record = material, material.record
        said = (each for each in record.events if isinstance(each, Durability))
        settings = [each for each in said if each.node == record.node][-1]
        unit = _BLOCK_BYTES if reach.lose == "blocks" else settings.page_bytes
        self._finder = LeftoverFinder(
            material.base,
            sweeper.target.engine.roles.get("temp", ""),
            0 if reach.lose == "all" else reach.draws,
            unit,
            sweeper.options.seed,
            sweeper.options.deadlines.check,
        )
        lossy = bool(settings.lossy.get(Hazard.POWER_CUT))
        self.states = DistinctStates(
            record, unit, lossy, live_cuts=bool(reach.live_cut), by_answers=reach.depth > 1
        )

    def fill(self, points: list[SeenPoint], earlier: Sequence[Crash], stored: Path) -> None:
        image = image_after(earlier, self.material)
        with packed_calls(stored) as calls:
            self._finder.fill(points, image, of_next_boot(image, calls))


class _Sweep:
    def __init__(
        self, sweeper: Sweeper, material: Material, reach: Reach, progress: Progress
    ) -> None:
        self._sweeper, self._material, self._reach = sweeper, material, reach
        self._progress, self._record = progress, material.record
        self._work_dir = sweeper.folder_for(material)
        # The peers are alike, so one stands for all.
        self._victims = [_Victim(each, sweeper, reach) for each in material.nodes[:2]]
        self._survivors = Survivors(material) if material.peers else None
        self._jobs = sweeper.jobs
        if self._record.setup.replica_set and not material.peers:
            with sweeper.recoverer(self._work_dir) as recoverer:
                self._jobs = sweeper.jobs if recoverer.has_own_network else 1
        self._waiting: list[tuple[tuple[int, ...], _Task]] = []
        self._serial = itertools.count()

    def run(self) -> Iterator[Judged]:
        self._queue_first_crashes()
        self._progress.required |= self._progress.queued
        yield from self._run_queue()
        progress, reason = self._progress, self._reach.if_time_is_left
        if reason and self._record.calls and not any(v.red for v in progress.verdicts.values()):
            self._queue_points(
                [p for p in progress.first_points if self._reach.why_not(p) == reason]
            )
            del progress.pruned[reason]
            yield from self._run_queue()

    def _run_queue(self) -> Iterator[Judged]:
        running: set[futures.Future[Judged | _Recovery]] = set()
        with futures.ThreadPoolExecutor(self._jobs) as pool:
            try:
                while self._waiting or running:
                    while self._waiting and len(running) < self._jobs:
                        self._sweeper.options.deadlines.check()
                        self._progress.began = self._progress.began or time.monotonic()
                        self._progress.ended = self._progress.ended or self._progress.began
                        running.add(pool.submit(heapq.heappop(self._waiting)[1]))
                    done, running = futures.wait(running, return_when=futures.FIRST_COMPLETED)
                    for future in done:
                        yield from self._take(future.result())
            except KeyboardInterrupt:
                if budget := self._sweeper.options.deadlines.budget:
                    budget.end = 0  # The other threads then give up their waits.
                raise

    def _queue_first_crashes(self) -> None:
        record = self._record
        if record.calls is None:
            killed = State(frozenset(), (), Promise(record.start), -1, record.end, record.end)
            self._queue((0,), lambda: self._record_recovery(killed))
            return
        wanted = []
        for number, own in enumerate(victim.material.record for victim in self._victims):
            assert own.calls
            with packed_calls(own.calls) as calls:
                points = find_points(calls, own.origin, own.end)
            number_points(points, own)
            for point in points:
                point.victim = number
            wanted += self._wanted(points)
        self._queue_points(wanted)

    def _queue_points(self, wanted: list[SeenPoint]) -> None:
        for number, victim in enumerate(self._victims):
            points = [point for point in wanted if point.victim == number]
            if not (points and (calls := victim.material.record.calls)):
                continue
            victim.fill(points, (), calls)
            victim.states.add(points, calls.name)
            if self._survivors and not number:
                for state in {state for point in points for state in point.states}:
                    state.peers_moment = self._survivors.moment_for(state)
                victim.states.add_for_all_nodes(points, calls.name)
            for state in (state for point in in_order(points) for state in point.states):
                # States that can use the same survivors come together.
                kind = (state.is_of_all_nodes, number, state.peers_moment is None)
                self._queue_state((1, state.crashes[0].seed is not None, *kind), state)

    def _wanted(self, points: list[SeenPoint]) -> list[SeenPoint]:
        self._progress.points += points
        self._progress.first_points += points
        reasons = {point: self._reach.why_not(point) for point in points}
        self._progress.pruned.update(filter(None, reasons.values()))
        return [point for point in points if not reasons[point]]

    def _take(self, done: Judged | _Recovery) -> Iterator[Judged]:
        if isinstance(done, _Recovery):
            self._queue_later_crashes(done)
            return
        progress, state = self._progress, done.state
        progress.recovered, progress.ended = progress.recovered + 1, time.monotonic()
        progress.verdicts[state] = done.result.verdict
        is_up = not any(finding.kind == Kind.NO_RECOVERY for finding in done.result.findings)
        is_green = done.result.verdict in (Verdict.PASS, Verdict.KNOWN)
        if len(state.crashes) < self._reach.depth and is_green and is_up:
            self._queue((len(state.crashes) + 1, 1), lambda: self._record_recovery(state))
        yield done

    def _queue_later_crashes(self, recovery: _Recovery) -> None:
        parent, points = recovery.parent, recovery.points
        number_points(points, None)
        if parent.crashes:
            self._progress.points += points
            # What a first crash did to a recovery mostly shows at many of its points.
            ordered = [points[n] for n in spread(len(points))]
            ordered = [*ordered[2:], *ordered[:2]]
        else:
            points = self._wanted(points)
            ordered = in_order(points)
        self._victims[0].states.add_after(parent, points, recovery.calls_file)
        states = dict.fromkeys(state for point in ordered for state in point.states)
        for number, state in enumerate(s for s in states if s not in self._progress.queued):
            turn = 2 * (number // _SECOND_CRASHES_A_ROUND) if parent.crashes else 0
            self._queue_state((len(parent.crashes) + 1, turn), state)
            self._progress.required.update(() if parent.crashes else [state])

    def _queue_state(self, priority: tuple[int, ...], state: State) -> None:
        if state not in self._progress.queued:
            self._progress.queued.add(state)
            self._queue(priority, lambda: self._judge(state))

    def _queue(self, priority: tuple[int, ...], task: _Task) -> None:
        heapq.heappush(self._waiting, ((*priority, next(self._serial)), task))

    def _judge(self, state: State) -> Judged:
        if self._reach.live_cut and any(c.kind == FaultKind.POWER_CUT for c in state.crashes):
            return self._reach.live_cut(state)
        with self._sweeper.recoverer(self._work_dir) as recoverer:
            return recoverer.judge(self._material, state)

    def _record_recovery(self, state: State) -> Judged | _Recovery:
        """On the disk, since servers make other calls on a file system in memory."""
        material = self._material
        with self._sweeper.recoverer(self._sweeper.options.work_dir) as recoverer:
            stored = recoverer.record_recovery(material, state, f"calls-{next(self._serial)}")
        if isinstance(stored, Judged):
            self._progress.queued.add(stored.state)
            return stored
        with packed_calls(stored) as calls:
            points = find_points(calls, 0, float("inf"))
        self._victims[0].fill(points, state.crashes, stored)
        return _Recovery(state, stored.name, points)
