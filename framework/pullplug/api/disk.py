"""A server's disk, as a scenario sees it: `server.disk`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from pullplug.engines.sql.session import as_sql
from pullplug.faults.context import FaultContext
from pullplug.faults.copies import SavedDatadir
from pullplug.faults.full_disk import FullDisk, leave_free, volume_of
from pullplug.faults.io_error import fail_call
from pullplug.faults.points import CrashPoint
from pullplug.faults.slow_disk import SlowDisk, slow_down
from pullplug.faults.stall import Stall
from pullplug.faults.torn_page import TornPage, tear_page
from pullplug.operations.server_control import ServerControl


class Disk:
    def __init__(self, control: ServerControl) -> None:
        self._control = control

    def slow(self, disk: str | float) -> AbstractContextManager[SlowDisk]:
        """Make each sync as slow as on an "hdd", an "ssd" or an "nvme", or take these seconds."""
        return slow_down(self._control.fault_context("A slow disk"), disk)

    def stall(
        self, role: str = "any", calls: str | Sequence[str] = ("write", "sync")
    ) -> AbstractContextManager[Stall]:
        """Hold these calls on the files of a role, until the block or the server ends."""
        calls = [calls] if isinstance(calls, str) else calls
        return Stall(self._control.fault_context("A stalled disk"), role, calls)

    def fail(
        self, at: CrashPoint, error: str = "EIO", during: Callable[[], object] | None = None
    ) -> None:
        """Fail one call with "EIO" or "ENOSPC", and wait for what the server does about it.

        It may end itself, which is no finding if its log gives the error as the reason.
        """
        fail_call(self._control.fault_context("An I/O error"), at, error, during)

    def tear_page(self, table: str) -> TornPage:
        """Kill the server when it has written just the first 4 KiB of a page of this table."""
        return tear_page(
            self._control.fault_context("A torn page"), as_sql(self._control.connect()), table
        )

    def sync(self) -> None:
        """Let all that was written so far reach the disk, as it does in time. That is no fault."""
        self._control.node.disk.mark_durable()

    def leave_free(self, megabytes: float) -> None:
        """Fill the volume with a ballast file, up to this much from full."""
        leave_free(self._control.node, megabytes)

    def free_space(self) -> None:
        """Delete the ballast, as one would delete an old backup."""
        leave_free(self._control.node, None)

    def fill(
        self, by: Callable[[], object], grows: str = "*", capped: bool = False
    ) -> AbstractContextManager[FullDisk]:
        """Run `by` until the volume is full, enter the block, and report at its end.

        The file that fills it must match `grows`. With `capped`, one of the server's own limits
        must stop the action before the volume is full.
        """
        purpose = "A simulated volume" if volume_of(self._control.node).simulated else ""
        return FullDisk(self._control.fault_context(purpose), by, grows, capped)

    def set_aside(self) -> SavedDatadir:
        """Keep the datadir of a stopped or crashed server, to make copies of it."""
        run, node = self._control.run, self._control.node
        return SavedDatadir(FaultContext(node, run.loads, run.undo), run.runtime.scratch())
