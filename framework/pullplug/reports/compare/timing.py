"""Decides whether one case recovers more slowly than it did."""

from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean, median

from pullplug.reports.compare.slowdown import Slowdown
from pullplug.results.model import Recovery, RecoveryKind, Result

MIN_REPEATS = 3
SLOWER = 1.5
"""CPU time for the same recovery differs by up to 40% between nights on a shared machine."""
FALSE_ALARMS = 0.02
"""The chance allowed of any false alarm in a whole comparison."""

_DOUBLE = 2.0
_BACKLOG_TOLERANCE = 1.25
_SMALL_BACKLOG = 4 << 20
"""Below this, a recovery's time is that of the server's start."""
_CPU_TICK, _WALL_TICK = 0.01, 0.001


class Timing(StrEnum):
    """Each is also the heading of its cases in a comparison."""

    SLOWER = "Recovery-time regressions"
    UNSURE = "Recovery time: not enough evidence"
    STEADY = "Recovery time: no regression"


@dataclass(frozen=True)
class Sample:
    """The mean recovery of one repeat."""

    wall: float
    cpu: float | None
    backlog: float | None
    tapped: frozenset[bool]


def samples(results: list[Result]) -> list[Sample]:
    def mean(values: list[float | None]) -> float | None:
        return None if None in values else fmean(v for v in values if v is not None)

    timed = (_timed(result) for result in results if not result.verdict.red)
    return [
        Sample(
            fmean(r.seconds for r in recoveries),
            mean([r.cpu_seconds for r in recoveries]),
            mean([r.backlog_bytes for r in recoveries if r.backlog_bytes] or [None]),
            frozenset(r.tapped for r in recoveries),
        )
        for recoveries in timed
        if recoveries
    ]


def _timed(result: Result) -> list[Recovery]:
    """Pick the recoveries to compare: a server's restarts, or else a cluster's write outages."""
    kinds = (
        [r for r in result.recoveries if r.kind == k]
        for k in (RecoveryKind.RESTART, RecoveryKind.WRITE_OUTAGE)
    )
    return next(filter(None, kinds), [])


def judge_timing(
    old: list[Sample], new: list[Sample], cases: int, same_run: bool
) -> tuple[Timing, str]:
    """Decide whether `new` is slower than `old`, and say why.

    `cases` is how many are compared in all, since each is a chance of a false alarm.
    Wall time counts only within one run, where a busy machine slows both sides alike.
    """
    if min(len(old), len(new)) < MIN_REPEATS:
        return Timing.UNSURE, (
            f"{len(old)} and {len(new)} timed repeats, and {MIN_REPEATS} a side are needed; "
            "use --repeat-each 5"
        )
    if {s.tapped for s in old} != {s.tapped for s in new}:
        return Timing.UNSURE, "only one side recovered under the I/O tap, which slows it"
    clocks = {"wall": ([s.wall for s in old], [s.wall for s in new], _WALL_TICK)}
    if all(s.cpu is not None for s in old + new):
        cpu = ([s.cpu or 0 for s in old], [s.cpu or 0 for s in new], _CPU_TICK)
        clocks = {"CPU": cpu, **clocks}
    slowdowns = {name: Slowdown.between(*clock) for name, clock in clocks.items()}
    figures = ", ".join(
        f"{name} {median(before):.2f} s to {median(after):.2f} s (x{slowdowns[name].ratio:.2f})"
        for name, (before, after, _) in clocks.items()
    )
    trusted = [slowdown for name, slowdown in slowdowns.items() if same_run or name == "CPU"]
    if not trusted:
        return Timing.UNSURE, f"{figures}; CPU time was not measured"
    growth = _backlog(new) / _backlog(old)
    allowed = FALSE_ALARMS / cases / len(trusted)
    slower = any(s.ratio >= SLOWER and s.p_value(1) <= allowed for s in trusted)
    if slower and growth <= _BACKLOG_TOLERANCE:
        return Timing.SLOWER, figures
    if not 1 / _BACKLOG_TOLERANCE <= growth <= _BACKLOG_TOLERANCE:
        return Timing.UNSURE, f"{figures}; the backlogs differ (x{growth:.2f})"
    if any(s.ratio >= SLOWER or s.p_value(_DOUBLE) < 0.95 for s in trusted):
        return Timing.UNSURE, f"{figures}; the times vary too much for so few repeats"
    if slowdowns["wall"].ratio >= SLOWER:
        return Timing.UNSURE, (
            f"{figures}; only wall time rose, as it does on a busy machine, so put both builds in "
            "one run"
        )
    return Timing.STEADY, figures


def _backlog(side: list[Sample]) -> float:
    return max(median(s.backlog or 0 for s in side), _SMALL_BACKLOG)
