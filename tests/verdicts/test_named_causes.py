"""A cause is named wherever it was set, and what was tried in a weaker form is no pass."""

import pytest

from pullplug.cases.plans.plan import read_plan
from pullplug.engines.sql.classifier import session_state
from pullplug.engines.sql.words import defined_table
from pullplug.engines.statements import Effect, effect_of
from pullplug.errors import PullplugError
from support.runs import MARIADB, MYSQL, SCENARIOS

POWER_CUT = SCENARIOS / "crash_recovery" / "test_power_cut.py"


def blamed(result):
    return {setting for finding in result["findings"] for setting in finding.get("settings", ())}


def test_the_posix_model_explains_what_it_does_to_a_binlog(suite):
    case = f"{POWER_CUT}::test_power_cut"
    result = suite.pytest(case, "-k", "all", "--dbms", MARIADB, "--fs-model=posix").result
    assert (result["verdict"], blamed(result)) == ("fail", {"--fs-model=posix"})


def test_a_redo_log_that_is_not_synced_fails_though_the_binlog_would_hide_it(suite):
    case = f"{POWER_CUT}::test_power_cut_without_a_binlog"
    unsynced, seldom = "innodb_flush_log_at_trx_commit=2", "innodb_flush_log_at_timeout=2700"
    settings = (f"--dbms-set={each}" for each in (unsynced, seldom))
    result = suite.pytest(case, "--dbms", MARIADB, *settings).result
    assert (result["verdict"], blamed(result)) == ("fail", {unsynced})


def test_a_disabled_redo_log_is_named(suite):
    text = "CREATE TABLE t (id INT PRIMARY KEY);\nALTER INSTANCE DISABLE INNODB REDO_LOG;\n"
    suite.write(text + "INSERT INTO t VALUES (1);\n", "a.crash.sql")
    result = suite.pytest("a.crash.sql", "--dbms", MYSQL).result
    assert (result["verdict"], blamed(result)) == ("fail", {"innodb_redo_log_enabled=OFF"})


def test_a_config_without_doublewrite_is_no_pass_until_a_page_is_torn(suite):
    suite.write("[mysqld]\ninnodb_doublewrite = OFF\n", "my.cnf")
    suite.write("-- pullplug: power_cut\nCREATE TABLE t (id INT);\n", "a.crash.sql")
    done = suite.pytest("a.crash.sql", "--dbms", MYSQL, "--dbms-config", "my.cnf")
    assert done.status == 1 and "no scenario tore one" in " ".join(done.output.split())


@pytest.mark.no_server
def test_a_statement_is_known_by_what_it_runs():
    assert session_state(["SET STATEMENT lock_wait_timeout = 1 FOR UPDATE t SET n = n + 1"]) == []
    assert effect_of("/* x */ ALTER TABLE t FORCE") == Effect.SCHEMA
    assert effect_of("-- step 2\nCALL work()") == Effect.SEVERAL
    assert defined_table("ALTER TABLE IF EXISTS t FORCE") == "t"


@pytest.mark.no_server
def test_a_key_of_endless_parts_is_refused(tmp_path):
    (plan := tmp_path / "a.crash.toml").write_text("a." * 20_000 + "a = 1\n")
    with pytest.raises(PullplugError, match="more than 100 parts"):
        read_plan(plan)


PERSISTED = """
import shutil

def test_it(lab, tmp_path):
    first = lab.server()
    db = first.sql()
    db.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    db.execute("SET PERSIST innodb_flush_log_at_trx_commit = 2")
    first.stop()
    shutil.copytree(first.datadir, "original")
"""


def test_a_datadirs_persisted_setting_is_the_one_that_is_tested(suite):
    suite.write(PERSISTED, "test_make.py")
    suite.pytest("test_make.py", "--dbms", MYSQL)
    suite.write("CREATE TABLE u (id INT);\n", "a.crash.sql")
    result = suite.pytest("a.crash.sql", "--dbms", MYSQL, "--dbms-data=original").result
    assert result["settings"]["innodb_flush_log_at_trx_commit"] == "2"
