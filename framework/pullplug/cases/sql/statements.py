"""Splits a file into statements as the mysql client does, without holding it in memory."""

import difflib
import mmap
import re
import stat
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pullplug.engines.data.source import as_utf8
from pullplug.engines.sql import words
from pullplug.errors import PullplugError, os_errors
from pullplug.text import shortened

_SANDBOX = rb"/\*M?!999999\\-[^\n]*\*/"
# What may come before a statement. Versioned comments and hints are part of one.
_NOISE = re.compile(rb"\s+|\xef\xbb\xbf|\x1a|" + _SANDBOX + rb"|/\*(?!M?!|\+).*?\*/", re.S)
_LINE_COMMENT = re.compile(rb"(?:--|#)([^\r\n]*)")
_DIRECTIVE = re.compile(rb"\s*pullplug:(.*)", re.I)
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
_DELIMITER = re.compile(rb"""delimiter[ \t]+(?:['"`](\S+)['"`]|(\S+))[^\r\n]*""", re.I)
_BARE_USE = re.compile(
    rb"use[ \t]+(`[^`\r\n]+`|[\w$]+)"
    rb"(?=[ \t]*(?:(?:--\s|#)[^\r\n]*|/\*[^\r\n]*\*/[ \t]*)?(\r|\n|\Z)(?!\s*;))",
    re.I,
)
_CLIENT_COMMAND = re.compile(rb"(source|system|tee|pager|connect|quit|exit)\b|\\[^gG]", re.I)
_SQL_MODE = re.compile(rb"\bSET\b.{0,80}?\bsql_mode\s*:?=\s*(\S+)", re.I | re.S)
_QUOTED = {
    (quote, escapes): re.compile(
        rb"(?>[^\\%b]++|\\.)*+%b" % (quote, quote) if escapes else rb"[^%b]*+%b" % (quote, quote),
        re.S,
    )
    for quote in (b"'", b'"', b"`")
    for escapes in (True, False)
}
_NEWLINE = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class Statement:
    line: int
    text: bytes

    @property
    def verb(self) -> str:
        return words.verb(self.text)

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
    with os_errors(f"read {path}"), tempfile.TemporaryFile() as utf8:
        _copy_as_utf8(path, utf8)
        if not utf8.tell():
            raise PullplugError(f"{path} is empty.")
        with mmap.mmap(utf8.fileno(), 0, access=mmap.ACCESS_READ) as text:
            yield from _Splitter(text, path).parts()


def _copy_as_utf8(path: Path, copy: IO[bytes]) -> None:
    if not stat.S_ISREG(path.stat().st_mode):
        raise PullplugError(f"{path} is not a regular file.")
    with path.open("rb") as file:
        try:
            copy.writelines(as_utf8(file))
        except UnicodeError as error:
            raise PullplugError(f"{path} is damaged text ({error}). Save it as UTF-8.") from error
    copy.flush()


class _Splitter:
    def __init__(self, text: mmap.mmap, path: Path) -> None:
        self._text, self._path = text, path
        self._at, self._line, self._counted = 0, 1, 0
        self._escapes = True
        self._use_delimiter(b";")

    def parts(self) -> Iterator[Statement | Directive]:
        text = self._text
        while self._at < len(text):
            if found := _NOISE.match(text, self._at):
                self._refuse_near_miss(found[0][:100], self._at)
            elif found := _LINE_COMMENT.match(text, self._at):
                if said := _DIRECTIVE.match(found[1]):
                    word, rest = [*said[1].decode(errors="replace").split(None, 1), "", ""][:2]
                    yield Directive(self._line_at(self._at), word.lower(), rest.strip())
                else:
                    self._refuse_near_miss(found[1], self._at)
            elif found := _DELIMITER.match(text, self._at):
                self._use_delimiter(found[1] or found[2])
            elif found := _BARE_USE.match(text, self._at):
                yield Statement(self._line_at(self._at), found[0])
            elif found := _CLIENT_COMMAND.match(text, self._at):
                command = found[0].decode(errors="replace")
                raise self._error(self._at, f"{command} is a command of the mysql client, not SQL")
            else:
                if (statement := self._statement()).text:
                    yield statement
                continue
            self._at = found.end()

    def _statement(self) -> Statement:
        text, start = self._text, self._at
        line, end = self._line_at(start), len(text)
        while token := self._token.search(text, self._at):
            self._at = token.end()
            if token["end"]:
                end = token.start()
                break
            if quote := token["quote"]:
                rest = _QUOTED[quote, self._escapes and quote != b"`"].match(text, self._at)
                if not rest:
                    raise self._error(token.start(), f"this {quote.decode()} is never closed")
                self._at = rest.end()
            elif token["comment"]:
                if (close := text.find(b"*/", self._at)) < 0:
                    raise self._error(token.start(), "this comment is never closed")
                self._refuse_near_miss(text[self._at : min(close, self._at + 100)], token.start())
                self._at = close + 2
            elif _DIRECTIVE.match(token["line"] or b""):
                raise self._error(start, "this statement has no delimiter")
            else:
                self._refuse_near_miss(token["line"], token.start())
        else:
            self._at = end
        statement = Statement(line, text[start:end].strip().replace(b"\r\n", b"\n"))
        if statement.verb == "SET" and (mode := _SQL_MODE.search(statement.text)):
            self._escapes = b"NO_BACKSLASH_ESCAPES" not in mode.string.upper()
        return statement

    def _refuse_near_miss(self, comment: bytes, place: int) -> None:
        """A comment that was meant as a directive must not be passed over as a remark."""
        if found := _FIRST_WORDS.match(comment):
            name, word = (found[n].decode().lower().replace("-", "_") for n in (1, 3))
            if not difflib.get_close_matches(name, ["pullplug"], cutoff=0.75):
                return
            if b":" in found[2] or difflib.get_close_matches(word, DIRECTIVES, cutoff=0.8):
                problem = (
                    f"this looks like a directive. Write `-- pullplug: {word}` on its own line"
                )
                raise self._error(place, problem)

    def _use_delimiter(self, delimiter: bytes) -> None:
        self._token = re.compile(
            rb"(?P<end>%b|\\[gG])|(?P<quote>['\"`])|(?P<comment>/\*(?!M?!))" % re.escape(delimiter)
            + rb"|(?:--(?=\s)|#)(?P<line>[^\r\n]*)"
        )

    def _line_at(self, position: int) -> int:
        self._line += sum(1 for _ in _NEWLINE.finditer(self._text, self._counted, position))
        self._counted = position
        return self._line

    def _error(self, position: int, problem: str) -> PullplugError:
        return PullplugError(f"{self._path}, line {self._line_at(position)}: {problem}.")
