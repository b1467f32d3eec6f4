"""Reads the end of MariaDB's redo log, in the format that it has had since 10.8."""

import re
from pathlib import Path

_HEADER_BYTES = 12288
_LOOK_BACK_BYTES = 1 << 20


def recent_redo(datadir: Path, recovery_log: list[str]) -> bytes:
    """The last records that recovery read, or nothing if it did not say where they end.

    The rest of their block holds whatever was in the log's buffer, which looks like records too.
    `datadir` is as it was before the recovery that wrote `recovery_log`.
    """
    end = re.search(r"End of log at LSN=(\d+)", "\n".join(recovery_log))
    redo = datadir / "ib_logfile0"
    if not end or not redo.is_file():
        return b""
    with redo.open("rb") as file:
        header = file.read(16)
        if header[:4] != b"Phys":
            return b""
        capacity = redo.stat().st_size - _HEADER_BYTES
        written = int(end[1]) - int.from_bytes(header[8:], "big")
        length = max(0, min(written, capacity, _LOOK_BACK_BYTES))
        file.seek(_HEADER_BYTES + (written - length) % capacity)
        records = file.read(length)
        file.seek(_HEADER_BYTES)  # The file is a ring.
        return records + file.read(length - len(records))
