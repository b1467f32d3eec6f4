"""An image's files in the cache, where its server runs like any other."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pullplug.builds import cache
from pullplug.builds.build import SERVERS, Build, open_build
from pullplug.builds.rootfs import OWN_NAME, as_root_file_system, wrap_programs
from pullplug.errors import PullplugError
from pullplug.runtimes.tar import tarfile

_USUAL_FOLDERS = ("/usr/sbin", "/usr/bin", "/usr/libexec", "/usr/local/mysql/bin", "/usr/local/bin")
# A manifest of components is one of the image's option files, and those are never read.
_UNWANTED = re.compile(
    r"(\./)?((dev|proc|sys|run|tmp|var|usr/share/(doc|man|locale))(/|$)|.*/mysqld\.my$)"
)

Environment = Sequence[str]
"""An image's variables, each as NAME=VALUE."""


@dataclass(frozen=True)
class UnpackedImage(Build):
    @property
    def takes_a_links_name(self) -> bool:
        return OWN_NAME.encode() in self.server.read_bytes()


def cache_key(digest: str) -> str:
    """How the names of an image's folders in the cache begin."""
    return digest.rpartition(":")[2][:16]


def is_unpacked(digest: str) -> bool:
    return cache.is_complete(cache.cache_root() / "images" / f"{cache_key(digest)}-tree")


def unpacked_image(
    name: str, digest: str, origin: str, extract: Callable[[Path], Environment]
) -> Build:
    """`extract` puts the image's files into a folder, unless the cache has that `digest`."""

    def fill(folder: Path) -> None:
        root = folder / "root"
        root.mkdir()
        try:
            env = extract(root)
        except tarfile.TarError as error:
            raise PullplugError(f"Cannot unpack {name}: {error}.") from error
        server = find_server(name, env, lambda path: (root / path.lstrip("/")).is_file())
        base = (root / server.parent.relative_to("/")).resolve().parent
        (folder / "usr").symlink_to(os.path.relpath(base, folder))
        programs = [p for part in ("libexec", "bin", "sbin") for p in base.glob(f"{part}/*")]
        own = [root / path.lstrip("/") for path in _folders(env, "LD_LIBRARY_PATH")]
        wrap_programs(folder, root, programs, [*own, *base.glob("lib*/mysql/private")])

    build = open_build(cache.ensure("images", f"{cache_key(digest)}-tree", fill))
    return UnpackedImage(build.base, build.server, origin=origin)


def wanted_member(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """The filter for the members of an image's archive."""
    if _UNWANTED.match(member.name) or (member.islnk() and _UNWANTED.match(member.linkname)):
        return None
    return as_root_file_system(member, folder)


def find_server(name: str, env: Environment, exists: Callable[[str], bool]) -> Path:
    """The server's path inside an image."""
    for server in SERVERS:
        for folder in (*_folders(env, "PATH"), *_USUAL_FOLDERS):
            if exists(f"{folder}/{server}"):
                return Path("/", folder, server)
    raise PullplugError(f"The image {name} has no {' or '.join(SERVERS)} on its PATH.")


def _folders(env: Environment, variable: str) -> list[str]:
    values = (each.partition("=")[2] for each in env if each.startswith(f"{variable}="))
    return [folder for value in values for folder in value.split(":") if folder]
