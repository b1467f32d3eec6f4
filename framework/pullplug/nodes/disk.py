"""A node's files: their tap, what of them is durable, and the power cut that undoes the rest."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pullplug.crashmodel.models import FsModel
from pullplug.engines.binlog_cache import BinlogCache
from pullplug.engines.engine import Admin
from pullplug.errors import PullplugError, Unavailable
from pullplug.history.events import Binlog
from pullplug.runtimes.page_cache import drop_from_cache
from pullplug.runtimes.sandbox import Sandbox
from pullplug.runtimes.tap.client import Tap
from pullplug.runtimes.tap.rollback import Cut
from pullplug.text import counted

MEGABYTE = 2**20
_SHOWN_PATHS = 4
# Enough for the temporary tables with which a server answers questions about its schema.
_WORKING_BYTES = 8 * MEGABYTE


@dataclass(frozen=True)
class Volume:
    megabytes: int
    simulated: bool
    """The tap's quota stands in for a real one."""


class NodeDisk:
    def __init__(self, sandbox: Sandbox, volume: Volume | None = None) -> None:
        self.volume = volume
        self._sandbox = sandbox
        self._tapped = False
        self._has_ballast = False
        self._writes_all_seen = True
        self._binlogs = BinlogCache()

    @property
    def datadir(self) -> Path:
        """Raises Unavailable if the files are out of reach, as in a container."""
        return self._sandbox.local_root() / "data"

    @property
    def tap(self) -> Tap:
        return self._sandbox.tap()

    @property
    def writes_all_seen(self) -> bool:
        """Whether the tap has seen every write since the files were last known to be durable."""
        return self._writes_all_seen

    @property
    def has_ballast(self) -> bool:
        return self._has_ballast

    def free_bytes(self) -> int:
        """What is free on the node's volume."""
        simulated = self.volume and self.volume.simulated
        return self.tap.free_quota() if simulated else self._sandbox.free_bytes()

    def leave_free(self, size: int | None) -> None:
        """Set the ballast so that at most this many bytes are free. None deletes it."""
        self._sandbox.set_ballast(0)
        self._has_ballast = size is not None
        # Asked again, since a server may free space meanwhile.
        while size is not None and (spare := self.free_bytes() - size) > 0:
            self._sandbox.grow_ballast(spare)

    @contextlib.contextmanager
    def room_to_work(self) -> Iterator[None]:
        """Take the ballast away within this block, if it leaves next to nothing free."""
        if not self._has_ballast or (free := self.free_bytes()) >= _WORKING_BYTES:
            yield
            return
        self.leave_free(None)
        yield
        self.leave_free(free)

    def before_boot(self, tapped: bool) -> None:
        if tapped:
            self._sandbox.tap()  # Starting the tap is no part of the server's recovery time.
        self._tapped = tapped
        self._writes_all_seen &= tapped

    def mark_durable(self, stopped_cleanly: bool = False) -> None:
        """Take all that has been written so far to have reached the disk."""
        if self._tapped:
            self.tap.mark_durable()
        if disk := self._sandbox.loop_disk:
            disk.sync()
        self._writes_all_seen = self._tapped or stopped_cleanly

    def power_cut(self, seed: int | None, unit: int, model: FsModel) -> Cut:
        self.require_all_watched()
        return self.tap.power_cut(seed, unit, model)

    def require_all_watched(self) -> None:
        if paths := self.tap.unwatched_files():
            raise PullplugError(
                f"The power cut was refused, since the server has changed "
                f"{counted(len(paths), 'file')} outside its own folder, where the cut cannot undo "
                f"what was not synced: {', '.join(paths[:_SHOWN_PATHS])}. Give the setting or "
                "statement that put them there a path inside the datadir."
            )

    def drop_from_cache(self) -> bool:
        """Whether the files of the dead server are now out of the page cache."""
        try:
            return drop_from_cache(self.datadir)
        except Unavailable:
            return False

    def replace_data(self, source: Path) -> None:
        self._sandbox.load_data(source)
        self.files_replaced(durable=True)

    def files_replaced(self, durable: bool) -> None:
        self._writes_all_seen = durable
        self.forget_binlogs()

    def forget_binlogs(self) -> None:
        """Have the next audit read every binlog again."""
        self._binlogs = BinlogCache()

    def read_binlog(self, admin: Admin) -> Binlog | None:
        try:
            datadir = self.datadir
        except Unavailable:
            datadir = None  # No fault reaches into a container's files.
        return admin.binlog(self._binlogs, datadir)
