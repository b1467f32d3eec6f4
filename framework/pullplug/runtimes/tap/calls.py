"""Turns a trapped system call into what it would do to which file, by reading /proc."""

from __future__ import annotations

import os
import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING

# pytest imports this module by way of the rules, on any system, and seccomp is Linux's alone.
if TYPE_CHECKING:
    from pullplug.runtimes.tap.seccomp import Notification

_AT_FDCWD = -100
_RWF_DURABLE, _RWF_APPEND = 0x2 | 0x4, 0x10
_MAP_ANONYMOUS = 0x20
_MAX_PATH = 4096
_MAX_HANDLES = 512

# The kind of each call on a descriptor, and which argument the descriptor is.
_ON_DESCRIPTOR = {
    **dict.fromkeys(("write", "pwrite64", "writev", "pwritev", "pwritev2"), ("write", 0)),
    **dict.fromkeys(("fsync", "fdatasync"), ("sync", 0)),
    "ftruncate": ("truncate", 0),
    "fallocate": ("allocate", 0),
    "mmap": ("map", 4),
    "sendfile": ("copy", 0),
    "splice": ("copy", 2),
    "copy_file_range": ("copy", 2),
}
# The kind of each call on a path, and whether a folder's descriptor comes before the path.
_ON_PATH = {
    **dict.fromkeys(("open", "creat"), ("create", False)),
    **dict.fromkeys(("renameat", "renameat2"), ("rename", True)),
    "openat": ("create", True),
    "rename": ("rename", False),
    "truncate": ("truncate", False),
    "unlink": ("unlink", False),
    "unlinkat": ("unlink", True),
    "mkdir": ("mkdir", False),
    "mkdirat": ("mkdir", True),
}


class Gone(Exception):
    """The caller died, or passed a descriptor or a pointer that the kernel will refuse."""


@dataclass(slots=True)
class Call:
    notification: Notification
    kind: str
    path: str
    """Relative to the watched folder."""
    link: str
    """A name by which the tap can open the file."""
    offset: int = 0
    length: int = 0
    flags: int = 0
    """The descriptor's or the open's flags, or fallocate's mode."""
    target: str = ""
    """Where a rename leads, as an absolute path."""

    def describe(self) -> str:
        extent = f", {self.length} bytes at {self.offset}" if self.kind == "write" else ""
        return f"{self.notification.name}({self.path}{extent})"


class Decoder:
    def __init__(self, root: str) -> None:
        self._root = os.path.realpath(root) + "/"
        self._fdinfo: dict[tuple[int, int], int] = {}

    def decode(self, notification: Notification) -> Call | None:
        """None for a call that cannot change a file in the watched folder."""
        try:
            if notification.name in _ON_DESCRIPTOR:
                return self._on_descriptor(notification)
            if notification.name in _ON_PATH:
                return self._on_path(notification)
        except (FileNotFoundError, ProcessLookupError, Gone):
            return None
        return Call(notification, "sync_all", "", self._root)

    def _on_descriptor(self, notification: Notification) -> Call | None:
        _, thread, name, args = notification
        kind, position = _ON_DESCRIPTOR[name]
        if kind == "map" and args[3] & _MAP_ANONYMOUS:
            return None
        descriptor = args[position] & 0xFFFFFFFF
        link = f"/proc/{thread}/fd/{descriptor}"
        path = os.readlink(link)
        if not path.startswith(self._root):
            return None
        call = Call(notification, kind, path[len(self._root) :], link)
        if kind == "write":
            self._locate_write(call, descriptor)
        elif kind == "truncate":
            call.length = args[1]
        elif kind == "allocate":
            call.flags, call.offset, call.length = args[1:4]
        elif kind == "map":
            call.flags = self._position_and_flags(thread, descriptor)[1]
        return call

    def _locate_write(self, call: Call, descriptor: int) -> None:
        _, thread, name, args = call.notification
        call.offset, call.flags = self._position_and_flags(thread, descriptor)
        call.length = args[2]
        if "writev" in name:
            call.length = sum(size for _, size in _vectors(call.notification))
        if name[0] == "p" and args[3] >= 0:
            call.offset = args[3]
        if name == "pwritev2":
            call.flags |= os.O_DSYNC if args[5] & _RWF_DURABLE else 0
            call.flags |= os.O_APPEND if args[5] & _RWF_APPEND else 0
        if call.flags & os.O_APPEND:
            call.offset = os.stat(call.link).st_size

    def _on_path(self, notification: Notification) -> Call | None:
        _, thread, name, args = notification
        kind, relative = _ON_PATH[name]
        if not relative:
            args = [_AT_FDCWD, args[0], *([_AT_FDCWD] if kind == "rename" else []), *args[1:]]
        path = _path(thread, args[0], args[1], follow=kind in ("create", "truncate"))
        target = _path(thread, args[2], args[3], follow=False) if kind == "rename" else ""
        inside = path if path.startswith(self._root) else target
        if not inside.startswith(self._root):
            return None
        call = Call(notification, kind, inside[len(self._root) :], path, target=target)
        if kind == "truncate":
            call.length = args[2]
        elif kind == "create":
            call.flags = os.O_TRUNC if name == "creat" else args[2]
            if os.path.exists(path):
                call.kind = "truncate"
                return call if call.flags & os.O_TRUNC else None
        elif kind == "unlink" and not os.path.lexists(path):
            return None
        return call

    def _position_and_flags(self, thread: int, descriptor: int) -> tuple[int, int]:
        # An open fdinfo file always describes the descriptor's present file, and is five times
        # cheaper to read again than to open.
        key = (thread, descriptor)
        if key in self._fdinfo:
            try:
                words = os.pread(self._fdinfo[key], 64, 0).split()
                return int(words[1]), int(words[3], 8)
            except (FileNotFoundError, ProcessLookupError):
                os.close(self._fdinfo.pop(key))  # An earlier thread with the same id.
        if len(self._fdinfo) >= _MAX_HANDLES:
            os.close(self._fdinfo.pop(next(iter(self._fdinfo))))
        self._fdinfo[key] = os.open(f"/proc/{thread}/fdinfo/{descriptor}", os.O_RDONLY)
        words = os.pread(self._fdinfo[key], 64, 0).split()
        return int(words[1]), int(words[3], 8)


def written_bytes(call: Call) -> bytes:
    """What a write is about to write."""
    _, thread, name, args = call.notification
    pieces = _vectors(call.notification) if "writev" in name else [(args[1], args[2])]
    return b"".join(_memory(thread, address, size) for address, size in pieces)


def _vectors(notification: Notification) -> list[tuple[int, int]]:
    _, thread, _, args = notification
    return list(struct.iter_unpack("QQ", _memory(thread, args[1], 16 * args[2])))


def _path(thread: int, folder: int, address: int, follow: bool) -> str:
    name = os.fsdecode(_memory(thread, address, _MAX_PATH).partition(b"\0")[0])
    if not name.startswith("/"):
        folder &= 0xFFFFFFFF
        start = "cwd" if folder == _AT_FDCWD & 0xFFFFFFFF else f"fd/{folder}"
        name = os.path.join(os.readlink(f"/proc/{thread}/{start}"), name)
    if follow:
        return os.path.realpath(name)
    parent, leaf = os.path.split(name.rstrip("/"))
    return os.path.join(os.path.realpath(parent), leaf)


def _memory(thread: int, address: int, size: int) -> bytes:
    try:
        memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    except (FileNotFoundError, ProcessLookupError) as error:
        raise Gone from error
    try:
        content = os.pread(memory, size, address)
    except OSError as error:
        raise Gone from error
    finally:
        os.close(memory)
    if size and not content:
        raise Gone
    return content
