"""A base directory that holds a server, and where things are inside it."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from pullplug.errors import PullplugError

SERVERS = ("mariadbd", "mysqld", "mongod")
_PROGRAM_FOLDERS = ("bin", "sbin", "libexec", "usr/sbin", "usr/bin", "usr/libexec", ".")


@dataclass(frozen=True)
class Build:
    base: Path
    server: Path

    def program(self, *names: str) -> Path | None:
        """The first of the named programs that this build has."""
        return _program(self.base, names)

    def find(self, *patterns: str) -> Path | None:
        """The first match of glob patterns, under the base directory or under its usr/."""
        for pattern in patterns:
            for root in (self.base, self.base / "usr"):
                if found := sorted(root.glob(pattern)):
                    return found[0]
        return None

    def fingerprint(self, banner: str) -> str:
        """Changes when the server is rebuilt. The banner speaks for one behind a wrapper."""
        status = self.server.stat()
        identity = f"{self.server}\n{status.st_size}\n{status.st_mtime_ns}\n{banner}"
        return hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]


def open_build(path: Path, servers: tuple[str, ...] = SERVERS) -> Build:
    """The build in a base directory, or the one that a server binary belongs to."""
    path = Path(os.path.abspath(path.expanduser()))
    try:
        if path.is_file() and os.access(path, os.X_OK):
            nested = path.parent.name in _PROGRAM_FOLDERS
            return Build(path.parent.parent if nested else path.parent, path)
        if not path.is_dir():
            raise PullplugError(f"path:{path} is not a folder. Name a server's base directory.")
        if path.name in ("bin", "sbin") and (server := _program(path, servers)):
            return Build(path.parent, server)
        server = _program(path, servers)
    except OSError as error:
        raise PullplugError(f"Cannot read path:{path}: {error.strerror}.") from error
    if server is None:
        raise PullplugError(
            f"path:{path} has no executable {' or '.join(servers)} in bin/, sbin/ or libexec/. "
            "Name the base directory of an installed or unpacked server."
        )
    return Build(path, server)


def _program(base: Path, names: tuple[str, ...]) -> Path | None:
    candidates = (base / folder / name for folder in _PROGRAM_FOLDERS for name in names)
    return next((c for c in candidates if c.is_file() and os.access(c, os.X_OK)), None)
