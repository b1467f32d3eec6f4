"""Starts a cluster, on the user's data or else on an empty database."""

from collections.abc import Mapping
from dataclasses import replace

from pullplug.clusters.group import Group, Topology
from pullplug.engines.setup import Setup
from pullplug.faults.wrong_clock import make_movable
from pullplug.operations.cluster_control import ClusterControl
from pullplug.run.scenario_run import ScenarioRun
from pullplug.settings.merge import Settings
from pullplug.text import check_choice


def new_cluster(
    run: ScenarioRun,
    topology: Topology,
    setup: Setup,
    tapped: bool,
    node_settings: Mapping[str, Settings] = {},
    movable_clock: bool = False,
    timed: bool = True,
) -> ClusterControl:
    """`node_settings` are keyed node1, node2 and so on. If it is `timed`, so is each outage."""
    topology = topology.as_the_user_has_it(run.options, run.target.engine, bool(run.control))
    engines = topology.engines(run.target.engine)
    names = [f"node{number + 1}" for number in range(len(engines))]
    for name in node_settings:
        check_choice("node of this cluster", name, names)
    seeded, nodes = topology.nodes_with_data(len(engines)), []
    for number, (name, engine) in enumerate(zip(names, engines, strict=True)):
        own = run.options_for(node_settings.get(name, {}))
        add = run.nodes.add_on_users_data if number in seeded else run.nodes.add
        nodes.append(
            add(replace(setup, options=(*setup.options, *own)), engine=engine, networked=True)
        )
        if movable_clock:
            make_movable(nodes[-1], run.runtime.scratch())
    group = Group(nodes, tapped, run.runtime.scratch())
    control = ClusterControl(run, topology, group, timed)
    run.hold_to_users_data(topology.readers(group), nodes[seeded[0]])
    return control
