"""Cycle 100 on one server against cycle 10. Each is the median of the five cycles around it.

python benchmarks/late_cycle.py [SPEC ...]
"""

import statistics
import sys
import time

from rig import Targets, open_lab

from pullplug import Ledger
from pullplug.builds.spec import DEFAULT_SPECS


def cycle_times(spec: str) -> list[float]:
    times = []
    with open_lab(spec) as lab:
        server = lab.server()
        with lab.load(server, Ledger()) as load:
            for _ in range(102):
                began = time.perf_counter()
                load.wait_for(acknowledged=500)
                server.kill()
                server.recover()
                times.append(time.perf_counter() - began)
    return times


if __name__ == "__main__":
    targets = Targets()
    for spec in sys.argv[1:] or DEFAULT_SPECS:
        times = cycle_times(spec)
        early, late = statistics.median(times[7:12]), statistics.median(times[97:])
        targets.at_most(f"{spec}, {late:.2f} s against {early:.2f} s", late / early, 1.5)
    targets.exit()
