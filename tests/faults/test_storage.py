"""Storage faults on real servers: each lands, says so truthfully, and refuses what is unsafe."""

import re
import signal
import zlib
from pathlib import Path

import pytest

from pullplug import Before, Ledger
from pullplug.errors import Inconclusive, PullplugError, ServerFailed, Unavailable
from pullplug.runtimes.volumes import Volumes
from support.runs import MARIADB, MYSQL, SCENARIOS, STEADY

STORAGE = SCENARIOS / "storage"
RUNAWAY = "CREATE TEMPORARY TABLE t ENGINE=InnoDB SELECT REPEAT('x', 4000) FROM seq_1_to_100000"


def table(result, title):
    return next(m["rows"] for m in result["measurements"] if m["title"].startswith(title))


def faults(lab):
    return lab.run.judge.judge().faults


@pytest.fixture
def no_namespaces(monkeypatch):
    def refuse(*arguments):
        raise Unavailable("namespaces", "This user cannot make namespaces here.")

    monkeypatch.setattr(Volumes, "mount", refuse)


def test_ibtmp1_fills_a_tmpfs(suite, needs):
    needs("namespaces")
    fill_with_ibtmp1(suite, STEADY)


@pytest.mark.full
def test_ibtmp1_fills_a_docker_volume(suite, image):
    fill_with_ibtmp1(suite, image(MARIADB))


def fill_with_ibtmp1(suite, spec):
    case = f"{STORAGE}/test_disk_full.py::test_ibtmp1_fills_the_disk"
    done = suite.pytest(case, "--dbms", spec, "--work-dir=work")
    assert done.status == 0, done.output
    fault, seen = done.result["faults"][0], dict(table(done.result, "The runaway query"))
    assert fault["kind"] == "disk_full"
    assert not fault["simulated"]
    assert re.search(r"error (number )?28|No space left", fault["evidence"])
    assert seen["file that grew"] == "ibtmp1"
    assert seen["MB before"] == seen["MB after a restart"] == 12 < seen["MB at most"] < 256
    assert seen["its space came back"] == "after a restart"
    assert "error 1114" in seen["the query got"]
    assert max(size for _, size in table(done.result, "Size of ibtmp1")) == seen["MB at most"]
    assert done.result["ops"]["lost"] == 0
    assert list((suite.folder / "work").iterdir()) == []


def test_a_quota_stands_in_for_a_volume_and_says_so(open_lab, no_namespaces):
    lab = open_lab(MARIADB)
    server = lab.server({"innodb_autoextend_increment": 1}, volume_mb=128)
    server.disk.leave_free(16)
    with server.disk.fill(lambda: server.sql().execute(RUNAWAY), grows="ibtmp1"):
        assert sum(path.stat().st_size for path in server.datadir.parent.rglob("*")) < 129 << 20
    assert lab.findings == []
    assert [(fault.landed, fault.simulated) for fault in faults(lab)] == [(True, True)]
    assert "ENOSPC was simulated" in lab.run.recorder.notes[0]


def test_no_quota_stands_in_for_a_volume_that_was_required(open_lab, no_namespaces):
    with pytest.raises(Unavailable, match="cannot make namespaces"):
        open_lab(MARIADB, required=frozenset({"namespaces"})).server(volume_mb=128)


def test_a_fill_lands_only_if_the_named_file_meets_a_full_disk(open_lab, subtests):
    lab = open_lab(MARIADB)
    server = lab.server({"innodb_autoextend_increment": 1}, volume_mb=128)
    server.disk.leave_free(16)
    for statement, how, reason in [
        ("SELECT 1", {}, "logged no lack of space"),
        (RUNAWAY, {"grows": "*.ibd"}, r"ibtmp1, and not \*\.ibd, grew"),
        (RUNAWAY.replace(" t ", " u "), {"capped": True}, "runaway query did not land"),
    ]:
        with (
            subtests.test(reason),
            pytest.raises(Inconclusive, match=reason),
            server.disk.fill(lambda sql=statement: server.sql().execute(sql), **how),
        ):
            pytest.fail("The block ran although the fault did not land.")


def test_no_fill_begins_if_ibtmp1_is_off_the_volume(open_lab):
    settings = {"innodb_temp_data_file_path": "../../ibtmp1:12M:autoextend"}
    server = open_lab(MARIADB).server(settings, volume_mb=128)
    with pytest.raises(PullplugError, match="could fill a disk that pullplug did not make"):
        server.disk.fill(pytest.fail)


def test_bad_requests_are_refused_and_change_nothing(open_lab, subtests):
    lab = open_lab(MARIADB)
    server = lab.server()
    disk = server.disk
    for attempt, message in [
        (lambda: disk.fill(pytest.fail), "which pullplug never fills"),
        (lambda: disk.leave_free(1), "which pullplug never fills"),
        (disk.free_space, "which pullplug never fills"),
        (lambda: lab.server(volume_mb=0), "whole number above the .* MB"),
        (lambda: lab.server(volume_mb=10**8), "more than half of"),
        (lambda: lab.server(clock_speed=0), "from 1 to 1000"),
        (lambda: disk.slow("sdd").__enter__(), "Did you mean 'ssd'"),
        (lambda: disk.slow(18).__enter__(), "is in seconds"),
        (lambda: disk.slow(float("nan")).__enter__(), "is in seconds"),
        (lambda: disk.stall("redolog").__enter__(), "Did you mean 'redo'"),
        (lambda: disk.stall(calls=[]).__enter__(), "is not a call"),
        (lambda: disk.fail(Before("sync", "redo"), "EINTR"), "not a disk error"),
        (lambda: disk.tear_page("no`table"), "doesn't exist"),
        (disk.set_aside, "Stop it or kill it first"),
    ]:
        with subtests.test(message), pytest.raises(PullplugError, match=message):
            attempt()
    assert server.running
    assert lab.findings == []
    assert faults(lab) == []
    assert not (server.datadir.parent / "ballast").exists()


def test_an_error_for_a_call_that_never_comes_is_inconclusive(open_lab):
    server = open_lab(MARIADB).server()
    with pytest.raises(Inconclusive, match="never came to before-data-unlink"):
        server.disk.fail(Before("unlink", "data"), during=lambda: server.sql().query("SELECT 1"))


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT])
def test_a_fault_does_not_excuse_a_crash_that_has_another_cause(open_lab, number):
    lab = open_lab(MARIADB)
    server = lab.server()

    def crash():
        lab.run.nodes[server.name].boot.process.signal(number)
        lab.run.nodes[server.name].wait_for_exit()

    with pytest.raises(ServerFailed):
        server.disk.fail(Before("unlink", "data"), during=crash)
    assert [finding.kind for finding in lab.findings] == ["unexpected_crash"]


def test_going_on_after_a_failed_binlog_sync_is_caught(open_lab):
    lab = open_lab(MARIADB)
    server = lab.server()
    with lab.load(server, Ledger(clients=1, payload_bytes=20_000, rows=20)) as load:
        load.wait_for(acknowledged=20)
        server.disk.fail(Before("sync", "binlog"))
        server.power_cut()
        server.recover()
    signatures = {finding.signature for finding in lab.findings}
    assert {f"{harm}:failed_binlog_sync:ran_on" for harm in ("rows", "unreadable")} == signatures
    assert all(finding.known for finding in lab.findings)


@pytest.mark.parametrize(("more", "signatures"), [(0, []), (30, ["unreadable"])])
def test_half_a_transaction_ends_a_binlog_and_hides_nothing_before_it(open_lab, more, signatures):
    lab = open_lab(MARIADB, allow=["binlog_mismatch"])
    server = lab.server()
    with lab.load(server, Ledger(clients=1)) as load:
        load.wait_for(acknowledged=50)
    # The last transaction is logged once more, up to its second event or into it.
    db = server.sql()
    number = int(db.value("SELECT @@gtid_binlog_pos").rpartition("-")[2])
    *_, (_, start, _, _, end, _) = (e for e in db.query("SHOW BINLOG EVENTS") if e[2] == "Gtid")
    server.kill()
    binlog = server.datadir / "binlog.000001"
    whole = binlog.read_bytes()
    gtid = (
        whole[start : start + 19] + (number + 1).to_bytes(8, "little") + whole[start + 27 : end - 4]
    )
    checksum = zlib.crc32(gtid).to_bytes(4, "little")
    binlog.write_bytes(whole + gtid + checksum + whole[end : end + more])
    server.recover()
    assert [finding.signature for finding in lab.findings] == signatures


def test_one_client_cannot_commit_faster_than_its_disk_syncs(open_lab):
    lab = open_lab(MARIADB)
    server = lab.server()
    with lab.load(server, Ledger(clients=1)) as load, server.disk.slow(0.05) as slow:
        load.wait_for(acknowledged=2)
        # Two syncs a commit make 10 a second, and the measure may cut through one more.
        assert 0 < slow.commits_per_second(2) <= 11


def test_a_copy_that_would_forget_later_writes_is_refused(open_lab):
    lab = open_lab(MARIADB)
    server = lab.server()
    with lab.load(server, Ledger()) as load:
        server.stop()
        original = server.disk.set_aside()
        with pytest.raises(PullplugError, match="must lie between 0 and the server's volume_mb"):
            original.copy_back("tar", room_mb=10)
        server.restart()
        load.wait_for(acknowledged=10)
        with pytest.raises(PullplugError, match="End the load first"):
            original.copy_back("tar")
    assert lab.verify().lost == 0


def test_a_crash_on_a_damaged_page_is_corruption_too(open_lab):
    lab = open_lab(STEADY)
    server = lab.server()
    with lab.load(server, Ledger()) as load:
        load.wait_for(acknowledged=20)
    server.stop()
    (server.datadir / "ib_buffer_pool").unlink()  # Or the page would be read during the start.
    with (server.datadir / "pullplug" / "ledger.ibd").open("r+b") as file:
        file.seek(3 * 16384 + 4096)
        file.write(b"\xff" * 8)
    with pytest.raises(ServerFailed):
        server.restart(tap=False)  # Its log gets 100 dumps of the page, a few bytes at a time.
    assert [finding.kind for finding in lab.findings] == ["unexpected_crash", "corruption"]


def test_the_controls_are_caught(suite, needs):
    needs("namespaces", "hole_punching")
    chosen = "holes-filled or without_doublewrite"
    done = suite.pytest(STORAGE, "-k", chosen, "--dbms", MARIADB)
    assert done.status == 0, done.output
    copy, torn = sorted(done.results, key=lambda result: result["id"])
    assert {finding["kind"] for finding in copy["findings"]} == {"corruption"}
    assert len(copy["recoveries"]) == 1  # The server started on the broken copy.
    assert "innodb_doublewrite=OFF allows this" in torn["summary"]


@pytest.mark.full
def test_mysqls_own_watchdog_strikes_in_seconds(suite, needs):
    needs("fast_clock")
    done = suite.pytest(f"{STORAGE}/test_semaphore_wait.py::test_watchdog_aborts", "--dbms", MYSQL)
    assert done.status == 0, done.output
    evidence = done.result["faults"][0]["evidence"]
    assert "MY-012985" in evidence
    assert "MY-012872" in evidence
    assert "SIGABRT" in evidence
    assert "sped up 80 times" in done.result["notes"][0]
    thread, place, _, _, seconds = table(done.result, "Who waits for whom")[0]
    assert thread.isdigit()
    assert ":" in place
    assert seconds > 600


def test_a_fast_clock_leaves_no_shared_memory(open_lab, needs):
    needs("fast_clock")
    lab = open_lab(MARIADB)
    pid = lab.run.nodes[lab.server(clock_speed=5).name].boot.process.pid
    assert list(Path("/dev/shm").glob(f"*faketime_*_{pid}"))
    lab.run.close()
    assert not list(Path("/dev/shm").glob(f"*faketime_*_{pid}"))


def test_the_real_time_variant_runs_only_when_asked_for(suite):
    done = suite.pytest(STORAGE, "--collect-only", "-q", "--dbms", MARIADB, "-m", "realtime")
    assert [line.partition("::")[2] for line in done.stdout.splitlines() if "::" in line] == [
        f"test_watchdog_aborts[{MARIADB}-real-time]"
    ]


def test_a_finding_is_labelled_if_no_kernel_cut_could_have_caused_it(suite):
    suite.write("""
        @pytest.mark.parametrize("lose", ["all", "pages"])
        def test_cut(lab, lose):
            server = lab.server()
            server.add_check(lambda server: [Finding("changed_data", "Planted.")])
            server.power_cut(lose=lose)
    """)
    results = suite.pytest("--dbms", MARIADB).results
    assert [result["verdict"] for result in results] == ["fail", "fail"]
    whole, partial = (" ".join(result["notes"]) for result in results)
    assert "The ext4 model of a power cut produced this" in whole
    assert "--real-fs cannot" not in whole
    assert "keeps some 16 KiB writes and not others. No kernel has confirmed it" in partial
