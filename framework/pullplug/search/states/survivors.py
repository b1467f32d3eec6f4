"""What the other nodes of a cluster hold when the one that takes the writes crashes."""

from bisect import bisect_right

from pullplug.clusters.group import Succession
from pullplug.crashmodel.calls import Write
from pullplug.search.states.material import Material
from pullplug.search.states.record import Record, State, packed_calls

_RELAY_LOG = "data/relay."


class Survivors:
    """A node's files do not have what it holds in memory, so survivors are taken from a moment
    between two statements, at which they were idle. It is one that the crash allows."""

    def __init__(self, material: Material) -> None:
        assert material.record.topology
        self._record, self._succession = material.record, material.record.topology.succession
        part = _RELAY_LOG if self._succession == Succession.SOURCE_RETURNS else ""
        self._writes = sorted(at for peer in self._record.peers for at in _writes(peer, part))

    def moment_for(self, state: State) -> float | None:
        """None if they have gone on to the end of the record."""
        statements, crashed = self._record.statements, state.acknowledged_until
        if self._succession == Succession.SOURCE_RETURNS:
            # Replicas have each statement whose last event had reached them.
            ends = [*(each.sent for each in statements[1:]), self._record.end]
            for sent, end in zip(statements[: state.statement + 1], ends, strict=False):
                if self._writes_between(max(sent.sent, crashed), end):
                    return sent.sent
            has_all = statements and state.statement == len(statements) - 1
            return self._record.end if has_all else self._next_moment(state)
        if self._succession == Succession.PRIMARY_ROLLS_BACK and state.statement >= 0:
            sent_at = statements[state.statement].sent
            return None if self._writes_between(sent_at, crashed) else sent_at
        return None

    def _next_moment(self, state: State) -> float:
        """Just before the statement that follows the state's."""
        following = self._record.statements[state.statement + 1 :]
        return following[0].sent if following else 0.0

    def _writes_between(self, start: float, end: float) -> bool:
        return bisect_right(self._writes, start) < bisect_right(self._writes, end)


def _writes(peer: Record, part: str) -> list[float]:
    """The moments at which it wrote to a file whose path begins so."""
    assert peer.calls
    with packed_calls(peer.calls) as calls:
        writes = (call for call in calls if isinstance(call, Write))
        return [call.at - peer.origin for call in writes if call.path.startswith(part)]
