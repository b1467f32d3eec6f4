"""A runaway query fills the disk while others commit, and no acknowledged commit is lost."""

import pytest

from fixtures.small_volume import SmallVolume
from pullplug import Lab, Ledger

pytestmark = pytest.mark.every_server

# Enough to use up what the query leaves, and too little to outgrow it.
COMMITTERS = Ledger(clients=2, payload_bytes=4000, rows=200)
# Takes their table past its first extent. Before that, MySQL 5.7 can segfault on a full disk.
WARM_UP = 500


@pytest.mark.dbms("sql")
def test_ibtmp1_fills_the_disk(lab: Lab, small_volume: SmallVolume) -> None:
    """The quick way out is to kill the server, since each start makes ibtmp1 anew."""
    server = small_volume.server()
    with lab.load(server, COMMITTERS) as ledger:
        ledger.wait_for(acknowledged=WARM_UP)
        with server.disk.fill(small_volume.ibtmp1_runaway(server), grows="ibtmp1") as full:
            if server.running:
                server.kill()
            server.recover()
            full.mark("after a restart")
            ledger.wait_for(acknowledged=100)
    lab.verify()


@pytest.mark.dbms("sql")
def test_freeing_space(lab: Lab, small_volume: SmallVolume) -> None:
    """The other way out needs no restart, but waits for the server to try again."""
    server = small_volume.server()
    with lab.load(server, COMMITTERS) as ledger:
        ledger.wait_for(acknowledged=WARM_UP)
        with server.disk.fill(small_volume.ibtmp1_runaway(server), grows="ibtmp1") as full:
            server.disk.free_space()
            if not server.running:
                server.recover()
            full.wait_for_commits()
            full.mark("after other files were deleted")
    lab.verify()


@pytest.mark.dbms("mysql", "percona", "pxc")
def test_session_tablespace_fills_the_disk(lab: Lab, small_volume: SmallVolume) -> None:
    """From 8.0 on, a temporary table has a file that shrinks when its session ends."""
    lab.require("session_tablespaces")
    server = small_volume.server()
    runaway = small_volume.cross_join(server)
    with lab.load(server, COMMITTERS) as ledger:
        ledger.wait_for(acknowledged=WARM_UP)
        with server.disk.fill(runaway, grows="*.ibt") as full:
            runaway.session.close()
            full.wait_for_commits()
            full.mark("after its session ended")
    lab.verify()


@pytest.mark.dbms("sql")
def test_capped_ibtmp1(lab: Lab, small_volume: SmallVolume) -> None:
    """The remedy: with a cap, the query fails alone."""
    server = small_volume.server({"innodb_temp_data_file_path": "ibtmp1:12M:autoextend:max:76M"})
    server.disk.free_space()
    with lab.load(server, COMMITTERS) as ledger:
        ledger.wait_for(acknowledged=WARM_UP)
        with server.disk.fill(small_volume.ibtmp1_runaway(server), grows="ibtmp1", capped=True):
            ledger.wait_for(acknowledged=100)
    lab.verify()


@pytest.mark.dbms("mongo")
def test_import_fills_the_disk(lab: Lab, small_volume: SmallVolume) -> None:
    """MongoDB ends itself, and needs free space before it can start again."""
    server = small_volume.server()
    with lab.load(server, COMMITTERS) as ledger:
        ledger.wait_for(acknowledged=WARM_UP)
        with server.disk.fill(lambda: small_volume.bulk_import(server)) as full:
            if server.running:
                server.kill()
            server.disk.free_space()
            server.recover()
            full.mark("after a restart")
            ledger.wait_for(acknowledged=100)
    lab.verify()
