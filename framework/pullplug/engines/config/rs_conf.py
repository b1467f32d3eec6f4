"""Reads what `rs.conf()` prints in mongosh or the old shell, or the same as JSON."""

import re
from pathlib import Path
from typing import Any

import yaml

from pullplug.engines.config.text import read_lines
from pullplug.errors import PullplugError

_WRAPPED = re.compile(r"""\b(?:Long|Number(?:Long|Int)|Int32|Double)\(["']?(-?[\d.]+)["']?\)""")
_OTHER_CALL = re.compile(r"\b(?:ObjectId|Timestamp|ISODate)\([^)]*\)")
_JSON_NUMBER = re.compile(r"""\{\s*"\$number\w+"\s*:\s*"(-?[\d.]+)"\s*\}""")
_NUMBERS = (
    "heartbeatIntervalMillis",
    "heartbeatTimeoutSecs",
    "electionTimeoutMillis",
    "catchUpTimeoutMillis",
    "catchUpTakeoverDelayMillis",
)
_JOURNAL = "writeConcernMajorityJournalDefault"
_MEMBER_DEFAULTS = {"priority": 1, "votes": 1, "arbiterOnly": False}


def read_rs_conf(given: str, here: Path) -> dict[str, Any]:
    """Read the fields that decide how a set fails over, without its members' hosts.

    `given` is a file, or the document itself.
    """
    inline = given.startswith("{")
    path = Path("--rs-conf") if inline else here / Path(given).expanduser()
    document = _parse(given if inline else "\n".join(read_lines(path)), path)
    document = document.get("config", document)  # As replSetGetConfig answers.
    settings = document.get("settings") if isinstance(document, dict) else None
    if not isinstance(settings, dict):
        raise PullplugError(f"{path} has no `settings`. Save the whole output of rs.conf().")
    kept = {name: settings[name] for name in (*_NUMBERS, "chainingAllowed") if name in settings}
    journal = {_JOURNAL: document[_JOURNAL]} if _JOURNAL in document else {}
    _check_types(kept | journal, path)
    members = {"members": read_members(document["members"], path)} if "members" in document else {}
    return {"settings": kept, **journal, **members}


def read_members(given: object, path: Path | str) -> list[dict[str, Any]]:
    if not isinstance(given, list) or not all(isinstance(each, dict) for each in given):
        raise PullplugError(f"In {path}, members must be a list of documents.")
    members = [
        {name: each.get(name, default) for name, default in _MEMBER_DEFAULTS.items()}
        for each in given
    ]
    for member, theirs in zip(members, given, strict=True):
        delay = theirs.get("secondaryDelaySecs", theirs.get("slaveDelay"))
        if "priority" not in theirs and (member["arbiterOnly"] or theirs.get("hidden") or delay):
            member["priority"] = 0
        member |= {"hidden": theirs["hidden"]} if theirs.get("hidden") else {}
        member |= {"secondaryDelaySecs": delay} if delay else {}
        _check_types(member, path)
    # The first node is the one that forms the set.
    return sorted(members, key=lambda member: (member["arbiterOnly"], -member["priority"]))


def _check_types(fields: dict[str, Any], path: Path | str) -> None:
    for name, value in fields.items():
        number = name in (*_NUMBERS, "priority", "votes", "secondaryDelaySecs")
        if type(value) not in ((int, float) if number else (bool,)):
            wanted = "a number" if number else "true or false"
            raise PullplugError(f"In {path}, {name} must be {wanted}, and is {value!r}.")


def _parse(text: str, path: Path) -> dict[str, Any]:
    # A pasted session has prompts around the document. Blank lines keep the numbering.
    start, end = text.find("{"), text.rfind("}")
    body = "\n" * text[:start].count("\n") + text[start : end + 1] if 0 <= start < end else "{}"
    body = _OTHER_CALL.sub("null", _JSON_NUMBER.sub(r"\1", _WRAPPED.sub(r"\1", body)))
    try:
        document: dict[str, Any] = yaml.safe_load(body.replace("\t", " "))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}," if mark else path
        cause = getattr(error, "problem", None) or "it cannot be parsed"
        raise PullplugError(f"{place} is not the output of rs.conf(): {cause}.") from None
    if not isinstance(document, dict):
        raise PullplugError(f"{path} is not the output of rs.conf().")
    return document
