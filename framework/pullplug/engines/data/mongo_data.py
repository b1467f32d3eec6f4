"""What differs when the user's data is MongoDB's: its dbPath, and mongorestore's command line."""

import re
from collections.abc import Iterator
from pathlib import Path

import bson

from pullplug.builds.tools import find_tool
from pullplug.engines.contents import HARNESS_DATABASE
from pullplug.engines.data.original import Files, list_files
from pullplug.engines.data.source import DataKind, DataSource, head
from pullplug.engines.mongo.options import ENGINE_CONFIG
from pullplug.engines.mongo.session import MongoSession, address, classified
from pullplug.engines.setup import Option
from pullplug.errors import PullplugError
from pullplug.runtimes.sandbox import Endpoint

WHILE_PREPARING: tuple[Option, ...] = (("ttlMonitorEnabled", "false"),)
REPLAY_OPLOG: tuple[Option, ...] = (
    ("recoverFromOplogAsStandalone", "true"),
    ("takeUnstableCheckpointOnShutdown", "true"),
)
"""A member of a replica set journals only its oplog, so a crashed one's collections lag behind."""
_NOT_COPIED = re.compile(r"lost\+found|diagnostic\.data|rollback|_tmp|\..*|.*\.(log|sock|pid)")
_LAYOUT = {
    "directoryPerDB": "storage.directoryPerDB",
    "directoryForIndexes": f"{ENGINE_CONFIG}.directoryForIndexes",
}
_ARCHIVED_OPLOG = b"\x02db\0\x01\0\0\0\0\x02collection\0\x06\0\0\0oplog\0"
_CAUSES = {
    r"encrypt|keyfile|kmip": "It is encrypted, and pullplug opens no real keys. Give a dump.",
    r"featureCompatibilityVersion|mongod version|UPGRADE PROBLEM|too recent|compatib|version": (
        "Another version made it. Choose that version with --dbms, or give a dump."
    ),
}


def db_path_files(folder: Path) -> Files:
    return list_files(folder, lambda name: "/" in name or not _NOT_COPIED.fullmatch(name))


def layout_options(folder: Path) -> list[Option]:
    """The settings that the files of a dbPath fix."""
    try:
        storage = bson.decode((folder / "storage.bson").read_bytes())["storage"]
    except (OSError, KeyError, bson.InvalidBSON):
        return []
    given = storage.get("options", {})
    return [(option, str(bool(given.get(key))).lower()) for key, option in _LAYOUT.items()]


@classified(hides_rows=True)
def is_member(session: MongoSession) -> bool:
    """Whether the data is that of a replica set's member."""
    return "oplog.rs" in session.client.local.list_collection_names()


def cut_ties(session: MongoSession) -> Iterator[str]:
    """Forget the replica set and the sharded cluster. Yields what has been switched off."""
    with classified(hides_rows=True):
        client = session.client
        if client.local["system.replset"].find_one():
            yield "Its replica set's configuration and oplog were removed."
        if client.admin["system.version"].delete_one({"_id": "shardIdentity"}).deleted_count:
            yield "Its membership of a sharded cluster was removed."
        for name in ("local", "config", HARNESS_DATABASE):
            client.drop_database(name)


def likely_cause(errors: list[str]) -> str:
    text = "\n".join(errors)
    return next((why for pattern, why in _CAUSES.items() if re.search(pattern, text, re.I)), "")


def restore_command(source: DataSource, endpoint: Endpoint) -> list[str]:
    """An archive is to be given, unpacked, as its standard input."""
    argv = [str(find_tool("mongorestore")), f"--uri={address(endpoint)}", "--stopOnError"]
    # The documents are the user's as they are, even those from before their validator.
    argv += ["--bypassDocumentValidation", "--writeConcern={w:1}"]
    if source.kind == DataKind.MONGO_ARCHIVE:
        return [*argv, "--archive", *["--oplogReplay"] * (_ARCHIVED_OPLOG in head(source.path))]
    path = source.path
    own = [file for file in path.glob("*.bson*") if not file.name.startswith("oplog.bson")]
    packed = {file.suffix == ".gz" for file in (*own, *path.glob("*/*.bson*"))}
    if len(packed) > 1:
        raise PullplugError(f"{path} has packed and unpacked files, so it holds two dumps.")
    argv += ["--gzip"] * any(packed)
    argv += [f"--db={path.name}"] if own else ["--oplogReplay"] * any(path.glob("oplog.bson*"))
    return [*argv, f"--dir={path}"]
