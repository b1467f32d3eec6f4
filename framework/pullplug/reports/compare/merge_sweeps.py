"""Joins the coverage of several sweeps, and counts no point twice."""

from msgspec.structs import replace

from pullplug.reports.naming import swept_name
from pullplug.reports.sweeps import OTHER_SHARDS
from pullplug.results.model import LeftOut
from pullplug.results.run import MigrationOutcome, Run, StatementOnReplicas, Sweep
from pullplug.text import counted

_MISSED = "they were in one shard's record, and not in that of the shard whose share they are"


def merged_sweep(runs: list[Run]) -> Sweep | None:
    by_subject: dict[object, list[Sweep]] = {}
    for number, run in enumerate(runs):
        if run.sweep:
            # The shards of a search share out whole tests, so no two have a point in common.
            subject = number if run.sweep.tests or not run.results else _subject(run)
            by_subject.setdefault(subject, []).append(run.sweep)
    joined = [_of_one_action(shards) for shards in by_subject.values()]
    if not joined:
        return None
    sweeps = [sweep for shards in by_subject.values() for sweep in shards]
    return Sweep(
        sum(each.points for each in joined),
        sum(each.covered for each in joined),
        sum(each.states for each in sweeps),
        sum(each.recovered for each in sweeps),
        max(each.seconds for each in sweeps),
        [item for each in joined for item in each.pruned],
        [outcome for each in joined for outcome in each.outcomes],
        tests=sum(each.tests for each in sweeps),
        statements=sum(each.statements for each in joined),
        maps=[call_map for each in sweeps for call_map in each.maps],
        depth=min(each.depth for each in sweeps),
        replicas=[statement for each in joined for statement in each.replicas],
    )


def _subject(run: Run) -> object:
    result = run.results[-1]
    return swept_name(result), result.dbms.label, tuple(result.options)


def _of_one_action(sweeps: list[Sweep]) -> Sweep:
    """Each shard has made a record of its own, and has tried its share of that one's points."""
    by_shard = {sweep.shard: sweep for sweep in sorted(sweeps, key=lambda sweep: sweep.covered)}
    by_count: dict[int, list[Sweep]] = {}
    for shard, sweep in by_shard.items():
        by_count.setdefault(int(shard.partition("/")[2] or 1), []).append(sweep)
    # The shares of 2 shards overlap with those of 3, so only one way of sharing counts.
    count, shards = max(by_count.items(), key=lambda way: sum(each.covered for each in way[1]))
    shares = sum(each.points - each.other_shards_points for each in shards)
    points = max(shares, *(each.points for each in shards))
    pruned = [item for each in shards for item in each.pruned if item.reason != OTHER_SHARDS]
    if points > shares:
        reason = _MISSED if len(shards) == count else OTHER_SHARDS
        pruned.append(LeftOut(counted(points - shares, "point"), reason))
    return replace(
        shards[0],
        points=points,
        covered=sum(each.covered for each in shards),
        pruned=pruned,
        outcomes=_outcomes(sweeps),
        replicas=[_on_replicas(each) for each in zip(*(s.replicas for s in shards), strict=False)],
        statements=max(each.statements for each in sweeps),
    )


def _outcomes(sweeps: list[Sweep]) -> list[MigrationOutcome]:
    outcomes: dict[tuple[int, tuple[str, ...]], MigrationOutcome] = {}
    for new in (outcome for sweep in sweeps for outcome in sweep.outcomes):
        old = outcomes.get(key := (new.applied, tuple(new.harm)))
        worse = max(old or new, new, key=lambda each: (each.left_on_disk, each.binlog))
        outcomes[key] = replace(worse, states=new.states + (old.states if old else 0))
    return [outcomes[key] for key in sorted(outcomes)]


def _on_replicas(shares: tuple[StatementOnReplicas, ...]) -> StatementOnReplicas:
    return replace(
        shares[0],
        states=sum(each.states for each in shares),
        harmed=sum(each.harmed for each in shares),
        harms=list(dict.fromkeys(harm for each in shares for harm in each.harms)),
    )
