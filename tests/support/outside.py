"""Folders and listeners that stand for the user's own, and the users that pullplug may run as."""

import contextlib
import os
import select
import socket

AS_PLAIN_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
# As in a container. The limit is that of the namespace which this makes, and not the machine's.
WITHOUT_NAMESPACES = [
    *("unshare", "--user", "--map-root-user", "sh", "-c"),
    "echo 0 >/proc/sys/user/max_user_namespaces && "
    'exec setpriv --bounding-set=-all --inh-caps=-all "$@"',
    "sh",
]
USERS = {"own user": [], "plain user": AS_PLAIN_USER, "no namespaces": WITHOUT_NAMESPACES}


@contextlib.contextmanager
def listening(address=("127.0.0.1", 0)):
    family = socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX
    with socket.socket(family) as listener:
        listener.bind(address if isinstance(address, tuple) else os.fspath(address))
        listener.listen(100)
        yield listener


def was_called(listener, seconds=0):
    """Whether a connection has come, or comes within this time. Those that have are hung up on."""
    called = False
    while select.select([listener], [], [], 0 if called else seconds)[0]:
        listener.accept()[0].close()
        called = True
    return called
