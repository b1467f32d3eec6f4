"""Each vendor's part of the advice on a user's config: which results to show, what to change."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping

from pullplug.builds.spec import parse_version
from pullplug.checks.confirmation import POSIX
from pullplug.engines.identity import MONGO_FAMILIES
from pullplug.engines.mongo.options import JOURNAL
from pullplug.engines.sql.clustering import ASYNCHRONOUS, NOT_REBUILT, RELAY_LOG_RECOVERY, SEMI_SYNC
from pullplug.engines.sql.durability import REDO_LOG, SAFE_VALUES, durability
from pullplug.history.events import Hazard
from pullplug.results.model import ConfigUse, Dbms, Result

_HARMS = {
    Hazard.POWER_CUT: "lose commits",
    Hazard.BINLOG: "leave the binlog short",
    Hazard.CORRUPTION: "leave pages that cannot be repaired",
}


def used_as_given(result: Result) -> bool:
    """Whether a result ran with the user's durability settings, and none of the scenario's."""
    return bool(result.config and not result.config.overridden and not result.control)


def by_setup(config: ConfigUse, results: list[Result]) -> list[tuple[str, list[Result]]]:
    """Group one server's results by MongoDB's write concern. SQL has one group, with no title."""
    if not any(result.dbms.family in MONGO_FAMILIES for result in results):
        return [("", list(filter(used_as_given, results)))]
    yours = "standalone" if config.standalone else "replica set"
    groups: dict[tuple[bool, bool, str], list[Result]] = defaultdict(list)
    for result in (r for r in results if "writeConcern" in r.settings):
        shape, concern = result.settings["replication"], json.loads(result.settings["writeConcern"])
        title = f"With {json.dumps(concern, sort_keys=True)}, {shape}"
        title += ", as in your file" if shape == yours else ", unlike your file"
        if result.config and result.config.overridden:
            title += f" (but with {', '.join(result.config.overridden)})"
        groups[shape != yours, not used_as_given(result), title].append(result)
    return [(title, group) for (*_, title), group in sorted(groups.items())]


def changes_to_make(config: ConfigUse, results: list[Result]) -> Iterator[str]:
    """Say which lines of the file to change, going by one server's results."""
    if results[0].dbms.family in MONGO_FAMILIES:
        return _mongo_changes(config, results)
    return _sql_changes(config, list(filter(used_as_given, results)))


def remedy(setting: str, config: ConfigUse | None) -> str:
    """Say what to do about a NAME=VALUE that allowed a finding."""
    name = setting.partition("=")[0]
    if name == "writeConcern":
        return 'Write with w: "majority" and j: true.'
    if setting == POSIX:
        return "Keep the binlog on ext4 or XFS, where a file's sync makes its name durable too."
    if name == RELAY_LOG_RECOVERY:
        return f"Set {name}=ON on the replicas."
    if name == "ENGINE":
        return "Store the table in InnoDB."
    if name == REDO_LOG:
        return "Run ALTER INSTANCE ENABLE INNODB REDO_LOG as soon as the import has ended."
    if name.startswith("level "):
        return "Choose a stronger level or settings, or demand a weaker model."
    if setting == NOT_REBUILT:
        return "Rebuild it from a backup of the new source before it follows."
    if setting == ASYNCHRONOUS:
        line = config.places.get(SEMI_SYNC) if config else None
        return (
            f"{f'Change {line} to' if line else 'Set'} {SEMI_SYNC}=ON, and turn on "
            "rpl_semi_sync_slave_enabled on the replicas (in MySQL 8.4: source and replica)."
        )
    place = config.places.get(name) if config else None
    if name.startswith("rpl_semi_sync") and name.endswith("timeout"):
        where = f"at {place}" if place else "under [mysqld]"
        return f"Raise {name} {where} above your longest outage. Writes then stop for that long."
    if setting.startswith("w:"):
        return 'Write with w: "majority".'
    if name not in SAFE_VALUES:
        return f"Change {place or name}."
    safe = f"{name}={SAFE_VALUES[name]}"
    return f"Change {place} to {safe}." if place else f"Set {safe}."


def _sql_changes(config: ConfigUse, results: list[Result]) -> Iterator[str]:
    settings = next((result.settings for result in results if result.settings), {})
    harms: dict[str, list[str]] = defaultdict(list)
    lossy = durability("", {k: v for k, v in settings.items() if k != REDO_LOG}).lossy
    for harm, effect in _HARMS.items():
        for setting in lossy.get(harm, ()):
            harms[setting].append(effect)
    for setting, effects in harms.items():
        name = setting.partition("=")[0]
        safe, place = f"{name}={SAFE_VALUES[name]}", config.places.get(name)
        action = f"Change {place} to {safe}" if place else f"Add {safe} under [mysqld]"
        cause = setting if place else f"the default, {setting}"
        crash = "even a kill" if setting in lossy.get(Hazard.KILL, ()) else "a power cut"
        yield f"{action}. With {cause}, {crash} can {' and '.join(effects)}."
    exposed = settings and _leaves_ddl_exposed(results[0].dbms, settings)
    if exposed:
        why = "sync_binlog is not 1" if settings.get("log_bin") == "ON" else "the binlog is off"
        yield (
            f"DDL is exposed, since {why}: this server does not sync the directory after it, so a "
            "power cut within seconds of an acknowledged ALTER, RENAME or DROP can undo it or "
            "leave the table unreadable. On ext4 and XFS, log_bin with sync_binlog=1 covers that, "
            "as does running `sync` after each statement. The scenarios in directories/ test it."
        )
    if settings and not harms and not exposed:
        yield "None of the durability settings that the server reports needs changing."


def _leaves_ddl_exposed(dbms: Dbms, settings: Mapping[str, str]) -> bool:
    """MySQL syncs directories from 8.0 on. For the others, only a synced binlog makes up for it."""
    syncs_directories = dbms.family != "mariadb" and parse_version(dbms.version) >= (8,)
    return not syncs_directories and settings.get("sync_binlog") != "1"


def _mongo_changes(config: ConfigUse, results: list[Result]) -> Iterator[str]:
    blamed = {s for r in results if used_as_given(r) for f in r.findings for s in f.settings}
    if any(result.settings.get(JOURNAL) == "false" for result in results):
        yield f"Change {config.places.get(JOURNAL)} to {JOURNAL}: true, or no write is safe."
    elif any(setting.startswith("writeConcern") for setting in blamed):
        yield "No line of the file prevents this: the application must write with j: true."
    yield "--write-concern tests the one that your application uses."
