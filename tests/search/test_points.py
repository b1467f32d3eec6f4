"""Which states a file of calls gives, and what each is held to, with no server."""

import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullplug.crashmodel import calls
from pullplug.crashmodel.image import Image
from pullplug.crashmodel.versions import BlockStore
from pullplug.engines.setup import Setup
from pullplug.engines.sql.logged_count import LoggedCount
from pullplug.engines.statements import Effect, effect_of
from pullplug.run.stages import Sent, Stage
from pullplug.search.states.leftovers import LeftoverFinder
from pullplug.search.states.points import (
    DistinctStates,
    find_points,
    in_order,
    number_points,
    spread,
)
from pullplug.search.states.record import Record

pytestmark = pytest.mark.no_server

FOLDER, LOG, SCRATCH = range(3)
START = [
    calls.Found(0, FOLDER, "data", "folder"),
    calls.Create(0, LOG, "data/log1", FOLDER),
    calls.Create(0, SCRATCH, "data/ibtmp1", FOLDER),
    calls.Sync(0, FOLDER, "data"),
]


def write(at, offset, data, file=LOG):
    return calls.Write(at, file, f"data/{'log1' if file == LOG else 'ibtmp1'}", offset, 1, data)


def sync(at):
    return calls.Sync(at, LOG, "data/log1")


def filled(points, stored):
    with contextlib.closing(BlockStore()) as blocks:
        image = Image({"data": None}, "ext4", blocks)
        LeftoverFinder({"data": None}, "ibtmp").fill(points, image, [*START, *stored])
    return points


def swept(stored, statements):
    """`statements` are the moments at which each was sent and answered."""
    sent = [
        Sent(f"s{n}", Effect.ROWS, *moments, "", Stage(None, n + 1))
        for n, moments in enumerate(statements)
    ]
    record = Record(Path(), Setup(), 0, "ext4", True, start=Stage(None, 0), statements=sent)
    points = filled(find_points([*START, *stored], 0, 100)[3:], stored)
    number_points(points, record)
    DistinctStates(record, 4096, by_fault=False, live_cuts=False).add(points, "calls")
    return points


def promises(points):
    """For each distinct state: its fault, the stage that it must have, and the one that it may."""
    states = dict.fromkeys(state for point in points for state in point.states)
    return [
        (str(state.crashes[0].kind), *(stage.logged for stage in state.promise.stages))
        for state in states
    ]


def test_a_synced_write_must_be_there_from_its_answer_on():
    points = swept([write(2, 0, b"a"), sync(3), write(6, 1, b"b"), sync(7)], [(1, 4), (5, 8)])
    assert promises(points) == [("kill", 0, 0), ("kill", 1, 1), ("kill", 2, 2)]


def test_a_cut_that_loses_an_answered_write_is_held_to_that_answer():
    points = swept([write(2, 0, b"a"), write(6, 1, b"b")], [(1, 4), (5, 8)])
    assert promises(points) == [("power_cut", 2, 2), ("kill", 1, 1), ("kill", 2, 2)]


def test_a_state_inside_a_statement_may_have_it_or_not():
    points = swept([write(2, 0, b"a"), sync(2.5), write(3, 1, b"b"), sync(3.5)], [(1, 4)])
    assert promises(points) == [("kill", 0, 0), ("kill", 0, 1), ("kill", 1, 1)]


def test_a_call_that_was_stored_late_keeps_its_answer_from_earlier_states():
    points = swept([sync(5), write(2, 0, b"a"), sync(6)], [(1, 4)])
    assert points[0].ended == points[1].ended == 2


def test_writes_to_scratch_files_and_of_equal_bytes_make_no_new_state():
    stored = [write(1, 0, b"a"), sync(2), write(3, 0, b"x", SCRATCH), write(4, 0, b"a")]
    points = swept(stored, [])
    assert len(points) == 5 and len(promises(points)) == 2


def test_each_kind_of_call_on_each_kind_of_file_comes_before_any_second_one():
    stored = [*(write(n, n, b"a") for n in range(1, 9)), sync(9), write(10, 0, b"x", SCRATCH)]
    first = [(point.call, point.file) for point in in_order(swept(stored, []))[:4]]
    assert set(first) == {("write", "log*"), ("sync", "log*"), ("write", "ibtmp*"), ("", "")}


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(0, 300))
def test_a_spread_has_each_number_once_and_the_ends_first(count):
    numbers = list(spread(count))
    assert sorted(numbers) == list(range(count))
    assert numbers[:3] == [0, count - 1, (count - 1) // 2] or count < 3


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("/*!40000 ALTER TABLE t DISABLE KEYS */", Effect.SCHEMA),
        ("SET STATEMENT lock_wait_timeout=1 FOR drop table t", Effect.SCHEMA),
        ("UPDATE t SET a = 1", Effect.ROWS),
        ("BEGIN", Effect.ROWS),
        ("BEGIN NOT ATOMIC DO 1; END", Effect.SEVERAL),
        ("call p()", Effect.SEVERAL),
        ({"createIndexes": "c"}, Effect.SCHEMA),
        ({"insert": "c", "documents": [{}]}, Effect.ROWS),
        ({"insert": "c", "documents": [{}, {}]}, Effect.SEVERAL),
        ({"update": "c", "updates": [{"multi": True}]}, Effect.SEVERAL),
        ({"delete": "c", "deletes": [{"limit": 0}]}, Effect.SEVERAL),
    ],
)
def test_what_is_promised_of_an_interrupted_command(command, effect):
    assert effect_of(command) == effect


@pytest.mark.parametrize(
    ("events", "count"),
    [
        ("Gtid GTID 0-1-1|Query use `d`; DROP TABLE t", 1),
        ("Gtid BEGIN GTID 0-1-1|Query use `d`; INSERT INTO t VALUES (1)", 0),
        ("Gtid BEGIN GTID 0-1-1|Table_map 1 (d.t)|Xid COMMIT /* xid=1 */", 1),
        ("Gtid BEGIN GTID 0-1-1|Table_map 1 (pullplug_harness.probe)|Xid COMMIT", 0),
        ("Anonymous_Gtid SET|Query BEGIN|Table_map 1 (d.t)|Query COMMIT", 1),
        ("Gtid SET|Query XA START X'78'|Query XA END X'78'|XA_prepare XA PREPARE X'78'", 1),
        ("Gtid SET|Query BEGIN|Query use `d`; CREATE TABLE t (a INT) START TRANSACTION", 0),
    ],
)
def test_only_the_user_s_whole_transactions_count_in_a_binlog(events, count):
    whole = LoggedCount()
    for event in events.split("|"):
        whole.add(*event.split(" ", 1))
    assert whole.count == count


@given(st.lists(st.integers(0, 3), max_size=12), st.data())
@settings(derandomize=True)
def test_a_points_leftovers_do_not_depend_on_which_others_are_wanted(offsets, data):
    stored = [write(n, at, bytes([n + 1])) if at else sync(n) for n, at in enumerate(offsets)]
    everyone = filled(find_points([*START, *stored], 0, 100), stored)
    some = [each for each in find_points([*START, *stored], 0, 100) if data.draw(st.booleans())]
    expected = {point.number: point.leftovers for point in everyone}
    assert all(point.leftovers == expected[point.number] for point in filled(some, stored))
