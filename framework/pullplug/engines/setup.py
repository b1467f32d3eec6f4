"""The settings that a node is asked to run with, before any vendor's syntax."""

import re
from dataclasses import dataclass, field
from typing import Any

from pullplug.engines.identity import FAMILY_NAMES, MONGO_FAMILIES, belongs
from pullplug.errors import PullplugError
from pullplug.text import REMOVED, check_choice

Option = tuple[str, str | None]
"""A name and its value, or None for a bare flag."""


@dataclass(frozen=True)
class Setting:
    """One `[FAMILY:]NAME=VALUE`."""

    family: str | None
    name: str
    value: str | None

    def applies_to(self, family: str) -> bool:
        if self.family:
            return belongs(family, self.family)
        # MariaDB's key caches have dotted names too, and need their family spelt out.
        return ("." in self.name) == (family in MONGO_FAMILIES)


@dataclass(frozen=True)
class Setup:
    options: tuple[Option, ...] = ()
    """In order: the last of a name wins."""
    baseline: bool = True
    """Start from the small, fully durable baseline, and not from the vendor's defaults."""
    redo_mb: int | None = None
    replica_set: str = ""
    """The name of MongoDB's replica set; empty for a standalone server."""
    write_concern: dict[str, Any] = field(default_factory=lambda: {"w": "majority", "j": True})
    env: dict[str, str] = field(default_factory=dict)
    defaults: tuple[Option, ...] = ()
    """A topology's preferences, which `options` override."""
    cluster: tuple[Option, ...] = ()
    """What makes the node part of its cluster. These override `options`."""
    encrypted: bool = False
    users_mb: int = 0
    """The size of the user's own data, if the node starts from that."""
    elsewhere: tuple[str, ...] = ()
    """The folders outside that datadir in which it has tables."""

    def __post_init__(self) -> None:
        # A replay runs without an option whose value was removed, as the server might refuse it.
        object.__setattr__(self, "options", tuple(o for o in self.options if o[1] != REMOVED))


def effective_value(name: str, value: str | None) -> str | None:
    """The server reads skip-log-bin as OFF with any value but 0, which turns it on again."""
    if re.match(r"(loose[-_])?(skip|disable)[-_]", name, re.I):
        return "ON" if value == "0" else "OFF"
    return value


def parse_setting(text: str) -> Setting:
    key, equals, value = text.partition("=")
    family, _, name = key.strip().rpartition(":")
    if family:
        check_choice("family", family, FAMILY_NAMES, f"The setting {key.strip()!r}")
    name = name.removeprefix("--")
    if not re.fullmatch(r"[A-Za-z][\w.-]*", name, re.ASCII):
        raise PullplugError(
            f"{text!r} is not a setting. Write [FAMILY:]NAME=VALUE, as in sync_binlog=0."
        )
    return Setting(family or None, name, value.strip() if equals else None)
