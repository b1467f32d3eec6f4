"""What changed between two runs, or between two servers of one run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from pullplug.reports.compare.timing import MIN_REPEATS, Timing, judge_timing, samples
from pullplug.reports.markup import MARKDOWN
from pullplug.reports.naming import CaseKey, by_server, case_key, case_name
from pullplug.results.model import Result, Verdict
from pullplug.results.run import Run
from pullplug.text import check_choice

Cases = dict[tuple[CaseKey, str], list[Result]]
_MARKDOWN_ROWS = 100


class ChangeKind(StrEnum):
    NEW_FAILURE = "New failures"
    SLOWER = Timing.SLOWER
    NEWLY_KNOWN = "Newly known"
    FLAKY = "Flaky"
    STILL_FAILING = "Still failing"
    FIXED = "Fixed"
    NOT_RUN = "No longer ran"
    UNSURE = Timing.UNSURE
    STEADY = Timing.STEADY


@dataclass
class Comparison:
    title: str
    changes: dict[ChangeKind, list[tuple[Result, str]]] = field(
        default_factory=lambda: {change: [] for change in ChangeKind}
    )
    problems: list[str] = field(default_factory=list)
    """What is wrong with the new run as a whole."""
    notes: list[str] = field(default_factory=list)

    @property
    def regressed(self) -> bool:
        return bool(
            self.problems or self.changes[ChangeKind.NEW_FAILURE] or self.changes[ChangeKind.SLOWER]
        )

    def text(self) -> str:
        lines = [self._headline(), *self.problems, *self.notes]
        for change, rows in self.changes.items():
            lines += ["", f"{change} ({len(rows)})"] if rows else []
            lines += [f"  {case_name(r)} on {r.dbms.label}: {why}" for r, why in rows]
        return "\n".join(lines)

    def markdown(self) -> str:
        plain = MARKDOWN.text
        blocks = [f"## {plain(self._headline())}", *map(plain, [*self.problems, *self.notes])]
        for change, rows in ((change, rows) for change, rows in self.changes.items() if rows):
            table = ["| Scenario | Server | Detail |", "|---|---|---|"]
            for result, why in rows[:_MARKDOWN_ROWS]:
                cells = (case_name(result), result.dbms.label, why[:500])
                table.append(f"| {' | '.join(map(plain, cells))} |")
            blocks += [f"### {change} ({len(rows)})", "\n".join(table)]
            if len(rows) > _MARKDOWN_ROWS:
                blocks.append(f"The other {len(rows) - _MARKDOWN_ROWS} are in the job's log.")
        return "\n\n".join(blocks) + "\n"

    def _headline(self) -> str:
        return f"{self.title}: {'regression' if self.regressed else 'no regression'}"


def compare_runs(baseline: Run | None, run: Run) -> Comparison:
    title = f"{run.started} against {baseline.started}" if baseline else run.started
    comparison = Comparison(title)
    if baseline is None:
        comparison.notes.append("There is no baseline, so every failure counts as new.")
    elif not baseline.finished:
        comparison.notes.append("The baseline was interrupted, so it may lack some scenarios.")
    old, new = cases_of(baseline.results if baseline else []), cases_of(run.results)
    if old and new and not old.keys() & new.keys():
        comparison.notes.append(
            "The runs have no case in common. Give builds the same label: --dbms LABEL=SPEC."
        )
    return _compare(comparison, run, old, new, same_run=False)


def compare_servers(run: Run, old_label: str, new_label: str) -> Comparison:
    servers, sides = by_server(run.results), []
    for label in (old_label, new_label):
        check_choice("server of this run", label, sorted(servers))
        cases = cases_of(servers[label])
        sides.append({(key, ""): results for (key, _), results in cases.items()})
    comparison = Comparison(f"{new_label} against {old_label}")
    return _compare(comparison, run, sides[0], sides[1], same_run=True)


def cases_of(results: list[Result]) -> Cases:
    """Group the results that were not skipped by their case and server."""
    cases: Cases = {}
    for result in sorted(results, key=lambda r: (case_key(r), r.dbms.label, r.repeat)):
        if result.verdict != Verdict.SKIP:
            cases.setdefault((case_key(result), result.dbms.label), []).append(result)
    return cases


def _compare(
    comparison: Comparison, run: Run, old: Cases, new: Cases, same_run: bool
) -> Comparison:
    changes = comparison.changes
    if not run.finished:
        comparison.problems.append("The run was interrupted, so it does not show that all is well.")
    if not new:
        comparison.problems.append("No scenario ran, so the run proves nothing.")
    for key, results in new.items():
        for change, why in _verdict_changes(old.get(key, []), results):
            changes[change].append((results[0], why))
    skips = {(case_key(r), r.dbms.label): r.summary for r in run.results if r.verdict == "skip"}
    for key, results in old.items():
        if key not in new:
            why = f"skipped: {skips[key]}" if key in skips else "skipped or not in the run"
            changes[ChangeKind.NOT_RUN].append((results[0], why))
    timed = {key: (samples(old[key]), samples(new[key])) for key in new if key in old}
    timed = {key: sides for key, sides in timed.items() if all(sides)}
    tested = sum(min(map(len, sides)) >= MIN_REPEATS for sides in timed.values())
    for key, (before, after) in timed.items():
        timing, why = judge_timing(before, after, tested, same_run)
        changes[ChangeKind(timing)].append((new[key][0], why))
    return comparison


def _symptoms(result: Result) -> set[str]:
    if result.verdict == Verdict.FAIL:
        return {f.kind for f in result.findings if f.is_red} or {"fail"}
    return {str(result.verdict)} if result.verdict.red else set()


def _tickets(results: list[Result]) -> set[str]:
    return {finding.known for result in results for finding in result.findings if finding.known}


def _verdict_changes(old: list[Result], new: list[Result]) -> Iterator[tuple[ChangeKind, str]]:
    red, was_red = ([r for r in side if r.verdict.red] for side in (new, old))
    seen = {symptom for result in old for symptom in _symptoms(result)}
    rate = f"{len(red)} of {len(new)}"
    if fresh := [result for result in red if _symptoms(result) - seen]:
        yield ChangeKind.NEW_FAILURE, f"{fresh[0].verdict}, {rate}: {fresh[0].summary}"
    elif len(red) == len(new):
        yield ChangeKind.STILL_FAILING, f"{red[0].verdict}, {rate}: {red[0].summary}"
    if tickets := _tickets(new) - _tickets(old):
        yield ChangeKind.NEWLY_KNOWN, "; ".join(sorted(tickets))
    if red and len(red) < len(new):
        yield ChangeKind.FLAKY, f"{rate} were red: {red[0].summary}"
    elif all(result.verdict == Verdict.PASS for result in new):
        wrong = [result for result in old if result.verdict != Verdict.PASS]
        was = f"{len(wrong)} of {len(old)}"
        # What only sometimes failed may pass by luck.
        if wrong and len(wrong) == len(old):
            yield ChangeKind.FIXED, f"{was} were {wrong[0].verdict}, and now {len(new)} passed"
        elif was_red:
            yield ChangeKind.FLAKY, f"{len(was_red)} of {len(old)} were red before, and none is now"
