"""The tap's event loop: `python -m pullplug.runtimes.tap SOCKET ROOT MAPPABLE_PATTERN`."""

import os
import resource
import select
import socket
import sys

from pullplug.runtimes.rpc import RpcServer
from pullplug.runtimes.tap.supervisor import Supervisor


def main() -> None:
    address, root, mappable = sys.argv[1:]
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind(address)
        listening.listen(1)
        control = listening.accept()[0]
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    supervisor = Supervisor(root, mappable, os.path.dirname(address))
    rpc_server = RpcServer(
        control,
        {
            "spawn": supervisor.spawn,
            "signal": supervisor.children.signal,
            "status": supervisor.children.status,
            "refused": lambda pid: supervisor.guards[pid].refused,
            "add_rule": supervisor.add_rule,
            "read_rule": supervisor.read_rule,
            "remove_rule": supervisor.remove_rule,
            "set_quota": supervisor.set_quota,
            "free_quota": supervisor.free_quota,
            "run_syncs": supervisor.run_syncs,
            "limit_core": supervisor.limit_core,
            "power_cut": supervisor.power_cut,
            "mark_durable": supervisor.mark_durable,
            "unwatched_files": supervisor.unwatched_files,
            "store_calls": supervisor.store_calls,
        },
    )
    try:
        while _serve_boot(supervisor, control, rpc_server):
            pass
    finally:
        supervisor.children.end_all()


def _serve_boot(supervisor: Supervisor, control: socket.socket, rpc_server: RpcServer) -> bool:
    """Serve calls and requests until the listener changes. False once pytest has gone."""
    listener = supervisor.listener
    requests = control.fileno()
    poller = select.poll()
    poller.register(requests, select.POLLIN)
    if listener:
        poller.register(listener.descriptor, select.POLLIN)
    while supervisor.listener is listener:
        wait = supervisor.release_due()
        # poll() waits in whole milliseconds. The rest of a delay passes in this loop.
        events = poller.poll(None if wait is None else int(wait * 1000))
        for descriptor, event in events:
            if descriptor == requests:
                if not rpc_server.answer():
                    return False
            elif listener and supervisor.listener is listener:
                if event & select.POLLIN:
                    supervisor.serve(listener)
                else:
                    supervisor.hang_up()
    return True


if __name__ == "__main__":
    main()
