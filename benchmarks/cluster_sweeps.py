"""One ALTER or index build, swept on each kind of cluster and on one server, with 4 jobs.

python benchmarks/cluster_sweeps.py [TOPOLOGY ...]
"""

import subprocess
import sys
import time

from rig import Targets

from pullplug.results.files import read_run
from pullplug.runtimes.scratch import empty_folder

CLUSTERS = [
    ("replication", "mariadb:10.11"),
    ("replication", "mysql:8.4"),
    ("galera", "mariadb:10.11"),
    ("group-replication", "mysql:8.4"),
    ("replica-set", "mongodb:8.0"),
]


def sweep(spec: str, topology: str) -> tuple[float, float]:
    """The minutes of the whole command, and its states an hour."""
    with empty_folder() as folder:
        options = [f"--dbms={spec}", f"--topology={topology}", "--live-runs=0", "--minutes=30"]
        command = [sys.executable, "-m", "pullplug", "sweep", "ddl", "--jobs=4", *options]
        began = time.monotonic()
        subprocess.run(command, cwd=folder, capture_output=True, check=False)
        minutes, run = (time.monotonic() - began) / 60, read_run(folder / "reports" / "latest")
    assert run.sweep
    red = [result.summary for result in run.results if result.verdict.red]
    counts = f"{run.sweep.covered} of {run.sweep.points} points, {run.sweep.recovered} states"
    print(f"{topology or 'one server'} on {spec}: {counts}; red: {red or 'none'}", flush=True)
    return minutes, 3600 * run.sweep.recovered / run.sweep.seconds


if __name__ == "__main__":
    targets = Targets()
    for topology, spec in CLUSTERS:
        if topology in (sys.argv[1:] or [topology]):
            minutes, rate = sweep(spec, topology)
            targets.at_most("  its minutes", minutes, 10)
            if topology == "replication":
                targets.at_least(
                    "  states an hour, to one server's", rate / sweep(spec, "")[1], 0.4
                )
    targets.exit()
