"""When a listed bug is accepted, and so leaves a result green."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pullplug.bugs.bug import Bug
from pullplug.bugs.catalog import FOLDER
from pullplug.engines.contents import DATABASE
from pullplug.results.causes import Cause
from pullplug.results.model import Finding, Kind
from pullplug.text import check_choice

MIGRATION, CONFIG, STANDALONE = "migration", "config", "standalone"
"""What a user can bring, besides data, an application and single settings."""
ALL, NONE = "all", "none"
_BASELINE = {"log_bin": "ON", "sync_binlog": "1"}


@dataclass(frozen=True)
class AtStake:
    """What of the user's a scenario ran with."""

    brought: Collection[str]
    users_names: Collection[str]
    settings: Mapping[str, str]
    """As the server reported them."""
    has_application: bool


def check_accepted(values: Sequence[str]) -> tuple[str, ...]:
    """Refuse a value of --accept-known that names no bug."""
    ids = sorted(path.stem for path in FOLDER.glob("*.toml")) if values else []
    for value in values:
        check_choice("listed bug", value, (ALL, NONE, *ids), "--accept-known")
    return tuple(values)


def is_accepted(bug: Bug, finding: Finding, accepted: Collection[str], stake: AtStake) -> bool:
    """By default it is, unless the harm is to something that the user brought."""
    if ALL in accepted or bug.id in accepted:
        return True
    if NONE in accepted or MIGRATION in stake.brought:
        return False
    return not (_harms_users_data(finding, stake) or _needs_users_config(bug, finding, stake))


def _harms_users_data(finding: Finding, stake: AtStake) -> bool:
    if finding.kind in (Kind.NO_RECOVERY, Kind.UNEXPECTED_CRASH):
        return bool(stake.users_names or stake.has_application)
    places = (name.partition(".") for name in finding.objects)
    names = {name if database == DATABASE and name else database for database, _, name in places}
    return not names.isdisjoint(stake.users_names)


def _needs_users_config(bug: Bug, finding: Finding, stake: AtStake) -> bool:
    if Cause.STANDALONE_MAJORITY in finding.causes:
        return STANDALONE in stake.brought
    return any(
        stake.settings.get(name, _BASELINE[name]) != _BASELINE[name]
        for name in bug.settings
        if CONFIG in stake.brought or name in stake.brought
    )
