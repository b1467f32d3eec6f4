"""Starts a server by itself, on the user's data or else on an empty database."""

from dataclasses import replace
from typing import Any

from pullplug.engines.data.source import DataSource
from pullplug.engines.setup import Setup
from pullplug.engines.sql.session import as_sql
from pullplug.errors import PullplugError
from pullplug.faults.wrong_clock import make_movable
from pullplug.nodes.node import Node
from pullplug.nodes.startup import refusal, start_and_wait
from pullplug.operations import clock
from pullplug.operations.keys import make_keys
from pullplug.operations.server_control import ServerControl
from pullplug.run.scenario_run import ScenarioRun

_BEAR_ON_STATEMENTS = ("log_bin", "binlog_format", "gtid_mode", "enforce_gtid_consistency")


def new_server(
    run: ScenarioRun,
    setup: Setup,
    standalone: bool,
    tap: bool,
    clock_speed: int = 1,
    data: DataSource | None = None,
    movable_clock: bool = False,
    **needs: Any,
) -> ServerControl:
    """`needs` are further fields of its SandboxRequest."""
    if "replica_set" in run.target.engine.capabilities and not standalone:
        setup = replace(setup, replica_set="pullplug")
    if clock_speed != 1 and movable_clock:
        raise PullplugError("A clock is either sped up or movable, and not both.")
    if clock_speed != 1:
        setup = clock.with_fast_clock(run.target.engine, setup, clock_speed)
    node = run.nodes.add_on_users_data(setup, data, **needs)
    if movable_clock:
        make_movable(node, run.runtime.scratch())
    control = ServerControl(run, node)
    if setup.encrypted:
        make_keys(node)
    booting = start_and_wait(node, control.tapped(tap), refusal)
    booting.reach(lambda admin: admin.make_writable(node.sandbox.layout), "it was ready")
    booting.until_writable()
    booting.reach(lambda admin: node.record_durability(admin.durability(node.name)), "it was ready")
    run.hold_to_users_data([node], node)
    with node.admin() as admin:
        booting.wait(admin.has_settled, "its timers ran")
    run.at_end(control.final_audit)
    if clock_speed != 1:
        clock.confirm_fast_clock(node, clock_speed)
    return control


def setup_of_a_twin(node: Node) -> Setup:
    """For a server by itself on which statements do what they do on this node."""
    kept = [option for option in node.setup.cluster if option[0] in _BEAR_ON_STATEMENTS]
    if node.setup.cluster and "sql" in node.engine.capabilities:
        with node.admin() as admin:  # A cluster of several writers spreads their counters.
            kept += as_sql(admin.session).query(r"SHOW VARIABLES LIKE 'auto\_increment\_%'")
    return replace(node.setup, options=(*node.setup.options, *kept), cluster=(), defaults=())
