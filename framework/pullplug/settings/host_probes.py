"""What this machine can do, each thing found by trying it."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pullplug.builds.faketime import fast_clock_problem
from pullplug.runtimes.keeper.client import Keeper
from pullplug.runtimes.loop_disk import loop_disk_problem
from pullplug.runtimes.sparse import hole_problem
from pullplug.runtimes.tap import selftest
from pullplug.runtimes.volumes import volume_problem
from pullplug.waiting import Deadlines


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
    from pullplug.runtimes.native import cores_stay_local  # A run in containers never loads it.

    advice = (
        "The system collects cores, so they are off. Set kernel.core_pattern=core to keep them."
    )
    return None if cores_stay_local() else advice


def _confinement() -> str | None:
    with contextlib.closing(Keeper(Deadlines())) as keeper:
        if keeper.means().guard:
            return None
    return (
        "It takes Linux 5.5 or newer. Here, statements that lead outside are refused by their "
        "text, and a program runs only with --reach any."
    )


def _program(name: str) -> Callable[[], str | None]:
    return lambda: None if shutil.which(name) else f"Install {name}."


PROBES = (
    Probe("tap", "crash points and power cuts", _tap),
    Probe("real_fs", "the kernel's own power cut, --real-fs", lambda: loop_disk_problem("ext4")),
    Probe("cores", "keeping the core of a server that crashes", _cores),
    Probe("gdb", "backtraces of a server that hangs", _program("gdb")),
    Probe(
        "namespaces", "clusters, real small volumes, and tables outside a datadir", volume_problem
    ),
    Probe("confinement", "keeping servers and programs from your files and hosts", _confinement),
    Probe("hole_punching", "page compression", lambda: hole_problem(Path(tempfile.gettempdir()))),
    Probe("rsync", "copies of sparse files", _program("rsync")),
    Probe("sysbench", "sysbench as background load", _program("sysbench")),
    Probe("haproxy", "failover through a real router", _program("haproxy")),
    Probe("fast_clock", "semaphore waits in seconds", fast_clock_problem),
)


def machine_probe(capability: str, work_dir: Path) -> Callable[[], str | None] | None:
    """The probe of a capability that is the machine's, and not the server's or the runtime's."""
    if capability == "hole_punching":
        return lambda: hole_problem(work_dir)
    return next((probe.problem for probe in PROBES if probe.name == capability), None)
