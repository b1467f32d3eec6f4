"""history.jsonl: a header, then one event a line, each written as it happens."""

import contextlib
import ctypes
import errno
import os
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from pullplug.errors import PullplugError, os_errors
from pullplug.history.events import FORMAT, Complete, Event, Header, Invoke, ListStep, Outcome
from pullplug.results.files import decode_versioned

HISTORY = "history.jsonl"
_BATCH_BYTES = 1 << 20

# Unlike os.write, this keeps the interpreter's lock. An append takes microseconds, and handing the
# lock over for each one would cost 32 clients about a sixth of their commits.
_append = ctypes.PyDLL(None, use_errno=True).write
_append.argtypes = (ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t)
_append.restype = ctypes.c_ssize_t


class HistoryWriter:
    """Unbuffered, so that what was recorded survives the death of pytest. Safe across threads."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o644)
        self._encode = msgspec.json.Encoder().encode
        self._numbering = threading.Lock()
        self._next_op = 0
        self.origin = time.monotonic()
        """The time on the machine's monotonic clock from which moments are counted."""
        self.record(header)

    def now(self) -> float:
        return round(time.monotonic() - self.origin, 6)

    def invoke(
        self,
        client: int,
        table: str,
        action: str,
        key: int,
        digest: int | None,
        deltas: dict[int, int] | None = None,
        node: str = "",
        steps: list[ListStep] | None = None,
    ) -> int:
        """Record an operation before it is sent, and return its number."""
        with self._numbering:
            op = self._next_op
            now = self.now()
            self.record(Invoke(op, now, client, table, action, key, digest, deltas, node, steps))
            self._next_op += 1
        return op

    def complete(
        self, op: int, outcome: Outcome, code: str = "", reads: list[list[int]] | None = None
    ) -> None:
        self.record(Complete(op, self.now(), outcome, code, reads or None))

    def length(self) -> int:
        """A number that grows with every event."""
        return os.fstat(self._descriptor).st_size

    def continue_with(self, events: Iterable[Event], moment: float) -> None:
        """Begin with the events of another history, and go on from this moment of it."""
        for event in events:
            self.record(event)
            self._next_op += isinstance(event, Invoke)
        self.origin = time.monotonic() - moment

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        os.close(descriptor)

    def record(self, event: Event | Header) -> None:
        line = self._encode(event) + b"\n"
        if (written := _append(self._descriptor, line, len(line))) != len(line):
            problem = os.strerror(ctypes.get_errno() if written < 0 else errno.ENOSPC)
            raise PullplugError(
                f"Cannot write {self.path}: {problem}. Free space, or choose another --reports-dir."
            )


class HistoryReader:
    """Reads a history, and can follow one that is still being written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
        with os_errors(f"read {path}"), path.open("rb") as file:
            first = file.readline(_BATCH_BYTES)
        self.header = decode_versioned(first, Header, FORMAT, path)
        self._position = len(first)

    @contextlib.contextmanager
    def naming_damage(self) -> Iterator[None]:
        """Turn a checker's error on a history that no run could have written into a clear one."""
        try:
            yield
        except (LookupError, OverflowError, ValueError) as error:
            raise PullplugError(f"{self.path} is damaged: {error}") from error

    def events(self) -> Iterator[Event]:
        """Those written since the last call. An unfinished last line is left for the next."""
        with self.path.open("rb") as file:
            file.seek(self._position)
            while batch := file.read(_BATCH_BYTES) + file.readline():
                whole = batch[: batch.rfind(b"\n") + 1]
                try:
                    events = self._decoder.decode_lines(whole)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                    raise PullplugError(
                        f"{self.path} is damaged after byte {self._position}: {error}."
                    ) from error
                self._position += len(whole)
                yield from events
                if len(whole) < len(batch):
                    return
