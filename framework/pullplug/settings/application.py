"""[tool.pullplug.app] in pyproject.toml, which is also what `pullplug app` is given."""

import re
import shlex
import sys
from pathlib import Path

import msgspec

from pullplug.errors import PullplugError
from pullplug.runtimes.confinement.bounds import ANYWHERE, host_and_port
from pullplug.text import check_choice

SERVER_FAULTS = ("lost-reply", "cut", "deadlock", "kill", "power-cut", "restart", "silence")
CLUSTER_FAULTS = ("failover", "switchover")
TOPOLOGIES = ("replication", "galera", "group-replication", "replica-set")
FOLDER_VARIABLE = "PULLPLUG_APP_FOLDER"
"""With this, the application runs there, and not in the folder of its pyproject.toml."""
_MONGODB_QUERY = re.compile(r"\s*(\{|db\.|[\w-]+\.[\w.-]+\s*$)")


class AppSettings(
    msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True, omit_defaults=True
):
    command: list[str] | str
    confirmed: str
    stored: str
    faults: list[str] = []
    cluster: bool = False
    topology: str = ""
    drive: list[str] | str = ""
    ready: str = ""
    database: str = ""
    at: str = ""
    start_timeout: float = 30
    reach: list[str] = []

    def check(self) -> None:
        if not words_of(self.command):
            raise PullplugError("The application needs a command.")
        words_of(self.drive)
        confirmation_pattern(self.confirmed)
        statement_pattern(self.at)
        if not self.stored.strip():
            raise PullplugError("The query of the stored keys is empty.")
        for fault in self.faults:
            check_choice("fault", fault, (*SERVER_FAULTS, *CLUSTER_FAULTS))
        if self.topology:
            check_choice("topology", self.topology, TOPOLOGIES)
        for address in self.reach:
            parse_reach(address, Path())
        if not 0 < self.start_timeout <= 3600:
            raise PullplugError("start-timeout is more than 0 seconds, and 3600 at most.")

    def chosen_faults(self) -> list[str]:
        clustered = self.cluster or self.topology
        usual = [*SERVER_FAULTS, *(CLUSTER_FAULTS if clustered else ())]
        return list(dict.fromkeys(self.faults)) or usual

    @property
    def is_for_mongodb(self) -> bool:
        return bool(_MONGODB_QUERY.match(self.stored))


def words_of(command: list[str] | str) -> list[str]:
    """One text is split as a shell would split it. {python} is the Python that runs pullplug."""
    try:
        words = shlex.split(command) if isinstance(command, str) else command
        return [sys.executable if word == "{python}" else word for word in words]
    except ValueError as error:
        raise PullplugError(f"Cannot split the command {command!r} into words: {error}.") from error


def parse_reach(address: str, here: Path) -> str:
    """Check a value of --reach. The path of a Unix socket is made absolute."""
    if address == ANYWHERE or address.startswith("@"):
        return address
    if "/" in address and "://" not in address:
        return str(here.absolute() / Path(address).expanduser())
    try:
        if "/" not in host_and_port(address)[0]:
            return address
    except ValueError:
        pass
    raise PullplugError(
        f"--reach takes HOST:PORT, the path of a Unix socket or `{ANYWHERE}`, and not {address!r}."
    )


def confirmation_pattern(text: str) -> re.Pattern[str]:
    if not (pattern := _compiled(text, re.NOFLAG)).groups:
        raise PullplugError(
            f"The pattern {text!r} has no group. Put brackets round the key, as in "
            r"'confirmed (\S+)'."
        )
    return pattern


def statement_pattern(text: str) -> re.Pattern[str]:
    return _compiled(text, re.IGNORECASE | re.DOTALL)


def _compiled(text: str, flags: re.RegexFlag) -> re.Pattern[str]:
    try:
        return re.compile(text, flags)
    except (re.error, OverflowError, RecursionError) as error:
        raise PullplugError(f"{text!r} is not a regular expression: {error}.") from error
