"""The little that pullplug reads out of the text of a user's SQL."""

import re

_NAME = r"(?:(?:`[^`]+`|[\w$]+)\s*\.\s*)?(`[^`]+`|[\w$]+)"
_MODIFIERS = r"(?:(?:LOW_PRIORITY|HIGH_PRIORITY|DELAYED|QUICK|IGNORE|INTO|FROM|TABLE)\s+)*"
_WRITE = re.compile(rf"\b(?:INSERT|REPLACE|UPDATE|DELETE|TRUNCATE)\s+{_MODIFIERS}{_NAME}", re.I)
_DEFINED = re.compile(rf"\bTABLE\s+(?:IF\s+(?:NOT\s+)?EXISTS\s+)?{_NAME}", re.I)
_ANY_NAME = r'(?:`(?:[^`]|``)+`|"[^"]+"|[\w$]+)'
_TRIGGERS_TABLE = re.compile(
    rf"\bON\b\s*(?:{_ANY_NAME}\s*\.\s*)?({_ANY_NAME})\s*(?=FOR\s+EACH\b)", re.I
)


def with_bare_table(trigger: str) -> str:
    """A trigger's definition with its table named in one way. A rename writes that name anew."""
    return _TRIGGERS_TABLE.sub(lambda found: "ON " + found[1].strip('`"') + " ", trigger, count=1)


def names_in(statement: str) -> set[str]:
    """Every word that could be a table's name."""
    return {found.strip("`") for found in re.findall(r"`[^`]+`|[\w$]+", statement)}


def written_tables(text: str) -> set[str]:
    """The names, in lower case, that follow a verb that writes. Some may be no table's."""
    return {name.strip("`").lower() for name in _WRITE.findall(text)}


def defined_table(statement: str) -> str:
    """The table that a CREATE or ALTER statement is about, or an empty string."""
    found = _DEFINED.search(statement)
    return found[1].strip("`") if found else ""
