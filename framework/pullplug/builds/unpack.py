"""Unpacks a root file system into a folder, so that none of it reaches outside."""

import os

from pullplug.runtimes.tar import tarfile


def as_root_file_system(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """A filter for tarfile. Absolute links point into the folder, and devices are left out."""
    if member.isdev():
        return None
    if member.issym():
        start = os.path.dirname(os.path.normpath("/" + member.name))
        target = os.path.normpath(os.path.join(start, member.linkname))
        member = member.replace(linkname=os.path.relpath(target, start))
    return tarfile.data_filter(member, folder)
