"""Starts a server on a volume that a ballast may have left too full for it."""

import contextlib
import re
from collections.abc import Iterator

from pullplug.engines.disk_symptoms import symptoms
from pullplug.nodes.node import Node
from pullplug.nodes.startup import NotUp, Start, Startup, not_recovered, start_and_wait
from pullplug.results.causes import Cause
from pullplug.results.model import Fault, FaultKind

# A server that has logged its lack of space, and then rests for this long, is waiting for some.
_WAITING_SECONDS = 5
_MAX_QUOTE = 240


@contextlib.contextmanager
def starting(node: Node) -> Iterator[Start]:
    """Gives the way to start this node. The block must hold its first write and its audit.

    No server promises to start without space. For one that says so the ballast is deleted, and it
    must then start with nothing lost.
    """
    with contextlib.ExitStack() as room:

        def start(node: Node, tapped: bool, hang_seconds: float) -> Startup:
            if node.disk.has_ballast:
                if startup := _try_start(node, tapped, hang_seconds):
                    room.enter_context(node.disk.room_to_work())
                    return startup
                node.disk.leave_free(None)
            return start_and_wait(node, tapped, not_recovered, hang_seconds)

        yield start


def _try_start(node: Node, tapped: bool, hang_seconds: float) -> Startup | None:
    """None if the server did not come up, and gave the lack of space as its reason."""
    at, free, signs = node.history.now(), node.disk.free_bytes(), symptoms(node.engine.identity)
    boot = node.start(tapped)

    def logged(pattern: str) -> str:
        return next((line for line in boot.lines() if re.search(pattern, line)), "")

    def fail(node: Node, how: str) -> Exception:
        excused = logged(signs.no_space) and not logged(signs.wild_crash)
        return NotUp(node, how) if excused else not_recovered(node, how)

    startup = Startup(node, fail, hang_seconds)
    try:
        startup.wait(lambda: logged(signs.no_space) or node.answers(1), "it took a connection")
        if logged(signs.no_space):
            Startup(node, fail, min(hang_seconds, _WAITING_SECONDS)).wait(
                lambda: node.answers(1), "it took a connection"
            )
        return Startup(node, not_recovered, hang_seconds).until_connected()
    except NotUp as how:
        killed = node.running
        line = node.engine.logs.render(logged(signs.no_space)).strip()
        line = line if len(line) <= _MAX_QUOTE else f"...{line[-_MAX_QUOTE:]}"
        evidence = (
            f"With {free:,} bytes free, {node.name} {how}. It logged: {line.rstrip('.')}. It was "
            f"{'killed and ' * killed}started again without the ballast."
        )
    node.give_up()
    simulated = bool(node.disk.volume and node.disk.volume.simulated)
    node.recorder.note(evidence)
    node.recorder.fault(
        Fault(
            FaultKind.DISK_FULL,
            True,
            evidence,
            node.name,
            at,
            simulated=simulated,
            during_recovery=killed,
            causes=(Cause.DISK_FULL,),
        )
    )
    return None
