"""The text of a ticket, and its steps."""

import re
import shlex

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from pullplug.engines.shell_commands import shell_commands
from pullplug.history.events import Outcome, SchemaRead
from pullplug.reports.bundle.instructions import instructions
from pullplug.reports.bundle.pack import pack
from pullplug.reports.bundle.strace_kill import save_script
from pullplug.reports.bundle.ticket import Tracker
from pullplug.results.model import Finding, Verdict
from support.runs import CHECKOUT, MARIADB
from support.stored import RUN, run_of, sample
from support.tickets import follow, needs_strace_to_attach, recipe_of


def ticket_of(tmp_path, tracker, result, *others):
    packed = pack(run_of(result, *others), result, RUN / result.folder, tmp_path, tracker)
    return packed.ticket.read_text()


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("family", "prepare", "command"),
    [
        ("mariadb", "CREATE TABLE t (v INT)", "sql pullplug -e 'CREATE TABLE t (v INT)'"),
        ("mongodb", '{"create": "t"}', """js 'db.runCommand({"create": "t"})'"""),
    ],
)
def test_a_ticket_prepares_a_schema_with_the_scenarios_own_statements(family, prepare, command):
    result = sample("fail")
    result = replace(result, dbms=replace(result.dbms, family=family), faults=[])
    read = SchemaRead("node1", "x", Outcome.UNKNOWN, {"t": ""}, {}, {}, prepare=[prepare])
    shell = shell_commands(result, "")
    steps = instructions(result, Finding("corruption", ""), [read], shell, "test_x.py", 1)
    assert shlex.split(steps[1].code) == shlex.split(command)


def test_the_steps_of_a_ticket_lose_rows_without_pullplug(suite):
    suite.write(
        """
        def test_kill(lab):
            server = lab.server(tap=False)
            lab.load(server, Ledger(clients=1)).wait_for(acknowledged=100)
            server.kill()
        """
    )
    lossy = ("innodb_flush_log_at_trx_commit=0", "innodb_flush_log_at_timeout=600", "skip_log_bin")
    done = suite.pytest(f"--dbms={MARIADB}", *(f"--dbms-set={setting}" for setting in lossy))
    recipe = recipe_of(suite, done)
    assert "There should be 5,000." in recipe
    assert "sysrq" not in recipe
    other = "sql -e 'CREATE DATABASE `a b`; CREATE TABLE `a b`.u AS SELECT \"its row\" AS v'"
    look = shell_commands(sample("fail"), "").list_tables
    own = """[ "$(sql -Ne 'SELECT @@tmpdir')" -ef . ] && echo It has a tmpdir of its own"""
    said = follow(suite, recipe, MARIADB, f"echo TABLES\n{other}\n{look}\n{own}")
    count, _, tables = said.partition("TABLES\n")
    assert int(count.split()[-1]) < 5000
    assert "a b.u\tcheck\tstatus\tOK" in tables and "its row\n" in tables and "u.ibd" in tables
    assert "It has a tmpdir of its own" in tables


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("tracker", "fields"),
    [
        ("mysql", ["Synopsis", "Version", "OS", "Description", "How to repeat", "Suggested fix"]),
        (
            "percona",
            ["Summary", "Affects Version", "Environment", "Description", "Steps To Reproduce"],
        ),
        (
            "mongodb",
            ["Summary", "Affects Version", "Environment", "Description", "Steps To Reproduce"],
        ),
        ("mariadb", ["Summary", "Affects Version/s", "Environment", "Description"]),
        ("github", ["Title", "Body"]),
    ],
)
def test_a_ticket_has_its_trackers_fields_and_fits_them(tmp_path, tracker, fields):
    wordy = [
        Finding("corruption", f"Page {n} is torn.", details=["x" * 500] * 5) for n in range(99)
    ]
    text = ticket_of(tmp_path, Tracker(tracker), sample("fail", findings=wordy))
    assert re.findall(r"^=== (.+) ===$", text, re.M) == fields
    assert len(text) < 32_767
    assert "[cut to fit" in text


@pytest.mark.no_server
def test_a_ticket_counts_hits_and_names_versions(tmp_path):
    failed = sample("fail")
    newer = replace(failed.dbms, label="next", version="11.8.1")
    passed = replace(failed, verdict=Verdict.PASS, findings=[])
    other_case = replace(failed, params={"n": 1})
    others = (passed, failed, other_case, replace(passed, dbms=newer))
    text = ticket_of(tmp_path, Tracker.MYSQL, failed, *others)
    assert "Hit rate: 2 of 3" in text
    assert f"=== Version ===\n{failed.dbms.version}\n" in text
    assert "mariadb 11.8.1 (next): 1 of 1 passed" in text


@pytest.mark.no_server
def test_server_text_stays_text_in_a_ticket(tmp_path):
    said = "<b>b</b> [l](u) *e* {color:red} !i.png! @all"
    finding = Finding("corruption", said, details=["```", "# out", "{noformat}", "h1. out"])
    result = sample("fail", findings=[finding])
    body = ticket_of(tmp_path, Tracker.GITHUB, result).partition("=== Body ===\n")[2]
    html = MarkdownIt().render(body)
    assert set(re.findall(r"<(\w+)", html)) == {"p", "h3", "pre", "code", "ol", "li"}
    assert html.startswith("<p>&lt;b&gt;b&lt;/b&gt; [l](u) *e* {color:red} !i.png! @\u200ball</p>")
    jira = ticket_of(tmp_path, Tracker.MARIADB, result).partition("=== Description ===\n")[2]
    outside = "".join(jira.split("{noformat}")[::2])
    assert r"\[l\](u) \*e\* \{color:red\} \!i.png\!" in outside
    assert "h1. out" not in outside


@pytest.mark.no_server
def test_a_setting_that_explains_the_finding_comes_first(tmp_path):
    text = ticket_of(tmp_path, Tracker.MARIADB, sample("fail"))
    assert text.splitlines()[0] == (
        "Do not file this as a bug. With innodb_flush_log_at_trx_commit=2 this is documented "
        "behaviour. Set innodb_flush_log_at_trx_commit=1."
    )
    unexplained = sample("fail", findings=[Finding("corruption", "Torn.")], live_hits=(2, 3))
    text = ticket_of(tmp_path, Tracker.MARIADB, unexplained)
    assert text.startswith("=== Summary ===")
    assert "Hit rate: 2 of 3 when it was crashed live" in text


def test_a_plans_ticket_has_its_statements_by_session_among_its_faults(suite):
    suite.write(
        """
        format = 1
        settings = { innodb_flush_log_at_trx_commit = 0, innodb_flush_log_at_timeout = 600 }
        steps = [
          { do = "run", statements = ["CREATE TABLE t (id INT PRIMARY KEY)"] },
          { do = "restart" },
          { do = "run", session = "b", statements = ["BEGIN", "INSERT INTO t VALUES (2)"] },
          { do = "run", statements = ["SET sql_log_bin = 0", "INSERT INTO t VALUES (1)"] },
          { do = "record" },
          { do = "kill" },
          { do = "recover" },
        ]
        """,
        "case.crash.toml",
    )
    done = suite.pytest(f"--dbms={MARIADB}")
    assert done.result["verdict"] == "fail", done.output
    assert "INSERT INTO t VALUES (2)" in (done.folder / "index.html").read_text()
    suite.pullplug("bundle", done.folder, "--tracker=mysql")
    (ticket,) = suite.folder.glob("bundles/*.txt")
    steps = ticket.read_text().partition("Steps:")[2]
    wanted = [
        "CREATE TABLE t (id INT PRIMARY KEY);",
        "Restart the server cleanly.",
        "In session b",
        "BEGIN;\nINSERT INTO t VALUES (2);",
        "INSERT INTO t VALUES (1);",
        "Send SIGKILL to the server.",
    ]
    places = [steps.index(text) for text in wanted]
    assert places == sorted(places)


@needs_strace_to_attach
def test_the_steps_of_a_ticket_kill_at_the_very_call_with_no_tap(suite):
    plan = CHECKOUT / "scenarios/known_bugs/truncate_not_logged.crash.toml"
    recipe = recipe_of(suite, suite.pytest(plan, f"--dbms={MARIADB}"))
    said = follow(suite, recipe, MARIADB, "sql pullplug -Ne 'SELECT \"rows\", COUNT(*) FROM t'")
    assert "`pullplug`; CREATE TABLE t" in said
    assert "rows\t0" in said and "`pullplug`; TRUNCATE" not in said


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("call", "file"),
    [
        ("rename", "d/#sql*.ibd"),
        ("create", "d/t*.ibd"),
        ("create", "d/t.frm"),
        ("sync", "$(date)"),
        ("link", "a"),
    ],
)
def test_strace_is_not_offered_for_a_call_that_it_could_not_find(call, file):
    assert save_script(call, file, 1) == ""
