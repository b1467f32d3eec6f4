"""Runs a user's statement, in either query language."""

from collections.abc import Mapping
from typing import Any

from pullplug.engines.mongo.commands import send_command
from pullplug.engines.mongo.session import MongoSession
from pullplug.engines.session import Session
from pullplug.engines.sql.session import as_sql
from pullplug.errors import PullplugError

Statement = str | Mapping[str, Any]
"""SQL, or a MongoDB command."""


def run_statement(session: Session, statement: Statement, database: str) -> None:
    """Run a user's statement. An SQL session stays in whichever database it is in."""
    if isinstance(session, MongoSession):
        if isinstance(statement, str):
            raise PullplugError(f"A MongoDB server takes a command document, not {statement!r}.")
        return send_command(session, statement, database)
    if not isinstance(statement, str):
        raise PullplugError(f"An SQL server takes SQL text, not {statement!r}.")
    as_sql(session).execute(statement)
