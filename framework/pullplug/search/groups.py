"""Groups the states that did not pass by their cause, so that one bug is one finding."""

import re
from dataclasses import dataclass, field

from pullplug.engines.statements import text_of, verb_of
from pullplug.results.causes import DDL_SYMPTOMS, Symptom
from pullplug.results.model import JUDGED, FaultKind, Finding, Verdict, lead_finding, worst_first
from pullplug.search.states.recoverer import Judged

_PARTICULARS = re.compile(
    r"`[^`]*`|'[^']*'|\"[^\"]*\"|\S*[/#@]\S*|\b0x\w+|\S*\d\S*|For example.*|It has,.*|It is,.*",
    re.S,
)
_PLURAL = re.compile(r"(\d \w+)s\b")
_ERROR_NUMBER = re.compile(r"\(error (\w+)\)")
_SUBJECT = re.compile(r"^(The (definition|counter) of )?.*?(?= (was|is|cannot|fails|differs|went))")
_OBJECT_WORD = re.compile(
    r"\b(TABLES?|DATABASE|SCHEMA|VIEW|INDEX|TRIGGER|PROCEDURE|FUNCTION|EVENT|SEQUENCE|USER|ROLE"
    r"|PACKAGE|SERVER|TABLESPACE)\b",
    re.I,
)
_VARIANT_WORD = re.compile(r"\b(OR\s+REPLACE|PARTITIONING|(?!BY)\w+\s+PARTITION(?!\s+BY))\b", re.I)
_MAX_PLACES = 200


@dataclass
class Group:
    cause: str
    example: Judged
    """The state with the plainest fault."""
    count: int = 0
    places: list[str] = field(default_factory=list)


def cause_of(judged: Judged) -> str:
    """A text that is the same for two failures which differ only in names and numbers."""
    findings = worst_first(judged.result.findings)
    if not findings or judged.result.verdict not in JUDGED:
        return f"{judged.result.verdict}: {_general(judged.result.summary)}"
    return "; and ".join(dict.fromkeys(_cause_of(finding, judged) for finding in findings))


def _cause_of(finding: Finding, judged: Judged) -> str:
    if finding.known:
        return finding.known
    if finding.settings:
        return f"{finding.kind} under {' and '.join(finding.settings)}"
    parts = [finding.kind, *map(str, finding.causes), *finding.evidence]
    latest = judged.state.promise.latest
    if finding.symptom == Symptom.NONE:
        parts.append(_general(next(iter(finding.details), finding.message)))
    else:
        parts.append(_general(_SUBJECT.sub(r"\1", finding.message)))
        if finding.symptom == Symptom.DDL_TABLES and finding.details:
            parts.append(_general(finding.details[0].partition(": ")[2])[:60])
        parts += sorted(set(_ERROR_NUMBER.findall(" ".join([finding.message, *finding.details]))))
    is_own = finding.symptom in (Symptom.STATEMENT, *DDL_SYMPTOMS)
    if latest and (is_own or (judged.state.promise.interrupted and not finding.symptom)):
        text = text_of(latest.command)[:2000]
        words = (pattern.search(text) for pattern in (_OBJECT_WORD, _VARIANT_WORD))
        names = [verb_of(latest.command), *(" ".join(w[0].split()) for w in words if w)]
        parts.append(" ".join(names).lower().replace("tables", "table"))
    return "; ".join(parts)


class Groups:
    def __init__(self) -> None:
        self.by_cause: dict[tuple[Verdict, str], Group] = {}

    def add(self, judged: Judged) -> None:
        if judged.result.verdict in (Verdict.PASS, Verdict.SKIP):
            return
        key = judged.result.verdict, cause_of(judged)
        group = self.by_cause.setdefault(key, Group(key[1], judged))
        group.example = min(group.example, judged, key=plainness)
        group.count += 1
        group.places += [str(judged.state)] if len(group.places) < _MAX_PLACES else []

    def worst_first(self) -> list[Group]:
        def rank(group: Group) -> tuple[int, int]:
            result = group.example.result
            return list(Verdict).index(result.verdict), lead_finding(result).mildness

        return sorted(self.by_cause.values(), key=rank)


def plainness(judged: Judged) -> tuple[int, int, int, bool, int]:
    """The less a failure needs, the easier it is to repeat and to believe."""
    crashes = judged.state.crashes
    return (
        sum(crash.seed is not None for crash in crashes),
        sum(crash.kind == FaultKind.POWER_CUT for crash in crashes),
        len(crashes),
        judged.state.promise.interrupted,
        judged.state.statement,
    )


def _general(text: str) -> str:
    return " ".join(_PARTICULARS.sub("", _PLURAL.sub(r"\1", text)).split())[:160]
