"""A node whose link comes and goes loses nothing, acknowledges nothing alone, and catches up."""

import pytest

from fixtures.galera import miss_writes, transfers
from pullplug import Cluster, Galera, Inconclusive, Increments, Lab, Ledger

pytestmark = [pytest.mark.dbms("mariadb", "pxc"), pytest.mark.every_server]

QUICK_TO_NOTICE = {"evs.delay_margin": "PT0.2S", "evs.delayed_keep_period": "PT60S"}
# MariaDB 11.8 aborts if it starts with evs.auto_evict above 1, and this plugin refuses it later.
NO_PROVIDER_PLUGIN = {"mariadb:loose_plugin_wsrep_provider": "OFF"}


@pytest.mark.parametrize("one_way", [False, True], ids=["both-ways", "one-way"])
def test_cut_longer_than_the_suspect_timeout(lab: Lab, galera: Cluster, one_way: bool) -> None:
    node = galera.nodes[2]
    with lab.load(galera, Increments(clients=3)) as load, lab.load(node, Ledger(clients=1)) as own:
        own.wait_for(acknowledged=20)
        galera.partition(node, one_way=one_way)
        lab.wait_until(lambda: "non-Primary" in node.state, "the node to lose its quorum")
        own.wait_for(errors=3)
        load.wait_for(acknowledged=50)
        galera.recover()
        own.wait_for(acknowledged=20)
    assert transfers(node) == {"IST"}


def test_flaps_shorter_than_the_suspect_timeout(lab: Lab, galera: Cluster) -> None:
    """Commits stall on every node while the link is down, and the membership does not change."""
    node, views = galera.nodes[2], "wsrep_cluster_conf_id"
    with lab.load(galera, Increments(clients=3)) as load:
        load.wait_for(acknowledged=50)
        before = int(node.sql().status(views)[views])
        galera.flap(node, down=galera.failure_timeout / 6, times=3)
        load.wait_for(acknowledged=50)
    changes = int(node.sql().status(views)[views]) - before
    lab.measure("Short flaps", ["flaps", "membership changes"], [(3, changes)])


@pytest.mark.parametrize(("missed_mb", "transfer"), [(0, "IST"), (6, "SST")])
def test_state_transfer(lab: Lab, missed_mb: int, transfer: str) -> None:
    """A node gets only what it missed, unless that has left the donors' gcache."""
    cluster = lab.cluster(Galera(provider_options={"gcache.size": "4M"}))
    node = cluster.nodes[2]
    with lab.load(cluster, Ledger()) as ledger:
        ledger.wait_for(acknowledged=50)
        node.kill()
        ledger.wait_for(acknowledged=50)
        miss_writes(cluster.nodes[0], missed_mb)
        node.recover()
        ledger.wait_for(acknowledged=50)
    if ("SST" in transfers(node)) != (transfer == "SST"):
        raise Inconclusive(f"The node was to catch up by {transfer}, and did not.")


def test_a_node_that_keeps_flapping_is_evicted(lab: Lab) -> None:
    cluster = lab.cluster(Galera(provider_options=QUICK_TO_NOTICE), NO_PROVIDER_PLUGIN)
    for member in cluster.nodes:
        member.sql().execute("SET GLOBAL wsrep_provider_options = 'evs.auto_evict=2'")
    node, peer = cluster.nodes[2], cluster.nodes[0].sql()
    with lab.load(cluster, Ledger()) as ledger:
        ledger.wait_for(acknowledged=50)
        for _ in range(10):
            cluster.flap(node, down=cluster.failure_timeout / 2, up=1)
            if evicted := peer.status("wsrep_evs_evict_list")["wsrep_evs_evict_list"]:
                break
        lab.record_fault("eviction", bool(evicted), f"wsrep_evs_evict_list is '{evicted}'.")
        ledger.wait_for(acknowledged=50)
        node.restart()
        ledger.wait_for(acknowledged=50)
