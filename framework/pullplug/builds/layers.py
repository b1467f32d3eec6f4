"""Lays an image's layers over each other, as a container engine would."""

import os
from pathlib import Path

from pullplug.builds.tarball import open_archive
from pullplug.builds.unpacked import wanted_member
from pullplug.runtimes.mirror import remove_path
from pullplug.runtimes.tar import tarfile

_DELETED, _EMPTIED = ".wh.", ".wh..wh..opq"


def apply_layer(layer: Path, root: Path) -> None:
    # A layer deletes only what lower ones made, wherever in its archive it says so.
    with layer.open("rb") as file, open_archive(file) as archive:
        for member in archive:
            if wanted_member(member, str(root)):
                for path in _displaced(member, root):
                    remove_path(path)
    with layer.open("rb") as file, open_archive(file) as archive:
        archive.extractall(root, filter=_real_file)


def _displaced(member: tarfile.TarInfo, root: Path) -> list[Path]:
    path = root / os.path.normpath(f"/{member.name}").lstrip("/")
    if path.name == _EMPTIED:
        return list(path.parent.iterdir()) if path.parent.is_dir() else []
    if path.name.startswith(_DELETED):
        name = path.name.removeprefix(_DELETED)
        if name in ("", ".", ".."):
            raise tarfile.TarError(f"{member.name} deletes no file")
        return [path.with_name(name)]
    stays = path == root or (member.isdir() and path.is_dir() and not path.is_symlink())
    return [] if stays else [path]


def _real_file(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    deletes = os.path.basename(member.name).startswith(_DELETED)
    return None if deletes else wanted_member(member, folder)
