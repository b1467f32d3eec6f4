"""Copies a result's files for a bundle, without passwords and without anybody's name."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from pullplug.history.file import HISTORY
from pullplug.reports.configs import CONFIGS
from pullplug.reports.logs import read_ends
from pullplug.reports.origin import ORIGIN, SOURCE
from pullplug.reports.redaction.commands import CREDENTIALS, is_credentials_file
from pullplug.reports.redaction.files import (
    OPTION_FILES,
    is_operation,
    read_text,
    redact_event,
    redact_text,
    write_text,
)
from pullplug.reports.redaction.names import Names
from pullplug.reports.redaction.redactor import OWN_WORDS, Redactor, map_text
from pullplug.results.model import Result

T = TypeVar("T")

_MOST_TEXT_BYTES = 32 << 20
_TEXT_SUFFIXES = {".log", ".txt", ".cnf", ".conf", ".sql", ".js", ".json", ".toml", ".yaml", ".csv"}
_COMMENTS = re.compile(r'""".*?"""|(?:#|-- )[^\n]*', re.S)


class Staging:
    def __init__(self, names: Names) -> None:
        self.cut: list[str] = []
        self.warnings: list[str] = []
        self._names = names
        self._redactor = Redactor()

    def text(self, text: str) -> str:
        return self._names.text(self._redactor.text(text))

    def value(self, value: T) -> T:
        cleaned = self._without_names(self._redactor.record(msgspec.to_builtins(value)))
        return msgspec.convert(cleaned, type(value))

    def result(self, result: Result) -> Result:
        options = self._redactor.arguments(result.options)
        return self.value(self._redactor.result(replace(result, options=options)))

    def copy(self, folder: Path, target: Path) -> None:
        target.mkdir(parents=True)
        for path in _files(folder):
            name = path.relative_to(folder)
            copy = target / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if name.parts[0] == SOURCE and is_credentials_file(path):
                self.cut.append(f"{name} was left out, since {CREDENTIALS}.")
            elif name.parts[0] == SOURCE:
                self._source(path, copy, name)
            elif path.name == HISTORY:
                with path.open("rb") as lines, copy.open("wb") as file:
                    file.writelines(map(self._event, lines))
            elif path.suffix in _TEXT_SUFFIXES or name.parts[0] == CONFIGS:
                text, was_cut = read_ends(path, _MOST_TEXT_BYTES)
                write_text(copy, self._names.text(redact_text(path.name, text, self._redactor)))
                if was_cut:
                    self.cut.append(shortened(str(name)))
            else:
                self.cut.append(f"{name} was left out, since it is not text.")

    def _source(self, path: Path, copy: Path, name: Path) -> None:
        """Copy a source file. A name in code may be any word, so it goes only from comments."""
        text = redact_text(path.name, read_text(path), self._redactor)
        text = _COMMENTS.sub(lambda found: self._names.text(found[0]), self._names.paths(text))
        write_text(copy, text)
        shutil.copymode(path, copy)
        if self._names.text(f"{name} {text}") != f"{name} {text}":
            self.warnings.append(f"{name} still has the user's or the host's name in its code.")

    def _event(self, line: bytes) -> bytes:
        if is_operation(line):
            return line
        line = redact_event(line, self._redactor)
        try:
            return msgspec.json.encode(self._without_names(json.loads(line))) + b"\n"
        except (ValueError, RecursionError):
            return self._names.text(line.decode(errors="replace")).encode()

    def _without_names(self, data: Any) -> Any:
        return map_text(data, self._names.text, OWN_WORDS)


def shortened(name: str) -> str:
    return f"The middle of {name} was cut to fit."


def _files(folder: Path) -> Iterator[Path]:
    """List what a bundle takes: not the datadirs, nor the file that holds the names.

    Source and options come first, so that their secrets are known when the logs are read.
    """
    found = [*(folder / SOURCE).rglob("*"), *(folder / CONFIGS).rglob("*"), *folder.iterdir()]
    for path in sorted(
        found, key=lambda p: (p.parent == folder and p.suffix not in OPTION_FILES, p)
    ):
        if path.is_file() and not path.is_symlink() and path != folder / ORIGIN:
            yield path
