"""Which values of server options may be shown. Any value that is not known to be safe may not."""

import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(
    r"(password|passwd|passphrase|pwd|secret|token|credentials?|(?<![a-z])(db|sql|mysql|mongo|root|admin|app|user)?(pw|pass)"
    r"|sst_auth|authentication_string|(api|access|private|secret|master|encrypt|encryption|file)_?key)"
    r"\d*$"
)
_FOLDER_VARIABLES = ("PWD", "OLDPWD")
_URL_PASSWORD = re.compile(r"://[^/\s:]*:[^/\s]+@")
_SWITCH = re.compile(r"|0|1|on|off|true|false|yes|no|null|default|force\w*", re.I)
_NUMBER = re.compile(r"[+-]?\d{1,20}(\.\d+)?([kmgtpe]i?b?)?", re.I)
_PATH = re.compile(r"\.{0,2}/[\w./+-]*")
_WORDS = re.compile(r"[\w \t\n,;=%+.:*/()\[\]<>~\"&|-]*")

# The options whose text is a choice among the server's own words, or the name of a thing.
_SQL_OPTIONS = re.compile(
    r"(innodb|aria|myisam|rocksdb|binlog|gtid|optimizer|performance_schema|character_sets?|collation"
    r"|log|relay_log|replicate|session_track|thread_pool|transaction|tx|lc|ft|debug|ssl|tls)(_.*)?"
    r"|(.*_)?(mode|format|method|algorithms?|type|engines?|repository|conversions|errors|policy"
    r"|action|point|consistency|unit|strategy|flags|verbosity|handling|priority|plugin|time_zone"
    r"|file|filename|dirs?|directories|path|host|user|address|seeds|allowlist|whitelist|name)"
    r"|(early_)?plugin_(load(_add)?|maturity)|keyring_file_data|secure_(file_priv|timestamp)"
    r"|wsrep_(provider(_options)?|certification_rules|debug|reject_queries|sr_store|sst_donor)"
    r"|group_replication_communication_stack|concurrent_insert|delay_key_write|event_scheduler"
    r"|old_alter_table|slave_run_triggers_for_rbr|system_versioning_alter_history|use_stat_tables"
    r"|terminology_use_previous|updatable_views_with_limit|persist_only_admin_x509_subject"
)
_MONGO_OPTIONS = re.compile(
    r"(storage|replication|sharding|operationprofiling)\..*|net\.bindip|setparameter\..*(mode|method)"
)
# These are paths, with whatever characters the folders of this machine have.
_PLACES = re.compile(
    r"(base|data|tmp)dir|(plugin|lc_messages)_dir|socket|pid_file|secure_file_priv|storage\.dbpath"
)


def is_secret_name(name: str) -> bool:
    """Whether an option, a key or a variable is named like a password, a token or a key."""
    return bool(_SECRET_NAME.search(name.lower().replace("-", "_")))


def secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Those that are named like a secret, or hold a URL with a password."""
    return {
        name: value
        for name, value in environment.items()
        if (is_secret_name(name) and name not in _FOLDER_VARIABLES) or _URL_PASSWORD.search(value)
    }


def is_safe_option(name: str, value: str) -> bool:
    """Whether this value of a server's option is known to hold no secret."""
    name = re.sub(r"^(\w+:)?_*(loose_)?", "", name.lower().replace("-", "_"))
    if _SWITCH.fullmatch(value) or _PLACES.fullmatch(name):
        return True
    if is_secret_name(name):
        return False
    if _NUMBER.fullmatch(value) or _PATH.fullmatch(value):
        return True
    listed = _SQL_OPTIONS.fullmatch(name) or _MONGO_OPTIONS.fullmatch(name)
    # A value may be a list of further options, as wsrep_provider_options is.
    inner_names = re.findall(r"(?<![\w.-])([\w.-]+)\s*=", value)
    return bool(listed and _WORDS.fullmatch(value)) and not any(map(is_secret_name, inner_names))
