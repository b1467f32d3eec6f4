"""Starts and reaches MongoDB and its relatives."""

from collections.abc import Iterable
from dataclasses import replace

from pullplug.builds.build import Build
from pullplug.engines.contents import DATABASE
from pullplug.engines.identity import Identity
from pullplug.engines.mongo import messages, options
from pullplug.engines.mongo.admin import MongoAdmin
from pullplug.engines.mongo.client_protocol import MongoClientProtocol
from pullplug.engines.mongo.logs import MONGO_LOGS
from pullplug.engines.mongo.session import MongoSession, address
from pullplug.engines.mongo.written import CommandWatcher
from pullplug.engines.setup import Setup
from pullplug.engines.writes import WriteLog
from pullplug.runtimes.sandbox import Endpoint, Launch, Layout

_FIXED_AT_INITIALISATION = (
    "storage.directoryPerDB",
    f"{options.ENGINE_CONFIG}.directoryForIndexes",
    f"{options.ENGINE_CONFIG}.journalCompressor",
)
_ROLES = {"journal": r"/WiredTigerLog\.\d+$", "data": r"\.wt$"}


class MongoEngine:
    identity_files = ()
    mappable = "."
    logs = MONGO_LOGS

    def __init__(self, build: Build, identity: Identity) -> None:
        self.build = build
        self.identity = identity
        self.roles = _ROLES
        sharding = ["sharding"] if build.program("mongos") else []
        # From 8.0, its allocator and libfaketime wait for each other as they start.
        clock = ["movable_clock"] if identity.version < (8,) else []
        self.capabilities = frozenset({"journal", "transactions", "replica_set", *sharding, *clock})

    def objects_of(self, paths: Iterable[str]) -> set[str]:
        return set()  # Its files are named by number.

    def option_key(self, name: str) -> str:
        return options.option_key(name)

    def is_protected_setting(self, key: str) -> bool:
        return options.is_protected_setting(key)

    def disabling_setting(self, setup: Setup, role: str, call: str | None) -> str | None:
        unjournaled = role == "journal" and not options.has_journal(setup)
        return f"{options.JOURNAL}=false" if unjournaled else None

    def template_setup(self, setup: Setup) -> Setup:
        return Setup(options=tuple(o for o in setup.options if o[0] in _FIXED_AT_INITIALISATION))

    def initialize(self, layout: Layout, setup: Setup) -> None:
        return None

    def launch(self, layout: Layout, setup: Setup, tapped: bool) -> Launch:
        argv = [str(self.build.server), "--config", str(layout.run / "mongod.conf")]
        files = {"mongod.conf": options.config_file(self.identity, layout, setup)}
        private = {options.KEY_FILE: layout.password} if layout.password else {}
        return Launch(argv, files, setup.env, private)

    def for_inspection(self, setup: Setup) -> Setup:
        # A member's port is part of its set's configuration, so the copy cannot be that member.
        replay = [("recoverFromOplogAsStandalone", "true")] if setup.replica_set else []
        kept = [option for option in setup.options if not option[0].startswith("replication.")]
        return replace(setup, options=(*kept, *replay), replica_set="", env={}, cluster=())

    def for_many_starts(self, setup: Setup) -> Setup:
        return setup

    def client_command(self, endpoint: Endpoint) -> list[str]:
        client = (endpoint.socket and self.build.program("mongosh", "mongo")) or "mongosh"
        return [str(client), address(endpoint, DATABASE)]

    def quoted_values(self, code: str, message: str) -> list[str]:
        return messages.values(code, message)

    def client_protocol(self) -> MongoClientProtocol:
        return MongoClientProtocol()

    def connect(
        self,
        endpoint: Endpoint,
        setup: Setup,
        seconds: float | None,
        writes: WriteLog | None = None,
    ) -> MongoSession:
        listeners = [CommandWatcher(writes)] if writes is not None else []
        return MongoSession(endpoint, setup.write_concern, seconds, listeners)

    def admin(self, endpoint: Endpoint, setup: Setup, seconds: float) -> MongoAdmin:
        return MongoAdmin(self.connect(endpoint, setup, seconds), setup)
