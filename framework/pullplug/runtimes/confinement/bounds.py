"""What a confined process may touch, and what this machine can hold it to."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

NETWORK = "10.77."
"""How the address of every native node of a cluster begins."""
ANYWHERE = "any"
"""In place of an address, this lifts the limit on a program's connections."""


@dataclass(frozen=True)
class Bounds:
    """The process's descendants have the same. They may also connect to each other."""

    folders: list[str] | None = None
    """It writes only in these. None is for a user's program, which writes where it likes."""
    sockets: list[str] = field(default_factory=list)
    """The Unix sockets that it may connect to, or folders of them."""
    ports: list[int] = field(default_factory=list)
    """Those that it may connect to on loopback."""
    hosts: list[str] = field(default_factory=list)
    """Further addresses, each as HOST:PORT."""
    network: str = ""
    """How the addresses of its cluster's nodes begin."""
    stand_ins: dict[str, str] = field(default_factory=dict)
    """For some folders of the user's, the folder of ours that it sees in place of each."""
    landlock: bool = False
    guarded: bool = True
    """Whether a guard judges its calls. Without one, a refusal is not named."""


@dataclass(frozen=True)
class Means:
    """Which ways of confining a process work on this machine."""

    guard: bool = False
    """Seccomp can pass its calls to another process."""
    landlock: bool = False
    namespaces: bool = False


def lies_in(path: str, folders: Iterable[str]) -> bool:
    return any(path == each or path.startswith(os.path.join(each, "")) for each in folders)


def host_and_port(address: str) -> tuple[str, int]:
    """Split HOST:PORT, where an IPv6 host is in brackets. Raises ValueError for anything else."""
    host, _, port = address.rpartition(":")
    if not (host and port.isascii() and port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError(address)
    return host.strip("[]"), int(port)
