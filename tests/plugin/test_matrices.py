"""Matrices, repeats and remote workers."""

import shlex

import pytest

from pullplug.builds.spec import parse_spec
from pullplug.engines.identify import find_target
from pullplug.reports.naming import repeat_command
from pullplug.results.files import read_run
from support.runs import MARIADB, Suite
from support.stored import members

OWN_FINDING = """
    @pytest.mark.parametrize("word", ["old", "new"])
    def test_own(lab, word):
        server = lab.server(tap=False)
        server.add_check(lambda server: [Finding("changed_data", f"An {word} bug.")])
        server.kill()
"""
PROJECT = f"""
    [tool.pullplug]
    format = 1
    matrices.pair = ["a={MARIADB}", "b={MARIADB}"]

    [[tool.pullplug.known]]
    ticket = "DBA-17"
    kind = "changed_data"
    label = "a"
    message = "old bug"
"""


def test_a_matrix_with_repeats_and_a_known_finding(suite):
    suite.write(OWN_FINDING)
    suite.write(PROJECT, "pyproject.toml")
    done = suite.pytest("--dbms-matrix=pair", "--repeat-each=2", "--fault-seed=7", "-kold")
    assert [(r["dbms"]["label"], r["repeat"], r["seed"], r["verdict"]) for r in done.results] == [
        ("a", 0, 7, "known"),
        ("b", 0, 7, "fail"),
        ("a", 1, 8, "known"),
        ("b", 1, 8, "fail"),
    ]
    assert done.results[0]["summary"] == "An old bug. Known: DBA-17"
    assert suite.pullplug("compare", done.folder, "--old=a", "--new=b").status == 1
    last = read_run(done.folder).results[-1]
    again = suite.pytest(*shlex.split(repeat_command(last))[1:]).result
    assert again["params"] == {"word": "old"}
    assert again["seed"] == 8
    assert again["dbms"]["label"] == "b"
    assert "has no matrix 'pear'. It has pair." in suite.pytest("--dbms-matrix=pear").output


@pytest.mark.full
def test_remote_workers_share_no_folder_and_no_cache(suite, tmp_path_factory):
    base = find_target(parse_spec(MARIADB)).engine.build.base
    suite.write(PROJECT, "pyproject.toml")
    workers, homes = [], [tmp_path_factory.mktemp(name) for name in ("one", "two")]
    for home in homes:
        for name in ("cache/builds", "tmp", "suite"):
            (home / name).mkdir(parents=True)
        # So that the test downloads nothing. Each worker still makes its own template datadir.
        (home / "cache" / "builds" / base.name).symlink_to(base)
        Suite(home / "suite").write(OWN_FINDING)
        settings = f"chdir={home}/suite//env:PULLPLUG_CACHE={home}/cache//env:TMPDIR={home}/tmp"
        workers.append(f"--tx=popen//{settings}")
    suite.write(OWN_FINDING)
    options = (f"--dbms=a={MARIADB}", "--dist=load", *workers)
    refused = suite.pytest("test_case.py", *options)
    assert refused.status == 4
    assert "-o testpaths=test_case.py" in refused.output
    done = suite.pytest("-o", "testpaths=test_case.py", *options)
    verdicts = {r["params"]["word"]: r["verdict"] for r in done.results}
    assert verdicts == {"old": "known", "new": "fail"}, done.output
    for result in done.results:
        log = done.folder / result["folder"] / "node1-boot2.log"
        assert "ready for connections" in log.read_text()
    for home in homes:
        assert list(home.glob("cache/templates/*"))
        assert not list(home.glob("tmp/pullplug-*"))
        assert not list(home.rglob("history.jsonl"))
    assert "1 fail, 1 known; 0 changed." in suite.pullplug("check", done.folder).output
    assert suite.pullplug("inspect", done.folder, stdin="\n").status == 0
    suite.pullplug("bundle", done.folder)
    (bundle,) = suite.folder.glob("bundles/*.zip")
    assert "result/source/test_case.py" in members(bundle)
