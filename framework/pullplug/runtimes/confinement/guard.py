"""Judges a confined process's trapped calls, and remembers what it refused.

It stops mistakes, such as a setting that names the real server. It is no defence against hostile
code, which can change a call's arguments after they have been read.
"""

import errno
import ipaddress
import os
import socket
import struct

from pullplug.runtimes.confinement.bounds import Bounds, host_and_port, lies_in
from pullplug.runtimes.confinement.own_listeners import Address, OwnListeners
from pullplug.runtimes.tap.calls import ON_PATH, Gone, Notification, PathReader, read_memory

HARMLESS_FILES = ("/dev/null", "/dev/zero", "/dev/urandom", "/dev/random", "/dev/tty")
_OWN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self")
# The C library asks these about names of hosts and users, and sends its log to them.
_SYSTEM_SOCKETS = (
    *("/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/run/systemd/journal"),
    *("/var/lib/sss/pipes", "/run/avahi-daemon", "/dev/log"),
)
_DNS_PORT = 53
_LONGEST_ADDRESS = 128
_MOST_REFUSALS = 50


class Guard:
    def __init__(self, bounds: Bounds, log: str) -> None:
        self.refused: dict[str, str] = {}
        """For each path or address, what was tried: "write to" or "connect to"."""
        self._bounds, self._paths = bounds, PathReader(bounds.stand_ins)
        self._writable = [*HARMLESS_FILES, *_OWN_FILES, *_real([log, *(bounds.folders or ())])]
        self._sockets = _real([*bounds.sockets, *_SYSTEM_SOCKETS])
        self._own = OwnListeners()
        self._looked_up: set[tuple[Address, int]] = set()

    def judge(self, call: Notification) -> int:
        """The error with which the call must fail, or 0 if it may go on."""
        if call.name != "connect" and (call.name not in ON_PATH or self._bounds.folders is None):
            return 0
        try:
            return self._connect(call) if call.name == "connect" else self._write(call)
        except PermissionError:
            # A process that has made itself undumpable hides its calls from all but root.
            action = "connect to" if call.name == "connect" else "write to"
            return self._refuse(action, "a place that it keeps pullplug from reading", errno.EACCES)
        except (OSError, Gone):
            return 0  # The caller has died, or the kernel is about to refuse the arguments.

    def _write(self, call: Notification) -> int:
        named = self._paths.read(call)
        # Servers make each folder on the way to a file, and remove files in case they are there.
        if named.kind in ("mkdir", "symlink"):
            changes = not os.path.lexists(named.path)
        else:
            changes = os.path.lexists(named.path) or named.creates
        for path in filter(None, (named.path, named.new_path)) if changes else ():
            if not lies_in(path, self._writable):
                return self._refuse("write to", path, errno.EACCES)
        return 0

    def _connect(self, call: Notification) -> int:
        descriptor, pointer, length = call.args[:3]
        raw = read_memory(call.thread, pointer, min(length & 0xFFFFFFFF, _LONGEST_ADDRESS))
        family = struct.unpack("=H", raw.ljust(2)[:2])[0]
        if family == socket.AF_UNIX:
            name, is_allowed = self._unix(call.thread, raw[2:])
        elif family in (socket.AF_INET, socket.AF_INET6) and len(raw) >= 8:
            link = f"/proc/{call.thread}/fd/{descriptor & 0xFFFFFFFF}"
            # Connecting a datagram socket sends nothing. Looking up a name does it.
            if b"TCP" not in os.getxattr(link, "system.sockprotoname"):
                return 0
            address, port = _ip_address(family, raw), int.from_bytes(raw[2:4])
            name = f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
            is_allowed = self._may_reach(call.thread, address, port)
        else:
            return 0
        if not is_allowed:
            return self._refuse("connect to", name, errno.ECONNREFUSED)
        self.refused.pop(name, None)  # It was only waiting for a listener of its own to open.
        return 0

    def _unix(self, thread: int, raw: bytes) -> tuple[str, bool]:
        if raw.startswith(b"\0"):  # An abstract socket, which has no file.
            name = "@" + os.fsdecode(raw[1:].replace(b"\0", b"@"))
            return name, name in self._bounds.sockets or self._own.has_socket(thread, name)
        given = os.fsdecode(raw.partition(b"\0")[0])
        path = os.path.realpath(os.path.join(os.readlink(f"/proc/{thread}/cwd"), given))
        return path, lies_in(path, self._sockets) or self._own.has_socket(thread, path)

    def _may_reach(self, thread: int, address: Address, port: int) -> bool:
        bounds = self._bounds
        if port == _DNS_PORT or (bounds.network and str(address).startswith(bounds.network)):
            return True
        if port in bounds.ports and (address.is_loopback or address.is_unspecified):
            return True
        if (address, port) not in self._looked_up:
            # A name is looked up at each miss, since its addresses may change.
            for host, its_port in map(host_and_port, bounds.hosts):
                if its_port == port:
                    self._looked_up |= {(each, port) for each in _addresses_of(host)}
        return (address, port) in self._looked_up or self._own.has_port(thread, address, port)

    def _refuse(self, action: str, name: str, error: int) -> int:
        if len(self.refused) < _MOST_REFUSALS:
            self.refused[name] = action
        return error


def _real(paths: list[str]) -> list[str]:
    return [os.path.realpath(path) for path in paths]


def _ip_address(family: int, raw: bytes) -> Address:
    if family == socket.AF_INET:
        return ipaddress.IPv4Address(raw[4:8])
    address = ipaddress.IPv6Address(raw[8:24].ljust(16, b"\0"))
    return address.ipv4_mapped or address


def _addresses_of(host: str) -> list[Address]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return [ipaddress.ip_address(each[4][0]) for each in found]
