"""Recognises a MariaDB redo log that ends in a stale copy of earlier records.

While a part-filled block is being written, other threads go on appending to its buffer and
overwrite the end mark. If what they append ends where an old record in that buffer begins, the old
records follow on disk with good checksums, and recovery applies them again.
"""

import re
from pathlib import Path

_HEADER_BYTES = 12288
_SAMPLE_BYTES = 64  # Fewer could be one small change that was really made twice.
_SECTOR_BYTES = 512
_LOOK_BACK_BYTES = 1 << 20


def ends_in_stale_redo(datadir: Path, recovery_log: list[str]) -> bool:
    """`datadir` is as it was before the recovery that wrote `recovery_log`."""
    end = re.search(r"End of log at LSN=(\d+)", "\n".join(recovery_log))
    redo = datadir / "ib_logfile0"
    if not end or not redo.is_file():
        return False
    with redo.open("rb") as file:
        header = file.read(16)
        if header[:4] != b"Phys":
            return False
        capacity = redo.stat().st_size - _HEADER_BYTES
        offset = (int(end[1]) - int.from_bytes(header[8:], "big")) % capacity
        start = max(0, offset - _LOOK_BACK_BYTES)
        file.seek(_HEADER_BYTES + start)
        tail = file.read(offset - start)
    # A stale record lies where it did in its buffer, and so at the same place in its sector.
    last = tail[-_SAMPLE_BYTES:]
    earlier = range(len(tail) - _SECTOR_BYTES, _SAMPLE_BYTES, -_SECTOR_BYTES)
    return any(tail[end - _SAMPLE_BYTES : end] == last for end in earlier)
