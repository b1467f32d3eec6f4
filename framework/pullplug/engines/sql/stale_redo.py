"""Recognises a MariaDB redo log that ends in a stale copy of earlier records.

While a part-filled block is being written, other threads go on appending to its buffer and
overwrite the end mark. If what they append ends where an old record in that buffer begins, the old
records follow on disk with good checksums, and recovery applies them again.
"""

from pathlib import Path

from pullplug.engines.sql.redo_log import recent_redo

_SAMPLE_BYTES = 64  # Fewer could be one small change that was really made twice.
_SECTOR_BYTES = 512


def ends_in_stale_redo(datadir: Path, recovery_log: list[str]) -> bool:
    """`datadir` is as it was before the recovery that wrote `recovery_log`."""
    tail = recent_redo(datadir, recovery_log)
    # A stale record lies where it did in its buffer, and so at the same place in its sector.
    last = tail[-_SAMPLE_BYTES:]
    if not any(last):  # No record is there: a state transfer has replaced the log since.
        return False
    earlier = range(len(tail) - _SECTOR_BYTES, _SAMPLE_BYTES, -_SECTOR_BYTES)
    return any(tail[end - _SAMPLE_BYTES : end] == last for end in earlier)
