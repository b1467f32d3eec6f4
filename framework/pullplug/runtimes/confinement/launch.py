"""Starts a process within its bounds. The keeper and the tap start every one through this."""

import os
import socket
import sys
from collections.abc import Callable
from typing import Any

from pullplug.errors import Unavailable
from pullplug.runtimes import linux
from pullplug.runtimes.children import Children
from pullplug.runtimes.confinement import landlock
from pullplug.runtimes.confinement.bounds import Bounds, Means
from pullplug.runtimes.confinement.guard import HARMLESS_FILES
from pullplug.runtimes.keeper.isolation import NEW_MOUNTS, isolate, new_network
from pullplug.runtimes.tap.seccomp import Listener, compile_filter, install_filter

_BIND = 0x1000


def spawn_within(
    children: Children,
    bounds: Bounds,
    launch: dict[str, Any],
    tapped: bool = False,
    enter_network: Callable[[], None] = lambda: None,
) -> tuple[int, Listener | None]:
    """Returns its id and the listener of its trapped calls. One that failed to start has none."""
    limits_writes = bounds.folders is not None
    traps = tapped or bounds.guarded
    every_open = limits_writes and not bounds.landlock
    code = compile_filter(tapped, limits_writes, every_open) if traps else b""
    ours, theirs = socket.socketpair()

    def prepare() -> None:
        enter_network()
        _mount_stand_ins(bounds.stand_ins)
        if bounds.folders is not None and bounds.landlock:
            own = [launch["log"], "/proc/self", *HARMLESS_FILES, *bounds.stand_ins.values()]
            landlock.write_only_to([*bounds.folders, *own])
        if traps:
            socket.send_fds(theirs, [b"!"], [install_filter(code)])

    with ours:
        with theirs:
            pid = children.spawn(**launch, prepare=prepare)
        descriptors = socket.recv_fds(ours, 1, 1)[1] if traps else []
    if not descriptors:
        return pid, None
    os.set_inheritable(descriptors[0], False)
    return pid, Listener(descriptors[0])


def find_means() -> Means:
    if sys.platform != "linux":
        return Means()
    return Means(
        guard=_works(lambda: install_filter(compile_filter(False, False, False))),
        landlock=landlock.is_usable(),
        namespaces=_works(new_network),
    )


def _mount_stand_ins(stand_ins: dict[str, str]) -> None:
    if stand_ins:
        isolate()
        linux.unshare(NEW_MOUNTS)  # The keeper may be isolated already, and would share its own.
    for original, stand_in in stand_ins.items():
        linux.mount(stand_in, original, "", _BIND)


def _works(attempt: Callable[[], object]) -> bool:
    """Try it in a child, since neither a success nor a failure can be undone."""
    if not (child := os.fork()):
        try:
            attempt()
            os._exit(0)
        except (OSError, Unavailable):
            pass
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0
