"""Collects what goes into one scenario's result: its history, notes, measurements and files."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from pullplug.errors import Inconclusive, os_errors
from pullplug.history.events import Header, Injected
from pullplug.history.file import HISTORY, HistoryWriter
from pullplug.history.quoted_values import QuotedValues
from pullplug.results.files import PRIVATE
from pullplug.results.model import Fault, Measurement


class Recorder:
    def __init__(self, folder: Path, header: Header) -> None:
        with os_errors(f"make {folder}"):
            folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.history = HistoryWriter(folder / HISTORY, header)
        self.notes: tuple[str, ...] = ()
        self.measurements: tuple[Measurement, ...] = ()
        self.fault_count = 0
        self.cluster = ""
        self.has_users_data = False
        self.quoted_values = QuotedValues()
        self.hides_rows = False
        """The servers hold the user's real rows, which the result must not show."""
        self.latest_fault: Fault | None = None
        self._names: Counter[str] = Counter()
        self._taken: set[str] = set()

    def keep_private(self, hides_rows: bool) -> None:
        """Call this before a server starts on the user's data."""
        self.folder.chmod(PRIVATE)
        self.has_users_data = True
        self.hides_rows |= hides_rows

    def without_quoted_values(self, output: str) -> str:
        """What a program printed, less the user's rows that a server's errors gave it."""
        return self.quoted_values.removed_from(output) if self.hides_rows else output

    def fault(self, fault: Fault) -> None:
        """Record a fault. Raises Inconclusive if it did not land."""
        self.fault_count += 1
        self.history.record(Injected(replace(fault, signature=":".join(map(str, fault.causes)))))
        if not fault.landed:
            raise Inconclusive(fault.why_missed())
        self.latest_fault = fault

    def note(self, text: str) -> None:
        self.notes += () if text in self.notes else (text,)

    def measure(self, measurement: Measurement) -> None:
        self.measurements += (measurement,)

    def new_name(self, stem: str) -> str:
        """A name for a table or a file that this scenario has not used yet."""
        self._names[stem] += 1
        name = stem if self._names[stem] == 1 else f"{stem}_{self._names[stem]}"
        return self.new_name(stem) if name in self._taken else name

    def avoid_names(self, names: Iterable[str]) -> None:
        """Never give out these names, which the user's own tables have."""
        self._taken.update(names)
