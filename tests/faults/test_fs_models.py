"""Choosing a file-system model, and what its power cut does to a real server's DDL."""

import zipfile

import pytest

from pullplug import Ledger
from pullplug.errors import PullplugError
from support.runs import MARIADB, STEADY
from support.stored import BUNDLE

NO_BINLOG = (
    f"--dbms={MARIADB}",
    "--dbms-set=skip_log_bin=1",
    "--accept-known=unsynced_directory_mariadb",
)
TABLES = '["CREATE TABLE a (id INT PRIMARY KEY)", "CREATE TABLE b (id INT PRIMARY KEY)"]'


def plan(statements='["DROP TABLE a"]', top="", cut=""):
    return f"""{top}
        steps = [
          {{ do = "run", statements = {TABLES} }},
          {{ do = "sync" }},
          {{ do = "run", statements = {statements} }},
          {{ do = "record" }},
          {{ do = "power_cut"{cut} }},
          {{ do = "recover" }},
        ]"""


def outcomes(done):
    return {
        result["scenario"].partition(".")[0]: (result["faults"][0]["fs_model"], result["verdict"])
        for result in done.results
    }


@pytest.mark.full
def test_a_cut_s_own_model_wins_over_the_option_which_wins_over_the_file_s(suite):
    suite.write(plan(), "plain.crash.toml")
    suite.write(plan(top='fs_model = "xfs"'), "key.crash.toml")
    suite.write(plan(top='fs_model = "xfs"', cut=', fs_model = "posix"'), "step.crash.toml")
    directives = "-- pullplug: power_cut\n-- pullplug: fs_model xfs\n"
    tables = "CREATE TABLE a (id INT); CREATE TABLE b (id INT); DROP TABLE a;"
    suite.write(directives + tables, "directive.crash.sql")
    assert outcomes(suite.pytest(*NO_BINLOG)) == {
        "plain": ("ext4", "known"),
        "key": ("xfs", "known"),
        "step": ("posix", "known"),
        "directive": ("xfs", "known"),
    }
    assert outcomes(suite.pytest(*NO_BINLOG, "--fs-model=data-only")) == {
        **dict.fromkeys(("plain", "key", "directive"), ("data-only", "pass")),
        "step": ("posix", "known"),
    }


def test_a_listed_bug_fails_the_run_if_the_users_own_setting_lets_it_show(suite):
    suite.write(plan(), "case.crash.toml")
    done = suite.pytest(*NO_BINLOG[:2])
    assert (done.status, done.result["verdict"]) == (1, "fail")
    assert "<failure" in (done.folder / "junit.xml").read_text()
    assert "To avoid it: Turn on log_bin" in " ".join(done.output.split())


def test_a_synced_binlog_covers_ddl_on_ext4_and_not_under_posix(suite):
    suite.write(plan(), "ext4.crash.toml")
    suite.write(plan(top='fs_model = "posix"'), "posix.crash.toml")
    verdicts = outcomes(suite.pytest(f"--dbms={MARIADB}"))
    assert verdicts["ext4"] == ("ext4", "pass") and verdicts["posix"][1] != "pass"


@pytest.mark.parametrize("spec", [MARIADB, STEADY])
def test_undone_ddl_is_known_and_a_row_lost_from_another_table_is_not(suite, spec):
    lossy = ["innodb_flush_log_at_trx_commit=2", "innodb_flush_log_at_timeout=2700"]
    suite.write(plan('["DROP TABLE a", "INSERT INTO b VALUES (1)"]'), "case.crash.toml")
    settings = (f"--dbms-set={setting}" for setting in (*lossy, "skip_log_bin=1"))
    result = suite.pytest(f"--dbms={spec}", *settings).result
    known = {(*f["objects"], "unsynced_directory" in f["signature"]) for f in result["findings"]}
    assert (result["verdict"], known) == ("fail", {("pullplug.a", True), ("pullplug.b", False)})


@pytest.mark.full
def test_the_evidence_page_and_ticket_name_the_model_and_a_bundle_replays_with_it(suite):
    suite.write(plan(), "case.crash.toml")
    done = suite.pytest(*NO_BINLOG, "--fs-model=xfs")
    evidence = done.result["faults"][0]["evidence"]
    assert "brought back (data/pullplug/a.frm" in evidence and evidence.endswith("model: xfs.")
    assert "by the xfs model" in (done.folder / "index.html").read_text()
    suite.pullplug("bundle", done.folder, "--known")
    (bundle,) = suite.folder.glob("bundles/*.zip")
    (ticket,) = set(suite.folder.glob("bundles/*")) - {bundle}
    assert "By the xfs model" in ticket.read_text() and zipfile.is_zipfile(bundle)
    assert outcomes(suite.pullplug("replay", bundle, "--yes")) == {"case": ("xfs", "known")}
    again = suite.pullplug("replay", bundle, "--yes", "--fs-model=data-only")
    assert outcomes(again) == {"case": ("data-only", "pass")}


@pytest.mark.no_server
def test_a_bundle_from_before_there_were_models_replays_with_data_only(suite):
    assert "--fs-model=data-only" in suite.pullplug("replay", BUNDLE, stdin="n\n").output


@pytest.mark.no_server
@pytest.mark.parametrize(
    "command",
    [
        ("sweep", "ddl", "--dbms=mariadb:10.11"),
        ("explore", "--dbms=mariadb:10.11"),
        ("bisect", ".", "--family=mariadb"),
        ("replay", BUNDLE),
    ],
    ids=lambda command: command[0],
)
def test_a_command_refuses_a_model_that_does_not_exist(suite, command):
    done = suite.pullplug(*command, "--fs-model=ext3")
    assert done.status == 2 and "'ext4'" in done.output, done.output


def test_a_wrong_model_or_a_binlog_elsewhere_is_refused_before_the_kill(open_lab, tmp_path):
    lab = open_lab(MARIADB, writable=(tmp_path,))
    server = lab.server({"log_bin": tmp_path / "binlog", "sync_binlog": 0})
    lab.load(server, Ledger(clients=1)).wait_for(acknowledged=10)
    with pytest.raises(PullplugError, match="'ext4'"):
        server.power_cut(fs_model="ext3")
    with pytest.raises(PullplugError, match=f"refused.*{tmp_path}/binlog.000001"):
        server.power_cut()
    assert server.running


def test_a_table_in_a_data_directory_elsewhere_is_refused_too(open_lab, tmp_path):
    server = open_lab(MARIADB, writable=(tmp_path,)).server()
    server.sql().execute(f"CREATE TABLE t (id INT) DATA DIRECTORY = '{tmp_path}/elsewhere'")
    with pytest.raises(PullplugError, match=r"refused.*elsewhere/pullplug/t\.ibd"):
        server.power_cut()
