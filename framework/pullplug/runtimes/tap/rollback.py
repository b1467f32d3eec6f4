"""Changes the real files into what a model says that a power cut left."""

import contextlib
import os
import shutil
import tempfile
from dataclasses import dataclass, field

from pullplug.crashmodel.files import BLOCK
from pullplug.crashmodel.journal import Name
from pullplug.crashmodel.outcomes import Contents, Outcome
from pullplug.runtimes.sparse import copy_contents
from pullplug.runtimes.tap.open_files import OpenFile, OpenFiles


@dataclass
class Cut:
    """What a power cut changed, by paths relative to the watched folder."""

    data: dict[str, int] = field(default_factory=dict)
    """The bytes that each file lost."""
    removed: list[str] = field(default_factory=list)
    """Names that are gone, since their creation or a rename to them was undone."""
    restored: list[str] = field(default_factory=list)
    """Names that are back, or that lead to an earlier file again."""
    unwatched_logs: list[str] = field(default_factory=list)
    """Files outside that folder that were only appended to, and were left as they are."""


class Rollback:
    """The server must be dead."""

    def __init__(self, root: str, files: OpenFiles) -> None:
        self._root, self._files = root, files
        self._undone = Cut()
        self._places: dict[OpenFile, str] = {}
        """Where the files that were moved or brought back are now."""

    def apply(self, outcome: Outcome) -> Cut:
        wanted = set(outcome.names.values())
        lost = {}
        for number, contents in outcome.files.items():
            file = self._files.by_number[number]
            if number in wanted or not file.removed:
                lost[file] = self._restore_contents(file, contents)
        if names := self._names_that_differ(outcome):
            self._restore_names(names)
        for file, size in lost.items():
            path = self._places.get(file) or os.readlink(file.link())
            if size and os.path.isfile(path):
                self._undone.data[os.path.relpath(path, self._root)] = size
        return self._undone

    def _restore_contents(self, file: OpenFile, contents: Contents) -> int:
        """Returns how many bytes differ."""
        if file.descriptor is None:
            file.descriptor = self._files.spare_file()
        descriptor = file.descriptor
        lost = abs(os.fstat(descriptor).st_size - contents.size)
        if lost:
            os.ftruncate(descriptor, contents.size)
        for block, image in contents.blocks.items():
            image = image[: max(0, contents.size - block * BLOCK)]
            if os.pread(descriptor, len(image), block * BLOCK) != image:
                os.pwrite(descriptor, image, block * BLOCK)
                lost += len(image)
        return lost

    def _names_that_differ(self, outcome: Outcome) -> dict[Name, OpenFile | None]:
        names: dict[Name, OpenFile | None] = {}
        for (number, name), wanted in outcome.names.items():
            folder, present = self._files.by_number[number], None
            file = None if wanted is None else self._files.by_number[wanted]
            with contextlib.suppress(FileNotFoundError):
                present = None if folder.removed else os.lstat(name, dir_fd=folder.opened())
            if file and not (present and self._files.find(present) is file):
                names[number, name] = file
            elif present and not file:
                names[number, name] = None
                self._undone.removed.append(self._path(folder, name))
        return names

    def _restore_names(self, names: dict[Name, OpenFile | None]) -> None:
        """Move all that is in the way into a staging folder, and then fill each name.

        Folders are addressed by descriptor, so the order in which they move does not matter.
        """
        staging = tempfile.mkdtemp(dir=self._root)
        folders = {number: self._files.by_number[number] for number, _ in names}
        for file in {*folders.values(), *names.values()}:
            if file and file.kind == "folder" and file.removed:
                os.mkdir(path := f"{staging}/folder{file.number}", file.mode)
                file.descriptor, file.removed = os.open(path, os.O_PATH), False
        for index, (number, name) in enumerate(names):
            with contextlib.suppress(FileNotFoundError):
                os.rename(name, f"{staging}/{index}", src_dir_fd=folders[number].opened())
        wanted = [(folders[number], name, file) for (number, name), file in names.items() if file]
        for folder, name, file in wanted:
            if not file.removed:
                _put_back(file, folder, name)
        # What is left goes first, to make room for the removed files that come back.
        shutil.rmtree(staging)
        copied: dict[OpenFile, str] = {}
        for folder, name, file in wanted:
            if os.fstat(folder.opened()).st_nlink:
                path = os.path.join(os.readlink(folder.link()), name)
                if file in copied:
                    os.link(copied[file], path, follow_symlinks=False)
                elif file.removed:
                    _make_again(file, copied.setdefault(file, path))
                self._places[file] = path
                self._undone.restored.append(self._path(folder, name))

    def _path(self, folder: OpenFile, name: str) -> str:
        return os.path.relpath(os.path.join(os.readlink(folder.link()), name), self._root)


def _put_back(file: OpenFile, folder: OpenFile, name: str) -> None:
    """Give a name to something that still has one."""
    if not os.fstat(file.opened()).st_nlink:
        return  # The scenario has deleted it.
    if file.kind == "folder":
        os.rename(os.readlink(file.link()), name, dst_dir_fd=folder.opened())
    elif file.kind == "symlink":
        os.symlink(file.target, name, dir_fd=folder.opened())
    else:
        os.link(file.link(), name, dst_dir_fd=folder.opened(), follow_symlinks=True)


def _make_again(file: OpenFile, path: str) -> None:
    if file.kind == "symlink":
        os.symlink(file.target, path)
        return
    with open(path, "xb") as copy:
        if file.descriptor is not None:
            copy_contents(file.descriptor, copy.fileno())
    os.chmod(path, file.mode)
