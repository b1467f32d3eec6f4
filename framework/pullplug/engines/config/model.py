"""A config file as it was written, and as it will be used."""

from dataclasses import dataclass, field
from pathlib import Path

from pullplug.engines.identity import MONGO_FAMILIES, belongs
from pullplug.engines.setup import Option
from pullplug.results.model import ConfigChange

MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Entry:
    name: str
    value: str | None = field(repr=False)
    """It may be a password, so only the value of an option that is kept may be shown."""
    place: str
    """FILE:LINE."""
    group: str = ""


@dataclass(frozen=True)
class UserConfig:
    path: Path
    family: str | None
    mongo: bool
    entries: tuple[Entry, ...]
    groups: tuple[tuple[str, str], ...] = ()
    """Each group of a my.cnf, with the place where it first opens."""
    ignored: tuple[Path, ...] = ()

    def applies_to(self, family: str) -> bool:
        return belongs(family, self.family or family) and self.mongo == (family in MONGO_FAMILIES)


@dataclass
class Adapted:
    """What one server runs with, in place of the user's files."""

    options: list[Option] = field(default_factory=list)
    cluster_options: list[Option] = field(default_factory=list)
    """Added to `options` on the nodes of a cluster."""
    places: dict[str, str] = field(default_factory=dict)
    """Where each kept option was last set."""
    changes: list[ConfigChange] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    """What the file asks for that the run says nothing about."""
    memory_bytes: int = 0
    disk_bytes: int = 0
    redo_bytes: int | None = None
    """The redo capacity before any scaling."""
    standalone: bool = False
    semi_sync: bool = False
    write_concern: dict[str, int] | None = None
    """Set if the server cannot honour the usual one."""

    def keep(self, entry: Entry, name: str) -> None:
        self.options.append((name, entry.value))
        self.places[name] = entry.place

    def replace(self, entry: Entry, name: str, value: str, why: str) -> None:
        self.options.append((name, value))
        self.places[name] = entry.place
        self.changes.append(ConfigChange(entry.name, entry.place, f"set to {value}: {why}"))

    def keep_for_clusters(self, entry: Entry, name: str, value: str, why: str) -> None:
        # The loose_ prefix lets another kind of cluster, which lacks the option's plugin, start.
        self.cluster_options.append((f"loose_{name}", value))
        self.places[name] = entry.place
        self.changes.append(ConfigChange(entry.name, entry.place, why))

    def drop(self, entry: Entry, why: str, caveat: str = "") -> None:
        self.changes.append(ConfigChange(entry.name, entry.place, f"dropped: {why}"))
        if caveat and caveat not in self.caveats:
            self.caveats.append(caveat)
