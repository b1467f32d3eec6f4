"""Takes the values out of MongoDB's error messages. They have no fixed formats to go by."""

import re

from pullplug.text import REMOVED

# These errors speak only of namespaces, indexes, options, rights and the server's own state.
_WITHOUT_VALUES = {
    *("13", "18", "20", "24", "26", "27", "46", "48", "50", "59", "64", "68", "72", "73", "85"),
    *("86", "91", "112", "166", "189", "251", "10107", "11600", "11602", "13435", "13436"),
    *("40414", "40415", "51003"),
}
_SAFE_PHRASES = re.compile(
    r"E11000 duplicate key error(?: collection: [\w$.-]+ index: [\w$.-]+)?"
    r"|Document failed validation"
)
_VALUE = re.compile(r"""\B"((?:[^"\\]|\\.)+)"\B|\B'([^']+)'\B|: (-?[\d.]+)(?=[ ,}])""")


def without_values(code: str, name: str, message: str) -> str:
    """`name` is the server's word for the code, if it gave one."""
    if code in _WITHOUT_VALUES:
        return message
    known = _SAFE_PHRASES.search(message)
    return f"{known[0] if known else name or 'The server said'}: {REMOVED}"


def values(code: str, message: str) -> list[str]:
    if code in _WITHOUT_VALUES:
        return []
    return [message, *("".join(groups) for groups in _VALUE.findall(message))]
