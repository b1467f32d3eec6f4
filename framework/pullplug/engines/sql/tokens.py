"""Splits SQL into tokens, as MySQL and MariaDB read it. Text that is cut short is taken too."""

import functools
import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

from pullplug.engines.sql.lexicon import DELIMITER

_ESCAPED = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a"}
_ESCAPED |= {"%": "\\%", "_": "\\_"}
_ESCAPES = str.maketrans({"\\": "\\\\", "\0": "\\0", "\n": "\\n", "\r": "\\r", "\x1a": "\\Z"})
_DELIMITER = re.compile(DELIMITER.decode(), re.I)


class TokenKind(StrEnum):
    COMMENT = "comment"
    STRING = "string"
    HEX = "hex"
    WORD = "word"
    """A keyword, a number, or a name with or without backticks."""
    SYMBOL = "symbol"


class Token(NamedTuple):
    kind: TokenKind
    text: str
    word: str
    """A word in upper case without its backticks, or a symbol. Empty for any other token."""
    start: int
    backslashes: bool
    """Whether a backslash escapes, as it does unless sql_mode has NO_BACKSLASH_ESCAPES."""

    @property
    def value(self) -> str:
        """What a string or a hexadecimal literal stands for."""
        if self.kind == TokenKind.HEX:
            digits = self.text[2:].rstrip("'")
            return bytes.fromhex(digits[: len(digits) // 2 * 2]).decode("latin-1")
        if self.kind != TokenKind.STRING:
            return self.text.strip("`")
        quote = self.text[0]
        escape = rf"{quote}({quote})|{quote}\Z" + (r"|\\(.)" if self.backslashes else "")
        return re.sub(escape, _unescaped, self.text[1:], flags=re.S)

    def with_value(self, value: str) -> str:
        """Write a literal of the same kind that stands for `value`."""
        if self.kind == TokenKind.HEX:
            return f"0x{value.encode('latin-1').hex()}"
        quote = self.text[0] if self.kind == TokenKind.STRING else "'"
        escaped = value.translate(_ESCAPES) if self.backslashes else value
        return f"{quote}{escaped.replace(quote, 2 * quote)}{quote}"


def statements(sql: str, wanted: Callable[[str], bool]) -> Iterator[list[Token]]:
    """Yield each statement's tokens. An INSERT, which may be huge, is skipped unless `wanted`."""
    position, delimiter, backslashes = 0, ";", True
    tokens: list[Token] = []
    started = False
    while position < len(sql):
        lexer, insert = _patterns(delimiter, backslashes)
        if not started and (found := _DELIMITER.match(sql, position)):
            delimiter = found[1]
        elif started or not (found := insert.match(sql, position)) or wanted(found[0]):
            found = lexer.match(sql, position)
            assert found  # Any character is at least a symbol.
            if found.lastgroup == "end":
                yield tokens
                if (
                    any(token.word == "SQL_MODE" for token in tokens)
                    and tokens[-1].word != "SQL_MODE"
                ):
                    backslashes = not any("NO_BACKSLASH" in t.text.upper() for t in tokens)
                tokens, started = [], False
            elif found.lastgroup:
                kind = TokenKind(found.lastgroup)
                word = found[0].strip("`").upper() if kind in ("word", "symbol") else ""
                tokens.append(Token(kind, found[0], word, position, backslashes))
                started |= found.lastgroup != TokenKind.COMMENT
        position = found.end()
    yield tokens


def keywords(sql: str) -> set[str]:
    """Its words in upper case, other than those in quotes and comments."""
    tokens = (token for each in statements(sql, bool) for token in each)
    return {t.word for t in tokens if t.kind == TokenKind.WORD and not t.text.startswith("`")}


def _unescaped(found: re.Match[str]) -> str:
    return _ESCAPED.get(found[found.lastindex], found[found.lastindex]) if found.lastindex else ""


@functools.cache
def _patterns(delimiter: str, backslashes: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Compile the pattern of one token, and that of a whole INSERT with no comment in it."""
    inside = r"[^{0}\\]++|\\.?|{0}{0}" if backslashes else r"[^{0}]++|{0}{0}"
    string = "|".join(f"{quote}(?>{inside.format(quote)})*+{quote}?" for quote in "'\"")
    end = re.escape(delimiter)
    lexer = (
        # A versioned comment is run, so only its two ends are passed over.
        rf"\s+|/\*M?!\d*|\*/|(?P<end>{end}|;|\\[gG])"
        r"|(?P<comment>/\*.*?(?:\*/|\Z)|(?:--(?=\s)|#)[^\r\n]*)"
        rf"|(?P<hex>0x[0-9a-f]+\b|x'[0-9a-f]*')|(?P<string>{string})"
        # An apostrophe, as in a message that follows a statement, opens no string.
        rf"|(?P<word>`[^`]*`|(?:(?!{end})[\w$])+(?:(?<=\w\w)(?<!\bBY)(?<!\bAS)'[st](?= ))?)"
        r"|(?P<symbol>:=|.)"
    )
    insert = rf"INSERT\b(?>{string}|`[^`]*`|[\w\s,().+]++|-(?!-))*+{end}"
    return re.compile(lexer, re.I | re.S), re.compile(insert, re.I | re.S)
