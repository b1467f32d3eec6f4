"""With the user's data, a server's message keeps its code and names, and loses its values."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullplug.engines.mongo.logs import MONGO_LOGS
from pullplug.engines.session import DatabaseError
from pullplug.engines.sql.logs import MARIADB_LOGS
from pullplug.engines.statements import without_literals
from pullplug.history.quoted_values import QuotedValues
from support.runs import MARIADB, MYSQL

ROW = "Zq7's \"x\" for key 'y' at row 1\n`z`"
# Each statement fails, and its message must still have these words.
FAILURES = {
    "ALTER TABLE t ADD UNIQUE name_once (name)": "for key '(t.)?name_once'",
    "ALTER TABLE t ADD UNIQUE (n)": "Duplicate entry 'REMOVED'",
    "ALTER TABLE t MODIFY name INT": "name|INTEGER",
    "ALTER TABLE t MODIFY name DATE": r"for column .*name",
    "ALTER TABLE t MODIFY name VARCHAR(2)": "column 'name' at row 1",
    "ALTER TABLE t PARTITION BY LIST (n) (PARTITION p VALUES IN (1))": "no partition for value",
    "INSERT INTO t (n) SELECT name FROM t": "Incorrect integer value|truncated",
    "UPDATE t SET name = STR_TO_DATE(name, '%Y')": "Incorrect datetime value",
    "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = @name": "error 1644",
    "SIGNAL SQLSTATE '42S02' SET MYSQL_ERRNO = 1146, MESSAGE_TEXT = @name": "error 1146",
    "PREPARE s FROM @name": "error in your SQL syntax",
    "SET sql_mode = @word": "Variable 'sql_mode' can't be set",
    "SELECT * FROM missing": "Table 'pullplug.missing' doesn't exist",
    "ALTER TABLE t ADD n INT": "Duplicate column name 'n'",
    "ALTER TABLE t DROP missing": "missing",
    "ALTER TABLE t MODIFY n BIGINT, ALGORITHM=INPLACE": "ALGORITHM=INPLACE is not supported",
}


@pytest.mark.parametrize("spec", [MARIADB, MYSQL])
def test_errors_of_real_servers(open_lab, subtests, spec):
    lab = open_lab(spec)
    lab.run.recorder.keep_private(hides_rows=True)
    db = lab.server(tap=False).sql()
    db.execute("CREATE TABLE t (n INT, name VARCHAR(99))")
    db.execute("INSERT INTO t VALUES (7770777, %s), (7770777, %s)", (ROW, ROW))
    db.execute("SET @name = %s, @word = 'Zq7word'", (ROW,))
    for statement, words in FAILURES.items():
        with subtests.test(statement), pytest.raises(DatabaseError, match=words) as failure:
            db.execute(statement)
        assert "Zq7" not in str(failure.value)
        assert "7770777" not in str(failure.value)


@pytest.mark.no_server
@settings(derandomize=True)
@given(st.text(st.sampled_from("'\"` ;:\\ab."), max_size=12))
def test_a_log_line_loses_whatever_it_quotes(noise):
    value = f"{noise}Zq7{noise}Zq7"
    line = f"[ERROR] Slave SQL: table 'shop'.'t'; Duplicate entry '{value}' for key 'email'"
    assert MARIADB_LOGS.without_rows(line) == line.replace(value, "REMOVED")
    line = f"[Warning] Slave: Incorrect integer value: '{value}' for column 'n' at row 1"
    assert "Zq7" not in MARIADB_LOGS.without_rows(line)
    attributes = {"namespace": "shop.t", "new": [{"what": value}], "error": {"errmsg": value}}
    kept = MONGO_LOGS.without_rows(json.dumps({"msg": "Index build: failed", "attr": attributes}))
    assert "Zq7" not in kept
    assert "shop.t" in kept


@pytest.mark.no_server
def test_a_log_line_keeps_its_files():
    line = "[ERROR] InnoDB: Can't rename file './shop/t.ibd' to './shop/#sql-ib20.ibd'"
    assert MARIADB_LOGS.without_rows(line) == line


@pytest.mark.no_server
def test_a_programs_statement_loses_its_values_and_ddl_keeps_them():
    sent = "UPDATE `t 1` SET name = 'O''B', photo = 0xAB, n = 1.5 WHERE id IN (3, \"x"
    assert (
        without_literals(sent) == "UPDATE `t 1` SET name = ?, photo = ?, n = ?.? WHERE id IN (?, ?"
    )
    ddl = "ALTER TABLE t ADD c VARCHAR(20) DEFAULT 'new'"
    assert without_literals(ddl) == ddl


@pytest.mark.no_server
def test_a_programs_output_loses_what_the_server_quoted_to_it():
    values = QuotedValues()
    values.add(["O'Brien", "42"])
    printed = "failed: 'O\\'Brien', {\"n\": 42} at line 420"
    assert values.removed_from(printed) == "failed: 'REMOVED', {\"n\": REMOVED} at line 420"
