"""Runs scenario files for a command, and reads their results."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from pullplug.errors import PullplugError
from pullplug.results.files import read_run
from pullplug.results.model import Result
from pullplug.runtimes.interrupts import run_child


def run_cases(
    cases: Path | str, reports: Path, arguments: Sequence[str], env: dict[str, str] | None = None
) -> tuple[list[Result], Path]:
    """Run pytest on scenario files. Returns the results and the run's folder."""
    isolation = ["-c", os.devnull, f"--rootdir={cases}"] if isinstance(cases, Path) else []
    command = [sys.executable, "-P", "-m", "pytest", "-q", "-p", "no:cacheprovider", *isolation]
    command += [str(cases), f"--reports-dir={reports}", *arguments]
    done = run_child(command, {**os.environ, **(env or {})}, capture=True)
    pages = [line[8:] for line in done.stdout.splitlines() if line.startswith("Report: ")]
    if done.returncode not in (0, 1) or not pages:
        raise PullplugError((done.stderr.strip() or done.stdout.strip())[-2000:])
    folder = Path(pages[-1]).parent
    return read_run(folder).results, folder
