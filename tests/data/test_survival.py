"""Damage to the data that a server started from is a finding, and a scenario's writes are not."""

import contextlib
import shutil
import zipfile

import pymysql
import pytest

from pullplug.engines.mongo.session import as_mongo
from pullplug.errors import ServerFailed
from support.runs import MARIADB, MONGODB
from support.shop import CUSTOMERS, ORDERS, PRIVATE, crash_and_judge, data_option

FLIPPED_PAGE = """
    def test_case(lab):
        server = lab.server()
        server.kill()
        path = server.datadir / "shop/orders.ibd"
        path.write_bytes(path.read_bytes().replace(b" 4321", b" 4329"))
        server.recover()
"""
CHANGED_ROW = """
    def test_case(lab):
        server = lab.server()
        with lab.run.nodes[server.name].admin() as unseen:
            unseen.session.execute("UPDATE shop.orders SET total = 0.5 WHERE id = 4321")
        server.kill()
        server.recover()
"""


@contextlib.contextmanager
def unseen(lab, server):
    """A connection that is not the scenario's, whose writes stand in for damage."""
    with lab.run.nodes[server.name].admin() as admin:
        yield admin.session


def found_after_a_crash(lab, server):
    with pytest.raises(ServerFailed):
        crash_and_judge(lab, server)
    return {(finding.kind, *finding.objects) for finding in lab.findings}


def test_each_kind_of_damage_is_found_beside_the_scenarios_own_writes(open_lab, sources):
    lab = open_lab(MARIADB, data=data_option(sources(MARIADB) / "backup"))
    server = lab.server()
    server.sql().execute("INSERT INTO shop.journal SELECT name FROM shop.customers")
    server.sql().execute("CREATE TABLE orders (id INT)")
    server.sql().execute("INSERT INTO orders VALUES (1)")
    with unseen(lab, server) as db:
        db.execute("DELETE FROM shop.orders WHERE id = 4321")
        db.execute("UPDATE shop.customers SET photo = NULL WHERE id = 7")
        db.execute("DROP PROCEDURE shop.forget")
    assert found_after_a_crash(lab, server) == {
        ("lost_write", "shop.orders"),
        ("changed_data", "shop.customers"),
        ("lost_write", "shop.forget"),
        ("phantom_write", "shop.journal"),  # The DELETE's trigger has added a row too many.
    }


def test_a_lost_document_is_found_beside_the_scenarios_own_writes(open_lab, sources):
    lab = open_lab(MONGODB, data=data_option(sources(MONGODB) / "archive"))
    server = lab.server()
    server.mongo().client.shop.customers.delete_one({"_id": 1})
    with unseen(lab, server) as session:
        as_mongo(session).client.shop.orders.delete_one({"_id": 4321})
    assert found_after_a_crash(lab, server) == {("lost_write", "shop.orders")}


def test_rows_that_the_scenario_renamed_cannot_be_judged(open_lab, sources):
    lab = open_lab(MARIADB, data=data_option(sources(MARIADB) / "backup"))
    server = lab.server()
    server.sql().execute("RENAME TABLE shop.customers TO shop.people")
    result = crash_and_judge(lab, server)
    assert (result.verdict, result.compared.rows) == ("inconclusive", ORDERS)
    assert "shop.customers" in result.summary


@pytest.mark.parametrize(
    ("statement", "left_out", "rows"),
    [
        ("CALL shop.forget(100)", {"shop.orders", "shop.journal"}, CUSTOMERS),
        ("DELETE FROM shop.customers WHERE id = 1", {"shop.customers", "shop.orders"}, 0),
    ],
)
def test_what_the_scenario_changed_is_left_out(open_lab, sources, statement, left_out, rows):
    lab = open_lab(MARIADB, data=data_option(sources(MARIADB) / "backup"))
    server = lab.server()
    server.sql().execute(statement)
    result = crash_and_judge(lab, server)
    assert (result.verdict, result.compared.rows) == ("pass", rows)
    assert {each.what for each in result.left_out if "itself" in each.reason} == left_out


def test_writes_through_the_address_are_the_scenarios_own(open_lab, sources):
    lab = open_lab(MARIADB, data=data_option(sources(MARIADB) / "backup"))
    server = lab.server()
    at = server.address
    how = {"host": at.host, "port": at.port, "user": at.user, "password": at.password}
    with pymysql.connect(**how, database=at.database, autocommit=True) as app:
        app.query("UPDATE orders SET total = 0.5 WHERE id = 1")
    with unseen(lab, server) as db:
        db.execute("UPDATE shop.customers SET photo = NULL WHERE id = 7")
    assert found_after_a_crash(lab, server) == {("changed_data", "shop.customers")}


@pytest.mark.parametrize(
    ("case", "kind"),
    [(FLIPPED_PAGE, "corruption"), (CHANGED_ROW, "changed_data")],
    ids=["page", "row"],
)
def test_no_file_of_a_failure_shows_the_rows(suite, sources, case, kind):
    suite.write(case)
    done = suite.pytest(f"--dbms={MARIADB}", f"--dbms-data={sources(MARIADB) / 'backup'}")
    assert kind in {finding["kind"] for finding in done.result["findings"]}
    suite.pullplug("bundle", done.folder)
    texts = [
        done.output.encode(),
        *(p.read_bytes() for p in suite.folder.rglob("*") if p.is_file()),
    ]
    (bundle,) = suite.folder.rglob("*.zip")
    with zipfile.ZipFile(bundle) as packed:
        texts += map(packed.read, packed.namelist())
    private = (PRIVATE.encode(), PRIVATE.encode().hex().encode())
    assert not any(word in text for word in private for text in texts)


def test_show_rows_shows_them(suite, sources):
    suite.write(CHANGED_ROW)
    data = f"--dbms-data=mariadb:{sources(MARIADB) / 'backup'}"
    done = suite.pytest(f"--dbms={MARIADB}", data, "--show-rows")
    assert f"{PRIVATE} 4320" in done.result["summary"]
    assert list(done.folder.glob("*/node1-datadir/data/shop/orders.ibd"))


def test_a_dump_beside_its_scenario_is_not_kept_with_a_failure(suite, sources):
    shutil.copy(sources(MARIADB) / "dump.sql", suite.folder)
    suite.write(CHANGED_ROW.replace("lab.server()", 'lab.server(data="dump.sql")'))
    done = suite.pytest(f"--dbms={MARIADB}")
    assert done.result["verdict"] == "fail"
    assert list(done.folder.rglob("test_case.py")) and not list(done.folder.rglob("dump.sql"))


def test_a_dump_without_its_last_line_is_listed_as_left_out(open_lab, tmp_path):
    (tmp_path / "cut.sql").write_text("-- MariaDB dump 10.19\nCREATE TABLE t (id INT);\n")
    lab = open_lab(MARIADB, data=data_option(tmp_path / "cut.sql"))
    result = crash_and_judge(lab, lab.server())
    assert [item.what for item in result.left_out] == [
        "the rest of cut.sql, which may be cut short"
    ]


def test_a_restored_dump_is_held_to_the_data(open_lab, sources):
    lab = open_lab(MARIADB, data=data_option(sources(MARIADB) / "backup"))
    server = lab.server()
    server.restore(server.back_up(dump=True))
    result = lab.run.judge.judge()
    assert (result.verdict, result.compared.rows) == ("pass", ORDERS + CUSTOMERS)
