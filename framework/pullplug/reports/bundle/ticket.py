"""The text of a ticket, in one tracker's fields and markup."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from pullplug.reports.bundle.failure_summary import FailureSummary
from pullplug.reports.bundle.instructions import with_first_detail
from pullplug.reports.isolation import shown_details
from pullplug.reports.markup import JIRA, MARKDOWN, PLAIN, TextFormat
from pullplug.reports.naming import repeat_command
from pullplug.results.causes import Symptom
from pullplug.results.model import Result, lead_finding


class Tracker(StrEnum):
    MYSQL = "mysql"
    PERCONA = "percona"
    MARIADB = "mariadb"
    MONGODB = "mongodb"
    GITHUB = "github"


@dataclass(frozen=True)
class _Form:
    markup: TextFormat
    most_characters: int
    fields: Mapping[str, tuple[str, ...]]
    """Each field's name in the tracker, and the parts that go in it."""


_DESCRIPTION = ("summary", "expected", "actual", "settings", "versions", "caveats")
_HOW_TO_REPEAT = ("options", "steps", "replay")
_EVIDENCE = ("logs", "attachment")
_MYSQL_FIELDS = {
    "Synopsis": ("title",),
    "Version": ("affected",),
    "OS": ("environment",),
    "Description": (*_DESCRIPTION, *_EVIDENCE),
    "How to repeat": _HOW_TO_REPEAT,
    "Suggested fix": ("fix",),
}
_JIRA_FIELDS = {
    "Summary": ("title",),
    "Affects Version": ("affected",),
    "Environment": ("environment",),
    "Description": (*_DESCRIPTION, *_EVIDENCE),
    "Steps To Reproduce": _HOW_TO_REPEAT,
}
_MARIADB_FIELDS = {
    "Summary": ("title",),
    "Affects Version/s": ("affected",),
    "Environment": ("environment",),
    "Description": (*_DESCRIPTION, *_HOW_TO_REPEAT, *_EVIDENCE),
}
_GITHUB_FIELDS = {"Title": ("title",), "Body": (*_DESCRIPTION, "host", *_HOW_TO_REPEAT, *_EVIDENCE)}
_FORMS = {
    Tracker.MYSQL: _Form(PLAIN, 32_000, _MYSQL_FIELDS),
    Tracker.PERCONA: _Form(JIRA, 32_000, _JIRA_FIELDS),
    Tracker.MONGODB: _Form(JIRA, 32_000, _JIRA_FIELDS),
    Tracker.MARIADB: _Form(JIRA, 32_000, _MARIADB_FIELDS),
    Tracker.GITHUB: _Form(MARKDOWN, 65_000, _GITHUB_FIELDS),
}
_VENDORS = {"pxc": Tracker.PERCONA, "psmdb": Tracker.PERCONA}
_TITLE_CHARACTERS = 200


def tracker_for(result: Result) -> Tracker:
    """The vendor's, unless the finding is about the user's own application."""
    if lead_finding(result).symptom == Symptom.APPLICATION:
        return Tracker.GITHUB
    named = {str(tracker): tracker for tracker in Tracker}
    return (named | _VENDORS).get(result.dbms.family, Tracker.GITHUB)


def suffix(tracker: Tracker) -> str:
    return _FORMS[tracker].markup.suffix


def ticket(summary: FailureSummary, tracker: Tracker) -> str:
    """Write each field under a line `=== NAME ===`. Long blocks shrink until the whole fits."""
    form, room = _FORMS[tracker], 8000
    advice = f"{PLAIN.text(summary.against_filing)}\n\n" if summary.against_filing else ""
    while True:
        parts = _Writer(summary, form.markup, room).parts()
        text = advice + "\n\n".join(
            f"=== {name} ===\n" + "\n\n".join(block for part in wanted for block in parts[part])
            for name, wanted in form.fields.items()
        )
        if len(text) <= form.most_characters or room < 50:
            return text + "\n"
        room //= 2


@dataclass(frozen=True)
class _Writer:
    _summary: FailureSummary
    _markup: TextFormat
    _room: int

    def parts(self) -> dict[str, list[str]]:
        summary, result, heading = self._summary, self._summary.result, self._markup.heading
        return {
            # Fields of one line take no markup.
            "title": [self._title()],
            "affected": [PLAIN.text(summary.affected)],
            "environment": [PLAIN.text(summary.environment)],
            "summary": [self._text(summary.finding.message), self._text(summary.hit_rate)],
            "expected": [heading("Expected result"), self._text(summary.expected)],
            "actual": [heading("Actual result"), self._block(self._actual())],
            "versions": [heading("Versions"), self._block("\n".join(map(str, summary.tallies)))],
            "caveats": [heading("How it was confirmed"), *map(self._text, summary.caveats())],
            "host": [heading("Host"), self._text(summary.environment)],
            "settings": [heading("Settings that matter"), self._block(summary.settings)]
            if summary.settings
            else [],
            "options": [heading("Option file"), self._block(summary.option_file)],
            "steps": self._steps(),
            "replay": [
                self._text(f"The exact scenario, with its seed {result.seed}, needs pullplug:"),
                self._block(
                    f"pullplug replay {summary.attachment}\n"
                    f"# or, in the suite that it came from:\n{repeat_command(result)}"
                ),
            ],
            "logs": self._logs(),
            "attachment": [
                heading("Attachment"),
                self._text(
                    f"{summary.attachment} has the log of every boot, the option files, the "
                    "clients' history, the scenario's source, and a timeline in index.html."
                ),
                *map(self._text, summary.cut),
            ],
            "fix": ["None is suggested."],
        }

    def _title(self) -> str:
        result = self._summary.result
        kind = self._summary.finding.kind.replace("_", " ").capitalize()
        after = f" after {result.faults[-1].kind.replace('_', ' ')}" if result.faults else ""
        title = f"{kind}{after}: {with_first_detail(self._summary.finding).partition('; ')[0]}"
        return PLAIN.text(title)[:_TITLE_CHARACTERS]

    def _actual(self) -> str:
        result, lines = self._summary.result, []
        for finding in (finding for finding in result.findings if not finding.expected):
            lines += [finding.message, *(f"    {detail}" for detail in shown_details(finding, 5))]
        ops = result.ops
        if ops.acknowledged:
            lines.append(
                f"Writes: {ops.acknowledged:,} acknowledged, {ops.lost:,} of them lost; "
                f"{ops.refused:,} refused; {ops.unknown:,} with no answer."
            )
        lines += [f"{f.kind} at {f.at:.2f} s: {f.evidence}" for f in result.faults[-3:]]
        return "\n".join(lines)

    def _steps(self) -> list[str]:
        blocks = [
            self._markup.heading("Steps"),
            self._text(
                "These are the scenario reduced to plain commands. The hit rate is the "
                "scenario's own, so they may need several tries."
            ),
        ]
        for number, step in enumerate(self._summary.steps, 1):
            blocks.append(f"{number}. {self._text(step.text)}")
            blocks += [self._block(step.code)] if step.code else []
        return blocks

    def _logs(self) -> list[str]:
        blocks = []
        traces = self._summary.traces
        for title, excerpts in (("Stack trace", traces[:2]), ("Log", self._summary.logs[:4])):
            blocks += [self._markup.heading(title)] if excerpts else []
            for excerpt in excerpts:
                blocks.append(self._text(f"{excerpt.file}, {excerpt.caption}:"))
                blocks.append(self._block("\n".join(excerpt.lines)))
        return blocks

    def _text(self, text: str) -> str:
        return self._markup.text(self._fitted(text))

    def _block(self, text: str) -> str:
        return self._markup.block(self._fitted(text))

    def _fitted(self, text: str) -> str:
        if len(text) <= self._room:
            return text
        return f"{text[: self._room]}\n[cut to fit; the attachment has the rest]"
