"""Reads everything that a MongoDB server holds for its user."""

import json
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from pullplug.engines.client_protocol import APP_USER
from pullplug.engines.contents import (
    HARNESS_DATABASE,
    Cells,
    ObjectKind,
    RowRange,
    StoredObject,
    secret_digest,
)
from pullplug.engines.mongo.document_ranges import document_ranges
from pullplug.engines.mongo.session import Document, MongoSession, classified
from pullplug.engines.session import DatabaseError
from pullplug.results.causes import Cause, Evidence

_SERVERS_OWN = {"admin", "local", "config", HARNESS_DATABASE}
# Views and time series are read under their own names, and the profiler's entries are statistics.
_INTERNAL = ("system.views", "system.buckets.", "system.profile")
_LOCK_TIMEOUTS = ("24", "46")
# One moment for every reading of this process, so that they all leave out the same documents.
_EXPIRY_HORIZON = datetime.now(UTC) + timedelta(days=1)


class MongoContents:
    def __init__(self, session: MongoSession) -> None:
        self._session = session
        self._lasting: dict[str, Document] = {}
        """For each collection, a filter for the documents that no TTL index is about to delete."""

    def objects(self, database: str = "", tables_only: bool = False) -> list[StoredObject]:
        with classified(self._session.hides_rows):
            client, found = self._session.client, []
            for name in (
                [database] if database else set(client.list_database_names()) - _SERVERS_OWN
            ):
                for entry in client[name].list_collections():
                    is_view = entry["type"] == "view"
                    if not entry["name"].startswith(_INTERNAL) and not (is_view and tables_only):
                        kind = ObjectKind.VIEW if is_view else ObjectKind.TABLE
                        found.append(StoredObject(kind, name, entry["name"], has_rows=not is_view))
            return found if database or tables_only else [*found, *self._users_and_roles()]

    def describe(self, item: StoredObject) -> None:
        with classified(self._session.hides_rows):
            if not item.database:
                return
            collection, options = (
                self._session.client[item.database][item.name],
                self._options_of(item),
            )
            item.definition = _text(options)
            if item.kind == ObjectKind.VIEW:
                collection.find_one()
                return
            indexes = sorted(collection.list_indexes(), key=lambda index: str(index["name"]))
            item.definition = "\n".join([item.definition, *map(_text, indexes)])
            time_field = options.get("timeseries", {}).get("timeField", "_id")
            lifetimes = [
                (next(iter(index["key"])), index.get("expireAfterSeconds")) for index in indexes
            ]
            expiring = [
                {field: {"$lte": _EXPIRY_HORIZON - timedelta(seconds=min(float(seconds), 2**31))}}
                for field, seconds in [*lifetimes, (time_field, options.get("expireAfterSeconds"))]
                if isinstance(seconds, int | float)
            ]
            self._lasting[item.label] = {"$nor": expiring} if expiring else {}
            if expiring:
                item.rows_left_out = "those that its TTL deletes within a day were not read"

    def rows(self, item: StoredObject) -> Iterator[Cells]:
        return (row for documents in self.ranges(item) for row in documents.read())

    def ranges(self, item: StoredObject) -> Iterator[RowRange]:
        collection = self._session.client[item.database][item.name]
        with classified(self._session.hides_rows):
            yield from document_ranges(collection.find_raw_batches(self._lasting[item.label]))

    def watch_log(self, read_log: Callable[[], list[str]]) -> None:
        """`validate` says the same whoever has opened a collection."""

    def check(self, item: StoredObject, notes: list[str] | None = None) -> list[str]:
        with classified(self._session.hides_rows):
            options = self._options_of(item)
            if notes is not None and "timeseries" not in options:
                notes += self._drift(item)
            problems = _validate(self._session, item.database, item.name)
            # The server never holds a clustered collection to its cap.
            is_capped = options.get("capped") and "clusteredIndex" not in options
            return [*problems, *(self._over_limit(item, options) if is_capped else ())]

    def diagnose(self, item: StoredObject, files: Mapping[str, int]) -> list[Cause | Evidence]:
        if item.kind != ObjectKind.TABLE:
            return []
        try:
            report = self._session.command({"validate": item.name}, item.database)
        except DatabaseError as error:
            if error.disconnected:
                raise
            return []
        entries = report.get("extraIndexEntries") or report.get("missingIndexEntries")
        return (
            [Evidence.INDEX_ENTRIES_DIFFER] if entries and not report.get("corruptRecords") else []
        )

    def is_lock_timeout(self, error: DatabaseError) -> bool:
        return error.code in _LOCK_TIMEOUTS

    def _drift(self, item: StoredObject) -> Iterator[str]:
        collection = self._session.client[item.database][item.name]
        quick, real = collection.estimated_document_count(), collection.count_documents({})
        if quick != real:
            yield (
                f"The quick count of {item.label} was {quick:,}; the true count is {real:,}. "
                "MongoDB documents that the count may drift in a crash, until `validate` runs."
            )

    def _options_of(self, item: StoredObject) -> Document:
        listed = self._session.client[item.database].list_collections(filter={"name": item.name})
        return next((dict(entry["options"]) for entry in listed), {})

    def _users_and_roles(self) -> Iterator[StoredObject]:
        admin = self._session.client.admin
        for kind, stored in (
            (ObjectKind.ACCOUNT, "system.users"),
            (ObjectKind.ROLE, "system.roles"),
        ):
            for entry in admin[stored].find({"user": {"$ne": APP_USER}}):
                if "credentials" in entry:
                    entry["credentials"] = secret_digest(entry["credentials"])
                yield StoredObject(kind, "", entry["_id"], definition=_text(entry))

    def _over_limit(self, item: StoredObject, options: Document) -> Iterator[str]:
        size = {"$bsonSize": "$$ROOT"}
        totals = {"_id": 0, "count": {"$sum": 1}, "bytes": {"$sum": size}, "most": {"$max": size}}
        for held in self._session.client[item.database][item.name].aggregate([{"$group": totals}]):
            if 0 < options.get("max", 0) < held["count"]:
                yield f"{item.name}: its cap is {options['max']} documents; it has {held['count']}"
            # A small cap is raised to 4096, and the newest document stays even if it does not fit.
            if held["bytes"] > max(options["size"], 4096) + held["most"]:
                yield f"{item.name}: its cap is {options['size']} bytes; it has {held['bytes']}"


def _validate(session: MongoSession, database: str, collection: str) -> list[str]:
    report = session.command({"validate": collection, "full": True}, database)
    if report["valid"]:
        return []
    parts = list(report.get("raw", {"": report}).values())  # A router has one for each shard.
    parts += [index for part in parts for index in part.get("indexDetails", {}).values()]
    problems = [problem for part in parts for problem in part.get("errors", ())]
    return [f"{collection}: {problem}" for problem in problems or ["not valid"]]


def _text(document: Mapping[str, Any]) -> str:
    """Only the top level is sorted, since the order of an index's keys or a pipeline matters."""
    return json.dumps(dict(sorted(document.items())), default=str, ensure_ascii=False)
