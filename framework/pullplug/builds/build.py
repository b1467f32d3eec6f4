"""A base directory that holds a server, and where things are inside it."""

import hashlib
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pullplug.errors import PullplugError, os_errors

if TYPE_CHECKING:
    from pullplug.runtimes.docker.images import Image

SERVERS = ("mariadbd", "mysqld", "mongod")
PROGRAM_FOLDERS = ("bin", "sbin", "libexec", "usr/sbin", "usr/bin", "usr/libexec", ".")
PLUGIN_FOLDERS = (
    "lib*/plugin",
    "lib*/mysql/plugin",
    "lib*/mariadb/plugin",
    "plugin_output_directory",
)
# Where MySQL's and MariaDB's builds leave their programs before they are installed.
_CMAKE_FOLDERS = ("runtime_output_directory", "sql", "client")
_ASK_SECONDS = 120


@dataclass(frozen=True)
class Build:
    base: Path
    server: Path
    origin: str = field(default="a folder of this machine", kw_only=True, compare=False)
    """It completes "The build comes from ..."."""

    @property
    def container_image(self) -> "Image | None":
        """The image whose containers run this build; None if it runs natively."""
        return None

    @property
    def caveat(self) -> str | None:
        """A warning to show with this build's results, if any."""
        return None

    @property
    def takes_a_links_name(self) -> bool:
        """Whether a server that is started through a link takes that for its own path."""
        return True

    def program(self, *names: str) -> Path | None:
        """The first of the named programs that this build has."""
        return find_program(self.base, names)

    def find(self, *patterns: str) -> Path | None:
        """The first match of glob patterns, under the base directory, its usr/ or its sources."""
        for pattern in patterns:
            for root in (self.base, self.base / "usr", *_cmake_sources(self.base)):
                if found := sorted(root.glob(pattern)):
                    return found[0]
        return None

    def plugin(self, name: str) -> Path | None:
        """An SQL server's plugin or component, by its file's name without the suffix."""
        return self.find(*(f"{folder}/{name}.so" for folder in PLUGIN_FOLDERS))

    def read_text(self, path: Path) -> str:
        return path.read_text("utf-8", "replace")

    def ask(self, arguments: list[str]) -> str:
        """Run the server with `arguments`. Returns its output, or its status if it was silent."""
        try:
            done = subprocess.run(
                [self.server, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_ASK_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise PullplugError(f"Cannot run {self.server}: {error}.") from error
        return done.stdout + done.stderr or f"exit status {done.returncode}"

    def fingerprint(self, banner: str) -> str:
        """Hash the server's file and its version banner, which tells builds behind a wrapper."""
        status = self.server.stat()
        identity = f"{self.server}\n{status.st_size}\n{status.st_mtime_ns}\n{banner}"
        return hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]


def open_build(path: Path) -> Build:
    """Open the build in a base directory, or the one that a server binary belongs to."""
    path = Path(os.path.abspath(path.expanduser()))
    with os_errors(f"read path:{path}"):
        if path.is_file() and os.access(path, os.X_OK):
            nested = path.parent.name in (*PROGRAM_FOLDERS, *_CMAKE_FOLDERS)
            return Build(path.parent.parent if nested else path.parent, path)
        if not path.is_dir():
            raise PullplugError(f"path:{path} is not a folder. Name a server's base directory.")
        server = find_program(path)
    if server is None:
        raise PullplugError(
            f"path:{path} has no executable {' or '.join(SERVERS)} in bin/, sbin/ or libexec/. "
            "Name the base directory of an installed or unpacked server, or a CMake build tree."
        )
    return Build(path.parent if path.name in ("bin", "sbin") else path, server)


def _cmake_sources(base: Path) -> list[Path]:
    """Find a CMake build tree's sources, where some files stay, such as MariaDB's SQL scripts."""
    try:
        text = (base / "CMakeCache.txt").read_text(errors="replace")
    except OSError:
        return []
    return [Path(found) for found in re.findall(r"^CMAKE_HOME_DIRECTORY:\w+=(.+)", text, re.M)]


def find_program(base: Path, names: tuple[str, ...] = SERVERS) -> Path | None:
    folders = (*PROGRAM_FOLDERS, *_CMAKE_FOLDERS)
    candidates = (base / folder / name for folder in folders for name in names)
    return next((c for c in candidates if c.is_file() and os.access(c, os.X_OK)), None)
