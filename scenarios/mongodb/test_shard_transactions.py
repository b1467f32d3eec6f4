"""A transaction across two shards is whole or absent when one of them dies in its commit."""

import shutil
from pathlib import Path

import pytest

from pullplug import Bank, Before, Cluster, Lab, Load, Sharded

pytestmark = pytest.mark.dbms("mongo")

ACCOUNTS = 50
# A transaction whose client has given up would hold its locks for a minute.
SHORT_LIVED = {f"node{n}": {"setParameter.transactionLifetimeLimitSeconds": 5} for n in (3, 4)}


def spread_over_the_shards(cluster: Cluster, bank: Load) -> None:
    """Half of the accounts move to the second shard. The receipts stay on the first."""
    router, accounts = cluster.primary.mongo(), f"pullplug.{bank.table}_counters"
    router.command({"shardCollection": accounts, "key": {"_id": 1}})
    router.command({"split": accounts, "middle": {"_id": ACCOUNTS // 2}})
    router.command({"moveChunk": accounts, "find": {"_id": 0}, "to": cluster.shards[1].name})


@pytest.mark.parametrize("shard", [0, 1])
def test_shard_loses_power_in_a_commit(lab: Lab, shard: int) -> None:
    lab.require("tap")
    cluster = lab.cluster(Sharded(), node_settings=SHORT_LIVED)
    with lab.load(cluster, Bank(clients=2, accounts=ACCOUNTS, left_open=0)) as bank:
        spread_over_the_shards(cluster, bank)
        bank.wait_for(acknowledged=30)
        cluster.shards[shard].power_cut(at=Before("sync", "journal", nth=5))
        cluster.recover()
        bank.wait_for(acknowledged=20)


@pytest.mark.control("partial_transaction", allows=["lost_write"])
def test_one_shard_from_an_older_copy_is_noticed(lab: Lab, tmp_path: Path) -> None:
    cluster = lab.cluster(Sharded(), node_settings=SHORT_LIVED)
    shard = cluster.shards[1]
    with lab.load(cluster, Bank(clients=2, accounts=ACCOUNTS, left_open=0)) as bank:
        spread_over_the_shards(cluster, bank)
        shard.kill()
        shutil.copytree(shard.datadir, tmp_path / "older")
        cluster.recover()
        bank.wait_for(acknowledged=30)
    shard.kill()
    shutil.rmtree(shard.datadir)
    shutil.copytree(tmp_path / "older", shard.datadir)
    cluster.recover()
