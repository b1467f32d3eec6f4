"""Tells whether a program's code may still hold a password once it has been redacted.

Code can give a password in more ways than a pattern can mend, so such a file is not kept at all.
"""

import re

from pullplug.engines.safe_options import is_secret_name
from pullplug.reports.redaction.python_source import redact_python
from pullplug.reports.redaction.redactor import Redactor
from pullplug.text import REMOVED

_SIGNS_IN = re.compile(
    r"(?i)passw|pwd|(?<![a-z])(db)?pass(?![a-z]|\s*$)|secret|token|auth(?!or)|credential"
    r"|(connect\w*|login|sequelize|pdo|mysqli|client|sql\.open)\s*\(",
    re.M,
)
_LITERAL = re.compile(
    r"""(?:(?P<name>\w+)['"]?\s*(?:=>?|:)\s*)?(?P<quote>['"`])(?P<text>(?:(?!(?P=quote)).)*)(?P=quote)"""
    r"""(?P<is_key>\s*(?::|=>|\]))?"""
)
_SHELL_DEFAULT = re.compile(r"\$\{(\w+):?[-=]([^}$]+)\}")
# A sentence or a statement, a variable's name, a placeholder, an address, or next to nothing.
_HARMLESS = re.compile(
    rf"[A-Z]+(_[A-Z]+)+|.{{0,3}}|.*(\s|{REMOVED}|[${{]\w|://).*|[\d.]+|localhost"
)
_MOST_LINES = 12


def may_hold_password(suffix: str, code: str) -> bool:
    if suffix == ".py":
        code = redact_python(code, Redactor())
    elif Redactor().text(code) != code:
        return True
    if any(is_secret_name(name) for name, _ in _SHELL_DEFAULT.findall(code)):
        return True
    return any(
        _has_bare_text(_statement_at(code, sign.start())) for sign in _SIGNS_IN.finditer(code)
    )


def _statement_at(code: str, position: int) -> str:
    """That line, and the next ones until its brackets are closed."""
    statement = ""
    for line in code[code.rfind("\n", 0, position) + 1 :].split("\n", _MOST_LINES)[:_MOST_LINES]:
        statement += f"{line}\n"
        if statement.count("(") <= statement.count(")"):
            break
    return statement


def _has_bare_text(statement: str) -> bool:
    """Whether it has a text that nothing shows to be other than a password."""
    return any(
        not (found["is_key"] or _HARMLESS.fullmatch(found["text"]) or is_secret_name(found["text"]))
        and (not found["name"] or is_secret_name(found["name"]))
        for found in _LITERAL.finditer(statement)
    )
