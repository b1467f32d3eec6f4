"""Takes the values out of an SQL server's error messages, and leaves their wording and names.

A message is matched with the server's own list of formats. Only the format's words are known to
be safe, and those of its arguments that stand where a name does.
"""

import functools
import re
from pathlib import Path

from pullplug.builds.build import Build
from pullplug.text import REMOVED

# An installed server first, then a CMake build tree.
_FOLDERS = ("share/english", "share/*/english", "sql/share/english")
_ARGUMENT = re.compile(r"%[-#`.*\d]*(?:l{0,2}|z)(?:s[QTB]?|iE|[a-zA-Z])")
_BEFORE_NAME = re.compile(
    r"(?i)\b(table|column|field|key|index|database|schema|constraint|trigger|view|function"
    r"|procedure|routine|event|variable|partition|engine|tablespace|sequence|savepoint|plugin"
    r"|collation|character set|incorrect|row|line|errno|errcode|error)"
    r"( name)?:? ['`\"(]?$"
)
_BETWEEN_NAMES = re.compile(r"['`]?\.['`]?")
_NAME = re.compile(r"[\w$#.`-]{0,200}")
# These errors speak only of definitions, accounts, settings and files.
_WITHOUT_VALUES = {
    *(1033, 1004, 1005, 1006, 1016, 1017, 1021, 1025, 1030, 1031, 1044, 1045, 1052, 1054),
    *(1074, 1091, 1142, 1143, 1227, 1238, 1290, 1304, 1305, 1347, 1396, 1449, 1451, 1452, 1553),
    *(1701, 1822, 1825, 1828, 1832, 1833, 1845, 1846, 3780, 4025),
}
_UNKNOWN = "The server's message was removed, since it may quote your rows"
_SHORTEST_FORMAT = 4
_FIRST_OF_THE_SERVER = 1000
"""Lower numbers are those of the operating system and the storage engines, about files."""


def messages_file(build: Build) -> Path | None:
    return build.find(*(f"{folder}/errmsg.sys" for folder in _FOLDERS))


class ErrorMessages:
    def __init__(self, build: Build) -> None:
        self._build = build
        # A workload can meet the same error thousands of times a second.
        self._parts = functools.lru_cache(256)(self._split)

    def without_values(self, code: int, message: str) -> str:
        parts = self._parts(code, message)
        if not any(is_safe for _, is_safe in parts):
            return _UNKNOWN
        return "".join(text if is_safe else REMOVED for text, is_safe in parts)

    def values(self, code: int, message: str) -> list[str]:
        return [text for text, is_safe in self._parts(code, message) if not is_safe]

    @functools.cached_property
    def _formats(self) -> list[list[str]]:
        """The words between the arguments of each format. Those with the most words come first."""
        path = messages_file(self._build)
        texts = self._build.read_text(path).split("\0") if path else []
        formats = [[p.replace("%%", "%") for p in _ARGUMENT.split(text)] for text in texts]
        formats = [each for each in formats if len("".join(each)) >= _SHORTEST_FORMAT]
        return sorted(formats, key=lambda words: -len("".join(words)))

    def _split(self, code: int, message: str) -> list[tuple[str, bool]]:
        """Each part of a message, and whether it is known to be safe."""
        for words in self._formats:
            if message.startswith(words[0]) and all(each in message for each in words):
                pattern = "(.*)".join(map(re.escape, words))
                if found := re.fullmatch(pattern, message, re.S):
                    return self._judged(code, words, found.groups())
        return [(message, code < _FIRST_OF_THE_SERVER)]

    def _judged(
        self, code: int, words: list[str], arguments: tuple[str, ...]
    ) -> list[tuple[str, bool]]:
        parts, is_name = [(words[0], True)], False
        for before, argument, after in zip(words, arguments, words[1:], strict=False):
            is_place = _BEFORE_NAME.search(before) or (is_name and _BETWEEN_NAMES.fullmatch(before))
            is_name = bool(is_place and _NAME.fullmatch(argument))
            is_plain = code in _WITHOUT_VALUES or code < _FIRST_OF_THE_SERVER
            is_safe = is_name or is_plain or [argument] in self._formats
            parts += [(argument, is_safe or not argument), (after, True)]
        return parts
