"""Copies a result's files for a bundle, without passwords and without anybody's name."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pullplug.history.file import HISTORY
from pullplug.reports.configs import CONFIGS
from pullplug.reports.logs import read_ends
from pullplug.reports.origin import ORIGIN, SOURCE
from pullplug.reports.privacy import Names, Passwords, map_text

T = TypeVar("T")

_MOST_TEXT_BYTES = 32 << 20
_TEXT_SUFFIXES = {".log", ".txt", ".cnf", ".conf", ".sql", ".js", ".json", ".toml", ".yaml", ".csv"}
_OPERATIONS = (b'{"event":"invoke"', b'{"event":"complete"')
# These hold pullplug's own words, which mean something to the checks.
_VOCABULARY = {"event", "outcome", "verdict", "kind", "family", "table", "name", "node", "folder"}
_REMARKS = re.compile(r'""".*?"""|(?:#|-- )[^\n]*', re.S)


class Staging:
    def __init__(self, names: Names) -> None:
        self.cut: list[str] = []
        self.warnings: list[str] = []
        self._names = names
        self._passwords = Passwords()

    def text(self, text: str) -> str:
        return self._names.text(self._passwords.text(text))

    def value(self, value: T) -> T:
        cleaned = self._data(msgspec.to_builtins(value))
        return msgspec.convert(cleaned, type(value))

    def copy(self, folder: Path, target: Path) -> None:
        target.mkdir(parents=True)
        for path in _files(folder):
            name = path.relative_to(folder)
            copy = target / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if name.parts[0] == SOURCE:
                self._source(path, copy, name)
            elif path.name == HISTORY:
                with path.open("rb") as lines, copy.open("wb") as file:
                    file.writelines(map(self._event, lines))
            elif path.suffix in _TEXT_SUFFIXES or name.parts[0] == CONFIGS:
                text, was_cut = read_ends(path, _MOST_TEXT_BYTES)
                copy.write_text(self.text(text), "utf-8")
                if was_cut:
                    self.cut.append(shortened(str(name)))
            else:
                self.cut.append(f"{name} was left out, since it is not text.")

    def _source(self, path: Path, copy: Path, name: Path) -> None:
        """A name in code may be any word, so it goes only from remarks and paths."""
        text = self._passwords.code(path.read_text("utf-8", "surrogateescape"))
        text = _REMARKS.sub(lambda found: self._names.text(found[0]), self._names.paths(text))
        copy.write_text(text, "utf-8", "surrogateescape")
        if self._names.text(f"{name} {text}") != f"{name} {text}":
            self.warnings.append(f"{name} still has the user's or the host's name in its code.")

    def _event(self, line: bytes) -> bytes:
        if line.startswith(_OPERATIONS) or not line.endswith(b"\n"):
            return line
        try:
            return msgspec.json.encode(self._data(json.loads(line))) + b"\n"
        except (ValueError, RecursionError):
            return self.text(line.decode(errors="replace")).encode()

    def _data(self, data: Any) -> Any:
        return map_text(map_text(data, self._passwords.text), self._names.text, _VOCABULARY)


def shortened(name: str) -> str:
    return f"The middle of {name} was cut to fit."


def _files(folder: Path) -> Iterator[Path]:
    """Not the datadirs, which have an archive of their own, nor the file that holds the names."""
    found = [*folder.iterdir(), *(folder / SOURCE).rglob("*"), *(folder / CONFIGS).rglob("*")]
    for path in sorted(found):
        if path.is_file() and not path.is_symlink() and path != folder / ORIGIN:
            yield path
