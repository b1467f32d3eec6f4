"""Splits a file or a dump into statements as the mysql client does, with little more in memory."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pullplug.engines.sql import lexicon
from pullplug.errors import PullplugError

MAX_STATEMENT_MB = 256
MYDUMPER_END = b";\n"
"""mydumper writes no DELIMITER. It puts a space after each semicolon inside a routine."""

# Files that were joined carry their byte-order marks along, and DOS ends one with Ctrl-Z.
_NOTHING = re.compile(
    rb"(?>\s+|\xef\xbb\xbf|\x1a|/\*M?!999999\\-[^\r\n]*\*/|\\(?:un)?restrict [^\n]*\n)*+"
)
# The client takes `--` at a statement's start for a comment even with no space after it.
_COMMENT = re.compile(rb"(?:--|#)[^\r\n]*+(?=[\r\n])|(?!/\*\+)%b" % lexicon.BLOCK_COMMENT, re.S)
_DELIMITER = re.compile(rb"%b(?=[\r\n])" % lexicon.DELIMITER, re.I)
_BARE_USE = re.compile(
    rb"use[ \t]+(?:`[^`\r\n]+`|[\w$]+)(?=[ \t]*(?:%b|/\*[^\r\n]*\*/[ \t]*)?[\r\n]\s*+[^;])"
    % lexicon.LINE_COMMENT,
    re.I,
)
_CLIENT_COMMAND = re.compile(rb"(source|system|tee|pager|connect|quit|exit)\b|\\[^gG]", re.I)
_WHOLE_LINE = re.compile(rb"[^\r\n]*+[\r\n]")
_SQL_MODE = re.compile(rb"(?:/\*M?!\d* *)?SET\b.{0,80}?\bsql_mode\s*:?=", re.I | re.S)


class Piece(NamedTuple):
    line: int
    text: bytes
    is_comment: bool = False
    """It stands between statements."""


class Splitter:
    def __init__(self, chunks: Iterator[bytes], path: Path, delimiter: bytes = b";") -> None:
        self.last_comments = b""
        """What stood after the last statement."""
        self._chunks, self._path = chunks, path
        self._text, self._at, self._line, self._has_ended = bytearray(), 0, 1, False
        self._follows_return = False
        self._read_as(delimiter, escapes=True)

    def statements(self) -> Iterator[tuple[int, bytes]]:
        """Each statement, with the line on which it begins."""
        for line, text, is_comment in self:
            self.last_comments = (self.last_comments + text + b"\n")[-1000:] if is_comment else b""
            yield from () if is_comment else [(line, text)]

    def __iter__(self) -> Iterator[Piece]:
        text = self._text
        while True:
            self._move_to(_end_of(_NOTHING, text, self._at))
            if self._has_ended and self._at == len(text):
                return
            if not _WHOLE_LINE.match(text, self._at):
                self._read_more()
            elif found := _COMMENT.match(text, self._at):
                yield Piece(self._line, bytes(found[0]), is_comment=True)
                self._move_to(found.end())
            elif found := _DELIMITER.match(text, self._at):
                self._read_as(bytes(found[1]), self._escapes)
                self._move_to(found.end())
            elif found := _CLIENT_COMMAND.match(text, self._at):
                command = found[0].decode(errors="replace")
                raise self._error(f"{command} is a command of the mysql client, not SQL")
            else:
                yield from self._statement()

    def _statement(self) -> Iterator[Piece]:
        text = self._text
        if use := _BARE_USE.match(text, self._at):
            end = after = use.end()
        elif ending := self._ending.match(text, end := _end_of(self._body, text, self._at)):
            after = ending.end()
        elif not self._has_ended:
            return self._read_more()
        elif (after := end) < len(text):  # The last statement needs no delimiter.
            what = "comment" if text[end] == ord("/") else chr(text[end])
            self._move_to(end)
            raise self._error(f"this {what} is never closed. The file may be cut short")
        if statement := bytes(memoryview(text)[self._at : end]).strip():
            yield Piece(self._line, statement)
        if _SQL_MODE.match(statement):
            self._read_as(self._delimiter, b"NO_BACKSLASH_ESCAPES" not in statement.upper())
        self._move_to(after)

    def _read_more(self) -> None:
        """At least as much again, so that a long statement is not scanned too often."""
        text, most = self._text, MAX_STATEMENT_MB << 20
        del text[: self._at]
        self._at, enough = 0, min(2 * len(text), most)
        if len(text) > most:
            raise self._error(
                f"this statement is longer than {MAX_STATEMENT_MB} MB, which is the limit. A quote "
                "or a comment in it may never be closed"
            )
        for chunk in self._chunks:
            text += chunk
            if len(text) > enough:
                return
        text += b"\n"
        self._has_ended = True

    def _move_to(self, position: int) -> None:
        text, span = self._text, (self._at, position)
        self._line += text.count(b"\n", *span) + text.count(b"\r", *span)
        # A read may end between the two characters of a line's end.
        self._line -= text.count(b"\r\n", *span) + (
            self._follows_return and text.startswith(b"\n", *span)
        )
        if position > self._at:
            self._at, self._follows_return = position, text[position - 1] == ord("\r")

    def _read_as(self, delimiter: bytes, escapes: bool) -> None:
        self._delimiter, self._escapes = delimiter, escapes
        end, first = re.escape(delimiter) + rb"|\\[gG]", re.escape(delimiter[:1])
        parts = (
            rb"""[^'"`#/\\\-%b]++""" % first,
            lexicon.STRING if escapes else lexicon.STRING_WITHOUT_ESCAPES,
            lexicon.QUOTED_NAME,
            lexicon.COMMENT,
            rb"(?!%b|/\*(?!M?!))[/\\\-%b]" % (end, first),
        )
        self._body = re.compile(rb"(?>%b)*+" % b"|".join(parts), re.S)
        self._ending = re.compile(end)

    def _error(self, problem: str) -> PullplugError:
        return PullplugError(f"{self._path}, line {self._line}: {problem}.")


def _end_of(pattern: re.Pattern[bytes], text: bytearray, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
