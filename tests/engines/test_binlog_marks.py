"""What a real server's binlog says of whether a finding is a known bug."""

from support.runs import MARIADB

SCENARIO = """
from pullplug.engines.sql.binlog import ends_with_no_commit_after

def test_it(lab):
    server = lab.server()
    for statement in (
        "CREATE SEQUENCE used",
        "CREATE SEQUENCE last",
        "CREATE TABLE t (id INT)",
        "INSERT INTO t VALUES (NEXTVAL(used))",
        "DO NEXTVAL(last)",
    ):
        server.sql().execute(statement)
    server.kill()
    server.recover()
    with lab.run.nodes[server.name].admin() as admin:
        names = ("used", "last", "other")
        marked = [n for n in names if ends_with_no_commit_after(admin.session, n)]
    lab.measure("Marked", ["name"], [marked])
"""


def test_a_sequence_that_a_commit_has_used_is_not_excused(suite):
    suite.write(SCENARIO)
    done = suite.pytest(f"--dbms={MARIADB}")
    assert [each["rows"] for each in done.result["measurements"]] == [[["last"]]], done.output
