"""`pullplug explore`, on generated statements and on a tree of mysqltest files."""

import contextlib
import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from pullplug.builds.spec import parse_spec
from pullplug.crashmodel.versions import BlockStore
from pullplug.engines.identify import find_target
from pullplug.engines.setup import Setup
from pullplug.errors import PullplugError
from pullplug.run.stage_check import Promise
from pullplug.run.stages import Stage
from pullplug.search.corpus import Corpus
from pullplug.search.hunt_log import HuntLog
from pullplug.search.states.material import Material
from pullplug.search.states.record import Record, State
from pullplug.search.states.recoverer import Recoverer
from pullplug.settings.options import RunOptions
from pullplug.waiting import Deadlines
from support.runs import CHECKOUT, MARIADB, MONGODB

LOSSY = ("innodb_flush_log_at_trx_commit=0", "innodb_flush_log_at_timeout=60", "skip_log_bin")
SIMPLE = """\
--source include/have_innodb.inc
--echo # a remark; with a semicolon
let $table = t1;
eval CREATE TABLE $table (a INT PRIMARY KEY, b CHAR(9)) ENGINE=InnoDB;
--source include/fill.inc
--error ER_DUP_ENTRY
INSERT INTO t1 VALUES (1, 'a;
b'); # it's refused
connect (other,localhost,root,,);
--sorted_result
SELECT * FROM t1;
SET GLOBAL sync_binlog = 0;
delimiter |;
CREATE TRIGGER g BEFORE INSERT ON t1 FOR EACH ROW BEGIN SET @a = 1; END|
delimiter ;|
"""


@pytest.fixture
def tree(tmp_path):
    def make(**tests):
        for name, text in {
            "include/fill.inc": "INSERT INTO t1 VALUES (1, 'x');\n",
            **tests,
        }.items():
            path = tmp_path / "tree" / (name if "." in name else f"t/{name}.test")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "tree"

    return make


@pytest.mark.no_server
@pytest.mark.parametrize("saved", [SIMPLE, "\ufeff" + SIMPLE.replace("\n", "\r\n")])
def test_a_simple_test_gives_the_statements_that_may_change_something(tree, saved):
    corpus = Corpus(tree(simple=saved))
    action = corpus.action("t/simple.test")
    assert action.swept == [
        "CREATE TABLE t1 (a INT PRIMARY KEY, b CHAR(9)) ENGINE=InnoDB",
        "INSERT INTO t1 VALUES (1, 'x')",
        "INSERT INTO t1 VALUES (1, 'a;\nb')",
        "CREATE TRIGGER g BEFORE INSERT ON t1 FOR EACH ROW BEGIN SET @a = 1; END",
    ]
    assert list(action.lines[action.prepared :]) == [4, 5, 7, 14]
    assert corpus.statements_left_out == {
        "they only read": 1,
        "they change the server's own settings, accounts or logs": 1,
    }


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("--exec touch made", "programs"),
        ("while ($n) {\n}", "loops"),
        ("--source include/have_debug.inc", "debug build"),
        ("--source ../../outside.inc", "not in the tree"),
        ("--source t/hard.test", "nest too deeply"),
        ("eval DO $unknown;", "only mysqltest would know"),
    ],
)
def test_a_test_that_is_not_simple_is_listed_with_its_reason(tree, tmp_path, line, reason):
    (tmp_path / "outside.inc").write_text("DO 1;")
    corpus = Corpus(tree(hard=f"CREATE TABLE t (a INT);\n{line}\n"))
    assert corpus.action("t/hard.test") is None
    assert [reason in each for each in corpus.tests_left_out] == [True]


@pytest.mark.no_server
def test_a_folder_with_no_tests_is_refused(tmp_path):
    with pytest.raises(PullplugError, match=r"has no \.test files"):
        Corpus(tmp_path)


@pytest.mark.no_server
def test_a_log_of_format_1_opens_without_the_half_line_of_a_killed_search(tmp_path):
    path = shutil.copy(CHECKOUT / "tests/samples/corpus-1.jsonl", tmp_path / "log.jsonl")
    whole = path.read_bytes()
    path.write_bytes(whole + b'{"format":1,"na')
    log = HuntLog(path)
    assert len(log.tests) == 2 and log.shapes and log.causes
    assert path.read_bytes() == whole


def test_a_corpus_is_swept_once_and_a_later_search_goes_on_from_there(suite, tree):
    command = ("explore", "--dbms", MARIADB, "--corpus", tree(simple=SIMPLE), "--skip-repeats")
    done = suite.pullplug(*command, "--shrink-minutes=0")
    assert "1 test, 4 statements and" in done.output, done.output
    sweep = json.loads((done.folder / "results.json").read_text())["sweep"]
    assert sweep["recovered"] == sweep["states"] > 10
    assert any(result["compared"]["rows"] == 1 for result in done.results)
    tree(later="CREATE TABLE m (a INT) ENGINE=MyISAM;\nINSERT INTO m VALUES (1);\n")
    again = suite.pullplug(*command)
    assert again.status == 0 and "2 tests, 6 statements and" in again.output, again.output
    assert json.loads((again.folder / "results.json").read_text())["sweep"]["tests"] == 1
    assert "MyISAM, which is not crash-safe" in json.dumps(again.result["left_out"])
    last = suite.pullplug(*command)
    assert (last.status, last.result["verdict"]) == (0, "skip")
    assert "Earlier searches have swept every test." in last.output


def test_a_test_that_is_cut_off_is_not_called_swept(suite, tree):
    statements = [f"CREATE TABLE t{n} (a INT);\nDROP TABLE t{n};\n" for n in range(300)]
    corpus = tree(long="".join(statements))
    done = suite.pullplug("explore", "--dbms", MARIADB, "--corpus", corpus, "--minutes=0.03")
    assert "Not counted: t/long.test, which was cut off" in done.output, done.output
    assert "has what was swept" not in done.output


def test_a_crash_with_no_fault_is_one_failure_and_spares_the_states_before_it(suite, tree):
    def server_with_the_mark():
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if Path(child.cwd(), "mark").is_dir():
                    return child
        return None

    def crash_it():
        Deadlines().until(server_with_the_mark, "the server to make the mark", 300)
        server_with_the_mark().send_signal(signal.SIGSEGV)

    endless = "SELECT COUNT(*) AS n FROM seq_1_to_999999999999 WHERE seq % 7 = 9"
    corpus = tree(a=f"CREATE DATABASE d;\nCREATE DATABASE mark;\nCREATE TABLE t {endless};\n")
    with ThreadPoolExecutor() as pool:
        crashed = pool.submit(crash_it)
        done = suite.pullplug(
            "explore", "--dbms", MARIADB, "--corpus", corpus, "--shrink-minutes=0"
        )
        crashed.result()
    (failed,) = (result for result in done.results if result["verdict"] == "fail")
    assert [finding["kind"] for finding in failed["findings"]] == ["unexpected_crash"]
    assert "crashed the server with no fault" in failed["summary"]
    assert done.status == 1 and "pass" in [result["verdict"] for result in done.results]


def test_a_wrong_corpus_leaves_no_report(suite):
    done = suite.pullplug("explore", "--dbms", MARIADB, "--corpus", suite.folder)
    assert done.status == 2 and "has no .test files" in done.output
    assert not suite.reports.exists()


@pytest.mark.full
def test_a_loss_among_generated_statements_is_written_as_a_case_that_fails(suite):
    settings = [f"--dbms-set={each}" for each in LOSSY]
    search = ("--seed=1", "--until=lost_write", "--shrink-minutes=0", "--minutes=10")
    done = suite.pullplug("explore", "--dbms", MARIADB, *settings, *search, "--accept-known=all")
    assert done.status == 1 and "innodb_flush_log_at_trx_commit=0" in done.output, done.output
    (plan,) = (suite.folder / "found").glob("mariadb-*-seed1-lost_write.crash.toml")
    live = suite.pytest(plan, "--dbms", MARIADB)
    assert "lost_write" in {finding["kind"] for finding in live.result["findings"]}


def test_a_replica_sets_port_may_come_again_in_a_later_record(tmp_path):
    target = find_target(parse_spec(MONGODB))
    with contextlib.closing(Recoverer(target, RunOptions(work_dir=tmp_path))) as recoverer:
        for port in (20104, 20105, 20104):
            record = Record(tmp_path, Setup(replica_set="rs0"), port, "ext4", False)
            state = State(frozenset(), (), Promise(Stage(None, None)), -1, 0, 0)
            with contextlib.closing(BlockStore()) as blocks:
                datadir = recoverer.build(Material("t", record, {"data": None}, blocks), state)
            assert datadir.is_dir()
