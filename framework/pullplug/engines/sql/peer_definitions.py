"""The parts of an object that rightly differ between the nodes of a cluster."""

import re

from pullplug.engines.contents import ObjectKind, StoredObject

NODE_LOCAL_PARTS = {
    ObjectKind.EVENT: ("status", "an event is disabled on the nodes that it was copied to"),
    ObjectKind.SEQUENCE: ("value", "each node may have reserved values of its own"),
}
"""For a kind of object, its part and the reason."""

_EVENT_STATUS = re.compile(
    r"( ON COMPLETION (?:NOT )?PRESERVE) (?:ENABLE|DISABLE(?: ON (?:SLAVE|REPLICA))?)"
)
_SECRET = re.compile(r"<secret \w+>")
_TRANSACTION_IDS = re.compile(r"^  `.*` bigint.* GENERATED ALWAYS AS ROW START", re.M)
# MySQL prints a column's character set only if the statement named it. The binlog's version of
# CREATE TABLE ... SELECT names each, and the collation that follows says the same.
_NAMED_CHARSET = re.compile(r"^(  `.*) CHARACTER SET \w+(?= COLLATE \w+)", re.M)


def for_peers(item: StoredObject) -> str:
    """An object's definition, without what is each node's own."""
    if item.kind == ObjectKind.EVENT:
        return _EVENT_STATUS.sub(r"\1", item.definition, count=1)
    if item.kind == ObjectKind.TABLE:
        return _NAMED_CHARSET.sub(r"\1", item.definition)
    # In containers, each node's root has a password of its own.
    return _SECRET.sub("<secret>", item.definition) if item.built_in else item.definition


def has_shared_value(item: StoredObject) -> bool:
    """Whether it is a sequence with no cache. An increment of 0 gives each node its own steps."""
    text = item.definition.lower()
    is_cached = not re.search(r" (nocache|cache [01]) ", text)
    return item.kind == ObjectKind.SEQUENCE and not is_cached and " increment by 0 " not in text


def has_local_rows(item: StoredObject) -> bool:
    """Whether it is a table that is versioned by transaction id."""
    return item.kind == ObjectKind.TABLE and bool(_TRANSACTION_IDS.search(item.definition))
