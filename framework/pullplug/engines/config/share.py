"""A config written out again as one file that holds no secret, and runs as the original does."""

import json
import re

from pullplug.engines.config.model import Entry, UserConfig
from pullplug.engines.config.mongod_conf import OLD_STYLE
from pullplug.engines.safe_options import is_safe_option
from pullplug.engines.sql.options import option_line
from pullplug.text import REMOVED

_SERVER_GROUP = re.compile(r"(mysqld|mariadbd?)(-[\d.]+)?|(client-)?server|galera|mysql_cluster")
# With its slash, it is dropped like a path wherever this copy is run.
_MASK = f"{REMOVED}/"


def shareable(config: UserConfig) -> str:
    """Comments and other programs' groups are left out, since anything may be written there."""
    if config.mongo:
        entries = [e for e in config.entries if e.value is not None and e.group != OLD_STYLE]
        return "---\n" + "".join(f"{e.name}: {json.dumps(_value(e))}\n" for e in entries)
    group = next((name for name, _ in config.groups if _SERVER_GROUP.fullmatch(name)), "mysqld")
    lines = [f"[{group}]"]
    for entry in config.entries:
        if _SERVER_GROUP.fullmatch(entry.group) and re.fullmatch(r"[\w.-]+", entry.name):
            if entry.group != group:
                lines.append(f"[{(group := entry.group)}]")
            lines.append(option_line((entry.name, _value(entry))))
    return "\n".join(lines) + "\n"


def _value(entry: Entry) -> str | None:
    return entry.value if is_safe_option(entry.name, entry.value or "") else _MASK
