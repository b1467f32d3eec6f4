"""Keeps a node's datadir as it was before a recovery, in case that recovery fails a check."""

import shutil
from pathlib import Path

from msgspec import Struct

from pullplug.engines.diagnosis import diagnoses
from pullplug.engines.setup import Setup
from pullplug.nodes.node import Node
from pullplug.results.files import write_json
from pullplug.results.model import Dbms
from pullplug.runtimes import sparse

FORMAT = 1
MANIFEST = "datadir.json"


class KeptDatadir(Struct, frozen=True):
    """What `pullplug inspect` needs to start a server on the `data` folder beside this file."""

    format: int
    dbms: Dbms
    setup: Setup


class KeptDatadirs:
    def __init__(self, scratch: Path, max_bytes: int) -> None:
        self._folder = scratch / "snapshots"
        self._max_bytes = max_bytes
        self._too_large: set[str] = set()

    def take(self, node: Node) -> None:
        """Copy a dead node's datadir, in place of its last copy."""
        copy = self._folder / node.name
        self._too_large.discard(node.name)
        if not node.sandbox.save_data(copy, self._max_bytes):
            shutil.rmtree(copy, ignore_errors=True)
            self._too_large.add(node.name)

    def diagnose(self, node: Node) -> None:
        """Record any known bug that shows in the files that the node last recovered from."""
        datadir = self._folder / node.name
        for event in diagnoses(node.name, node.engine.identity, datadir, node.boot.lines()):
            node.history.record(event)

    def keep(self, node: Node, dbms: Dbms) -> None:
        """Move a node's copy into the result's folder, and say so in the report."""
        copy, kept = self._folder / node.name, node.recorder.folder / f"{node.name}-datadir"
        if node.name in self._too_large:
            return node.recorder.note(
                f"The datadir of {node.name} was not kept, being over {self._max_bytes >> 20} MB. "
                "Raise --keep-mb to keep it."
            )
        if not copy.exists():
            return None
        kept.mkdir()
        try:
            copy.rename(kept / "data")
        except OSError:
            sparse.copy_tree(copy, kept / "data")
        write_json(kept / MANIFEST, KeptDatadir(FORMAT, dbms, node.setup))
        node.recorder.note(
            f"The datadir before recovery is in {kept.name}; `pullplug inspect` opens a copy."
        )
