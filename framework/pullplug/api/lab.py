"""The `lab` fixture's object: where a scenario gets servers and loads, and gives its verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from pullplug.api.application import Application, Router
from pullplug.api.cluster import Cluster
from pullplug.api.load import Command, Job, Load
from pullplug.api.server import Server
from pullplug.builds.tools import find_tool
from pullplug.clusters.group import Topology
from pullplug.engines.data.source import parse_data
from pullplug.engines.sql.clock import LONG_TIMEOUTS
from pullplug.engines.sql.tools import needs_newest
from pullplug.errors import PullplugError, Unavailable
from pullplug.nodes.node import Node
from pullplug.operations.applications import add_application
from pullplug.operations.changes import SchemaChange
from pullplug.operations.cluster_control import ClusterControl
from pullplug.operations.member_control import MemberControl
from pullplug.operations.new_cluster import new_cluster
from pullplug.operations.new_server import new_server
from pullplug.operations.recovery_time import time_updates
from pullplug.operations.server_control import ServerControl
from pullplug.results.model import Cell, Dbms, Fault, Finding, Measurement, Ops, Recovery
from pullplug.run.capabilities import why_lacking
from pullplug.run.scenario_run import ScenarioRun
from pullplug.settings.application import parse_reach
from pullplug.settings.merge import Settings
from pullplug.settings.options import writable_folder
from pullplug.workloads.application import Database, Program
from pullplug.workloads.program import needs_address
from pullplug.workloads.route import Route
from pullplug.workloads.router import RouterProcess
from pullplug.workloads.schemas import Statement
from pullplug.workloads.sysbench import start_sysbench
from pullplug.workloads.workload import Workload
from pullplug.workloads.xa_commit import XaCommit

T = TypeVar("T")


class Lab:
    def __init__(self, run: ScenarioRun) -> None:
        self.run = run
        """What the lab delegates to. It is no part of the public API."""
        self.controls: dict[str, ServerControl] = {}
        """By node. Like `run`, this is for the package's own use."""
        self._clusters: dict[str, ClusterControl] = {}

    @property
    def dbms(self) -> Dbms:
        """The label, family and version of the server under test."""
        return self.run.target.dbms

    @property
    def random(self) -> Random:
        """Seeded by --fault-seed. That repeats the plan, though not the interleaving."""
        return self.run.random

    @property
    def findings(self) -> list[Finding]:
        """What the checks have found so far."""
        return self.run.judge.judge().findings

    def has(self, capability: str) -> bool:
        return why_lacking(self.run, capability) is None

    def require(self, capability: str) -> None:
        """Skip the scenario, with advice, unless this server and machine have a capability."""
        if lack := why_lacking(self.run, capability):
            raise Unavailable(capability, lack)

    def allow_writes(self, folder: str | Path) -> None:
        """Let the servers that are started from now on write to a folder, as --writable does."""
        self.run.nodes.writable += (writable_folder(folder, Path.cwd()),)

    def allow_connections(self, address: str) -> None:
        """Let the programs that are started from now on reach an address, as --reach does."""
        self.run.loads.reach.append(parse_reach(address, Path.cwd()))

    def server(
        self,
        settings: Settings | None = None,
        *,
        standalone: bool = False,
        write_concern: Mapping[str, Any] | None = None,
        redo_mb: int | None = None,
        memory_mb: int | None = None,
        volume_mb: int | None = None,
        clock_speed: int = 1,
        encrypted: bool = False,
        tap: bool = True,
        vendor_defaults: bool = False,
        data: str | Path | None = None,
        movable_clock: bool = False,
    ) -> Server:
        """Start a server on a copy of the --dbms-data, or else on an empty database.

        `settings` are keyed as for --dbms-set. MongoDB runs as a replica set of one, unless it is
        `standalone`. `redo_mb` sizes InnoDB's redo log on any version. `memory_mb` limits a
        container's memory. `volume_mb` puts the datadir on a volume of its own, which can be
        filled. `clock_speed` speeds up an SQL server's clock in its first boot. `encrypted`
        gives an SQL server a key file, and has it encrypt its logs and the workloads' tables.
        `vendor_defaults` leaves out the baseline, so that the server runs as it is shipped.
        `data` is a datadir, backup or dump to start from, in place of --dbms-data.
        `movable_clock` allows `wrong_clock`.
        """
        if encrypted:
            self.require("encryption")
        settings = {**(LONG_TIMEOUTS if clock_speed != 1 else {}), **(settings or {})}
        setup = self.run.setup_with(settings, write_concern if self.has("journal") else None)
        if vendor_defaults and not setup.baseline:
            raise Unavailable("settings", "This scenario is of the vendor's defaults alone.")
        baseline = setup.baseline and not vendor_defaults
        setup = replace(setup, redo_mb=redo_mb, encrypted=encrypted, baseline=baseline)
        needs = {"memory_mb": memory_mb, "volume_mb": volume_mb}
        source = None if data is None else parse_data(str(data), Path.cwd())
        control = new_server(
            self.run, setup, standalone, tap, clock_speed, source, movable_clock, **needs
        )
        self.controls[control.node.name] = control
        return Server(control)

    def time_recovery(self) -> list[Recovery]:
        """Start a server on the --dbms-data, and time five recoveries from updates spread over it.

        The report gets the times, and what they support saying.
        """
        self.require("own_data")
        adapted = self.run.options.adapted(self.run.target.engine)
        server = self.server(standalone=bool(adapted and adapted.standalone), tap=False)
        return time_updates(self.controls[server.name])

    def cluster(
        self,
        topology: Topology,
        settings: Settings | None = None,
        *,
        write_concern: Mapping[str, Any] | None = None,
        tap: bool = True,
        movable_clock: bool = False,
        node_settings: Mapping[str, Settings] | None = None,
    ) -> Cluster:
        """Start a cluster, on the --dbms-data if any, each node in a network of its own.

        `node_settings` come on top for single nodes, as in {"node2": {"sync_binlog": 0}}.
        """
        self.require(topology.capability)
        setup = self.run.setup_with(settings or {}, write_concern, clustered=True)
        tapped = tap and self.has("tap")
        control = new_cluster(self.run, topology, setup, tapped, node_settings or {}, movable_clock)
        members = {n.name: MemberControl(self.run, n, control) for n in control.group.nodes}
        self._clusters |= dict.fromkeys(members, control)
        self.controls |= members
        return Cluster(control, members)

    def load(self, target: Server | Cluster, workload: Workload) -> Load:
        """Make the workload's table and start its clients.

        On a cluster they spread over the nodes that take writes. On one of its nodes, they stay.
        """
        if isinstance(target, Cluster):
            return Load(self._clusters[target.nodes[0].name].load(workload))
        node = self.run.nodes[target.name]
        if node.name in self._clusters:
            return Load(self._clusters[node.name].load(workload, only=node))
        return Load(self.run.loads.start(workload, Route.to(node), node, node.make_durable))

    def command(self, server: Server, words: Sequence[str], ready: str = "") -> Command:
        """Run a program over and over as load that is not checked, whenever the server is up.

        In its words, {socket}, {host}, {port}, {user}, {password}, {database} and {url} stand for
        the server's. Each start waits until it has printed `ready`.
        """
        node = self.run.nodes[server.name]
        address = server.address if needs_address(node, words) else None
        program = self.run.loads.add_program(node, words, ready, address)
        if address is None:
            for since in node.writes:  # It connects to the server's own socket, unseen.
                since.is_unknown = True
        program.resume()
        return Command(program)

    def job(self, server: Server, words: Sequence[str]) -> Job:
        """Start a program that runs once. Its words are filled in as for `command`."""
        node = self.run.nodes[server.name]
        address = server.address if needs_address(node, words) else None
        job = self.run.loads.add_job(node, words, address)
        if address is None:
            for since in node.writes:  # It connects to the server's own socket, unseen.
                since.is_unknown = True
        job.start()
        return Job(job)

    def tool(self, name: str) -> str:
        """Fetch a DBA's program, such as pt-table-checksum, and return its path."""
        return str(find_tool(name, needs_newest(name, self.run.target.engine.identity)))

    def sysbench(self, server: Server, test: str = "oltp_read_write", *options: str) -> Command:
        """Prepare one of sysbench's tests in a database of its own, and run it as a command."""
        self.require("sql")
        self.require("sysbench")
        return Command(start_sysbench(self.run.loads, self.run.nodes[server.name], test, options))

    def application(
        self,
        target: Server | Cluster | Router,
        words: Sequence[str] = (),
        *,
        stored: str,
        confirmed: str = "",
        drive: Sequence[str] = (),
        ready: str = "",
        cwd: str | Path = ".",
    ) -> Application:
        """Start your program, keep it up through every fault, and check what it confirms.

        Group 1 of `confirmed`, on a line of its output, is a key, and the query `stored` lists the
        keys. With no `words`, the scenario's own code is the application, and calls `confirm`.
        `drive` sends it requests, once it listens on a port or has printed `ready`.
        """
        program = Program(words, confirmed, drive, ready, Path(cwd).absolute())
        running = add_application(self.run, *self.database_of(target), stored, program)
        running.start()
        return Application(running)

    def router(self, cluster: Cluster, words: Sequence[str], config: str = "") -> Router:
        """Start a router of your own, such as HAProxy, in front of the nodes' addresses.

        `config` is written to a file, which is {config} in the words. In both, {router_port} is
        where it must listen, on {host}.
        """
        proxy = self._clusters[cluster.nodes[0].name].proxy
        process = RouterProcess(
            proxy, words, config, self.run.runtime.scratch(), self.run.loads.reach
        )
        self.run.loads.add_router(process)
        process.wait_until_listening()
        return Router(cluster, process.address)

    def database_of(self, target: Server | Cluster | Router) -> tuple[Database, Node]:
        """With a node that can be read now. Like `run`, this is for the package's own use."""
        owner = target.cluster if isinstance(target, Router) else target
        control = self.controls[owner.primary.name if isinstance(owner, Cluster) else owner.name]
        return Database(control.proxy, target.address, control.writable_since), control.node

    def wait_until(self, condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
        """Return the first true value of `condition`. `what` completes "waited for ..."."""

        def met() -> T | None:
            for node in self.run.nodes:
                node.watch()
            return condition()

        return self.run.options.deadlines.until(met, what, seconds, interval=0.1)

    def schema_change(
        self, server: Server, prepare: Sequence[Statement], statement: Statement
    ) -> SchemaChange:
        """Prepare a database of its own for a DDL statement. Call the result to send it."""
        node = self.run.nodes[server.name]
        return SchemaChange(self.run, node, prepare, statement)

    def xa_commit(self, server: Server) -> XaCommit:
        """Prepare a table for one two-phase XA transaction. Call the result to run it."""
        self.require("sql")
        node = self.run.nodes[server.name]
        name = self.run.recorder.new_name("xa")
        commit = XaCommit(node, name)
        self.run.data.checked_elsewhere(name)
        self.run.auditor.add_hook(node, commit.read)
        return commit

    def record_fault(self, kind: str, landed: bool, evidence: str) -> None:
        """Record a fault of the scenario's own making, with proof from outside that code."""
        now = self.run.recorder.history.now()
        self.run.recorder.fault(Fault(kind, bool(landed), evidence, at=now))

    def measure(
        self,
        title: str,
        columns: Sequence[str],
        rows: Iterable[Sequence[Cell]],
        note: str = "",
        plot: bool = False,
    ) -> None:
        """Add a table to the report. `plot` draws the other columns against the first."""
        table = [list(row) for row in rows]
        if any(
            len(row) != len(columns) or not all(isinstance(c, Cell) for c in row) for row in table
        ):
            raise PullplugError(f"Each row of {title!r} needs {len(columns)} numbers or texts.")
        self.run.recorder.measure(Measurement(title, list(columns), table, note, plot))

    def note(self, text: str) -> None:
        """Add a sentence to the report."""
        self.run.recorder.note(text)

    def verify(self) -> Ops:
        """Stop the loads, recover any server that is down, and run every check a last time."""
        return self.run.verify()
