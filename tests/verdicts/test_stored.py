"""Files that an earlier release wrote, files that are damaged, and `pullplug check`."""

import json

import pytest
from msgspec.structs import replace

from pullplug.errors import PullplugError
from pullplug.reports import origin
from pullplug.reports.bundle.archive import open_bundle
from pullplug.results.causes import Symptom
from pullplug.results.files import read_run, read_versioned
from pullplug.results.model import Verdict
from pullplug.run import kept_datadirs as evidence
from pullplug.settings.project import read_project
from pullplug.verdicts.stored import judge_again
from support.runs import CHECKOUT
from support.stored import BUNDLE, RUN, SAMPLES, copy_run, sample

pytestmark = pytest.mark.no_server


def untyped(finding):
    return replace(finding, symptom=Symptom.NONE, particulars=(), causes=())


@pytest.mark.parametrize(
    "folder",
    [RUN, SAMPLES / "run-2", SAMPLES / "run-3", CHECKOUT / "reports" / "example"],
    ids=lambda path: path.name,
)
def test_stored_histories_give_their_stored_results(folder):
    run = read_run(folder)
    assert {"pass", "fail"} <= {result.verdict for result in run.results}
    for result in run.results:
        again = judge_again(result, folder / result.folder, run.known)
        # Format 1 has a finding's symptom and causes only as its signature.
        assert replace(again, findings=list(map(untyped, again.findings))) == replace(
            result, findings=list(map(untyped, result.findings))
        )


def test_a_killed_upgrade_of_format_1_stays_known():
    folder = SAMPLES / "upgrade-1"
    (result,) = read_run(folder).results
    again = judge_again(result, folder / result.folder, [])
    assert again.verdict == "known"
    assert [finding.signature for finding in again.findings] == ["killed_upgrade_from_5.7:SIGFPE"]


def test_the_other_samples_are_read():
    bundle = open_bundle(BUNDLE)
    assert bundle.manifest.scenario_file == "test_sample.py"
    assert bundle.result.findings == sample("fail").findings
    project = read_project(SAMPLES / "pyproject-1.toml")
    assert project.matrix("small") == ["mariadb:10.11"]
    assert project.known == read_run(RUN).known
    made = read_versioned(SAMPLES / "origin-1.json", origin.Origin, origin.FORMAT)
    assert made.scenario_file == "test_sample.py"
    kept = read_versioned(SAMPLES / "datadir-1.json", evidence.KeptDatadir, evidence.FORMAT)
    assert kept.dbms == bundle.result.dbms


def test_check_believes_the_history_and_not_the_stored_verdict(suite):
    green = copy_run(suite.folder / "green", sample("pass"), sample("known"))
    done = suite.pullplug("check", green, env={"PULLPLUG_CACHE": "cache"})
    assert done.status == 0
    assert done.stdout.splitlines()[-1] == "1 known, 1 pass; 0 changed."
    assert not (suite.folder / "cache").exists()
    excused = copy_run(suite.folder / "excused", sample("fail", verdict=Verdict.PASS, findings=[]))
    done = suite.pullplug("check", excused)
    assert done.status == 1
    assert "fail (stored as pass)" in done.output
    unfinished = copy_run(suite.folder / "unfinished", sample("pass"), finished=False)
    assert suite.pullplug("check", unfinished).status == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: lines[:20], "ends before the scenario did"),
        (lambda lines: [*lines[:9], "{]\n", *lines[9:]], "is damaged"),
        (lambda lines: [line for line in lines if '"event":"table"' not in line], "is damaged"),
        (lambda lines: [line for line in lines if '"op":3,' not in line], "is damaged"),
        (lambda lines: ['{"format": 4}\n', *lines[1:]], "has format 4"),
        (lambda lines: [], "is damaged"),
    ],
)
def test_a_damaged_history_is_named(tmp_path, spoil, message):
    result = sample("fail")
    history = copy_run(tmp_path / "run") / result.folder / "history.jsonl"
    history.write_text("".join(spoil(history.read_text().splitlines(keepends=True))))
    with pytest.raises(PullplugError, match=f"history.jsonl.*{message}"):
        judge_again(result, history.parent, [])


@pytest.mark.parametrize(
    ("command", "spoil", "message"),
    [
        (["check"], lambda text: text[:500], "is damaged"),
        (["bundle"], lambda text: text.replace('"format": 1', '"format": 2'), "has format 2"),
        (["compare", RUN], lambda text: "", "is damaged"),
        (
            ["merge", "--out=out"],
            lambda text: text.replace(json.dumps(sample("fail").folder), '".."'),
            "is not a folder's name",
        ),
    ],
)
def test_a_damaged_or_newer_run_gets_one_line(suite, command, spoil, message):
    results = copy_run(suite.folder / "run") / "results.json"
    results.write_text(spoil(results.read_text()))
    done = suite.pullplug(*command, "run")
    (line,) = done.output.splitlines()
    assert done.status == 2
    assert "results.json" in line
    assert message in line


def test_the_suite_fixture_notices_a_verdict_that_its_history_does_not_give(suite):
    copy_run(suite.folder / "excused", sample("fail", verdict=Verdict.PASS))
    with pytest.raises(AssertionError, match=r"was pass .* its history gives fail"):
        suite.pullplug("merge", "excused", "--out=new")
