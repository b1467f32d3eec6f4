"""Reads an SQL file's statements, and the directives in the comments between them."""

import difflib
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from pullplug.decoding import as_utf8
from pullplug.engines.sql import lexicon
from pullplug.engines.sql.classifier import verb
from pullplug.engines.sql.splitter import Piece, Splitter
from pullplug.errors import PullplugError, os_errors
from pullplug.text import shortened

_COMMENTS = re.compile(
    rb"%b|%b|(%b)" % (lexicon.STRING, lexicon.QUOTED_NAME, lexicon.COMMENT), re.S
)
_DIRECTIVE = re.compile(rb"(?:--|#)\s*pullplug:(.*)", re.I)
# A comment's first word, and a second that may be a directive.
_FIRST_WORDS = re.compile(rb"[\s#*/!-]*([\w-]+)\s*([:=;,.]*)\s*([\w-]*)")
DIRECTIVES = (
    "after",
    "clients",
    "commits",
    "dbms",
    "fs_model",
    "power_cut",
    "recovery_time",
    "session",
    "set",
    "sweep",
    "transaction",
)


@dataclass(frozen=True)
class Statement:
    line: int
    text: bytes

    @property
    def verb(self) -> str:
        return verb(self.text)

    def __str__(self) -> str:
        return shortened(self.text[:700].decode(errors="replace"), 70)


@dataclass(frozen=True)
class Directive:
    """A `-- pullplug: WORD REST` line between statements."""

    line: int
    word: str
    rest: str


def read_statements(path: Path) -> Iterator[Statement | Directive]:
    """Yield a file's statements in UTF-8. Other bytes, as in a binary string, stay as they are."""
    with os_errors(f"read {path}"):
        if not stat.S_ISREG(path.stat().st_mode):
            raise PullplugError(f"{path} is not a regular file.")
        with path.open("rb") as file:
            try:
                chunks = as_utf8(file)
                if not (first := next(chunks, b"")):
                    raise PullplugError(f"{path} is empty.")
                for piece in Splitter(chain([first], chunks), path):
                    yield from _meaning(piece, path)
            except UnicodeError as error:
                raise PullplugError(
                    f"{path} is damaged text ({error}). Save it as UTF-8."
                ) from error


def _meaning(piece: Piece, path: Path) -> Iterator[Statement | Directive]:
    if piece.is_comment and (said := _DIRECTIVE.match(piece.text)):
        word, rest = [*said[1].decode(errors="replace").split(None, 1), "", ""][:2]
        yield Directive(piece.line, word.lower(), rest.strip())
    elif piece.is_comment:
        _refuse_near_miss(piece.text, f"{path}, line {piece.line}")
    else:
        has_comment = any(start in piece.text for start in (b"--", b"#", b"/*"))
        for found in (each for each in _COMMENTS.finditer(piece.text * has_comment) if each[1]):
            if _DIRECTIVE.match(found[1]):
                raise PullplugError(f"{path}, line {piece.line}: this statement has no delimiter.")
            line = piece.line + piece.text.count(b"\n", 0, found.start())
            _refuse_near_miss(found[1], f"{path}, line {line}")
        yield Statement(piece.line, piece.text.replace(b"\r\n", b"\n"))


def _refuse_near_miss(comment: bytes, place: str) -> None:
    """A comment that was meant as a directive must not be passed over as a remark."""
    if found := _FIRST_WORDS.match(comment[:100]):
        name, word = (found[n].decode().lower().replace("-", "_") for n in (1, 3))
        if not difflib.get_close_matches(name, ["pullplug"], cutoff=0.75):
            return
        if b":" in found[2] or difflib.get_close_matches(word, DIRECTIVES, cutoff=0.8):
            raise PullplugError(
                f"{place}: this looks like a directive. "
                f"Write `-- pullplug: {word}` on its own line."
            )
