"""The checks that compare nodes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pullplug.checks.history_check import HistoryCheck
from pullplug.history import events
from pullplug.results.causes import Cause
from pullplug.results.model import Fault, Recovery
from support.simulation import FATES, OPENING, Database, steps

pytestmark = pytest.mark.no_server


seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
UNKNOWN_KEPT = FATES[3]


def copy(db, node, **changes):
    return replace(db.reading(node), binlog=None, **changes)


def without(reading, row):
    (table,) = reading.tables
    rows = [kept for kept in table.rows if kept != row]
    index = [(kept.key, kept.tag) for kept in rows]
    return replace(reading, tables=[replace(table, rows=rows, index=index)])


def found(db):
    return [(finding.kind, finding.node) for finding in db.judge().findings]


@seeded
@given(steps)
def test_nodes_that_agree_yield_no_finding(script):
    db = Database().play(script)
    db.crash()
    db.audit(copy(db, "b"), copy(db, "c"))
    assert found(db) == []


@seeded
@given(steps)
def test_a_write_that_one_node_lacks_is_lost_there(script):
    db = Database().play(script)
    row = db.write()
    db.crash()
    db.audit(without(copy(db, "b"), row), copy(db, "c"))
    assert found(db) == [("lost_write", "b"), ("divergence", "b")]
    assert f"b lacks row {row.key} as op {row.op} wrote it in t" in db.judge().findings[1].message


@seeded
@given(steps)
def test_an_unknown_write_may_be_on_all_nodes_or_none_but_not_on_some(script):
    db = Database().play(script)
    row = db.write(fate=UNKNOWN_KEPT)
    db.crash()
    db.audit(without(copy(db, "b"), row), without(copy(db, "c"), row))
    assert found(db) == [("divergence", "n")]


def test_a_loss_on_every_node_is_said_once():
    db = Database()
    del db.rows[db.write().key]
    db.binlog.pop()
    db.crash()
    db.audit(copy(db, "b"), copy(db, "c"))
    assert found(db) == [("lost_write", "n")]


def test_a_replica_that_kept_what_its_source_lost_has_no_phantom():
    db = Database()
    row = db.write()
    ahead = copy(db, "b")
    del db.rows[row.key]
    db.binlog.pop()
    db.audit(ahead)
    db.audit(ahead)
    assert found(db) == [("lost_write", "n"), ("divergence", "b")]


def test_a_replica_that_stopped_has_diverged_and_has_lost_nothing():
    db = Database()
    row = db.write()
    db.crash()
    db.audit(without(copy(db, "b", stopped="error 1062"), row))
    assert found(db) == [("divergence", "b")]
    assert "(error 1062)" in db.judge().findings[0].message


@pytest.mark.parametrize("others", [{}, {"u": []}, {"u": ["row (1,)", "row (1,)"]}])
def test_tables_of_no_workload_are_compared_too(others):
    db = Database()
    nodes = [copy(db, name, others={"u": ["row (1,)"]}) for name in "ab"]
    db.history.append(events.Audit(1, [copy(db, "c", others=others), *nodes]))
    assert found(db) == [("divergence", "c")]


@seeded
@given(steps, st.sampled_from([-1, 1]))
def test_an_increment_that_is_lost_or_doubled(script, error):
    db = Database([events.Table("t", OPENING, "lost_update")]).play(script)
    db.counters[0] += error
    db.audit(copy(db, "b"))
    assert found(db) == [("lost_update", "n")]


@pytest.mark.parametrize(
    ("order", "node", "caught"),
    [("[ia]", "n", True), ("i[a]", "n", False), ("[i]a", "n", False), ("[ia]", "b", False)],
)
def test_only_a_write_sent_and_acknowledged_within_the_cut_counts(order, node, caught):
    db = Database()
    db.write()
    table, invoke, acknowledge = db.history
    happenings = {
        "[": events.Isolated(0, ["n"]),
        "]": events.Isolated(0, []),
        "i": replace(invoke, node=node),
        "a": acknowledge,
    }
    db.history = [table, *map(happenings.get, order)]
    assert found(db) == [("minority_write", "n")] * caught


@pytest.mark.parametrize("kind", ["write_outage", "new_primary", "rejoin"])
def test_each_of_a_clusters_times_is_held_to_max_recovery(kind):
    db = Database([events.Recovered(Recovery(2.5, "n", kind=kind))])
    assert db.judge(max_recovery=3).findings == []
    assert [finding.kind for finding in db.judge(max_recovery=2).findings] == ["slow_recovery"]


def is_known(db, replica, **changes):
    db.crash()
    db.audit(replace(replica, cause=Cause.UNSAFE_POSITIONS, **changes))
    (finding,) = (f for f in db.judge("mysql 5.7.20").findings if f.kind == "divergence")
    return bool(finding.known)


@seeded
@given(steps)
def test_a_wrong_position_explains_a_replica_that_stopped_and_lacks_the_rest(script):
    db = Database()
    db.write()
    behind = copy(db, "b", stopped="error 1062")
    db.play([step for step in script if step[0] != "crash"]).write()
    assert is_known(db, behind, out_of_step=True)


@pytest.mark.parametrize("harm", ["another error", "a hole", "a changed row", "no stop"])
def test_a_wrong_position_explains_no_other_harm(harm):
    db = Database()
    first, last = db.write(), db.write()
    replica = copy(db, "b", stopped="an error", out_of_step=harm != "another error")
    if harm == "a hole":
        replica = without(replica, first)
    elif harm == "a changed row":
        rows = [first, replace(last, digest=last.digest + 1)]
        replica = replace(replica, tables=[replace(replica.tables[0], rows=rows)])
    elif harm == "no stop":
        replica = replace(without(replica, last), stopped="", out_of_step=False)
    assert not is_known(db, replica)


@pytest.mark.parametrize(("rows", "known"), [(["1", "1"], True), (["1", "2"], False), ([], False)])
def test_a_wrong_position_explains_rows_that_came_twice_to_a_table_with_no_key(rows, known):
    db = Database()
    replica = copy(db, "b", others={"u": rows}, cause=Cause.UNSAFE_POSITIONS)
    db.history.append(events.Audit(1, [copy(db, "n", others={"u": ["1"]}), replica]))
    assert [bool(finding.known) for finding in db.judge("mysql 5.7.20").findings] == [known]


@pytest.mark.parametrize(("killed", "lost", "known"), [(1, 1, 1), (0, 1, 0), (1, 30, 0)])
def test_a_cut_may_take_from_a_replicas_binlog_only_what_a_kill_left_unsynced(killed, lost, known):
    db = Database()
    for _ in range(30):
        db.write()
    db.history = [replace(e, node="n") if type(e) is events.Invoke else e for e in db.history]
    for fault, logged in [("kill" if killed else "pause", 30), ("power_cut", 30 - lost)]:
        db.history.append(events.Injected(Fault(fault, True, "simulated", "b", db.clock)))
        files = {"b.1": events.BinlogFile(db.binlog[:logged], []), "b.2": events.BinlogFile([], [])}
        db.audit(replace(db.reading("b"), binlog=events.Binlog(list(files), files, {}, {})))
    (finding,) = db.judge("mysql 8.4.2").findings
    assert (finding.kind, finding.node, bool(finding.known)) == ("binlog_mismatch", "b", known)


@pytest.mark.parametrize(
    ("binlog_format", "code", "is_wrong"),
    [("MIXED", "no_row", False), ("ROW", "no_row", True), ("MIXED", "1062", True)],
)
def test_only_a_statement_that_matched_no_row_may_be_logged_and_not_applied(
    binlog_format, code, is_wrong
):
    logged = events.Binlog(["binlog.000001"], {"binlog.000001": events.BinlogFile([0], [])}, {}, {})
    check = HistoryCheck(events.Limits())
    check.feed(
        [
            events.Durability("n", {"binlog_format": binlog_format}),
            events.Table("t", nodes=["n"]),
            events.Invoke(0, 0.0, 0, "t", "update", 1, 7),
            events.Complete(0, 0.1, events.Outcome.REFUSED, code),
            events.Audit(1.0, [events.Reading("n", [events.Contents("t")], logged)]),
        ]
    )
    assert [finding.kind for finding in check.findings] == ["binlog_mismatch"] * is_wrong
