"""A sharded MongoDB cluster: a router, a config server and the shards, in that order.

The config server and each shard are replica sets of one, and a shard is named after its node.
"""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from pullplug.clusters.group import Group, Topology, View, configure, mongo, repeated
from pullplug.clusters.replica_set import ReplicaSet, host, initiate, is_primary
from pullplug.engines.contents import DATABASE, HARNESS_DATABASE
from pullplug.engines.engine import Admin, Engine
from pullplug.engines.mongo.router import RouterEngine
from pullplug.errors import PullplugError
from pullplug.nodes.node import Node
from pullplug.results.model import LeftOut


@dataclass(frozen=True)
class Sharded(Topology):
    shards: int = 2

    capability = "sharding"

    def engines(self, engine: Engine) -> list[Engine]:
        return [RouterEngine(engine.build, engine.identity), *repeated(engine, self.shards + 1, 2)]

    def describe(self) -> str:
        return f"a sharded cluster of {self.shards} shards"

    def has_caught_up(self, node: Node, admin: Admin, writer: Admin) -> bool:
        return True  # Only the router is read.

    def holding_back(self, node: Node) -> AbstractContextManager[None]:
        raise PullplugError("Each shard is a replica set of one, so none has a member to lag.")

    def nodes_with_data(self, count: int) -> Sequence[int]:
        return [2]  # The first shard. No two shards may bring the same database.

    def form(self, group: Group) -> None:
        router, config, *shards = group.nodes
        for node in (config, *shards):
            node.reconfigure(replica_set=node.name)
            configure(
                node, [("sharding.clusterRole", "configsvr" if node is config else "shardsvr")]
            )
        group.start([config, *shards])
        for node in (config, *shards):
            initiate([node], {"configsvr": True} if node is config else {})
        for node in (config, *shards):
            group.reach(node, is_primary, "it was primary")
        configure(router, [("sharding.configDB", _seed_list(config))])
        group.start([router])
        with router.admin() as admin:
            for node in shards:
                mongo(admin).command({"addShard": _seed_list(node), "name": node.name})
            # The router would choose by size, and a shard that holds a database cannot be removed.
            for database in (DATABASE, HARNESS_DATABASE):
                mongo(admin).command({"enableSharding": database, "primaryShard": shards[0].name})

    def view(self, node: Node, admin: Admin) -> View:
        if isinstance(node.engine, RouterEngine):
            mongo(admin).command("ping")
            return View("router", writable=True, ready=True)
        ready = is_primary(admin)
        return View("PRIMARY" if ready else "starting", ready=ready)

    def failure_seconds(self, node: Node, admin: Admin) -> float:
        return ReplicaSet().failure_seconds(node, admin)

    def has_quorum(self, group: Group, side: Collection[Node]) -> bool:
        return True

    def readers(self, group: Group) -> list[Node]:
        return group.nodes[:1]

    def left_out(self) -> list[LeftOut]:
        return [LeftOut("each shard's own copy", "the cluster is read through its router")]


def _seed_list(node: Node) -> str:
    return f"{node.name}/{host(node)}"
