"""What a sweep covered, and what a migration can leave, in plain lines."""

from pullplug.results.run import MigrationOutcome, Sweep
from pullplug.text import counted, listed

OTHER_SHARDS = "they belong to other shards"


def coverage(sweep: Sweep) -> list[str]:
    rate = f", {3600 * sweep.recovered / sweep.seconds:,.0f} an hour" if sweep.seconds else ""
    lines = [
        f"Covered {sweep.covered:,} of {sweep.points:,} points by both faults. Recovered "
        f"{sweep.recovered:,} of {counted(sweep.states, 'distinct state')} in "
        f"{sweep.seconds:.0f} s{rate}."
    ]
    return lines + [f"  Left out {each.what}: {each.reason}." for each in sweep.pruned]


def migration_table(sweep: Sweep) -> list[str]:
    """A block for each schema that a crash can leave."""
    if not sweep.outcomes:
        return []
    lines = ["", f"A crash can leave {counted(len(sweep.outcomes), 'schema')}:"]
    for title, cells in outcome_blocks(sweep):
        lines += [title, *(f"  {name + ':':<14}{text}" for name, text in cells.items())]
    return lines


def outcome_blocks(sweep: Sweep) -> list[tuple[str, dict[str, str]]]:
    total = counted(sweep.statements, "statement")
    return [
        (
            f"{each.applied} of {total} applied{', WITH HARM' * bool(each.harm)} "
            f"({counted(each.states, 'state')})",
            _cells(each),
        )
        for each in sweep.outcomes
    ]


def _cells(outcome: MigrationOutcome) -> dict[str, str]:
    cells = {
        "up to": outcome.last_applied,
        "harm": "; ".join(outcome.harm) or "none",
        "left on disk": ", ".join(outcome.left_on_disk) or "nothing",
        "binlog": outcome.binlog,
        "run again": outcome.run_again,
        "resume": outcome.resume,
    }
    return {name: text for name, text in cells.items() if text}


def replica_lines(sweep: Sweep) -> list[str]:
    """For each statement, whether the other nodes survive it. Those that they do share a line."""
    lines = []
    for each in (each for each in sweep.replicas if each.harmed):
        lines.append(
            f"Replicas do not survive {each.place}, `{each.statement}`, in {each.harmed:,} of "
            f"{counted(each.states, 'state')}. {each.harms[0]}"
        )
    if safe := [each.place for each in sweep.replicas if each.states and not each.harmed]:
        lines.append(f"Replicas survived every crash that was judged in {listed(safe, 20)}.")
    if idle := [each.place for each in sweep.replicas if not each.states]:
        lines.append(f"No crash was judged in {listed(idle, 20)}.")
    return lines
