"""Copies of folders that keep their holes."""

import errno
import os
import shutil
from pathlib import Path

_CHUNK = 1 << 20


def allocated_bytes(folder: Path) -> int:
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*"))


def copy_tree(source: Path, destination: Path) -> None:
    """Copy folders, regular files and links. Raises the first error, unlike shutil.copytree."""
    destination.mkdir(parents=True, exist_ok=True)
    for entry in os.scandir(source):
        target = destination / entry.name
        if entry.is_symlink():
            target.symlink_to(os.readlink(entry))
        elif entry.is_dir():
            copy_tree(Path(entry), target)
        elif entry.is_file():
            _copy_file(Path(entry), target)


def _copy_file(source: Path, target: Path) -> None:
    with source.open("rb", buffering=0) as reader, target.open("wb", buffering=0) as writer:
        size = os.fstat(reader.fileno()).st_size
        position = 0
        while position < size:
            try:
                position = reader.seek(position, os.SEEK_DATA)
            except OSError as error:
                if error.errno != errno.ENXIO:
                    raise
                break
            end = reader.seek(position, os.SEEK_HOLE)
            while position < end:
                chunk = os.pread(reader.fileno(), min(_CHUNK, end - position), position)
                position += os.pwrite(writer.fileno(), chunk, position) if chunk else size
        writer.truncate(size)
    shutil.copymode(source, target)
