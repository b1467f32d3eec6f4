"""Finds the hosts and paths to which a statement would lead a server."""

import os
import re
from collections.abc import Iterator, Sequence

from pullplug.engines.sql.classifier import verb
from pullplug.runtimes.confinement.bounds import lies_in

# The quotes are doubled or escaped in a statement that is itself a string, as PREPARE takes it.
_VALUE = r"""\s*(?::?=\s*)?(?:\\?['"])+([^'"\\]+)"""
_SOURCE = re.compile(rf"\b(?:MASTER|SOURCE)_HOST{_VALUE}", re.I)
_STARTS_REPLICA = re.compile(r"\bSTART\s+(?:ALL\s+)?(?:SLAVE|REPLICA)", re.I)
_HOSTS = re.compile(
    rf"(?:\bOPTIONS\s*\([^)]*?\b(?:HOST|SOCKET)|\bCLONE\s+INSTANCE\s+FROM\s+\S+?@"
    rf"|\b(?:wsrep_cluster_address|group_replication_group_seeds)){_VALUE}"
    r"""|\bCONNECTION\s*=\s*\\?['"]+\w+://(?:[^'"]*@)?([^'"/]+)""",
    re.I,
)
_PATHS = re.compile(
    r"(?:\b(?:DATA|INDEX)\s+DIRECTORY|\bADD\s+DATAFILE|\bINTO\s+(?:OUT|DUMP)FILE"
    r"|\b(?:GLOBAL|PERSIST|PERSIST_ONLY)\b[^;]{0,1000}?(?:_file|_filename|_path|dir|_directory)`?(?=\s*:?=))"
    rf"(?:{_VALUE}|\s*:?=\s*(?!DEFAULT|NULL|ON|OFF|\d)([@\w]+))",
    re.I,
)


class OutsideFinder:
    """Follows one server's statements, since START REPLICA names no host itself."""

    def __init__(self, datadir: str, folders: Sequence[str], network: str, guarded: bool) -> None:
        """A `guarded` server is stopped by the kernel, which cannot tell the name of a host.

        `folders` are those in which it may write, and `network` begins its peers' addresses.
        """
        self._datadir, self._folders = datadir, folders
        self._network, self._guarded = network, guarded
        self._source = ""

    def attempts(self, statement: str | bytes) -> Iterator[str]:
        """What it would do outside, such as "connect to db1"."""
        if self._guarded and verb(statement) not in ("CHANGE", "START"):
            return
        text = statement if isinstance(statement, str) else statement.decode(errors="replace")
        self._source = next(iter(_SOURCE.findall(text)), self._source)
        hosts = [self._source] if self._source and _STARTS_REPLICA.search(text) else []
        hosts += [named or in_url for named, in_url in _HOSTS.findall(text)]
        for host in hosts:
            if not (self._network and host.startswith(self._network)):
                yield f"connect to {host}"
        for path, variable in _PATHS.findall(text):
            if variable:
                yield f"write to the path that {variable} gives"
            elif not lies_in(os.path.normpath(os.path.join(self._datadir, path)), self._folders):
                yield f"write to {path}"
