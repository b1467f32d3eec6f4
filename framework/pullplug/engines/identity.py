"""Which server a binary is, going by what it says of itself."""

import re
from dataclasses import dataclass

from pullplug.builds.spec import Version, parse_version

SQL_FAMILIES = ("mysql", "percona", "pxc", "mariadb")
MONGO_FAMILIES = ("mongodb", "psmdb")
GROUPS = {"sql": SQL_FAMILIES, "mongo": MONGO_FAMILIES}
FAMILY_NAMES = (*SQL_FAMILIES, *MONGO_FAMILIES, *GROUPS)

# The first pattern that is found in the output of --version decides.
_BANNERS = (
    # Percona adds its release, as in v7.0.12-7. MongoDB's own suffixes have letters in them.
    ("psmdb", r"^db version v([0-9.]+)-[0-9.]+\s*$"),
    ("mongodb", r"^db version v([0-9.]+)"),
    ("mariadb", r"\bVer ([0-9.]+)\S*-MariaDB"),
    ("pxc", r"\bVer ([0-9.]+).*Percona XtraDB Cluster"),
    ("percona", r"\bVer ([0-9.]+).*Percona Server"),
    ("mysql", r"\bVer ([0-9]+\.[0-9]+\.[0-9]+)\S* for "),
)


@dataclass(frozen=True)
class Identity:
    family: str
    version: Version
    banner: str

    @property
    def release(self) -> str:
        return ".".join(map(str, self.version))

    def __str__(self) -> str:
        return f"{self.family} {self.release}"


def read_banner(banner: str) -> Identity | None:
    for family, pattern in _BANNERS:
        if found := re.search(pattern, banner, re.M):
            return Identity(family, parse_version(found[1]), banner)
    return None


def belongs(family: str, name: str) -> bool:
    """Whether `name`, a family or a group of them, covers `family`."""
    return family in GROUPS.get(name, (name,))
