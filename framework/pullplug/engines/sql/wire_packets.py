"""The packets of the MySQL protocol, and where each kind of reply ends."""

from collections.abc import Callable

from pullplug.runtimes.stream import Stream

OK, MORE_DATA, LOCAL_FILE, EOF, ERR = 0x00, 0x01, 0xFB, 0xFE, 0xFF
HEADER = 4
IN_TRANSACTION, AUTOCOMMIT = 0x01, 0x02
_MORE_RESULTS, _CURSOR_EXISTS = 0x08, 0x40
_FULL_FRAME = 0xFFFFFF
_PROGRESS = b"\xff\xff\xff"
"""MariaDB reports progress in error packets with this code."""


def read_packet(stream: Stream) -> bytes:
    """One packet with its header. One of 16 MB or more comes in several frames, each with one."""
    size = int.from_bytes(stream.peek(3), "little")
    packet = stream.read(HEADER + size)
    if size < _FULL_FRAME:
        return packet
    frames = [packet]
    while size == _FULL_FRAME:
        size = int.from_bytes(stream.peek(3), "little")
        frames.append(stream.read(HEADER + size))
    return b"".join(frames)


def payload_of(packet: bytes) -> bytes:
    starts = range(0, len(packet), HEADER + _FULL_FRAME)
    return b"".join(packet[start + HEADER : start + HEADER + _FULL_FRAME] for start in starts)


def next_sequence(packet: bytes) -> int:
    """The sequence number of the packet that answers this one."""
    return (packet[3] + len(packet) // (HEADER + _FULL_FRAME) + 1) % 256


def framed(payload: bytes, sequence: int) -> bytes:
    parts = (payload[at : at + _FULL_FRAME] for at in range(0, len(payload) + 1, _FULL_FRAME))
    return b"".join(
        len(part).to_bytes(3, "little") + bytes([number % 256]) + part
        for number, part in enumerate(parts, sequence)
    )


def error_payload(code: int, state: str, message: str) -> bytes:
    return bytes([ERR]) + code.to_bytes(2, "little") + f"#{state}{message}".encode()


def read_number(data: bytes, at: int) -> tuple[int, int]:
    """A length-encoded integer, and the position after it."""
    if size := {0xFC: 2, 0xFD: 3, 0xFE: 8}.get(data[at]):
        return int.from_bytes(data[at + 1 : at + 1 + size], "little"), at + 1 + size
    return data[at], at + 1


def status_of_ok(packet: bytes) -> int:
    _, at = read_number(packet, HEADER + 1)
    _, at = read_number(packet, at)
    return int.from_bytes(packet[at : at + 2], "little")


class ReplyReader:
    """Passes on the packets of one reply, unchanged, and notes how it ended."""

    def __init__(self, server: Stream, out: Callable[[bytes], None], has_eofs: bool) -> None:
        self._server, self._out, self._has_eofs = server, out, has_eofs
        self.error, self.message = 0, ""
        self.status: int | None = None
        """The server's flags, from the last packet that had them."""

    def packet(self) -> bytes:
        while (packet := read_packet(self._server))[HEADER : HEADER + 3] == _PROGRESS:
            self._out(packet)
        self._out(packet)
        if packet[HEADER] == ERR:
            self.error = int.from_bytes(packet[HEADER + 1 : HEADER + 3], "little")
            self.message = packet[HEADER + 9 :].decode(errors="replace")  # After its SQLSTATE.
        return packet

    def results(self, send_file: Callable[[], None]) -> None:
        """The reply to a statement: one or more results. `send_file` relays LOAD DATA LOCAL."""
        while True:
            first = self.packet()
            if first[HEADER] == LOCAL_FILE:
                send_file()
                continue
            if first[HEADER] == OK:
                self.status = status_of_ok(first)
            elif first[HEADER] == EOF:
                self._note_end(first)
            elif not self.error:
                self._result_set(first)
            if self.error or not (self.status or 0) & _MORE_RESULTS:
                return

    def rows(self) -> None:
        while not self.error:
            packet = self.packet()
            if packet[HEADER] == EOF and len(packet) < HEADER + _FULL_FRAME:
                return self._note_end(packet)

    def prepared(self) -> tuple[int, int]:
        """The reply to a PREPARE. Returns the statement's number or 0, and its parameter count."""
        payload = self.packet()[HEADER:]
        if self.error:
            return 0, 0
        if payload[12:13] != b"\0":  # A client can ask MySQL to leave out the definitions.
            for count in (payload[7:9], payload[5:7]):
                if definitions := int.from_bytes(count, "little"):
                    self._skip(definitions + self._has_eofs)
        return int.from_bytes(payload[1:5], "little"), int.from_bytes(payload[7:9], "little")

    def _result_set(self, first: bytes) -> None:
        columns, at = read_number(first, HEADER)
        # Both vendors can leave out definitions that the client has, and then add a zero here.
        self._skip(0 if first[at:] == b"\0" else columns)
        if self._has_eofs and not self.error:
            self._note_end(self.packet())
            if (self.status or 0) & _CURSOR_EXISTS:
                return
        self.rows()

    def _skip(self, packets: int) -> None:
        for _ in range(packets):
            if not self.error:
                self.packet()

    def _note_end(self, packet: bytes) -> None:
        if self.error:
            return
        if self._has_eofs or len(packet) < HEADER + 7:
            self.status = int.from_bytes(packet[HEADER + 3 : HEADER + 5], "little")
        else:
            self.status = status_of_ok(packet)
