"""Which collections a MongoDB command may change. It errs towards naming too many."""

from collections.abc import Mapping
from typing import Any

from pymongo import monitoring

from pullplug.engines.writes import ANY, ANY_WAY, SERVER, UNCOUNTED, WriteLog, Writes

OF_ROWS = {
    "insert": ("added",),
    "update": ("added", "changed"),
    "delete": ("removed",),
    "findandmodify": ANY_WAY,
}
_OF_DEFINITIONS = ("create", "collmod", "createindexes", "dropindexes")
_OF_ANYTHING = ("applyops", "bulkwrite")
_OF_ACCOUNTS = ("user", "role", "roles", "usersfromdatabase", "rolesfromdatabase")


def writes_of(command: Mapping[str, Any], database: str) -> Writes:
    """It equals `Writes()` if the command changes nothing."""
    name, writes = next(iter(command), ""), Writes()
    word, own = name.lower(), (database.lower(), str(command.get(name)).lower())
    if word in OF_ROWS:
        writes.count([own], OF_ROWS[word])
    elif word in _OF_DEFINITIONS:
        writes.definitions.add(own)
    elif word in ("drop", "converttocapped"):
        writes.drop(own)
    elif word.endswith(("shardcollection", "shardkey")):
        within, _, collection = own[1].partition(".")
        writes.definitions.add((within, collection))
    elif word == "dropdatabase":
        writes.drop((own[0], ANY))
    elif word == "renamecollection":
        names = (str(command.get(key)).lower().partition(".") for key in (name, "to"))
        writes.renamed = {(within, collection) for within, _, collection in names}
        writes.drop(*writes.renamed)
    elif output := _output_of(word, command):
        writes.count([(ANY, output.lower())], ANY_WAY)
    elif word.endswith(_OF_ACCOUNTS):
        writes.definitions.add(SERVER)
    writes.is_unknown = word in _OF_ANYTHING
    return writes


def _output_of(word: str, command: Mapping[str, Any]) -> str:
    """The collection that an aggregation or a mapReduce writes to, if any."""
    stages = command.get("pipeline") if word == "aggregate" else None
    last = stages[-1] if isinstance(stages, list) and stages else {}
    place = command.get("out") if word == "mapreduce" else last.get("$out") or last.get("$merge")
    while isinstance(place, Mapping):
        keys = ("into", "coll", "replace", "merge", "reduce")
        place = next((place[key] for key in keys if key in place), "")
    return str(place or "")


def as_answered(command: Mapping[str, Any], database: str, reply: Mapping[str, Any]) -> Writes:
    """What replaces the guess of `writes_of`, now that the server has counted the documents."""
    name, writes = next(iter(command)), Writes()
    own = (database.lower(), str(command[name]).lower())
    is_unanswered = command.get("writeConcern", {}).get("w") == 0
    if name.lower() not in OF_ROWS or is_unanswered or reply.get("writeErrors"):
        return writes
    counts = dict.fromkeys(OF_ROWS[name.lower()], reply.get("n", 1))
    if name == "update":
        counts = {"added": len(reply.get("upserted", ())), "changed": reply["nModified"]}
    is_committed = "n" in reply and "autocommit" not in command and "writeConcernError" not in reply
    for way, count in counts.items():
        writes.count([own], [way], count - UNCOUNTED)
        writes.acknowledged[way, own] = count if is_committed else 0
    return writes


class CommandWatcher(monitoring.CommandListener):
    def __init__(self, log: WriteLog) -> None:
        self._log = log
        self._unanswered: dict[int, tuple[monitoring.CommandStartedEvent, WriteLog]] = {}

    def started(self, event: monitoring.CommandStartedEvent) -> None:
        self._unanswered[event.request_id] = event, (readings := list(self._log))
        for since in readings:
            since.include(writes_of(event.command, event.database_name))

    def succeeded(self, event: monitoring.CommandSucceededEvent) -> None:
        sent, readings = self._unanswered.pop(event.request_id)
        for since in readings if sent.command else ():  # The driver hides a login's command.
            since.include(as_answered(sent.command, sent.database_name, event.reply))

    def failed(self, event: monitoring.CommandFailedEvent) -> None:
        """It may have done any part of its work, so the guess stands."""
        del self._unanswered[event.request_id]
