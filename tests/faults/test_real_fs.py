"""--real-fs: the kernel's own power cut, on loop devices that these tests make."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from pullplug import Before, Ledger
from pullplug.builds.spec import parse_spec
from pullplug.engines.identify import find_target
from pullplug.engines.shell_commands import shell_commands
from pullplug.errors import PullplugError
from pullplug.operations.preflight import preflight
from pullplug.reports.bundle.instructions import instructions
from pullplug.results.model import Fault, FaultKind, Finding
from pullplug.runtimes.keeper.loop_mount import LoopMount
from pullplug.runtimes.loop_disk import disk_megabytes, loop_disk_problem
from pullplug.settings.options import RunOptions
from pullplug.waiting import Deadlines
from support.runs import MARIADB, MONGODB, MYSQL
from support.stored import BUNDLE, sample

PROBLEM = loop_disk_problem("ext4") or loop_disk_problem("xfs")
needs_loop_devices = pytest.mark.skipif(bool(PROBLEM), reason=str(PROBLEM))
LOSSY = {"innodb_flush_log_at_trx_commit": 2, "innodb_flush_log_at_timeout": 2700}
ADD_COLUMN = """
    def test_add_column(lab):
        server = lab.server({"skip_log_bin": None})
        table = ["CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)"]
        change = lab.schema_change(server, table, "ALTER TABLE t ADD w INT")
        server.disk.sync()
        change()
        server.power_cut()
        server.recover()
"""


def loop_images(folder):
    files = Path("/sys/block").glob("loop*/loop/backing_file")
    # Another run's device may go while this reads, which cat passes over.
    listed = subprocess.run(["cat", os.devnull, *files], capture_output=True, text=True).stdout
    return [image for image in listed.splitlines() if str(folder) in image]


@needs_loop_devices
@pytest.mark.parametrize(("real_fs", "tap"), [("ext4", True), ("xfs", False)])
def test_the_kernel_loses_what_was_not_synced_and_a_kill_does_not(open_lab, real_fs, tap):
    lab = open_lab(MARIADB, ["lost_write"], real_fs=real_fs)
    server = lab.server(LOSSY | {"skip_log_bin": None}, tap=tap)
    load = lab.load(server, Ledger(clients=1))
    load.wait_for(acknowledged=100)
    server.kill()
    server.recover(tap=tap)
    assert lab.findings == []
    load.wait_for(acknowledged=100)
    server.power_cut()
    server.recover(tap=tap)
    assert [(f.kind, f.real_fs, f.fs_model) for f in lab.findings] == [("lost_write", real_fs, "")]
    assert not lab.run.judge.judge().faults[-1].simulated


@needs_loop_devices
@pytest.mark.parametrize(("spec", "real_fs"), [(MYSQL, "xfs"), (MONGODB, "ext4")])
def test_durable_settings_survive_plain_cuts_and_cuts_at_a_crash_point(open_lab, spec, real_fs):
    lab = open_lab(spec, real_fs=real_fs)
    server = lab.server()
    load = lab.load(server, Ledger(clients=1))
    for point in (None, Before("sync", "journal" if spec == MONGODB else "redo")):
        load.wait_for(acknowledged=50)
        server.power_cut(at=point)
        server.recover()
    assert lab.verify().acknowledged >= 100
    assert [(fault.landed, fault.real_fs) for fault in lab.run.judge.judge().faults] == [
        (True, real_fs)
    ] * 2
    assert lab.findings == []


@needs_loop_devices
@pytest.mark.parametrize("real_fs", ["ext4", "xfs"])
def test_a_small_volume_has_the_room_that_was_asked_for(open_lab, real_fs):
    server = open_lab(MARIADB, real_fs=real_fs).server(volume_mb=200)
    server.stop()
    used = sum(path.stat().st_blocks * 512 for path in server.datadir.rglob("*"))
    assert (used + shutil.disk_usage(server.datadir).free) >> 20 == pytest.approx(200, abs=4)


@needs_loop_devices
def test_a_models_finding_is_confirmed_by_a_replay_and_by_its_ticket(suite):
    suite.write(ADD_COLUMN)
    done = suite.pytest("--dbms", MARIADB)
    assert {finding["fs_model"] for finding in done.result["findings"]} == {"ext4"}
    suite.pullplug("bundle", done.folder, "--known", "--tracker=github")
    (bundle,), (ticket,) = suite.folder.glob("bundles/*.zip"), suite.folder.glob("bundles/*.md")
    claim = "The ext4 model of a power cut produced this, and no kernel has confirmed it"
    assert claim in ticket.read_text()
    assert claim in (done.folder / "index.html").read_text()

    replayed = suite.pullplug("replay", bundle, "--yes", "--real-fs", "ext4")
    assert "a kernel has confirmed it, on a real ext4" in replayed.output
    assert replayed.result["verdict"] == done.result["verdict"]
    assert "A kernel has confirmed this" in " ".join(replayed.result["notes"])

    recipe = ticket.read_text().partition("### Option file")[2].partition("The exact scenario")[0]
    options, *steps = [t.content for t in MarkdownIt().parse(recipe) if t.type == "fence"]
    programs = find_target(parse_spec(MARIADB)).engine.build.base / "bin"
    env = {"PATH": f"{programs}:{os.environ['PATH']}", "MYSQLD_BOOTSTRAP": programs / "mariadbd"}
    # An unpacked package is not where its installer looks for it.
    script = "\n".join(steps).replace("--auth-root", f"--basedir={programs.parent}/usr --auth-root")
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        Path(folder, "my.cnf").write_text(options)
        # The namespaces take the mount and the server with them, however the script ends.
        apart = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]
        ran = subprocess.run(
            [*apart, "bash", "-c", script],
            cwd=folder,
            env=suite.environment(env),
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert re.search(r"ERROR (1194|1877|1932)|corrupt", ran.stdout + ran.stderr), ran


@needs_loop_devices
@pytest.mark.full
def test_a_replay_says_when_the_kernel_disagrees(suite):
    suite.write("""
        def test_cut(lab):
            server = lab.server()
            server.sql().execute("CREATE DATABASE shop")
            gone = [Finding("changed_data", "The database is gone.")]
            server.add_check(lambda s: [] if (s.datadir / "shop").exists() else gone)
            server.power_cut()
    """)
    done = suite.pytest("--dbms", MARIADB, "--fs-model=posix")
    suite.pullplug("bundle", done.folder)
    (bundle,) = suite.folder.glob("bundles/*.zip")
    replayed = suite.pullplug("replay", bundle, "--yes", "--real-fs=ext4")
    assert replayed.status == 0
    assert "no kernel has confirmed it: the power cuts of a real ext4" in replayed.output


@needs_loop_devices
def test_a_sigkill_of_pytest_leaves_no_mount_and_no_loop_device(suite):
    suite.write("""
        def test_cut(lab):
            server = lab.server()
            load = lab.load(server, Ledger(clients=1))
            while True:
                load.wait_for(acknowledged=20)
                server.power_cut()
                server.recover()
                open("running", "w").close()
    """)
    work = suite.folder / "work"
    options = ("--dbms", MARIADB, "--real-fs=ext4", f"--work-dir={work}")
    with suite.interrupted(signal.SIGKILL, *options):
        Deadlines().until(lambda: loop_images(work), "a loop device")
        assert str(work) not in Path("/proc/self/mountinfo").read_text()
    Deadlines().until(lambda: not loop_images(work), "the loop device to go")
    Deadlines().until(lambda: not list(work.iterdir()), "the image to go")


@pytest.mark.no_server
def test_a_folder_that_is_not_our_mount_never_gets_the_ioctl(tmp_path, monkeypatch):
    sent = []
    monkeypatch.setattr("fcntl.ioctl", lambda *arguments: sent.append(arguments))
    (tmp_path / "image").touch()
    with pytest.raises(PullplugError, match="not on the loop device"):
        LoopMount(tmp_path / "image", tmp_path, "ext4").shut_down()
    assert sent == []


@pytest.mark.no_server
def test_a_tickets_power_cut_refuses_a_folder_that_is_not_its_mount(tmp_path):
    cut = Fault(FaultKind.POWER_CUT, True, "", fs_model="ext4")
    result = replace(sample("fail"), faults=[cut])
    steps = instructions(result, Finding("corruption", ""), [], shell_commands(result, ""), "", 1)
    function = steps[0].code[steps[0].code.index("power_cut()") :]
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk.img").touch()
    harmless = "".join(f"{name}() {{ echo {name}; }}\n" for name in ("kill", "xfs_io", "umount"))
    script = f"{harmless}{function}\npower_cut || echo refused"
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "refused\n"


@pytest.mark.no_server
def test_a_disk_that_could_fill_the_work_folder_is_refused(tmp_path):
    with pytest.raises(PullplugError, match="more than half of what is free"):
        disk_megabytes(tmp_path, shutil.disk_usage(tmp_path).free >> 20)


@pytest.mark.parametrize("command", ["replay", "sweep", "explore", "bisect"])
def test_each_command_checks_its_file_system(suite, command):
    words = {
        "replay": [BUNDLE],
        "sweep": ["commit", "--dbms", MARIADB],
        "explore": ["--dbms", MARIADB],
        "bisect": [BUNDLE, "--family=mariadb"],
    }
    done = suite.pullplug(command, *words[command], "--real-fs=ext3")
    assert done.status == 2
    assert "Did you mean 'ext4'?" in done.output


def test_without_root_the_run_stops_at_once(monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    with pytest.raises(PullplugError, match=r"Cannot use --real-fs xfs\. .*needs root"):
        preflight(find_target(parse_spec(MARIADB)), RunOptions(real_fs="xfs"))
