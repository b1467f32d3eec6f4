"""Workers that share no file system with the controller send their files through xdist."""

import contextlib
import os
import shutil
import warnings
import zlib
from pathlib import Path
from typing import Any

import msgspec
import pytest

from pullplug.errors import PullplugError
from pullplug.plugin.provenance import provenance
from pullplug.reports.configs import ConfigCopy
from pullplug.results.files import inside
from pullplug.runtimes.scratch import empty_folder

_CHUNK = 1 << 20
_BLOCK = 4096


def refuse_local_paths(config: pytest.Config) -> None:
    """xdist hands a remote worker only the paths that it copies there, and crashes on others."""
    remote = any("chdir=" in spec or "popen" not in spec for spec in config.option.tx)
    if not remote or config.getoption("rsyncdir", None):
        return
    for argument in map(str, config.invocation_params.args):
        if os.path.exists(argument.partition("::")[0]) and not os.path.isabs(argument):
            raise pytest.UsageError(
                f"xdist cannot pass the path {argument} to a remote worker. For scenarios, write "
                f"-o testpaths={argument}; for an option's value, write --OPTION={argument}."
            )


def brief_worker(node: Any, folder: Path) -> dict[str, Any]:
    """In the controller: what a worker cannot read for itself, and a channel for its files."""
    channel = node.gateway.newchannel()
    # One thread delivers this and the worker's reports in order, so files land before their result.
    channel.setcallback(lambda message: _receive(folder, *message))
    origin = provenance(node.config)
    return {
        "channel": channel,
        "folder": str(folder),
        "project": msgspec.to_builtins(origin.project),
        "configs": msgspec.to_builtins(origin.configs),
        "options": origin.given,
    }


def work_apart(config: pytest.Config, told: dict[str, Any]) -> Path:
    """In the worker: returns a run folder of its own, which goes when the worker does."""
    undo = contextlib.ExitStack()
    config.add_cleanup(undo.close)
    home = undo.enter_context(empty_folder())
    if copies := msgspec.convert(told["configs"], list[ConfigCopy]):
        for copy in copies:
            copy.write(home, copy.text)
        config.option.dbms_config = [copy.value(str(home)) for copy in copies]
    return home / str(told["name"])


def send_folder(channel: Any, run_folder: Path, name: str) -> None:
    """Move a result's folder to the controller."""
    for path in sorted((run_folder / name).rglob("*")):
        if path.is_symlink():
            continue
        if path.is_dir():
            channel.send((path.relative_to(run_folder).as_posix(), None, 0, b""))
        elif path.is_file():
            send_file(channel, run_folder, path)
    shutil.rmtree(run_folder / name)


def send_file(channel: Any, run_folder: Path, path: Path) -> None:
    name, size = path.relative_to(run_folder).as_posix(), path.stat().st_size
    with path.open("rb") as file:
        for offset in range(0, size or 1, _CHUNK):
            channel.send((name, size, offset, zlib.compress(file.read(_CHUNK), 1)))


def _receive(folder: Path, name: str, size: int | None, offset: int, packed: bytes) -> None:
    """Blocks of zeros become holes. A `size` of None means a folder."""
    try:
        path = inside(folder, name)
        (path if size is None else path.parent).mkdir(parents=True, exist_ok=True)
        if size is None:
            return
        chunk = zlib.decompress(packed)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
            for start in range(0, len(chunk), _BLOCK):
                if (block := chunk[start : start + _BLOCK]) != bytes(len(block)):
                    file.seek(offset + start)
                    file.write(block)
            file.truncate(size)
    except (OSError, PullplugError) as error:
        # Raising here would close the channel, and lose every later file too.
        warnings.warn(f"pullplug could not store a worker's {name}: {error}", stacklevel=1)
