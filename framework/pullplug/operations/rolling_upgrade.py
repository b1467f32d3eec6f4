"""Upgrades a cluster one node at a time, while its clients go on."""

from collections.abc import Mapping

from pullplug.clusters.replication import Replication
from pullplug.clusters.sharded import Sharded
from pullplug.engines import upgrade as vendors
from pullplug.engines.identify import Target
from pullplug.errors import PullplugError
from pullplug.nodes.startup import not_recovered
from pullplug.operations.cluster_control import ClusterControl
from pullplug.operations.member_control import MemberControl
from pullplug.operations.tool_runner import ToolRunner
from pullplug.results.model import Fault, FaultKind


def upgrade_one_by_one(cluster: ClusterControl, members: Mapping[str, MemberControl]) -> None:
    if isinstance(cluster.topology, Sharded):
        raise PullplugError("Each shard is a replica set of one, which cannot be upgraded in turn.")
    first = cluster.primary()
    run, is_sql = members[first.name].run, "sql" in first.engine.capabilities
    newer = run.nodes.successor()
    for node in [*(node for node in cluster.group.nodes if node is not first), first]:
        if node is first and isinstance(cluster.topology, Replication):
            cluster.switch_over(keep_connections=False)  # Its replicas elect nobody.
        _upgrade(members[node.name], newer, finishes_alone=is_sql)
    if not is_sql:
        _finish(members[cluster.primary().name])  # A replica set does so once, for all members.
    cluster.recover()


def _upgrade(member: MemberControl, newer: Target, finishes_alone: bool) -> None:
    node, cluster = member.node, member.cluster
    older, at = node.engine.identity, node.history.now()
    member.stop()
    member.run.nodes.hand_over(node, newer)
    cluster.topology.refit(cluster.group, node)
    cluster.rejoin()
    if finishes_alone:
        _finish(member)
    with node.admin() as admin:
        version = vendors.running_version(admin)
    evidence = f"The datadir of {older} is served by version {version}."
    landed = version.startswith(newer.dbms.version)
    member.run.recorder.fault(Fault(FaultKind.UPGRADE, landed, evidence, node.name, at))


def _finish(member: MemberControl) -> None:
    node = member.node
    with node.admin() as admin:
        argv = vendors.finish_upgrade(node.engine, admin, node.sandbox.layout)
    if argv and (said := ToolRunner(member.run, node, "upgrade").run("upgrade", argv).error):
        raise not_recovered(node, f"could not finish its upgrade. {said.rstrip('.')}")
