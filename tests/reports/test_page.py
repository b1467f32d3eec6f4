"""The run's page in a real browser, and junit.xml."""

import os
import re
import shlex
import shutil
import signal
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace
from selenium import webdriver
from selenium.webdriver.common.by import By

from pullplug.isolation.analysis import analyse
from pullplug.reports.junit import junit
from pullplug.reports.page.run_page import Page
from pullplug.reports.redaction.redactor import Redactor
from pullplug.reports.run import RunWriter
from pullplug.results.call_map import CallCell, CallMap
from pullplug.results.files import read_run
from pullplug.results.isolation import IsolationReport, Promise
from pullplug.results.model import ConfigChange, Finding, Measurement, NodeState, Recovery, Verdict
from pullplug.results.run import MigrationOutcome, Sweep
from support.list_database import written
from support.runs import MARIADB
from support.stored import QUICK_KILL, RUN, caught_control, copy_run, run_of, sample

MARKUP = '</pre></svg></title><img src=x onerror="document.title=1">]]>&amp;\x1b\x00'
AS_SHOWN = MARKUP[:-2] + "\ufffd\ufffd"


@pytest.fixture(scope="module")
def browser():
    driver = shutil.which("chromedriver")
    if not driver:
        missing = "These tests need Chromium and chromedriver on PATH."
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    options = webdriver.ChromeOptions()
    for flag in ("headless=new", "no-sandbox", "disable-dev-shm-usage", "window-size=1200,900"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of these results, from a folder that holds nothing else."""

    def show_(*results, unfold=True, **changes):
        folder = copy_run(tmp_path / "run", *results, **changes)
        RunWriter(folder, read_run(folder), Redactor()).write()
        browser.get((folder / "index.html").rename(tmp_path / "alone.html").as_uri())
        if unfold:
            find(browser, ".result > summary")[0].click()

    return show_


def find(within, selector):
    return within.find_elements(By.CSS_SELECTOR, selector)


def texts(within, selector):
    return [element.text for element in find(within, selector)]


def test_the_page_leads_with_the_failure(browser, show):
    show(unfold=False)
    failed = sample("fail")
    assert browser.title == "pullplug: 1 fail, 1 known, 1 pass"
    assert texts(browser, "#grid a") == ["fail", "known", "pass"]
    assert texts(browser, "h1") == ["Failed: acknowledged writes were lost."]
    assert texts(browser, "h2") == ["Findings, by cause", "Detail", "This run"]
    assert find(browser, ".result[open]") == []
    find(browser, ".cause a")[0].click()
    section = find(browser, ".result")[0]
    assert texts(section, ".lead") == [failed.summary]
    assert failed.faults[0].evidence in section.text
    assert texts(section, "mark") == ["innodb_flush_log_at_trx_commit=2"]
    assert "Starting crash recovery" in texts(section, ".log")[1]
    assert shlex.split(texts(section, ".command")[0])[:2] == ["pytest", failed.id]
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_a_control_stands_apart_and_shows_no_loss(browser, show):
    show(sample("pass"), caught_control(), unfold=False)
    assert texts(browser, "h1") == ["Passed: nothing was lost or broken."]
    assert texts(browser, "#grid a") == ["pass"]
    assert "lost in all" not in texts(browser, "main")[0]
    find(browser, "#controls summary")[0].click()
    assert texts(browser, "#control-grid td") == ["caught"]
    assert texts(browser, ".caught .lead") == ["The harness caught the loss that it planted."]


@pytest.mark.parametrize(
    ("result", "changes", "first"),
    [
        (sample("fail"), {"answer": ["It loses 1 s."]}, "Your config"),
        (sample("fail", params={"app_fault": "kill"}), {}, "Your application, fault by fault"),
        (
            sample("fail"),
            {"sweep": Sweep(1, 1, 1, 1, 1.0, outcomes=[MigrationOutcome(0, 1)])},
            "What a crash in the migration can leave",
        ),
        (sample("pass"), {"sweep": Sweep(1, 1, 1, 1, 1.0)}, "The file calls that were crashed"),
    ],
)
def test_each_kind_of_run_has_its_answer_on_the_first_screen(browser, show, result, changes, first):
    show(result, unfold=False, **changes)
    (answer,), heading = find(browser, "#answer"), find(browser, "h2")[0]
    assert heading.text == first
    assert answer.rect["y"] + answer.rect["height"] < heading.rect["y"] < 500


def test_a_sweeps_map_marks_each_call_by_its_outcome(browser, show):
    cells = [CallCell("ib_logfile*", 0, {"sync": 1}, "pass"), CallCell(MARKUP, 1, {}, "fail")]
    cells.append(CallCell("ib_logfile*", 2, {"write": 2}, ""))
    show(sweep=Sweep(4, 2, 2, 2, 1.0, maps=[CallMap(4, 3, cells)]))
    marks = find(browser, ".call-map rect")
    assert [mark.get_attribute("class") for mark in marks] == ["pass", "fail", "untried"]
    first, second, third = (mark.rect for mark in marks)
    assert first["x"] < second["x"] < third["x"]
    assert first["y"] == third["y"] < second["y"]
    assert find(browser, "img") == []


@pytest.mark.no_server
def test_the_page_of_a_whole_night_is_under_2_mb_and_has_each_cause():
    passed, failed = sample("pass"), sample("fail")
    results = [
        replace(passed, params={"case": case}, dbms=replace(passed.dbms, label=f"server:{server}"))
        for case in range(400)
        for server in range(15)
    ]
    page = Page(RUN).render(run_of(*results, failed))
    assert len(page.encode()) < 2_000_000
    assert f'id="r{len(results)}"' in page
    assert set(re.findall(r'href="#(r\d+)"', page)) <= set(re.findall(r'id="(r\d+)"', page))


def test_the_timeline_draws_what_happened_in_order(browser, show):
    failed = sample("fail")
    show(failed)
    lost = find(browser, ".timeline rect.lost")
    (cut,), (outage,), (boot,) = (
        find(browser, f".timeline {name}") for name in (".fault line", ".span.outage", ".span.boot")
    )
    assert max(bar.rect["x"] for bar in lost) <= cut.rect["x"] + 2 < boot.rect["x"]
    assert outage.rect["x"] == pytest.approx(cut.rect["x"], abs=2)
    hints = [hint.get_attribute("textContent") for hint in find(browser, ".timeline g > title")]
    bars = [hint.split() for hint in hints if hint.endswith(" lost")]
    assert sum(int(words[2]) for words in bars) == failed.ops.acknowledged
    assert sum(int(words[4]) for words in bars) == failed.ops.lost


def test_a_click_in_the_grid_opens_the_result_with_its_plot(browser, show):
    show()
    (plot,) = find(browser, ".plot")
    assert not plot.is_displayed()
    find(browser, "#grid a.pass")[0].click()
    assert plot.is_displayed()
    assert len(find(plot, "circle")) == 2
    assert texts(browser, ".measurement th") == ["crashes", "seconds"]


def test_states_a_config_and_its_answer_are_shown(browser, show):
    states = [NodeState(0, "node1", "Synced"), NodeState(0, "node2", "Synced")]
    states.append(NodeState(sample("fail").seconds / 2, "node2", "Joiner"))
    changes = [ConfigChange("datadir=/srv", "my.cnf:3", "left out")]
    show(sample("fail", states=states, config_changes=changes), answer=["It loses 1 s."])
    whole, first, second = (span.rect for span in find(browser, ".span.state"))
    assert whole["y"] < first["y"] == second["y"]
    assert first["width"] == pytest.approx(whole["width"] / 2, abs=3)
    assert texts(browser, "#config") == ["It loses 1 s."]
    assert texts(browser, ".changes td") == ["datadir=/srv", "my.cnf:3", "left out"]


def test_a_clusters_outage_is_its_time_without_writes(browser, show):
    seconds = sample("fail").seconds
    states = [NodeState(0, f"node{n}", f"PRIMARY, sees {n} up") for n in range(1, 10)]
    times = [
        Recovery(seconds / 4, "cluster", 0, kind="write_outage"),
        Recovery(seconds / 2, "node2", 0, kind="rejoin"),
    ]
    show(sample("fail", states=states, recoveries=times))
    (outage,), lanes = find(browser, ".timeline .outage"), find(browser, ".span.state.s0")
    assert outage.rect["width"] == pytest.approx(lanes[0].rect["width"] / 4, abs=3)
    assert len(lanes) == 9
    assert {"cluster write outage", "node2 rejoin"} < set(texts(browser, ".timeline text"))


def marked_up():
    failed = sample("fail")
    return replace(
        failed,
        id=f"t.py::test[{MARKUP}]",
        summary=MARKUP,
        dbms=replace(failed.dbms, label=MARKUP),
        findings=[Finding(MARKUP, MARKUP, details=[MARKUP])],
        faults=[replace(failed.faults[0], kind=MARKUP, evidence=MARKUP)],
        measurements=[Measurement(MARKUP, [MARKUP] * 2, [[MARKUP, 1]], MARKUP, plot=True)],
        states=[NodeState(0, MARKUP, MARKUP)],
        settings={MARKUP: MARKUP},
        notes=[MARKUP],
    )


def test_server_text_stays_text(browser, show):
    show(marked_up(), answer=[MARKUP], arguments=[MARKUP])
    assert browser.title == "pullplug: 1 fail"
    assert find(browser, "img") == []
    assert texts(browser, ".lead") == [AS_SHOWN]
    failure = ElementTree.fromstring(junit(run_of(marked_up()))).find(".//failure")
    assert failure.get("message") == AS_SHOWN


def test_a_phone_needs_no_sideways_scrolling(browser, show):
    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        show()
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_the_trend_has_a_mark_for_each_night(browser, suite):
    passed = sample("pass")
    for day, result in enumerate([passed, passed, replace(passed, verdict=Verdict.ERROR)], 1):
        copy_run(
            suite.reports / f"night{9 - day}", result, started=f"2026-03-0{day}T02:00:00+00:00"
        )
    (suite.reports / "latest").symlink_to("night6")
    done = suite.pullplug("compare", suite.reports)
    assert done.status == 0
    assert done.stdout.startswith("[..E] test_kill")
    browser.get((suite.reports / "trend.html").as_uri())
    marks = [mark.get_attribute("class") for mark in find(browser, ".night")]
    assert marks == ["night pass", "night pass", "night error"]
    assert len(find(browser, ".plot .c0 circle")) == 2


@pytest.mark.no_server
def test_junit_counts_each_verdict_as_ci_servers_expect():
    results = [replace(sample("pass"), verdict=v, repeat=n) for n, v in enumerate(Verdict)]
    (suite,) = ElementTree.fromstring(junit(run_of(*results)))
    counts = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["6", "2", "1", "2"]
    assert len({(case.get("classname"), case.get("name")) for case in suite}) == 6


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_run_leaves_what_it_finished(browser, suite, number):
    suite.write(
        QUICK_KILL
        + """
    def test_for_ever(lab):
        load = lab.load(lab.server(), Ledger(clients=1))
        open("running", "w").close()
        load.wait_for(acknowledged=10**9)
    """
    )
    with suite.interrupted(number, f"--dbms={MARIADB}"):
        pass
    latest = suite.reports / "latest"
    run = read_run(latest)
    assert not run.finished
    assert [result.verdict for result in run.results] == ["pass"]
    browser.get((latest / "index.html").as_uri())
    assert texts(browser, "#grid a") == ["pass"]
    assert "interrupted" in texts(browser, "#unfinished")[0]
    assert ElementTree.parse(latest / "junit.xml").getroot().get("errors") == "1"


def test_an_anomaly_is_drawn_as_a_ring_with_its_statements(browser, show):
    history = written("x+1", "y+1", "x=1 y=", "x= y=1")
    (fork,) = analyse(history, (), wording=lambda step: MARKUP).anomalies
    promise = Promise("snapshot", "snapshot-isolation")
    show(replace(sample("fail"), isolation=[IsolationReport("lists", promise, 4, [fork])]))
    assert texts(browser, ".anomalies td") == ["G-nonadjacent", "a long fork", "1", "forbidden"]
    assert texts(browser, ".cycle .inside") == ["T0", "T2", "T1", "T3"]
    assert texts(browser, ".cycle .edge text") == ["wr", "rw", "wr", "rw"]
    assert len({(box.rect["x"], box.rect["y"]) for box in find(browser, ".cycle rect")}) == 4
    assert fork.cycle[1].reason in texts(browser, ".anomaly li")[1]
    assert texts(browser, ".anomaly pre")[0] == AS_SHOWN
