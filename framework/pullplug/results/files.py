"""A run's folder, and results.json inside it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from pullplug.decoding import decode
from pullplug.errors import PullplugError, os_errors
from pullplug.results.run import FORMAT, Run

T = TypeVar("T")

RESULTS = "results.json"
PAGE = "index.html"
JUNIT = "junit.xml"
METRICS = "metrics.prom"
JOB_SUMMARY = "summary.md"
PRIVATE = 0o700
"""The mode of a folder that has to do with the user's data."""


class _Versioned(msgspec.Struct):
    format: int


def open_run_folder(folder: Path, datadirs: Iterable[Path]) -> None:
    """Make a run's folder, and point `latest` at it. `datadirs` are the user's."""
    for datadir in datadirs:
        if folder.resolve().is_relative_to(datadir.resolve()):
            raise PullplugError(
                f"The reports would go into {datadir}, which pullplug only reads. Choose a "
                "--reports-dir outside it."
            )
    latest = folder.with_name("latest")
    with os_errors(f"write reports in {folder.parent}", "Choose another --reports-dir."):
        folder.mkdir(parents=True, exist_ok=True)
        link = folder.with_name(f".latest-{folder.name}")
        link.symlink_to(folder.name, target_is_directory=True)
        # A CI cache or a copy may have turned the link into a real folder.
        if latest.is_dir() and not latest.is_symlink():
            latest.rename(folder.with_name(f"before-{folder.name}"))
        link.replace(latest)


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file, so that a reader or a crash finds the old one or the new one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with os_errors(f"write {path}"):
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")


def decode_versioned(content: bytes, shape: type[T], newest: int, name: object) -> T:
    """Decode JSON that has a `format` key. `name` is the file, for errors."""
    try:
        text = decode(content, "strict")
        found = msgspec.json.decode(text, type=_Versioned).format
        if found > newest:
            raise PullplugError(
                f"{name} has format {found}, and this pullplug reads up to {newest}. Upgrade it."
            )
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise PullplugError(f"{name} is damaged, or is not pullplug's: {error}.") from error


def read_versioned(path: Path, shape: type[T], newest: int) -> T:
    with os_errors(f"read {path}"):
        return decode_versioned(path.read_bytes(), shape, newest, path)


def read_run(path: Path) -> Run:
    """Read a run from its folder or its results.json."""
    file = path / RESULTS if path.is_dir() else path
    run = read_versioned(file, Run, FORMAT)
    for result in run.results:
        if result.folder and not re.fullmatch(r"[A-Za-z0-9][\w.-]*", result.folder):
            raise PullplugError(f"{file} is damaged: {result.folder!r} is not a folder's name.")
    return run


def folder_of(path: Path) -> Path:
    """Find a run's folder, given that or its results.json."""
    return path if path.is_dir() else path.parent


def inside(folder: Path, name: str) -> Path:
    """Join an untrusted name to `folder`, and refuse one that would lead out of it."""
    parts = name.split("/")
    if any(part in ("", ".", "..") for part in parts) or re.search(r"[\\\x00]|^\w:", name):
        raise PullplugError(f"The file name {name!r} would lead out of its folder.")
    return folder.joinpath(*parts)


def make_folder(folder: Path) -> None:
    with os_errors(f"make the folder {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
