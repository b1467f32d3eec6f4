"""How an application reaches a MongoDB server, and how its stored keys are read."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from bson import Binary, json_util
from bson.binary import UUID_SUBTYPE

from pullplug.engines.client_protocol import Account, PublicAddress, Request
from pullplug.engines.mongo.session import Document, as_mongo, classified
from pullplug.engines.mongo.wire import MongoConversation, OpenTransactions, command_in
from pullplug.engines.mongo.written import writes_of
from pullplug.engines.session import Session
from pullplug.engines.writes import ANY, WriteLog
from pullplug.errors import PullplugError
from pullplug.runtimes.sandbox import Endpoint
from pullplug.runtimes.stream import Stream

_FORMS = (
    "On MongoDB, the query of the stored keys is COLLECTION.FIELD, as in orders.order_id, or a "
    'find or aggregate command in JSON, as in {"find": "orders", "projection": {"order_id": 1}}.'
)


class MongoClientProtocol:
    def __init__(self) -> None:
        self._transactions: OpenTransactions = {}

    def create_account(
        self, session: Session, endpoint: Endpoint, account: Account, clustered: bool
    ) -> bool:
        db = as_mongo(session)
        # A driver signs in to the database that its URL names, or else to admin.
        for database in ("admin", account.database):
            exists = db.command({"usersInfo": account.user}, database)["users"]
            command = {
                "updateUser" if exists else "createUser": account.user,
                "pwd": account.password,
                "roles": [{"role": "root", "db": "admin"}],
            }
            db.command(command, database)
        return True

    def url(self, account: Account, hosts: Sequence[str], replica_set: str) -> str:
        path = quote(account.database, safe="") + f"?replicaSet={replica_set}" * bool(replica_set)
        return f"mongodb://{account.user}:{account.password}@{','.join(hosts)}/{path}"

    def converse(
        self, client: Stream, server: Stream, account: Account, public: PublicAddress
    ) -> MongoConversation:
        return MongoConversation(client, server, public, self._transactions)

    def note_writes(self, request: Request, log: WriteLog) -> None:
        for since in log if request.disturbs_audit else ():
            since.include(writes_of(command_in(request), ANY))

    def stored_keys(self, session: Session, database: str, query: str) -> Counter[str]:
        with classified(as_mongo(session).hides_rows):
            documents = as_mongo(session).client[database].cursor_command(_command(query))
            return Counter(key for document in documents for key in _keys(document))

    def tables_in(self, query: str) -> set[str]:
        return {str(next(iter(_command(query).values())))}


def _command(query: str) -> Document:
    if found := re.fullmatch(r"\s*([\w-]+)\.([\w.-]+)\s*", query):
        return {
            "aggregate": found[1],
            "pipeline": [{"$project": {"_id": 0, "key": f"${found[2]}"}}],
            "cursor": {},
        }
    try:
        command = json_util.loads(query)
    except (ValueError, TypeError) as error:
        raise PullplugError(f"{_FORMS} This one is neither.") from error
    if not isinstance(command, dict) or next(iter(command), "") not in ("find", "aggregate"):
        raise PullplugError(f"{_FORMS} This one is neither.")
    return {**command, "cursor": {}} if "aggregate" in command else command


def _keys(document: Mapping[str, Any]) -> list[str]:
    """The value of its one field besides _id, or else _id. An array holds a key in each item."""
    fields = [name for name in document if name != "_id"]
    if len(fields) > 1:
        raise PullplugError(
            f"The query of the stored keys gives the fields {', '.join(fields[:5])}. Add a "
            "projection that leaves only the key."
        )
    value = document.get(fields[0] if fields else "_id")
    return [
        _text(each) for each in (value if isinstance(value, list) else [value]) if each is not None
    ]


def _text(value: object) -> str:
    if isinstance(value, Binary) and value.subtype == UUID_SUBTYPE:
        return str(value.as_uuid())
    # JavaScript stores large whole numbers as doubles, and prints them without a fraction.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
