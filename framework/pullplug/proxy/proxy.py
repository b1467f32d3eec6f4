"""The addresses of one server or cluster, and all the connections through them."""

import contextlib
import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from functools import partial

from pullplug.engines.client_protocol import (
    APP_USER,
    Account,
    Conversation,
    Reply,
    Request,
    Unsupported,
)
from pullplug.engines.contents import DATABASE
from pullplug.errors import PullplugError
from pullplug.nodes.node import Node
from pullplug.proxy.address import Address
from pullplug.proxy.health import health_listener
from pullplug.proxy.interception import Interception
from pullplug.proxy.listener import Listener
from pullplug.proxy.relay import Relay, Shared
from pullplug.results.model import Fault
from pullplug.runtimes.ports import LOOPBACK
from pullplug.runtimes.stream import Stream

Choose = Callable[[], Node | None]
"""The node that new connections go to now."""


class Proxy:
    """It runs in threads of this process, so it ends when that does."""

    def __init__(self, nodes: Sequence[Node], primary: Choose, database: str = DATABASE) -> None:
        self.nodes, self.primary = list(nodes), primary
        self.protocol = nodes[0].engine.client_protocol()
        # The prefix has each class of character that a password policy may ask for.
        self._account = Account(APP_USER, f"Pp_0{secrets.token_hex(16)}", database)
        self._recorder = nodes[0].recorder
        self._shared = Shared(self._recorder, watch=self._watch, hear_error=self._hear_error)
        self.traffic = self._shared.traffic
        self.opened_at = self._recorder.history.now()
        """When writes were last let through again, after a pause."""
        self._armed: list[Interception] = []
        self._relays: dict[Relay, threading.Thread] = {}
        self._health: dict[Node, Listener] = {}
        self.wrap_conversation: Callable[[Conversation], Conversation] = lambda talk: talk
        """Whoever wants to see each request of later connections replaces this."""
        self._closed = False
        self._failure: PullplugError | None = None
        self._main = Listener(partial(self._serve, primary))
        self._listeners = dict.fromkeys(nodes, self._main)
        if len(nodes) > 1:
            self._listeners = {
                n: Listener(partial(self._serve, partial(_itself, n)), partial(_is_down, n))
                for n in nodes
            }

    @classmethod
    def of_node(cls, node: Node, database: str = DATABASE) -> "Proxy":
        """Give a running server by itself an address and an account. Close the result."""
        proxy = cls([node], lambda: node, database)
        try:
            proxy.create_account(node, node.make_durable)
        except BaseException:
            proxy.close()
            raise
        return proxy

    @property
    def address(self) -> Address:
        """That of the server, or of whichever node of the cluster takes writes."""
        replica_set = self.nodes[0].setup.replica_set
        seeds = self._listeners.values() if replica_set else []
        return self.address_at(self._main.port, replica_set, [each.port for each in seeds])

    def address_of(self, node: Node) -> Address:
        return self.address_at(self._listeners[node].port, node.setup.replica_set)

    def address_at(self, port: int, replica_set: str = "", seeds: Sequence[int] = ()) -> Address:
        """The account at any port of loopback. `seeds` are the ports that its URL lists."""
        account, hosts = self._account, [f"{LOOPBACK}:{each}" for each in seeds or [port]]
        url = self.protocol.url(account, hosts, replica_set)
        return Address(LOOPBACK, port, account.user, account.password, account.database, url)

    def health_port(self, node: Node, takes_writes: Callable[[], bool]) -> int:
        if node not in self._health:
            self._health[node] = health_listener(takes_writes)
        return self._health[node].port

    def create_account(self, writer: Node, make_durable: Callable[[], None]) -> None:
        """`make_durable` has every node get and sync what `writer` has committed."""
        clustered, endpoint = len(self.nodes) > 1, writer.sandbox.endpoint
        with writer.admin() as admin:
            synced = self.protocol.create_account(admin.session, endpoint, self._account, clustered)
        make_durable()
        for node in () if synced else self.nodes:
            node.disk.mark_durable()  # A real account was made long ago.

    def arm(self, interception: Interception) -> Interception:
        self._armed.append(interception)
        self._shared.interceptions.add(interception, interception.nth)
        return interception

    def pause(self) -> None:
        """Hold back all writes until `resume`, and wait for those that are under way."""
        self._shared.gate.close(self.nodes[0].deadlines)

    def resume(self) -> None:
        if self.is_paused:
            self.opened_at = self._recorder.history.now()
            self._shared.gate.open()

    @property
    def is_paused(self) -> bool:
        return not self._shared.gate.is_open

    def connections_to(self, node: Node) -> int:
        return sum(relay.node == node.name for relay in list(self._relays))

    def disconnect(self, node: Node) -> None:
        """Close the connections that lead to this node."""
        for relay in (relay for relay in list(self._relays) if relay.node == node.name):
            relay.hang_up()

    def check(self) -> None:
        """Raise if the proxy itself has gone wrong."""
        if self._failure:
            raise self._failure

    def require_all_struck(self) -> None:
        """Raise Inconclusive for a fault whose request never came."""
        self.check()
        for each in (each for each in self._armed if each.recorded):
            each.end.set()
            if each.caught.is_set():
                self.nodes[0].deadlines.until(lambda: each.ended_at, f"the {each.kind} to end")  # noqa: B023
            else:
                seen = f"{self.traffic.commits.total():,} commits went through the address in all"
                evidence = f"the request that it waited for never came; {seen}."
                self._recorder.fault(
                    Fault(each.kind, False, evidence, at=self._recorder.history.now())
                )

    def close(self) -> None:
        self._closed = True
        for listener in {self._main, *self._listeners.values(), *self._health.values()}:
            listener.close()
        for each in self._armed:
            each.recorded = False
            each.release.set()
            each.end.set()
        for relay, thread in list(self._relays.items()):
            relay.hang_up()
            thread.join(self.nodes[0].deadlines.seconds())

    def _serve(self, choose: Choose, connection: socket.socket) -> None:
        """With no node to take it, a connection is closed at once."""
        try:
            with contextlib.closing(Stream(connection)) as client:
                if node := choose():
                    with contextlib.closing(Stream.to(node.sandbox.endpoint)) as server:
                        self._relay(node, client, server)
        except Unsupported as reason:
            self._recorder.note(f"A client was turned away. {reason}")
        except OSError:
            pass
        except Exception as error:
            problem = f"The proxy could not follow a client's connection: {error!r}"
            self._failure = error if isinstance(error, PullplugError) else PullplugError(problem)

    def _relay(self, node: Node, client: Stream, server: Stream) -> None:
        talk = self.protocol.converse(client, server, self._account, self._public_address)
        relay = Relay(node.name, client, server, self.wrap_conversation(talk), self._shared)
        self._relays[relay] = threading.current_thread()
        try:
            if not self._closed:
                relay.run()
        finally:
            del self._relays[relay]

    def _hear_error(self, reply: Reply) -> None:
        if self._recorder.hides_rows:
            values = self.nodes[0].engine.quoted_values(reply.error, reply.message)
            self._recorder.quoted_values.add(values)

    def _watch(self, request: Request) -> None:
        self.nodes[0].screen(request.text)
        if writes := self.nodes[0].writes:
            self.protocol.note_writes(request, writes)

    def _public_address(self, private: str) -> str:
        for node, listener in self._listeners.items():
            layout = node.sandbox.layout
            if private == f"{layout.peer or layout.host}:{layout.port}":
                return f"{LOOPBACK}:{listener.port}"
        return private


def _itself(node: Node) -> Node:
    return node


def _is_down(node: Node) -> bool:
    """A router moves on from a port that refuses it, as a dead server's does."""
    try:
        return not node.running
    except PullplugError:  # The scenario's own thread will report it.
        return True
