"""The lines of a config file, however it was saved."""

import codecs
import re
import stat
from pathlib import Path

from pullplug.errors import PullplugError

MAX_BYTES = 1 << 20


def read_lines(path: Path) -> list[str]:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise PullplugError(f"{path} is not a regular file.")
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise PullplugError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error
    if len(raw) > MAX_BYTES:
        raise PullplugError(f"{path} is over 1 MB, which is too large for a config file.")
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Names and values are ASCII, so a comment in any other encoding does no harm.
    lines = re.split(r"\r\n|\r|\n", raw.decode("utf-16" if wide else "utf-8-sig", "replace"))
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise PullplugError(f"{path}:{number}: this is not text. Save the file as UTF-8.")
    # Files that were joined carry their byte-order marks along, and DOS ends one with Ctrl-Z.
    return [line.lstrip("\ufeff").rstrip("\x1a") for line in lines]
