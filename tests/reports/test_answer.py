"""What a run's answer says, and how its findings are grouped."""

import pytest
from msgspec.structs import replace

from pullplug.reports.answer.answer import answer_of
from pullplug.reports.answer.causes import by_cause
from pullplug.results.causes import Symptom
from pullplug.results.model import ApplicationOutcome, ConfigUse, Finding, LeftOut, Ops, Verdict
from pullplug.results.run import MigrationOutcome, Sweep
from support.stored import caught_control, run_of, sample

pytestmark = pytest.mark.no_server
FLUSH = "innodb_flush_log_at_trx_commit"


def said(*results, **changes):
    answer = answer_of(run_of(*results, **changes))
    return answer.headline, dict(reversed(answer.parts))


def test_a_loss_comes_with_its_cause_and_the_line_to_change():
    failed = sample("fail", config=ConfigUse(["my.cnf"], {FLUSH: "my.cnf:3"}))
    headline, parts = said(sample("pass"), failed)
    assert headline == "Failed: acknowledged writes were lost."
    assert parts["Tested"].startswith("2 cases on MariaDB 10.11.19, using your config my.cnf, with")
    assert failed.summary in parts["Found"]
    assert parts["Cause"] == f"The setting {FLUSH}=2 allows this. Change my.cnf:3 to {FLUSH}=1."
    slowest = max(r.seconds for each in (failed, sample("pass")) for r in each.recoveries)
    assert f"after {slowest:.1f} s" in parts["Recovery"]


def test_a_control_is_neither_a_loss_nor_a_pass():
    headline, parts = said(caught_control())
    assert headline == "Only controls ran, and the harness caught what it planted."
    assert set(parts) == {"Controls"}
    headline, parts = said(caught_control(), sample("pass"))
    assert headline == "Passed: nothing was lost or broken."
    assert f"{sample('pass').ops.acknowledged:,} acknowledged writes" in parts["Tested"]


def test_a_control_that_was_not_caught_is_no_pass():
    missed = replace(caught_control(), verdict=Verdict.INCONCLUSIVE, findings=[], summary="No.")
    headline, parts = said(missed, sample("pass"))
    assert headline == "No verdict: 1 case of 2 could not be judged."
    assert "Controls" not in parts


@pytest.mark.parametrize(
    ("results", "changes", "headline"),
    [
        ([], {}, "No scenario ran"),
        ([sample("pass", verdict=Verdict.SKIP)], {}, "No scenario ran"),
        ([sample("pass")], {"finished": False}, "No verdict: the run has not finished."),
        ([sample("pass"), sample("known")], {}, "Only known problems were found"),
        ([sample("pass", verdict=Verdict.ERROR), sample("known")], {}, "No verdict: 1 case"),
        ([sample("pass", verdict=Verdict.ERROR), sample("fail")], {}, "Failed"),
        ([sample("pass", ops=Ops(50, lost=3))], {}, "Passed: the loss of 3 acknowledged writes"),
    ],
)
def test_the_headline_claims_no_more_than_was_shown(results, changes, headline):
    assert said(*results, **changes)[0].startswith(headline)


def test_what_was_not_tested_is_said():
    (kill,) = {fault.kind for fault in sample("pass").faults}
    skipped = sample("pass", verdict=Verdict.SKIP, summary="There is no tap.")
    _, parts = said(sample("pass", left_out=[LeftOut("shop.cache", "it is MEMORY")]), skipped)
    assert kill == "kill"
    assert parts["Not tested"] == (
        "Skipped 1 case: There is no tap. No power cut was made, and a kill alone passes unsafe "
        "settings. Left out of the comparison: shop.cache."
    )


def test_an_application_is_blamed_and_not_its_server():
    twice = Finding("duplicate_write", "Key 6 is stored twice.", symptom=Symptom.APPLICATION)
    result = sample("fail", findings=[twice], applications=[ApplicationOutcome("app", 9)])
    headline, parts = said(replace(result, options=["--dbms-data=shop.sql"]))
    assert headline == "Failed: the application stored writes twice."
    assert parts["Tested"].startswith("Your application on MariaDB 10.11.19, using your data shop")
    assert "no fault of the server" in parts["Cause"]


def test_a_migration_says_how_much_was_covered_and_what_it_can_leave():
    outcomes = [MigrationOutcome(0, 4), MigrationOutcome(1, 2, left_on_disk=["#sql-1.frm"])]
    result = sample("pass", scenario="sweep/m.sql", faults=[], recoveries=[])
    _, parts = said(result, sweep=Sweep(10, 7, 8, 6, 1.0, outcomes=outcomes))
    assert "The migration m.sql on MariaDB" in parts["Tested"]
    assert "at 7 of 10 file calls" in parts["Tested"]
    assert "harmed in none of them, and files are left behind in 1." in parts["Migration"]
    assert parts["Not tested"].startswith("3 file calls got no verdict")


def test_one_setting_is_one_cause_and_unexplained_findings_stay_apart():
    failed = sample("fail")
    short = replace(failed.findings[0], kind="binlog_mismatch")
    torn = Finding("corruption", "Torn.")
    groups = by_cause(
        [
            sample("known"),
            failed,
            replace(failed, findings=[short, torn]),
            replace(failed, scenario="other.py::test", findings=[torn]),
            caught_control(),
        ]
    )
    assert [(group.verdict, list(group.results)) for group in groups] == [
        ("fail", [2]),  # Damage is worse than a loss.
        ("fail", [3]),
        ("fail", [1, 2]),
        ("known", [0]),
    ]


def test_a_total_over_several_cases_is_called_one():
    failed = sample("fail")
    failed = replace(failed, findings=[replace(failed.findings[0], symptom=Symptom.ROWS)])
    _, parts = said(failed, replace(failed, repeat=1))
    assert (
        f"{2 * failed.ops.lost:,} acknowledged writes were lost in all, in 2 cases"
        in parts["Found"]
    )


def test_a_figure_of_one_case_among_several_is_called_an_example():
    failed = sample("fail")
    short = replace(failed.findings[0], kind="binlog_mismatch", message="It lacks 5 writes.")
    shorter = replace(short, message="It lacks 9 writes.")
    one, other = replace(failed, findings=[short]), replace(failed, findings=[shorter], repeat=1)
    assert said(one, other)[1]["Found"].endswith(": One of 2 such findings: It lacks 5 writes.")
    assert "One of" not in said(one, replace(one, repeat=1))[1]["Found"]


def test_an_applications_keys_are_counted_once():
    result = sample("pass", ops=Ops(9), applications=[ApplicationOutcome("app", 9)])
    assert said(result)[1]["Tested"].endswith("Checked: 9 confirmed keys.")


def test_a_migration_that_a_known_bug_harms_says_so_first():
    outcomes = [MigrationOutcome(0, 4), MigrationOutcome(1, 2, harm=["t cannot be read"])]
    headline, _ = said(sample("known"), sweep=Sweep(10, 7, 8, 6, 1.0, outcomes=outcomes))
    assert headline.startswith("A crash in this migration can do harm, through known problems")
