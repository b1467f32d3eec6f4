"""Ends a server at once or at a crash point, and cuts its power."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from pullplug.crashmodel.models import FsModel
from pullplug.errors import TimedOut
from pullplug.faults.background import Background
from pullplug.faults.points import CrashPoint
from pullplug.nodes.boot import KILLED, describe_exit
from pullplug.nodes.node import Node
from pullplug.results.model import Fault, FaultKind
from pullplug.runtimes.tap.rollback import Cut
from pullplug.runtimes.tap.rules import Rule
from pullplug.text import counted

_POINT_SECONDS = 90
_SHOWN_FILES = 4


def kill(node: Node) -> Fault:
    node.watch()
    at = node.history.now()
    return _killed(node, at, node.kill(), "")


@dataclass(frozen=True)
class ArmedKill:
    """A rule that kills the server, set and waiting."""

    node: Node
    number: int
    place: str

    @classmethod
    def at(cls, node: Node, point: CrashPoint) -> "ArmedKill":
        pattern = point.pattern(node)
        rule = Rule("kill", [point.call], pattern, skip=point.nth - 1)
        return cls.set(node, rule, f"the crash point {point}")

    @classmethod
    def set(cls, node: Node, rule: Rule, place: str) -> "ArmedKill":
        rule.times = 1
        return cls(node, node.disk.tap.add(rule), place)

    def fired(self) -> bool:
        return bool(self.node.disk.tap.read(self.number).hits)

    def wait(self, missed: Callable[[], str | None] = lambda: None) -> Fault:
        """Wait for the kill. `missed` may say why the point can no longer be reached."""
        node = self.node

        def settled() -> str | None:
            # Both are asked first, since the kill makes both true.
            reason, alive = missed(), node.running
            return "fired" if self.fired() else reason if alive else "the server had ended"

        try:
            reason = node.deadlines.until(settled, self.place, _POINT_SECONDS, interval=0.003)
        except TimedOut:
            reason = f"the server ran on for {node.deadlines.seconds(_POINT_SECONDS):g} s"
        finally:
            at = node.history.now()
            rule = node.disk.tap.remove(self.number)
        if not rule.hits:
            return Fault(
                FaultKind.KILL, False, f"{self.place} was not reached: {reason}.", node.name, at
            )
        node.boot.expect_exit()
        return _killed(node, at, node.wait_for_exit(), f" with {rule.evidence[0]}")

    def wait_during(self, action: Callable[[], object] | None) -> Fault:
        """Run `action`, if there is one, and demand the kill before it returns."""
        if action is None:
            return self.wait()
        with self.node.boot.awaiting_kill():
            doing = Background(action)
            fault = self.wait(lambda: None if doing.running else "the action ended first")
            doing.join(self.node.deadlines.seconds())
        # Once the server is dead, any error in the action is to be expected.
        if doing.failure and not fault.landed:
            raise doing.failure
        return fault


def cut_power(node: Node, killed: Fault, seed: int | None, unit: int, model: FsModel) -> Fault:
    """Undo what the server that `killed` ended had not made durable."""
    fault = replace(killed, kind=FaultKind.POWER_CUT, simulated=True, fs_model=model)
    if seed is not None:
        fault = replace(
            fault, tap_only=f"a disk that keeps some {unit >> 10} KiB writes and not others"
        )
    if not killed.landed:
        return fault
    cut = node.disk.power_cut(seed, unit, model)
    evidence = "; ".join([killed.evidence.rstrip("."), *_describe(cut), f"model: {model}."])
    objects = node.engine.objects_of([*cut.removed, *cut.restored])
    roles = [
        node.engine.roles[role] for role in ("binlog", "binlog_index") if role in node.engine.roles
    ]
    logs = {
        path for path in (*cut.removed, *cut.restored) for role in roles if re.search(role, path)
    }
    return replace(
        fault,
        evidence=evidence,
        undone_objects=tuple(sorted(objects)),
        undone_logs=tuple(sorted(logs)),
    )


def _describe(cut: Cut) -> Iterator[str]:
    largest = sorted(cut.data, key=lambda path: -cut.data[path])[:_SHOWN_FILES]
    files = ", ".join(f"{path} {cut.data[path]:,}" for path in largest)
    yield (
        f"{counted(sum(cut.data.values()), 'unsynced byte')} in "
        f"{counted(len(cut.data), 'file')} undone{f' ({files})' if files else ''}"
    )
    for paths, noun, what in (
        (cut.removed, "new name", "undone"),
        (cut.restored, "old name", "brought back"),
        (cut.unwatched_logs, "log", "outside the server's folder left whole"),
    ):
        if paths:
            yield f"{counted(len(paths), noun)} {what} ({', '.join(sorted(paths)[:_SHOWN_FILES])})"


def _killed(node: Node, at: float, status: int, where: str) -> Fault:
    if status not in KILLED:
        node.report_crash(f"{describe_exit(status)} just before the kill")
    return Fault(FaultKind.KILL, True, f"The server {describe_exit(status)}{where}.", node.name, at)
