"""A DDL statement is applied whole or not at all, and leaves nothing behind."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from msgspec.structs import replace

from pullplug.checks.checker import STATEMENT_CHARACTERS, new_finding
from pullplug.checks.context import CheckContext
from pullplug.history.events import Hazard, Outcome, SchemaRead
from pullplug.results.causes import Evidence, Symptom
from pullplug.results.harm import Change, Harm
from pullplug.results.model import Finding, Kind
from pullplug.text import counted, shortened

_HAZARDS = {
    Kind.CORRUPTION: [Hazard.CORRUPTION],
    Kind.PARTIAL_TRANSACTION: [],
    Kind.PHANTOM_WRITE: [],
}


def check_schema(read: SchemaRead, context: CheckContext) -> Iterator[Finding]:
    statement = shortened(read.statement)

    def finding(
        kind: Kind,
        symptom: Symptom,
        text: str,
        details: list[str],
        harmed: Iterable[str] = (),
    ) -> Finding:
        message = f"`{statement}` {text}"
        objects = tuple(full for name in harmed for full in _full_name(read, name, context))
        causes = read.causes if kind == Kind.CORRUPTION else ()
        found = replace(
            new_finding(kind, symptom, read.node, message, details),
            particulars=(read.verb,),
            causes=causes,
            objects=objects,
            evidence=tuple(evidence),
            harms=_harms(read, symptom, details if symptom == Symptom.DDL_ORPHANS else harmed),
            statement=shortened(read.statement, STATEMENT_CHARACTERS),
        )
        return found if causes else context.blame(found, *_HAZARDS.get(kind, context.hazards()))

    done, undone = read.found == read.after, read.found == read.before
    names = sorted(read.before.keys() | read.after.keys() | read.found.keys())
    changed = [name for name in names if read.before.get(name) != read.after.get(name)]
    mixed = [n for n in names if read.found.get(n) not in (read.before.get(n), read.after.get(n))]
    evidence = [Evidence.INTERRUPTED] if read.outcome == Outcome.UNKNOWN else []
    evidence += read.evidence
    evidence += [Evidence.NOT_IN_THE_BINLOG] if done and read.logged is False else []
    if any(name in read.before and name not in changed for name in mixed):
        evidence.append(Evidence.OTHER_TABLES_HARMED)
    if mixed:
        details = [f"{name}: {read.found.get(name, 'missing')}" for name in mixed]
        text = f"left {counted(len(mixed), 'table')} neither as before it nor as after it"
        harms = [str(harm) for harm in read.harms if harm.change != Change.BINLOG]
        text += f": {'; '.join(harms[:3])}." if harms else "."
        yield finding(Kind.CORRUPTION, Symptom.DDL_TABLES, text, details, mixed)
    elif not done and not undone:
        applied = [name for name in changed if read.found.get(name) == read.after.get(name)]
        text = f"took effect on {len(applied)} of the {len(changed)} names that it changes."
        yield finding(
            Kind.PARTIAL_TRANSACTION,
            Symptom.DDL_HALF,
            text,
            applied,
            sorted({*changed} - {*applied}),
        )
    elif read.outcome == Outcome.ACKNOWLEDGED and not done:
        yield finding(
            Kind.LOST_WRITE, Symptom.DDL_LOST, "was acknowledged, and then undone.", [], changed
        )
    elif read.outcome == Outcome.REFUSED and not undone:
        yield finding(Kind.PHANTOM_WRITE, Symptom.DDL_PHANTOM, "was refused, yet took effect.", [])
    elif read.logged is not None and read.logged != done and changed:
        where = "in the binlog but was undone" if read.logged else "not in the binlog but was done"
        found = finding(Kind.BINLOG_MISMATCH, Symptom.DDL_BINLOG, f"is {where}.", [])
        yield (
            context.with_cut_after_kill(found)
            if done and Evidence.INTERRUPTED in evidence
            else found
        )
    if read.orphans:
        text = f"left {counted(len(read.orphans), 'file')} that no table owns: {read.orphans[0]}."
        stems = [PurePosixPath(path).stem for path in read.orphans]
        yield finding(Kind.PARTIAL_TRANSACTION, Symptom.DDL_ORPHANS, text, read.orphans, stems)
    if read.damage:
        text = f"left a table that fails the server's own check: {read.damage[0]}"
        failing = {n for n in names for line in read.damage if line.startswith(f"{n}: ")}
        harmed = sorted({*mixed, *failing})
        yield finding(Kind.CORRUPTION, Symptom.DDL_TABLES, text, read.damage, harmed)


def _harms(read: SchemaRead, symptom: Symptom, subjects: Iterable[str]) -> tuple[Harm, ...]:
    if symptom in (Symptom.DDL_TABLES, Symptom.DDL_BINLOG):
        is_binlog = symptom == Symptom.DDL_BINLOG
        return tuple(harm for harm in read.harms if (harm.change == Change.BINLOG) == is_binlog)
    change = Change.LEFT_OVER if symptom == Symptom.DDL_ORPHANS else Change.NOT_APPLIED
    return tuple(Harm(subject, change) for subject in subjects)


def _full_name(read: SchemaRead, name: str, context: CheckContext) -> list[str]:
    """If it has several, the one whose files a power cut has touched. It may have none."""
    # A name in the catalog may begin with its kind, as in "view big".
    names = read.full_names.get(name, [f"{read.database}.{name.rpartition(' ')[2]}"])
    undone = {each for fault in context.faults for each in fault.undone_objects}
    return sorted(names, key=lambda each: each not in undone)[:1]
