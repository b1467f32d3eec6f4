"""Finds the files that the commands of a scenario name, and says which a bundle leaves out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pullplug.reports.redaction.code import may_hold_password
from pullplug.reports.redaction.commands import (
    CREDENTIALS,
    is_code,
    is_credentials_file,
    named_paths,
)

MAX_FILE_BYTES = 1 << 20
_NOT_FOLLOWED = (
    "Of its programs, only the files that their commands name were kept, with the Python modules "
    "beside those. What else they load was left out."
)


@dataclass
class ProgramFiles:
    kept: set[Path] = field(default_factory=set)
    withheld: set[Path] = field(default_factory=set)
    left_out: list[str] = field(default_factory=list)
    """A sentence for each that is withheld."""


def program_files(commands: Sequence[tuple[Sequence[str], Path]], home: Path) -> ProgramFiles:
    """Each command comes with the folder that it ran in. Only files under `home` are kept."""
    files, named = ProgramFiles(), [path for each in commands for path in named_paths(*each)]
    for path in dict.fromkeys(named):
        if reason := _why_not(path, home):
            shown = path.relative_to(home) if path.is_relative_to(home) else path.name
            files.withheld.add(path)
            files.left_out.append(f"{shown} was left out, since {reason}.")
        else:
            files.kept |= _with_modules(path, home)
    files.left_out += [_NOT_FOLLOWED] if commands else []
    return files


def _why_not(path: Path, home: Path) -> str:
    if not path.is_relative_to(home):
        return "it is outside the project's folder"
    if path.is_dir():
        return "it is a folder"
    if path.stat().st_size > MAX_FILE_BYTES:
        return f"it is over {MAX_FILE_BYTES >> 20} MB"
    if is_credentials_file(path):
        return CREDENTIALS
    if b"\0" in path.read_bytes():
        return "it is not text"
    if not is_code(path):
        return "it is not code, and settings may hold credentials"
    return "it may hold a password" * may_hold_password(
        path.suffix, path.read_text("utf-8", "replace")
    )


def _with_modules(first: Path, home: Path) -> set[Path]:
    found, waiting = set(), {first}
    while waiting:
        found.add(path := waiting.pop())
        if path.suffix == ".py":
            text = path.read_text("utf-8", "replace")
            names = re.findall(r"^\s*(?:from|import)\s+(\w+)", text, re.M)
            modules = {path.with_name(f"{name}.py") for name in names} - found
            waiting |= {each for each in modules if each.is_file() and not _why_not(each, home)}
    return found
