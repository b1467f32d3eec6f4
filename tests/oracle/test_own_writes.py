"""A scenario's own write excuses what it can have done, and no more."""

import pytest

from pullplug.engines.contents import ObjectKind, StoredObject
from pullplug.engines.mongo.written import as_answered, writes_of
from pullplug.engines.sql.written import StatementWatcher, with_consequences
from pullplug.engines.writes import Writes
from pullplug.history.events import Difference
from pullplug.oracle.own_writes import unexplained
from pullplug.results.harm import Change
from support.runs import MARIADB

ORDERS = StoredObject(ObjectKind.TABLE, "shop", "orders")
HARMS = {
    "gone": Difference("shop.orders", Change.MISSING, gone=1000),
    "emptied": Difference("shop.orders", Change.ROWS, gone=1000),
    "two rows changed": Difference("shop.orders", Change.ROWS, gone=2, new=2),
    "one row changed": Difference("shop.orders", Change.ROWS, gone=1, new=1),
    "one row gone": Difference("shop.orders", Change.ROWS, gone=1),
    "one row more": Difference("shop.orders", Change.ROWS, new=1),
    "another definition": Difference("shop.orders", Change.DEFINITION),
    "unreadable": Difference("shop.orders", Change.UNUSABLE),
}
CHANGED = {"one row changed", "two rows changed"}
ANY_ROWS = {*CHANGED, "emptied", "one row gone", "one row more"}


def excused(writes):
    return {name for name, harm in HARMS.items() if not unexplained(harm, ORDERS, writes)}


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("statement", "rows", "expected"),
    [
        ("INSERT INTO orders VALUES (1)", 1, {"one row more"}),
        ("INSERT INTO orders VALUES (1)", None, {"one row more"}),
        ("UPDATE orders SET total = 1 WHERE id = 1", 1, {"one row changed"}),
        ("UPDATE orders SET total = 1", None, CHANGED),
        ("DELETE FROM orders WHERE id = 1", 1, {"one row gone"}),
        ("DELETE FROM orders WHERE id = -1", 0, set()),
        ("ALTER TABLE orders ADD INDEX (total)", 0, {"another definition", *CHANGED}),
        ("CREATE VIEW big AS SELECT * FROM orders", 0, {"another definition"}),
        ("DROP TABLE orders", 0, HARMS.keys() - {"unreadable"}),
        ("DROP TEMPORARY TABLE orders", 0, set()),
        ("ALTER TABLE orders ADD PARTITION (PARTITION p)", 0, {"another definition", *CHANGED}),
        ("ANALYZE DELETE FROM orders", 1, ANY_ROWS),
        ("UPDATE other SET v = 1", 1000, set()),
    ],
)
def test_sql(statement, rows, expected):
    watcher = StatementWatcher([writes := Writes()], "shop")
    watcher(statement)
    if rows is not None:
        watcher.answered(rows, in_transaction=False)
    assert excused(writes) == expected


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("end", "expected"), [("", set()), ("ROLLBACK", set()), ("COMMIT", {"one row gone"})]
)
def test_a_write_counts_from_its_commit(end, expected):
    watcher = StatementWatcher([writes := Writes()], "shop")
    for statement, rows in [("BEGIN", 0), ("DELETE FROM orders", 1), (end or "SELECT 1", 0)]:
        watcher(statement)
        watcher.answered(rows, in_transaction=statement != end)
    assert excused(writes) == expected


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("SELECT COUNT(*) FROM orders", set()),
        ("BEGIN IF n THEN INSERT INTO orders VALUES (1); END IF; END", {"one row more"}),
    ],
)
def test_a_routine_excuses_what_its_statements_can_do(body, expected):
    routine = StoredObject(ObjectKind.PROCEDURE, "shop", "work")
    routine.definition = f"CREATE PROCEDURE work() {body}"
    StatementWatcher([writes := Writes()], "shop")("CALL work()")
    assert excused(with_consequences(writes, [ORDERS, routine])) == expected


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ({"insert": "orders"}, {"one row more"}),
        ({"createIndexes": "orders"}, {"another definition"}),
        ({"aggregate": "orders", "pipeline": [{"$match": {}}]}, set()),
        ({"aggregate": "orders", "pipeline": [{"$merge": {"into": "totals"}}]}, set()),
        ({"aggregate": "new", "pipeline": [{"$out": "orders"}]}, ANY_ROWS),
    ],
)
def test_mongodb(command, expected):
    assert excused(writes_of(command, "shop")) == expected


@pytest.mark.no_server
@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_table_with_no_rollback_is_held_to_the_count(in_transaction):
    table = StoredObject(ObjectKind.TABLE, "shop", "orders")
    table.definition = "CREATE TABLE `orders` (\n) ENGINE=Aria"
    watcher = StatementWatcher([writes := Writes()], "shop")
    watcher("INSERT INTO orders VALUES (1)")
    watcher.answered(1, in_transaction)
    assert not unexplained(HARMS["one row more"], table, writes)
    assert unexplained(HARMS["one row gone"], table, writes)
    assert unexplained(Difference("shop.orders", Change.ROWS, new=2), table, writes)


def after(*statements):
    """The writes of these statements, each with its count of rows. None stands for an error."""
    watcher, is_open = StatementWatcher([writes := Writes()], "shop"), False
    for statement, rows in statements:
        watcher(statement)
        is_open = (is_open or statement == "BEGIN") and statement not in ("COMMIT", "ROLLBACK")
        if rows is not None:
            watcher.answered(rows, is_open)
    return writes


@pytest.mark.no_server
def test_a_versioned_table_may_gain_history_and_lose_no_other_rows():
    table = StoredObject(ObjectKind.TABLE, "shop", "orders")
    table.definition = "CREATE TABLE `orders` (\n) ENGINE=InnoDB WITH SYSTEM VERSIONING"
    writes = after(("UPDATE orders SET total = 1 WHERE id = 1", 1))
    assert not unexplained(Difference("shop.orders", Change.ROWS, gone=1, new=2), table, writes)
    assert unexplained(HARMS["emptied"], table, writes)


@pytest.mark.no_server
def test_a_write_of_rows_does_not_excuse_a_counter_that_went_back():
    went_back = Difference("shop.orders", Change.COUNTER)
    assert unexplained(went_back, ORDERS, after(("DELETE FROM orders", 1)))
    assert not unexplained(went_back, ORDERS, after(("ALTER TABLE orders AUTO_INCREMENT = 1", 0)))


INSERT = ("INSERT INTO orders VALUES (1), (2)", 2)


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("statements", "certain"),
    [
        ([INSERT], 2),
        ([(INSERT[0], None)], 0),
        ([("BEGIN", 0), INSERT], 0),
        ([("BEGIN", 0), INSERT, ("COMMIT", 0)], 2),
        ([("BEGIN", 0), INSERT, ("COMMIT", None)], 0),
        ([("BEGIN", 0), INSERT, ("ROLLBACK TO a", 0), ("COMMIT", 0)], 0),
        ([("BEGIN", 0), INSERT, ("UPDATE other SET v = 1", None), ("COMMIT", 0)], 0),
        ([("CREATE TEMPORARY TABLE orders (id INT)", 0), INSERT], 0),
        ([(f"{INSERT[0]} ON DUPLICATE KEY UPDATE v = 1", 4)], 0),
    ],
)
def test_only_an_acknowledged_insert_is_required(statements, certain):
    assert after(*statements).acknowledged["added", ("shop", "orders")] == certain


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("command", "reply", "expected"),
    [
        ({"delete": "orders"}, {"n": 1}, {"one row gone"}),
        ({"update": "orders"}, {"n": 5, "nModified": 1}, {"one row changed"}),
    ],
)
def test_mongodb_is_held_to_the_count_in_its_reply(command, reply, expected):
    (writes := writes_of(command, "shop")).include(as_answered(command, "shop", reply))
    assert excused(writes) == expected


SCENARIO = """
def test_it(lab, tmp_path):
    server = lab.server()
    db = server.sql()
    db.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    db.execute("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    {}
    server.kill()
    (tmp_path / "init").write_text("SET sql_log_bin = 0;\\n{};\\n")
    server.recover(settings={{"init_file": str(tmp_path / "init")}})
"""
AFTER_RECORD = "server.record(); db.execute('UPDATE t SET v = 9 WHERE id = 1')"
ACROSS_RECORD = (
    "db.execute('BEGIN'); db.execute('DELETE FROM t WHERE id = 1'); server.record(); "
    "db.execute('COMMIT')"
)
INSERTED = "server.record(); db.execute('INSERT INTO t VALUES (4, 4)')"
BY_EXECUTE = "server.record(); db.execute(\"EXECUTE IMMEDIATE 'DELETE FROM t'\")"


@pytest.mark.parametrize(
    ("writes", "damage", "verdict"),
    [
        (AFTER_RECORD, "DO 0", "pass"),
        (AFTER_RECORD, "UPDATE pullplug.t SET v = 0 WHERE id = 2", "fail"),
        (ACROSS_RECORD, "DO 0", "pass"),
        (ACROSS_RECORD, "DELETE FROM pullplug.t WHERE id = 2", "fail"),
        (BY_EXECUTE, "DO 0", "inconclusive"),
        (INSERTED, "DELETE FROM pullplug.t WHERE id = 4", "fail"),
        (AFTER_RECORD, "UPDATE pullplug.t SET v = 1 WHERE id = 1", "inconclusive"),
    ],
    ids=["update", "update-and-harm", "commit", "commit-and-harm", "execute", "lost", "undone"],
)
def test_a_write_after_a_record(suite, writes, damage, verdict):
    suite.write(SCENARIO.format(writes, damage), "test_it.py")
    assert suite.pytest("test_it.py", "--dbms", MARIADB).result["verdict"] == verdict
