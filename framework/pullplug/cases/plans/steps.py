"""The steps that a plan can have. `do` names each."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from pullplug.crashmodel.models import FsModel
from pullplug.errors import PullplugError
from pullplug.faults.points import CrashPoint, FilePoint
from pullplug.faults.slow_link import check_shape
from pullplug.faults.wrong_clock import check_error
from pullplug.runtimes.link_shape import LinkShape

Count = Annotated[int, Meta(ge=1, le=10**9)]
Seconds = Annotated[float, Meta(ge=0, le=86400)]
Command = str | dict[str, Any]
"""SQL, or a MongoDB command."""


class Table(Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Point(Table):
    call: str
    role: str = "any"
    file: str = ""
    nth: Count = 1

    def by_file(self) -> tuple[str, str, int] | None:
        return (self.call, self.file, self.nth) if self.file else None

    def crash_point(self) -> CrashPoint:
        if self.file:
            return FilePoint(self.call, "any", self.nth, self.file)
        return CrashPoint(self.call, self.role, self.nth)


class _Step(Table, tag_field="do"):
    """Each step's tag is what plans write after `do`, and stays when its class is renamed."""


class _NodeStep(_Step, kw_only=True):
    node: str = "primary"


class Wait(_Step, tag="wait"):
    """Wait for this many more writes of the first workload."""

    acknowledged: Count = 100


class StopLoads(_Step, tag="stop_loads"):
    """End the workloads."""


class Snapshot(_Step, tag="snapshot"):
    """Restart cleanly, or sync a killed server."""


class Run(_NodeStep, tag="run"):
    """Send commands. A session stays connected until its server ends."""

    statements: list[Command]
    session: str = "main"
    ignore_errors: bool = False


class Record(_NodeStep, tag="record"):
    """Read all that the server holds. The next check requires the same."""


class _Crash(_NodeStep, kw_only=True):
    at: Point | None = None
    during: list[Command] = field(default_factory=list)
    during_on: str = ""
    action: Literal["statements", "change", "whole", "xa", "rotate_key"] = "statements"
    synced: Annotated[int, Meta(ge=0)] = 0
    crash_safe_only: bool = False
    optional: bool = False


class Kill(_Crash, tag="kill"):
    """SIGKILL, now or at a point. `node = "all"` takes a whole cluster."""


class PowerCut(_Crash, tag="power_cut"):
    """Kill, and undo what was not synced."""

    lose: Literal["all", "pages", "blocks"] = "all"
    fs_model: FsModel | None = None


class InterruptRecovery(_NodeStep, tag="interrupt_recovery"):
    """Start a crashed server, and crash its recovery at a point."""

    at: Point
    power_cut: bool = False
    optional: bool = False


class Recover(_NodeStep, tag="recover"):
    """Recover the server or the cluster, and check. A former source returns if it is the `node`."""

    tap: bool = True
    settings: dict[str, Any] = field(default_factory=dict)


class Stop(_NodeStep, tag="stop"):
    """Shut down cleanly."""


class Restart(_NodeStep, tag="restart"):
    """Stop cleanly if need be, start, and check."""


class BackUp(_NodeStep, tag="back_up"):
    """Take a backup, or kill one at a point."""

    dump: bool = False
    options: list[str] = field(default_factory=list)
    kill_at: Point | None = None


class Restore(_NodeStep, tag="restore"):
    """Restore the latest backup."""

    roll_forward: bool = False
    check: bool = True


class Upgrade(_NodeStep, tag="upgrade"):
    """Upgrade. With `kill_at`, a first try is killed there."""

    kill_at: Point | None = None


class RotateKey(_NodeStep, tag="rotate_key"):
    """Have an encrypted server change its keys."""


class StartWithoutKey(_NodeStep, tag="start_without_key"):
    """Start an encrypted server without its key file."""


class Sync(_NodeStep, tag="sync"):
    """Let all that was written so far reach the disk."""


class TearPage(_NodeStep, tag="tear_page"):
    """Kill the server half-way through writing a page of a table."""

    table: str


class Fail(_NodeStep, tag="fail"):
    """Fail one file call."""

    at: Point
    error: Literal["EIO", "ENOSPC"] = "EIO"
    during: list[Command] = field(default_factory=list)


class LeaveFree(_NodeStep, tag="leave_free"):
    """Fill the volume with ballast, up to this much from full."""

    megabytes: Annotated[float, Meta(ge=0)]


class FreeSpace(_NodeStep, tag="free_space"):
    """Delete the ballast."""


class Copy(_NodeStep, tag="copy"):
    """Replace a stopped server's datadir with a copy of it."""

    copier: str
    room_mb: Count | None = None


class Pause(_NodeStep, tag="pause"):
    """Freeze the server, until `end`."""


class Lag(_NodeStep, tag="lag"):
    """Have a node apply none of its peers' writes, until `end`."""


class Slow(_NodeStep, tag="slow"):
    """Slow down every sync, until `end`."""

    disk: str | float


class Stall(_NodeStep, tag="stall"):
    """Hold file calls until `end`, start the commands in `meanwhile`, and wait for `until`."""

    role: str = "any"
    calls: list[str] = field(default_factory=lambda: ["write", "sync"])
    meanwhile: list[Command] = field(default_factory=list)
    until: Literal["held", "warning", "abort"] = "held"


class Fill(_NodeStep, tag="fill"):
    """Run commands until the volume is full, and report at `end`."""

    by: list[Command]
    grows: str = "*"


class SlowLink(_NodeStep, tag="slow_link"):
    """Slow the node's links, or the one to the node `to`, until `end`. `node = "all"` takes all."""

    to: str = ""
    delay: Seconds = 0.0
    jitter: Seconds = 0.0
    loss: float = 0.0
    megabits: float | None = None
    one_way: bool = False


class WrongClock(_NodeStep, tag="wrong_clock"):
    """Make the node's clock jump by seconds, and drift by seconds a second, until `end`."""

    jump: float = 0.0
    drift: float = 0.0


class End(_Step, tag="end"):
    """End the latest pause, lag, slow, stall, fill, slow link or wrong clock."""


class Partition(_NodeStep, tag="partition"):
    """Cut the node off from the others."""

    one_way: bool = False


class Flap(_NodeStep, tag="flap"):
    """Cut and heal the node's link, several times."""

    down: Seconds
    up: Seconds | None = None
    times: Count = 1
    one_way: bool = False


class Heal(_Step, tag="heal"):
    """End the partition."""


class Promote(_Step, tag="promote"):
    """Make a replica the source, in place of a dead one."""


Lasting = Pause | Lag | Slow | Stall | Fill | SlowLink | WrongClock
ClusterStep = Partition | Flap | Heal | Promote
ServerStep = (
    Record
    | InterruptRecovery
    | Stop
    | Restart
    | BackUp
    | Restore
    | Upgrade
    | RotateKey
    | StartWithoutKey
    | Sync
    | TearPage
    | Fail
    | LeaveFree
    | FreeSpace
    | Copy
)
Step = (
    Wait
    | StopLoads
    | Snapshot
    | Run
    | Kill
    | PowerCut
    | Recover
    | ServerStep
    | Lasting
    | End
    | ClusterStep
)


def check_steps(steps: Sequence[Step], clustered: bool, loaded: bool) -> None:
    """Refuse what can be seen to be wrong before any server starts."""
    lasting = 0
    for number, step in enumerate(steps, 1):
        lasting += isinstance(step, Lasting) - isinstance(step, End)
        try:
            if lasting < 0:
                raise PullplugError("`end` needs a pause, slow, stall or fill before it.")
            if isinstance(step, Restore) and not any(isinstance(s, BackUp) for s in steps[:number]):
                raise PullplugError("`restore` needs a `back_up` before it.")
            _check(step, clustered, loaded)
        except PullplugError as error:
            raise PullplugError(f"steps[{number}]: {error}") from None


def _check(step: Step, clustered: bool, loaded: bool) -> None:
    if isinstance(step, ClusterStep | SlowLink | Lag) and not clustered:
        raise PullplugError("This step needs a [cluster].")
    if isinstance(step, Snapshot) and clustered:
        raise PullplugError("A snapshot is of one server, and not of a [cluster].")
    if isinstance(step, Wait) and not loaded:
        raise PullplugError("`wait` needs a workload, in [[workloads]].")
    if point := getattr(step, "at", None) or getattr(step, "kill_at", None):
        point.crash_point()
    node = getattr(step, "node", "primary")
    everyone = node == "all" and (
        isinstance(step, SlowLink) or (isinstance(step, Kill | PowerCut) and not step.at)
    )
    for name in ("primary" if everyone else node, getattr(step, "during_on", "") or "primary"):
        if not re.fullmatch(r"primary|secondary|node\d", name):
            raise PullplugError(
                f"{name!r} is no node. There are primary, secondary, node1 and so on, and for a "
                "plain kill, a power cut or a slow link, all."
            )
    if isinstance(step, SlowLink):
        check_shape(LinkShape(step.delay, step.jitter, step.loss, step.megabits))
    if isinstance(step, WrongClock):
        check_error(step.jump, step.drift)
    if isinstance(step, Kill | PowerCut):
        if step.during_on and not (clustered and (step.during or step.action == "xa")):
            raise PullplugError("`during_on` needs a [cluster], and statements in `during`.")
        if step.action == "whole":
            if not step.during:
                raise PullplugError("`whole` needs statements in `during`.")
        elif step.synced or step.crash_safe_only:
            raise PullplugError('`synced` and `crash_safe_only` go with action = "whole".')
        elif (step.during or step.action != "statements") and not step.at:
            raise PullplugError("`during` and `action` need a crash point, `at`.")
        if step.action == "change" and not step.during:
            raise PullplugError("A change needs statements in `during`; the last is the change.")
