"""Crash states, built from the files that a program began with and its stored calls."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field

from pullplug.crashmodel import calls
from pullplug.crashmodel.file_history import FileHistory
from pullplug.crashmodel.models import MODELS, FsModel
from pullplug.crashmodel.outcomes import Outcome
from pullplug.crashmodel.versions import BlockStore, FileVersion, Tree

_EMPTY = FileVersion()


@dataclass(eq=False)
class _Node:
    kind: calls.FileKind
    data: FileHistory
    target: str = ""
    entries: dict[str, "_Node"] = field(default_factory=dict)


class Image:
    """The files as programs see them, and a model of the disk under them."""

    def __init__(self, base: Tree, model: FsModel, store: BlockStore) -> None:
        self.disk = MODELS[model](lambda file, blocks: self._nodes[file].data.read(blocks))
        self._store = store
        self._root = self._new("folder")
        self._nodes: dict[int, _Node] = {}
        for path, content in sorted(base.items()):
            if isinstance(content, FileVersion):
                node = self._new("file", start=content)
            else:
                node = self._new("folder" if content is None else "symlink", content or "")
            folder, name = posixpath.split(path)
            parent = self._find(folder)
            assert parent, "a tree lists its folders"
            parent.entries[name] = node

    def apply(self, call: calls.FileCall) -> None:
        if isinstance(call, calls.Found) and call.file in self._nodes:
            return  # An earlier boot has used it, so it may not be durable.
        self.disk.apply(call)
        if isinstance(call, calls.Found):
            # What the base lacks is a scratch file, which no crash state will need.
            unseen = self._new(call.kind, start=FileVersion(call.size))
            self._nodes[call.file] = self._find(call.path) or unseen
        elif isinstance(call, calls.NameCall):
            self._change_names(call)
        else:
            _change_data(self._nodes[call.file].data, call)

    def number_of(self, path: str) -> int | None:
        """None if no call has been about that file."""
        found = self._find(path)
        return next((number for number, node in self._nodes.items() if node is found), None)

    def tree(self, outcome: Outcome | None = None) -> Tree:
        """What a kill would leave now, or a power cut with this outcome of `disk`."""
        outcome = outcome or Outcome({}, {})
        contents = {self._nodes[file]: each for file, each in outcome.files.items()}
        tree: Tree = {}
        for path, node in self._walk(outcome):
            if node.kind == "file":
                tree[path] = node.data.version(contents.get(node))
            else:
                tree[path] = node.target if node.kind == "symlink" else None
        return tree

    def undone_names(self, outcome: Outcome) -> list[str]:
        """The paths that lead to another file after a cut with this outcome, or to none."""
        return [
            posixpath.join(self.disk.files[folder].path, name)
            for (folder, name), file in outcome.names.items()
            if self._nodes[folder].entries.get(name)
            is not (None if file is None else self._nodes[file])
        ]

    def _walk(self, outcome: Outcome) -> Iterator[tuple[str, _Node]]:
        changed: dict[_Node, dict[str, _Node | None]] = {}
        for (number, name), file in outcome.names.items():
            entry = None if file is None else self._nodes[file]
            changed.setdefault(self._nodes[number], {})[name] = entry
        folders = [("", self._root)]
        for path, folder in folders:
            for name, node in {**folder.entries, **changed.get(folder, {})}.items():
                if node:
                    yield path + name, node
                    if node.kind == "folder":
                        folders.append((f"{path}{name}/", node))

    def _change_names(self, call: calls.NameCall) -> None:
        entries, name = self._nodes[call.folder].entries, posixpath.basename(call.path)
        if isinstance(call, calls.Create):
            self._nodes[call.file] = self._new(call.kind, call.target)
        if isinstance(call, calls.Create | calls.Link):
            entries[name] = self._nodes[call.file]
            return
        node = entries.pop(name, self._nodes[call.file])
        if isinstance(call, calls.Rename):
            self._nodes[call.new_folder].entries[posixpath.basename(call.new_path)] = node
            if call.flags & calls.RENAME_EXCHANGE and call.replaced is not None:
                entries[name] = self._nodes[call.replaced]

    def _new(self, kind: calls.FileKind, target: str = "", start: FileVersion = _EMPTY) -> _Node:
        return _Node(kind, FileHistory(self._store, start), target)

    def _find(self, path: str) -> _Node | None:
        node: _Node | None = self._root
        for name in filter(None, path.split("/")):
            node = node and node.entries.get(name)
        return node


def _change_data(data: FileHistory, call: calls.FileCall) -> None:
    if isinstance(call, calls.Write):
        data.write(call.offset, call.data)
    elif isinstance(call, calls.Truncate):
        data.resize(call.size)
    elif isinstance(call, calls.Allocate):
        end = call.offset + call.length
        if call.mode != "reserve" and call.offset < data.size:
            data.write(call.offset, bytes(min(end, data.size) - call.offset))
        if not call.keep_size:
            data.resize(max(data.size, end))
