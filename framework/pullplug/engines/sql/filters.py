"""A replica's filters: which objects they keep from it, and how pullplug's own get past them."""

import re
from collections.abc import Iterable

from pullplug.engines.contents import DATABASE, HARNESS_DATABASE, ObjectKind, StoredObject
from pullplug.engines.setup import Option

FILTER = re.compile(r"(?:loose_)?replicate_((?:do|ignore)_(?:db|table)|wild_(?:do|ignore)_table)")
_WILDCARDS = {"%": ".*", "_": "."}
_TRIGGERS_TABLE = re.compile(r"(?:`([^`]+)`|(\w+))\s+FOR\s+EACH\s+ROW", re.I)
_LIKE_TABLES = (ObjectKind.TABLE, ObjectKind.VIEW, ObjectKind.SEQUENCE)


def is_filter(option: Option) -> bool:
    return bool(FILTER.fullmatch(option[0].replace("-", "_")))


class Filters:
    def __init__(self, options: Iterable[Option]) -> None:
        self._rules: dict[str, list[str]] = {}
        for name, value in options:
            if found := FILTER.fullmatch(name.replace("-", "_")):
                self._rules.setdefault(found[1], []).append(value or "")

    def for_the_workloads(self) -> list[Option]:
        """The options that put pullplug's databases on the lists of what is applied."""
        own = (DATABASE, HARNESS_DATABASE)
        options: list[Option] = []
        if "do_db" in self._rules:
            options += [("replicate_do_db", name) for name in own]
        if self._lists_tables:
            options += [("replicate_wild_do_table", f"{name}.%") for name in own]
        return options

    def keep_out(self, item: StoredObject) -> bool:
        """Whether a replica passes over changes to this object, by the server's own rules."""
        rules, database = self._rules, item.database or "mysql"
        if "do_db" in rules:
            if database not in (*rules["do_db"], DATABASE):
                return True
        elif database in rules.get("ignore_db", ()):
            return True
        name = f"{database}.{_table_of(item)}"
        for rule in ("do_table", "ignore_table", "wild_do_table", "wild_ignore_table"):
            patterns = map(_like if rule.startswith("wild") else re.escape, rules.get(rule, ()))
            if any(re.fullmatch(pattern, name) for pattern in patterns):
                return "ignore" in rule
        return self._lists_tables and database != DATABASE

    @property
    def _lists_tables(self) -> bool:
        return "do_table" in self._rules or "wild_do_table" in self._rules


def _table_of(item: StoredObject) -> str:
    """A trigger goes with its table, and what has no table with its whole database."""
    if item.kind == ObjectKind.TRIGGER and (found := _TRIGGERS_TABLE.search(item.definition)):
        return found[1] or found[2]
    return item.name if item.kind in _LIKE_TABLES else "%"


def _like(pattern: str) -> str:
    parts = re.findall(r"\\.|.", pattern)
    return "".join(_WILDCARDS.get(part) or re.escape(part[-1]) for part in parts)
