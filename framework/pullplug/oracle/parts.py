"""Puts the commits that a replay of the binlog has shown between the stages that were read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from pullplug.engines.statements import Effect
from pullplug.oracle.snapshot import Snapshot
from pullplug.oracle.stages import Sent, Stage

Commits = Mapping[int, tuple[str, Snapshot]]
"""By its number in the binlog: a commit's text if it is DDL, and what the server then held."""

MOST_COMMITS = 1000
"""Of one statement, or of those under one lock. Each costs a reading of the server."""


def wanted_commits(start: Stage, statements: Sequence[Sent], counts: Sequence[int]) -> set[int]:
    """`counts` has how many transactions the binlog had at each stage, the start included."""
    spans = (range(counts[first], counts[last] + 1) for first, last in gaps(start, statements))
    return {number for span in spans if len(span) <= MOST_COMMITS + 1 for number in span}


def gaps(start: Stage, statements: Sequence[Sent]) -> Iterator[tuple[int, int]]:
    """The numbers of each two stages between which the server passed through states unread."""
    stages = [start, *(each.after for each in statements)]
    ends = sorted({0, len(statements), *(n for n, stage in enumerate(stages) if stage.reading)})
    for first, last in pairwise(ends):
        is_locked = any(stage.reading is None for stage in stages[first : last + 1])
        if is_locked or statements[first].effect == Effect.SEVERAL:
            yield first, last


def with_commits(
    start: Stage, statements: Sequence[Sent], counts: Sequence[int], commits: Commits
) -> tuple[Stage, list[Sent]]:
    """Fill each gap whose replay agrees with the stages at its ends. The others stay."""
    stages, filled = [start, *(each.after for each in statements)], list(statements)
    for first, last in gaps(start, statements):
        numbers = range(counts[first], counts[last] + 1)
        if not numbers or any(number not in commits for number in numbers):
            continue
        replayed = [commits[number][1] for number in numbers]
        if not (ours := _aligned(replayed, stages[first].reading, stages[last].reading)):
            continue
        snapshots = dict(zip(numbers, ours, strict=True))
        if any(count not in snapshots for count in counts[first : last + 1]):
            continue  # The binlog was purged meanwhile.
        for n in range(first, last + 1):
            stages[n] = replace(stages[n], reading=stages[n].reading or snapshots[counts[n]])
        for n in range(first, last):
            filled[n] = replace(filled[n], after=stages[n + 1])
            if filled[n].effect == Effect.SEVERAL:
                own = range(counts[n] + 1, counts[n + 1] + 1)
                steps = [(commits[number][0], snapshots[number]) for number in own]
                filled[n] = replace(filled[n], parts=tuple(_parts(filled[n], steps)))
    return stages[0], filled


def _parts(whole: Sent, steps: list[tuple[str, Snapshot]]) -> Iterator[Sent]:
    """One for each commit. A statement that has logged nothing is one part."""
    logged = whole.after.logged
    for to_come, (ddl, snapshot) in zip(reversed(range(len(steps))), steps, strict=True):
        stage = Stage(snapshot, None if logged is None else logged - to_come)
        yield replace(
            whole,
            command=ddl or whole.command,
            effect=Effect.SCHEMA if ddl else Effect.ROWS,
            error="",
            after=stage if to_come else whole.after,
        )
    if not steps:
        yield replace(whole, effect=Effect.ROWS)


def _aligned(
    replayed: list[Snapshot], before: Snapshot | None, after: Snapshot | None
) -> list[Snapshot] | None:
    """The replay's snapshots as our own run had them. None if that cannot be told.

    Another run may have other values, as from UUID(). An object that differs so must stand, at each
    commit, as it does at one end or at the other.
    """
    first, last = replayed[0], replayed[-1]
    differing = {*(before.unlike(first) if before else ()), *(after.unlike(last) if after else ())}
    before, after = before or first, after or last
    if any(first.is_alike(last, n) and not before.is_alike(after, n) for n in differing):
        return None  # It was changed with the binlog off.
    found = []
    for snapshot in replayed:
        early = {label for label in differing if snapshot.is_alike(first, label)}
        late = {label for label in differing - early if snapshot.is_alike(last, label)}
        if differing - early - late:
            return None
        found.append(snapshot.with_objects_of(before, early).with_objects_of(after, late))
    return found
