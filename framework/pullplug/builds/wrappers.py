"""Runs the programs of an unpacked root file system with that tree's own loader and libraries."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from pullplug.errors import PullplugError

_LIBRARY_FOLDERS = (
    "lib/*-linux-gnu",
    "usr/lib/*-linux-gnu",
    "usr/lib64",
    "lib64",
    "usr/lib",
    "lib",
)

_WRAPPER = """\
#!/bin/sh
tree=$(cd "$(dirname "$0")/.." && pwd)
exec {command} "$@"
"""


def write_wrappers(tree: Path) -> None:
    """Give each program in the tree's usr/bin and usr/sbin a relocatable wrapper in bin/."""
    wrap_programs(tree, tree, [*tree.glob("usr/bin/*"), *tree.glob("usr/sbin/*")], [])


def wrap_programs(tree: Path, root: Path, programs: Iterable[Path], libraries: list[Path]) -> None:
    """Write wrappers into the tree's bin/ for programs of the file system at `root`, inside it."""
    usual = [folder for pattern in _LIBRARY_FOLDERS for folder in sorted(root.glob(pattern))]
    folders = [*libraries, *usual]
    loaders = [
        found
        for folder in usual
        for found in (*folder.glob("ld-linux*.so*"), *folder.glob("ld-musl*.so*"))
        if found.is_file()
    ]
    if not loaders:
        raise PullplugError(f"The files unpacked in {root} hold no dynamic loader.")

    def quoted(path: Path) -> str:
        return '"$tree"/' + shlex.quote(str(path.relative_to(tree)))

    search = f"--library-path {':'.join(map(quoted, folders))}"
    for folder in ("bin", "loaders"):
        (tree / folder).mkdir(exist_ok=True)
    for program in programs:
        if not program.is_file():
            continue
        with program.open("rb") as file:
            binary = file.read(4) == b"\x7fELF"
        wrapper = tree / "bin" / program.name
        wrapper.unlink(missing_ok=True)
        if binary:
            # A process is named after the file it executes, and scripts look for theirs by name.
            loader = tree / "loaders" / program.name
            loader.unlink(missing_ok=True)
            loader.symlink_to(".." / loaders[0].relative_to(tree))
            # The upgrade program looks for the client beside itself, and must find its wrapper.
            renamed = program.name.endswith("upgrade") and b"--argv0" in loaders[0].read_bytes()
            name = ' --argv0 "$0"' if renamed else ""
            command = f"{quoted(loader)} {search}{name} {quoted(program)}"
            wrapper.write_text(_WRAPPER.format(command=command))
            wrapper.chmod(0o755)
        else:
            # A script looks for programs beside itself, and must find the wrappers there.
            wrapper.symlink_to(".." / program.relative_to(tree))
