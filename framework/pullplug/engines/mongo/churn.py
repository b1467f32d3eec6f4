"""Updates of a MongoDB server's collections that add a field, and take it away again."""

from collections.abc import Sequence
from random import Random
from typing import Any

from pullplug.engines.churn import BATCH_ROWS, KEYS_IN_ALL
from pullplug.engines.contents import StoredObject
from pullplug.engines.mongo.session import as_mongo, classified

_FIELD, _FIELD_BYTES = "pullplug_touch", 200
_SPECIAL = ('"capped"', '"timeseries"', '"encryptedFields"')


class MongoChurn:
    @classified(hides_rows=True)
    def __init__(
        self, session: object, objects: Sequence[tuple[StoredObject, int]], random: Random
    ) -> None:
        """`objects` have been described, and come with their counts of documents."""
        client, self._random = as_mongo(session).client, random
        self._collections: list[tuple[StoredObject, list[Any]]] = []
        self.passed_over: list[str] = []
        total = sum(rows for _, rows in objects)
        for item, rows in ((item, rows) for item, rows in objects if rows):
            if item.name.startswith("system.") or any(w in item.definition for w in _SPECIAL):
                self.passed_over.append(item.label)
                continue
            size = KEYS_IN_ALL * rows // total + 20
            stages: list[dict[str, Any]] = [{"$project": {"_id": 1}}, {"$sample": {"size": size}}]
            drawn = client[item.database][item.name].aggregate(stages, allowDiskUse=True)
            self._collections.append((item, [document["_id"] for document in drawn]))

    @property
    def tables(self) -> int:
        return len(self._collections)

    def update(self, session: object) -> None:
        random, weights = self._random, [len(keys) for _, keys in self._collections]
        ((item, keys),) = random.choices(self._collections, weights)
        chosen = {"_id": {"$in": random.sample(keys, min(BATCH_ROWS, len(keys)))}}
        # The second write waits for the journal, so that no crash after it leaves the field.
        for change, journaled in (("$set", False), ("$unset", True)):
            update = {"q": chosen, "u": {change: {_FIELD: random.randbytes(_FIELD_BYTES)}}}
            command = {
                "update": item.name,
                "updates": [{**update, "multi": True}],
                "bypassDocumentValidation": True,
                "writeConcern": {"w": 1, "j": journaled},
            }
            as_mongo(session).write(command, item.database, None)

    def leave_open(self, session: object) -> int:
        """MongoDB logs nothing of a transaction before its commit, so there is no rollback."""
        return 0
