"""The checks that compare nodes, and the reading of a user's cluster settings."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pullplug.engines.config.rs_conf import read_rs_conf
from pullplug.errors import PullplugError
from pullplug.history import events
from pullplug.results.model import Recovery
from runs import CHECKOUT
from simulation import FATES, OPENING, Database, steps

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


SAMPLE = CHECKOUT / "tests" / "configs" / "rs.conf.js"
SHORT = {"settings": {"electionTimeoutMillis": 2500}}


def test_rs_conf_keeps_timeouts_and_no_host():
    conf = read_rs_conf(SAMPLE.name, SAMPLE.parent)
    assert conf["settings"]["electionTimeoutMillis"] == 2500
    assert conf["settings"]["catchUpTimeoutMillis"] == -1
    assert "example.com" not in json.dumps(conf)
    assert read_rs_conf(json.dumps(conf), SAMPLE.parent) == conf


@pytest.mark.parametrize(
    "text",
    [
        '{\r\n\t"settings" : {\r\n\t\t"electionTimeoutMillis" : NumberLong(2500)\r\n\t}\r\n}',
        '\ufeff{"settings":{"electionTimeoutMillis":{"$numberInt":"2500"}}}',
        '{config: {settings: {electionTimeoutMillis: Long("2500")}}, t: Timestamp({ t: 1, i: 1 })}',
    ],
)
def test_rs_conf_as_each_shell_prints_it(tmp_path, text):
    (tmp_path / "rs").write_text(text, "utf-8")
    assert read_rs_conf("rs", tmp_path) == SHORT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no `settings`"),
        ("{settings: {electionTimeoutMillis: 'soon'}}", "electionTimeoutMillis must be a number"),
        ("> rs.conf()\n{\n settings: {\n a: [ }", "line 4, is not the output"),
        ("{a:" + "[" * 5000 + "}", "is not the output"),
    ],
    ids=["empty", "text", "cut", "deep"],
)
def test_a_bad_rs_conf_gets_its_cause(tmp_path, text, message):
    (tmp_path / "rs").write_text(text)
    with pytest.raises(PullplugError, match=message):
        read_rs_conf("rs", tmp_path)
