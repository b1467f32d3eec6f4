"""One run of a node's server, from exec to exit, and its log."""

import contextlib
import signal
import time
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path

from pullplug.errors import PullplugError
from pullplug.runtimes.sandbox import Process

KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)
"""The exit status after SIGKILL, of a server and of a shell that wraps one."""
_MAX_READ_BYTES = 64 << 20


class BootState(Enum):
    SERVING = auto()
    """If the server exits now, that is a finding."""
    ENDING = auto()
    """It has been told to exit, or may do so by itself."""
    CRASHED = auto()
    """It exited unasked, and that is in the history."""


class Boot:
    def __init__(
        self,
        start: Callable[[], Process],
        log: Path,
        tapped: bool,
        clean: Callable[[str], str] = str,
    ) -> None:
        """Each line of the log is read through `clean`."""
        self._clean = clean
        self.log, self.tapped = log, tapped
        self.timed_lines: list[tuple[float, str]] = []
        """Each line with the age at which it was first seen. MariaDB stamps only whole seconds."""
        self._state, self._accounted_for, self._position = BootState.SERVING, False, 0
        self.kill_is_armed = False
        """The scenario is waiting for a crash point, so a SIGKILL may come at any moment."""
        self.is_joining = False
        """It may give up and exit by itself, and is up until it does."""
        self._started = time.monotonic()
        self.process = start()

    @property
    def state(self) -> BootState:
        return self._state

    @property
    def serving(self) -> bool:
        return self._state == BootState.SERVING

    @property
    def log_accounted_for(self) -> bool:
        """Whether a crash in the log has been reported or excused already."""
        return self._accounted_for

    def expect_exit(self) -> None:
        self._state = BootState.ENDING if self.serving else self._state

    @contextlib.contextmanager
    def awaiting_kill(self) -> Iterator[None]:
        self.kill_is_armed = True
        try:
            yield
        finally:
            self.kill_is_armed = False

    def resume_serving(self) -> None:
        self._state = BootState.SERVING

    def account_for_log(self) -> None:
        self._accounted_for = True

    def dismiss(self) -> None:
        """Neither the exit nor anything in the log is a finding any more."""
        self.expect_exit()
        self.account_for_log()

    def mark_crashed(self) -> None:
        self._state, self._accounted_for = BootState.CRASHED, True

    def age(self) -> float:
        return time.monotonic() - self._started

    def follow(self) -> int:
        """Take in the log's new lines, and return how many it has."""
        with self.log.open("rb") as file:
            file.seek(self._position)
            new = file.read(_MAX_READ_BYTES)
        whole = new[: new.rfind(b"\n") + 1]
        self._position += len(whole)
        age = self.age()
        lines = map(self._clean, whole.decode(errors="replace").splitlines())
        self.timed_lines += ((age, line) for line in lines)
        return len(self.timed_lines)

    def lines(self) -> list[str]:
        self.follow()
        return [line for _, line in self.timed_lines]


def exit_name(status: int) -> str:
    """The name of the signal that ended a process, or else a number."""
    names = {-number: number.name for number in signal.Signals}
    return names.get(status, str(abs(status)))


def describe_exit(status: int) -> str:
    return f"exited with status {status}" if status >= 0 else f"died of {exit_name(status)}"


def rule_out_foreign_kill(name: str, status: int) -> None:
    """Raise an error for a SIGKILL that the scenario did not send. No server sends itself one."""
    if status in KILLED:
        raise PullplugError(
            f"{name} was killed from outside, perhaps for want of memory (see dmesg), so this "
            "run says nothing about the server."
        )
