"""mongos, which has no data and no storage settings."""

from dataclasses import replace

from pullplug.engines.mongo import options
from pullplug.engines.mongo.admin import MongoAdmin
from pullplug.engines.mongo.engine import MongoEngine
from pullplug.engines.setup import Setup
from pullplug.runtimes.sandbox import Endpoint, Launch, Layout


class RouterAdmin(MongoAdmin):
    def make_durable(self) -> None:
        """The shards do that, each for itself."""

    def is_connected(self, tag: str) -> bool:
        # A write may wait in the router for a shard that is down, or run on in a shard. A shard
        # that has restarted no longer knows whose prepared transactions it holds.
        prepared = {"transaction.timePreparedMicros": {"$exists": True}}
        in_router = [{"localOps": True, "idleSessions": False}, {"appName": tag}]
        in_shards = [{"allUsers": True}, {"$or": [{"appName": tag}, prepared]}]
        for which, match in (in_router, in_shards):
            stages = [{"$currentOp": which}, {"$match": match}]
            reply = self.session.command({"aggregate": 1, "pipeline": stages, "cursor": {}})
            if reply["cursor"]["firstBatch"]:
                return True
        return False


class RouterEngine(MongoEngine):
    def launch(self, layout: Layout, setup: Setup, tapped: bool) -> Launch:
        bare = Setup(cluster=setup.cluster, baseline=False)
        launch = super().launch(layout, bare, tapped)
        config = options.config_file(self.identity, layout, bare, router=True)
        argv = [str(self.build.program("mongos")), *launch.argv[1:]]
        return replace(launch, argv=argv, files={"mongod.conf": config})

    def admin(self, endpoint: Endpoint, setup: Setup, seconds: float) -> RouterAdmin:
        return RouterAdmin(self.connect(endpoint, setup, seconds), setup)
