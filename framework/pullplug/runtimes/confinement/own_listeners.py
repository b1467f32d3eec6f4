"""Tells the listeners of the processes that this run has started from all others, by /proc."""

import contextlib
import ipaddress
import os
import socket
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

from pullplug.runtimes.children import parent_ids

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_KEEPER = b"pullplug.runtimes.keeper"
_LISTENING = "0A"


class OwnListeners:
    """A program, the command that drives it and a router each have a keeper, and are one family."""

    def __init__(self) -> None:
        self._found: dict[object, tuple[str, str]] = {}
        """For each address: a descriptor in /proc that listens on it, and that socket."""

    def has_port(self, thread: int, address: Address, port: int) -> bool:
        def look() -> str | None:
            sockets = set(_listening_on(thread, address, port))
            return next((link for link, name, _ in _own_sockets() if name in sockets), None)

        return self._has((address, port), look)

    def has_socket(self, thread: int, path: str) -> bool:
        """`path` is a real path, or an abstract name after an @."""

        def look() -> str | None:
            bound = dict(_unix_sockets(thread))
            for link, name, process in _own_sockets() if bound else ():
                given = bound.get(name, "")
                # A relative path is listed as it was given.
                if given and path in (given, os.path.realpath(Path(process, "cwd", given))):
                    return link
            return None

        return self._has(path, look)

    def _has(self, address: object, look: Callable[[], str | None]) -> bool:
        with contextlib.suppress(KeyError, OSError):
            link, name = self._found[address]
            if os.readlink(link) == name:
                return True
        if not (found := look()):
            return False
        with contextlib.suppress(OSError):
            self._found[address] = found, os.readlink(found)
        return True


def _listening_on(thread: int, address: Address, port: int) -> Iterator[str]:
    """The sockets in a thread's network that may take a connection to this address."""
    for table in ("tcp", "tcp6"):
        for _, local, _, state, *rest in map(str.split, _lines(f"/proc/{thread}/net/{table}")):
            if state == _LISTENING and local.endswith(f":{port:04X}"):
                words = bytes.fromhex(local.partition(":")[0])
                count = len(words) // 4
                packed = struct.pack(f"={count}I", *struct.unpack(f">{count}I", words))
                bound = ipaddress.ip_address(packed)
                bound = getattr(bound, "ipv4_mapped", None) or bound
                takes_all = bound.is_unspecified and bound.version >= address.version
                if bound == address or (takes_all and _is_local(address)):
                    yield f"socket:[{rest[5]}]"


def _unix_sockets(thread: int) -> Iterator[tuple[str, str]]:
    for line in _lines(f"/proc/{thread}/net/unix"):
        if len(fields := line.split(None, 7)) == 8:
            yield f"socket:[{fields[6]}]", fields[7]


def _lines(table: str) -> list[str]:
    try:
        return os.fsdecode(Path(table).read_bytes()).splitlines()[1:]
    except FileNotFoundError:  # The kernel has no IPv6.
        return []


def _is_local(address: Address) -> bool:
    if address.is_loopback or address.is_unspecified:
        return True
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.bind((str(address), 0))
        return True
    return False


def _own_sockets() -> Iterator[tuple[str, str, str]]:
    """Each descriptor in /proc of the family's processes, what it leads to, and its process."""
    for process in (f"/proc/{pid}" for pid in _family()):
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(f"{process}/fd")):
                with contextlib.suppress(OSError):
                    yield entry.path, os.readlink(entry.path), process


def _family() -> list[int]:
    """All that descends from the keepers of the pytest process that this one works for."""
    parents = parent_ids()
    keeper = os.getpid() if _is_keeper(os.getpid()) else os.getppid()  # Or else this is a tap.
    found = [pid for pid, parent in parents.items() if parent == parents.get(keeper)]
    found = list(filter(_is_keeper, found))
    for member in found:
        found += [pid for pid, parent in parents.items() if parent == member]
    return found


def _is_keeper(pid: int) -> bool:
    try:
        return _KEEPER in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    except OSError:
        return False
