"""Requests from pytest to the keeper and the taps: one line of JSON each way, over a socket."""

import json
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Any

from pullplug.errors import PullplugError, Unavailable

Handlers = Mapping[str, Callable[..., Any]]


class RpcClient:
    """Sends requests from pytest. `peer` names the other process in errors."""

    def __init__(self, connection: socket.socket, peer: str, seconds: float) -> None:
        connection.settimeout(seconds)
        self._socket = connection
        self._replies = connection.makefile("rb")
        self._peer = peer
        self._lock = threading.Lock()
        self._serial = 0

    def call(self, method: str, **arguments: Any) -> Any:
        with self._lock:
            self._serial += 1
            request = {"serial": self._serial, "method": method, "arguments": arguments}
            try:
                self._socket.sendall(json.dumps(request).encode() + b"\n")
                # Ctrl-C can leave the reply to an earlier request unread.
                while (reply := json.loads(self._replies.readline()))["serial"] != self._serial:
                    pass
            except (OSError, ValueError) as error:
                raise PullplugError(
                    f"{self._peer} died or stopped answering, so this run says nothing about "
                    "the server."
                ) from error
        if "capability" in reply:
            raise Unavailable(reply["capability"], reply["error"])
        if "error" in reply:
            raise PullplugError(f"{self._peer} could not {method}: {reply['error']}")
        return reply["result"]

    def close(self) -> None:
        self._replies.close()
        self._socket.close()


class RpcServer:
    """Answers requests, in the keeper or a tap."""

    def __init__(self, connection: socket.socket, handlers: Handlers) -> None:
        self._socket = connection
        self._unread = b""
        self._handlers = handlers

    def answer(self) -> bool:
        """Serve the requests that have come. False means that pytest has gone."""
        try:
            if not (received := self._socket.recv(1 << 16)):
                return False
            # After Ctrl-C two can come at once, and no poll would tell of the second.
            *lines, self._unread = (self._unread + received).split(b"\n")
            for request in map(json.loads, lines):
                reply = {"serial": request["serial"], **self._run(request)}
                self._socket.sendall(json.dumps(reply).encode() + b"\n")
        except ConnectionError:
            return False
        return True

    def _run(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"result": self._handlers[request["method"]](**request["arguments"])}
        except Unavailable as error:
            return {"error": str(error), "capability": error.capability}
        except (OSError, PullplugError) as error:
            return {"error": str(error)}
