"""The servers of a run, each found once."""

from collections import Counter
from collections.abc import Sequence

from pullplug.builds.source import NoSource
from pullplug.builds.spec import DEFAULT_SPECS, IMAGES, parse_spec
from pullplug.engines.identify import Target, find_target
from pullplug.engines.upgrade import DEFAULT_SUCCESSORS
from pullplug.errors import PullplugError
from pullplug.results.model import Dbms


class Servers:
    def __init__(self, named: list[str], runtime: str | None, upgrades: Sequence[str]) -> None:
        self._runtime = runtime
        self._upgrades = list(map(parse_spec, upgrades or (() if named else DEFAULT_SUCCESSORS)))
        self._named = bool(named)
        specs = [parse_spec(text) for text in dict.fromkeys(named or DEFAULT_SPECS)]
        for label, count in Counter(spec.label for spec in specs).items():
            if count > 1:
                raise PullplugError(f"Two servers have the label {label}. Write --dbms LABEL=SPEC.")
        self._specs = {spec.label: spec for spec in specs}
        self._found: dict[str, Target | NoSource] = {}
        self.labels = list(self._specs)

    def target(self, label: str) -> Target:
        """Raises NoSource, which skips, only for a default server that cannot be had."""
        if label not in self._found:
            try:
                self._found[label] = find_target(self._specs[label], runtime=self._runtime)
            except NoSource as error:
                if self._named:
                    raise PullplugError(str(error)) from error
                self._found[label] = error
        found = self._found[label]
        if isinstance(found, NoSource):
            raise found
        return found

    def successor(self, target: Target) -> Target | None:
        """The oldest server of the same family that is newer."""
        old = target.engine.identity
        # A spec that names another family is not worth a download.
        others = set(IMAGES) - {old.family}
        found = [self.target(label) for label in self.labels if self._named]
        found += [
            find_target(s, runtime=self._runtime) for s in self._upgrades if s.scheme not in others
        ]
        newer = [
            each
            for each in found
            if each.dbms.family == old.family and each.engine.identity.version > old.version
        ]
        return min(newer, key=lambda each: each.engine.identity.version, default=None)

    def dbms(self, label: str) -> Dbms:
        """As much as is known without fetching a default server, whose family is its scheme."""
        found = self._found.get(label)
        if isinstance(found, Target):
            return found.dbms
        return Dbms(label, self._specs[label].scheme, spec=str(self._specs[label]))

    def pinned(self) -> list[str]:
        """Specs that give a worker the very builds that were found here."""
        return [f"{label}={self.dbms(label).spec}" for label in self.labels] if self._named else []
