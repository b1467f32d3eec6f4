"""Which settings of a running SQL server allow which harm."""

from collections.abc import Callable, Mapping

from pullplug.history.events import Durability

_SHOWN = (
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
)
_UNSYNCED = ("nosync", "littlesync", "O_DIRECT_NO_FSYNC")
_HAZARDS: tuple[tuple[str, Callable[[str], bool], tuple[str, ...]], ...] = (
    ("innodb_flush_log_at_trx_commit", lambda value: value == "0", ("kill", "power_cut")),
    ("innodb_flush_log_at_trx_commit", lambda value: value == "2", ("power_cut",)),
    ("rocksdb_flush_log_at_trx_commit", lambda value: value == "0", ("kill", "power_cut")),
    ("rocksdb_flush_log_at_trx_commit", lambda value: value == "2", ("power_cut",)),
    # With a binlog, its sync is the commit: the engine syncs only the prepare.
    ("sync_binlog", lambda value: value != "1", ("power_cut", "binlog")),
    # Without fsync, O_DIRECT leaves writes in the disk's own cache.
    ("innodb_flush_method", lambda value: value in _UNSYNCED, ("power_cut", "corruption")),
    ("debug_no_sync", lambda value: value == "ON", ("power_cut", "corruption")),
    ("innodb_doublewrite", lambda value: value in ("OFF", "DETECT_ONLY"), ("corruption",)),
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
    settings = {name: variables[name] for name in _SHOWN if name in variables}
    if settings.get("log_bin") != "ON":
        settings.pop("sync_binlog", None)
    lossy: dict[str, list[str]] = {}
    for name, is_unsafe, harms in _HAZARDS:
        if name in settings and is_unsafe(settings[name]):
            for harm in harms:
                lossy.setdefault(harm, []).append(f"{name}={settings[name]}")
    return Durability(node, settings, lossy)
