"""The things that a scenario can require, and what to do when one is missing."""

from pullplug.text import check_choice

CAPABILITIES = {
    "server": "Name a server that this machine can get, with --dbms.",
    "tap": "Run `pullplug doctor` to see why.",
    "containers": "Use --dbms docker:IMAGE, with a Docker engine running.",
    "namespaces": "Allow user namespaces, run as root, or use --dbms-runtime docker.",
    "confinement": "Use Linux 5.5 or newer.",
    "settings": "Run the scenario without the setting that it conflicts with.",
    "own_data": "Give --dbms-data.",
    "sql": "Use a MySQL, Percona or MariaDB server.",
    "binlog": "Use an SQL server, and turn on log_bin in its settings.",
    "doublewrite": "Use an InnoDB server.",
    "undo": "Use an InnoDB server.",
    "redo": "Use an InnoDB server.",
    "journal": "Use a MongoDB server.",
    "transactions": "On MongoDB, use a replica set and not a standalone server.",
    "atomic_ddl": "Use MySQL 8.0, MariaDB 10.6 or newer.",
    "galera": "Use MariaDB with its Galera provider, or Percona XtraDB Cluster.",
    "group_replication": "Use MySQL or Percona Server 8.0.22 or newer, with its plugins.",
    "replication": "Use MySQL, Percona Server or MariaDB.",
    "replica_set": "Use a MongoDB server.",
    "sharding": "Use a MongoDB build that has mongos.",
    "hot_backup": "Use a native build with mariadb-backup, xtrabackup or the clone plugin.",
    "dump": "Use a native SQL build that has mysqldump and the mysql client.",
    "tools": "Use Linux, with a Debian mirror and conda-forge in reach.",
    "upgrade": "Name a newer server of the same family, with --dbms or --upgrade-to.",
    "encryption": "Use an SQL build that has its file keyring.",
    "myrocks": "Use MariaDB or Percona Server with ha_rocksdb.so.",
    "sysbench": "Install sysbench.",
    "haproxy": "Install HAProxy, and put it on the PATH.",
    "hole_punching": "Give a --work-dir on ext4, XFS or tmpfs.",
    "rsync": "Install rsync.",
    "fast_clock": "Run `pullplug doctor` to see why.",
    "movable_clock": "Use a native SQL server, or a native MongoDB before 8.0.",
    "page_compression": "Use MariaDB, or MySQL 8.0 or newer.",
    "session_tablespaces": "Use MySQL 8.0.13 or newer.",
    "semaphore_watchdog": "Use MySQL, or MariaDB before 10.6.",
    "dictionary_watchdog": "Use MariaDB 10.6 or newer.",
}


def check_name(capability: str) -> str:
    check_choice("capability", capability, CAPABILITIES)
    return capability
