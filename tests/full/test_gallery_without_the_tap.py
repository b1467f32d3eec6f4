"""The gallery's DDL bugs, from their tickets alone: a stock server, its client, and strace.

Nothing of pullplug runs while the server is crashed or read, so these confirm the harness.
"""

import pytest

from pullplug.runtimes.loop_disk import loop_disk_problem
from support.runs import MARIADB, SCENARIOS
from support.tickets import follow, needs_strace_to_attach, recipe_of

pytestmark = needs_strace_to_attach

NEWER = "mariadb:11.8"
BOTH = (MARIADB, NEWER)
COUNT = "SELECT CONCAT(COUNT(*), ' rows') FROM t"
KEYS = "SELECT CONCAT(COUNT(*), ' keys') FROM information_schema.referential_constraints"
# The servers, a statement for after recovery, what must be printed, and what must not be.
BUGS = {
    "hyphen_in_name": (("mysql:8.4", "mysql:9.7"), "TABLE `a-b`", ["ERROR 1812"], []),
    "dropped_file_stays": ((NEWER,), "CREATE TABLE t (id INT)", ["Tablespace already exists"], []),
    "name_too_long": (BOTH, "DO 0", ["File name too long", "Aborting"], []),
    "create_select_only_in_binlog": (BOTH, COUNT, ["ERROR 1146", "; CREATE TABLE `t`"], ["DROP"]),
    "truncate_not_logged": (BOTH, COUNT, ["0 rows", "; CREATE TABLE t"], ["; TRUNCATE"]),
    "foreign_key_drop_not_logged": (BOTH, KEYS, ["0 keys", "; CREATE TABLE child"], ["; ALTER"]),
    "foreign_key_lost": (BOTH, KEYS, ["0 keys", "child\tcheck\tstatus\tOK"], []),
    "database_not_logged": (
        BOTH,
        "USE d; SELECT CONCAT(DATABASE(), ' is there')",
        ["d is there", "\nCREATE DATABASE pullplug"],
        ["GTID 0-1-2"],
    ),
    "procedure_only_in_binlog": (BOTH, "CALL p()", ["ERROR 1305", "; CREATE DEFINER"], []),
    "partition_left_behind": (
        BOTH,
        "CREATE TABLE t (id INT) PARTITION BY HASH (id)",
        ["Partition `p0` */' already exists"],
        ["t.frm"],
    ),
    "partition_drop_not_logged": (BOTH, COUNT, ["1 rows", "; CREATE TABLE t"], ["; ALTER"]),
    "partitioned_alter_breaks_table": (BOTH, COUNT, ["ERROR 1696"], [" rows\n"]),
    "partitioned_index_missing": (BOTH, "SELECT v FROM t", ["KEY `i`", "ERROR 1030"], []),
    "refused_alter_in_binlog": (BOTH, COUNT, ["2 rows", "; ALTER TABLE t"], ["UNIQUE KEY"]),
    "refused_drop_in_binlog": (BOTH, COUNT, ["0 rows", "; DROP TABLE IF EXISTS `t`"], []),
    "partition_rebuild_breaks_table": (BOTH, COUNT, ["ERROR 1932"], [" rows\n"]),
    "converted_table_gone": (BOTH, COUNT, ["ERROR 1146", "t#P#p0.ibd"], []),
    "foreign_key_retargeted": (BOTH, "DO 0", ["CREATE TABLE `t` (", "REFERENCES `t`"], []),
    "self_reference_half_added": (BOTH, KEYS, ["0 keys", "#sql-alter", "ERROR 1030"], []),
    "aria_truncate_corrupts": (BOTH, COUNT, ["t\tcheck\terror\tCorrupt"], []),
    "copy_left_behind": ((NEWER,), COUNT, ["\n#sql-ib", "Cannot load foreign constraint"], []),
    "aria_half_renamed": (BOTH, COUNT, ["ERROR 1017", "u.MAI"], []),
    "aria_write_only_in_binlog": (BOTH, COUNT, ["0 rows", "(pullplug.t)"], []),
    "key_index_dropped": (BOTH, COUNT, ["indexes are inconsistent", "ERROR 1030"], []),
    "trigger_left_renamed": (BOTH, "SHOW CREATE TRIGGER g", ["Table 'pullplug.u' doesn't"], []),
    "dropped_definition_stays": ((NEWER,), COUNT, ["ERROR 1696", "\nt.frm"], ["\nt.par"]),
    "replaced_table_gone": (BOTH, COUNT, ["ERROR 1146"], ["t.frm"]),
    "empty_definition_stays": ((MARIADB,), COUNT, ["ERROR 1033"], []),
}
# These shut down an ext4 that the ticket has made on a loop device.
POWER_CUT_BUGS = {
    "view_emptied": (BOTH, "SELECT * FROM v", ["ERROR 1033"], []),
    "triggers_emptied": (BOTH, "INSERT INTO t VALUES (1)", ["Malformed file type header"], []),
    "rename_not_replayed": ((NEWER,), COUNT, ["ERROR 1932", "u.ibd"], []),
}
ALL_BUGS = BUGS | POWER_CUT_BUGS


@pytest.mark.parametrize(
    ("name", "server"), [(name, server) for name, bug in ALL_BUGS.items() for server in bug[0]]
)
def test_the_ticket_shows_the_bug(suite, name, server):
    if name in POWER_CUT_BUGS and (problem := loop_disk_problem("ext4")):
        pytest.skip(problem)
    _, statement, printed, not_printed = ALL_BUGS[name]
    done = suite.pytest(SCENARIOS / f"known_bugs/{name}.crash.toml", "--dbms", server)
    assert done.result["verdict"] == "known", done.output
    recipe = recipe_of(suite, done)
    assert "strace" in recipe or name == "name_too_long"
    afterwards = f'sql pullplug -N <<"EOF"\n{statement}\nEOF\ngrep ERROR server.log'
    said = follow(suite, recipe, server, afterwards)
    assert [text for text in printed if text not in said] == [], said
    assert [text for text in not_printed if text in said] == [], said
