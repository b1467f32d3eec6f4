"""A member dies while it syncs, rolls back or builds an index, and the set is whole again."""

import pytest

from pullplug import Before, Inconclusive, Lab, Ledger, Member, ReplicaSet

pytestmark = pytest.mark.dbms("mongo")

DOCUMENTS = [{"insert": "c", "documents": [{"_id": n, "v": n} for n in range(200)]}]
# By default a build waits for every member, and so for one that is down.
INDEX = {"createIndexes": "c", "indexes": [{"key": {"v": 1}, "name": "v"}], "commitQuorum": 2}
# The source sends so few documents at a time that a sync takes seconds.
SLOW_SYNC = {"setParameter.collectionClonerBatchSize": 2}


def has_logged(node: Member, text: str) -> bool:
    return any(text in line for line in node.log())


@pytest.mark.parametrize("victim", ["primary", "secondary"])
def test_index_build(lab: Lab, victim: str) -> None:
    lab.require("tap")
    cluster = lab.cluster(ReplicaSet())
    primary = cluster.primary
    build = lab.schema_change(primary, DOCUMENTS, INDEX)
    crashed = primary if victim == "primary" else cluster.secondaries[0]
    crashed.power_cut(at=Before("create", "data", nth=2), during=build)
    cluster.recover()


@pytest.mark.parametrize("victim", ["joiner", "source"])
def test_initial_sync(lab: Lab, victim: str) -> None:
    cluster = lab.cluster(ReplicaSet(), SLOW_SYNC)
    primary, joiner = cluster.primary, cluster.secondaries[-1]
    primary.mongo().db.bulk.insert_many({"_id": n} for n in range(3000))
    with lab.load(cluster, Ledger(clients=2)) as ledger:
        ledger.wait_for(acknowledged=50)
        joiner.stop()
        with joiner.joining(empty=True):
            lab.wait_until(lambda: has_logged(joiner, "pullplug.bulk"), "the sync to be under way")
            is_late = has_logged(joiner, "Initial sync done")
            (joiner if victim == "joiner" else primary).kill()
        if is_late:
            raise Inconclusive("The sync had ended before the kill.")
        cluster.recover()
        ledger.wait_for(acknowledged=20)


def test_killed_in_a_rollback(lab: Lab) -> None:
    """The old primary has writes that no peer got, and dies as it begins to save them."""
    lab.require("tap")
    cluster = lab.cluster(ReplicaSet())
    old = cluster.primary
    stranded = {"insert": "stranded", "documents": [{"_id": 1}], "writeConcern": {"w": 1}}
    db = old.mongo()
    db.db.stranded.insert_one({"_id": 0})
    with lab.load(cluster, Ledger(clients=2)) as ledger:
        ledger.wait_for(acknowledged=50)
        cluster.partition(old)
        db.db.command(stranded)
        cluster.primary.mongo().db.stranded.insert_one({"_id": 2})
        old.kill(at=Before("mkdir", "any"), during=cluster.heal)
        cluster.recover()
        ledger.wait_for(acknowledged=20)


def test_hidden_and_delayed_members(lab: Lab) -> None:
    """The primary dies together with the delayed member, and a hidden one has the deciding vote."""
    late = {"hidden": True, "secondaryDelaySecs": 2, "votes": 0}
    cluster = lab.cluster(ReplicaSet(members=[{}, {}, {"hidden": True}, late]))
    with lab.load(cluster, Ledger(clients=2)) as ledger:
        ledger.wait_for(acknowledged=50)
        cluster.kill(cluster.primary, cluster.nodes[3])
        ledger.wait_for(acknowledged=20)
        cluster.recover()


@pytest.mark.control("lost_write")
def test_with_an_arbiter_w1_writes_have_one_copy(lab: Lab) -> None:
    """The primary goes on alone, and the secondary that missed its writes is elected next."""
    members = ReplicaSet(members=[{}, {}, {"arbiterOnly": True}])
    cluster = lab.cluster(members, write_concern={"w": 1, "j": True})
    primary, secondary = cluster.primary, cluster.secondaries[0]
    with lab.load(cluster, Ledger(clients=2)) as ledger:
        ledger.wait_for(acknowledged=50)
        secondary.kill()
        ledger.wait_for(acknowledged=50)
        primary.kill()
        with secondary.joining():
            lab.wait_until(lambda: secondary.writable, "the secondary to be elected")
        ledger.wait_for(acknowledged=20)
        cluster.recover()
