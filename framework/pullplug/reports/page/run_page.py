"""index.html: one file, with no script and nothing to fetch."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from markupsafe import Markup

from pullplug.errors import PullplugError
from pullplug.history.file import HISTORY
from pullplug.reports import sweeps
from pullplug.reports.activity import Activity
from pullplug.reports.answer.answer import answer_of
from pullplug.reports.answer.causes import RANK, by_cause, shown_verdict
from pullplug.reports.answer.scope import skip_reasons
from pullplug.reports.application_lines import application_lines
from pullplug.reports.logs import Excerpt, around_crash, program_output
from pullplug.reports.naming import CaseKey, case_key, case_name
from pullplug.reports.page.html import render
from pullplug.reports.page.timeline import Timeline
from pullplug.results.model import Result, Verdict
from pullplug.results.run import Run

# With the grids and the findings of a night on all servers, the page stays under 2 MB.
_DETAIL_BYTES = 1_100_000


@dataclass
class _Row:
    name: str
    file: str
    cells: dict[str, list[tuple[int, Result]]] = field(default_factory=dict)
    """By label: the repeats, worst first, each with its number on the page."""


class Page:
    """Draws a result at most once, as a run's results arrive."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sections: dict[int, Markup] = {}

    def prepare(self, run: Run) -> dict[int, Markup]:
        """Draw the details of as many results as fit, the most telling ones first."""
        chosen: dict[int, Markup] = {}
        room = _DETAIL_BYTES
        for number, is_repeat in _most_telling_first(run.results):
            if number not in self._sections:
                self._sections[number] = self._section(number, run.results[number], is_repeat)
            room -= len(self._sections[number].encode())
            if room < 0 and chosen:
                break
            chosen[number] = self._sections[number]
        return chosen

    def render(self, run: Run) -> str:
        sections = self.prepare(run)
        ordered = sorted(
            enumerate(run.results),
            key=lambda e: (RANK[e[1].verdict], case_key(e[1]), e[1].dbms.label, e[1].repeat),
        )
        # A skipped result may not know its server's version.
        servers = {result.dbms.label: result.dbms for _, result in reversed(ordered)}
        return render(
            "run.html",
            run=run,
            answer=answer_of(run),
            application=application_lines([result for result in run.results if not result.repeat]),
            groups=by_cause(run.results),
            counts=Counter(shown_verdict(result) for _, result in ordered),
            servers=[servers[label] for label in sorted(servers)],
            rows=_rows([each for each in ordered if not each[1].control]),
            control_rows=_rows([each for each in ordered if each[1].control]),
            coverage=sweeps.coverage(run.sweep) if run.sweep else [],
            outcomes=sweeps.outcome_blocks(run.sweep) if run.sweep else [],
            skips=skip_reasons(run.results),
            sections={number: sections[number] for number, _ in ordered if number in sections},
        )

    def _section(self, number: int, result: Result, is_repeat: bool) -> Markup:
        # A hundred repeats that all passed would only make the page slow.
        brief = is_repeat and not result.verdict.red
        timeline, logs, files, trouble = None, [], [], ""
        output: list[Excerpt] = []
        if result.folder and result.verdict != Verdict.SKIP:
            folder = self._folder / result.folder
            try:
                files = sorted(path.name for path in folder.iterdir() if path.is_file())
                if not brief:
                    logs = around_crash(folder, result.dbms.family)
                    output = program_output(folder)
                    timeline = Timeline(result, Activity(folder / HISTORY, result.seconds))
            except (OSError, PullplugError) as error:
                trouble = f"The timeline cannot be drawn: {error}".replace(f"{self._folder}/", "")
        return Markup(
            render(
                "result.html",
                number=number,
                result=result,
                timeline=timeline,
                logs=logs,
                output=output,
                files=files,
                trouble=trouble,
                brief=brief,
            )
        )


def _most_telling_first(results: list[Result]) -> list[tuple[int, bool]]:
    """Each result's number, and whether an earlier repeat of it had the same verdict."""
    examples = {next(iter(group.results)) for group in by_cause(results)}
    first: dict[tuple[CaseKey, str, Verdict], int] = {}
    keys = []
    for number, result in enumerate(results):
        alike = (case_key(result), result.dbms.label, result.verdict)
        is_repeat = first.setdefault(alike, number) != number
        keys.append((number not in examples, is_repeat, RANK[result.verdict], number))
    return [(number, is_repeat) for _, is_repeat, _, number in sorted(keys)]


def _rows(ordered: list[tuple[int, Result]]) -> list[_Row]:
    rows: dict[CaseKey, _Row] = {}
    for number, result in ordered:
        row = _Row(case_name(result), result.scenario.partition("::")[0])
        row = rows.setdefault(case_key(result), row)
        row.cells.setdefault(result.dbms.label, []).append((number, result))
    return list(rows.values())
