"""The files at the top of a run's folder."""

import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import psutil

from pullplug.results.files import RESULTS, write_json
from pullplug.results.model import Run


def new_run(arguments: list[str]) -> Run:
    return Run(
        pullplug=version("pytest-pullplug"),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        arguments=arguments,
        host={
            "system": f"{platform.system()} {platform.release()}",
            "machine": platform.machine(),
            "cores": os.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 2**30, 1),
            "python": platform.python_version(),
        },
        results=[],
    )


def write_run(run: Run, folder: Path) -> None:
    """Called after every result, so that an interrupted run leaves what it finished."""
    write_json(folder / RESULTS, run)
