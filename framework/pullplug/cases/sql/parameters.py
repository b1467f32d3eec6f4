"""The parameters in a transaction's statements, which get new random values each time."""

import re
import string
from collections.abc import Callable
from decimal import Decimal
from random import Random

from pullplug.engines.sql.lexicon import QUOTED_OR_COMMENT
from pullplug.engines.sql.samples import sample_rows
from pullplug.engines.sql.session import SqlSession, quote_name
from pullplug.errors import PullplugError
from pullplug.text import check_choice

Draw = Callable[[Random], str]
Keys = Callable[[tuple[str, ...]], list[str]]
"""From [DATABASE,] TABLE and COLUMN to some of that column's values."""

# Braces also hold ODBC's escapes, such as {d '2020-01-01'}, which are the server's to read.
_PARAMETER = re.compile(
    rb"%b|\{\s*+(?!(?:d|t|ts|fn|oj)\b)(?P<kind>\w*)(?P<rest>[^{}]*)\}" % QUOTED_OR_COMMENT,
    re.S | re.I,
)
_NAME, _NUMBER = r"(?:`(?:[^`]|``)+`|[\w$]+)", r"-?\d{1,30}(?:\.\d{1,30})?"
# For each kind, the pattern of what follows its name, and an example.
_FORMS = {
    "key": (rf"{_NAME}(?:\.{_NAME}){{1,2}}", "{key orders.id}"),
    "number": (rf"{_NUMBER}\s+{_NUMBER}", "{number 1 100}"),
    "text": (r"\d{1,7}(?:\s+\d{1,7})?", "{text 20}"),
}


class Template:
    def __init__(self, text: bytes, keys: Keys = lambda column: []) -> None:
        """Raises PullplugError for a parameter that is written wrongly."""
        self._texts: list[bytes] = []
        self._draws: list[Draw] = []
        end = 0
        for found in _PARAMETER.finditer(text):
            if found["kind"] is not None:
                kind, rest = (found[part].decode(errors="replace") for part in ("kind", "rest"))
                self._draws.append(_parameter(kind.lower(), rest.strip(), keys))
                self._texts.append(text[end : found.start()])
                end = found.end()
        self._last = text[end:]

    @property
    def has_parameters(self) -> bool:
        return bool(self._draws)

    def fill(self, random: Random) -> bytes:
        parts = zip(self._texts, self._draws, strict=True)
        return b"".join(text + draw(random).encode() for text, draw in parts) + self._last


def existing_keys(db: SqlSession, random: Random, column: tuple[str, ...]) -> list[str]:
    table = ".".join(map(quote_name, column[:-1]))
    if not (rows := sample_rows(db, table, column[-1:], random)):
        raise PullplugError(f"{'.'.join(column)} has no value to choose from.")
    return [value for (value,) in rows]


def _parameter(kind: str, rest: str, keys: Keys) -> Draw:
    check_choice("kind of parameter", kind, _FORMS)
    pattern, example = _FORMS[kind]
    if not re.fullmatch(pattern, rest):
        raise PullplugError(f"{{{kind} {rest[:40]}}} is not a parameter. Write it as {example}.")
    if kind == "key":
        names = (name.removeprefix("`").removesuffix("`") for name in re.findall(_NAME, rest))
        values = keys(tuple(name.replace("``", "`") for name in names))
        return lambda random: random.choice(values)
    words = rest.split()
    places = max(len(word.partition(".")[2]) for word in words)
    low, high = (int(Decimal(f"{word}e{places}")) for word in (words[0], words[-1]))
    if low > high:
        raise PullplugError(f"In {{{kind} {rest}}}, the smaller number must come first.")
    if kind == "number":
        return lambda random: f"{Decimal(f'{random.randint(low, high)}e-{places}'):f}"
    letters = string.ascii_lowercase
    return lambda random: f"'{''.join(random.choices(letters, k=random.randint(low, high)))}'"
