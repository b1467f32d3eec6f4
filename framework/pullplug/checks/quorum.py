"""A node that is cut off from its quorum must acknowledge nothing sent to it after the cut."""

from collections.abc import Iterator

from pullplug.checks.context import CheckContext
from pullplug.checks.operations import ACKNOWLEDGED
from pullplug.history.events import Hazard, Isolated
from pullplug.results.model import Finding, Kind
from pullplug.text import MAX_DETAILS, counted


class QuorumChecker:
    reads = (Isolated,)

    def __init__(self) -> None:
        self._since: dict[str, int] = {}
        """For each node that is cut off now, how many operations it had been sent before."""

    def check(self, event: Isolated, context: CheckContext) -> Iterator[Finding]:
        """Judge the isolation that ends here. An answer that comes later may be in order."""
        ops = context.ops
        for node, first in self._since.items():
            sent = ops.sent_to.get(node, [])[first:]
            if wrong := [op for op in sent if ops.outcome[op] == ACKNOWLEDGED]:
                message = (
                    f"{node} acknowledged {counted(len(wrong), 'write')} while it was cut off "
                    "from the nodes that must confirm them."
                )
                details = [ops.describe(op) for op in wrong[:MAX_DETAILS]]
                finding = Finding(Kind.MINORITY_WRITE, message, node, "", details, len(wrong))
                yield context.blame(finding, Hazard.PARTITION)
        self._since = {node: len(ops.sent_to.get(node, [])) for node in event.nodes}
