"""What connections to every kind of server have in common."""

from typing import Protocol

from pullplug.errors import PullplugError


class DatabaseError(PullplugError):
    """A server's or a driver's error, classified by its code and never by its text."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        refused: bool,
        disconnected: bool,
        transient: bool = False,
        conflict: bool = False,
        whole_message: str = "",
    ) -> None:
        super().__init__(f"{message} (error {code})")
        self.code = code
        self.whole_message = whole_message or message
        """With any values of the user's rows that it quotes. It is compared, and never shown."""
        self.refused = refused
        """The write was certainly not applied, even if this was the answer to its commit."""
        self.disconnected = disconnected
        """No answer came from the server."""
        self.transient = transient
        """It comes of locks, roles or resources, and says nothing about the data."""
        self.conflict = conflict
        """The write lost a conflict in a cluster, unless its node was just leaving that cluster."""


class Session(Protocol):
    """One connection. It never reconnects and never retries."""

    @property
    def tag(self) -> str:
        """What the server knows this connection by."""

    def close(self) -> None: ...
