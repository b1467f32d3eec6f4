"""A sweep finds the gallery's bugs with no crash point given.

MongoDB's needs two crashes of its recovery, which gives some 18,000 states. So its first is
held to the journal's calls.
"""

import tomllib

import pytest

from support.runs import MARIADB, MONGODB, MYSQL, SCENARIOS

GALLERY = SCENARIOS / "known_bugs"
RENAME = """
CREATE TABLE a (id INT PRIMARY KEY);
CREATE TABLE b (id INT PRIMARY KEY);
RENAME TABLE a TO new_a, b TO new_b;
"""
COUNTER = (GALLERY / "auto_increment_reused.crash.sql").read_text().partition("-- pullplug")[0]
DROP_COLUMN = (GALLERY / "instant_drop_column.crash.sql").read_text()
# A sweep misses these whenever the server's own flush, once a second, comes before the answer.
BY_THE_TIMER = ("xa_rollback_undone", "sequence_value_twice")
# Their last statement is refused, which only a corpus allows.
REFUSED = (
    "name_too_long",
    "trigger_left_renamed",
    "refused_alter_in_binlog",
    "refused_drop_in_binlog",
)
MARIADB_PLANS = [
    path.name.removesuffix(".crash.toml")
    for path in sorted(GALLERY.glob("*.crash.toml"))
    if tomllib.loads(path.read_text())["dbms"] == ["mariadb"]
]
AFFECTED = {
    **{name: MARIADB for name in MARIADB_PLANS if name not in BY_THE_TIMER},
    "dropped_file_stays": "mariadb:11.8",
    "rename_not_replayed": "mariadb:11.8",
    "dropped_definition_stays": "mariadb:11.8",
    "copy_left_behind": "mariadb:11.8",
    "hyphen_in_name": MYSQL,
    "rename_not_logged": "mysql:5.7",
}


def known_bugs(suite, *arguments, command="sweep"):
    done = suite.pullplug(command, *arguments, "--live-runs=0")
    return [f["known"] for result in done.results for f in result["findings"] if "known" in f]


@pytest.mark.parametrize(
    ("server", "sql", "bug"),
    [
        ("mysql:8.0.29", DROP_COLUMN, "instant"),
        ("mysql:5.7", COUNTER, "AUTO_INCREMENT"),
        ("mysql:5.7", RENAME, "atomic"),
    ],
    ids=["drop-column", "counter", "rename"],
)
def test_a_bug_of_one_statement(suite, server, sql, bug):
    suite.write(sql, "my.sql")
    found = known_bugs(suite, "my.sql", "--dbms", server)
    assert any(bug in each for each in found), found


@pytest.mark.parametrize(("name", "server"), AFFECTED.items())
def test_the_statements_of_a_plan(suite, name, server):
    plan = GALLERY / f"{name}.crash.toml"
    at_its_point = suite.pytest(plan, "--dbms", server).result
    assert at_its_point["verdict"] == "known"
    statements = tomllib.loads(plan.read_text())["steps"][0]["during"]
    text = "".join(f"{statement};\n" for statement in statements)
    if name in REFUSED:
        suite.write(text, "my.test")
        found = known_bugs(suite, "--corpus=.", "--dbms", server, command="explore")
    else:
        suite.write(text, "my.sql")
        found = known_bugs(suite, "my.sql", "--dbms", server)
    assert {finding["known"] for finding in at_its_point["findings"]} <= set(found)


@pytest.mark.parametrize(
    ("server", "action", "bug"),
    [
        (MARIADB, ["xa"], "XA"),
        (MYSQL, ["recovery"], "GTIDs"),
        (MONGODB, ["recovery", "--depth=2", "--only=WiredTigerLog", "--minutes=5"], "journal"),
    ],
    ids=["xa", "gtids", "journal"],
)
def test_a_bug_of_a_built_in_action(suite, server, action, bug):
    found = known_bugs(suite, *action, "--dbms", server)
    assert any(bug in each for each in found), found
