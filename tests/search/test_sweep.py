"""`pullplug sweep` and what is done with its findings, on real servers."""

import json
import re
import signal

import pytest

from pullplug.runtimes.loop_disk import loop_disk_problem
from pullplug.runtimes.tar import tarfile
from support.runs import CHECKOUT, MARIADB, MONGODB, MYSQL, STEADY

SAMPLES = CHECKOUT / "tests/samples"
LOSES_IN_A_CUT = ("innodb_flush_log_at_trx_commit=2", "skip_log_bin")
RENAME = "CREATE TABLE t (id INT PRIMARY KEY);\nRENAME TABLE t TO u;"


def test_a_sweep_names_the_call_at_which_a_statement_breaks(suite):
    suite.write(RENAME, "my.sql")
    done = suite.pullplug("sweep", "my.sql", "--dbms", STEADY, "--only=rename", "--live-runs=0")
    assert done.status == 0, done.output
    assert "Covered 2 of " in done.output
    assert "known: kill before rename 1 of ddl/t.frm: `RENAME TABLE t TO u`" in done.output


def test_a_sweep_crashes_at_a_sync_of_the_datadir_itself(suite):
    done = suite.pullplug("sweep", "ddl", "--dbms", MONGODB, "--only=before-.-sync-1", "--jobs=2")
    assert re.search(r"Covered [1-9]", done.output), done.output


def sweep_of(done):
    return json.loads((done.folder / "results.json").read_text())["sweep"]


def test_every_point_is_covered_and_each_cause_is_one_result_that_can_be_repeated(suite):
    done = suite.pullplug("sweep", "ddl", "--dbms", MARIADB, "--live-runs=0")
    assert done.status == 0, done.output
    sweep, results = sweep_of(done), done.results
    assert sweep["covered"] == sweep["points"] > 30
    assert sweep["recovered"] == sweep["states"] < 2 * sweep["points"]
    assert "each is equal to another one" in done.output
    *known, passed = results
    assert {result["verdict"] for result in known} == {"known"}
    failed = [int(result["measurements"][0]["title"].split()[0]) for result in known]
    assert max(failed) > 1
    assert passed["summary"].startswith(f"{sweep['states'] - sum(failed)} crash states recovered")
    assert passed["compared"]["rows"] == 3
    cells = sweep["maps"][0]["cells"]
    assert len(cells) == sweep["points"]
    assert {cell["verdict"] for cell in cells} == {"pass", "known"}
    assert [cell["verdict"] for cell in cells if cell["file"] == "ddl/t.frm"] == ["known"]
    folders = {path.name for path in done.folder.iterdir() if path.is_dir()}
    assert folders == {result["folder"] for result in known}

    (down,) = (r for r in known if r["findings"][0]["kind"] == "no_recovery")
    again = suite.pullplug("recover", done.folder / down["folder"])
    assert again.status == 0 and again.stdout.endswith(f"{down['summary']}\n"), again.output
    live = suite.pytest(done.folder.resolve() / down["folder"] / "source", "--dbms", MARIADB)
    for key in ("kind", "signature", "known"):
        assert live.result["findings"][0][key] == down["findings"][0][key]


@pytest.mark.full
def test_a_setting_that_loses_commits_is_named_and_shrunk_and_its_bundle_replays(suite):
    suite.write(
        "CREATE TABLE unneeded (a INT);\nCREATE TABLE t (id INT PRIMARY KEY);\n"
        "INSERT INTO t VALUES (1);",
        "my.sql",
    )
    lossy = [f"--dbms-set={each}" for each in (*LOSES_IN_A_CUT, "innodb_flush_log_at_timeout=60")]
    done = suite.pullplug("sweep", "my.sql", "--dbms", STEADY, *lossy, "--live-runs=1")
    assert done.status == 1, done.output
    lost = done.results[0]
    assert lost["findings"][0]["kind"] == "lost_write"
    assert lost["findings"][0]["settings"] == ["innodb_flush_log_at_trx_commit=2"]
    assert [fault["kind"] for fault in lost["faults"]] == ["power_cut"]
    assert "live in 1 of 1 runs" in done.output
    source = done.folder.resolve() / lost["folder"] / "source"
    for name in ("case.crash.toml", "case.crash.sql"):
        assert "INSERT INTO t" in (source / name).read_text()
        assert "unneeded" not in (source / name).read_text()
    assert suite.pullplug("bundle", done.folder, "--out=bundles").status == 0
    replayed = suite.pullplug("replay", "--yes", *(suite.folder / "bundles").glob("*.zip"))
    assert replayed.status == 1 and "innodb_flush_log_at_trx_commit=2" in replayed.output


def test_a_commit_is_judged_against_the_history_up_to_its_point(suite):
    durable = suite.pullplug("sweep", "commit", "--dbms", STEADY, "--lose=pages", "--live-runs=0")
    assert durable.status == 0, durable.output
    assert sweep_of(durable)["covered"] == sweep_of(durable)["points"] > 4
    lossy = [f"--dbms-set={each}" for each in LOSES_IN_A_CUT]
    done = suite.pullplug("sweep", "commit", "--dbms", MARIADB, *lossy, "--live-runs=0")
    (lost,) = (result for result in done.results if result["verdict"] == "fail")
    assert lost["ops"]["lost"] and lost["faults"][0]["kind"] == "power_cut"


def test_the_binlog_is_held_to_a_statement_s_outcome(suite):
    done = suite.pullplug("sweep", "xa", "--dbms", MARIADB, "--live-runs=0")
    assert "in the engine and" in done.output and "(MDEV-21469)" in done.output
    suite.write("CREATE TABLE t (id INT PRIMARY KEY);\nINSERT INTO t VALUES (1);", "my.sql")
    done = suite.pullplug(
        "sweep", "my.sql", "--dbms", MARIADB, "--dbms-set=sync_binlog=0", "--live-runs=0"
    )
    assert done.status == 1 and "sync_binlog=0 allows this" in done.output


def test_a_second_crash_comes_inside_the_recovery_from_the_first(suite):
    done = suite.pullplug(
        "sweep", "commit", "--dbms", MARIADB, "--only=binlog.*-sync-1", "--depth=2", "--live-runs=0"
    )
    assert done.status == 0, done.output
    sweep = sweep_of(done)
    assert sweep["recovered"] == sweep["states"] > 20
    # It takes a cut that loses what the kill before it left unsynced.
    assert "recovered_unsynced" in {f.get("bug") for r in done.results for f in r["findings"]}


def test_a_kill_during_recovery_is_found_to_lose_gtids_with_no_point_given(suite):
    done = suite.pullplug("sweep", "recovery", "--dbms", STEADY, "--only=binlog", "--live-runs=0")
    assert "MySQL bug 113489" in done.output
    again = suite.pullplug("recover", done.folder)
    assert "in recovery" in again.output and "MySQL bug 113489" in again.output


def test_shards_share_the_points_and_merge_joins_them(suite):
    shards, covered, server = [], 0, ("--dbms", MARIADB, "--dbms-config=my.cnf")
    suite.write("[mysqld]\nlog_bin\nsync_binlog = 1\n", "my.cnf")
    for number in (1, 2):
        done = suite.pullplug("sweep", "rotate", *server, f"--shard={number}/2")
        shards.append(done.folder.resolve())
        own = sweep_of(done)
        assert 0 < own["covered"] == own["points"] - own["other_shards_points"] < own["points"]
        covered += own["covered"]
    assert suite.pullplug("merge", *shards, "--out=whole").status == 0
    merged = json.loads((suite.folder / "whole/results.json").read_text())
    assert merged["sweep"]["covered"] == covered > 10
    assert not merged.get("answer")


def test_an_interrupted_sweep_says_what_it_has_and_where(suite):
    program = ("sh", "-c", "touch running; sleep 600")
    with suite.interrupted(
        signal.SIGINT, "sweep", "--dbms", MARIADB, "--", *program, module="pullplug"
    ) as process:
        pass
    said = (suite.folder / "stdout").read_text()
    assert process.returncode == 130 and "The run was interrupted" in said and "Report: " in said


def test_mysql_keeps_the_older_binlogs_of_a_built_state(suite):
    """The GTIDs that a second kill loses show only in a binlog that has not been purged."""
    only = "--only=binlog.index_crash_safe-rename"
    done = suite.pullplug("sweep", "recovery", "--dbms", MYSQL, only, "--live-runs=0")
    assert done.status == 0 and "loses the last binlog's GTIDs" in done.output, done.output


def test_a_sweep_with_no_time_proves_nothing(suite):
    done = suite.pullplug("sweep", "ddl", "--dbms", MARIADB, "--minutes=0")
    assert done.status == 2 and "--minutes ran out" in done.output


def test_the_kernel_makes_the_cuts_of_a_sweep_on_a_real_file_system(suite):
    if problem := loop_disk_problem("ext4"):
        pytest.skip(problem)
    only = "--only=#sql*.ibd-rename-1"
    done = suite.pullplug(
        "sweep", "ddl", "--dbms", MARIADB, only, "--real-fs=ext4", "--live-runs=0"
    )
    assert done.status == 0, done.output
    assert (sweep_of(done)["covered"], sweep_of(done)["recovered"]) == (1, 2)
    assert done.results[0]["findings"][0]["real_fs"] == "ext4"


def test_a_kept_state_of_format_1_recovers_as_it_did(suite):
    with tarfile.open(SAMPLES / "record-1.tar.xz") as archive:
        archive.extractall(suite.folder, filter="data")
    done = suite.pullplug("recover", "record", "--dbms", MARIADB)
    assert done.status == 0 and "undone a rename of an ALTER" in done.output


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["dll"], "Did you mean 'ddl'?"),
        (["ddl", "--shard=3/2"], "is not a shard"),
        (["ddl", "--lose=some"], "is not a kind of loss"),
        (["ddl", "commit"], "put `--` before a command"),
        (["bad.sql"], "bad.sql, line 2: `DROP TABLE none` failed"),
    ],
)
def test_bad_input_is_named(suite, arguments, said):
    suite.write("DO 1;\nDROP TABLE none;", "bad.sql")
    done = suite.pullplug("sweep", "--dbms", MARIADB, *arguments)
    assert done.status == 2 and said in done.output, done.output
