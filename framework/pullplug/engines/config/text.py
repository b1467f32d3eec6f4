"""The lines of a config file, however it was saved."""

import re
import stat
import tomllib
from pathlib import Path
from typing import Any

from pullplug.decoding import decode
from pullplug.errors import PullplugError, os_errors

_MOST_KEY_PARTS = 100
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?m)(?:^[ \t]*+\[*+|[{{,])(?:{_KEY_PART}\.){{{_MOST_KEY_PARTS}}}")


def read_lines(path: Path, max_megabytes: int = 1) -> list[str]:
    """Read a file as UTF-8, or as its byte-order mark says."""
    with os_errors(f"read {path}"):
        if not stat.S_ISREG(path.stat().st_mode):
            raise PullplugError(f"{path} is not a regular file.")
        with path.open("rb") as file:
            raw = file.read((max_megabytes << 20) + 1)
    if len(raw) > max_megabytes << 20:
        raise PullplugError(f"{path} is over {max_megabytes} MB, the limit for such a file.")
    # Bytes of another encoding are replaced, which does no harm in a comment.
    lines = re.split(r"\r\n|\r|\n", decode(raw))
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise PullplugError(f"{path}:{number}: this is not text. Save the file as UTF-8.")
    # Files that were joined carry their byte-order marks along, and DOS ends one with Ctrl-Z.
    return [line.lstrip("\ufeff").rstrip("\x1a") for line in lines]


def parse_toml(text: str) -> dict[str, Any]:
    """Raises TOMLDecodeError or RecursionError. The parser's memory grows with a key's square."""
    if _LONG_KEY.search(text):
        raise RecursionError(f"a key has more than {_MOST_KEY_PARTS} parts, which is the limit")
    return tomllib.loads(text)
