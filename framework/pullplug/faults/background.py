"""A scenario's action, run beside a fault that may block it."""

import threading
from collections.abc import Callable

from pullplug.engines.mongo.session import classified
from pullplug.engines.session import DatabaseError


class Background:
    def __init__(self, action: Callable[[], object]) -> None:
        self.failure: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=(action,), daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def server_error(self) -> DatabaseError | None:
        """What the server answered, if it was an error. A bug in the action itself is raised."""
        if self.failure is None or isinstance(self.failure, DatabaseError):
            return self.failure
        raise self.failure

    def _run(self, action: Callable[[], object]) -> None:
        try:
            with classified(hides_rows=True):
                action()
        except BaseException as error:
            self.failure = error
