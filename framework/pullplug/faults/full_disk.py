"""A volume that a scenario's own action fills, and the account of what came of it."""

import fnmatch
import time
from collections.abc import Callable
from typing import Self

from msgspec.structs import replace

from pullplug.checks.commits import commit_stats
from pullplug.engines.disk_symptoms import places_outside
from pullplug.engines.sql.session import SqlSession
from pullplug.errors import PullplugError
from pullplug.faults.background import Background
from pullplug.faults.context import STALL_SECONDS, FaultContext
from pullplug.history.file import HistoryReader
from pullplug.nodes.disk import MEGABYTE, Volume
from pullplug.nodes.node import Node
from pullplug.results.causes import Cause
from pullplug.results.model import Cell, Fault, FaultKind, Measurement

_SAMPLE_SECONDS = 0.05
_MAX_POINTS = 40
# What the query leaves of the volume lasts for a few hundred commits at most.
_COMMITS_AFTER = 1000
# MySQL and MariaDB try a write again once a minute.
_RETRY_SECONDS = 150
_RESUMED_COMMITS = 20


def volume_of(node: Node) -> Volume:
    if node.disk.volume is None:
        raise PullplugError(
            f"{node.name} is on this machine's own disk, which pullplug never fills. "
            "Give it a volume with lab.server(volume_mb=256)."
        )
    return node.disk.volume


def leave_free(node: Node, megabytes: float | None) -> None:
    """Set the ballast so that this much of the volume is free. None deletes the ballast."""
    volume_of(node)
    before = node.disk.free_bytes() if node.disk.has_ballast else None
    node.disk.leave_free(None)
    if megabytes is None:
        return
    if not 0 <= megabytes * MEGABYTE <= (free := node.disk.free_bytes()):
        node.disk.leave_free(before)
        raise PullplugError(
            f"Cannot leave {megabytes} MB free: the datadir leaves {free // MEGABYTE} MB of "
            f"its volume. Ask for less, or raise volume_mb."
        )
    node.disk.leave_free(int(megabytes * MEGABYTE))


class FullDisk:
    """Entering its `with` block runs the action until the volume is full."""

    def __init__(
        self, context: FaultContext, by: Callable[[], object], grows: str, capped: bool
    ) -> None:
        with context.node.admin() as admin:
            variables = admin.session.variables() if isinstance(admin.session, SqlSession) else {}
            if outside := places_outside(context.node.sandbox.layout.root, variables):
                raise PullplugError(
                    f"With {' and '.join(outside)}, a query could fill a disk that pullplug did "
                    "not make. Leave that setting out."
                )
        self._by, self._grows, self._capped, self._answer = by, grows, capped, ""
        self.file = ""
        """The file that filled the volume, by its path in the datadir; empty if none grew."""
        self._context = context
        self._at = context.node.history.now()
        self._samples: list[tuple[float, dict[str, int]]] = []
        self._moments: list[tuple[str, int]] = []
        self._grew = time.monotonic()
        self._sample()

    def __enter__(self) -> Self:
        context, node, capped = self._context, self._context.node, self._capped
        symptoms, mark, volume = context.symptoms, context.log_mark(), volume_of(node)
        with context.may_abort(symptoms.no_space):
            action = Background(self._by)
            try:
                went_on = self._strike(action, mark)
            finally:
                context.leave_behind([action])
        error, line = action.server_error(), context.logged(symptoms.no_space, mark)
        self._answer = str(error or ("no answer" if action.running else "its result"))
        said = f"It logged: {line}" if line else "It logged no lack of space."
        wanted = fnmatch.fnmatchcase(self.file, self._grows)
        peak = _megabytes(max(size for _, size in self._sizes()))
        grew = f"{self.file}{'' if wanted else f', and not {self._grows},'} grew to {peak} MB"
        evidence = (
            f"{grew if self.file else 'No file of the datadir grew'} on a volume of "
            f"{volume.megabytes} MB. The query got {self._answer}, and the server "
            f"{context.fate(went_on)}. {said}"
        )
        refused = error is not None and error.code in symptoms.size_errors
        landed = wanted and ((refused and not line) if capped else bool(line))
        kind = FaultKind.RUNAWAY_QUERY if capped else FaultKind.DISK_FULL
        fault = Fault(kind, landed, evidence, node.name, self._at, causes=(Cause(kind),))
        node.recorder.fault(replace(fault, simulated=volume.simulated and not capped))
        self.mark("once the query had stopped")
        return self

    def mark(self, moment: str) -> None:
        """Put the file's present size in the report. `moment` is as "after a restart"."""
        self._sample(force=True)
        self._moments.append((moment, self._samples[-1][1].get(self.file, 0)))

    def wait_for_commits(self) -> None:
        """Wait until the loads commit again, which may take the server's retry of a minute."""
        context, goal = self._context, self._context.acknowledged() + _RESUMED_COMMITS

        def resumed() -> bool:
            context.node.watch()
            return context.acknowledged() >= goal

        context.node.deadlines.until(resumed, "commits to resume", _RETRY_SECONDS, _SAMPLE_SECONDS)

    def _sample(self, force: bool = False) -> None:
        now = self._context.node.history.now() - self._at
        if force or not self._samples or now - self._samples[-1][0] >= _SAMPLE_SECONDS:
            files = self._context.node.sandbox.data_files()
            if self._samples and sum(files.values()) > sum(self._samples[-1][1].values()):
                self._grew = time.monotonic()
            self._samples.append((now, files))

    def _strike(self, action: Background, mark: int) -> bool:
        """Watch until the action is stopped. Returns whether commits went on after that."""
        context, node = self._context, self._context.node

        def stopped() -> bool:
            self._sample()
            still = time.monotonic() - self._grew > node.deadlines.seconds(STALL_SECONDS)
            return not action.running or (
                still and bool(context.logged(context.symptoms.no_space, mark))
            )

        node.deadlines.until(stopped, "the volume to fill")
        self._sample(force=True)
        growth = {
            name: max(files.get(name, 0) for _, files in self._samples)
            - self._samples[0][1].get(name, 0)
            for name in {name for _, files in self._samples for name in files}
        }
        # A file system may refuse a file's very first extension whole.
        grown = sorted(filter(growth.get, growth), key=growth.__getitem__, reverse=True)
        # One query can grow several files. The server's log says which of them had no room.
        lines = "\n".join(node.boot.lines()[mark:])
        refused = [name for name in fnmatch.filter(grown, self._grows) if f"/{name}" in lines]
        self.file = [*refused, *grown, ""][0]
        return context.watch_commits(
            _RESUMED_COMMITS if self._capped else _COMMITS_AFTER, self._sample
        )

    def _sizes(self) -> list[tuple[float, int]]:
        return [(at, files.get(self.file, 0)) for at, files in self._samples]

    def __exit__(self, *exception: object) -> None:
        """Put the account in the report."""
        history, sizes = self._context.node.history, self._sizes()
        got = commit_stats(HistoryReader(history.path).events(), self._at, history.now())
        first, peak = sizes[0][1], max(size for _, size in sizes)
        returned = (moment for moment, size in self._moments if size <= (first + peak) / 2)
        errors = ", ".join(f"{count:,} of {code}" for code, count in sorted(got.errors.items()))
        marks: list[list[Cell]] = [[f"MB {when}", _megabytes(size)] for when, size in self._moments]
        rows: list[list[Cell]] = [
            ["file that grew", self.file or "none"],
            ["MB before", _megabytes(first)],
            ["MB at most", _megabytes(peak)],
            *marks,
            ["its space came back", next(returned, "not during the scenario")],
            ["the query got", self._answer],
            ["commits acknowledged", got.acknowledged],
            ["commits that got an error", errors or "none"],
            ["longest time with no commit, s", round(got.longest_stall, 1)],
        ]
        self._context.node.recorder.measure(
            Measurement("The runaway query", ["what", "observed"], rows)
        )
        shown = [*sizes[: -1 : -(-len(sizes) // _MAX_POINTS)], sizes[-1]]
        points: list[list[Cell]] = [[round(at, 2), _megabytes(size)] for at, size in shown]
        if self.file:
            title = f"Size of {self.file}"
            self._context.node.recorder.measure(
                Measurement(title, ["seconds", "MB"], points, plot=True)
            )


def _megabytes(size: int) -> float:
    return round(size / MEGABYTE, 1)
