"""The seccomp filter, and the listener through which trapped calls are received and answered."""

import contextlib
import ctypes
import errno
import fcntl
import functools
import mmap
import os
import platform
import struct

from pullplug.runtimes import linux
from pullplug.runtimes.tap.calls import ON_PATH, Notification

# Call numbers on x86-64 and on aarch64, which lacks the calls that have an *at form.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "write": (1, 64),
    "pwrite64": (18, 68),
    "writev": (20, 66),
    "pwritev": (296, 70),
    "pwritev2": (328, 287),
    "fsync": (74, 82),
    "fdatasync": (75, 83),
    "sync": (162, 81),
    "syncfs": (306, 267),
    "truncate": (76, 45),
    "ftruncate": (77, 46),
    "fallocate": (285, 47),
    "open": (2, None),
    "creat": (85, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "rmdir": (84, None),
    "link": (86, None),
    "linkat": (265, 37),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "close": (3, 57),
    "mmap": (9, 222),
    "msync": (26, 227),
    "sendfile": (40, 71),
    "splice": (275, 76),
    "copy_file_range": (326, 285),
    "ioctl": (16, 29),
    "io_setup": (206, 0),
    "io_uring_setup": (425, 425),
    "connect": (42, 203),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "seccomp": (317, 277),
}
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
# No filter can follow what these calls do, so they fail with ENOSYS. Programs take that to mean
# an old kernel, and use the ordinary calls.
_DENIED = ("io_setup", "io_uring_setup", "openat2")
# A send with this flag, in the given argument, connects without a call to connect.
_SENDS, _FAST_OPEN = {"sendto": 3, "sendmsg": 2}, 0x20000000
_MS_SYNC = 4
# Calls that matter only with one of these bits in the given argument.
_FLAGGED = {
    "open": (1, os.O_CREAT | os.O_TRUNC),
    "openat": (2, os.O_CREAT | os.O_TRUNC),
    "mmap": (3, mmap.MAP_SHARED),
    "msync": (2, _MS_SYNC),
}
_CLONE_IOCTLS = (0x40049409, 0x4020940D)  # FICLONE, FICLONERANGE
_X32_CALLS = 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_SET_MODE_FILTER = 1
_NEW_LISTENER, _WAIT_KILLABLE_RECV = 1 << 3, 1 << 5
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_SYNC_WAKE_UP = _CONTINUE = 1

_NOTIFICATION = struct.Struct("=QI4xi12x6q")
_RESPONSE = struct.Struct("=QqiI")


@functools.cache
def _table() -> tuple[dict[str, int], int]:
    if platform.machine() not in _MACHINES:
        raise OSError(errno.ENOSYS, f"there is no table of call numbers for {platform.machine()}")
    column, architecture = _MACHINES[platform.machine()]
    numbers = {name: n for name, row in _NUMBERS.items() if (n := row[column]) is not None}
    return numbers, architecture


@functools.cache
def compile_filter(tapped: bool, on_paths: bool, every_open: bool) -> bytes:
    """A filter that traps connect and, as asked, the tap's calls and those that change a path.

    With `every_open`, that includes opening for writing a file that is there already.
    """
    numbers, architecture = _table()
    # An untapped server keeps its asynchronous I/O. A program could connect through io_uring.
    chosen = (*ON_PATH, "openat2") if on_paths else ("io_uring_setup",)
    names = [name for name in numbers if tapped or name in (*chosen, "connect", *_SENDS)]
    refuse, unsupported = ((_RETURN, 0, 0, _FAIL | e) for e in (errno.ENOSYS, errno.EOPNOTSUPP))
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    code = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), refuse]
    code += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), refuse]
    for name in names:
        if name == "seccomp":
            continue
        if name in _FLAGGED:
            argument, bits = _FLAGGED[name]
            if every_open and name in ON_PATH:
                bits |= os.O_WRONLY | os.O_RDWR
            body = [(_LOAD, 0, 0, 16 + 8 * argument), (_IF_ANY_BIT, 0, 1, bits), notify, allow]
        elif name in _SENDS:
            body = [(_LOAD, 0, 0, 16 + 8 * _SENDS[name]), (_IF_ANY_BIT, 0, 1, _FAST_OPEN)]
            body += [unsupported, allow]
        elif name == "ioctl":
            body = [(_LOAD, 0, 0, 24)]
            for request in _CLONE_IOCTLS:
                body += [(_IF_EQUAL, 0, 1, request), unsupported]
            body.append(allow)
        else:
            body = [refuse if name in _DENIED else notify]
        code += [(_IF_EQUAL, 0, len(body), numbers[name]), *body]
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in [*code, allow])


def install_filter(code: bytes) -> int:
    """Filter this process and all that it starts. Returns the listener's descriptor."""
    instructions = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(instructions))
    linux.forgo_privileges()

    def install(flags: int) -> int:
        words = map(ctypes.c_long, (_table()[0]["seccomp"], _SET_MODE_FILTER, flags))
        return linux.checked(linux.libc.syscall(*words, program))

    try:
        # Without this flag (Linux 5.19) a signal makes a held call return EINTR.
        return install(_NEW_LISTENER | _WAIT_KILLABLE_RECV)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return install(_NEW_LISTENER)


class Listener:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._names = {number: name for name, number in _table()[0].items()}
        # Linux 6.6 can hand the CPU straight over, which halves the cost of a call.
        with contextlib.suppress(OSError):
            fcntl.ioctl(descriptor, _SET_FLAGS, _SYNC_WAKE_UP)

    def receive(self) -> Notification | None:
        """The next trapped call, or None if its thread was interrupted or killed meanwhile."""
        buffer = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self.descriptor, _RECEIVE, buffer)
        except FileNotFoundError:
            return None
        identity, thread, number, *args = _NOTIFICATION.unpack(buffer)
        return Notification(identity, thread, self._names[number], args)

    def let_run(self, notification: Notification) -> None:
        self._send(_RESPONSE.pack(notification.id, 0, 0, _CONTINUE))

    def answer(self, notification: Notification, error: int = 0) -> None:
        """End the call without running it: with success, or with an errno."""
        self._send(_RESPONSE.pack(notification.id, 0, -error, 0))

    def _send(self, response: bytes) -> None:
        try:  # noqa: SIM105 - contextlib.suppress costs too much on this path
            fcntl.ioctl(self.descriptor, _SEND, response)
        except FileNotFoundError:
            pass  # The thread was killed while it waited.
