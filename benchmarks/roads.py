"""The same harms by each way of running, to a statement's own tables and to another.

MariaDB's init_file does the harm at a restart, once the statement has taken effect. Each road is
also run with no harm, and must then pass. `misses.py` runs this.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from pullplug.results.files import read_run
from pullplug.results.harm import Change
from pullplug.results.model import Result

TABLES = ("dropped", "emptied", "changed", "unbound")
WRITE = f"UPDATE {', '.join(TABLES)} SET {', '.join(f'{t}.v = -1' for t in TABLES)} WHERE " + (
    " AND ".join(f"{table}.id = 1" for table in TABLES)
)
PREPARE = [
    *(f"CREATE TABLE {t} (id INT PRIMARY KEY, v INT)" for t in (*TABLES, "other")),
    *(f"INSERT INTO {t} SELECT seq, seq FROM seq_1_to_100" for t in (*TABLES, "other")),
    "ALTER TABLE unbound ADD CONSTRAINT small CHECK (v < 1000)",
    f"CREATE PROCEDURE work() {WRITE}",
]
WRAPPINGS = {
    "bare": [WRITE],
    "LOCK TABLES": [
        f"LOCK TABLES {', '.join(f'{t} WRITE' for t in TABLES)}",
        WRITE,
        "UNLOCK TABLES",
    ],
    "CALL": ["CALL work()"],
    "EXECUTE": [f"EXECUTE IMMEDIATE '{WRITE}'"],
    "a transaction": ["BEGIN", WRITE, "COMMIT"],
}
HARMS = {
    ("dropped", Change.MISSING): "DROP TABLE {0}.dropped",
    ("emptied", Change.ROWS): "DELETE FROM {0}.emptied",
    ("changed", Change.ROWS): "UPDATE {0}.changed SET v = 0 WHERE id = 7",
    ("unbound", Change.DEFINITION): "ALTER TABLE {0}.unbound DROP CONSTRAINT small",
    ("other", Change.ROWS): "DELETE FROM {0}.other WHERE id = 7",
}
INIT = """SET sql_log_bin = 0;
BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END; SET @v = 0; \
SET @v = (SELECT v FROM {0}.changed WHERE id = 1); IF @v = -1 THEN {1}; END IF; END;
"""
PYTHON = """def test_it(lab):
    server = lab.server()
    db = server.sql()
    for statement in {}:
        db.execute(statement)
    server.record()
    server.kill()
    server.recover()
"""
PLAN = """[[steps]]
do = "kill"
at = {{ call = "sync", role = "binlog" }}
action = "whole"
synced = {}
during = {}

[[steps]]
do = "recover"
"""
PROGRAM = """import sys, pymysql
host, port, user, password = sys.argv[1:]
db = pymysql.connect(host=host, port=int(port), user=user, password=password, database="shop")
db.autocommit(True)
for statement in {}:
    db.cursor().execute(statement)
"""
ROADS = ("SQL file", "plan", "Python", "sweep", "migration", "program")


def _files_and_words(road: str, statements: list[str]) -> tuple[dict[str, str], list[str]]:
    before, own = ("".join(f"{each};\n" for each in part) for part in (PREPARE, statements))
    dump = {"shop.sql": f"CREATE DATABASE shop;\nUSE shop;\n{before}"}
    sweep = ["pullplug", "sweep", "--live-runs=0", "--jobs=1", "--minutes=1"]
    match road:
        case "SQL file":
            return {"a.crash.sql": before + own}, ["pytest", "a.crash.sql"]
        case "plan":
            during = [*PREPARE, *(each for each in statements if each != "UNLOCK TABLES")]
            plan = PLAN.format(len(during) - 1, json.dumps(during))
            return {"a.crash.toml": plan}, ["pytest", "a.crash.toml"]
        case "Python":
            return {"test_a.py": PYTHON.format(PREPARE + statements)}, ["pytest", "test_a.py"]
        case "sweep":
            return {"a.sql": f"{before}-- pullplug: sweep\n{own}"}, [*sweep, "a.sql"]
        case "migration":
            return dump | {"a.sql": own}, [*sweep, "--dbms-data=shop.sql", "a.sql"]
    address = ["{host}", "{port}", "{user}", "{password}"]
    words = [*sweep, "--dbms-data=shop.sql", "--", sys.executable, "a.py", *address]
    return dump | {"a.py": PROGRAM.format(statements)}, words


def _results(road: str, wrapping: str, is_harmed: bool) -> list[Result]:
    files, words = _files_and_words(road, WRAPPINGS[wrapping])
    database = "shop" if "shop.sql" in files else "ddl" if road == "sweep" else "pullplug"
    harms = "; ".join(HARMS.values()).format(database) if is_harmed else "DO 0"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in (files | {"init": INIT.format(database, harms)}).items():
            (folder / file).write_text(text, "utf-8")
        options = ["--dbms=mariadb:10.11", f"--dbms-set=init_file={folder}/init"]
        command = [sys.executable, "-m", *words[:2], *options, "--reports-dir=out", *words[2:]]
        subprocess.run(command, cwd=folder, capture_output=True, check=False)
        return read_run(folder / "out" / "latest").results


def _mistakes(road: str, wrapping: str) -> Iterator[str]:
    for result in _results(road, wrapping, is_harmed=False):
        yield from [f"{result.verdict} with no harm: {result.summary}"] * result.verdict.red
    results = _results(road, wrapping, is_harmed=True)
    red = (finding for result in results for finding in result.findings if finding.is_red)
    seen = {(h.subject.rpartition(".")[2], h.change) for each in red for h in each.harms}
    yield from (f"missed {table} ({change})" for table, change in HARMS.keys() - seen)


def measure_roads() -> bool:
    pairs, wrong = list(product(ROADS, WRAPPINGS)), 0
    with ThreadPoolExecutor(2) as pool:
        outcomes = pool.map(lambda pair: list(_mistakes(*pair)), pairs)
        for (road, wrapping), mistakes in zip(pairs, outcomes, strict=True):
            print(f"{road}, {wrapping}: {'; '.join(mistakes) or 'right'}", flush=True)
            wrong += len(mistakes)
    print(f"{len(pairs) * len(HARMS)} harms and {len(pairs)} clean runs; {wrong} wrong.")
    return not wrong
