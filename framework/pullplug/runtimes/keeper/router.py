"""A router in the keeper's own network namespace, with a namespace for each node behind it.

Every packet between two nodes is forwarded here, so a routing rule can drop it. Nothing connects
these namespaces to the machine's own.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pullplug.errors import PullplugError, Unavailable
from pullplug.runtimes import linux
from pullplug.runtimes.confinement.bounds import NETWORK
from pullplug.runtimes.keeper.isolation import ADVICE, isolate, new_network
from pullplug.runtimes.keeper.probes import Link, Probes
from pullplug.runtimes.keeper.shaper import Shaper
from pullplug.runtimes.link_shape import LinkShape


class NamespaceRouter:
    def __init__(self) -> None:
        self._namespaces: dict[str, int] = {}
        self._addresses: dict[str, str] = {}
        self._probes = Probes()
        self._dropping: set[Link] = set()
        self._shapes: dict[Link, LinkShape] = {}
        self._blocked: set[Link] = set()
        self._shaper: Shaper | None = None
        self._own = -1

    def add_node(self, name: str, import_path: list[str]) -> str:
        """Make a node's namespace, and return its address. pyroute2 is on `import_path`."""
        sys.path += [folder for folder in import_path if folder not in sys.path]
        isolate()
        try:
            if self._own < 0:
                self._own = new_network()
                Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
            return self._wire(name)
        except (OSError, PullplugError) as error:
            message = f"This user cannot make a network of its own here ({error}). {ADVICE}"
            raise Unavailable("namespaces", message) from error

    def add_single(self, name: str) -> None:
        """Make a namespace that leads nowhere, for a server that is in no cluster."""
        self._namespaces[name] = new_network()
        if self._own >= 0:
            linux.enter_namespace(self._own)

    def enter(self, name: str) -> None:
        linux.enter_namespace(self._namespaces[name])

    def drop(self, links: list[Link]) -> None:
        """From now on, drop what is sent along these links and no others."""
        self._dropping = {(sender, receiver) for sender, receiver in links}
        self._apply()

    def dropped(self) -> list[Link]:
        """Send datagrams along every link, and return those on which none arrived."""
        return self._probes.silent(self._dropping)

    def shape(self, links: list[Link], shape: dict[str, Any] | None) -> None:
        """Give these links a shape, or with None make them plain again."""
        for sender, receiver in links:
            if shape and (sender, receiver) in self._shapes:
                raise PullplugError(f"the link from {sender} to {receiver} is slow already.")
        for sender, receiver in links:
            if shape:
                self._split_packets(sender)
                self._shapes[sender, receiver] = LinkShape(**shape)
            else:
                del self._shapes[sender, receiver]
        self._apply()

    def measure(self, links: list[Link]) -> list[dict[str, Any]]:
        shapes = {(sender, receiver): self._shapes[sender, receiver] for sender, receiver in links}
        return [asdict(reading) for reading in self._probes.measure(shapes).values()]

    def _apply(self) -> None:
        """The kernel forwards nothing on a link that is cut or slow. The shaper has the slow."""
        if self._shapes or self._shaper:
            self._shaper = self._shaper or Shaper()
            self._shaper.carry(
                {
                    (sender, self._addresses[sender], self._addresses[receiver]): shape
                    for (sender, receiver), shape in self._shapes.items()
                    if (sender, receiver) not in self._dropping
                }
            )
        wanted = self._dropping | self._shapes.keys()
        with _routing() as router:
            for link in wanted ^ self._blocked:
                source, destination = (self._addresses[name] for name in link)
                rule = {"src": source, "src_len": 32, "dst": destination, "dst_len": 32}
                verb = "add" if link in wanted else "del"
                router.rule(verb, priority=100, action="blackhole", table=0, **rule)
        self._blocked = wanted

    def _split_packets(self, name: str) -> None:
        """Have a node send whole packets of the usual size, as it would on a real wire."""
        try:
            self.enter(name)
            linux.turn_off_checksum_offload("eth0")
        finally:
            linux.enter_namespace(self._own)

    def _wire(self, name: str) -> str:
        subnet = f"{NETWORK}{len(self._addresses) + 1}"
        address, gateway = f"{subnet}.2", f"{subnet}.1"
        try:
            self._namespaces[name] = new_network()
            with _routing() as node:
                peer = {"ifname": name, "net_ns_fd": self._own}
                node.link("add", ifname="eth0", kind="veth", peer=peer)
                _bring_up(node, "eth0", address)
                node.route("add", dst=f"{NETWORK}0.0/16", gateway=gateway)
            self._probes.add_node(name, address)
        finally:
            linux.enter_namespace(self._own)
        with _routing() as router:
            _bring_up(router, name, gateway)
        self._addresses[name] = address
        return address


@contextlib.contextmanager
def _routing() -> Iterator[Any]:
    """The interfaces, routes and rules of the namespace that the keeper is in."""
    from pyroute2 import IPRoute, NetlinkError

    try:
        with IPRoute() as routing:
            yield routing
    except NetlinkError as error:
        raise PullplugError(f"the kernel said: {os.strerror(error.code)}") from error


def _bring_up(routing: Any, interface: str, address: str) -> None:
    (index,) = routing.link_lookup(ifname=interface)
    routing.addr("add", index=index, address=address, prefixlen=24)
    routing.link("set", index=index, state="up")
