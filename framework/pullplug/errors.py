"""The ways in which work stops early. Each message is complete: no traceback is shown with it."""

import contextlib
from collections.abc import Iterator


class PullplugError(Exception):
    """Bad input, or a fault of the harness or the machine. The verdict is `error`."""


class Unavailable(PullplugError):
    """This machine or server lacks a capability. The verdict is `skip`, unless it was required."""

    def __init__(self, capability: str, message: str) -> None:
        super().__init__(message)
        self.capability = capability


class Skipped(Unavailable):
    """The scenario is left out for a reason that --require cannot turn into an error."""

    def __init__(self, message: str) -> None:
        super().__init__("", message)


class OptionalPointMissed(Skipped):
    """A crash point that its plan calls optional was not reached."""


class Inconclusive(PullplugError):
    """The scenario proved nothing, as when its fault never landed."""


class TimedOut(Inconclusive):
    """A wait reached its deadline."""

    ADVICE = "On a slow machine or a debug build, raise --timeout-scale."

    def __init__(self, account: str) -> None:
        super().__init__(f"{account} {self.ADVICE}")
        self.account = account


class OutOfTime(PullplugError):
    """A command's budget is spent, so the work under way is dropped with no verdict."""


class WouldNotStart(PullplugError):
    """An unharmed server did not start, so its settings or the machine are at fault."""

    def __init__(self, said: str) -> None:
        super().__init__(
            f"{said} If that names an option, correct it, or give it to one family alone with "
            "--dbms-set FAMILY:NAME=VALUE."
        )
        self.said = said


class LeftBounds(PullplugError):
    """A server was kept from a file or a host of the user's, so it did not work as theirs would."""


class NeverConnected(PullplugError):
    """A program of the user's did not use the address that it was given, so nothing is judged."""


class ServerFailed(PullplugError):
    """The scenario cannot go on because of a finding, which is already in the history."""


@contextlib.contextmanager
def os_errors(action: str, advice: str = "") -> Iterator[None]:
    """Turn an OSError into a PullplugError that says "Cannot ACTION: REASON. ADVICE"."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise PullplugError(f"Cannot {action}: {reason}. {advice}".rstrip()) from error
