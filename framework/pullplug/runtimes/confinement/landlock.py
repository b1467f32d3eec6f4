"""Landlock, with which a process gives up writing outside some folders. It needs no privilege."""

import ctypes
import os
import struct
from collections.abc import Iterable

from pullplug.runtimes import linux

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH = 1, 1
# The rights to write, remove, make and move files. The third version adds truncating them.
_WRITE_RIGHTS = {2: 0x3FF2, 3: 0x7FF2}
_FILE_RIGHTS = 0x4002


def is_usable() -> bool:
    """The first version forbids every move to another folder, which RENAME TABLE needs."""
    return _version() >= min(_WRITE_RIGHTS)


def write_only_to(paths: Iterable[str]) -> None:
    """Restrict this process and all that it starts. A path that does not exist is passed over."""
    rights = _WRITE_RIGHTS[min(_version(), max(_WRITE_RIGHTS))]
    size = ctypes.c_size_t(8)
    ruleset = linux.checked(linux.libc.syscall(_CREATE_RULESET, struct.pack("=Q", rights), size, 0))
    for path in filter(os.path.exists, paths):
        allowed = rights if os.path.isdir(path) else rights & _FILE_RIGHTS
        rule = struct.pack("=Qi", allowed, os.open(path, os.O_PATH))
        linux.checked(linux.libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0))
    linux.forgo_privileges()
    linux.checked(linux.libc.syscall(_RESTRICT_SELF, ruleset, 0))


def _version() -> int:
    return int(linux.libc.syscall(_CREATE_RULESET, None, 0, _ASK_VERSION))
