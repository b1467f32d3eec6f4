"""pytest as a user runs it: verdicts, exit statuses, results.json and messages."""

import signal
import sys

import psutil
import pytest

from pullplug.waiting import Deadlines
from support.runs import MARIADB, MONGODB, MYSQL, SCENARIOS, STEADY

CRASH_RECOVERY = SCENARIOS / "crash_recovery"
FLUSH_2 = "--dbms-set=innodb_flush_log_at_trx_commit=2"
KILL = """
    def test_kill(lab):
        server = lab.server()
        lab.load(server, Ledger(clients=1)).wait_for(acknowledged=50)
        server.kill()
"""
OFFLINE = {
    **{f"{scheme}_proxy": "http://127.0.0.1:9" for scheme in ("http", "https", "HTTP", "HTTPS")},
    **{f"{scheme}_PROXY": "http://127.0.0.1:9" for scheme in ("HTTP", "HTTPS")},
    "no_proxy": "",
    "NO_PROXY": "",
}


@pytest.mark.full
def test_flush_setting_2_survives_a_kill_and_not_a_power_cut(suite):
    options = ("--dbms", STEADY, FLUSH_2, "--dbms-set=innodb_flush_log_at_timeout=60")
    killed = suite.pytest(CRASH_RECOVERY / "test_kill_mid_commit.py", *options, "-k", "binlog")
    assert killed.status == 0
    assert {(r["verdict"], r["ops"]["lost"]) for r in killed.results} == {("pass", 0)}

    cut = suite.pytest(CRASH_RECOVERY / "test_power_cut.py", *options, "-k", "all")
    result = cut.result
    finding = result["findings"][0]
    assert cut.status == 1
    assert result["verdict"] == "fail"
    assert finding["kind"] == "lost_write"
    assert result["scenario"] == "crash_recovery/test_power_cut.py::test_power_cut"
    assert result["params"] == {"lose": "all"}
    assert result["repeat"] == 0
    assert 0 < finding["count"] <= result["ops"]["lost"]
    for part in (f"{finding['count']:,} ack", f"{finding['window_seconds']:.3f} s", FLUSH_2[11:]):
        assert part in finding["message"]
    assert finding["message"] in cut.output
    assert "Traceback" not in cut.output
    assert "framework/pullplug/" not in cut.output

    inspected = suite.pullplug("inspect", cut.folder, stdin="\n")
    assert inspected.status == 0
    assert "--no-defaults -uroot --socket=" in inspected.output
    next(cut.folder.glob("*/*-datadir/data/ibdata1")).write_bytes(b"\1" * 65536)
    broken = suite.pullplug("inspect", cut.folder, stdin="\n")
    assert broken.status == 2 and "would not start" in broken.output
    assert "--dbms-set" not in broken.output

    allowed = suite.pytest(
        CRASH_RECOVERY / "test_power_cut.py", *options, "-kall", "--max-loss=600"
    )
    assert allowed.status == 0
    assert allowed.result["verdict"] == "pass"
    assert allowed.result["ops"]["lost"] > 0


@pytest.mark.parametrize("workers", ["0", "2"])
def test_every_way_that_a_scenario_can_end(suite, workers):
    suite.write(
        KILL
        + """
    def test_no_fault(lab):
        lab.load(lab.server(), Ledger()).wait_for(acknowledged=50)

    def test_nothing_at_stake(lab):
        lab.server().kill()

    @pytest.mark.control("lost_write")
    def test_control_that_does_not_fire(lab):
        test_kill(lab)

    def test_own_check(lab):
        server = lab.server()
        server.add_check(lambda server: [Finding("changed_data", "It is <wrong>.")])
        server.kill()

    def test_own_assertion(lab):
        assert 1 == 2

    def test_typo(lab):
        lab.sever()

    def test_lacks(lab):
        lab.require("journal")

    def test_required(lab):
        lab.server(memory_mb=100)

    def test_conflict(lab):
        lab.server({"sync-binlog": 0})

    @pytest.mark.skip(reason="not today")
    def test_marked(lab):
        pass

    @pytest.mark.dbms("mongo")
    def test_other_family(lab):
        pass

    def test_plain():
        pass
    """
    )
    options = ("--require=containers", "--dbms-set=sync_binlog=1", "-n", workers)
    done = suite.pytest("--dbms", f"mine={MARIADB}", *options)
    assert done.status == 1
    assert {r["scenario"].partition("::test_")[2]: r["verdict"] for r in done.results} == {
        "kill": "pass",
        "no_fault": "inconclusive",
        "nothing_at_stake": "inconclusive",
        "control_that_does_not_fire": "inconclusive",
        "own_check": "fail",
        "own_assertion": "fail",
        "typo": "error",
        "lacks": "skip",
        "required": "error",
        "conflict": "skip",
        "marked": "skip",
    }
    passed = next(r for r in done.results if r["verdict"] == "pass")
    assert passed["dbms"]["label"] == "mine"
    assert passed["dbms"]["family"] == "mariadb"
    assert passed["faults"][0]["evidence"] == "The server died of SIGKILL."
    assert passed["recoveries"][0]["seconds"] > 0


def test_a_run_that_skipped_everything_is_not_green(suite):
    suite.write("def test_lacks(lab):\n    lab.require('journal')")
    done = suite.pytest("--dbms", MARIADB)
    assert done.status == 1
    assert "Every scenario was skipped" in done.output


def test_max_recovery(suite):
    suite.write(KILL)
    done = suite.pytest("--dbms", MARIADB, "--max-recovery=0.001")
    assert [finding["kind"] for finding in done.result["findings"]] == ["slow_recovery"]


def test_pdb_keeps_the_server_alive(suite):
    suite.write("def test_it(lab):\n    server = lab.server()\n    assert False")
    done = suite.pytest("--dbms", MARIADB, "--pdb", stdin="p server.sql().value('SELECT 6*7')\nc\n")
    assert "(Pdb) 42" in done.output


def test_a_wrapper_script_is_asked_what_it_is(suite):
    base = suite.pullplug("fetch", MARIADB).stdout.splitlines()[-1]
    build = suite.folder / "my build"
    (build / "bin").mkdir(parents=True)
    (build / "usr").symlink_to(f"{base}/usr")
    (build / "bin" / "mysqld").write_text(f'#!/bin/sh\n"{base}/bin/mariadbd" "$@"\n')
    (build / "bin" / "mysqld").chmod(0o755)
    suite.write(KILL)
    work = suite.folder / "wörk #1"
    done = suite.pytest(f"--dbms=path:{build}", f"--work-dir={work}", env={"PULLPLUG_CACHE": "c"})
    assert done.result["verdict"] == "pass"
    assert done.result["dbms"]["family"] == "mariadb"
    assert list(work.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dbms=mysq:8.4"], "Did you mean 'mysql'?"),
        (["--dbms=mysql:eight"], "needs a version made of numbers"),
        (["--dbms=mysql:8.4.99"], "has no such version. It has 5.7.20, "),
        (["--dbms=path:nowhere"], "is not a folder"),
        ([f"--dbms={MARIADB}", "--dbms-set=no_such=1", "-n2"], "unknown variable 'no_such=1'"),
        ([f"--dbms={MYSQL}", "--dbms-set=no_such=1"], "unknown variable 'no_such=1'"),
        ([f"--dbms={MONGODB}", "--dbms-set=storage.no=1"], "Unrecognized option: storage.no"),
        ([f"--dbms={MARIADB}", "--dbms-set=datadir=/var/lib/mysql"], "datadir"),
        ([f"--dbms={MARIADB}", "--require=tapp"], "Did you mean 'tap'?"),
        ([f"--dbms={MARIADB}", "--write-concern={w: 0}"], "nothing is acknowledged"),
        ([f"--dbms=a={MARIADB}", f"--dbms=a={MYSQL}"], "Two servers have the label a"),
    ],
)
def test_bad_input_gets_one_clear_message(suite, options, message):
    suite.write(KILL)
    done = suite.pytest(*options)
    (line,) = [line for line in done.output.splitlines() if line.startswith("ERROR")]
    assert done.status == 4, line
    assert message in line, line
    assert "Traceback" not in done.output, line


@pytest.mark.parametrize("spec", [MYSQL, MARIADB])
def test_no_network_is_an_error_for_a_server_that_was_asked_for(suite, spec):
    suite.write(KILL)
    done = suite.pytest("--dbms", spec, env={**OFFLINE, "PULLPLUG_CACHE": "empty"})
    assert done.status == 4
    assert done.output.count("Check the network") == 1
    assert "Traceback" not in done.output


def test_offline_a_cached_default_runs_and_the_others_skip(suite):
    base = suite.pullplug("fetch", MARIADB).stdout.splitlines()[-1]
    (suite.folder / "cache" / "builds").mkdir(parents=True)
    (suite.folder / "cache" / "builds" / base.rpartition("/")[2]).symlink_to(base)
    suite.write(KILL)
    done = suite.pytest("-k", "not mongodb", env={**OFFLINE, "PULLPLUG_CACHE": "cache"})
    verdicts = {r["dbms"]["label"]: r["verdict"] for r in done.results}
    assert done.status == 0
    assert verdicts == {MYSQL: "skip", MARIADB: "pass"}
    assert "Check the network" in done.output


@pytest.mark.no_server
def test_unused_it_imports_and_writes_nothing(suite):
    (suite.folder / "test_other.py").write_text(
        "import sys\ndef test_other():\n    print('\\nimported:', *sys.modules)\n"
    )

    def imported(*options):
        env = {"PULLPLUG_CACHE": "cache", "PYTHONDONTWRITEBYTECODE": 1}
        done = suite.run(suite.command("pytest", "-s", "-p", "no:cacheprovider", *options), env)
        assert done.status == 0, done.output
        modules = done.stdout.partition("imported:")[2].splitlines()[0].split()
        return {name.partition(".")[0] for name in modules} - sys.stdlib_module_names

    assert imported() - imported("-p", "no:pullplug") == {"pullplug"}
    assert [path.name for path in suite.folder.iterdir()] == ["test_other.py"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_nothing_outlives_pytest(suite, number):
    suite.write(
        """
        def test_for_ever(lab):
            load = lab.load(lab.server(), Ledger())
            open("running", "w").close()
            load.wait_for(acknowledged=10**9)
        """
    )
    with suite.interrupted(number, "--dbms", MARIADB, "--work-dir=work") as process:
        family = psutil.Process(process.pid).children(recursive=True)
    assert len(family) >= 3  # The keeper, the tap and the server.

    def gone(member):
        try:
            return member.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    Deadlines().until(lambda: all(map(gone, family)), "every process to end")
    assert list((suite.folder / "work").iterdir()) == []


def test_a_server_that_runs_into_ulimit_is_an_error_that_names_it(suite):
    suite.write('def test_start(lab):\n    lab.server({"innodb_buffer_pool_size": "32G"})')
    limited = ["bash", "-c", 'ulimit -v 16777216 && exec "$@"', "bash"]
    options = (f"--dbms={STEADY}", f"--reports-dir={suite.reports}")
    done = suite.run([*limited, *suite.command("pytest", *options)])
    assert done.result["verdict"] == "error"
    assert "under this shell's limit of 16,384 MB" in done.result["summary"]


def test_a_second_interrupt_prints_no_traceback(suite):
    suite.write(
        """
        import os, signal, time

        @pytest.fixture
        def impatient():
            yield
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(60)

        def test_interrupted(lab, impatient):
            server = lab.server(tap=False)
            with open("pid", "w") as file:
                file.write(str(lab.run.nodes[server.name].boot.process.pid))
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(60)
        """
    )
    with_default_signal = ["env", "--default-signal=INT"]
    done = suite.run([*with_default_signal, *suite.command("pytest", f"--dbms={MARIADB}")])
    assert done.status == -signal.SIGINT
    assert "Traceback" not in done.output
    pid = int((suite.folder / "pid").read_text())
    Deadlines().until(lambda: not psutil.pid_exists(pid), "the server to be ended")
