"""The shell commands with which a maintainer starts, loads and reads each kind of server."""

import json
import re
import shlex
from dataclasses import dataclass

import yaml

from pullplug.builds.spec import parse_version
from pullplug.engines.identity import MONGO_FAMILIES
from pullplug.results.model import Result
from pullplug.text import REMOVED

ROWS = 5000
_PLACEMENT = re.compile(
    r"\s*(#|(basedir|datadir|tmpdir|socket|pid_file|lc_messages_dir|plugin_dir|user|core_file)\b)"
)
_TRANSFERS = (
    "sql pullplug -e 'CREATE TABLE t (id INT PRIMARY KEY, v BIGINT) ENGINE=InnoDB; "
    "INSERT INTO t VALUES (1, 1000), (2, 1000)'\n"
    "yes 'BEGIN; UPDATE t SET v = v - 1 WHERE id = 1; UPDATE t SET v = v + 1 WHERE id = 2; "
    "COMMIT;' | sql pullplug &\nsleep 5"
)
_CHECK_TABLES = """sql -rNe "SELECT CONCAT('\\`', table_schema, '\\`.\\`', table_name, '\\`')
  FROM information_schema.tables
  WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')" |
while read -r table; do
  sql -e "SHOW CREATE TABLE $table; CHECK TABLE $table; SELECT * FROM $table LIMIT 20"
done
ls -R --ignore=mysql --ignore=sys --ignore=performance_schema data/"""
_LIST_BINLOG = """sql -Ne 'SHOW BINARY LOGS' | while read -r file _; do
  sql -Ne "SHOW BINLOG EVENTS IN '$file'" | cut -f 6
done"""
_START = """start() {{
  {server} >>server.log 2>&1 &
  pid=$!
  until {ping} >/dev/null 2>&1; do kill -0 $pid || return; sleep 1; done
}}"""


@dataclass(frozen=True)
class ShellCommands:
    """Pieces of shell script. `start` defines the functions that the others call."""

    client: str
    """The shell function that runs a statement or a command."""
    file_name: str
    option_file: str
    """Without what placed the server on the machine that ran it."""
    start: str
    create_table: str
    write_some: str
    """Ends only once ROWS writes have been acknowledged."""
    write_forever: str
    count: str
    check: str
    run_template: str
    """Runs the SQL statement or the MongoDB command that is put in place of {}."""
    list_tables: str
    transfer_forever: str = ""
    """Moves money between two accounts, which hold 2000 in all. Empty if there is no such load."""
    sum_accounts: str = ""
    create_lists: str = ""
    count_binlog_rows: str = ""
    list_binlog: str = ""
    allow_system: str = ""
    """The options without which the client refuses its `system` command."""

    def run(self, statement: str) -> str:
        return f"{self.client} {self.run_template.format(shlex.quote(statement))}"

    def as_typed(self, statement: str) -> str:
        """A statement or command as it is typed into the server's own interactive client."""
        if self.client != "sql":
            return f"db.runCommand({statement})"
        if ";" in statement or re.search(r"(#|--).*$", statement):
            return f"DELIMITER //\n{statement}\n//\nDELIMITER ;"
        return f"{statement};"

    def run_in_one_session(self, statements: list[str], commands: list[tuple[int, str]]) -> str:
        """Each shell command is run once so many statements have been. They are in order."""
        is_sql = self.client == "sql"
        lines = list(map(self.as_typed if is_sql else self.run, statements))
        for after, command in reversed(commands):
            lines.insert(after, f"system {command}" if is_sql else command)
        if not is_sql:
            return "\n".join(lines)
        client = f"sql {self.allow_system if commands else ''}--force pullplug"
        return f"{client} -e " + shlex.quote("\n" + "\n".join(lines) + "\n")


def shell_commands(result: Result, option_file: str) -> ShellCommands:
    if result.dbms.family in MONGO_FAMILIES:
        return _mongo(result, option_file)
    return _sql(result, option_file)


def _sql(result: Result, option_file: str) -> ShellCommands:
    mariadb = result.dbms.family == "mariadb"
    renamed = mariadb and parse_version(result.dbms.version) >= (10, 5)
    client, server = ("mariadb", "mariadbd") if renamed else ("mysql", "mysqld")
    # A server that starts deletes the temporary tables in its tmpdir, even those of other servers.
    place = '--defaults-file="$PWD/my.cnf" --datadir="$PWD/data" --tmpdir="$PWD" --user="$(id -un)"'
    installer = "mariadb-install-db" if renamed else "mysql_install_db"
    start = [
        f'sql() {{ {client} --no-defaults -uroot --socket="$PWD/db.sock" "$@"; }}',
        _START.format(server=f'{server} {place} --socket="$PWD/db.sock"', ping="sql -e 'DO 0'"),
        f"{installer} {place} --auth-root-authentication-method=normal"
        if mariadb
        else f"{server} {place} --initialize-insecure",
        "start",
        "sql -e 'CREATE DATABASE pullplug'",
    ]
    inserts = "sed 's/.*/INSERT INTO t VALUES (&, & % 100, REPEAT(\"x\", 100));/' | sql pullplug"
    return ShellCommands(
        "sql",
        "my.cnf",
        _portable(option_file),
        "\n".join(start),
        "sql pullplug -e 'CREATE TABLE t (id BIGINT PRIMARY KEY, tag INT, payload TEXT, "
        "KEY (tag)) ENGINE=InnoDB'",
        f"seq {ROWS} | {inserts}",
        f"seq 100000000 | {inserts} &",
        "sql pullplug -Ne 'SELECT COUNT(*) FROM t'",
        "sql pullplug -e 'CHECK TABLE t; SELECT COUNT(*), MAX(id) FROM t FORCE INDEX (PRIMARY); "
        "SELECT COUNT(*) FROM t FORCE INDEX (tag)'",
        "pullplug -e {}",
        _CHECK_TABLES,
        transfer_forever=_TRANSFERS,
        create_lists="sql pullplug -e 'CREATE TABLE listappend (id BIGINT PRIMARY KEY, "
        "elements TEXT NOT NULL)'",
        sum_accounts="sql pullplug -Ne 'SELECT SUM(v) FROM t'",
        list_binlog=_LIST_BINLOG,
        allow_system="" if mariadb else "--loose-commands --loose-system-command ",
        count_binlog_rows="mysqlbinlog -v data/*.0????? | grep -c '^### INSERT INTO `pullplug`'",
    )


def _portable(option_file: str) -> str:
    home = re.search(r'^datadir="?(/.+/)data"?$', option_file, re.M)
    lines = (line for line in option_file.splitlines() if not (home and home[1] in line))
    return "\n".join(line for line in lines if not (_PLACEMENT.match(line) or REMOVED in line))


def _mongo(result: Result, option_file: str) -> ShellCommands:
    try:
        options = yaml.safe_load(option_file)
        options.pop("net", None)
        options["storage"].pop("dbPath", None)
        option_file = yaml.safe_dump(options, sort_keys=False, allow_unicode=True).strip()
    except (yaml.YAMLError, AttributeError, KeyError):
        pass
    server = "mongod --config mongod.conf --dbpath data --bind_ip 127.0.0.1 --port 27117"
    start = [
        'js() { mongosh --quiet --port 27117 pullplug --eval "$1"; }',
        _START.format(server=server, ping="js 1"),
        "mkdir -p data",
        "start",
    ]
    primary = ""
    if "replSetName" in option_file:
        primary = "while (!db.isMaster().ismaster) sleep(100); "
        start.append(f"js 'rs.initiate(); {primary.strip()}'")
    concern = result.settings.get("writeConcern", json.dumps({"w": "majority", "j": True}))
    insert = f"db.t.insertOne({{_id: n, tag: n % 100}}, {{writeConcern: {concern}}})"
    return ShellCommands(
        "js",
        "mongod.conf",
        option_file,
        "\n".join(start),
        "js 'db.t.createIndex({tag: 1}); db.adminCommand({fsync: 1})'",
        "js " + shlex.quote(f"for (let n = 0; n < {ROWS}; n++) {insert}"),
        "js " + shlex.quote(f"for (let n = 0; ; n++) {insert}") + " &",
        f"js '{primary}db.t.countDocuments({{}})'",
        f"js '{primary}db.t.validate({{full: true}})'",
        "'db.runCommand('{}')'",
        "js 'db.getCollectionNames()'",
    )
