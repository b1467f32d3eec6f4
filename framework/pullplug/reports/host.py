"""The machine, without its name."""

import os
import platform

import psutil

from pullplug.results.model import Cell


def describe_host() -> dict[str, Cell]:
    try:
        distribution = platform.freedesktop_os_release().get("PRETTY_NAME", "")
    except OSError:
        distribution = ""
    return {
        "system": f"{platform.system()} {platform.release()}",
        "distribution": distribution,
        "machine": platform.machine(),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30, 1),
        "python": platform.python_version(),
    }
