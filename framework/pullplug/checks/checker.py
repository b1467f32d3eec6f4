"""The protocol of a checker, and a way to make one from a function."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pullplug.checks.context import CheckContext
from pullplug.history.events import Event
from pullplug.results.causes import Symptom
from pullplug.results.model import Finding
from pullplug.text import some

STATEMENT_CHARACTERS = 1000
"""How much of its statement a finding keeps."""


class Checker(Protocol):
    @property
    def reads(self) -> tuple[type[Event], ...]:
        """The events that it is given, in order. Operations are in the context's columns."""

    def check(self, event: Any, context: CheckContext) -> Iterable[Finding]: ...


@dataclass(frozen=True)
class EachEvent:
    """A checker that keeps nothing from one event to the next."""

    reads: tuple[type[Event], ...]
    function: Callable[[Any, CheckContext], Iterable[Finding]]

    def check(self, event: Event, context: CheckContext) -> Iterable[Finding]:
        return self.function(event, context)


def new_finding(
    kind: str,
    symptom: Symptom,
    node: str,
    message: str,
    details: Sequence[str] = (),
    count: int = 0,
) -> Finding:
    """A finding with a symptom, and with as many of its details as a report shows."""
    return Finding(kind, message, node, "", some(details), count or None, symptom=symptom)
