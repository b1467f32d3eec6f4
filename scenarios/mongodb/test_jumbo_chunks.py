"""A jumbo chunk stalls removeShard. Each remedy lets it finish, with every document there once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fixtures.jumbo import Jumbo
from pullplug import Lab, Ledger, Sharded

pytestmark = [pytest.mark.dbms("mongo"), pytest.mark.every_server]

SLOW_MIGRATIONS = {
    "setParameter.migrateCloneInsertionBatchSize": 5,
    "setParameter.migrateCloneInsertionBatchDelayMS": 200,
}


@pytest.mark.parametrize("remedy", ["split", "clear_flag", "refine_key", "force_move"])
def test_jumbo_chunk_stalls_the_drain(lab: Lab, jumbo: Jumbo, remedy: str) -> None:
    with lab.load(jumbo.cluster, Ledger(clients=1, pause_seconds=0.1)) as ledger:
        ledger.wait_for(acknowledged=20)
        jumbo.stall_the_drain()
        getattr(jumbo, remedy)()
        jumbo.finish_the_drain()


def test_donor_killed_in_mid_migration(lab: Lab) -> None:
    """The chunk that moves is the one that the clients are writing to."""
    cluster = lab.cluster(Sharded(), SLOW_MIGRATIONS)
    donor, recipient = cluster.shards
    router, source = cluster.primary.mongo(), donor.mongo()
    with lab.load(cluster, Ledger()) as ledger:
        namespace = f"pullplug.{ledger.table}"
        move = {"moveChunk": namespace, "find": {"_id": 0}, "to": recipient.name}
        router.command({"shardCollection": namespace, "key": {"_id": 1}})
        ledger.wait_for(acknowledged=200)
        with ThreadPoolExecutor(1) as background:
            background.submit(cluster.primary.mongo().command, move)
            copies = recipient.mongo().db[ledger.table]
            cloned = lab.wait_until(copies.estimated_document_count, "the first cloned documents")
            moving = source.command("serverStatus")["sharding"].get("migrations")
            donor.kill()
            evidence = (
                f"{recipient.name} had cloned {cloned} documents, and the donor reported {moving}."
            )
            lab.record_fault("interrupted_migration", bool(moving), evidence)
            cluster.recover()
        ledger.wait_for(acknowledged=50)
