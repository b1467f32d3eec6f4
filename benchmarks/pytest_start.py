"""pytest's start in a project that does not use the plugin, against the same without the plugin.

python benchmarks/pytest_start.py
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from rig import Targets

from pullplug.runtimes.scratch import empty_folder

PAIRS = 30


def seconds(project: Path, *options: str) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "pytest", "-q", *options]
    subprocess.run(command, cwd=project, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


if __name__ == "__main__":
    with empty_folder() as project:
        (project / "pytest.ini").touch()
        (project / "test_other.py").write_text("def test_other():\n    assert 1 + 1 == 2\n")
        pairs = [(seconds(project), seconds(project, "-p", "no:pullplug")) for _ in range(PAIRS)]
    loaded, without = (statistics.median(times) for times in zip(*pairs, strict=True))
    targets, ratio = Targets(), statistics.median(one / other for one, other in pairs)
    targets.at_most(f"{loaded:.3f} s against {without:.3f} s", ratio, 1.05)
    targets.exit()
