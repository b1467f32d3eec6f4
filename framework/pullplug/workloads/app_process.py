"""One process of an application, and the lines that it prints."""

import contextlib
import os
import re
import select
import signal
import termios
import threading
import tty
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

from pullplug.errors import TimedOut
from pullplug.nodes.node import Node
from pullplug.text import shortened
from pullplug.workloads.program_keeper import ProgramKeeper

# Each of the two outputs has a terminal of its own, so that neither can split a line of the other.
_SEPARATE_ERRORS = ["/bin/sh", "-c", 'exec "$@" 2>"$0"']
_PLAIN_OUTPUT = {"TERM": "dumb", "NO_COLOR": "1"}
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_WINDOW = (50, 10_000)
_MAX_LINE_BYTES = 1 << 20
_MAX_LOG_BYTES = 16 << 20
_KEPT_LINES = 200
_GRACE_SECONDS = 2


class AppProcess:
    """It writes to terminals, since most programs hold back what they print to a file or a pipe."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        folder: Path,
        log: Path,
        on_line: Callable[[str], None],
        node: Node,
        reach: Sequence[str],
    ) -> None:
        """`node` is one of the servers that it works on."""
        self._on_line, self._deadlines, self._recorder = on_line, node.deadlines, node.recorder
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._logged_bytes = self._unlogged = 0
        self._failure: Exception | None = None
        self._ending = threading.Event()
        with contextlib.ExitStack() as undo:
            self._log = undo.enter_context(log.open("w", encoding="utf-8"))
            self._unfinished: dict[int, bytes] = {}
            out, errors = self._open_terminal(undo), self._open_terminal(undo)
            self.keeper = ProgramKeeper(reach, node.deadlines)
            undo.callback(self.keeper.close)
            words = [*_SEPARATE_ERRORS, errors, *argv]
            self._process = self.keeper.spawn(words, {**env, **_PLAIN_OUTPUT}, folder, out)
            self._undo = undo.pop_all()
        self._status: int | None = None
        self._reader = threading.Thread(target=self._read, name=log.stem, daemon=True)
        self._reader.start()

    def status(self) -> int | None:
        """The exit status, negative for a signal. Once there is one, every line has been read."""
        if self._status is None and not self._ending.is_set():
            self._status = self._process.status()
            if self._status is not None:
                self._finish_reading()
        if self._failure:
            raise self._failure
        return self._status

    def last_lines(self, count: int) -> list[str]:
        lines = [line for line in self._lines.copy() if line.strip()][-count:]
        return [shortened(self._recorder.without_quoted_values(line), 300) for line in lines]

    def listening_on(self) -> list[tuple[str, int]]:
        """Each IP address and TCP port on which it or a child listens."""
        with contextlib.suppress(psutil.Error):
            return [
                (found.laddr.ip, found.laddr.port)
                for process in self._process.tree()
                for found in process.net_connections("tcp")
                if found.laddr and found.status == psutil.CONN_LISTEN
            ]
        return []

    def stop(self) -> None:
        """Send SIGTERM, and soon after end all that is left."""
        if self.status() is None and not self._ending.is_set():
            self._process.signal(signal.SIGTERM)
            with contextlib.suppress(TimedOut):
                self._deadlines.until(lambda: self.status() is not None, "its end", _GRACE_SECONDS)
        self.close()

    def close(self) -> None:
        self._finish_reading()
        self._undo.close()

    def _open_terminal(self, undo: contextlib.ExitStack) -> str:
        ours, theirs = os.openpty()
        undo.callback(os.close, ours)
        undo.callback(os.close, theirs)
        tty.setraw(theirs)
        termios.tcsetwinsize(theirs, _WINDOW)
        self._unfinished[ours] = b""
        return os.ttyname(theirs)

    def _finish_reading(self) -> None:
        self._ending.set()
        self._reader.join()

    def _read(self) -> None:
        try:
            self._read_until_the_end()
            for rest in filter(None, self._unfinished.values()):
                # A program that was cut short may have printed half of a key.
                self._take(rest, whole=self._status == 0)
            if self._unlogged:
                ending = list(self._lines)[-self._unlogged :]
                self._log.write(f"[{self._unlogged - len(ending):,} lines were left out here]\n")
                self._log.writelines(f"{line}\n" for line in ending)
            self._log.flush()
        except Exception as error:
            self._failure = error

    def _read_until_the_end(self) -> None:
        poller = select.poll()
        for terminal in self._unfinished:
            poller.register(terminal, select.POLLIN)
        # A child that has left the group may print for ever, so what is read at the end is bounded.
        last_rounds = 100
        while last_rounds:
            ending = self._ending.is_set()
            ready = poller.poll(0 if ending else 20)
            if ending:
                last_rounds = last_rounds - 1 if ready else 0
            for terminal, _ in ready:
                *lines, rest = (self._unfinished[terminal] + os.read(terminal, 1 << 16)).split(
                    b"\n"
                )
                self._unfinished[terminal] = rest[-_MAX_LINE_BYTES:]
                for line in lines:
                    self._take(line, whole=True)
            self._log.flush()

    def _take(self, data: bytes, whole: bool) -> None:
        line = _COLOUR.sub("", data.decode(errors="replace")).rstrip("\r")
        self._lines.append(line)
        if self._logged_bytes < _MAX_LOG_BYTES:
            self._logged_bytes += self._log.write(f"{line}\n")
        else:
            self._unlogged += 1
        if whole:
            self._on_line(line)
