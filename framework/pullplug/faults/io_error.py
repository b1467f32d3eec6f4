"""One file call that fails."""

import errno
import re
from collections.abc import Callable

from pullplug.errors import TimedOut
from pullplug.faults.background import Background
from pullplug.faults.context import FaultContext
from pullplug.faults.points import CrashPoint
from pullplug.nodes.node import Node
from pullplug.results.causes import Cause, Causes, FailedCall
from pullplug.results.model import Fault, FaultKind
from pullplug.runtimes.tap.rules import Rule
from pullplug.text import check_choice

ERRORS = {"EIO": errno.EIO, "ENOSPC": errno.ENOSPC}
# A server that overlooks the error must get the chance to acknowledge writes on top of it.
_COMMITS_AFTER = 100


def fail_call(
    context: FaultContext, point: CrashPoint, error: str, during: Callable[[], object] | None
) -> None:
    """Fail the call once, and wait until the server has ended, stalled or gone on."""
    check_choice("disk error", error, tuple(ERRORS))
    node, symptoms, mark = context.node, context.symptoms, context.log_mark()
    tap, pattern = node.disk.tap, point.pattern(node)
    went_on, at = False, node.history.now()
    with context.may_abort(symptoms.io_error):
        rule = Rule("fail", [point.call], pattern, point.nth - 1, times=1, errno=ERRORS[error])
        number = tap.add(rule)
        actions = [Background(during)] if during else []

        def over() -> bool:
            missed = any(not action.running for action in actions) or not node.running
            return bool(tap.read(number).hits) or missed

        try:
            node.deadlines.until(over, str(point))
        except TimedOut:
            pass  # The fault's record says so.
        finally:
            rule = tap.remove(number)
            context.leave_behind(actions)
        if rule.hits:
            went_on = context.watch_commits(_COMMITS_AFTER)
    answers = [answer for action in actions if (answer := action.server_error())]
    if not rule.hits:
        evidence = f"the server never came to {point}{f' ({answers[0]})' if answers else ''}."
        return context.node.recorder.fault(
            Fault(FaultKind.IO_ERROR, False, evidence, node.name, at)
        )
    line = context.logged(symptoms.io_error, mark)
    said = f"It logged: {line}" if line else "It logged nothing of it."
    evidence = f"{error} went to {rule.evidence[0]}, and the server {context.fate(went_on)}. {said}"
    causes: Causes = (FailedCall(_role(point, rule.evidence[0], node), point.call), Cause.RAN_ON)
    fault = Fault(
        FaultKind.IO_ERROR,
        True,
        evidence,
        node.name,
        at,
        simulated=True,
        causes=causes if went_on else causes[:1],
        tap_only=f"a disk that fails one {point.call}",
    )
    node.recorder.fault(fault)


def _role(point: CrashPoint, call: str, node: Node) -> str:
    """That of the file which the described call was on, however the point has named it."""
    path = re.split(r"[(,)]", call)[1]
    roles = (role for role, pattern in node.engine.roles.items() if re.search(pattern, path))
    return next(roles, "any") if point.role == "any" else point.role
