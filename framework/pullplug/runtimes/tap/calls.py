"""Turns a trapped system call into what it would do to which file, by reading /proc."""

import os
import struct
from dataclasses import dataclass
from typing import NamedTuple

_AT_FDCWD, _AT_REMOVEDIR, _AT_SYMLINK_FOLLOW = -100, 0x200, 0x400
_RWF_DSYNC, _RWF_SYNC, _RWF_APPEND = 0x2, 0x4, 0x10
_MAP_ANONYMOUS = 0x20
_MAX_PATH = 4096
_MAX_HANDLES = 512

# The kind of each call on a descriptor, and which argument the descriptor is.
_ON_DESCRIPTOR = {
    **dict.fromkeys(("write", "pwrite64", "writev", "pwritev", "pwritev2"), ("write", 0)),
    **dict.fromkeys(("fsync", "fdatasync"), ("sync", 0)),
    "ftruncate": ("truncate", 0),
    "fallocate": ("allocate", 0),
    "close": ("close", 0),
    "mmap": ("map", 4),
    "sendfile": ("copy", 0),
    "splice": ("copy", 2),
    "copy_file_range": ("copy", 2),
}
# The kind of each call on a path, and what its arguments are, in order.
ON_PATH = {
    "open": ("create", "path flags"),
    "creat": ("create", "path"),
    "openat": ("create", "folder path flags"),
    "truncate": ("truncate", "path length"),
    "mkdir": ("mkdir", "path flags"),
    "mkdirat": ("mkdir", "folder path flags"),
    "rmdir": ("rmdir", "path"),
    "unlink": ("unlink", "path"),
    "unlinkat": ("unlink", "folder path flags"),
    "rename": ("rename", "path new_path"),
    "renameat": ("rename", "folder path new_folder new_path"),
    "renameat2": ("rename", "folder path new_folder new_path flags"),
    "link": ("link", "path new_path"),
    "linkat": ("link", "folder path new_folder new_path flags"),
    "symlink": ("symlink", "text path"),
    "symlinkat": ("symlink", "text folder path"),
}


class Gone(Exception):
    """The caller died, or passed a descriptor or a pointer that the kernel will refuse."""


class Notification(NamedTuple):
    id: int
    thread: int
    name: str
    args: list[int]


@dataclass(slots=True)
class Call:
    notification: Notification
    kind: str
    path: str
    """Relative to the watched folder, or absolute if the call reaches outside it."""
    link: str
    """A name by which the tap can open the file."""
    offset: int = 0
    length: int = 0
    flags: int = 0
    """The descriptor's flags, or those of the call. For mkdir and fallocate, the mode."""
    target: str = ""
    """The absolute new name of a rename or link, or the text of a symbolic link."""

    @property
    def outside(self) -> bool:
        return self.path[:1] == "/"

    def describe(self) -> str:
        extent = f", {self.length} bytes at {self.offset}" if self.kind == "write" else ""
        return f"{self.notification.name}({self.path}{extent})"


class NamedPaths(NamedTuple):
    """The arguments of a call on a path. Each path is absolute, with no link among its folders."""

    kind: str
    path: str
    new_path: str
    flags: int
    others: dict[str, int]

    @property
    def creates(self) -> bool:
        return self.kind == "create" and bool(self.flags & os.O_CREAT)


class PathReader:
    def __init__(self, stand_ins: dict[str, str]) -> None:
        """The caller sees each value of `stand_ins` mounted on its key, which is a real path."""
        self._stand_ins = stand_ins

    def read(self, notification: Notification) -> NamedPaths:
        _, thread, name, values = notification
        kind, names = ON_PATH[name]
        args = dict(zip(names.split(), values, strict=False))
        flags = os.O_CREAT | os.O_TRUNC if name == "creat" else args.get("flags", 0) & 0xFFFFFFFF
        follows = kind in ("create", "truncate") or (kind == "link" and flags & _AT_SYMLINK_FOLLOW)
        path = self._path(thread, args.get("folder", _AT_FDCWD), args["path"], bool(follows))
        new_path = ""
        if "new_path" in args:
            new_folder = args.get("new_folder", _AT_FDCWD)
            new_path = self._path(thread, new_folder, args["new_path"], False)
        return NamedPaths(kind, path, new_path, flags, args)

    def ours(self, path: str) -> str:
        """Our own name for a path as the caller sees it."""
        for original, stand_in in self._stand_ins.items():
            if f"{path}/".startswith(f"{original}/"):
                return stand_in + path.removeprefix(original)
        return path

    def _path(self, thread: int, folder: int, address: int, follow: bool) -> str:
        """Unless `follow`, the last part of the result may be a symbolic link."""
        name = _text(thread, address)
        parent, leaf = os.path.split(name.rstrip("/"))
        if leaf in ("", ".", ".."):
            raise Gone
        if not name.startswith("/"):
            folder &= 0xFFFFFFFF
            start = "cwd" if folder == _AT_FDCWD & 0xFFFFFFFF else f"fd/{folder}"
            parent = os.path.join(os.readlink(f"/proc/{thread}/{start}"), parent)
        # These names, such as /dev/stderr, would lead to our own files and not the caller's.
        if (path := os.path.join(parent, leaf)).startswith(("/dev/std", "/dev/fd/", "/proc/self/")):
            return path
        parent = self.ours(os.path.realpath(parent))
        path = self.ours(os.path.join(parent, leaf))
        if not os.path.isdir(parent) or (name.endswith("/") and os.path.isfile(path)):
            raise Gone
        return self.ours(os.path.realpath(path)) if follow and os.path.islink(path) else path


class Decoder:
    def __init__(self, root: str) -> None:
        self.paths = PathReader({})
        self._root = root
        self._prefix = root + "/"
        self._fdinfo: dict[tuple[int, int], int] = {}

    def decode(self, notification: Notification) -> Call | None:
        """None for a call that can change no file, or that the kernel is certain to refuse."""
        try:
            if notification.name in _ON_DESCRIPTOR:
                return self._on_descriptor(notification)
            if notification.name in ON_PATH:
                return self._on_path(notification)
            if notification.name == "msync":
                return self._on_mapping(notification)
        except (FileNotFoundError, NotADirectoryError, ProcessLookupError, Gone):
            return None
        return Call(notification, "sync_all", "", self._root)

    def _relative(self, path: str) -> str:
        return "" if path == self._root else path.removeprefix(self._prefix)

    def _on_descriptor(self, notification: Notification) -> Call | None:
        _, thread, name, args = notification
        kind, position = _ON_DESCRIPTOR[name]
        if kind == "map" and args[3] & _MAP_ANONYMOUS:
            return None
        descriptor = args[position] & 0xFFFFFFFF
        link = f"/proc/{thread}/fd/{descriptor}"
        path = os.readlink(link)
        if path[0] != "/":  # A socket or a pipe.
            return None
        call = Call(notification, kind, self._relative(self.paths.ours(path)), link)
        if kind in ("sync", "close", "copy"):
            return call
        call.offset, call.flags = self._position_and_flags(thread, descriptor)
        if call.flags & os.O_ACCMODE == os.O_RDONLY:
            return None
        if kind == "write":
            _locate_write(call)
        elif kind == "truncate":
            call.offset, call.length = 0, args[1]
        elif kind == "allocate":
            call.flags, call.offset, call.length = args[1:4]
        else:
            call.offset = 0
        return call if call.offset >= 0 and call.length >= 0 else None

    def _on_path(self, notification: Notification) -> Call | None:
        kind, path, new_path, flags, args = self.paths.read(notification)
        call = Call(notification, kind, self._relative(path), path, flags=flags)
        if new_path:
            call.target = new_path
            if not call.target.startswith(self._prefix):
                call.path = call.target
        elif kind == "symlink":
            call.target = _text(notification.thread, args["text"])
        elif kind == "truncate":
            call.length = args["length"]
        elif kind == "create" and os.path.exists(path):
            call.kind = "truncate"
            refused = flags & os.O_EXCL and flags & os.O_CREAT
            return call if flags & os.O_TRUNC and not refused else None
        elif kind == "create" and not flags & os.O_CREAT:
            return None
        elif kind == "unlink" and flags & _AT_REMOVEDIR:
            call.kind = "rmdir"
        missing = kind in ("unlink", "rmdir") and not os.path.lexists(path)
        return None if missing or call.length < 0 else call

    def _on_mapping(self, notification: Notification) -> Call | None:
        address, length = notification.args[:2]
        with open(f"/proc/{notification.thread}/maps", "rb") as maps:
            for line in maps:
                extent, permissions, offset, _, _, *name = line.rstrip(b"\n").split(None, 5)
                start, end = (int(each, 16) for each in extent.split(b"-"))
                if start <= address < end and permissions.endswith(b"s") and name:
                    path = self.paths.ours(os.fsdecode(name[0]))
                    place = int(offset, 16) + address - start
                    return Call(notification, "msync", self._relative(path), path, place, length)
        return None

    def _position_and_flags(self, thread: int, descriptor: int) -> tuple[int, int]:
        # The fdinfo files are kept open, since reading one again is five times cheaper than
        # opening it. It always describes the file that the descriptor has now.
        key = (thread, descriptor)
        if key in self._fdinfo:
            try:
                words = os.pread(self._fdinfo[key], 64, 0).split()
                return int(words[1]), int(words[3], 8)
            except (FileNotFoundError, ProcessLookupError):
                os.close(self._fdinfo.pop(key))  # It was of an earlier thread with the same id.
        if len(self._fdinfo) >= _MAX_HANDLES:
            os.close(self._fdinfo.pop(next(iter(self._fdinfo))))
        self._fdinfo[key] = os.open(f"/proc/{thread}/fdinfo/{descriptor}", os.O_RDONLY)
        words = os.pread(self._fdinfo[key], 64, 0).split()
        return int(words[1]), int(words[3], 8)


def written_bytes(call: Call) -> bytes:
    """What a write is about to write."""
    _, thread, name, args = call.notification
    pieces = _vectors(call.notification) if "writev" in name else [(args[1], args[2])]
    return b"".join(read_memory(thread, address, size) for address, size in pieces)


def umask_of(thread: int) -> int:
    with open(f"/proc/{thread}/status", "rb") as status:
        found = [int(line.split()[1], 8) for line in status if line.startswith(b"Umask:")]
    if not found:
        raise Gone
    return found[0]


def _locate_write(call: Call) -> None:
    _, _, name, args = call.notification
    call.length = args[2]
    if "writev" in name:
        call.length = sum(size for _, size in _vectors(call.notification))
    if name[0] == "p" and (name, args[3]) != ("pwritev2", -1):
        call.offset = args[3]
    if name == "pwritev2":
        call.flags |= os.O_DSYNC if args[5] & _RWF_DSYNC else 0
        call.flags |= os.O_SYNC if args[5] & _RWF_SYNC else 0
        call.flags |= os.O_APPEND if args[5] & _RWF_APPEND else 0
    if call.flags & os.O_APPEND:
        call.offset = os.stat(call.link).st_size


def _vectors(notification: Notification) -> list[tuple[int, int]]:
    _, thread, _, args = notification
    return list(struct.iter_unpack("QQ", read_memory(thread, args[1], 16 * args[2])))


def _text(thread: int, address: int) -> str:
    return os.fsdecode(read_memory(thread, address, _MAX_PATH).partition(b"\0")[0])


def read_memory(thread: int, address: int, size: int) -> bytes:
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
