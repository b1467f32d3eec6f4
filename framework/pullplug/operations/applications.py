"""Starts the user's application on a server or a cluster, and has every audit read its keys."""

from dataclasses import replace
from functools import partial

from pullplug.nodes.node import Node
from pullplug.run.scenario_run import ScenarioRun
from pullplug.workloads.application import AppRun, Database, Program


def add_application(
    run: ScenarioRun, database: Database, writer: Node, query: str, program: Program
) -> AppRun:
    """Its program has not been started when this returns."""
    program = replace(program, reach=[*program.reach, *run.loads.reach])
    application = AppRun(database, writer, query, program, run.options.limits.max_recovery)
    run.loads.add_application(application)
    for node in database.proxy.nodes:
        run.auditor.add_hook(node, partial(application.read, node))
    return application
