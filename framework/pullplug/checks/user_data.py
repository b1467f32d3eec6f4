"""The user's own data is the same after a fault as before it, and passes the server's check."""

from collections.abc import Iterator

from msgspec.structs import replace

from pullplug.checks.checker import new_finding
from pullplug.checks.context import CheckContext, blame_engine
from pullplug.history.events import Compared, Difference, Hazard
from pullplug.results.causes import Evidence, Symptom
from pullplug.results.harm import BROKEN, Change
from pullplug.results.model import Finding, Kind
from pullplug.text import counted


def check_user_data(event: Compared, context: CheckContext) -> Iterator[Finding]:
    then, now = ("on the twin" if event.twin else "before the fault"), "after recovery"
    may_lose = not event.twin and bool(context.lossy_settings(event.node, *context.hazards()))
    for found in event.differences:
        # What the server's files or its engine explain is not blamed on a setting.
        explained = found.unsafe_engine or found.causes or Evidence.EMPTY_DB_OPT in found.evidence
        kind = _kind(found, may_lose and not explained, event.twin)
        details = [f"{then}: {row}" for row in found.before]
        details += [f"{now}: {row}" for row in found.after]
        message = _message(found, then, now)
        count = max(found.gone, found.new)
        finding = new_finding(kind, Symptom.RECORDED_DATA, event.node, message, details, count)
        evidence = (*found.evidence, *_shape(found))
        finding = replace(
            finding,
            particulars=(event.case,),
            causes=found.causes,
            objects=found.objects,
            evidence=evidence,
            harms=(found.harm,),
        )
        if found.unsafe_engine:
            yield blame_engine(finding, found.unsafe_engine)
        elif explained or event.twin:
            yield finding
        else:
            hazards = [Hazard.CORRUPTION] if kind == Kind.CORRUPTION else context.hazards()
            yield context.blame(finding, *hazards)


def _kind(found: Difference, may_lose: bool, twin: bool) -> Kind:
    """Rows alone cannot tell a lost UPDATE from damage. Under a lossy setting, it is the loss."""
    if found.change in BROKEN:
        return Kind.CORRUPTION
    if twin or found.change in (Change.RESULT, Change.COUNTER, Change.COUNTER_SPENT):
        return Kind.CHANGED_DATA
    if may_lose or found.change == Change.MISSING or found.gone > found.new:
        return Kind.LOST_WRITE
    if found.change == Change.EXTRA or (found.new and not found.gone):
        return Kind.PHANTOM_WRITE
    return Kind.CHANGED_DATA


def _shape(found: Difference) -> tuple[Evidence, ...]:
    if found.change == Change.COUNTER:
        return (Evidence.COUNTER_WENT_BACK,)
    return (
        (Evidence.NO_ROW_MISSING,)
        if found.change == Change.ROWS and found.gone == found.new
        else ()
    )


def _message(found: Difference, then: str, now: str) -> str:
    subject = found.subject
    sides = ((then, found.before), (now, found.after))
    example = "; ".join(f"{when}: {lines[0]}" for when, lines in sides if lines)
    match found.change:
        case Change.MISSING:
            rows = f", with its {counted(found.gone, 'row')}" if found.gone else ""
            return f"{subject} was there {then} and is gone {now}{rows}."
        case Change.EXTRA:
            return f"{subject} is there {now}, and was not {then}."
        case Change.UNUSABLE:
            return f"{subject} cannot be read or used {now}: {found.after[0]}."
        case Change.FAILS_CHECK:
            return f"{subject} fails the server's own check: {found.after[0].rstrip('.')}."
        case Change.DEFINITION:
            return f"The definition of {subject} differs. It has, {example}."
        case Change.COUNTER:
            return f"The counter of {subject} went back, so values come twice. It is, {example}."
        case Change.COUNTER_SPENT:
            return (
                f"The counter of {subject} has skipped to the end of its type, so the table can "
                f"take next to no more rows. It is, {example}."
            )
        case _:
            return (
                f"{'The ' * (found.change == Change.RESULT)}{subject} differs: "
                f"{counted(found.gone, 'row')} only {then}, and {found.new:,} only {now}. "
                + (f"For example, {example}." if example else "--show-rows would show them.")
            )
