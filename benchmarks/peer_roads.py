"""The harms of roads.py, done to one node of a cluster behind the backs of its peers."""

from collections.abc import Iterator

from rig import open_lab
from roads import HARMS, PREPARE, TABLES, WRAPPINGS

from pullplug import Galera, Lab, Member, ReplicaSet, Replication
from pullplug.nodes.startup import start_and_wait
from pullplug.results.model import Kind

UNSEEN = {"a replica": "SET sql_log_bin = 0", "a Galera node": "SET wsrep_on = 0"}
NAMES = (*TABLES, "other")


def _sql(road: str, wrapping: str) -> Iterator[str]:
    with open_lab("mariadb:10.11", Kind) as lab:
        cluster = lab.cluster(Replication() if road == "a replica" else Galera())
        db, victim = cluster.nodes[0].sql(), cluster.nodes[-1]
        for statement in (*PREPARE, *WRAPPINGS[wrapping]):
            db.execute(statement)
        cluster.recover()  # A replica may still be inside the DDL, which has bugs of its own.
        yield from _crash(lab, victim, is_harmed=False)
        db = victim.sql()
        for statement in (UNSEEN[road], *HARMS.values()):
            db.execute(statement.format("pullplug"))
        yield from _crash(lab, victim, is_harmed=True)


def _secondary(wrapping: str) -> Iterator[str]:
    with open_lab("mongodb:8.0", Kind) as lab:
        cluster = lab.cluster(ReplicaSet())
        db, victim = cluster.primary.mongo().db, cluster.secondaries[-1]
        for name in NAMES:
            db[name].insert_many({"_id": n, "v": n} for n in range(100))
        db.command("collMod", "unbound", validator={"v": {"$lt": 1000}})
        with db.client.start_session() as session:
            if wrapping == "a transaction":
                session.start_transaction()
            for name in TABLES:
                db[name].update_one({"_id": 1}, {"$set": {"v": -1}}, session=session)
            if session.in_transaction:
                session.commit_transaction()
        yield from _crash(lab, victim, is_harmed=False)
        _harm_as_a_standalone(lab, victim)
        yield from _crash(lab, victim, is_harmed=True)


def _harm_as_a_standalone(lab: Lab, victim: Member) -> None:
    node = lab.run.nodes[victim.name]
    victim.stop()
    name = node.setup.replica_set
    node.reconfigure(replica_set="")
    start_and_wait(node, tapped=False)
    db = victim.mongo().db
    db.dropped.drop()
    db.emptied.delete_many({})
    db.changed.update_one({"_id": 7}, {"$set": {"v": 0}})
    db.command("collMod", "unbound", validator={})
    db.other.delete_one({"_id": 7})
    node.stop()
    node.reconfigure(replica_set=name)
    start_and_wait(node, tapped=False)


def _crash(lab: Lab, victim: Member, is_harmed: bool) -> Iterator[str]:
    victim.kill()
    victim.recover()
    if not is_harmed:
        yield from (f"with no harm: {finding.message}" for finding in lab.findings)
        return
    own = (each for each in lab.findings if each.node == victim.name and not each.known)
    named = {name.rpartition(".")[2] for finding in own for name in finding.objects}
    yield from (f"missed {name}" for name in NAMES if name not in named)


def measure_peer_roads() -> bool:
    cases = {(road, wrapping): _sql(road, wrapping) for road in UNSEEN for wrapping in WRAPPINGS}
    cases |= {("a secondary", how): _secondary(how) for how in ("bare", "a transaction")}
    wrong = 0
    for (road, wrapping), case in cases.items():
        mistakes = list(case)
        print(f"{road}, {wrapping}: {'; '.join(mistakes) or 'right'}", flush=True)
        wrong += len(mistakes)
    print(f"{len(cases) * len(NAMES)} harms and {len(cases)} clean crashes; {wrong} wrong.")
    return not wrong
