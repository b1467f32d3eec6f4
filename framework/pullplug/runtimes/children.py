"""Starts, signals and reaps processes. Only for the keeper and the tap, which have no threads."""

import contextlib
import os
import resource
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from pullplug.runtimes import linux

_LINUX = sys.platform == "linux"
_CANNOT_EXECUTE = 127
_END_SECONDS = 30
# libfaketime makes these for a process that preloads it, and only a clean exit removes them.
_FAKETIME_FILES = ("/dev/shm/faketime_shm_{}", "/dev/shm/sem.faketime_sem_{}")


class Children:
    """The started processes. Each leads a group, so a wrapper and its server end together."""

    def __init__(self) -> None:
        self._statuses: dict[int, int | None] = {}
        if _LINUX:
            linux.adopt_orphans()

    def spawn(
        self,
        argv: list[str],
        env: dict[str, str],
        cwd: str,
        log: str,
        core_bytes: int = 0,
        prepare: Callable[[], None] | None = None,
    ) -> int:
        """Start `argv` with its output appended to `log`. `prepare` runs just before exec."""
        parent = os.getpid()
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        try:
            pid = os.fork()
            if pid == 0:
                _exec_child(argv, env, cwd, output, core_bytes, parent, prepare)
        finally:
            os.close(output)
        # Both sides set the group, so that it exists whichever of them runs first.
        with contextlib.suppress(PermissionError, ProcessLookupError):
            os.setpgid(pid, pid)
        self._statuses[pid] = None
        return pid

    def signal(self, pid: int, number: int) -> None:
        if self._statuses[pid] is None:
            _signal_group(pid, number)

    def status(self, pid: int) -> int | None:
        """The exit status, negative for a signal, once the whole group is gone."""
        self._reap()
        status = self._statuses[pid]
        return None if status is None or _signal_group(pid, 0) else status

    def end_all(self) -> None:
        """Kill every descendant, those that left their group included."""
        deadline = time.monotonic() + _END_SECONDS
        while self._reap() and time.monotonic() < deadline:
            for pid in self._statuses:
                self.signal(pid, signal.SIGKILL)
            for pid, parent in parent_ids().items():
                if parent == os.getpid():
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.005)

    def _reap(self) -> bool:
        """Collect the dead. True while any child remains."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            for name in _FAKETIME_FILES:
                with contextlib.suppress(OSError):
                    os.unlink(name.format(pid))
            if pid in self._statuses:
                self.signal(pid, signal.SIGKILL)
                self._statuses[pid] = os.waitstatus_to_exitcode(status)


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def parent_ids() -> dict[int, int]:
    """The parent of every process, by their ids."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
    return parents


def _exec_child(
    argv: list[str],
    env: dict[str, str],
    cwd: str,
    output: int,
    core_bytes: int,
    parent: int,
    prepare: Callable[[], None] | None,
) -> NoReturn:
    try:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.chdir(cwd)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
        soft = core_bytes if hard == resource.RLIM_INFINITY else min(core_bytes, hard)
        resource.setrlimit(resource.RLIMIT_CORE, (soft, hard))
        if _LINUX:
            linux.die_with_parent()
            # When memory runs out, a server of ours must go before one of the user's.
            with contextlib.suppress(OSError):
                Path("/proc/self/oom_score_adj").write_text("1000")
        if os.getppid() == parent:
            if prepare:
                prepare()
            os.execvpe(argv[0], argv, env)
    except BaseException as error:
        os.write(2, f"cannot execute {argv[0]}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(_CANNOT_EXECUTE)
