"""All the load of one scenario, which is paused for each crash and audit and then goes on."""

import contextlib
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from random import Random

from msgspec.structs import replace

from pullplug.engines.sql.contents import UNSAFE_ENGINES
from pullplug.history.events import Reading, Table
from pullplug.history.recorder import Recorder
from pullplug.nodes.node import Node
from pullplug.proxy.address import Address
from pullplug.proxy.forwarder import forward
from pullplug.proxy.listener import Listener
from pullplug.proxy.proxy import Proxy
from pullplug.workloads.application import ApplicationFailed, AppRun
from pullplug.workloads.client_pool import ClientPool
from pullplug.workloads.job import JobRun
from pullplug.workloads.program import RepeatedProgram, own_port
from pullplug.workloads.route import Route
from pullplug.workloads.router import RouterProcess
from pullplug.workloads.tables import TABLE_KINDS
from pullplug.workloads.workload import Workload


class LoadSet:
    def __init__(self, recorder: Recorder, random: Random, reach: Sequence[str]) -> None:
        self.reach = list(reach)
        """What the programs that are started from now on may connect to."""
        self._forwarders: dict[Node, Listener] = {}
        self._recorder, self._random = recorder, random
        self._pools: list[ClientPool] = []
        self._programs: list[RepeatedProgram] = []
        self._proxies: list[Proxy] = []
        self._applications: list[AppRun] = []
        self._routers: list[RouterProcess] = []

    def start(
        self, workload: Workload, route: Route, writer: Node, make_durable: Callable[[], None]
    ) -> ClientPool:
        """Make the workload's table on `writer`, make that durable, and start the clients."""
        name, nodes = self._table_name(workload), [node.name for node in route.nodes]
        table = Table(
            name, dict(workload.counters()), workload.mismatch, nodes, workload.table_kind
        )
        table = replace(table, is_canary=workload.is_canary)
        if workload.engine.upper() in UNSAFE_ENGINES:
            table = replace(table, unsafe_engine=workload.engine)
        table = TABLE_KINDS[table.kind].create(writer, workload, table)
        make_durable()
        self._recorder.history.record(table)
        self._pools.append(ClientPool(workload, table, route, str(self._random.random())))
        return self._pools[-1]

    def add_program(
        self, node: Node, words: Sequence[str], ready: str, address: Address | None = None
    ) -> RepeatedProgram:
        log = self._recorder.folder / f"{self._recorder.new_name('command')}.log"
        self._offer_own_port(node)
        self._programs.append(RepeatedProgram(node, words, log, self.reach, ready, address))
        return self._programs[-1]

    def add_job(self, node: Node, words: Sequence[str], address: Address | None) -> JobRun:
        log = self._recorder.folder / f"{self._recorder.new_name('job')}.log"
        self._offer_own_port(node)
        self._programs.append(job := JobRun(node, words, log, self.reach, address=address))
        return job

    def add_proxy(self, proxy: Proxy) -> Proxy:
        """What comes through it is held back for audits, as any load is."""
        self._proxies.append(proxy)
        return proxy

    def add_application(self, application: AppRun) -> None:
        """It is never paused. Its proxy holds its writes back in its place."""
        self._applications.append(application)

    def add_router(self, router: RouterProcess) -> None:
        self._routers.append(router)

    def commands(self) -> list[tuple[Sequence[str], Path]]:
        """The words of each outside program, and the folder that it ran in."""
        others = [each.words for each in self._programs] + [each.words for each in self._routers]
        programs = [each.program for each in self._applications]
        own = [(words, p.folder) for p in programs for words in (p.words, p.drive) if words]
        return [*own, *((words, Path.cwd()) for words in others)]

    def refused_connections(self) -> list[str]:
        refused = [each.refused() for each in self._applications]
        refused += [each.refused() for each in self._programs]
        refused += [each.refused() for each in self._routers]
        return list(dict.fromkeys(chain(*refused)))

    def on(self, *nodes: Node) -> list[ClientPool]:
        return [pool for pool in self._pools if any(node in pool.nodes for node in nodes)]

    def acknowledged(self, node: Node) -> int:
        return sum(pool.acknowledged for pool in self.on(node))

    def has_application(self, node: Node) -> bool:
        return any(app.is_at_work_on(node) for app in self._applications)

    def has_program_at_work(self, node: Node) -> bool:
        if any(app.is_at_work_on(node) and app.program.words for app in self._applications):
            return True
        return any(program.node is node and program.at_work for program in self._programs)

    def check_programs(self) -> None:
        for program in self._programs:
            program.check()
        for application in self._applications:
            application.check()
        for router in self._routers:
            router.check()

    def pause(self, nodes: Sequence[Node]) -> None:
        """Pause the load on these nodes until their next audit, and wait until it is idle."""
        for program in (program for program in self._programs if program.node in nodes):
            program.pause()
        for proxy in self._proxies:
            if any(node in proxy.nodes for node in nodes):
                proxy.pause()
        for pool in self.on(*nodes):
            pool.pause()
        for pool in self.on(*nodes):
            pool.wait_until_idle()

    def settle(
        self, nodes: Sequence[Node], has_left: Callable[[Node], object] = lambda node: False
    ) -> None:
        """Pause, and wait until no server still works on a write whose client has given up.

        A node that `has_left` its cluster for good may never finish, but its writes reach no peer.
        """
        self.pause(nodes)
        for pool in self.on(*nodes):
            for node, boot, tag in pool.take_abandoned():
                if boot == len(node.boots) and node.running:
                    _wait_until_gone(node, tag, has_left)

    def resume(self, readings: Sequence[Reading]) -> None:
        """Go on from the rows in the first of an audit's readings."""
        for proxy in self._proxies:
            if any(node.name == readings[0].node for node in proxy.nodes):
                proxy.resume()
        for program in self._programs:
            if any(program.node.name == reading.node for reading in readings):
                program.resume()
        found = {contents.table: contents for contents in readings[0].tables}
        for pool in (pool for pool in self._pools if pool.table in found):
            pool.resume(found[pool.table])

    def stop(self) -> None:
        for router in self._routers:
            router.check()
        for application in self._applications:
            # What it has stored is still read, and its failure is in the history.
            with contextlib.suppress(ApplicationFailed):
                application.stop()
        for program in self._programs:
            program.stop()
        for pool in self._pools:
            pool.stop()
        for proxy in self._proxies:
            proxy.require_all_struck()

    def abandon(self) -> None:
        """Tell everything to end, and wait for nothing."""
        for pool in self._pools:
            pool.abandon()
        for program in self._programs:
            program.close()
        for application in self._applications:
            application.close()
        for router in self._routers:
            router.close()
        for proxy in self._proxies:
            proxy.close()
        for forwarder in self._forwarders.values():
            forwarder.close()

    def join(self, seconds: float) -> None:
        for pool in self._pools:
            pool.join(seconds)

    def _offer_own_port(self, node: Node) -> None:
        if node.sandbox.has_own_network and own_port(node) and node not in self._forwarders:
            self._forwarders[node] = forward(own_port(node), node.endpoint)

    def _table_name(self, workload: Workload) -> str:
        return self._recorder.new_name(type(workload).__name__.lower())


def _wait_until_gone(node: Node, tag: str, has_left: Callable[[Node], object]) -> None:
    with node.admin() as admin:
        node.deadlines.until(
            lambda: has_left(node) or not admin.is_connected(tag),
            f"{node.name} to finish an abandoned write",
        )
