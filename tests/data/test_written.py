"""Which of the user's objects a scenario's statement is taken to change."""

import pytest

from pullplug.engines.sql.written import StatementWatcher
from pullplug.engines.writes import Writes, covers

pytestmark = pytest.mark.no_server


def may_change_orders(statement):
    StatementWatcher([writes := Writes()], "pullplug")(statement)
    return writes.is_unknown or covers(writes.rows | writes.definitions, "shop", "Orders")


@pytest.mark.parametrize(
    "statement",
    [
        "-- it's time\nUPDATE /* don't */ shop.orders SET note = 'x'",
        "USE `shop`; insert orders values(1)",
        "UPDATE t JOIN `shop` . `orders` o USING (id) SET o.total = 1",
        "DELETE o FROM (SELECT 1 AS id FROM t WHERE 1) x JOIN shop.orders o USING (id)",
        "WITH x AS (SELECT 1) DELETE FROM shop.orders",
        "/*!40000 ALTER TABLE shop.orders DISABLE KEYS */",
        "SET STATEMENT max_statement_time = 1 FOR TRUNCATE shop.orders",
        "DROP DATABASE shop",
        "EXECUTE prepared",
    ],
)
def test_a_write_is_seen(statement):
    assert may_change_orders(statement)


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT * FROM shop.orders",
        "UPDATE orders SET total = 1",
        "INSERT INTO t SELECT * FROM shop.orders",
        "INSERT INTO t VALUES ('; DELETE FROM shop.orders')",
        "USE shop; UPDATE t SET orders = 1",
        "CREATE TABLE t AS SELECT * FROM shop.orders",
        "DROP DATABASE other",
    ],
)
def test_nothing_else_excuses_damage(statement):
    assert not may_change_orders(statement)
