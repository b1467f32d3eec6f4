"""From findings to a verdict."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from pullplug.results.model import Finding, Verdict


@dataclass(frozen=True)
class Control:
    """A scenario that breaks a promise on purpose, to show that a check can fire."""

    expects: tuple[str, ...]
    """It must see one of these kinds."""
    allows: tuple[str, ...] = ()
    """These may come with it."""


def label(
    findings: Iterable[Finding], control: Control | None, known: Callable[[Finding], str]
) -> list[Finding]:
    """Mark each finding that a control expects, or that `known` has a reference for."""
    excused = (*control.expects, *control.allows) if control else ()
    return [
        replace(finding, expected=True)
        if finding.kind in excused
        else replace(finding, known=known(finding))
        for finding in findings
    ]


def decide(
    findings: list[Finding], control: Control | None, doubt: str | None
) -> tuple[Verdict, str]:
    """The verdict on labelled findings, and its reason. `doubt` is why nothing was proved."""
    for finding in findings:
        if not finding.expected and not finding.known:
            return Verdict.FAIL, finding.message
    if doubt:
        return Verdict.INCONCLUSIVE, doubt
    seen = [finding for finding in findings if control and finding.kind in control.expects]
    if control and not seen:
        return Verdict.INCONCLUSIVE, (
            f"This control should have caused {' or '.join(control.expects)} and did not, so it "
            "does not show that the check works."
        )
    for finding in findings:
        if finding.known:
            return Verdict.KNOWN, f"{finding.message} Known: {finding.known}"
    if seen:
        return Verdict.PASS, f"The control was caught: {seen[0].message}"
    return Verdict.PASS, "Every check held."
