"""Turns a user's file into text: UTF-8, unless a byte-order mark says otherwise."""

from collections.abc import Iterator
from typing import IO

import webencodings


def decode(raw: bytes, errors: str = "replace") -> str:
    return webencodings.decode(raw, "utf-8", errors)[0]


def as_utf8(file: IO[bytes]) -> Iterator[bytes]:
    """A text file's content, a part at a time. Other bytes, as in a binary string, stay."""
    parts = iter(lambda: file.read(1 << 20), b"")
    text, _ = webencodings.iter_decode(parts, "utf-8", "surrogateescape")
    return (str(part).encode(errors="surrogateescape") for part in text)
