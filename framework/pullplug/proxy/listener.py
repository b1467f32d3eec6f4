"""A port on loopback that hands each connection to a thread of its own."""

import contextlib
import select
import socket
import threading
from collections.abc import Callable

from pullplug.runtimes.ports import LOOPBACK, reserve_port

_BACKLOG = 1024
_LOOK_MILLISECONDS = 50


class Listener:
    def __init__(
        self,
        serve: Callable[[socket.socket], None],
        is_down: Callable[[], bool] = lambda: False,
        port: int = 0,
    ) -> None:
        """While `is_down`, connections are refused. That is asked as each one comes.

        A `port` is one that the caller has reserved.
        """
        self._serve, self._is_down = serve, is_down
        self._claim = reserve_port()
        self.port: int = port or self._claim.getsockname()[1]
        self._socket = self._listen()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="listener", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()
        self._claim.close()

    def _run(self) -> None:
        while True:
            self._accept()
            self._socket.close()
            while self._is_down() and not self._closing.wait(_LOOK_MILLISECONDS / 1000):
                pass
            if self._closing.is_set():
                return
            self._socket = self._listen()

    def _listen(self) -> socket.socket:
        return socket.create_server((LOOPBACK, self.port), backlog=_BACKLOG)

    def _accept(self) -> None:
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        while not self._closing.is_set():
            if poller.poll(_LOOK_MILLISECONDS):
                if self._is_down():
                    return
                try:
                    connection, _ = self._socket.accept()
                except OSError:  # Out of descriptors, or closing.
                    self._closing.wait(_LOOK_MILLISECONDS / 1000)
                else:
                    threading.Thread(target=self._serve, args=(connection,), daemon=True).start()
