"""Servers from a distribution's packages, unpacked with their libraries and never installed."""

import io
import platform
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from debian.arfile import ArFile
from debian.debian_support import Version as DebianVersion

from pullplug.builds import apt_mirror
from pullplug.builds.apt_mirror import Package
from pullplug.builds.download import progress_bars
from pullplug.builds.rootfs import as_root_file_system, wrap_programs
from pullplug.builds.source import NoSource, Withdrawn
from pullplug.builds.spec import newest, parse_version
from pullplug.runtimes.tar import tarfile
from pullplug.zstd import zstd

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
UNSTABLE = "sid"


@dataclass(frozen=True)
class _Product:
    suites: Mapping[str, Mapping[str, str]]
    """By distribution and series. It only says where to look: the index gives the version."""
    parts: Sequence[str]
    """Each is a package, with the family's name before it."""
    test_parts: Sequence[str]
    companions: Sequence[str] = ()
    unstable: Sequence[str] = ()
    """Series that only sid has. It changes daily, so it is read only if one of them is named."""


_PRODUCTS = {
    "mariadb": _Product(
        {
            "debian": {"10.5": "bullseye", "10.11": "bookworm", "11.8": "trixie"},
            "ubuntu": {"10.6": "jammy", "10.11": "noble", "11.8": "resolute"},
        },
        ("server-core", "server", "client-core", "client", "backup", "plugin-rocksdb"),
        ("test", "test-data"),
        # Galera's state transfer needs the last two.
        ("galera-4", "socat", "lsof"),
    ),
    "mysql": _Product({}, ("server-core", "client-core"), ("testsuite",), unstable=("9.7",)),
}


class Archive:
    """The packages on this machine's mirrors."""

    def __init__(self) -> None:
        self._indexes: dict[str, list[Package]] = {}
        # At a release's end of life, its security updates are deleted before their index is.
        self._withdrawn: set[str] = set()

    @property
    def distribution(self) -> str:
        return "ubuntu" if "ubuntu" in self._mirrors()[0] else "debian"

    def packages(self, suite: str) -> list[Package]:
        if suite == UNSTABLE and self.distribution != "debian":
            raise NoSource(
                f"Only Debian has this. Set {apt_mirror.SETTING} to a URL that ends in /debian."
            )
        if suite not in self._indexes:
            pockets = ("",) if suite == UNSTABLE else ("", "-updates", "-security")
            self._indexes[suite] = [
                package
                for mirror in self._mirrors()
                for pocket in pockets
                for package in apt_mirror.read_suite(
                    mirror, suite + pocket, _ARCHITECTURES[platform.machine()]
                )
            ]
        return [package for package in self._indexes[suite] if package.suite not in self._withdrawn]

    def unpack(self, title: str, packages: Sequence[Package], folder: Path) -> None:
        """Unpack packages into one tree, and give each of its programs a wrapper in bin/."""
        with progress_bars() as bars, ThreadPoolExecutor(4) as pool:
            task = bars.add_task(title, total=sum(package.size for package in packages))

            def fetch(package: Package) -> bytes:
                try:
                    return apt_mirror.fetch_checked(
                        package.url, package.sha256, lambda size, _: bars.advance(task, size)
                    )
                except Withdrawn:
                    self._withdrawn.add(package.suite)
                    raise

            for content in pool.map(fetch, packages):
                _unpack(content, folder)
        programs = [*folder.glob("usr/bin/*"), *folder.glob("usr/sbin/*")]
        wrap_programs(folder, folder, programs, list(folder.glob("usr/lib/mysql-router")))

    def _mirrors(self) -> list[str]:
        mirrors = apt_mirror.mirrors()
        if sys.platform != "linux" or platform.machine() not in _ARCHITECTURES or not mirrors:
            raise NoSource(
                "This comes from a Debian or Ubuntu mirror, for Linux on x86-64 or Arm64, and "
                f"this machine names none. Set {apt_mirror.SETTING} to a mirror's URL (it ends "
                "in /debian or /ubuntu), or use --dbms path:DIR."
            )
        return mirrors


class DebianSource:
    name = "the distribution's mirror"

    def __init__(self, family: str) -> None:
        self._family, self._product, self._archive = family, _PRODUCTS[family], Archive()

    def versions(self, prefix: str = "") -> list[str]:
        core = f"{self._family}-server-core"
        cores = (package for package in self._packages(prefix) if package.name.startswith(core))
        unread = () if prefix else self._product.unstable
        return sorted({*map(upstream, cores), *unread}, key=parse_version)

    def install(self, version: str, folder: Path) -> None:
        self._install(version, folder, self._product.parts, self._product.companions)

    def install_tests(self, version: str, folder: Path) -> None:
        """Unpack the vendor's test suite of this release, and the programs that run it."""
        self._install(version, folder, self._product.test_parts, ())

    def _install(
        self, version: str, folder: Path, parts: Sequence[str], companions: Sequence[str]
    ) -> None:
        family, series = self._family, ".".join(version.split(".")[:2])
        index = [
            package
            for package in self._packages(version)
            if not package.name.startswith(family) or upstream(package) == version
        ]
        # Older packages have the series in their names, and some platforms lack some parts.
        names = (f"{family}-{part}{suffix}" for part in parts for suffix in ("", f"-{series}"))
        offered = {package.name for package in index}
        if not (own := [name for name in names if name in offered]):
            raise NoSource(f"The mirror has no {family}-{parts[0]} of the release {version}.")
        chosen = with_libraries(index, [*own, *companions])
        self._archive.unpack(f"{family} {version}", chosen, folder)

    def _packages(self, prefix: str) -> list[Package]:
        series = ".".join(prefix.split(".")[:2])
        if series in self._product.unstable:
            return self._archive.packages(UNSTABLE)
        suites = self._product.suites[self._archive.distribution] if self._product.suites else {}
        return [
            package
            for carried, suite in suites.items()
            if newest(series, [carried])
            for package in self._archive.packages(suite)
        ]


def upstream(package: Package) -> str:
    return ".".join(map(str, parse_version(package.version.split(":")[-1])))


def with_libraries(index: Iterable[Package], names: Sequence[str]) -> list[Package]:
    """Choose the named packages and the shared libraries that they need, down to the C library."""
    offered: dict[str, list[Package]] = {}
    for package in index:
        offered.setdefault(package.name, []).append(package)
    if missing := [name for name in names if name not in offered]:
        raise NoSource(f"The mirror has no package {', '.join(missing)}.")
    wanted = list(names)
    chosen: dict[str, Package] = {}
    while wanted:
        name = wanted.pop()
        if name in offered and name not in chosen:
            chosen[name] = max(offered[name], key=lambda package: DebianVersion(package.version))
            needs = re.findall(r"(?:^|, )((?:lib|zlib)[^\s,:]+)", chosen[name].depends)
            wanted += [need for need in needs if not need.endswith("-perl")]
    return list(chosen.values())


def _unpack(deb: bytes, folder: Path) -> None:
    members = ArFile(fileobj=io.BytesIO(deb)).getmembers()
    member = next(m for m in members if m.name.startswith("data.tar"))
    content = member.read()
    if member.name.endswith(".zst"):
        content = zstd.decompress(content)
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        archive.extractall(folder, filter=_inside_the_tree)


def _inside_the_tree(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    if re.match(r"\./(etc|usr/share/(doc|man|locale))/", member.name):
        return None
    return as_root_file_system(member, folder)
