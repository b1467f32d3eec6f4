"""From a real failure to a bundle and a replay."""

import json
import random
import shutil
import socket
import subprocess
import zipfile

import pytest
from msgspec.structs import replace

from pullplug.builds.cache import cache_root
from pullplug.builds.spec import parse_spec
from pullplug.engines.identify import find_target
from pullplug.errors import PullplugError
from pullplug.reports.bundle.archive import open_bundle
from pullplug.reports.bundle.pack import pack, pack_datadirs
from pullplug.reports.bundle.ticket import Tracker
from pullplug.results.files import read_run
from support.runs import MARIADB, MONGODB, SCENARIOS, STEADY, Suite
from support.stored import BUNDLE, copy_run, members, run_of, sample

PASSWORD = "tr0ub4dor&3"


def test_a_power_cut_goes_from_run_to_bundle_to_replay(suite, tmp_path_factory):
    home = suite.folder / "home" / "margaret"
    home.mkdir(parents=True)
    (home / "cache").symlink_to(cache_root())
    done = suite.pytest(
        SCENARIOS / "crash_recovery" / "test_power_cut.py",
        *("-kall", f"--dbms={STEADY}", f"--dbms={MONGODB}"),
        "--dbms-set=mysql:innodb_flush_log_at_trx_commit=2",
        "--dbms-set=mysql:innodb_flush_log_at_timeout=600",
        f"--dbms-set=mysql:report_password={PASSWORD}",
        f"--dbms-set=mysql:secure_file_priv={home}",
        "--dbms-set=mysql:report_user=margaret",
        env={"LOGNAME": "margaret", "HOME": home, "PULLPLUG_CACHE": home / "cache"},
    )
    (failed,) = [result for result in done.results if result["verdict"] == "fail"]

    bundled = suite.pullplug("bundle", done.folder, "--out=out", "--datadir")
    assert bundled.status == 0
    assert "the rows that it writes, were not removed" in bundled.output
    (bundle,), (ticket,) = suite.folder.glob("out/*.zip"), suite.folder.glob("out/*.txt")
    files = members(bundle)
    logs = {f"result/{log.name}" for log in (done.folder / failed["folder"]).glob("*.log")}
    assert len(logs) >= 2
    assert logs | {"index.html", "result/history.jsonl", "result/node1-my.cnf"} < set(files)
    assert files["ticket.txt"] == ticket.read_bytes()
    assert b"report_user=USER" in files["result/node1-my.cnf"]
    for name, content in files.items():
        assert b"margaret" not in content, name
        assert b"tr0ub4dor" not in content, name
    for part in (
        failed["summary"],
        "=== How to repeat ===",
        "Hit rate: 1 of 1",
        f"mysql {failed['dbms']['version']}: 1 of 1 failed this way",
        "1 of 1 passed",
        "The power cut was simulated",
        "innodb_flush_log_at_trx_commit=2 this is documented behaviour",
        f"--fault-seed={failed['seed']}",
    ):
        assert part in ticket.read_text()
    assert len(list(suite.folder.glob("out/*-datadir.tar.gz"))) == 1

    clean = Suite(tmp_path_factory.mktemp("clean"))
    shutil.copy(bundle, clean.folder / "b.zip")
    # The folder that this option named is on no other machine.
    replayed = clean.pullplug("replay", "b.zip", "--yes", "--", "--dbms-set=secure_file_priv=NULL")
    assert replayed.status == 1, replayed.output
    assert "failed the same way (lost_write) in 1 of 1" in replayed.output
    for key in ("scenario", "params", "seed", "dbms", "verdict"):
        assert replayed.result[key] == failed[key]
    assert replayed.result["findings"][0]["settings"] == ["innodb_flush_log_at_trx_commit=2"]


@pytest.mark.no_server
@pytest.mark.parametrize("answer", ["n\n", ""])
def test_replay_asks_first(suite, answer):
    done = suite.pullplug("replay", BUNDLE, stdin=answer)
    assert done.status == 2
    assert "holds code" in done.output
    assert "result/source/test_sample.py" in done.output
    assert "Nothing was run" in done.output
    assert list(suite.folder.iterdir()) == []


def test_replay_runs_when_it_is_told_yes(suite):
    assert suite.pullplug("replay", BUNDLE, f"--dbms={MARIADB}", stdin="y\n").status == 1


@pytest.mark.full
def test_any_collected_file_is_replayed_on_any_server(suite):
    (suite.folder / "conftest.py").write_text(
        "import types, pytest\n"
        "from pullplug import Finding\n"
        "class Wish(pytest.Module):\n"
        "    def _getobj(self):\n"
        "        def test_wish(lab):\n"
        "            server = lab.server(tap=False)\n"
        "            family = self.path.with_name(self.path.read_text()[1:-1]).read_text()\n"
        "            wrong = [Finding('changed_data', 'No.')] * (lab.dbms.family != family)\n"
        "            server.add_check(lambda server: wrong)\n"
        "            server.kill()\n"
        "        module = types.ModuleType('wish')\n"
        "        module.test_wish = test_wish\n"
        "        return module\n"
        "def pytest_collect_file(file_path, parent):\n"
        "    if file_path.suffix == '.wish':\n"
        "        return Wish.from_parent(parent, path=file_path)\n"
    )
    suite.write('"family.txt"', "my case.wish")
    suite.write("mongodb", "family.txt")
    build = suite.folder / "build"
    build.symlink_to(find_target(parse_spec(MARIADB)).engine.build.base)
    for _ in range(2):  # The second run must not collect the copy that the first one kept.
        done = suite.pytest(f"--dbms=path:{build}")
        assert done.result["verdict"] == "fail"
    assert suite.pullplug("bundle", done.folder).status == 0
    (bundle,) = suite.folder.glob("bundles/*.zip")
    for name in ("conftest.py", "my case.wish", "family.txt", "build"):
        (suite.folder / name).unlink()

    gone = suite.pullplug("replay", bundle, "--yes")
    assert gone.status == 2
    assert "as in --dbms mariadb:10.11." in gone.output
    other = suite.pullplug("replay", bundle, "--yes", f"--dbms={MONGODB}")
    assert other.status == 0
    assert other.result["dbms"]["label"] == MONGODB
    assert f"{MONGODB}: passed 1 of 1" in other.output


def test_a_stack_trace_is_picked_out_and_the_host_is_not_named(suite):
    suite.write(
        """
        import os, signal, socket

        def test_abort(lab):
            server = lab.server({"log_bin": f"{socket.gethostname()}-bin"}, tap=False)
            load = lab.load(server, Ledger(clients=1))
            load.wait_for(acknowledged=20)
            server.restart(tap=False)
            os.kill(lab.run.nodes[server.name].boot.process.pid, signal.SIGABRT)
            load.wait_for(acknowledged=10**6)
        """
    )
    done = suite.pytest(f"--dbms={MARIADB}", "--keep-mb=0")
    assert done.result["findings"][0]["kind"] == "unexpected_crash"
    assert suite.pullplug("bundle", done.folder).status == 0
    (bundle,) = suite.folder.glob("bundles/*.zip")
    files = members(bundle)
    assert b"got signal 6" in files["stack-traces.txt"]
    assert b"got signal 6" in files["ticket.jira.txt"].partition(b"h3. Stack trace")[2]
    if socket.gethostname() != "localhost":
        assert b'"HOST-bin.000001":' in files["result/history.jsonl"]
    assert "1 fail; 0 changed." in suite.pullplug("check", bundle).output


@pytest.mark.no_server
def test_what_does_not_fit_is_cut_and_named(tmp_path):
    result = sample("fail")
    folder = copy_run(tmp_path / "run") / result.folder
    noise = random.Random(1)
    with (folder / "node1-boot2.log").open("a") as log:
        log.writelines(f"{noise.randbytes(500).hex()}\n" for _ in range(21_000))
        log.write("the last line\n")
    (folder / "node1-core").write_bytes(bytes(100))
    packed = pack(run_of(result), result, folder, tmp_path, Tracker.MYSQL)
    assert 5_000_000 < packed.bundle.stat().st_size < 10_000_000
    files = members(packed.bundle)
    assert files["result/node1-boot2.log"].endswith(b"the last line\n")
    assert files["result/history.jsonl"] == (folder / "history.jsonl").read_bytes()
    for note in ("The middle of node1-boot2.log was cut to fit.", "node1-core was left out"):
        assert note in packed.ticket.read_text()
        assert note in " ".join(packed.notes)


@pytest.mark.no_server
def test_a_history_that_was_cut_is_not_judged(suite):
    result = sample("fail")
    folder = copy_run(suite.folder / "run") / result.folder
    noise = random.Random(1)
    with (folder / "history.jsonl").open("a") as history:
        for _ in range(2000):
            print(json.dumps({"event": "checked", "name": noise.randbytes(99).hex()}), file=history)
    packed = pack(run_of(result), result, folder, suite.folder, Tracker.MYSQL, limit=100_000)
    assert packed.bundle.stat().st_size < 100_000
    done = suite.pullplug("check", packed.bundle)
    assert done.status == 2
    assert "The middle of history.jsonl was cut" in done.output


@pytest.mark.no_server
def test_a_datadir_keeps_its_holes(tmp_path):
    data = tmp_path / "result" / "node1-datadir" / "data"
    data.mkdir(parents=True)
    with (data / "t.ibd").open("wb") as file:
        file.seek(64 << 20)
        file.write(b"page")
    archive = pack_datadirs(tmp_path / "result", tmp_path / "b.zip")
    subprocess.run(["tar", "-xf", archive, "-C", tmp_path], check=True)
    copy = tmp_path / "node1-datadir" / "data" / "t.ibd"
    assert copy.read_bytes() == (data / "t.ibd").read_bytes()
    assert copy.stat().st_blocks * 512 < 1 << 20


@pytest.mark.no_server
def test_one_result_without_its_folder_does_not_stop_the_others(suite):
    failed = sample("fail")
    run = copy_run(suite.folder / "run", replace(failed, folder="gone"), failed, sample("known"))
    done = suite.pullplug("bundle", run)
    assert done.status == 2
    assert "gone is missing" in done.output
    assert len(list(suite.folder.glob("bundles/*.zip"))) == 1
    suite.pullplug("bundle", run, "--known")
    assert len(list(suite.folder.glob("bundles/*.zip"))) == 2


def rezip(path, changes):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members(BUNDLE), **changes}.items():
            if content is not None:
                archive.writestr(name, content)
    return path


def link():
    member = zipfile.ZipInfo("result/link")
    member.external_attr = 0o120777 << 16
    return member


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"../outside": b"x"}, "would lead out of its folder"),
        ({"result/../../outside": b"x"}, "would lead out of its folder"),
        ({"..\\outside": b"x"}, "would lead out of its folder"),
        ({link(): b".."}, "is a link"),
        ({"bundle.json": b'{"format": 2, "configs": 7}'}, "has format 2.*Upgrade"),
        ({"results.json": b'{"format": 2}'}, "has format 2.*Upgrade"),
        ({"bundle.json": None}, "it has no bundle.json"),
        ({"results.json": b'{"format": 1, "resu'}, "is damaged"),
        ({"results.json": b'{"format": 1, "results": []}'}, "exactly one result"),
        ({f"f{n}": b"" for n in range(5000)}, "over 5,000 files"),
    ],
)
def test_a_bad_bundle_is_refused_before_anything_is_written(tmp_path, changes, message):
    with pytest.raises(PullplugError, match=message):
        open_bundle(rezip(tmp_path / "b.zip", changes))


@pytest.mark.no_server
def test_an_absolute_name_is_refused(suite):
    outside = suite.folder / "outside"
    done = suite.pullplug("replay", rezip(suite.folder / "b.zip", {str(outside): b"x"}), "--yes")
    assert done.status == 2
    assert "would lead out" in done.output
    assert not outside.exists()


@pytest.mark.no_server
def test_damage_anywhere_in_a_bundle_gives_a_message_or_changes_nothing(tmp_path):
    whole, noise, refused = BUNDLE.read_bytes(), random.Random(1), 0
    for number in range(300):
        damaged, at = bytearray(whole), noise.randrange(len(whole))
        damaged[at] ^= 1 << noise.randrange(8)
        (tmp_path / "b.zip").write_bytes(damaged if number % 10 else whole[:at])
        try:
            open_bundle(tmp_path / "b.zip").unpack(tmp_path / str(number))
        except PullplugError as error:
            refused += "b.zip" in str(error)
        else:
            assert read_run(tmp_path / str(number)) == open_bundle(BUNDLE).run
    assert refused > 200
