"""The interfaces between a node and the place where it runs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Protocol, runtime_checkable

from pullplug.runtimes.link_shape import LinkReading, LinkShape
from pullplug.runtimes.loop_disk import LoopDisk
from pullplug.runtimes.tap.client import Tap

Link = tuple[str, str]
"""From one node to another, by their names."""
ELSEWHERE = ".elsewhere"
"""The folder in a copied datadir that has what the original keeps in other folders."""


@dataclass(frozen=True)
class Endpoint:
    """How pytest reaches a node: by a Unix socket if there is one, or else by loopback."""

    socket: str = ""
    port: int = 0
    password: str = field(default="", repr=False)
    hides_rows: bool = False
    """The server holds the user's real rows, which its errors must not quote."""


@dataclass(frozen=True)
class Layout:
    """A node's places, as its server sees them."""

    root: PurePosixPath
    socket: PurePosixPath
    host: str
    """The address on which the server listens, where it must listen on one."""
    port: int
    as_root: bool
    password: str = field(default="", repr=False)
    """If there is one, clients come by `host` and `port`, and the server must demand it."""
    first_boot: bool = False
    """The password must still be set in the datadir."""
    peer: str = ""
    """The address at which the other nodes of its cluster reach it, on a private network."""

    @property
    def data(self) -> PurePosixPath:
        return self.root / "data"

    @property
    def tmp(self) -> PurePosixPath:
        return self.root / "tmp"

    @property
    def run(self) -> PurePosixPath:
        """For the option file and the pid file. Disk faults do not reach it."""
        return self.socket.parent


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    files: Mapping[str, str] = field(default_factory=dict)
    """Text files to put into the layout's `run` folder first, by name."""
    env: Mapping[str, str] = field(default_factory=dict)
    private_files: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Like `files`, but they hold the layout's password, and no report keeps them."""
    only_read: bool = False
    """It gets no statement of the user's. If the kernel confines it, no guard needs to name what
    that refuses, which would cost a sweep a twentieth of its rate."""
    elsewhere: tuple[str, ...] = ()
    """Folders outside the user's datadir that hold its tables. The program sees their copies,
    which are under the same paths in the datadir's ELSEWHERE."""

    @property
    def needs_mounts(self) -> str:
        """Why it cannot be started where there is no mount namespace."""
        return (
            f"Your datadir has tables in {self.elsewhere[0]}, and here a server cannot be given a "
            "copy in that folder's place."
        )


@dataclass(frozen=True)
class SandboxRequest:
    """What a node needs of its sandbox. A runtime raises Unavailable for what it cannot give."""

    name: str
    mappable: str = ""
    """Matches the files that the server cannot run without mapping."""
    memory_mb: int | None = None
    volume_mb: int | None = None
    """Put the layout's root on a volume of this size, which outlasts the server's boots."""
    networked: bool = False
    """Put it on the runtime's private network."""
    real_fs: str = ""
    """Put the layout's root on this file system, on a loop device whose power can be cut."""
    writable: tuple[Path, ...] = ()
    """Folders that it may write to, besides the runtime's own."""
    port: int = 0
    """Use this port and not a free one, for a copy of a datadir that names its port."""


class Process(Protocol):
    def status(self) -> int | None:
        """The exit status, negative for a signal; None while it runs."""

    def signal(self, number: int) -> None: ...

    def freeze(self, frozen: bool) -> None: ...

    def is_frozen(self) -> bool:
        """As the kernel or the container engine reports it."""

    def cpu_seconds(self) -> float | None: ...

    def stacks(self) -> str:
        """What each thread is doing, as well as can be told."""

    def refused(self) -> list[str]:
        """What it has been kept from doing, such as "write to /var/log/a.log"."""


@runtime_checkable
class LimitedProcess(Protocol):
    """A process of a runtime that can limit memory."""

    def hit_memory_limit(self) -> bool:
        """Whether the kernel has killed it at the limit that its scenario set."""


@runtime_checkable
class MappedProcess(Protocol):
    """A process of this machine, which has inherited our limits."""

    def mapped_bytes(self) -> int:
        """The size of its address space; 0 once it has gone."""


class Sandbox(Protocol):
    """One node's files and processes."""

    layout: Layout
    endpoint: Endpoint
    loop_disk: LoopDisk | None
    """The real file system that was asked for, if any."""
    is_guarded: bool
    """Whether each write and connection that leads outside is refused, and named."""
    has_own_network: bool
    """Whether a port on which its server listens is out of this machine's reach."""
    writable: tuple[str, ...]
    """The folders in which its server may write."""

    def local_root(self) -> Path:
        """The layout's root, as pytest can open it. Raises Unavailable if it cannot."""

    def tap(self) -> Tap: ...

    def start(self, launch: Launch, log: Path, tapped: bool) -> Process:
        """Start a program, with its output going to `log` on this machine."""

    def load_data(self, source: Path) -> None:
        """Replace the datadir with a copy of `source`."""

    def save_data(self, destination: Path, max_bytes: int | None = None) -> bool:
        """Copy the datadir with its holes, over any earlier copy, unless it exceeds `max_bytes`."""

    def data_files(self) -> dict[str, int]:
        """The size of each file, by its path in the datadir."""

    def set_ballast(self, size: int) -> None:
        """Take up this many bytes of the sandbox's volume, in a file beside the datadir."""

    def grow_ballast(self, size: int) -> None:
        """Add this many bytes to the ballast, or as many as the volume still has."""

    def free_bytes(self) -> int:
        """What the file system says is free on the sandbox's volume."""

    def collect(self, destination: Path) -> None:
        """Move out what explains a crash: core files, and the tap's own log."""


class Network(Protocol):
    """What lies between the networked sandboxes. Clients do not go through it."""

    def drop(self, links: Collection[Link]) -> None:
        """From now on, silently drop the packets on these links and on no others."""

    def dropped(self) -> set[Link]:
        """The links that carry nothing, as found from inside the nodes' own namespaces."""

    def shape(self, links: Collection[Link], shape: LinkShape | None) -> None:
        """Make these links slow or lossy, or with None plain again."""

    def measure(self, links: Collection[Link]) -> dict[Link, LinkReading]:
        """What probes find of these slow links, from inside the nodes' own namespaces."""


class Runtime(Protocol):
    def network(self) -> Network: ...

    def sandbox(self, request: SandboxRequest) -> Sandbox: ...

    def tap_problem(self) -> str | None:
        """Why there can be no I/O tap here, with advice; None if there can."""

    def has_namespaces(self) -> bool:
        """Whether each server can get a network and mounts of its own."""

    def scratch(self) -> Path:
        """A folder on this machine that lasts as long as the runtime."""

    def close(self) -> None:
        """End every process, and remove every file."""
