"""Runs an application on a new server or cluster, through one fault."""

import contextlib
from pathlib import Path

from pullplug.api.cluster import Cluster
from pullplug.api.lab import Lab
from pullplug.cases.app.trigger import CONFIRMED_FIRST, Moment, Trigger
from pullplug.clusters.galera import Galera
from pullplug.clusters.group import Topology
from pullplug.clusters.named import NAMED_TOPOLOGIES
from pullplug.clusters.replication import Replication
from pullplug.engines.contents import DATABASE
from pullplug.errors import Inconclusive, PullplugError, Skipped
from pullplug.history.events import AtStake
from pullplug.nodes.node import Node
from pullplug.operations.applications import add_application
from pullplug.proxy.interception import Interception
from pullplug.results.model import FaultKind
from pullplug.run.scenario_run import ScenarioRun
from pullplug.settings.application import CLUSTER_FAULTS, AppSettings, parse_reach, words_of
from pullplug.text import listed
from pullplug.workloads.application import ApplicationFailed, Program

# A failover must lose no write of the server's own accord.
_TOPOLOGIES = NAMED_TOPOLOGIES | {"replication": Replication(semi_sync=True)}
# What the proxy does to the request that it has held. For a fault of the server, that is only
# what the client would see of it anyway.
_IN_THE_PROXY = {
    "lost-reply": FaultKind.LOST_REPLY,
    "cut": FaultKind.CUT,
    "deadlock": FaultKind.ERROR_REPLY,
    "silence": FaultKind.SILENCE,
    "kill": FaultKind.LOST_REPLY,
    "power-cut": FaultKind.CUT,
    "restart": FaultKind.CUT,
    "failover": FaultKind.LOST_REPLY,
    "switchover": FaultKind.DELAY,
}
_ENOUGH_CONFIRMED = 4 * CONFIRMED_FIRST
_LAST_CHANCE_SECONDS = 3
_SETTLE_SECONDS = 0.3
_WORKERS_SETTLE_SECONDS = 2.5
"""For an application that writes on several connections, if no key shows when a retry is done."""
_RETRY_SECONDS = 5


class FaultRun:
    def __init__(self, lab: Lab, settings: AppSettings, folder: Path, fault: str) -> None:
        self._lab, self._fault, self._settings = lab, fault, settings
        self._history = lab.run.recorder.history
        self._topology = _topology(lab, settings.topology)
        if fault == "switchover" and isinstance(self._topology, Galera):
            raise Skipped("Every Galera node takes writes, so there is no primary to demote.")
        if fault == "power-cut":
            lab.require("tap")
        self._target = lab.cluster(self._topology) if fault in CLUSTER_FAULTS else lab.server()
        program = Program(
            words_of(settings.command),
            settings.confirmed,
            words_of(settings.drive),
            settings.ready,
            folder,
            settings.start_timeout,
            [parse_reach(each, folder) for each in settings.reach],
        )
        first = lab.run.nodes[
            self._target.primary.name if isinstance(self._target, Cluster) else self._target.name
        ]
        lab.run.use_database(settings.database or _database_in_use(lab.run, first, settings.stored))
        database, self._writer = lab.database_of(self._target)
        self._proxy = database.proxy
        self._app = add_application(lab.run, database, self._writer, settings.stored, program)

    def run(self) -> None:
        app = self._app
        held = self._hold_a_request()
        confirmed, stored = app.confirmed_keys(), app.stored_now() or app.keys.before
        if len(stored - app.keys.before) >= CONFIRMED_FIRST:
            app.keys.require_match(stored, confirmed)
        app.keys.note_matches(stored, confirmed)
        in_flight = [key for key in stored - app.keys.before if key not in app.confirmed_keys()]
        in_flight = in_flight if held.kind in (FaultKind.LOST_REPLY, FaultKind.SILENCE) else []
        has_workers = len(self._proxy.traffic.writers) > 1
        seconds = _WORKERS_SETTLE_SECONDS if has_workers and not in_flight else _SETTLE_SECONDS
        with contextlib.suppress(ApplicationFailed):
            self._strike(held)
            app.time_recovery()
            self._let_it_settle(held, in_flight)
            app.rest(seconds, lambda: app.has_finished)
            app.stop()
        # A write that never reached the server is taken to be the next one that was confirmed.
        fault = self._lab.run.recorder.latest_fault
        later = [key for key, t in app.confirmed_keys().items() if fault and t > fault.at]
        self._history.record(
            AtStake(app.name, in_flight or [k for k in later if k not in stored][:1])
        )

    def _hold_a_request(self) -> Interception:
        """Start the application, and wait until the proxy has caught the right request."""
        app, fault, kind = self._app, self._fault, _IN_THE_PROXY[self._fault]
        moment = Moment.LAST_WRITE if fault == "deadlock" else Moment.COMMIT
        trigger = Trigger(moment, lambda: app.confirmations, app.keys.tables, self._settings.at)
        held = self._proxy.arm(
            Interception(kind, trigger, error="deadlock", held=True, recorded=False)
        )
        app.start()
        while not held.caught.is_set() and not app.has_finished:
            if app.confirmations >= _ENOUGH_CONFIRMED:
                app.rest(_LAST_CHANCE_SECONDS, lambda: held.caught.is_set() or app.has_finished)
                break
            app.wait_for_next(lambda: held.caught.is_set() or app.has_finished)
        if not held.caught.is_set():
            app.check()
            raise self._never_struck()
        return held

    def _never_struck(self) -> Inconclusive:
        """Raises ServerFailed if the keys that it confirmed all the same are not stored."""
        if self._app.has_finished:
            what = (
                "ended before the fault could strike. It must go on writing until it is stopped, "
                "and print each key as it confirms it"
            )
        else:
            matching = f" that matches {self._settings.at!r}" * bool(self._settings.at)
            what = f"sent no further commit of a write{matching}, at which the fault could strike"
        error = self._app.unproven(what)
        self._lab.verify()
        return error

    def _strike(self, held: Interception) -> None:
        target = self._target
        held.recorded = self._fault in ("lost-reply", "cut", "deadlock", "silence")
        if isinstance(target, Cluster):
            return self._fail_over(target, held)
        if self._fault == "kill":
            target.kill()
        elif self._fault == "power-cut":
            target.power_cut()
        elif self._fault == "restart":
            target.stop()
        self._release(held)
        if not target.running:
            target.restart() if self._fault == "restart" else target.recover()

    def _fail_over(self, cluster: Cluster, held: Interception) -> None:
        if self._fault == "switchover":
            # It keeps its connections, and meets the read-only primary at its next write.
            self._release(held)
            cluster.switch_over(keep_connections=True)
            return
        next(node for node in cluster.nodes if node.name == held.caught_on).kill()
        self._release(held)
        if isinstance(self._topology, Replication):
            cluster.promote()

    def _release(self, held: Interception) -> None:
        held.release.set()
        self._writer.deadlines.until(lambda: held.fault, "the proxy to let its request go")

    def _let_it_settle(self, held: Interception, in_flight: list[str]) -> None:
        """Let the thread that was hit finish. Others may have been at work all along."""
        app = self._app
        if held.kind == FaultKind.SILENCE and held.fault:
            left = held.fault.at + app.limit - self._history.now()
            app.rest(max(left, 0) / self._writer.deadlines.scale, lambda: held.ended_at)
            if not held.ended_at:
                self._lab.note(
                    f"After {app.limit:g} s the application still had the silent connection open, "
                    "while it worked on others, so pullplug closed it. Give that connection a "
                    "read timeout."
                )
            held.end.set()
        app.rest(
            _RETRY_SECONDS,
            lambda: app.has_finished or app.confirmed_keys().keys() >= set(in_flight),
        )


def _database_in_use(run: ScenarioRun, node: Node, query: str) -> str:
    """The one database of the user's data that has the query's tables, or any; else nothing."""
    with node.admin() as admin:
        tables = run.data.objects(admin.contents(), tables_only=True)
    named = node.engine.client_protocol().tables_in(query)
    holders = {t.database for t in tables if t.name in named} or {t.database for t in tables}
    if len(holders) > 1 and DATABASE not in holders:
        raise PullplugError(
            f"Your data has the databases {listed(sorted(holders))}. Name the application's with "
            "--database."
        )
    return holders.pop() if len(holders) == 1 else DATABASE if holders else ""


def _topology(lab: Lab, name: str) -> Topology:
    """The one that is named, or else the first that the server can form."""
    if name:
        return _TOPOLOGIES[name]
    return next(each for each in _TOPOLOGIES.values() if lab.has(each.capability))
