"""Brings the port of a server in a network of its own onto this machine's loopback."""

import contextlib
import socket

from pullplug.proxy.listener import Listener
from pullplug.runtimes.sandbox import Endpoint
from pullplug.runtimes.stream import Stream, receive_any


def forward(port: int, endpoint: Endpoint) -> Listener:
    """Pass each connection's bytes on as they are. Close the result."""

    def serve(connection: socket.socket) -> None:
        with (
            contextlib.suppress(OSError),
            contextlib.closing(Stream(connection)) as client,
            contextlib.closing(Stream.to(endpoint)) as server,
        ):
            while True:
                receive_any([client, server])
                server.write(client.take_input())
                client.write(server.take_input())

    return Listener(serve, port=port)
