"""The keeper itself: `python -m pullplug.runtimes.keeper SOCKET_FD`.

xdist workers have threads. A threaded process cannot enter a user namespace, and a parent-death
signal fires when the spawning thread ends. So servers are started from this small process, which
learns of pytest's end, however it came, when the socket closes.
"""

import contextlib
import dataclasses
import functools
import os
import select
import signal
import socket
import sys
from pathlib import Path
from typing import Any, NoReturn

from pullplug.runtimes import linux
from pullplug.runtimes.children import Children
from pullplug.runtimes.confinement.bounds import Bounds
from pullplug.runtimes.confinement.guard import Guard
from pullplug.runtimes.confinement.launch import find_means, spawn_within
from pullplug.runtimes.keeper.isolation import isolate, mount_tmpfs
from pullplug.runtimes.keeper.loop_mount import LoopMount
from pullplug.runtimes.keeper.router import NamespaceRouter
from pullplug.runtimes.rpc import RpcServer
from pullplug.runtimes.scratch import scratch_folder
from pullplug.runtimes.tap.seccomp import Listener


def _leave(number: int, frame: object) -> NoReturn:
    sys.exit(128 + number)


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    children, router = Children(), NamespaceRouter()
    disks: dict[str, LoopMount] = {}
    refusals: dict[int, dict[str, str]] = {}
    guarded: dict[int, tuple[Listener, Guard]] = {}
    poller = select.poll()
    signal.signal(signal.SIGTERM, _leave)
    with contextlib.ExitStack() as undo:

        def make_folder(parent: str) -> str:
            return str(undo.enter_context(scratch_folder(parent)))

        def mount_volume(folder: str, size: int) -> None:
            mount_tmpfs(folder, size)
            undo.callback(linux.unmount, folder)

        def create_disk(folder: str, file_system: str, size: int, options: str) -> None:
            isolate()
            disks[folder] = LoopMount(Path(f"{folder}.img"), Path(folder), file_system, options)
            undo.callback(disks[folder].close)
            disks[folder].create(size)

        def spawn(namespace: str = "", bounds: dict[str, Any] | None = None, **launch: Any) -> int:
            limits = Bounds(**bounds) if bounds else Bounds(guarded=False)
            enter = functools.partial(router.enter, namespace) if namespace else lambda: None
            pid, listener = spawn_within(children, limits, launch, enter_network=enter)
            if listener:
                guard = Guard(limits, launch["log"])
                guarded[listener.descriptor], refusals[pid] = (listener, guard), guard.refused
                poller.register(listener.descriptor, select.POLLIN)
            return pid

        rpc_server = RpcServer(
            connection,
            {
                "make_folder": make_folder,
                "mount_volume": mount_volume,
                "add_node": router.add_node,
                "drop": router.drop,
                "dropped": router.dropped,
                "shape": router.shape,
                "measure": router.measure,
                "create_disk": create_disk,
                "sync_disk": lambda folder: disks[folder].sync(),
                "shut_down_disk": lambda folder: disks[folder].shut_down(),
                "remount_disk": lambda folder: disks[folder].remount(),
                "add_single": router.add_single,
                "find_means": lambda: dataclasses.asdict(find_means()),
                "refused": lambda pid: refusals.get(pid, {}),
                "spawn": spawn,
                "signal": children.signal,
                "status": children.status,
            },
        )
        try:
            _serve(connection, rpc_server, poller, guarded)
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            children.end_all()


def _serve(
    connection: socket.socket,
    rpc_server: RpcServer,
    poller: "select.poll",
    guarded: dict[int, tuple[Listener, Guard]],
) -> None:
    """Answer pytest's requests and the children's trapped calls, until pytest has gone."""
    poller.register(connection, select.POLLIN)
    while True:
        for descriptor, event in poller.poll():
            if descriptor == connection.fileno():
                if not rpc_server.answer():
                    return
            elif event & select.POLLIN:
                listener, guard = guarded[descriptor]
                if call := listener.receive():
                    error = guard.judge(call)
                    listener.answer(call, error) if error else listener.let_run(call)
            else:  # The last process with that filter has ended.
                poller.unregister(descriptor)
                os.close(guarded.pop(descriptor)[0].descriptor)


if __name__ == "__main__":
    main()
