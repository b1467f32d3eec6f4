"""Replaces the secrets in options, SQL, documents and messages.

A secret is first found by its place: in an option that is not known to be safe, or among the
tokens of a statement. From then on it is known, and is replaced wherever else it turns up.
"""

import json
import os
import re
from collections.abc import Callable, Set
from typing import Any
from urllib.parse import unquote

import msgspec

from pullplug.engines.safe_options import is_safe_option, is_secret_name, secret_variables
from pullplug.engines.sql.credentials import HASH, dummy_hash, secret_tokens
from pullplug.engines.sql.tokens import Token, TokenKind, statements
from pullplug.reports.redaction.names import COMMON_WORDS
from pullplug.results.model import Result
from pullplug.text import REMOVED

OWN_WORDS = frozenset(
    {"event", "outcome", "verdict", "kind", "family", "table", "name", "node", "folder"}
)
"""The keys of results and events that hold pullplug's own words, which the checks compare."""
_NO_SECRETS = OWN_WORDS | {"id", "scenario", "dbms", "control", "signature", "settings", "lossy"}
_NO_SECRETS |= {"symptom", "causes", "cause", "trait", "options"}

_SHORTEST_START = 4
_SHORTEST_SOUGHT = 6
"""A shorter secret is removed in its place, but elsewhere it may be any word."""
_ORDINARY_WORDS = COMMON_WORDS | {"password", "secret", "example", "database", "default"}
_MAX_NESTING = 5
# Where a statement that was shortened ends, and the sentence around it goes on.
_CUT = re.compile(r"\.\.\.(?=[`\"]|$|[:;,)]? )|' at line \d")
_HINT = re.compile(
    r"pass|pw|secret|token|credential|_auth|authentication|key|identified|crypt|[ne]code|kdf|-p"
    r"|servers|master|replica|slave|global|persist|pullplug:|://|:[^\s'\"/@]{1,200}+@|\*[0-9a-f]{40}|\$[a5]\$|24(41|35)24"
)
_DUMMY = re.compile(rf"{REMOVED}(-pw\d+|/)?|(\*|\$A\$005\$|\$5\$0+\$)?0{{10,}}\d{{1,6}}A?")
FIELD = re.compile(r"%(?:\(\w+\))?s|\{\w*\}")
"""The place of a value in a template."""
_STATEMENT = re.compile(
    r"\s*(SELECT|INSERT|REPLACE|UPDATE|DELETE|WITH|SET|CREATE|ALTER|GRANT|CHANGE|START|CALL|DO)\s",
    re.I,
)
_SQL_START = re.compile(
    r"\b(IDENTIFIED\b|PREPARE\s+\w+\s+FROM|EXECUTE\s+IMMEDIATE"
    r"|SET\s+(PASSWORD|GLOBAL|PERSIST|@)|CHANGE\s+(MASTER|REPLICATION)"
    r"|START\s+(SLAVE|REPLICA|GROUP_REPLICATION)|(CREATE|ALTER|REPLACE)\s+SERVER|INTO\s+`?mysql\b"
    r"|(\w*PASSWORD|[AD]ES_..CRYPT)\s*\()",
    re.I,
)
_NAME = re.compile(r"""(?<![\w.-])([\w.-]{2,60}+)(?:\\?["']?[ \t]*[=:][ \t]*|[ \t]+(?=\\?"))""")
_VALUE = re.compile(
    r"""(?!(?:YES|NO)\)|[=:{\[])(?P<quote>\\?["']|)"""
    r"""(?P<value>(?<=["'])(?:(?!(?P=quote))(?:\\.|.)|(?P=quote){2})*|[^\s"',;()\]}\\]++(?!\())"""
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
_SIGNED_URL = re.compile(r"(?i)([?&][\w-]*(?:signature|sig|token|key|credential)=)[^&\s\]\"']+")
_LOGIN = re.compile(r"(?<![\w.:/-])(?!mailto:)[\w.-]+:([^\s'\"/@]+)@(?=\w)")
_CLIENT_PASSWORD = re.compile(
    r"(?:^|\b(?:mysql|mariadb|mongo|xtrabackup).{0,300}?\s)-p([^\s'\"-]\S+)"
)
_PEM = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\Z)", re.S)


class Redactor:
    """The same secret always gets the same dummy, and two never share one, so code still runs."""

    def __init__(self) -> None:
        self._dummies: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        """The dummy for each way in which a known secret may be written."""
        self._learning = True
        self.has_stored_password = False
        """Whether it has seen a password in a statement, which the server's files then hold."""

    @property
    def knows_secrets(self) -> bool:
        return bool(self._dummies)

    def secret(self, value: str, dummy: str = "") -> str:
        """Remember that `value` is a secret, and return what takes its place."""
        if not value or _DUMMY.fullmatch(value) or FIELD.fullmatch(value):
            return value
        number = len(self._dummies) + 1
        # It has every class of character that a password policy may demand.
        dummy = dummy or dummy_hash(value, number) or f"{REMOVED}-pw{number}"
        dummy = self._dummies.setdefault(value, dummy)
        if self._learning:
            self.seek(value, dummy)
        return dummy

    def seek(self, value: str, dummy: str = REMOVED) -> None:
        """Replace this wherever it turns up, unless it is too short or common to be told."""
        if len(value) >= _SHORTEST_SOUGHT and value.lower() not in _ORDINARY_WORDS:
            self._spellings |= dict.fromkeys(_spellings(value), dummy)

    def seek_value(self, value: str) -> None:
        """Like `seek`, for a value that may also be a URL with a password in it."""
        for password in _URL_LOGIN.findall(value):
            self.seek(password.rpartition(":")[2])
            self.seek(unquote(password.rpartition(":")[2]))
        self.seek(value if "://" not in value else "")

    def sought(self) -> list[bytes]:
        return [each.encode(errors="surrogateescape") for each in self._spellings]

    def without_known(self, text: str) -> str:
        """Replace the secrets that are known already, and a start of one where text was cut."""
        if sought := sorted((s for s in self._spellings if s in text), key=len, reverse=True):
            pattern = "|".join([rf"{REMOVED}[\w-]*", *map(re.escape, sought)])
            text = re.sub(pattern, lambda found: self._spellings.get(found[0], found[0]), text)
        for end in reversed(
            [cut.start() for cut in _CUT.finditer(text)] if self._spellings else []
        ):
            for spelling, dummy in self._spellings.items():
                start = text.rfind(spelling[:_SHORTEST_START], 0, end)
                if start >= 0 and spelling.startswith(text[start:end]):
                    text = f"{text[:start]}{dummy}{text[end:]}"
                    break
        return text

    def option(self, name: str, value: str) -> str:
        """Return a server option's value if it is known to be safe, and else REMOVED."""
        if _DUMMY.fullmatch(value) or is_safe_option(name, value):
            return value
        self.string(value)  # A log may show a password without the rest of the value.
        for password in re.findall(r"(?:^\w+:|\s-p)([^\s@/]+)", value):
            self.secret(password)
        self.secret(value, REMOVED)
        return REMOVED

    def setting(self, text: str) -> str:
        """Redact a `[FAMILY:]NAME=VALUE`, whose value may be in quotes."""
        name, equals, written = text.partition("=")
        value = re.sub(r"""^(["'])(.*)\1$""", r"\2", written.strip())
        return text if self.option(name.strip(), value) == value else f"{name}{equals}{REMOVED}"

    def arguments(self, arguments: list[str]) -> list[str]:
        """Redact pytest's command line."""
        redacted = []
        for before, argument in zip(["", *arguments], arguments, strict=False):
            flag, equals, rest = argument.partition("=")
            if before == "--dbms-set":
                redacted.append(self.setting(argument))
            elif flag == "--dbms-set":
                redacted.append(f"{flag}{equals}{self.setting(rest)}")
            else:
                redacted.append(self.patterns(argument))
        return redacted

    def sql(self, sql: str, depth: int = 0) -> str:
        """Redact statements, so that they still run. All else in them stays as it is."""
        parts, position = [], 0
        for statement in statements(sql, self._may_hold_secret):
            secrets = secret_tokens(statement)
            for token in statement:
                if (text := self._token(token, token in secrets, depth)) != token.text:
                    parts += [sql[position : token.start], text]
                    position = token.start + len(token.text)
        return "".join([*parts, sql[position:]])

    def string(self, value: str, depth: int = 0) -> str:
        """Redact a string of a program. It may be SQL, a command, a URL or a known secret."""
        if value in self._spellings or not self._may_hold_secret(value):
            return self._spellings.get(value, value)
        if depth < _MAX_NESTING:
            value = self.sql(value, depth + 1)
        # The patterns would take a column named `password` for a secret, and break a statement.
        return value if _STATEMENT.match(value) else self.patterns(value)

    def document(self, value: Any, secret: bool = False) -> Any:
        """Redact plain data, such as a plan or a MongoDB command."""
        if isinstance(value, dict):
            return {k: self.document(v, secret or is_secret_name(str(k))) for k, v in value.items()}
        if isinstance(value, list):
            return [self.document(item, secret) for item in value]
        if not isinstance(value, str):
            return value
        return self._stored_password(value) if secret else self.string(value)

    def text(self, text: str) -> str:
        """Redact a log or a message, which may quote any part of a statement."""
        text = self.without_known(text)
        # A message is only guessed at, so what is found in one is not sought elsewhere.
        learning, self._learning = self._learning, False
        lines = [self._line(line) for line in _PEM.sub(REMOVED, text).split("\n")]
        self._learning = learning
        return "\n".join(lines)

    def changes_comments(self, source: str) -> bool:
        """Whether there may be a secret after a # in Python, TOML or YAML."""
        return any(self.text(comment) != comment for comment in re.findall("#.*", source))

    def record(self, data: Any) -> Any:
        """Redact a result or an event of the history, as plain data."""
        return map_text(data, self.text, _NO_SECRETS)

    def result(self, result: Result) -> Result:
        data = self.record(msgspec.to_builtins(result))
        name, bracket, parameters = data["id"].partition("[")
        if data["params"] != result.params:  # pytest puts them into the id.
            data["id"] = f"{name}{bracket}{self.text(parameters)}"
        return msgspec.convert(data, Result)

    def _token(self, token: Token, is_secret: bool, depth: int) -> str:
        if token.kind == TokenKind.COMMENT:
            if found := re.fullmatch(r"((?:--|#)\s*pullplug:\s*set\s+)(.*)", token.text, re.I):
                return found[1] + self.setting(found[2])
            body = token.text.removesuffix("*/")
            return self.text(body) + token.text[len(body) :]
        if is_secret:
            value = self._stored_password(token.value)
        elif token.kind == TokenKind.STRING or (
            token.kind == TokenKind.HEX and HASH.fullmatch(token.value)
        ):
            value = self.string(token.value, depth + 1)
        else:
            return token.text
        return token.text if value == token.value else token.with_value(value)

    def _stored_password(self, value: str) -> str:
        dummy = self.secret(value)
        self.has_stored_password |= self._learning and dummy != value
        return dummy

    def _line(self, line: str) -> str:
        if not _HINT.search(line.lower()):
            return line
        done = ""
        while start := _SQL_START.search(line):
            end = self._end_of_statement(line, start.start())
            done += line[: start.start()] + self.sql(line[start.start() : end], 1)
            line = line[end:]
        return self.patterns(done + line)

    def _end_of_statement(self, line: str, start: int) -> int:
        """It goes on to the line's end, unless it was cut inside a string."""
        for cut in _CUT.finditer(line, start):
            *_, last = (t for each in statements(line[start : cut.start()], bool) for t in each)
            is_open = last.kind == TokenKind.STRING and last.with_value(last.value) != last.text
            # Dots followed by a space may as well be a part of the password.
            if is_open and not re.match(r"\.\.\. [^'\"]*['\"](\W|$)", line[cut.start() :]):
                return cut.start()
        return len(line)

    def patterns(self, text: str) -> str:
        """Redact what is a secret in any language: NAME=VALUE, logins, hashes and private keys."""
        parts, position = [], 0
        for name in _NAME.finditer(text):
            if name.start() < position or not is_secret_name(name[1]):
                continue
            found = _VALUE.match(text, name.end())
            if found and not is_safe_option(name[1], found["value"]):
                parts += [text[position : found.start("value")], self.secret(found["value"])]
                position = found.end("value")
        text = "".join([*parts, text[position:]])
        self._learn_logins(text)
        text = _LOGIN.sub(self._in_match, without_url_passwords(text))
        text = _CLIENT_PASSWORD.sub(self._in_match, text)
        return _PEM.sub(REMOVED, HASH.sub(lambda found: self.secret(found[0]), text))

    def _learn_logins(self, text: str) -> None:
        for login in _URL_LOGIN.findall(text):
            self.secret(login.rpartition(":")[2], REMOVED)

    def _in_match(self, found: re.Match[str]) -> str:
        """Replace a match's first group, which is a secret."""
        start, end = (place - found.start() for place in found.span(1))
        return found[0][:start] + self.secret(found[1]) + found[0][end:]

    def _may_hold_secret(self, text: str) -> bool:
        return bool(_HINT.search(text.lower())) or any(s in text for s in self._spellings)


def without_url_passwords(text: str) -> str:
    return _SIGNED_URL.sub(rf"\1{REMOVED}", _URL_LOGIN.sub(REMOVED, text))


def with_environment() -> Redactor:
    """Make a redactor that knows the secrets in this process's environment."""
    redactor = Redactor()
    for value in secret_variables(os.environ).values():
        redactor.seek_value(value)
    return redactor


def map_text(value: Any, change: Callable[[str], str], spared: Set[str]) -> Any:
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


def _spellings(value: str) -> set[str]:
    """List the ways in which SQL, JSON and Python write a value between quotes."""
    escaped = value.replace("\\", "\\\\")
    in_sql = (value.replace("'", "''"), escaped.replace("'", "''"), escaped.replace("'", "\\'"))
    return {value, *in_sql, json.dumps(value)[1:-1], repr(value)[1:-1]}
