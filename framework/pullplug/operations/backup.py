"""Takes a backup of a running server, or kills one part-way."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pullplug.engines.capabilities import CAPABILITIES
from pullplug.engines.dumpers import dumper_for
from pullplug.engines.sql.session import as_sql
from pullplug.engines.sql.tools import CLONE, SqlTools, clone_to, load_clone_plugin
from pullplug.errors import Inconclusive, PullplugError, Unavailable
from pullplug.faults.background import Background
from pullplug.faults.crash import ArmedKill
from pullplug.faults.points import CrashPoint
from pullplug.nodes.boot import KILLED
from pullplug.nodes.node import Node
from pullplug.operations.tool_runner import ToolRunner
from pullplug.oracle.snapshot import Snapshot
from pullplug.results.model import Fault, FaultKind
from pullplug.run.scenario_run import ScenarioRun
from pullplug.runtimes import sparse
from pullplug.runtimes.tap.rules import Rule

_CLONE_SECONDS = 3600


@dataclass(frozen=True, eq=False)
class Backup:
    tool: str
    """The program that made it, or "clone", or "dump"."""
    seconds: float
    megabytes: float
    acknowledged: int
    """How many writes the server's loads had acknowledged while it ran."""
    killed: bool


class BackupRun:
    def __init__(self, run: ScenarioRun, node: Node, dump: bool | str) -> None:
        self.runner = ToolRunner(run, node, "backup")
        self.dumper = dumper_for(node.engine, node.sandbox, dump) if dump else None
        if not dump and "hot_backup" not in node.engine.capabilities:
            advice = CAPABILITIES["hot_backup"]
            raise Unavailable("hot_backup", f"{node.engine.identity} lacks hot_backup. {advice}")
        if not dump and node.setup.elsewhere:
            raise Unavailable(
                "hot_backup",
                f"Your data has tables in {node.setup.elsewhere[0]}, which a hot backup would read "
                "and its restore would write over.",
            )
        self._run, self._node = run, node
        self.began = 0.0
        self.held: Snapshot | None = None
        """What the backup must hold of the user's own data."""
        self._tools = SqlTools(node.engine.build, node.engine.identity)
        self._tool = self.dumper.name if self.dumper else str(self._tools.hot_backup())

    def take(
        self,
        options: Sequence[str],
        during: Callable[[], object] | None,
        kill_at: CrashPoint | None,
    ) -> Backup:
        """Take the backup. Killing a clone kills its server, which is then left down."""
        node, loads = self._node, self._run.loads
        if self._tool == CLONE:
            if options:
                raise PullplugError("The clone plugin takes no options.")
            with node.admin() as admin:
                load_clone_plugin(as_sql(admin.session))
        # An action or a program can make a change and undo it, and the backup may hold either.
        quiet = not (during or loads.has_program_at_work(node))
        self.held = self._run.data.read_before_fault(node) if quiet else None
        during = during or (lambda: None)
        self.began, before = node.history.now(), loads.acknowledged(node)
        if self._tool == CLONE:
            self._clone(during, kill_at)
        else:
            self._run_program(options, during, kill_at)
        seconds, acknowledged = node.history.now() - self.began, loads.acknowledged(node) - before
        if self.held and node.running:
            for found in list(self.held.differences(self._run.data.read(node))):
                self.held.leave_out(found.subject, "it changed while the backup was taken")
        else:
            self.held = None
        return Backup(
            self._tool,
            round(seconds, 2),
            round(sparse.allocated_bytes(self.runner.sandbox.local_root()) / 2**20, 1),
            acknowledged,
            bool(kill_at),
        )

    def _run_program(
        self, options: Sequence[str], during: Callable[[], object], kill_at: CrashPoint | None
    ) -> None:
        node, sandbox = self._node, self.runner.sandbox
        if self.dumper:
            with node.admin() as admin:
                argv = self.dumper.dump(admin, sandbox.layout.data, options)
        else:
            argv = [*self._tools.back_up(node.sandbox.layout, sandbox.layout.data), *options]
        rule = sandbox.tap().add(self._rule(kill_at, "data")) if kill_at else None
        ran = self.runner.run(self._tool, argv, bool(kill_at), during)
        node.watch()
        hits = sandbox.tap().remove(rule).evidence if rule else []
        if ran.status and not hits:
            raise Inconclusive(f"There is no backup to judge. {ran.error}")
        if kill_at:
            said = f"{self._tool} died of SIGKILL with {hits[0]}." if hits else ""
            evidence = said or f"{self._tool} ended before it reached {kill_at}."
            landed = bool(hits) and ran.status in KILLED
            fault = Fault(FaultKind.BACKUP_KILL, landed, evidence, node.name, node.history.now())
            node.recorder.fault(fault)

    def _clone(self, during: Callable[[], object], kill_at: CrashPoint | None) -> None:
        node, name = self._node, self.runner.name

        def clone() -> None:
            with node.admin(_CLONE_SECONDS) as admin:
                clone_to(as_sql(admin.session), node.sandbox.layout.root / name)

        def clone_beside_the_action() -> None:
            cloning = Background(clone)

            def ended() -> bool:
                during()
                return not cloning.running

            node.deadlines.until(ended, "the clone to end", _CLONE_SECONDS)
            if error := cloning.server_error():
                if not kill_at:
                    node.suspect_crash(error)
                raise Inconclusive(f"There is no backup to judge. The clone failed: {error}")

        if kill_at:
            armed = ArmedKill.set(node, self._rule(kill_at, name), f"the clone's {kill_at}")
            node.recorder.fault(armed.wait_during(clone_beside_the_action))
        else:
            clone_beside_the_action()
        if (made := node.sandbox.local_root() / name).exists():
            self.runner.sandbox.load_data(made)
            shutil.rmtree(made)

    def _rule(self, point: CrashPoint, folder: str) -> Rule:
        pattern = f"^(?={folder}/).*(?:{point.pattern(self._node)})"
        return Rule("kill", [point.call], pattern, skip=point.nth - 1, times=1)
