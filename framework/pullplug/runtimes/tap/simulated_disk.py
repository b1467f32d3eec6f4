"""The disk that the tap simulates: it takes the server's calls, and can have its power cut."""

import errno
import os
import re
import time

from pullplug.crashmodel import calls
from pullplug.crashmodel.models import FsModel
from pullplug.runtimes.tap.calls import Call, written_bytes
from pullplug.runtimes.tap.data_calls import DataCalls
from pullplug.runtimes.tap.mappings import Mappings
from pullplug.runtimes.tap.name_calls import NameCalls
from pullplug.runtimes.tap.open_files import OpenFile
from pullplug.runtimes.tap.recorder import Recorder
from pullplug.runtimes.tap.rollback import Cut, Rollback

_NAME_CALLS = frozenset({"mkdir", "rmdir", "unlink", "rename", "link", "symlink"})


class SimulatedDisk:
    def __init__(self, root: str, mappable: str) -> None:
        self._root, self._mappable = root, mappable
        self._recorder = Recorder(root)
        self._names = NameCalls(self._recorder)
        self._data = DataCalls(self._recorder)
        self._mappings = Mappings(self._recorder.files, self._data)

    @property
    def awaits_close(self) -> bool:
        """Whether any close can matter now."""
        return bool(self._data.truncated)

    def settle(self, thread: int | None) -> None:
        """Record the calls that have finished. `thread` has begun another; None means all ended."""
        if thread is not None:
            self._data.overwriting.pop(thread, None)
        if self._names.opening:
            self._names.settle(thread)
        if self._data.appending:
            self._data.settle(thread)

    def take(self, call: Call) -> int | None:
        """Record a call. Returns the errno or 0 to answer with, or None if it is to run."""
        kind = call.kind
        if kind == "create":
            self._names.create(call)
        elif kind in _NAME_CALLS:
            return self._change_name(call)
        elif kind == "copy":
            return errno.EINVAL  # The tap cannot see the bytes. Programs then read and write.
        elif kind == "close":
            if file := self._recorder.files.find(os.stat(call.link)):
                self._data.close(file)
        elif file := self._data.file_of(call):
            return self._take_data_call(call, file)
        elif kind == "sync":
            return 0
        return None

    def fail_sync(self, call: Call) -> None:
        if file := self._data.file_of(call):
            self._recorder.record(calls.FailedSync(time.monotonic(), file.number, call.path))

    def tear(self, call: Call, keep_bytes: int) -> None:
        """Put the first bytes of a write on the disk, durably."""
        if file := self._data.file_of(call):
            write = calls.Write(time.monotonic(), file.number, call.path, call.offset, 0)
            write.sync = "data"
            self._data.write_now(file, write, written_bytes(call)[:keep_bytes])

    def server_ended(self) -> None:
        self.settle(None)
        self._data.overwriting.clear()
        for file in list(self._mappings.copies):
            self._mappings.record_stores(file)
            self._mappings.remove(file)

    def before_boot(self) -> None:
        """The last server's files were closed when it ended, since no power cut came first."""
        self._accept_outside_changes()
        for file in list(self._data.truncated):
            self._data.close(file)

    def cut_power(self, model: FsModel, seed: int | None, unit: int) -> Cut:
        self._accept_outside_changes()
        self.store_calls(None)
        outcome = self._recorder.disks()[model].cut(seed, unit)
        undone = Rollback(self._root, self._recorder.files).apply(outcome)
        self.mark_durable()
        return undone

    def mark_durable(self) -> None:
        self.settle(0)
        # What is still under way must be followed on, under new numbers.
        mapped = [os.readlink(file.link()) for file in self._mappings.copies]
        for file in list(self._mappings.copies):
            self._mappings.record_stores(file)
            self._mappings.remove(file)
        for unfinished in (self._data.appending, self._data.overwriting, self._data.truncated):
            unfinished.clear()
        self._recorder.mark_durable()
        for path in mapped:
            if again := self._recorder.named(path):
                self._mappings.add(again, self._recorder.relative(path))

    def store_calls(self, path: str | None) -> None:
        """Take the files as durable, and store all calls from now on in `path`. None stops it."""
        if self._recorder.store:
            self.settle(0)
            self._recorder.store.close()
            self._recorder.store = None
        if path:
            self.mark_durable()
            self._recorder.store = open(path, "xb")  # noqa: SIM115 - open until the next call
            for file, (name, _) in self._mappings.copies.items():
                self._recorder.take_as_found(file, name)

    def _take_data_call(self, call: Call, file: OpenFile) -> int | None:
        kind = call.kind
        if kind == "write":
            self._data.write(call, file)
        elif kind == "truncate":
            failure = self._data.truncate(call, file)
            # An open with O_TRUNC must still run, to get its descriptor.
            return failure if "truncate" in call.notification.name else None
        elif kind == "allocate":
            return self._data.allocate(call, file)
        elif kind == "map":
            if not (self._mappable and re.search(self._mappable, call.path)):
                return errno.ENODEV  # The server falls back to writes, which the tap can see.
            self._mappings.add(file, call.path)
        else:
            self._sync(call, file)
            return 0
        return None

    def _sync(self, call: Call, file: OpenFile) -> None:
        """The models decide what is durable, so the real sync is not run.

        That also makes a sync instant: no write can begin while it is under way.
        """
        where = (time.monotonic(), file.number, call.path)
        if call.kind == "sync":
            self._mappings.record_stores(file)
            self._data.sync(call, file)
        elif call.kind == "msync":
            self._mappings.record_stores(file, call.offset, call.length)
            self._recorder.record(calls.SyncRange(*where, call.offset, call.length))
        else:
            for mapped in self._mappings.copies:
                self._mappings.record_stores(mapped)
            self._recorder.record(calls.SyncAll(*where))
        self._tidy()

    def _change_name(self, call: Call) -> int:
        failure = self._names.perform(call)
        for file in [file for file in self._mappings.copies if file.removed]:
            self._mappings.remove(file)
        self._tidy()
        return failure

    def _tidy(self) -> None:
        if self._recorder.tidy_is_due():
            for file in [file for file in self._data.truncated if file.removed]:
                del self._data.truncated[file]
            appended = (append.file for append in self._data.appending.values())
            self._recorder.tidy({*appended, *self._data.truncated, *self._mappings.copies})

    def _accept_outside_changes(self) -> None:
        """Take as durable any file whose size the scenario changed while no server ran."""
        for file in self._recorder.files.by_number.values():
            if file.kind == "file" and not file.removed:
                status = os.fstat(file.opened())
                if status.st_size != file.size and status.st_nlink:
                    file.size = status.st_size
                    path = self._recorder.relative(os.readlink(file.link()))
                    self._recorder.take_as_found(file, path)
