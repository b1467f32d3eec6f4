"""Wording that all messages share."""

import difflib
import re
import sys
import time
from collections.abc import Collection, Sequence

from pullplug.errors import PullplugError

MAX_DETAILS = 20
_QUOTED = re.compile(r"""(?:(?<!\w)|(?<=BY))(['"])(?:\\.|\1\1|(?!\1).)*(?:\1|$)""", re.I)
REMOVED = "REMOVED"
"""Stands in reports for a value that may be a secret, or from the user's rows."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """Name the first few in a phrase, such as "a, b, c and 7 more"."""
    shown = [name[:80] for name in names[:most]]
    *first, last = [*shown, *([f"{len(names) - most:,} more"] if len(names) > most else [])]
    return f"{', '.join(first)} and {last}" if first else last


def some(lines: Sequence[str]) -> list[str]:
    """Shorten a list to its first lines, and say how many were left out."""
    rest = len(lines) - MAX_DETAILS
    return [*lines[:MAX_DETAILS], *([f"and {rest:,} more"] if rest > 0 else [])]


def check_choice(what: str, given: str, choices: Collection[str], place: str = "") -> None:
    """Refuse a word that is not among `choices`, and suggest the closest. `place` is its origin."""
    if given not in choices:
        close = difflib.get_close_matches(given.lower(), choices, n=1, cutoff=0.5)
        hint = f"Did you mean {close[0]!r}? " if close else ""
        message = f"{given!r} is not a {what}. {hint}There are {', '.join(choices)}."
        raise PullplugError(f"{place}: {message}" if place else message)


def kept_from(addresses: Sequence[str], program: str = "It") -> str:
    """The sentences that name the connections which a user's program was refused, if any."""
    if not addresses:
        return ""
    return (
        f"{program} was not allowed to connect to {listed(addresses, 5)}. If it needs that, and "
        f"that is no real database, add --reach {' --reach '.join(addresses[:5])}."
    )


def say(text: str) -> None:
    """Tell whoever is waiting what takes so long."""
    print(f"pullplug: {text}", file=sys.stderr, flush=True)


class Progress:
    """Says every few seconds how far a long job has come. A short one says nothing."""

    _SECONDS = 5

    def __init__(self, job: str, total: int = 0, unit: str = "MB") -> None:
        self._job, self._total, self._unit = job, total, unit
        self._done, self._said = 0, time.monotonic()
        self._began = self._said

    def advance(self, amount: int) -> None:
        """Count bytes, unless the unit is another."""
        self._done += amount
        if (now := time.monotonic()) - self._said >= self._SECONDS:
            self._said, shift = now, 20 * (self._unit == "MB")
            total = f" of {self._total >> shift:,}" if self._total else ""
            done = f"{self._done >> shift:,}{total} {self._unit} in " if self._done else ""
            say(f"{self._job}: {done}{now - self._began:.0f} s")


def shortened(text: str, characters: int = 60) -> str:
    """One line of at most about this length. It never shows a part of a quoted text.

    A part of a password could not be told for one afterwards.
    """
    line = " ".join(text[: 10 * characters].split())
    if len(line) <= characters:
        return line
    for quoted in _QUOTED.finditer(line):
        if quoted.start() < characters < quoted.end():
            return f"{line[: quoted.start()]}..."
    return f"{line[:characters]}..."
