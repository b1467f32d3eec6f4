"""A disk whose every sync takes a given time."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

from pullplug.errors import PullplugError
from pullplug.faults.context import FaultContext
from pullplug.results.model import Fault, FaultKind
from pullplug.runtimes.tap.rules import Rule
from pullplug.text import check_choice, counted

DISKS = {"hdd": 0.018, "ssd": 0.006, "nvme": 0.00014}
"""Seconds for a sync: a 7,200 rpm disk, a consumer SSD, and a datacentre NVMe drive."""
_MAX_SECONDS = 10


@dataclass(frozen=True)
class SlowDisk:
    _context: FaultContext
    latency: float
    """In seconds."""

    def commits_per_second(self, seconds: float = 1.0) -> int:
        """The rate of the server's loads, over the next `seconds`."""
        started, before = time.monotonic(), self._context.acknowledged()
        time.sleep(seconds)
        rate = (self._context.acknowledged() - before) / (time.monotonic() - started)
        self._context.node.watch()
        return round(rate)


@contextlib.contextmanager
def slow_down(context: FaultContext, disk: str | float) -> Iterator[SlowDisk]:
    node, latency = context.node, _latency(disk)
    tap, at = node.disk.tap, node.history.now()
    number = tap.add(Rule("delay", ["sync"], "", seconds=latency))
    try:
        with node.admin() as admin:
            syncs, started = admin.log_syncs(), time.monotonic()
            admin.commit()
            admin.make_durable()
            took, syncs = time.monotonic() - started, admin.log_syncs() - syncs
        yield SlowDisk(context, latency)
    finally:
        rule = tap.remove(number)
    evidence = (
        f"{counted(rule.hits, 'sync')} took {latency * 1000:g} ms each; a durable commit took "
        f"{took * 1000:.1f} ms, in which the server counted {counted(syncs, 'sync')}."
    )
    landed, until = bool(rule.hits) and took >= latency, node.history.now()
    context.node.recorder.fault(
        Fault(FaultKind.SLOW_DISK, landed, evidence, node.name, at, until, simulated=True)
    )


def _latency(disk: str | float) -> float:
    if isinstance(disk, str):
        check_choice("kind of disk", disk, tuple(DISKS))
        return DISKS[disk]
    if not 0 < disk <= _MAX_SECONDS:
        raise PullplugError(
            f"A sync's latency is in seconds, above 0 and up to {_MAX_SECONDS}, and cannot be "
            f"{disk}. For a longer wait, use disk.stall()."
        )
    return disk
