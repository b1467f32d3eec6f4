"""Deletes old runs from the reports folder."""

import re
import shutil
import time
from pathlib import Path

from pullplug.results.files import RESULTS

KEEP_MARK = "keep"
_RUN_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
_GRACE_SECONDS = 3600


def prune(current: Path, keep: int) -> None:
    """Keep the newest `keep` runs beside `current`, and any that is marked or may still be running.

    A folder that pullplug did not name is never touched.
    """
    runs = sorted(
        folder
        for folder in current.parent.iterdir()
        if _RUN_NAME.fullmatch(folder.name) and not folder.is_symlink()
        if (folder / RESULTS).is_file() and not (folder / KEEP_MARK).exists()
    )
    for folder in runs[:-keep] if keep else ():
        if folder != current and not _under_way(folder):
            shutil.rmtree(folder, ignore_errors=True)


def _under_way(folder: Path) -> bool:
    try:
        recent = time.time() - (folder / RESULTS).stat().st_mtime < _GRACE_SECONDS
        with (folder / RESULTS).open("rb") as file:
            return recent and b'"finished": true' not in file.read(1000)
    except OSError:
        return True
