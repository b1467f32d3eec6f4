"""A node dies while its cluster waits for it, streams transactions or runs DDL."""

import pytest

from fixtures.galera import counter
from pullplug import Bank, Before, Cluster, Galera, Lab, Ledger

pytestmark = pytest.mark.dbms("mariadb", "pxc")

STREAMING = {"wsrep_trx_fragment_unit": "rows", "wsrep_trx_fragment_size": 1}
FRAGMENTS = "SELECT COUNT(*) FROM mysql.wsrep_streaming_log"


def test_flow_control_ends_with_the_node_that_asked_for_it(lab: Lab, galera: Cluster) -> None:
    """A node whose disk hangs stops the writes of all, and dies before it can release them."""
    lab.require("tap")
    writer, _, stuck = galera.nodes
    with lab.load(writer, Ledger(pause_seconds=0.002)) as ledger:
        ledger.wait_for(acknowledged=50)
        with stuck.disk.stall("redo") as stall:
            stall.wait_for_held_call()
            lab.wait_until(lambda: counter(writer, "wsrep_flow_control_recv"), "flow control")
            stuck.kill()
        ledger.wait_for(acknowledged=100)
        galera.recover()


@pytest.mark.parametrize("victims", [1, 3], ids=["its-node", "all-nodes"])
def test_streaming_transactions(lab: Lab, victims: int) -> None:
    """The peers have applied a part of each open transaction, and must undo that."""
    cluster = lab.cluster(Galera(), STREAMING)
    origin, peer, _ = cluster.nodes
    with lab.load(origin, Bank(clients=2)) as bank:
        bank.wait_for(acknowledged=30)
        fragments = peer.sql().value(FRAGMENTS)
        cluster.kill(*cluster.nodes[:victims])
        lab.record_fault("open_stream", fragments > 0, f"{peer.name} had {fragments} fragments.")
        cluster.recover()
    sessions = [node.sql() for node in cluster.nodes]
    lab.wait_until(lambda: not any(db.value(FRAGMENTS) for db in sessions), "the fragments to go")


def test_ddl_against_conflicting_writes(lab: Lab, galera: Cluster) -> None:
    """Each ALTER aborts the writes that the other nodes are making to its table."""
    first, second, _ = galera.nodes
    with lab.load(galera, Ledger(clients=6, pause_seconds=0.002)) as ledger:
        rebuild, db = f"ALTER TABLE {ledger.table} FORCE", first.sql()
        for _ in range(5):
            ledger.wait_for(acknowledged=20)
            db.execute(rebuild)
        second.kill(at=Before("rename", "data"), during=lambda: db.execute(rebuild))
        ledger.wait_for(acknowledged=20)
        galera.recover()


@pytest.mark.control("divergence")
def test_ddl_on_one_node_alone_is_noticed(lab: Lab, galera: Cluster) -> None:
    db = galera.nodes[0].sql()
    db.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    db.execute("SET wsrep_OSU_method = RSU")
    db.execute("ALTER TABLE t ADD v INT")
    with lab.load(galera, Ledger()) as ledger:
        ledger.wait_for(acknowledged=20)
        galera.nodes[2].kill()
        galera.recover()
