"""Removes what dead runs have left in the temp folder and the cache, which can hold real rows."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pullplug.builds.cache import remove_unfinished
from pullplug.errors import PullplugError
from pullplug.runtimes.scratch import IN_MEMORY, holds_a_mount, is_for_containers, stale_folders
from pullplug.runtimes.tap.selftest import short_temp_folder


def remove_stale(
    work_dirs: Iterable[Path], dry_run: bool, say: Callable[[str], object]
) -> Iterator[Path]:
    """Yields each folder that goes. `say` is told why one stays."""
    parents = [Path(tempfile.gettempdir()), short_temp_folder(), IN_MEMORY, *work_dirs]
    for parent in dict.fromkeys(path.resolve() for path in parents):
        for folder in stale_folders(parent):
            if holds_a_mount(folder):
                say(f"Left {folder}, since something is mounted in it.")
                continue
            if not dry_run:
                try:
                    _remove_containers(folder)
                except PullplugError as error:
                    say(f"Left {folder}, since its containers may remain. {error}")
                    continue
                shutil.rmtree(folder)
            yield folder
    yield from remove_unfinished(dry_run)


def remove_quietly(*work_dirs: Path) -> None:
    """Every command begins with this. `pullplug clean` says what it could not remove."""
    with contextlib.suppress(OSError, PullplugError):  # Another command may be doing the same.
        list(remove_stale(work_dirs, False, lambda why: None))


def _remove_containers(folder: Path) -> None:
    if is_for_containers(folder):
        from pullplug.runtimes.docker.owner import remove_leftovers  # The SDK is slow to load.

        remove_leftovers(folder)
