"""Loses a server's datadir, and brings the server back from a backup."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pullplug.engines.contents import ObjectKind
from pullplug.engines.data.sql_dump import add_definer, lost_by_dumping
from pullplug.engines.setup import Setup
from pullplug.engines.sql.encryption import KEY_FILE
from pullplug.engines.sql.session import as_sql
from pullplug.engines.sql.tools import CLONE, SqlTools, binlog_position
from pullplug.errors import Inconclusive, PullplugError, Unavailable
from pullplug.faults.crash import ArmedKill
from pullplug.faults.points import CrashPoint
from pullplug.history.events import Restored
from pullplug.nodes import startup
from pullplug.nodes.template import template
from pullplug.operations.backup import Backup, BackupRun
from pullplug.operations.server_control import Action, ServerControl
from pullplug.operations.tool_runner import ToolRunner
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.causes import Symptom
from pullplug.results.model import Fault, FaultKind
from pullplug.settings.merge import Settings


@dataclass(frozen=True)
class Attempt:
    """How a restore or an upgrade ended."""

    seconds: float
    """Until the server was ready, or until the refusal."""
    refusal: str = ""
    """What the server or its tool said, if it refused. What ran before is then running again."""

    @property
    def outcome(self) -> str:
        return f"refused: {self.refusal}" if self.refusal else "done"


@dataclass(frozen=True)
class Loading:
    """How a dump is loaded."""

    options: Sequence[str] = ()
    kill_at: CrashPoint | None = None


class _Refused(Exception):
    pass


class _Interrupted(_Refused):
    """The loader has reported that its server was killed."""


class Restorer:
    """Takes one server's backups, and restores them."""

    def __init__(self, control: ServerControl) -> None:
        self._control, self._run, self._node = control, control.run, control.node
        self._taken: dict[Backup, BackupRun] = {}
        self._done: list[tuple[float, Backup]] = []

    def back_up(
        self,
        dump: bool | str,
        options: Sequence[str],
        during: Action | None,
        kill_at: CrashPoint | None,
    ) -> Backup:
        self._control.require_alone("A backup")
        self._node.require_running()
        if kill_at:
            self._control.require_tap("Killing a backup")
        taking = BackupRun(self._run, self._node, dump)
        backup = taking.take(options, during, kill_at)
        self._taken[backup] = taking
        if kill_at and not self._node.running:
            self._control.recover()
        return backup

    def restore(
        self,
        backup: Backup,
        settings: Settings,
        roll_forward: bool,
        check: bool,
        tap: bool,
        loading: Loading,
    ) -> Attempt:
        self._check(backup, roll_forward)
        if (loading.options or loading.kill_at) and not self._taken[backup].dumper:
            raise PullplugError("`options` and `kill_at` are for the loading of a dump.")
        if loading.kill_at:
            if not tap:
                raise PullplugError("Killing a restore needs the I/O tap, so leave out tap=False.")
            self._control.require_tap("Killing a restore")
            loading.kill_at.pattern(self._node)  # It may refuse, while the datadir is still there.
        expected = self._expected_data(backup, roll_forward)
        attempt = self._restore(backup, roll_forward, settings, self._control.tapped(tap), loading)
        # Without a check now, the scenario may change its data before the next one.
        if expected and check and not attempt.refusal:
            self._run.data.expect(self._node, expected)
        if check or not self._node.running:
            self._control.audit_or_recover()
        return attempt

    def _restore(
        self, backup: Backup, roll_forward: bool, settings: Settings, tapped: bool, loading: Loading
    ) -> Attempt:
        """Replace the datadir. If a kill leads to a refusal, the old one is back and is down."""
        run, node, setup = self._run, self._node, self._node.setup
        options = run.options_for(settings)
        node.watch()
        if node.running:
            node.kill()
        run.loads.pause([node])
        runner = ToolRunner(run, node, "restore")
        lost = runner.sandbox.local_root() / "lost"
        node.sandbox.save_data(lost)
        node.reconfigure(options=(*setup.options, *options))
        at = node.history.now()
        try:
            self._rebuild(backup, runner, lost, tapped)
            self._load(backup, runner, loading)
            if roll_forward:
                self._roll_forward(runner, lost)
            startup.Startup(node, startup.NotUp).until_writable()
        except (_Refused, startup.NotUp) as failure:
            excused = backup.killed or isinstance(failure, _Interrupted)
            return self._refused(backup, excused, failure, lost, at, setup)
        seconds = round(node.history.now() - at, 2)
        shutil.rmtree(lost)
        self._done.append((at, backup))
        if held := run.data.held.reading(node):
            self._leave_out_what_it_lacks(backup, held)
        node.history.record(Restored(node.name, at if roll_forward else self._taken[backup].began))
        source = f"{backup.tool}'s {backup.megabytes} MB{' and the binlogs' * roll_forward}"
        evidence = f"The datadir was deleted, and boot {len(node.boots)} runs on {source}."
        node.recorder.fault(Fault(FaultKind.RESTORE, True, evidence, node.name, at))
        return Attempt(seconds)

    def _expected_data(self, backup: Backup, roll_forward: bool) -> Snapshot | None:
        """What the user's own data must be after the restore, if that is known."""
        node, expected = self._node, self._taken[backup].held
        if roll_forward:
            self._run.loads.pause([node])
            expected = self._run.data.read_before_fault(node) if node.running else None
        if expected:
            self._leave_out_what_it_lacks(backup, expected)
        return expected

    def _check(self, backup: Backup, roll_forward: bool) -> None:
        node = self._node
        if backup not in self._taken:
            raise PullplugError(f"That backup is not of {node.name}. Restore it on its own server.")
        for at, other in self._done:
            if at > self._taken[backup].began and (
                roll_forward or self._taken[other].began < self._taken[backup].began
            ):
                raise PullplugError(
                    "An earlier restore has cut this backup or its binlogs off from the server's "
                    "history. Take a new one."
                )
        if roll_forward and self._taken[backup].dumper:
            raise PullplugError("Only a hot backup can be rolled forward.")
        if roll_forward and node.setup.encrypted:
            raise Unavailable("settings", "mysqlbinlog cannot read an encrypted binlog.")
        if roll_forward and (setting := node.engine.disabling_setting(node.setup, "binlog", None)):
            raise Unavailable("binlog", f"With {setting}, there is no binlog to roll forward with.")

    def _rebuild(self, backup: Backup, runner: ToolRunner, lost: Path, tapped: bool) -> None:
        node, source = self._node, self._taken[backup].runner.sandbox.local_root() / "data"
        tools = SqlTools(node.engine.build, node.engine.identity)
        if self._taken[backup].dumper:
            source = template(self._run.nodes.current, node.setup, self._run.options)
        elif backup.tool != CLONE:
            # On a copy, so that the backup can be restored again.
            runner.sandbox.load_data(source)
            source = runner.sandbox.local_root() / "data"
            _must(runner, "prepare", tools.prepare(source))
        node.disk.replace_data(source)
        for keys in lost.glob(f"{KEY_FILE}*"):  # No backup holds them.
            shutil.copy(keys, node.disk.datadir)
        self._run.datadirs.take(node)
        startup.start_and_wait(node, tapped, startup.NotUp)

    def _load(self, backup: Backup, runner: ToolRunner, loading: Loading) -> None:
        node, taken = self._node, self._taken[backup]
        if not taken.dumper:
            return None
        booting = startup.Startup(node, startup.NotUp)
        booting.reach(lambda admin: admin.make_writable(node.sandbox.layout), "it was ready")
        booting.until_writable()
        if "sql" in node.engine.capabilities:
            self._add_definers()
        argv = taken.dumper.load(taken.runner.sandbox.layout.data, loading.options)
        if not loading.kill_at:
            return _must(runner, "load", argv)
        armed = ArmedKill.at(node, loading.kill_at)
        with node.boot.awaiting_kill():
            said = runner.run("load", argv).error
            node.recorder.fault(armed.wait(lambda: "the load ended first"))
        if said:
            raise _Interrupted(said)
        # The loader has claimed success, so the checks hold the server to the whole dump.
        startup.start_and_wait(node, True, startup.NotUp)

    def _add_definers(self) -> None:
        """Of the data that the server began with. A DBA restores accounts apart from a dump."""
        if held := self._run.data.held.reading(self._node):
            mariadb = self._node.engine.identity.family == "mariadb"
            with self._node.admin() as admin:
                for item in held.objects.values():
                    add_definer(as_sql(admin.session), item.definition.encode(), mariadb)

    def _leave_out_what_it_lacks(self, backup: Backup, reading: Snapshot) -> None:
        dumped = self._taken[backup].dumper is not None
        kept = () if dumped else (ObjectKind.ACCOUNT, ObjectKind.ROLE)
        reading.leave_out_server_objects(kept, f"a backup by {backup.tool} need not hold it")
        if dumped and self._node.setup.users_mb and "sql" in self._node.engine.capabilities:
            reading.reprinted = "a server prints them in another way once they have been dumped"
            for label, item in reading.objects.items():
                if reason := lost_by_dumping(item.definition):
                    reading.leave_out_rows(label, reason)

    def _roll_forward(self, runner: ToolRunner, lost: Path) -> None:
        """Replay the lost datadir's binlogs, which are taken to have been on another disk."""
        node = self._node
        tools = SqlTools(node.engine.build, node.engine.identity)
        if not (found := binlog_position(node.disk.datadir)):
            raise Inconclusive("The backup does not say where the binlog goes on from it.")
        first, position = found
        stem, _, number = first.rpartition(".")
        files = sorted(
            (int(path.suffix[1:]), str(path))
            for path in lost.iterdir()
            if path.stem == stem
            and path.suffix[1:].isdecimal()
            and int(path.suffix[1:]) >= int(number)
        )
        if not files or files[0][0] != int(number):
            raise _Refused(f"The binlog {first}, where the backup ends, is gone.")
        script = runner.sandbox.layout.tmp / "binlogs.sql"
        decode = tools.decode_binlogs([path for _, path in files], position, script)
        # A crash can leave half an event at the end. What that costs is for the checks to say.
        if said := runner.run("decode", decode).error:
            node.recorder.note(said)
        _must(runner, "replay", tools.run_file(node.sandbox.layout, script))

    def _refused(
        self, backup: Backup, excused: bool, failure: Exception, lost: Path, at: float, setup: Setup
    ) -> Attempt:
        node, said = self._node, str(failure)
        fault = Fault(
            FaultKind.RESTORE, True, f"The datadir was deleted, for {backup.tool}'s.", node.name, at
        )
        if isinstance(failure, startup.NotUp):
            if not excused:
                node.recorder.fault(fault)
                raise startup.not_recovered(node, said)
            said = " ".join(
                [f"The server {said}.", *node.engine.logs.error_lines(node.boot.lines())[:1]]
            )
        else:
            node.watch()
        node.give_up()
        if not excused:
            node.recorder.fault(fault)
            how = f"could not be restored from a backup that had succeeded. {said.rstrip('.')}"
            raise startup.not_recovered(node, how, Symptom.RESTORE)
        seconds = round(node.history.now() - at, 2)
        node.reconfigure(options=setup.options)
        node.disk.replace_data(lost)
        return Attempt(seconds, said)


def _must(runner: ToolRunner, step: str, argv: list[str]) -> None:
    if said := runner.run(step, argv).error:
        raise _Refused(said)
