"""Which options of a my.cnf a test server may have.

A number or a switch cannot lead outside the server, so it is kept unless a rule names it. Text is
kept only if neither its name nor its value looks like a place.
"""

import re
from collections.abc import Sequence

import psutil

from pullplug.engines.config.cluster_rules import take_cluster_tuning
from pullplug.engines.config.model import MEGABYTE, Adapted, Entry, UserConfig
from pullplug.engines.config.server_options import ServerOptions, plain_name
from pullplug.engines.identity import Identity
from pullplug.engines.sql.options import OWNED
from pullplug.errors import PullplugError
from pullplug.results.model import ConfigChange

_OUTSIDE = "it may lead outside the test server"
_ALONE = "The file is that of a cluster's node, which was tested alone: its peers may have more."
_CLEAR = "Encryption at rest was off, since the real keys are never opened."
_ENGINES = "Only InnoDB tables were tested, and the file makes another engine the default."
_DEDICATED = (
    "innodb_dedicated_server was off, so the sizes and the flush method that it picks were not "
    "tested. --full-size keeps it."
)

# The first whose pattern matches the whole name decides: pattern, reason, caveat.
_DROPPED = (
    (OWNED.pattern, "pullplug sets its own", ""),
    (r"plugin_dir|secure_file_priv|core_file|lc_messages.*|language", "pullplug sets its own", ""),
    (r"log_error_.*|log_syslog.*|syslog.*|log_(basename|warnings)|silent_startup",
     "pullplug reads the log in its usual form", ""),
    (r"wsrep_(provider|cluster_address)|group_replication_group_name",
     "it would join the real cluster", _ALONE),
    (r"(wsrep|pxc|group_replication|ndb).*", "it belongs to the real cluster", ""),
    (r"rpl_semi_sync_.*|replicate_.*|report_.*|init_rpl_role|master_(host|user)",
     "it belongs to the real replicas", ""),
    (r"binlog_(do|ignore)_db", "the binlog must hold the test's database to be checked", ""),
    (r"block_encryption_mode|table_encryption_privilege_check", "it bears on no recovery", ""),
    (r".*encrypt.*|keyring.*|.*key_management.*", "it needs the real keys", _CLEAR),
    (r"(early_)?plugin_load(_add)?", "a plugin may reach outside the test server", ""),
    (r"init_(file|connect|slave|replica)", "it runs statements of the real server's", ""),
    (r"(.*_)?(ssl|tls|rsa)(_.*)?|.*secure_transport|auto_generate_certs|mandatory_roles"
     r"|.*(password|passwd|pwd|secret|token$|credential|auth(_|$|entication)).*",
     "the test server has accounts and certificates of its own", ""),
    (r"(.*_)?(port|socket)|mysqlx_.*|admin_.*|feedback.*|percona_telemetry.*", _OUTSIDE, ""),
    (r"(super_|innodb_|transaction_|tx_)?read_only|offline_mode|innodb_force_recovery",
     "the test must write", ""),
    (r"help|verbose|version|bootstrap|initialize.*|validate_config|upgrade|tc_heuristic_recover"
     r"|(debug_)?(gdb|exit_info)|debug|print_defaults|no_defaults|login_path",
     "it is an action, and no setting", ""),
    (r"memlock|(super_)?large_pages|innodb_numa_interleave",
     "it would take memory that the real server needs", ""),
)  # fmt: skip
_PLACE_NAME = re.compile(
    r"(?!(character_set|collation)_)"
    r"(.*_)?(file|files|filename|\w*dir|dirs|directory|directories|\w*path|home|index|host|hosts"
    r"|hostname|addr|address|addresses|url|uri|endpoint|proxy|peers?|seeds|servers?|networks"
    r"|\w+list|cmd|command|script|program|lib|library|user|username|group|key)"
    r"|relay_log|log_(tc|isam|ddl_recovery)"
)
_PLAIN_VALUE = re.compile(r"[\w ,=%+-]*|[+-]?\d+[.:]\d+|[\w ,=%-]*%=\w+", re.ASCII)
# Plugins that the real datadir may have installed, which brings their options with it.
_PLUGINS = re.compile(
    r"(audit|server_audit|clone|connection_control|cracklib|query_response_time|thread_pool|rocksdb"
    r"|tokudb|spider|connect|s3|handlersocket|mysql_firewall|rewriter|version_tokens|sql_error_log"
    r"|daemon_memcached|pam|gssapi|disks|metadata_lock_info|query_cache_info|provider)(_.*)?|.*\..*"
)
_SERVER_GROUP = re.compile(r"\s*(mysqld(?!ump)|mariadb(d|$|-\d)|server|gal)")
_CAPS_MB = {
    "innodb_buffer_pool_size": 256,
    "innodb_buffer_pool_size_max": 256,
    "innodb_buffer_pool_size_auto_min": 128,
    "innodb_buffer_pool_chunk_size": 128,
    "innodb_redo_log_capacity": 128,
    "innodb_log_file_size": 96,
}
# A key cache's name is a prefix too, as in hot.key_buffer_size.
_PREFIX = re.compile(r"(loose|skip|disable|enable|maximum|autoset)_|\w+\.(?=key_)")
_BUFFER = re.compile(r"(?!max_).*(buffer|cache)_size|(tmp|max_heap)_table_size|log_tc_size")
_BUFFER_MB = 64
_COUNTS = {
    "innodb_log_files_in_group": 2,
    "max_connections": 1000,
    "innodb_buffer_pool_instances": 2,
}
_SHARED_MEMORY = (
    "innodb_buffer_pool_size",
    "innodb_log_buffer_size",
    "key_buffer_size",
    "query_cache_size",
    "aria_pagecache_buffer_size",
)
_SERVER_BYTES = 400 * MEGABYTE
_OFF = ("0", "off", "false", "none")
_ON = (None, "1", "on", "true", "yes")


def adapt_sql(
    configs: Sequence[UserConfig],
    identity: Identity,
    server_options: ServerOptions,
    full_size: bool,
) -> Adapted:
    rules = _Rules(identity, server_options, full_size)
    for config in configs:
        rules.check_groups(config)
        for entry in config.entries:
            if entry.group in server_options.groups:
                rules.take(entry)
    return rules.finish()


class _Rules:
    def __init__(self, identity: Identity, server_options: ServerOptions, full_size: bool) -> None:
        self._identity = identity
        self._server_options = server_options
        self._full_size = full_size
        self._adapted = Adapted()
        self._asked: dict[str, int] = {}
        self._used: dict[str, int] = {}
        self._plugins: set[str] = set()
        self._dedicated = False

    def check_groups(self, config: UserConfig) -> None:
        unread = [(g, place) for g, place in config.groups if g not in self._server_options.groups]
        if unread and len(unread) == len(config.groups):
            raise PullplugError(
                f"{unread[0][1]}: {self._identity} reads none of this file's groups, such as "
                f"[{unread[0][0]}]. It reads [{'], ['.join(self._server_options.groups)}]."
            )
        filled = {entry.group for entry in config.entries}
        for group, place in unread:
            if group in filled and _SERVER_GROUP.match(group):
                why = f"dropped: {self._identity} does not read this group"
                self._adapted.changes.append(ConfigChange(f"[{group}]", place, why))

    def take(self, entry: Entry) -> None:
        adapted = self._adapted
        prefix, key = self._parse_name(entry)
        negated = re.search("skip_|disable_", prefix)
        on = not negated and (entry.value and entry.value.lower()) in _ON
        if take_cluster_tuning(adapted, entry, key, on):
            return None
        if "plugin_load" in key:
            self._plugins.update(re.findall(r"(?:ha_)?([a-z_]{4,}?)(?:\.so|=)", entry.value or ""))
        if key == "log_bin" and not negated:
            if entry.value == "binlog":
                return adapted.keep(entry, key)
            return adapted.replace(entry, key, "binlog", "the binlog goes into the test's datadir")
        if key == "innodb_temp_data_file_path":
            limit = re.search(r":max:\d+[KMG]?$", entry.value or "", re.I)
            value = f"ibtmp1:12M:autoextend{limit[0] if limit else ''}"
            if value == entry.value:
                return adapted.keep(entry, key)
            return adapted.replace(entry, key, value, "the file goes into the test's datadir")
        if re.fullmatch(r"(default|enforce)_storage_engine", key):
            if (entry.value or "innodb").lower() != "innodb":
                return adapted.drop(entry, "the workloads use InnoDB", _ENGINES)
        elif key == "innodb_dedicated_server":
            self._dedicated = on
            if on and not self._full_size:
                return adapted.drop(entry, "it would take most of the memory", _DEDICATED)
        elif key == "innodb_use_native_aio" and on:
            why = "turned off under the I/O tap, which cannot follow asynchronous writes"
            adapted.changes.append(ConfigChange(entry.name, entry.place, why))
        elif key != "log_bin" and (reason := self._reason_to_drop(key, entry.value)):
            unused = (entry.value or "").lower() in _OFF or "skip" in prefix
            return adapted.drop(entry, reason[0], "" if unused else reason[1])
        self._keep_scaled(entry, prefix + key, key)

    def finish(self) -> Adapted:
        adapted = self._adapted
        adapted.redo_bytes = None if self._dedicated else self._redo(self._asked)
        adapted.disk_bytes = self._redo(self._used) + _SERVER_BYTES
        shared = sum(self._number(self._used, name) for name in _SHARED_MEMORY)
        adapted.memory_bytes = shared + _SERVER_BYTES
        if self._dedicated and self._full_size and "innodb_buffer_pool_size" not in self._used:
            adapted.memory_bytes += psutil.virtual_memory().total * 3 // 4
        return adapted

    def _parse_name(self, entry: Entry) -> tuple[str, str]:
        """Split a name into its prefixes, such as loose_ and skip_, and the option's full name."""
        name, known = plain_name(entry.name.removeprefix("--")), self._server_options.takes_text
        if not re.fullmatch(r"[a-z][\w.]*", name, re.ASCII):
            raise PullplugError(
                f"{entry.place}: this is not an option. Write NAME or NAME=VALUE, or put # before "
                "a comment."
            )
        prefix = ""
        while found := _PREFIX.match(name):
            if name in known and not OWNED.fullmatch(name[found.end() :]):
                break
            prefix, name = prefix + found[0], name[found.end() :]
        if name not in known and self._identity.family == "mariadb":
            # MariaDB takes any unambiguous beginning of a name.
            longer = [option for option in known if option.startswith(name)]
            if len(longer) == 1:
                return self._parse_name(Entry(prefix + longer[0], None, entry.place))
        return prefix, name

    def _reason_to_drop(self, key: str, value: str | None) -> tuple[str, str] | None:
        for pattern, why, caveat in _DROPPED:
            if re.fullmatch(pattern, key):
                return why, caveat
        takes_text = self._server_options.takes_text.get(key)
        if takes_text is None and (_PLUGINS.fullmatch(key) or key.startswith((*self._plugins,))):
            return "it belongs to a plugin that is not loaded", ""
        if takes_text is False:
            return None
        if _PLACE_NAME.fullmatch(key) or not _PLAIN_VALUE.fullmatch(value or ""):
            return _OUTSIDE, ""
        return None

    def _keep_scaled(self, entry: Entry, name: str, key: str) -> None:
        megabytes = _CAPS_MB.get(key) or (_BUFFER_MB if _BUFFER.fullmatch(key) else None)
        cap = megabytes * MEGABYTE if megabytes else _COUNTS.get(key)
        if cap is None or entry.value is None or entry.value == "-1":
            return self._adapted.keep(entry, name)
        found = re.fullmatch(r"\+?(\d{1,20})(?:([kmgtpe])i?b?)?", entry.value.lower(), re.ASCII)
        if not found:
            raise PullplugError(
                f"{entry.place}: {entry.name} needs a whole number, perhaps with K, M, G or T "
                "after it, as in 512M."
            )
        size = int(found[1]) << 10 * " kmgtpe".index(found[2] or " ")
        if name.removeprefix("loose_") == key:
            self._asked[key] = size
            self._used[key] = size if self._full_size else min(size, cap)
        if self._full_size or size <= cap:
            return self._adapted.keep(entry, name)
        value = f"{megabytes}M" if megabytes else str(cap)
        self._adapted.replace(entry, name, value, f"scaled down from {entry.value}")

    def _number(self, sizes: dict[str, int], name: str) -> int:
        default = self._server_options.defaults.get(name, "")
        return sizes.get(name, int(default) if default.isdigit() else 0)

    def _redo(self, sizes: dict[str, int]) -> int:
        capacity = "innodb_redo_log_capacity"
        size, count = "innodb_log_file_size", "innodb_log_files_in_group"
        known = self._server_options.takes_text
        older = size in known and (size in sizes or count in sizes)
        if capacity in known and (capacity in sizes or not older):
            return self._number(sizes, capacity)
        single = self._identity.family == "mariadb" and self._identity.version >= (10, 5)
        return self._number(sizes, size) * (1 if single else self._number(sizes, count))
