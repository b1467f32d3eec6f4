"""One run of one scenario. It puts the parts together, and takes them down in order."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from pullplug.crashmodel.models import DEFAULT_MODEL, FsModel
from pullplug.engines.identify import Target
from pullplug.engines.setup import Option, Setup
from pullplug.history.file import HistoryReader
from pullplug.history.recorder import Recorder
from pullplug.nodes.node import Node
from pullplug.nodes.private_logs import remove_rows
from pullplug.results.model import Control, Ops, Result, Verdict
from pullplug.run.auditor import Auditor
from pullplug.run.kept_datadirs import KeptDatadirs
from pullplug.run.node_set import NodeSet
from pullplug.run.script import Script
from pullplug.run.user_data import UserData
from pullplug.settings.merge import Settings, scenario_setup
from pullplug.settings.options import RunOptions
from pullplug.verdicts.judge import Judge
from pullplug.workloads.load_set import LoadSet
from pullplug.workloads.tables import names_of


class ScenarioRun:
    def __init__(
        self,
        target: Target,
        options: RunOptions,
        folder: Path,
        control: Control | None = None,
        case: Result | None = None,
        name: str = "generated",
    ) -> None:
        """`case` is the result to be filled in, and `name` goes into signatures."""
        self.target, self.options, self.control = target, options, control
        self.random = Random(options.seed)
        self.script = Script()
        self._files_model: FsModel | None = None
        self._chosen_database = ""
        self._final_audits: list[Callable[[], object]] = []
        self._verified_length = 0
        header = options.header(target.engine, control)
        with contextlib.ExitStack() as undo:
            self.recorder = Recorder(folder, header)
            undo.callback(self.recorder.history.close)
            self.after_servers = undo.enter_context(contextlib.ExitStack())
            """For joining threads that are blocked in a server, and return once it has gone."""
            self.runtime = undo.enter_context(contextlib.closing(options.new_runtime(target)))
            self.nodes = NodeSet(target, options, self.runtime, self.recorder)
            self.after_servers.callback(remove_rows, self.recorder, target.engine.logs)
            self.loads = LoadSet(self.recorder, self.random, options.reach)
            self.after_servers.callback(self.loads.join, options.deadlines.seconds())
            undo.callback(self._abandon)
            self.undo = undo.pop_all()
        case = case or Result(id="", scenario="", dbms=target.dbms, verdict=Verdict.ERROR)
        events = HistoryReader(self.recorder.history.path).events
        self.judge = Judge(header, events, case, options.known)
        self.data = UserData(self.runtime.scratch(), name, self.workload_tables)
        self.auditor = Auditor(self.judge, self.loads, self.data)
        self.datadirs = KeptDatadirs(self.runtime.scratch(), options.keep_bytes)

    @property
    def fs_model(self) -> FsModel:
        """The model for a power cut that names none."""
        return self.options.fs_model or self._files_model or DEFAULT_MODEL

    def prefer_fs_model(self, model: FsModel | None) -> None:
        """Take the model that a plan or an SQL file names. The command line wins over it."""
        self._files_model = model

    @property
    def address_database(self) -> str:
        """The one that addresses lead to."""
        return self._chosen_database or self.nodes.users_database()

    def use_database(self, name: str) -> None:
        """Have the addresses that are made from now on lead to this database."""
        self._chosen_database = name

    def setup_with(
        self,
        settings: Settings,
        write_concern: Mapping[str, Any] | None = None,
        clustered: bool = False,
    ) -> Setup:
        """The user's settings with these on top. Only a control may override protected ones."""
        engine, is_control = self.target.engine, self.control is not None
        return scenario_setup(engine, self.options, settings, write_concern, is_control, clustered)

    def options_for(self, settings: Settings) -> tuple[Option, ...]:
        """Those of `settings` that apply to this server, as `setup_with` would allow them."""
        return self.setup_with(settings).options[len(self.setup_with({}).options) :]

    def hold_to_users_data(self, nodes: Sequence[Node], seeded: Node) -> None:
        """If `seeded` started from the user's data, require that of these nodes at every audit."""
        if seed := self.nodes.seeds.get(seeded.name):
            self.data.store.borrow_from(seed.row_store)
            self.data.store.hides_rows = self.recorder.hides_rows
            for node in nodes:
                self.data.hold(node, seed.rows)

    def at_end(self, final_audit: Callable[[], object]) -> None:
        """Register what brings a server or a cluster up, if it is down, and audits it."""
        self._final_audits.append(final_audit)

    def verify(self) -> Ops:
        """Stop the loads and audit everything, unless nothing has happened since the last time."""
        self.loads.stop()
        if self._verified_length != self.recorder.history.length() or self.data.has_record:
            for final_audit in self._final_audits:
                final_audit()
            self._verified_length = self.recorder.history.length()
        return self.judge.judge().ops

    def close(self) -> None:
        self.undo.close()

    def workload_tables(self) -> set[str]:
        return {name for table in self.judge.tables() for name in names_of(table)}

    def _abandon(self) -> None:
        for node in self.nodes:
            node.boot.expect_exit()
        self.loads.abandon()
