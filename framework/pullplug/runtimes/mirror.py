"""Brings an earlier copy of a folder up to date. Comparing is much quicker than writing."""

import os
import shutil
from pathlib import Path

from pullplug.runtimes.sparse import copy_entry

_CHUNK = 1 << 17


def mirror_tree(source: Path, copy: Path) -> None:
    copy.mkdir(parents=True, exist_ok=True)
    stale = {entry.name: entry for entry in os.scandir(copy)}
    for entry in os.scandir(source):
        old = stale.pop(entry.name, None)
        if old and _is_folder(entry) and _is_folder(old):
            mirror_tree(Path(entry), Path(old))
        elif old and _is_dense_file(entry) and _is_dense_file(old):
            _update_file(entry.path, old.path)
        else:
            if old:
                remove_path(Path(old))
            copy_entry(entry, copy / entry.name)
    for old in stale.values():
        remove_path(Path(old))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False)


def _is_dense_file(entry: os.DirEntry[str]) -> bool:
    """A file with holes is copied afresh, so that it keeps them."""
    status = entry.stat(follow_symlinks=False)
    return entry.is_file(follow_symlinks=False) and status.st_blocks * 512 >= status.st_size


def _update_file(source: str, copy: str) -> None:
    with open(source, "rb", buffering=0) as reader, open(copy, "r+b", buffering=0) as writer:
        position = 0
        while chunk := reader.read(_CHUNK):
            if os.pread(writer.fileno(), len(chunk), position) != chunk:
                written = 0
                while written < len(chunk):
                    written += os.pwrite(writer.fileno(), chunk[written:], position + written)
            position += len(chunk)
        if os.fstat(writer.fileno()).st_size != position:
            writer.truncate(position)


def remove_path(path: Path) -> None:
    """Remove whatever has this name, if anything does. A link is never followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
