"""Whether the other nodes of a cluster survive each statement of a sweep."""

from collections import Counter, defaultdict

from pullplug.engines.statements import text_of
from pullplug.results.causes import Symptom
from pullplug.results.model import JUDGED, Kind
from pullplug.results.run import StatementOnReplicas
from pullplug.search.action import Action
from pullplug.search.states.material import Material
from pullplug.search.states.recoverer import Judged
from pullplug.text import shortened

_MOST_HARMS = 3


class ReplicaOutcomes:
    """It collects nothing from a server by itself."""

    def __init__(self, action: Action) -> None:
        self._action = action
        self._texts: list[str] = []
        self._states: Counter[int] = Counter()
        self._harmed: Counter[int] = Counter()
        self._harms: dict[int, dict[object, str]] = defaultdict(dict)

    def add(self, material: Material, judged: Judged) -> None:
        number = max(judged.state.statement, 0)
        if not material.peers or judged.result.verdict not in JUDGED:
            return
        self._texts = [shortened(text_of(each.command)) for each in material.record.statements]
        harms = {
            (finding.kind, finding.bug or finding.signature): finding.message
            for finding in judged.result.findings
            if finding.node != material.record.node or finding.kind == Kind.DIVERGENCE
            if finding.symptom != Symptom.DDL_ORPHANS
        }
        self._states[number] += 1
        self._harmed[number] += bool(harms)
        self._harms[number] = harms | self._harms[number]

    def summary(self) -> list[StatementOnReplicas]:
        return [
            StatementOnReplicas(
                self._action.line(self._action.prepared + number),
                text,
                self._states[number],
                self._harmed[number],
                list(self._harms[number].values())[:_MOST_HARMS],
            )
            for number, text in enumerate(self._texts)
        ]
