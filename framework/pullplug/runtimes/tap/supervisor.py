"""Decides the fate of each trapped call, and keeps the undo record true to what ran."""

import contextlib
import errno
import heapq
import os
import re
import resource
import signal
import socket
import time
from dataclasses import asdict
from typing import Any

from pullplug.errors import PullplugError
from pullplug.runtimes.children import Children
from pullplug.runtimes.tap.calls import Call, Decoder, Gone, written_bytes
from pullplug.runtimes.tap.quota import Quota
from pullplug.runtimes.tap.rules import Rule
from pullplug.runtimes.tap.seccomp import Listener, Notification, install_filter
from pullplug.runtimes.tap.undo import UndoRecord

_KEEP_SIZE, _PUNCH_HOLE, _ZERO_RANGE = 0x01, 0x02, 0x10


class Supervisor:
    """Serves one node through all its boots, so that unsynced data stays so across a kill."""

    def __init__(self, root: str, mappable: str) -> None:
        self.children = Children()
        self.undo = UndoRecord()
        self.listener: Listener | None = None
        self._root = os.path.realpath(root)
        self._decoder = Decoder(root)
        self._mappable = mappable
        self._mapped: set[str] = set()
        self._server = 0
        self._killed = False
        self._runs_syncs = False
        self._rules: dict[int, Rule] = {}
        self._last_rule = 0
        self._quota: Quota | None = None
        self._held: dict[int, list[Notification]] = {}
        self._delayed: list[tuple[float, Notification]] = []

    def spawn(self, **launch: Any) -> int:
        ours, theirs = socket.socketpair()

        def prepare() -> None:
            socket.send_fds(theirs, [b"!"], [install_filter()])

        with ours:
            with theirs:
                self._server = self.children.spawn(**launch, prepare=prepare)
            descriptors = socket.recv_fds(ours, 1, 1)[1]
        if not descriptors:
            with open(launch["log"], errors="replace") as log:
                raise PullplugError(log.read().strip())
        os.set_inheritable(descriptors[0], False)
        self.hang_up()
        if self._quota:
            self._quota.recount()
        # A stall ends with its server, or else the next boot would seem to hang.
        for rule in self._rules.values():
            if rule.action == "hold":
                rule.times = rule.hits
        self.listener, self._killed = Listener(descriptors[0]), False
        return self._server

    def hang_up(self) -> None:
        """The server is gone, and with it the calls that were waiting."""
        if self.listener:
            os.close(self.listener.descriptor)
        self.listener = None
        self._held.clear()
        self._delayed.clear()

    def add_rule(self, rule: dict[str, Any]) -> int:
        self._last_rule += 1
        self._rules[self._last_rule] = Rule(**rule)
        return self._last_rule

    def read_rule(self, number: int) -> dict[str, Any]:
        return asdict(self._rules[number])

    def remove_rule(self, number: int) -> dict[str, Any]:
        """Remove a rule, and let go the calls that it holds."""
        rule = self._rules.pop(number)
        for notification in self._held.pop(number, []):
            self._release(notification)
        return asdict(rule)

    def set_quota(self, limit: int) -> None:
        self._quota = Quota(self._root, limit)

    def run_syncs(self) -> None:
        """Pass syncs on to the kernel, so that a crash point can come before a real power cut."""
        self._runs_syncs = True

    def limit_core(self, size: int) -> int:
        """Set how large a core the server may leave, and return the limit that it had."""
        with contextlib.suppress(ProcessLookupError):
            if self.children.status(self._server) is None:
                hard = resource.prlimit(self._server, resource.RLIMIT_CORE)[1]
                return resource.prlimit(self._server, resource.RLIMIT_CORE, (size, hard))[0]
        return 0

    def power_cut(self, seed: int | None, unit: int) -> dict[str, Any]:
        if self._server and self.children.status(self._server) is None:
            raise PullplugError("the server is still running")
        undone = self.undo.cut(seed, unit)
        # Nobody can tell what reached a mapped file, so the worst is assumed.
        deleted = sorted(p for p in self._mapped if os.path.exists(os.path.join(self._root, p)))
        for path in deleted:
            os.unlink(os.path.join(self._root, path))
        self._mapped.clear()
        relative = {os.path.relpath(path, self._root): size for path, size in undone.items()}
        return {"undone": relative, "deleted": deleted}

    def release_due(self) -> float | None:
        """Let go the delayed calls whose time has come. Returns the seconds until the next."""
        while self._delayed:
            if (left := self._delayed[0][0] - time.monotonic()) > 0:
                return left
            self._release(heapq.heappop(self._delayed)[1])
        return None

    def serve(self, listener: Listener) -> None:
        notification = listener.receive()
        if notification is None or self._killed:
            return None
        self.undo.returned(notification.thread)
        call = self._decoder.decode(notification)
        if call is None:
            return listener.let_run(notification)
        try:
            for number, rule in self._rules.items():
                if rule.claims(call) and rule.action != "count":
                    return self._act(listener, call, rule, number)
            self._run(listener, call)
        except (FileNotFoundError, ProcessLookupError, Gone):
            listener.let_run(notification)

    def _release(self, notification: Notification) -> None:
        if self.listener is None or self._killed:
            return None
        try:
            # Decoded again, since the file's end may have moved while the call waited.
            if call := self._decoder.decode(notification):
                return self._run(self.listener, call)
        except (FileNotFoundError, ProcessLookupError, Gone):
            pass
        self.listener.let_run(notification)

    def _act(self, listener: Listener, call: Call, rule: Rule, number: int) -> None:
        if rule.action == "hold":
            self._held.setdefault(number, []).append(call.notification)
        elif rule.action == "delay":
            heapq.heappush(self._delayed, (time.monotonic() + rule.seconds, call.notification))
        elif rule.action == "fail":
            if call.kind == "sync":
                self.undo.failed_sync(call.link)
            listener.answer(call.notification, rule.errno)
        else:
            if rule.action == "tear":
                self._tear(call, rule.keep_bytes)
            self._killed = True
            self.children.signal(self._server, signal.SIGKILL)

    def _tear(self, call: Call, keep_bytes: int) -> None:
        data = written_bytes(call)[:keep_bytes]
        self.undo.durable_write(call.link, call.offset, len(data))
        with open(call.link, "r+b") as file:
            os.pwrite(file.fileno(), data, call.offset)

    def _run(self, listener: Listener, call: Call) -> None:
        """Record what the call will do, and let it."""
        kind, link, thread = call.kind, call.link, call.notification.thread
        if self._quota and not self._quota.admits(call):
            return listener.answer(call.notification, errno.ENOSPC)
        if kind == "write":
            if call.flags & os.O_DSYNC:
                self.undo.durable_write(link, call.offset, call.length)
            else:
                self.undo.write(link, thread, call.offset, call.length)
        elif kind == "sync":
            # The record is what makes data durable here, so the real sync is not run. That
            # also makes a sync instant: no write can slip in while it is under way.
            self.undo.sync(link)
            if not self._runs_syncs:
                return listener.answer(call.notification)
        elif kind == "sync_all":
            self.undo.sync_all()
            return listener.answer(call.notification)
        elif kind == "truncate":
            self.undo.truncate(link, call.length)
        elif kind == "allocate":
            if call.flags & ~(_KEEP_SIZE | _PUNCH_HOLE | _ZERO_RANGE):
                return listener.answer(call.notification, errno.EOPNOTSUPP)
            if call.flags & (_PUNCH_HOLE | _ZERO_RANGE):
                self.undo.write(link, thread, call.offset, call.length)
            else:
                self.undo.grow(link)
        elif kind == "unlink":
            self.undo.unlink(link)
        elif kind == "rename":
            if os.path.exists(link) and call.target != link:
                self.undo.unlink(call.target)
        elif kind == "copy":
            return listener.answer(call.notification, errno.EINVAL)
        elif kind == "map" and call.flags & os.O_ACCMODE != os.O_RDONLY:
            # Stores to a mapping cannot be seen. On ENODEV, servers fall back to writes.
            if self._mappable and re.search(self._mappable, call.path):
                self._mapped.add(call.path)
            elif os.stat(link).st_nlink:
                return listener.answer(call.notification, errno.ENODEV)
        listener.let_run(call.notification)
