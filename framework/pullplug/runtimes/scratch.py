"""Temporary folders that can be told from everything else, and from those of a running job.

Each holds a mark, which its maker keeps locked. The kernel unlocks it however a process ends.
"""

import contextlib
import fcntl
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

PREFIX = "pullplug-"
IN_MEMORY = Path("/dev/shm")
_MARK = ".pullplug-scratch"


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Mark a folder that has just been made, and remove it at the end."""
    with contextlib.ExitStack() as undo:
        undo.callback(shutil.rmtree, folder, ignore_errors=True)
        draft = folder / f"{_MARK}.new"
        # Locked before it gets its name, so that it is never seen without an owner.
        fcntl.flock(undo.enter_context(draft.open("x")), fcntl.LOCK_EX)
        draft.rename(folder / _MARK)
        yield folder


def scratch_folder(parent: str | None = None) -> contextlib.AbstractContextManager[Path]:
    return claimed(Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent)))


@contextlib.contextmanager
def empty_folder() -> Iterator[Path]:
    """Make a scratch folder that is really empty: its mark is in the folder above."""
    with scratch_folder() as folder:
        (folder / "files").mkdir()
        yield folder / "files"


def memory_folder(size: int) -> Path | None:
    """Where scratch folders of this many bytes fit in memory, if anywhere."""
    import psutil  # The keeper uses this module too, with the standard library alone.

    if not os.access(IN_MEMORY, os.W_OK):
        return None
    room = min(shutil.disk_usage(IN_MEMORY).free, psutil.virtual_memory().available // 2)
    return IN_MEMORY if size <= room else None


def stale_folders(parent: Path) -> Iterator[Path]:
    """Find this user's scratch folders in `parent` whose process has ended."""
    for folder in sorted(parent.glob(f"{PREFIX}*")):
        try:
            status = folder.lstat()
            if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
                continue
            with (folder / _MARK).open() as mark:
                fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            continue
        yield folder


def is_for_containers(folder: Path) -> bool:
    """Whether a scratch folder has the name by which its containers are labelled."""
    return bool(re.fullmatch(f"{PREFIX}[0-9a-f]{{12}}", folder.name))


def holds_a_mount(folder: Path) -> bool:
    return any(os.path.ismount(inner) for inner, _, _ in os.walk(folder))
