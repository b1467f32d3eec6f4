"""Wording that all the checks share."""

from collections.abc import Sequence

MAX_DETAILS = 20


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(lines: Sequence[str]) -> list[str]:
    """The first few of what may be millions."""
    rest = len(lines) - MAX_DETAILS
    return [*lines[:MAX_DETAILS], *([f"and {rest:,} more"] if rest > 0 else [])]
