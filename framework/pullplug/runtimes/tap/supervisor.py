"""Decides what happens to each trapped call: a rule acts on it, or the disk takes it."""

import contextlib
import errno
import heapq
import os
import resource
import signal
import time
from dataclasses import asdict
from typing import Any

from pullplug.crashmodel.models import FsModel
from pullplug.errors import PullplugError
from pullplug.runtimes.children import Children
from pullplug.runtimes.confinement.bounds import Bounds
from pullplug.runtimes.confinement.guard import Guard
from pullplug.runtimes.confinement.launch import spawn_within
from pullplug.runtimes.tap.calls import Call, Decoder, Gone, Notification, PathReader, written_bytes
from pullplug.runtimes.tap.outside import OutsideFiles
from pullplug.runtimes.tap.quota import Quota
from pullplug.runtimes.tap.rules import Rule
from pullplug.runtimes.tap.seccomp import Listener
from pullplug.runtimes.tap.simulated_disk import SimulatedDisk


class Supervisor:
    """Serves one node through all its boots, so that what is unsynced outlasts a kill."""

    def __init__(self, root: str, mappable: str, own_folder: str) -> None:
        self.children = Children()
        self.listener: Listener | None = None
        self.guards: dict[int, Guard] = {}
        """That of each boot, by its process's id."""
        self._guard = Guard(Bounds(), os.devnull)
        self._root = os.path.realpath(root)
        self._decoder = Decoder(self._root)
        self._disk: SimulatedDisk | None = SimulatedDisk(self._root, mappable)
        self._outside = OutsideFiles(self._root, os.path.realpath(own_folder))
        self._server = 0
        self._killed = False
        self._rules: dict[int, Rule] = {}
        self._last_rule = 0
        self._quota: Quota | None = None
        self._held: dict[int, list[Notification]] = {}
        self._delayed: list[tuple[float, Notification]] = []

    def spawn(self, bounds: dict[str, Any] | None = None, **launch: Any) -> int:
        limits = Bounds(**bounds or {})
        self._server, listener = spawn_within(self.children, limits, launch, tapped=True)
        if not listener:
            with open(launch["log"], errors="replace") as log:
                raise PullplugError(log.read().strip())
        self._guard = self.guards[self._server] = Guard(limits, launch["log"])
        self._decoder.paths = PathReader(limits.stand_ins)
        self.hang_up()
        self._outside.ignore_log(launch["log"])
        if self._disk:
            self._disk.before_boot()
        if self._quota:
            self._quota.recount()
        # Rules that held the last boot's calls are spent. Otherwise this boot would hang.
        for rule in self._rules.values():
            if rule.action == "hold":
                rule.times = rule.hits
        self.listener, self._killed = listener, False
        return self._server

    def hang_up(self) -> None:
        """Close the listener of a server that has ended, and drop its waiting calls."""
        if self.listener:
            os.close(self.listener.descriptor)
            if self._disk:
                self._disk.server_ended()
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

    def free_quota(self) -> int:
        return self._quota.free_bytes(self._server if self.listener else 0) if self._quota else 0

    def run_syncs(self) -> None:
        """Leave durability to the kernel, for a real power cut. Rules still act on calls."""
        self.mark_durable()
        self._disk = None

    def limit_core(self, size: int) -> int:
        """Set how large a core the server may leave, and return the limit that it had."""
        with contextlib.suppress(ProcessLookupError):
            if self.children.status(self._server) is None:
                hard = resource.prlimit(self._server, resource.RLIMIT_CORE)[1]
                return resource.prlimit(self._server, resource.RLIMIT_CORE, (size, hard))[0]
        return 0

    def power_cut(self, model: FsModel, seed: int | None, unit: int) -> dict[str, Any]:
        if self._server and self.children.status(self._server) is None:
            raise PullplugError("the server is still running")
        if self._disk is None:
            raise PullplugError("syncs were passed on to the kernel, so only it can cut the power")
        if unwatched := self._outside.durable():
            raise PullplugError(f"the server changed {unwatched[0]}, which the tap does not watch")
        self.hang_up()
        logs = self._outside.logs()
        undone = self._disk.cut_power(model, seed, unit)
        self._outside.mark_durable()
        return {**asdict(undone), "unwatched_logs": logs}

    def unwatched_files(self) -> list[str]:
        return self._outside.durable()

    def mark_durable(self) -> None:
        self._outside.mark_durable()
        if self._disk:
            self._disk.mark_durable()

    def store_calls(self, path: str | None) -> None:
        if self._disk is None:
            raise PullplugError("syncs were passed on to the kernel, so no calls are recorded")
        self._disk.store_calls(path)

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
        if self._disk:
            self._disk.settle(notification.thread)
        if notification.name == "close" and not (self._disk and self._disk.awaits_close):
            return listener.let_run(notification)
        if error := self._guard.judge(notification):
            return listener.answer(notification, error)
        if notification.name == "connect":
            return listener.let_run(notification)
        self._handle(listener, notification, self._rules)

    def _release(self, notification: Notification) -> None:
        """Let a call go on. It is decoded again, since the file may have changed meanwhile."""
        if self.listener and not self._killed:
            if self._disk:
                self._disk.settle(notification.thread)
            self._handle(self.listener, notification, {})

    def _handle(
        self, listener: Listener, notification: Notification, rules: dict[int, Rule]
    ) -> None:
        call = self._decoder.decode(notification)
        if call is None:
            return listener.let_run(notification)
        if call.outside:
            self._outside.note(call)
            return listener.let_run(notification)
        try:
            for number, rule in rules.items():
                if rule.claims(call) and rule.action != "count":
                    return self._act(listener, call, rule, number)
            if self._quota and not self._quota.admits(call):
                return listener.answer(notification, errno.ENOSPC)
            answer = self._disk.take(call) if self._disk else None
        except (FileNotFoundError, ProcessLookupError, Gone):
            answer = None  # The caller has died, or the kernel is about to refuse the call.
        if answer is None:
            listener.let_run(notification)
        else:
            listener.answer(notification, answer)

    def _act(self, listener: Listener, call: Call, rule: Rule, number: int) -> None:
        if rule.action == "hold":
            self._held.setdefault(number, []).append(call.notification)
        elif rule.action == "delay":
            heapq.heappush(self._delayed, (time.monotonic() + rule.seconds, call.notification))
        elif rule.action == "fail":
            if call.kind == "sync" and self._disk:
                self._disk.fail_sync(call)
            listener.answer(call.notification, rule.errno)
        else:
            if rule.action == "tear" and self._disk:
                self._disk.tear(call, rule.keep_bytes)
            elif rule.action == "tear":
                with open(call.link, "r+b") as file:
                    os.pwrite(file.fileno(), written_bytes(call)[: rule.keep_bytes], call.offset)
                    os.fdatasync(file)
            self._killed = True
            self.children.signal(self._server, signal.SIGKILL)
