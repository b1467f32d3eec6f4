"""A statement that a crash met is whole or absent, and the binlog says the same as the data."""

from collections.abc import Iterator

from msgspec.structs import replace

from pullplug.checks.checker import STATEMENT_CHARACTERS, new_finding
from pullplug.checks.context import CheckContext
from pullplug.history.events import Hazard, StatementRead
from pullplug.results.causes import Evidence, Symptom
from pullplug.results.harm import Change, Harm, binlog_harm
from pullplug.results.model import Finding, Kind
from pullplug.text import counted, shortened


def check_statement(read: StatementRead, context: CheckContext) -> Iterator[Finding]:
    statement = f"`{shortened(read.statement)}`"
    text = shortened(read.statement, STATEMENT_CHARACTERS)

    def finding(kind: Kind, message: str, details: list[str], *harms: Harm) -> Finding:
        found = new_finding(kind, Symptom.STATEMENT, read.node, message, details)
        evidence = (*[Evidence.INTERRUPTED] * read.interrupted, *read.evidence)
        return replace(
            found, particulars=(read.verb,), evidence=evidence, harms=harms, statement=text
        )

    if read.applied and read.not_applied:
        message = (
            f"{statement} took effect on {read.applied[0]} and not on {read.not_applied[0]}, "
            "though it is one transaction."
        )
        details = [f"changed: {name}" for name in read.applied]
        details += [f"not changed: {name}" for name in read.not_applied]
        yield finding(
            Kind.PARTIAL_TRANSACTION,
            message,
            details,
            *(Harm(name, Change.NOT_APPLIED) for name in read.not_applied),
        )
    if read.unlogged:
        amount = counted(abs(read.unlogged), "transaction")
        problem = f"lacks {amount}" if read.unlogged > 0 else f"has {amount} more than the data"
        moment = "inside" if read.interrupted else "after"
        message = (
            f"After a crash {moment} {statement}, the binlog {problem}, so a replica would "
            "differ from this server."
        )
        found = finding(Kind.BINLOG_MISMATCH, message, [], binlog_harm(-read.unlogged))
        if read.interrupted and read.unlogged > 0:
            found = context.with_cut_after_kill(found)
        yield context.blame(found, Hazard.BINLOG, *context.hazards())
