"""What a power cut inside MariaDB's DDL does on durable settings, and that a kill does not."""

import pytest

from support.runs import MARIADB, SCENARIOS

SCENARIO = """
    @pytest.mark.parametrize("crash", ["kill", "power_cut"])
    def test_it(lab, crash):
        server = lab.server()
        table = ["CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)"]
        change = lab.schema_change(server, table, {statement!r})
        server.disk.sync()
        getattr(server, crash)(at=Before{point!r}, during=change)
        server.recover()
"""


@pytest.mark.parametrize(
    ("statement", "point", "cause"),
    [
        ("ALTER TABLE t ADD w INT, ALGORITHM=COPY", ("rename", "data", 2), "undone_rename"),
        ("DROP TABLE t", ("unlink", "data"), "unlinked_drop"),
    ],
)
def test_the_datadir_shows_the_known_cause(suite, statement, point, cause):
    suite.write(SCENARIO.format(statement=statement, point=point))
    kill, cut = suite.pytest(f"--dbms={MARIADB}").results
    assert (kill["verdict"], cut["verdict"]) == ("pass", "known")
    assert all(cause in finding["causes"] for finding in cut["findings"])


def test_an_index_that_a_cut_takes_out_of_the_definition_is_known(suite):
    scenario = f"{SCENARIOS}/directories/test_sql_ddl.py"
    done = suite.pytest(scenario, f"--dbms={MARIADB}", "-k", "after_ddl and index-defaults")
    assert done.result["verdict"] == "known", done.output
    (damage,) = [each for each in done.result["findings"] if each["kind"] == "corruption"]
    assert "indexes inside InnoDB" in " ".join(damage["details"])
    assert (damage["objects"], damage["causes"]) == (["ddl.t"], ["unsynced_directory"])
