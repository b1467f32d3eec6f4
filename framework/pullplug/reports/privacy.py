"""Takes passwords out of reports, and people's and machines' names out of bundles."""

import getpass
import re
import socket
from collections.abc import Callable, Iterable, Set
from pathlib import Path
from typing import Any

import msgspec

from pullplug.results.model import Result

MASK = "REMOVED"

_NAME = (
    r"[\w.-]{0,60}?(?:password|passwd|passphrase|pwd|secret|token|credentials?|sst[-_]auth"
    r"|(?:api|access|private|secret|master|encrypt|encryption)[-_]?key)"
)
_ASSIGNED = re.compile(
    rf"""(?im)(?<![\w.-])({_NAME}\\?["']?[ \t]*[=:][ \t]*)(?!(?:YES|NO)\)|[=:{{\[])"""
    r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s"',;)\]}]+)"""
)
_OPTION_LINE = re.compile(rf"(?im)^([ \t]*{_NAME}[ \t]*[=:][ \t]*)(\S.*)$")
_ARGUMENT = re.compile(rf"(?is)(?<![\w.-])({_NAME}=)(.+)")
_IDENTIFIED = re.compile(r"""(?i)(IDENTIFIED\s+(?:WITH\s+\S+\s+)?BY\s+)('[^'\n]*'|"[^"\n]*")""")
_URL = re.compile(r"(?<=://)[^/\s@]+(?=@)")
_SIGNED_URL = re.compile(r"(?i)([?&][\w-]*(?:signature|sig|token|key|credential)=)[^&\s\]\"']+")
_HINT = re.compile("pass|pwd|secret|token|credential|auth|key|identified|://")
_PEM = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\Z)", re.S)

_SHORTEST_SOUGHT = 6
"""A shorter password is removed where it is assigned, but elsewhere it may be any word."""
_NAMING_KEYS = {"id", "scenario", "folder", "verdict", "kind", "dbms", "control", "expects"}
# These name nobody, and are in every log for other reasons.
_GENERIC = {"root", "localhost", "mysql", "mysqld", "mariadb", "mongod", "mongodb", "percona",
            "pullplug", "admin", "user", "test", "server", "db", "data", "node1"}  # fmt: skip


def without_url_passwords(text: str) -> str:
    return _SIGNED_URL.sub(rf"\1{MASK}", _URL.sub(MASK, text))


def _masked(found: re.Match[str]) -> str:
    quote = found[2][0] if found[2][0] in "'\"" else ""
    return f"{found[1]}{quote}{MASK}{quote}"


def _masked_line(line: str) -> str:
    for pattern in (_OPTION_LINE, _ASSIGNED, _IDENTIFIED):
        line = pattern.sub(_masked, line)
    return without_url_passwords(line)


def map_text(value: Any, change: Callable[[str], str], spared: Set[str] = _NAMING_KEYS) -> Any:
    """Change every text in plain JSON data. Under a `spared` key, only a URL's password goes."""
    if isinstance(value, dict):
        # Some keys are data, such as the names of binlogs, which may have the host's in them.
        return {
            change(key) if "." in str(key) else key: map_text(
                item, without_url_passwords if key in spared else change, spared
            )
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [map_text(item, change, spared) for item in value]
    return change(value) if isinstance(value, str) else value


class Passwords:
    """Finds passwords by the names that they are assigned to, and those in `given` by value too."""

    def __init__(self, given: Iterable[str] = ()) -> None:
        values: set[str] = set()
        for text in given:
            for line in text.splitlines():
                if found := _OPTION_LINE.search(line) or _ARGUMENT.search(line):
                    value = found[2].strip().strip("'\"")
                    values.update((value, value.partition(":")[2]))
            values.update(login.rpartition(":")[2] for login in _URL.findall(text))
        self.sought = bool(values)
        self._values = sorted(
            (v for v in values if len(v) >= _SHORTEST_SOUGHT and v not in _GENERIC),
            key=len,
            reverse=True,
        )

    def text(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        lines = _PEM.sub(MASK, text).split("\n")
        return "\n".join(
            _masked_line(line) if _HINT.search(line.lower()) else line for line in lines
        )

    def code(self, text: str) -> str:
        """Only quoted values go, so that the code still runs."""
        text = _ASSIGNED.sub(lambda m: _masked(m) if m[2][0] in "'\"" else m[0], text)
        return without_url_passwords(_PEM.sub(MASK, _IDENTIFIED.sub(_masked, text)))

    def argument(self, argument: str) -> str:
        plain = without_url_passwords(argument)
        return plain if plain != argument else _ARGUMENT.sub(rf"\1{MASK}", argument)

    def result(self, result: Result) -> Result:
        return msgspec.convert(map_text(msgspec.to_builtins(result), self.text), Result)


class Names(msgspec.Struct, frozen=True):
    """Who ran a scenario, and where."""

    user: str = ""
    host: str = ""
    home: str = ""

    @classmethod
    def here(cls) -> "Names":
        try:
            return cls(getpass.getuser(), socket.gethostname(), str(Path.home()))
        except (KeyError, OSError, RuntimeError):  # A container's user may have no name.
            return cls(host=socket.gethostname())

    def paths(self, text: str) -> str:
        if len(self.home) > 1:
            text = re.sub(rf"(?<![\w.]){re.escape(self.home)}(?![\w.-])", "/home/USER", text)
        return text

    def text(self, text: str) -> str:
        text = self.paths(text)
        if self.user:
            text = re.sub(rf"(?m)^(user ?= ?){re.escape(self.user)}$", r"\1USER", text)
        short = self.host.partition(".")[0]
        for name, mask in ((self.host, "HOST"), (short, "HOST"), (self.user, "USER")):
            if name and name.lower() not in _GENERIC:
                text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", mask, text)
        return text
