"""Kills and power cuts of one node or of all, on durable settings. Each finding must be listed.

python benchmarks/cluster_faults.py [--share X] [--jobs N] [--reports-dir DIR]
"""

import argparse
import math
import subprocess
import sys
from collections import Counter
from pathlib import Path

from pullplug.results.files import read_run
from pullplug.results.model import Result
from pullplug.runtimes.scratch import empty_folder

CRASHES_A_CLUSTER = 8
# How many faults each gets. A crash of three nodes at once is three.
SHARES = {
    ("Replication", "mariadb:10.11"): 260,
    ("Replication", "mysql:8.4"): 60,
    ("ReplicaSet", "mongodb:8.0"): 90,
    ("Galera", "mariadb:10.11"): 55,
    ("GroupReplication", "mysql:8.4"): 35,
}
SCENARIO = """
from pullplug import *

def test_crashes(lab):
    cluster, roll = lab.cluster({topology}()), lab.random
    roles = ["redo", "binlog"] if lab.has("sql") else ["journal"]
    busy = Ledger(clients=2, pause_seconds=0.01)
    with lab.load(cluster, busy) as ledger, lab.load(cluster, Bank(clients=2)):
        for _ in range({crashes}):
            ledger.wait_for(acknowledged=roll.randint(20, 80))
            crash = roll.choice(["kill", "power_cut"])
            if roll.random() < 0.25:
                getattr(cluster, crash)()
            else:
                node = roll.choice(cluster.nodes)
                point = Before("write", roll.choice(roles), roll.randint(1, 5))
                getattr(node, crash)(roll.choice([None, point]))
            cluster.recover()
            if any(finding.stopped for finding in lab.findings):
                break
"""


def crash(topology: str, spec: str, faults: int, given: argparse.Namespace) -> list[Result]:
    results: list[Result] = []
    reports = given.reports_dir.resolve() / f"{topology}-{spec.partition(':')[0]}"
    with empty_folder() as folder:
        (folder / "pytest.ini").touch()
        scenario = SCENARIO.format(topology=topology, crashes=CRASHES_A_CLUSTER)
        (folder / "test_crashes.py").write_text(scenario)
        while (left := faults - sum(len(result.faults) for result in results)) > 0:
            repeats = math.ceil(left / CRASHES_A_CLUSTER / 1.2)
            options = [f"--repeat-each={repeats}", f"-n{given.jobs}", f"--dbms={spec}"]
            command = [sys.executable, "-m", "pytest", *options, f"--reports-dir={reports}"]
            subprocess.run(command, cwd=folder, capture_output=True, check=False)
            new = read_run(reports / "latest").results
            if not any(result.faults for result in new):
                sys.exit(f"No crash was made. See {reports}.")
            results += new
    kinds = Counter(str(fault.kind) for result in results for fault in result.faults)
    writes, lost = (sum(getattr(r.ops, n) for r in results) for n in ("acknowledged", "lost"))
    print(f"{topology} on {spec}: {dict(kinds)}, {writes:,} acknowledged writes, {lost} lost")
    bugs = Counter(f.bug or "NOT LISTED" for result in results for f in result.findings)
    print("".join(f"  {count} findings: {bug}\n" for bug, count in sorted(bugs.items())), end="")
    for result in (result for result in results if result.verdict.red):
        print(f"  {result.folder}: {result.verdict}: {result.summary}")
    sys.stdout.flush()
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--share", type=float, default=1, help="of the 500 faults")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--reports-dir", type=Path, default=Path("reports/cluster-faults"))
    parser.add_argument("topologies", nargs="*", help="such as Galera; the default is all")
    given = parser.parse_args()
    results = [
        result
        for (topology, spec), faults in SHARES.items()
        if topology in (given.topologies or [topology])
        for result in crash(topology, spec, round(faults * given.share), given)
    ]
    sys.exit(any(result.verdict.red for result in results))
