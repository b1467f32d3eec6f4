"""The option file of an SQL node."""

import re
from collections.abc import Iterable

from pullplug.builds.build import PLUGIN_FOLDERS, Build
from pullplug.engines.identity import Identity
from pullplug.engines.setup import Option, Setup, effective_value
from pullplug.engines.sql.account import ACCOUNT_FILE
from pullplug.engines.sql.encryption import keyring_for
from pullplug.engines.sql.messages import messages_file
from pullplug.errors import PullplugError
from pullplug.runtimes.ports import EVERYWHERE
from pullplug.runtimes.sandbox import Layout

_BASELINE: tuple[Option, ...] = (
    ("innodb_flush_log_at_trx_commit", "1"),
    ("innodb_doublewrite", "ON"),
    ("log_bin", "binlog"),
    ("sync_binlog", "1"),
    ("innodb_buffer_pool_size", "64M"),
    ("innodb_log_buffer_size", "4M"),
    ("key_buffer_size", "1M"),
    ("performance_schema", "OFF"),
)
_BASELINE_MYSQL: tuple[Option, ...] = (("gtid_mode", "ON"), ("enforce_gtid_consistency", "ON"))
_BASELINE_MARIADB: tuple[Option, ...] = (
    ("binlog_format", "ROW"),
    ("aria_pagecache_buffer_size", "8M"),
)
_BASELINE_REDO_MB = 32
SQL_FILE_DEFAULTS = {"log_bin_trust_function_creators": "ON", "max_allowed_packet": "1G"}
NO_GTIDS = {"loose_gtid_mode": "OFF", "loose_enforce_gtid_consistency": "OFF"}
"""With GTIDs on, MySQL refuses some ordinary statements."""
DEFER_FLUSH = {
    "innodb_max_dirty_pages_pct": "99",
    "innodb_max_dirty_pages_pct_lwm": "0",
    "loose_innodb_idle_flush_pct": "0",
    "event_scheduler": "OFF",
}
"""Without these, an idle server writes its pages within a second and recovery has nothing to do."""
_NO_TELEMETRY: tuple[Option, ...] = (("loose_percona_telemetry_disable", "1"),)
# PXC would wait 10 s before each stop, so that a proxy can notice.
_PROMPT_STOP: tuple[Option, ...] = (("loose_pxc_maint_transition_period", "0"),)

# These place the server and connect it to the harness.
OWNED = re.compile(
    r"datadir|basedir|tmpdir|socket|pid_file|port|bind_address|networking|user|log_error"
    r"|daemonize|chroot|defaults_.*|grant_tables|mysqlx|console"
)
_PROMISES = re.compile(
    r"innodb_flush_log_at_.*|innodb_flush_method|innodb_doublewrite|sync_.*|log_bin|gtid_mode"
    r"|binlog_format|debug_no_sync|rocksdb_flush_log_at_trx_commit|.*timeout"
)
# The setting without which no file has a role, or none of that role gets a call.
_NEEDED: dict[tuple[str, str | None], str] = {
    ("binlog", None): "log_bin",
    ("binlog_index", None): "log_bin",
    ("binlog", "sync"): "sync_binlog",
    ("doublewrite", None): "innodb_doublewrite",
    **{("data", call): "innodb_file_per_table" for call in ("create", "rename", "unlink")},
}
FIXED_AT_INITIALISATION = (
    "innodb_page_size",
    "innodb_data_file_path",
    "innodb_undo_tablespaces",
    "lower_case_table_names",
)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


def option_key(name: str) -> str:
    key = re.sub(r"^(loose_)?(skip_|disable_|enable_)?", "", name.lower().replace("-", "_"))
    if OWNED.fullmatch(key):
        raise PullplugError(
            f"pullplug sets {name} itself, to keep its servers apart from all others. Leave it "
            "out; --work-dir chooses the disk for datadirs."
        )
    return key


def is_protected_setting(key: str) -> bool:
    return bool(_PROMISES.fullmatch(key))


def disabling_setting(identity: Identity, setup: Setup, role: str, call: str | None) -> str | None:
    mariadb = identity.family == "mariadb"
    logs_by_default = not mariadb and identity.version >= (8,)
    values: dict[str, str | None] = {
        "log_bin": "binlog" if setup.baseline or logs_by_default else "OFF",
        "sync_binlog": "0" if mariadb and not setup.baseline else "1",
    }
    values |= {option_key(name): effective_value(name, value) for name, value in setup.options}
    for key in (_NEEDED.get((role, None)), _NEEDED.get((role, call))):
        if key and (values.get(key) or "").lower() in ("0", "off", "false"):
            return f"{key}={values[key]}"
    return None


def option_file(
    build: Build, identity: Identity, layout: Layout, setup: Setup, tapped: bool
) -> str:
    mariadb = identity.family == "mariadb"
    keyring = keyring_for(build, identity) if setup.encrypted else None
    sections: dict[str, Iterable[Option]] = {
        # 5.7 refuses a binlog without a server id.
        # Packaged builds would use /var/lib/mysql-files, and refuse to start without it.
        "Defaults": [
            ("server_id", "1"),
            ("secure_file_priv", str(layout.tmp)),
            *(_PROMPT_STOP if identity.family == "pxc" else ()),
        ],
        "Baseline": [
            *_BASELINE,
            *(_BASELINE_MARIADB if mariadb else _BASELINE_MYSQL),
            *_redo(identity, _BASELINE_REDO_MB),
        ]
        if setup.baseline
        else [],
        "Encryption": keyring.encrypting() if keyring else [],
        "Cluster defaults": setup.defaults,
        "Settings": [*setup.options, *(_redo(identity, setup.redo_mb) if setup.redo_mb else ())],
        "Cluster": setup.cluster,
        "Set by pullplug": [
            *_placement(build, mariadb, layout, tapped),
            *(keyring.loading(layout) if keyring else ()),
            *_listening(layout),
            *(_NO_TELEMETRY if identity.family in ("percona", "pxc") else ()),
        ],
    }
    lines = ["[mysqld]"]
    for title, options in sections.items():
        lines += [f"# {title}", *map(option_line, options)] if options else []
    if "wsrep_provider" in dict(setup.cluster):
        lines += ["[sst]", "sst-log-archive=0"]  # Old logs would go to a folder in /tmp.
    return "\n".join(lines) + "\n"


def _redo(identity: Identity, megabytes: int) -> list[Option]:
    if identity.family == "mariadb":
        return [("innodb_log_file_size", f"{megabytes}M")]
    if identity.version >= (8, 0, 30):
        return [("innodb_redo_log_capacity", f"{megabytes}M")]
    return [("innodb_log_file_size", f"{megabytes // 2}M"), ("innodb_log_files_in_group", "2")]


def _placement(build: Build, mariadb: bool, layout: Layout, tapped: bool) -> list[Option]:
    options: list[Option] = [
        ("basedir", str(build.base)),
        ("datadir", str(layout.data)),
        ("tmpdir", str(layout.tmp)),
        ("socket", str(layout.socket)),
        ("pid_file", str(layout.run / "db.pid")),
        ("core_file", None),
    ]
    if messages := messages_file(build):
        options.append(("lc_messages_dir", str(messages.parent.parent)))
    if plugins := build.find(*PLUGIN_FOLDERS):
        options.append(("plugin_dir", str(plugins)))
    if layout.as_root:
        options.append(("user", "root"))
    if tapped:
        # The tap cannot follow asynchronous I/O.
        options.append(("innodb_use_native_aio", "0"))
    if not mariadb:
        options += [
            ("log_error_verbosity", "3"),  # Recovery's phases are logged at this level.
            ("loose_mysqlx", "OFF"),
            ("loose_innodb_buffer_pool_in_core_file", "OFF"),
        ]
    return options


def _listening(layout: Layout) -> list[Option]:
    if not (layout.password or layout.peer):
        return [("skip_networking", None)]
    needs_password = layout.password and layout.first_boot
    account = [("init_file", str(layout.run / ACCOUNT_FILE))] if needs_password else []
    return [
        ("bind_address", EVERYWHERE if layout.peer else layout.host),
        ("port", str(layout.port)),
        ("skip_name_resolve", None),
        *account,
    ]


def option_line(option: Option) -> str:
    name, value = option
    if value is None:
        return name
    plain = re.fullmatch(r"[\w.,:/+-]+", value, re.ASCII)
    return f"{name}={value}" if plain else f'{name}="{value.translate(_ESCAPES)}"'
