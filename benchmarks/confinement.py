"""What confinement costs a sweep: its rate, beside that of the same sweep with servers set free.

python benchmarks/confinement.py [SPEC ...]
"""

import statistics
import sys
import time

from pullplug.builds.spec import DEFAULT_SPECS, parse_spec
from pullplug.engines.identify import find_target
from pullplug.runtimes.confinement.bounds import Means
from pullplug.runtimes.keeper.client import Keeper
from pullplug.search.action import named_action
from pullplug.search.follow_up import recorded
from pullplug.search.states.sweeper import Progress, Reach, Sweeper
from pullplug.settings.options import RunOptions
from pullplug.waiting import Budget, Deadlines

JOBS, PAIRS = 4, 10
TARGET = 0.95


def new_sweeper(target) -> Sweeper:
    return Sweeper(target, RunOptions(deadlines=Deadlines(1.0, Budget.of(3600))), JOBS, True)


def rate(target, material, confined: bool) -> float:
    """States a second, with all that it takes to set the servers' places up."""
    Keeper._means = None if confined else Means()  # noqa: SLF001
    sweeper, progress, began = new_sweeper(target), Progress(), time.monotonic()
    try:
        list(sweeper.sweep(material, Reach(), progress))
    finally:
        sweeper.close()
    return progress.recovered / (time.monotonic() - began)


def main() -> bool:
    missed = False
    for spec in sys.argv[1:] or DEFAULT_SPECS[:2]:
        target = find_target(parse_spec(spec))
        action = named_action("ddl", "sql" in target.engine.capabilities, None)
        with recorded(new_sweeper(target), action) as material:
            rate(target, material, True)
            ratios = []
            for pair in range(PAIRS):  # Each goes first in turn.
                order = (True, False) if pair % 2 else (False, True)
                rates = {confined: rate(target, material, confined) for confined in order}
                ratios.append(rates[True] / rates[False])
        spread = f"from {min(ratios):.3f} to {max(ratios):.3f}"
        print(f"{spec}: confined, {statistics.median(ratios):.3f} of the free rate ({spread})")
        missed |= statistics.median(ratios) < TARGET
    return missed


if __name__ == "__main__":
    sys.exit(main())
