"""A page-compressed table is mostly holes. A copy keeps them, or needs the whole apparent size."""

import pytest

from fixtures.compressed import Compressed
from pullplug import Inconclusive, Lab

pytestmark = [pytest.mark.dbms("sql"), pytest.mark.every_server]

MEGABYTE = 2**20
# With holes, and without.
COPIERS = {
    "cp": ["cp --sparse=always", "cp --sparse=never"],
    "tar": ["tar -S", "tar"],
    "rsync": ["rsync -aS", "rsync -a"],
}
COLUMNS = ["copy", "table", "apparent MB", "allocated MB", "server says MB", "extents", "seconds"]
# MySQL aborts when a query reaches the part that is missing.
BROKEN = pytest.mark.control("corruption", allows=["unexpected_crash"])


def megabytes(size: int) -> float:
    return round(size / MEGABYTE, 1)


@pytest.mark.parametrize("end", ["stop", "kill"])
@pytest.mark.parametrize("program", COPIERS)
def test_sparse_copy(lab: Lab, compressed: Compressed, program: str, end: str) -> None:
    if program == "rsync":
        lab.require("rsync")
    server = compressed.server()
    seen = {"original": compressed.allocated_bytes(server)}
    with lab.load(server, compressed.ledger) as ledger:
        ledger.wait_for(acknowledged=200)
        server.stop() if end == "stop" else server.kill()
    original = server.disk.set_aside()
    copies = {"original": original.tables}
    if original.tables["packed"].allocated_bytes >= original.tables["plain"].allocated_bytes:
        raise Inconclusive("The server punched no holes in its compressed table.")
    for copier in COPIERS[program]:
        copies[copier] = original.copy_back(copier)
        server.recover(tap=False)
        seen[copier] = compressed.allocated_bytes(server)
    rows = [
        (
            copier,
            table,
            megabytes(files[table].apparent_bytes),
            megabytes(files[table].allocated_bytes),
            megabytes(seen[copier]) if table == "packed" else None,
            files[table].extents,
            files[table].copy_seconds,
        )
        for copier, files in copies.items()
        for table in ("packed", "plain")
    ]
    lab.measure(f"Copies after a {end}", COLUMNS, rows)
    lab.verify()


@pytest.mark.parametrize(
    "copier",
    ["cp --sparse=always", pytest.param("cp --sparse=never", marks=BROKEN)],
    ids=["holes-kept", "holes-filled"],
)
def test_copy_onto_a_small_volume(lab: Lab, compressed: Compressed, copier: str) -> None:
    """The copy with holes fits. The one without is cut short, and yet the server starts on it."""
    lab.require("namespaces")
    server = compressed.server(twin=False, volume_mb=256)
    with lab.load(server, compressed.ledger) as ledger:
        ledger.wait_for(acknowledged=200)
    server.stop()
    original = server.disk.set_aside()
    # The last third of such a file may be unused, so the cut must go deeper to reach rows.
    room = original.apparent_bytes - original.tables["packed"].apparent_bytes * 2 / 3
    original.copy_back(copier, room_mb=room / MEGABYTE)
    server.recover(tap=False)
    lab.verify()
