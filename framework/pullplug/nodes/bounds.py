"""The errors for a server that leads outside its own folder and its own cluster."""

from collections.abc import Mapping

from pullplug.engines.sql.outside import OutsideFinder
from pullplug.errors import LeftBounds
from pullplug.runtimes.confinement.bounds import NETWORK
from pullplug.runtimes.sandbox import Sandbox

_NAMES_HOSTS = ("replsetreconfig", "replsetinitiate", "addshard", "clonecollection")
_WRITES = (
    "Give it a path inside its datadir, or name a folder that it may write to with --writable."
)
_CONNECTIONS = "It reaches only its own cluster."


class StatementScreen:
    """Refuses a statement before it is sent, where the kernel could not stop it or name it."""

    def __init__(self, node: str, sandbox: Sandbox) -> None:
        layout = sandbox.layout
        network = NETWORK if sandbox.is_guarded else f"{layout.peer.rpartition('.')[0]}."
        network = network if layout.peer else ""
        self._finder = OutsideFinder(
            str(layout.data), sandbox.writable, network, sandbox.is_guarded
        )
        self._node, self._screens_commands = node, not (sandbox.is_guarded or layout.peer)

    def __call__(self, statement: str | bytes) -> None:
        if attempts := list(self._finder.attempts(statement)):
            raise left_bounds(f"A statement was not sent, since {self._node} would", attempts)

    def command(self, command: Mapping[str, object]) -> None:
        """The same for a MongoDB command."""
        if self._screens_commands and (name := next(iter(command), "")).lower() in _NAMES_HOSTS:
            attempt = f"connect to the hosts of {name}"
            raise left_bounds(f"A command was not sent, since {self._node} would", [attempt])


def left_bounds(subject: str, attempts: list[str]) -> LeftBounds:
    advice = dict.fromkeys(
        _WRITES if each.startswith("write") else _CONNECTIONS for each in attempts
    )
    more = f" and {len(attempts) - 2} more" if len(attempts) > 2 else ""
    what = f"{subject} {' and '.join(attempts[:2])}{more}"
    return LeftBounds(f"{what}, which is outside its test. {' '.join(advice)}")
