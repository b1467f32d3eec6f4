"""A replica set that changes its primary loses no write that a majority acknowledged."""

import bson
import pytest

from pullplug import Increments, Lab, Ledger, ReplicaSet

pytestmark = [pytest.mark.dbms("mongo"), pytest.mark.every_server]


def test_flapping_primary(lab: Lab) -> None:
    cluster = lab.cluster(ReplicaSet())
    with lab.load(cluster, Ledger(clients=2)) as ledger, lab.load(cluster, Increments(clients=1)):
        ledger.wait_for(acknowledged=50)
        cluster.flap(cluster.primary, down=cluster.failure_timeout / 4)
        old = cluster.primary
        with lab.load(old, Ledger(clients=1)) as own:
            cluster.partition(old)
            own.wait_for(errors=2)
        ledger.wait_for(acknowledged=30)
        cluster.recover()
        cluster.flap(cluster.primary, down=cluster.failure_timeout * 2)
        ledger.wait_for(acknowledged=30)


@pytest.mark.parametrize("crash", ["kill", "power_cut"])
def test_primary_crash(lab: Lab, crash: str) -> None:
    cluster = lab.cluster(ReplicaSet())
    with lab.load(cluster, Ledger(clients=2)) as ledger, lab.load(cluster, Increments(clients=1)):
        ledger.wait_for(acknowledged=100)
        getattr(cluster.primary, crash)()
        ledger.wait_for(acknowledged=50)
        cluster.recover()
        ledger.wait_for(acknowledged=20)


@pytest.mark.control("lost_write")
def test_w1_writes_end_up_in_rollback_files(lab: Lab) -> None:
    cluster = lab.cluster(ReplicaSet(), write_concern={"w": 1, "j": True})
    old = cluster.primary
    db = old.mongo()
    db.db.stranded.insert_one({"_id": "replicated"})
    with lab.load(cluster, Ledger(clients=2)) as ledger:
        ledger.wait_for(acknowledged=50)
        cluster.recover()
        rollbacks = db.command("replSetGetRBID")["rbid"]
        cluster.partition(old)
        db.db.stranded.insert_many({"_id": n} for n in range(10))
        cluster.primary.mongo().db.stranded.insert_one({"_id": "after the election"})
        cluster.recover()
    rollbacks = old.mongo().command("replSetGetRBID")["rbid"] - rollbacks
    lab.record_fault("rollback", rollbacks > 0, f"{old.name}'s rollback id rose by {rollbacks}.")
    files = sorted(old.datadir.glob("rollback/**/*.bson"))
    saved = [document for file in files for document in bson.decode_all(file.read_bytes())]
    lab.measure(
        "Rolled back",
        ["acknowledged writes lost", "files", "documents in them"],
        [(lab.verify().lost, len(files), len(saved))],
        note="A file has the last state of each document, and nothing of one that was deleted.",
    )
    assert all({"_id": n} in saved for n in range(10))
