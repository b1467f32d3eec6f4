"""The harness's own connection to a MongoDB node."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from pullplug.engines.binlog_cache import BinlogCache
from pullplug.engines.contents import HARNESS_DATABASE, StoredObject
from pullplug.engines.mongo.churn import MongoChurn
from pullplug.engines.mongo.commands import lossy_concern
from pullplug.engines.mongo.contents import MongoContents
from pullplug.engines.mongo.session import Document, MongoSession, classified
from pullplug.engines.setup import Setup
from pullplug.history.events import Binlog, Durability, Hazard
from pullplug.results.causes import Cause
from pullplug.runtimes.sandbox import Layout


class MongoAdmin:
    def __init__(self, session: MongoSession, setup: Setup) -> None:
        self.session = session
        self._setup = setup

    def create_harness_tables(self) -> None:
        """The first boot has done it all."""

    def make_writable(self, layout: Layout) -> None:
        if self._setup.replica_set:
            members = [{"_id": 0, "host": f"{layout.host}:{layout.port}"}]
            config = {"_id": self._setup.replica_set, "members": members}
            self.session.command({"replSetInitiate": config})

    def commit(self) -> None:
        self._write_probe(self.session.write_concern.document)

    def make_durable(self) -> None:
        if self._setup.replica_set:
            self._write_probe({"w": "majority", "j": True})  # The oplog is durable in order.
        else:
            self.session.command("fsync")

    def has_settled(self) -> bool:
        return True

    def durability(self, node: str) -> Durability:
        concern = self._setup.write_concern
        storage = self.session.command("getCmdLineOpts")["parsed"].get("storage", {})
        journal = storage.get("journal", {})
        settings = {
            "writeConcern": json.dumps(concern),
            "replication": "replica set" if self._setup.replica_set else "standalone",
            "storage.journal.commitIntervalMs": str(journal.get("commitIntervalMs", 100)),
            "storage.syncPeriodSecs": str(storage.get("syncPeriodSecs", 60)),
        }
        lossy = lossy_concern(concern)
        if journal.get("enabled") is False:
            settings["storage.journal.enabled"] = "false"
            lossy.append("storage.journal.enabled=false")
        alone = (
            not (self._setup.replica_set or self._setup.cluster)
            and concern.get("w", "majority") == "majority"
        )
        return Durability(
            node,
            settings,
            {Hazard.KILL: lossy, Hazard.POWER_CUT: lossy} if lossy else {},
            Cause.STANDALONE_MAJORITY if alone and not lossy else None,
        )

    def backlog_bytes(self, files: Callable[[], Mapping[str, int]]) -> int | None:
        # No statistic counts from the last checkpoint, and each of these two is an upper bound:
        # a checkpoint deletes old journal files, and the newest is allocated whole.
        on_disk = sum(size for path, size in files().items() if "WiredTigerLog." in path)
        status = self.session.command("serverStatus")
        written = status.get("wiredTiger", {}).get("log", {}).get("log bytes written")
        return None if written is None else min(int(written), on_disk or int(written))

    def log_capacity(self) -> int | None:
        return None

    def churn(self, objects: Sequence[tuple[StoredObject, int]], random: Random) -> MongoChurn:
        return MongoChurn(self.session, objects, random)

    def log_syncs(self) -> int:
        return int(self.session.command("serverStatus")["wiredTiger"]["log"]["log sync operations"])

    def binlog(self, cache: BinlogCache, datadir: Path | None) -> Binlog | None:
        return None

    def set_mark(self, number: int, value: int) -> None:
        update = {"q": {"_id": number}, "u": {"n": value}, "upsert": True}
        command = {"update": "probe", "updates": [update], "writeConcern": {"w": 1}}
        self.session.write(command, HARNESS_DATABASE, None)

    @classified()
    def marks(self) -> dict[int, int]:
        return {
            mark["_id"]: mark["n"] for mark in self.session.client[HARNESS_DATABASE].probe.find()
        }

    def contents(self) -> MongoContents:
        return MongoContents(self.session)

    def create_database(self, name: str) -> None:
        """A database is made by its first collection."""

    def is_finishing_ddl(self) -> bool:
        # A replica set's member finishes an interrupted index build after it restarts.
        builds = {"currentOp": 1, "$all": True, "desc": {"$regex": "^IndexBuildsCoordinator"}}
        return any(op["active"] for op in self.session.command(builds)["inprog"])

    def finish_purge(self) -> bool:
        return False

    def logged_statements(self, database: str) -> int | None:
        return None

    def orphan_files(self, database: str, files: Iterable[str]) -> list[str]:
        """MongoDB deletes files long after their collections, by design."""
        return []

    def waits_for_lock(self, tag: str) -> bool:
        # A write to a document that an open transaction has changed is retried until that ends.
        return any(
            op.get("waitingForLock") or op.get("writeConflicts") for op in self._running(tag)
        )

    def cancel(self, tag: str) -> None:
        for op in self._running(tag):
            self.session.command({"killOp": 1, "op": op["opid"]})

    def allow_stale_reads(self) -> None:
        """A direct connection already does."""

    def is_connected(self, tag: str) -> bool:
        return bool(self._running(tag))

    def now(self) -> float:
        said: datetime = self.session.command("hello")["localTime"]
        return said.replace(tzinfo=UTC).timestamp()

    def status(self) -> str:
        answers = {name: self.session.command(name) for name in ("currentOp", "serverStatus")}
        return json.dumps(answers, indent=1, default=str)

    def shut_down(self) -> None:
        self.session.command({"shutdown": 1, "force": True, "timeoutSecs": 0})

    def close(self) -> None:
        self.session.close()

    def _running(self, tag: str) -> list[Document]:
        return list(
            self.session.command({"currentOp": 1, "appName": tag, "active": True})["inprog"]
        )

    def _write_probe(self, concern: Document) -> None:
        update = {"q": {"_id": 1}, "u": {"$inc": {"n": 1}}, "upsert": True}
        command = {"update": "probe", "updates": [update], "writeConcern": concern}
        self.session.write(command, HARNESS_DATABASE, None)
