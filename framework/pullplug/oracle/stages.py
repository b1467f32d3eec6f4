"""The snapshots that an uncrashed run passes through, and the statements between them."""

from dataclasses import dataclass

from pullplug.engines.statements import Command, Effect
from pullplug.oracle.snapshot import Snapshot


@dataclass(frozen=True)
class Stage:
    """What the server holds between two statements."""

    reading: Snapshot | None
    """None if tables were locked, and a replay of the binlog has not shown what they held."""
    logged: int | None
    """How many of the user's transactions the binlog has; None without one."""


@dataclass(frozen=True)
class Sent:
    """A statement that has been answered."""

    command: Command
    effect: Effect
    sent: float
    ended: float
    """Both are moments of the history."""
    error: str
    after: Stage
    parts: tuple["Sent", ...] = ()
    """If it can commit more than once, each of its commits. Empty if those are not known."""


@dataclass(frozen=True)
class Promise:
    """What the client had been told at the moment of a crash."""

    acknowledged: Stage
    latest: Sent | None = None
    """The last statement that was sent."""
    interrupted: bool = False
    """It had not been answered, so its own stages are as right as the acknowledged one."""

    @property
    def stages(self) -> tuple[Stage, Stage]:
        ahead = self.latest.after if self.latest and self.interrupted else self.acknowledged
        return self.acknowledged, ahead
