"""Replaces a dead server's datadir with a copy that cp, tar or rsync has made."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pullplug.engines.contents import DATABASE
from pullplug.engines.sql.file_names import encoded
from pullplug.errors import PullplugError, Unavailable
from pullplug.faults.context import FaultContext
from pullplug.history.events import Invoke
from pullplug.history.file import HistoryReader
from pullplug.nodes.disk import MEGABYTE
from pullplug.results.model import Fault, FaultKind
from pullplug.runtimes import copiers, sparse
from pullplug.text import check_choice


@dataclass(frozen=True)
class TableFile:
    apparent_bytes: int
    allocated_bytes: int
    extents: int | None
    """None on a file system that has none, such as tmpfs."""
    copy_seconds: float | None = None


class TableFiles(dict[str, TableFile]):
    """By each file's name without `.ibd`. The name of a table finds its file too."""

    def __missing__(self, table: str) -> TableFile:
        found = [stem for stem in self if re.fullmatch(encoded(table), stem)]
        if len(found) > 1:
            raise PullplugError(
                f"The file of {table} may be any of {', '.join(found)}. Ask for one of those."
            )
        if not found:
            raise KeyError(table)
        return self[found[0]]


class SavedDatadir:
    """A datadir that has been set aside, holes and all."""

    def __init__(self, context: FaultContext, scratch: Path) -> None:
        node = context.node
        node.watch()
        if node.running:
            raise PullplugError(f"{node.name} is running. Stop it or kill it first.")
        if node.disk.volume and node.disk.volume.simulated:
            raise Unavailable(
                "namespaces", "A copy needs a real volume. `pullplug doctor` says how to get one."
            )
        context.loads.pause([node])
        self._node, self._volume, self._datadir = node, node.disk.volume, node.disk.datadir
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self.tables: dict[str, TableFile] = TableFiles(
            {path.stem: _measure(path) for path in _table_files(self._datadir)}
        )
        """The file of each table in the scenario's database, as the server left it."""
        self.apparent_bytes = sum(node.sandbox.data_files().values())
        """Of the whole datadir."""
        node.sandbox.save_data(self._folder)
        self._history = HistoryReader(node.history.path)
        self._stale = False
        for _ in self._history.events():
            pass

    def copy_back(self, copier: str, room_mb: float | None = None) -> dict[str, TableFile]:
        """Throw away the server and its datadir, and put a copy of the original in its place.

        Tables are copied last, the largest at the very end, and each is timed. A copy that fails
        part-way stays as it is. With `room_mb`, only that much of the volume is free for the copy.
        """
        node = self._node
        self._check(copier)
        ballast = 0 if room_mb is None else self._ballast(room_mb)
        node.watch()
        if node.running:
            node.kill()
        shutil.rmtree(self._datadir)
        self._datadir.mkdir()
        node.disk.leave_free(None)
        node.sandbox.set_ballast(ballast)
        node.disk.files_replaced(durable=False)
        tables = sorted(_table_files(self._folder), key=lambda path: path.stat().st_size)
        rest = [path for path in self._folder.glob(f"{DATABASE}/*") if path not in tables]
        rest += [path for path in self._folder.iterdir() if path.name != DATABASE]
        at, steps, copied = node.history.now(), [self._copy(copier, rest)], TableFiles()
        for table in tables:
            done, target = self._copy(copier, [table]), self._datadir / DATABASE / table.name
            steps.append(done)
            if target.exists():
                copied[table.stem] = _measure(target, round(done.seconds, 3))
        node.sandbox.set_ballast(0)
        error = next((step.error for step in steps if step.error), "")
        sizes = "; ".join(
            f"{name} is {file.apparent_bytes:,} bytes of {self.tables[name].apparent_bytes:,}, "
            f"with {file.allocated_bytes:,} allocated"
            for name, file in copied.items()
        )
        evidence = f"`{copier}` {f'failed with {error}' if error else 'succeeded'}. {sizes}."
        # Want of space on our volume is the fault. Any other failure is the machine's.
        landed = all(self._volume and step.out_of_room for step in steps if step.error)
        self._node.recorder.fault(Fault(FaultKind.COPY, landed, evidence, node.name, at))
        return copied

    def _check(self, copier: str) -> None:
        check_choice("copier", copier, tuple(copiers.COPIERS))
        if not shutil.which(program := copier.split()[0]):
            raise Unavailable(program, f"Install {program}.")
        self._stale |= any(isinstance(event, Invoke) for event in self._history.events())
        if self._stale:
            raise PullplugError(
                "A load has written since the datadir was set aside, and a copy would seem to "
                "have lost those writes. End the load first."
            )

    def _ballast(self, room_mb: float) -> int:
        if self._volume is None or not 0 < room_mb <= self._volume.megabytes:
            raise PullplugError(
                f"room_mb is {room_mb:g}, and must lie between 0 and the server's volume_mb."
            )
        return int((self._volume.megabytes - room_mb) * MEGABYTE)

    def _copy(self, copier: str, paths: list[Path]) -> copiers.Copied:
        names = [str(path.relative_to(self._folder)) for path in paths]
        node = self._node
        return copiers.copy(copier, self._folder, names, node.sandbox, node.deadlines)


def _table_files(datadir: Path) -> list[Path]:
    return sorted(datadir.glob(f"{DATABASE}/*.ibd"))


def _measure(path: Path, seconds: float | None = None) -> TableFile:
    extents, status = sparse.count_extents(path), path.stat()
    return TableFile(status.st_size, status.st_blocks * 512, extents, seconds)
