"""Lays out one result over time: commit rate, latency, faults, outages and node states."""

import itertools
import statistics
from dataclasses import dataclass

from pullplug.reports.activity import Activity
from pullplug.reports.page.axes import Axis
from pullplug.results.model import RecoveryKind, Result

_LEFT, _RIGHT = 120, 1030
_TOP, _RATE_BOTTOM, _LATENCY_TOP, _LATENCY_BOTTOM = 34, 134, 152, 212
_LANE = 22
_LETTER = 6.4
_WIDTH = 1070
_SILENT = ("down", "not answering")


@dataclass(frozen=True)
class Span:
    x: float
    width: float
    style: str
    text: str
    hint: str

    @property
    def label(self) -> str:
        """As much of the text as there is room for."""
        choices = (self.text, _role(self.text))
        return next((text for text in choices if _length(text) + 4 < self.width), "")

    @property
    def middle(self) -> float:
        """Where a text that is centred on the start stays inside the drawing."""
        return min(self.x, round(_WIDTH - len(self.text) * _LETTER * 0.6, 1))


@dataclass(frozen=True)
class Bar:
    x: float
    top: float
    lost: int
    lost_top: float
    hint: str


class Timeline:
    def __init__(self, result: Result, activity: Activity) -> None:
        self.x = Axis(0, activity.seconds, _LEFT, _RIGHT)
        self.busy = any(part.latencies for part in activity.slices)
        self._draw_commits(activity)
        self.faults = self._faults(result, activity)
        self.phases = list(dict.fromkeys(p.name for r in result.recoveries for p in r.phases))
        self.restarted = any(
            recovery.kind == RecoveryKind.RESTART for recovery in result.recoveries
        )
        roles = dict.fromkeys(_role(state.state) for state in result.states)
        coloured = [role for role in roles if role not in _SILENT]
        self.states = {role: f"s{n % 8}" for n, role in enumerate(coloured)}
        self.states |= {role: f"silent{n}" for n, role in enumerate(_SILENT) if role in roles}
        lanes: dict[str, list[Span]] = {}
        # In a cluster, a node that is down is no outage, and its own lane says that it is down.
        for o in () if result.states else activity.outages:
            text = "down" if o.end else "never came back"
            lanes.setdefault(o.node, []).append(self._span(o.start, o.end, "outage", text, o.node))
        self.outages = [span for lane in lanes.values() for span in lane] + [
            self._span(r.at, r.at + r.seconds, "outage", "write outage", r.node)
            for r in result.recoveries
            if r.kind == RecoveryKind.WRITE_OUTAGE
        ]
        lanes = dict(sorted((lanes | self._recoveries(result)).items())) | self._states(result)
        first = _LATENCY_BOTTOM + 14 if self.busy else _TOP + 6
        self.lanes = [(first + n * _LANE, *lane) for n, lane in enumerate(lanes.items())]
        self.top, self.bottom = _TOP, first + len(lanes) * _LANE

    def _draw_commits(self, activity: Activity) -> None:
        step, slices = activity.step, activity.slices
        self.rate = Axis.around((len(s.latencies) / step for s in slices), _RATE_BOTTOM, _TOP)
        self.bar_width = round((_RIGHT - _LEFT) / len(slices) - 0.6, 1)
        self.bars = [
            Bar(
                self.x(n * step),
                self.rate(len(part.latencies) / step),
                part.lost,
                self.rate(part.lost / step),
                f"{n * step:.2f} s: {len(part.latencies)} acknowledged, {part.lost} lost",
            )
            for n, part in enumerate(slices)
            if part.latencies
        ]
        worst = (1000 * max(part.latencies) for part in slices if part.latencies)
        self.latency = Axis.around(worst, _LATENCY_BOTTOM, _LATENCY_TOP)
        self.latency_paths = {}
        for name, pick in (("slowest", max), ("median", statistics.median)):
            path = []
            # A line across an outage would show commits where there were none.
            for busy, group in itertools.groupby(enumerate(slices), lambda s: bool(s[1].latencies)):
                if busy:
                    points = (
                        f"{self.x((n + 0.5) * step)},{self.latency(1000 * pick(part.latencies))}"
                        for n, part in group
                    )
                    path.append(f"M{' '.join(points)}h0.1")
            self.latency_paths[name] = "".join(path)

    def _span(self, start: float, end: float | None, style: str, text: str, node: str) -> Span:
        end = self.x.high if end is None else end
        hint = f"{node} {text}: {start:.2f} s, for {end - start:.3f} s".strip()
        width = round(max(self.x(end) - self.x(start), 1.5), 1)
        return Span(self.x(start), width, style, text, hint)

    def _faults(self, result: Result, activity: Activity) -> list[Span]:
        """Place a mark for each fault and crash. It gets a label only where there is room."""
        marks = []
        for fault in result.faults:
            style, name = "landed" if fault.landed else "missed", fault.kind.replace("_", " ")
            marks.append((fault.at, fault.until, style, name, fault.evidence))
        marks += [(c.t, None, "crash", "crash", f"{c.node} {c.how}") for c in activity.crashes]
        spans, free = [], 0.0
        for at, until, style, name, evidence in sorted(marks, key=lambda mark: mark[0]):
            x, half = self.x(at), len(name) * _LETTER / 2
            width = 0.0 if until is None else round(max(self.x(until) - x, 1.5), 1)
            named = x - half >= free
            free = x + half + 6 if named else free
            spans.append(Span(x, width, style, name if named else "", f"{name}: {evidence}"))
        return spans

    def _recoveries(self, result: Result) -> dict[str, list[Span]]:
        lanes: dict[str, list[Span]] = {}
        for recovery in result.recoveries:
            if recovery.kind == RecoveryKind.RESTART:
                kind, text = "recovery", ""
            else:
                kind, text = recovery.kind.replace("_", " "), f"{recovery.seconds:.1f} s"
            lane, node = lanes.setdefault(f"{recovery.node} {kind}", []), recovery.node
            lane.append(self._span(recovery.at, recovery.at + recovery.seconds, "boot", text, node))
            for phase in sorted(recovery.phases, key=lambda phase: -phase.seconds):
                start, style = recovery.at + phase.start, f"c{self.phases.index(phase.name) % 8}"
                lane.append(self._span(start, start + phase.seconds, style, phase.name, node))
        return lanes

    def _states(self, result: Result) -> dict[str, list[Span]]:
        lanes: dict[str, list[Span]] = {}
        ordered = sorted(result.states, key=lambda state: (state.node, state.at))
        for state, after in itertools.zip_longest(ordered, ordered[1:]):
            end = after.at if after and after.node == state.node else None
            style = f"state {self.states[_role(state.state)]}"
            span = self._span(state.at, end, style, state.state, state.node)
            lanes.setdefault(f"{state.node} state", []).append(span)
        return lanes


def _length(text: str) -> float:
    return _LETTER * (len(text) + sum(map(str.isupper, text)) / 5)


def _role(state: str) -> str:
    """Take a node's role from its state, where a comma precedes its view of its peers."""
    return state.partition(",")[0]
