"""Which settings of a running SQL server allow which harm."""

from collections.abc import Callable, Mapping

from pullplug.history.events import Durability, Hazard

REDO_LOG = "innodb_redo_log_enabled"
SHOWN = (
    "innodb_flush_log_at_trx_commit",
    "innodb_flush_log_at_timeout",
    "innodb_flush_method",
    "innodb_doublewrite",
    "innodb_page_size",
    "innodb_redo_log_capacity",
    "innodb_log_file_size",
    "innodb_log_files_in_group",
    "innodb_buffer_pool_size",
    "log_bin",
    "sync_binlog",
    "binlog_format",
    "gtid_mode",
    "debug_no_sync",
    "rocksdb_flush_log_at_trx_commit",
    REDO_LOG,
)
_ANY_CRASH, _DAMAGE = (Hazard.KILL, Hazard.POWER_CUT), (Hazard.POWER_CUT, Hazard.CORRUPTION)
_UNSYNCED = ("nosync", "littlesync", "O_DIRECT_NO_FSYNC")
_HAZARDS: tuple[tuple[str, Callable[[str], bool], tuple[Hazard, ...]], ...] = (
    ("innodb_flush_log_at_trx_commit", lambda value: value == "0", _ANY_CRASH),
    ("innodb_flush_log_at_trx_commit", lambda value: value == "2", (Hazard.POWER_CUT,)),
    ("rocksdb_flush_log_at_trx_commit", lambda value: value == "0", _ANY_CRASH),
    ("rocksdb_flush_log_at_trx_commit", lambda value: value == "2", (Hazard.POWER_CUT,)),
    # With a binlog, its sync is the commit: the engine syncs only the prepare.
    ("sync_binlog", lambda value: value != "1", (Hazard.POWER_CUT, Hazard.BINLOG)),
    # Without fsync, O_DIRECT leaves writes in the disk's own cache.
    ("innodb_flush_method", lambda value: value in _UNSYNCED, _DAMAGE),
    (REDO_LOG, lambda value: value == "OFF", (*_ANY_CRASH, Hazard.CORRUPTION)),
    ("debug_no_sync", lambda value: value == "ON", _DAMAGE),
    ("innodb_doublewrite", lambda value: value in ("OFF", "DETECT_ONLY"), (Hazard.CORRUPTION,)),
)
SAFE_VALUES = {
    "innodb_flush_log_at_trx_commit": "1",
    "rocksdb_flush_log_at_trx_commit": "1",
    "sync_binlog": "1",
    "innodb_flush_method": "O_DIRECT",
    "debug_no_sync": "OFF",
    "innodb_doublewrite": "ON",
}


def durability(node: str, variables: Mapping[str, str]) -> Durability:
    settings = {name: variables[name] for name in SHOWN if name in variables}
    if settings.get("log_bin") != "ON":
        settings.pop("sync_binlog", None)
    lossy: dict[Hazard, list[str]] = {}
    for name, is_unsafe, harms in _HAZARDS:
        if name in settings and is_unsafe(settings[name]):
            for harm in harms:
                lossy.setdefault(harm, []).append(f"{name}={settings[name]}")
    return Durability(
        node, settings, lossy, page_bytes=int(settings.get("innodb_page_size", 16384))
    )
