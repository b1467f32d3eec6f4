"""What this machine can do, each thing found by trying it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass

from pullplug.runtimes.native import cores_stay_local
from pullplug.runtimes.tap import selftest


@dataclass(frozen=True)
class Probe:
    name: str
    purpose: str
    problem: Callable[[], str | None]
    """What is missing and how to get it; None if nothing is."""


def _tap() -> str | None:
    problem = selftest.tap_problem()
    return problem and f"{problem}. {selftest.ADVICE}"


def _cores() -> str | None:
    advice = (
        "The system collects cores, so they are off. Set kernel.core_pattern=core to keep them."
    )
    return None if cores_stay_local() else advice


def _program(name: str) -> Callable[[], str | None]:
    return lambda: None if shutil.which(name) else f"Install {name}."


PROBES = (
    Probe("tap", "crash points and power cuts", _tap),
    Probe("cores", "keeping the core of a server that crashes", _cores),
    Probe("gdb", "backtraces of a server that hangs", _program("gdb")),
)
