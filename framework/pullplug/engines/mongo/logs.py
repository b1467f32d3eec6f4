"""What MongoDB writes in its log, which is one JSON document a line."""

import json
import re

from pullplug.engines.logs import LogPatterns
from pullplug.text import REMOVED

# The attributes that hold documents, their keys, or commands with either.
_ROWS = re.compile(
    r"(?i)command|cmd.*|crud|query|op|oplog.?entry|entry|doc.*|.*obj|record|.*keys?|keyValue"
    r"|keyString|_?id|results?|min|max|chunk|range|errInfo|filter|pipeline|consideredValue"
)
# Those whose text is known to be safe. The storage engine's messages are about files and pages.
_SAFE_TEXTS = re.compile(
    r"(?i)ns|.*(namespace|uuid|name|file|path|version|state|host|port|type|ident|uri|phase|module)"
    r"|db|index|collection|remote|client|expr|codeName|error_str|category|verbose_level|a|b|o|s|C|s\+"
)
_STORAGE_ENGINE = re.compile(r"WiredTiger|Writing fatal message")


def _without_rows(line: str) -> str:
    try:
        entry = json.loads(line)
        kept = _without_documents(entry["attr"], bool(_STORAGE_ENGINE.search(entry["msg"])))
    except (ValueError, KeyError, TypeError, RecursionError):
        return re.sub(r"dup key:.*", REMOVED, line)
    return (
        line if kept == entry["attr"] else json.dumps(entry | {"attr": kept}, separators=(",", ":"))
    )


def _without_documents(value: object, is_safe_text: bool) -> object:
    if isinstance(value, dict):
        return {
            name: REMOVED
            if _ROWS.fullmatch(name)
            else _without_documents(inner, is_safe_text or bool(_SAFE_TEXTS.fullmatch(name)))
            for name, inner in value.items()
        }
    if isinstance(value, list):
        return [_without_documents(item, is_safe_text) for item in value]
    return REMOVED if isinstance(value, str) and not is_safe_text else value


def _render(line: str) -> str:
    try:
        entry = json.loads(line)
        attributes = f" {json.dumps(entry['attr'])}" if "attr" in entry else ""
        return f"{entry['t']['$date']} {entry['s']} {entry['c']} {entry['msg']}{attributes}"
    except (ValueError, KeyError, TypeError):
        return line


MONGO_LOGS = LogPatterns(
    phases={
        "journal": (r"Opening WiredTiger", r"WiredTiger opened"),
        "oplog": (
            r"Recovering from (stable timestamp|an unstable checkpoint)",
            r"No oplog entries to apply for recovery|Completed oplog application for recovery",
        ),
    },
    ready="Waiting for connections",
    crash=r'^\{"t":\{[^}]*\},\s*"s":"F"',
    error=r'^\{"t":\{[^}]*\},\s*"s":"[EF]"|^[^{]',
    render=_render,
    without_rows=_without_rows,
)
