"""Loopback ports that stay a node's own while its server is down."""

import random
import socket

from pullplug.errors import PullplugError

LOOPBACK = "127.0.0.1"
EVERYWHERE = "0.0.0.0"
"""Only for a node in a network namespace or a container of its own."""
# Below the ephemeral range, so that no outgoing connection takes one between two boots.
_PORTS = range(20000, 27000)
_claims: dict[int, socket.socket] = {}


def reserve_port() -> socket.socket:
    """Reserve a free TCP port by binding the same UDP port, which other runs check too."""
    for port in random.SystemRandom().sample(_PORTS, 200):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((LOOPBACK, port))
            with socket.socket() as probe:
                probe.bind((LOOPBACK, port))
        except OSError:
            claim.close()
        else:
            _claims[port] = claim
            return claim
    raise PullplugError(f"No port between {_PORTS.start} and {_PORTS.stop} is free on loopback.")


def reserved_ports() -> list[int]:
    """Those that this process holds now."""
    return [port for port, claim in _claims.copy().items() if claim.fileno() >= 0]
