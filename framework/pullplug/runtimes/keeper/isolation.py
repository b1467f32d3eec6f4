"""Moves the keeper into namespaces of its own, where it may mount and make networks."""

import fcntl
import functools
import os
import socket
import struct
import sys
from pathlib import Path

from pullplug.errors import Unavailable
from pullplug.runtimes import linux

NEW_MOUNTS, NEW_USER, NEW_NETWORK = 0x00020000, 0x10000000, 0x40000000
_RECURSIVE, _SLAVE = 1 << 14, 1 << 19
_NO_SUID, _NO_DEVICES = 2, 4
_SET_FLAGS, _UP = 0x8914, 1

ADVICE = (
    "Allow user namespaces (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0), "
    "run as root, or use --dbms-runtime docker."
)


@functools.cache
def isolate() -> None:
    """From now on, the keeper's mounts are its own and its later children's, and die with them.

    The user keeps the same id inside, so servers run with no more rights than before.
    """
    if sys.platform != "linux":
        raise Unavailable("namespaces", "Only Linux has namespaces. Use --dbms-runtime docker.")
    user, group = os.geteuid(), os.getegid()
    try:
        try:
            linux.unshare(NEW_MOUNTS)
        except PermissionError:
            linux.unshare(NEW_USER | NEW_MOUNTS)
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        linux.mount("none", "/", "", _RECURSIVE | _SLAVE)
    except OSError as error:
        message = f"This user cannot make namespaces here ({error.strerror}). {ADVICE}"
        raise Unavailable("namespaces", message) from error


def new_network() -> int:
    """Move into a new network namespace with only a loopback. The result keeps it alive."""
    isolate()
    linux.unshare(NEW_NETWORK)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    return os.open("/proc/self/ns/net", os.O_RDONLY)


def mount_tmpfs(folder: str, size: int) -> None:
    isolate()
    try:
        linux.mount("pullplug", folder, "tmpfs", _NO_SUID | _NO_DEVICES, f"size={size},mode=700")
    except OSError as error:
        message = f"This user cannot mount a tmpfs here ({error.strerror}). {ADVICE}"
        raise Unavailable("namespaces", message) from error
