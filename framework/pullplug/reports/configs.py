"""Copies of the user's config files that stand alone, for a bundle or for another machine."""

import codecs
import re
from pathlib import Path

from msgspec import Struct

from pullplug.engines.identity import FAMILY_NAMES

CONFIGS = "config"
_MAX_DEPTH = 10
_INCLUDE = re.compile(r"\s*!(include|includedir)\s+(.+?)\s*")


class ConfigCopy(Struct, frozen=True):
    prefix: str
    """The `FAMILY:` that the file was given with, if any."""
    name: str
    text: str
    """With what it includes written out in place."""

    def value(self, folder: str) -> str:
        """What --dbms-config takes, once this has been written to `folder`."""
        return f"{self.prefix}{folder}/{self.name}"

    def write(self, folder: Path, text: str) -> None:
        (folder / self.name).parent.mkdir(parents=True, exist_ok=True)
        (folder / self.name).write_text(text, "utf-8", "replace")


def copy_configs(given: list[str] | str | None, here: Path) -> list[ConfigCopy]:
    """A file that cannot be read is left out here, and refused where the options are read."""
    copies = []
    for number, value in enumerate([given] if isinstance(given, str) else given or [], 1):
        family, colon, rest = value.partition(":")
        prefix, name = (family + colon, rest) if colon and family in FAMILY_NAMES else ("", value)
        path = here / Path(name).expanduser()
        copies.append(ConfigCopy(prefix, f"{number}/{path.name}", "\n".join(_lines(path, set()))))
    return copies


def _lines(path: Path, above: set[Path]) -> list[str]:
    try:
        if not path.is_file() or path.resolve() in above or len(above) > _MAX_DEPTH:
            return []
        raw = path.read_bytes()
    except OSError:
        return []
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines: list[str] = []
    group: list[str] = []
    for line in raw.decode("utf-16" if wide else "utf-8-sig", "replace").splitlines():
        if found := _INCLUDE.fullmatch(line):
            target = path.parent / found[2].strip("'\"")
            for each in [target] if found[1] == "include" else sorted(target.glob("*.cnf")):
                lines += _lines(each, above | {path.resolve()})
            lines += group  # An included file's last group does not reach past its end.
        else:
            group = [line] if line.lstrip().startswith("[") else group
            lines.append(line)
    return [*lines, ""]
