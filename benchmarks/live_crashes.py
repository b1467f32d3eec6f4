"""Whether a state built from a record gets the verdict that a live crash at its point gets.

python benchmarks/live_crashes.py [--sample N] [--topology NAME] [SPEC ...]
"""

import argparse
import contextlib
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from pullplug.builds.spec import DEFAULT_SPECS, parse_spec
from pullplug.engines.identify import find_target
from pullplug.results.model import Result, Verdict
from pullplug.search.action import named_action
from pullplug.search.follow_up import recorded
from pullplug.search.live import plan_of, run_live
from pullplug.search.states.sweeper import Progress, Reach, Sweeper
from pullplug.settings.options import RunOptions

JOBS = 3


def gist(result: Result) -> tuple[str, list[str]]:
    return result.verdict, sorted({finding.kind for finding in result.findings})


def compare(spec: str, name: str, sample: int, topology: str) -> Counter[str]:
    """Every state that did not pass is taken, and so many others. A cluster has so many of each."""
    target, options, tally = find_target(parse_spec(spec)), RunOptions(topology=topology), Counter()
    action = named_action(name, "sql" in target.engine.capabilities, None)
    with (
        contextlib.closing(Sweeper(target, options, JOBS, in_memory=True)) as sweeper,
        recorded(sweeper, action) as material,
        ThreadPoolExecutor(JOBS) as pool,
    ):
        states = list(sweeper.sweep(material, Reach(), Progress()))
        passed = [each for each in states if each.result.verdict == Verdict.PASS]
        chosen = [each for each in states if each.result.verdict != Verdict.PASS]
        if topology:  # A live cluster is slow to make.
            chosen = Random(0).sample(chosen, min(sample, len(chosen)))
        chosen += Random(0).sample(passed, min(sample, len(passed)))

        def live(judged) -> Result:
            plan = plan_of(action, material.record, judged.state, optional=True)
            with sweeper.scratch() as folder:
                return run_live(target, options, plan, folder)

        for built, result in zip(chosen, pool.map(live, chosen), strict=True):
            if result.verdict == Verdict.SKIP:
                tally["did not come again"] += 1
            elif gist(result) == gist(built.result):
                tally[f"both {result.verdict}"] += 1
            else:
                tally["differ"] += 1
                print(f"{built.state}: built {gist(built.result)}, live: {result.summary}")
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", default=DEFAULT_SPECS)
    parser.add_argument("--sample", type=int, default=8)
    parser.add_argument("--topology", default="")
    given, differ = parser.parse_args(), 0
    for spec in given.specs:
        for name in (
            ("ddl", "xa") if spec.startswith("mariadb") and not given.topology else ("ddl",)
        ):
            tally = compare(spec, name, given.sample, given.topology)
            differ += tally["differ"]
            print(f"{spec} {name}: {dict(tally)}", flush=True)
    sys.exit(bool(differ))


if __name__ == "__main__":
    main()
