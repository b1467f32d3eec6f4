"""One object of each kind that a server can hold, and a way to damage each."""

from dataclasses import dataclass

from pullplug import Lab, Server
from pullplug.workloads.schemas import Statement, run_statement

MARIADB, MYSQL_8 = ("mariadb",), ("mysql 8",)
SQL = ("mariadb", "mysql 5", "mysql 8")


@dataclass(frozen=True)
class Damage:
    subject: str
    """What the finding must name."""
    kind: str
    make: list[Statement]
    harm: list[Statement]
    servers: tuple[str, ...] = SQL


def table(name: str, columns: str = "v INT", options: str = "", rows: str = "(1)") -> list[str]:
    return [f"CREATE TABLE {name} ({columns}) {options}", f"INSERT INTO {name} (v) VALUES {rows}"]


def trigger(name: str, on: str, body: str = "SET NEW.v = 1") -> str:
    return f"CREATE TRIGGER {name} BEFORE INSERT ON {on} FOR EACH ROW {body}"


def documents(name: str, **options: object) -> list[Statement]:
    return [{"create": name, **options}, {"insert": name, "documents": [{"_id": 1, "v": 1}]}]


def mongo(subject: str, kind: str, make: list[Statement], *harm: Statement) -> Damage:
    return Damage(subject, kind, make, list(harm), ("mongodb",))


LOST, CHANGED, PHANTOM, CORRUPT = "lost_write", "changed_data", "phantom_write", "corruption"
XA = ["XA START 'x1'", "INSERT INTO in_xa VALUES (2)", "XA END 'x1'", "XA PREPARE 'x1'"]
DAILY = "ON SCHEDULE EVERY 1 DAY STARTS '2035-01-01' DO DO 1"
# fmt: off
DAMAGE = [
    Damage("database d1", LOST, ["CREATE DATABASE d1"], ["DROP DATABASE d1"]),
    Damage("database d2", CHANGED, ["CREATE DATABASE d2"], ["ALTER DATABASE d2 CHARSET cp1251"]),
    Damage("dropped", LOST, table("dropped"), ["DROP TABLE dropped"]),
    Damage("made", PHANTOM, [], ["CREATE TABLE made (v INT)"]),
    Damage("emptied", LOST, table("emptied"), ["DELETE FROM emptied"]),
    Damage("grown", PHANTOM, table("grown"), ["INSERT INTO grown VALUES (1)"]),
    Damage("indexed", CHANGED, table("indexed", "v INT, KEY k (v)"), ["DROP INDEX k ON indexed"]),
    Damage("é-x y", LOST, table("`é-x y`"), ["DELETE FROM `é-x y`"]),
    Damage("isam", LOST, table("isam", options="ENGINE=MyISAM"), ["DELETE FROM isam"]),
    Damage("heap", LOST, table("heap", options="ENGINE=MEMORY"), ["DROP TABLE heap"]),
    Damage("floats", CHANGED, table("floats", "v FLOAT", rows="(123456.125)"),
           ["UPDATE floats SET v = v + 0.0625"]),
    Damage("blobs", CHANGED, table("blobs", "v BLOB", rows="(REPEAT('a', 9000))"),
           ["UPDATE blobs SET v = CONCAT(REPEAT('a', 8999), 'b')"]),
    Damage("hidden", CHANGED, table("hidden", "v INT, h INT INVISIBLE"),
           ["UPDATE hidden SET h = 1"], MARIADB + MYSQL_8),
    Damage("versioned", LOST,
           [*table("versioned", options="WITH SYSTEM VERSIONING"), "UPDATE versioned SET v = 2"],
           ["DELETE HISTORY FROM versioned"], MARIADB),
    Damage("view w1", LOST, ["CREATE VIEW w1 AS SELECT 1"], ["DROP VIEW w1"]),
    Damage("view w2", CHANGED, ["CREATE VIEW w2 AS SELECT 1"], ["ALTER VIEW w2 AS SELECT 2"]),
    Damage("view w3", CORRUPT,
           ["CREATE FUNCTION f3() RETURNS INT DETERMINISTIC RETURN 1",
            "CREATE VIEW w3 AS SELECT f3()"],
           ["DROP FUNCTION f3"]),
    Damage("trigger g1", LOST, [*table("fired"), trigger("g1", "fired")], ["DROP TRIGGER g1"]),
    Damage("trigger g2", CHANGED, [*table("two"), trigger("g2", "two"), trigger("g3", "two")],
           ["DROP TRIGGER g2", trigger("g2", "two")]),
    Damage("procedure p1", LOST, ["CREATE PROCEDURE p1() DO 1"], ["DROP PROCEDURE p1"]),
    Damage("function f1", CHANGED, ["CREATE FUNCTION f1() RETURNS INT DETERMINISTIC RETURN 1"],
           ["ALTER FUNCTION f1 SQL SECURITY INVOKER"]),
    Damage("event e1", CHANGED, [f"CREATE EVENT e1 {DAILY}"], ["ALTER EVENT e1 DISABLE"]),
    Damage("sequence s1", CHANGED, ["CREATE SEQUENCE s1", "DO NEXTVAL(s1)"],
           ["ALTER SEQUENCE s1 RESTART"], MARIADB),
    Damage("account `u1`", LOST, ["CREATE USER u1"], ["DROP USER u1"]),
    Damage("account `u2`", CHANGED, ["CREATE USER u2 IDENTIFIED BY 'a'"],
           ["ALTER USER u2 IDENTIFIED BY 'b'"]),
    Damage("account `u3`", CHANGED, ["CREATE USER u3", "GRANT SELECT ON pullplug.* TO u3"],
           ["REVOKE SELECT ON pullplug.* FROM u3"]),
    Damage("`r1`", LOST, ["CREATE ROLE r1"], ["DROP ROLE r1"], MARIADB + MYSQL_8),
    Damage("persisted setting max_connections", LOST, ["SET PERSIST max_connections = 99"],
           ["RESET PERSIST max_connections"], MYSQL_8),
    Damage("extension t1", LOST, ["CREATE TABLESPACE t1 ADD DATAFILE 't1.ibd'"],
           ["DROP TABLESPACE t1"], MYSQL_8),
    Damage("prepared XA transaction x1", LOST, [*table("in_xa"), *XA], ["XA ROLLBACK 'x1'"]),
    mongo("dropped", LOST, documents("dropped"), {"drop": "dropped"}),
    mongo("emptied", LOST, documents("emptied"),
          {"delete": "emptied", "deletes": [{"q": {}, "limit": 0}]}),
    mongo("widened", CHANGED, documents("widened"),
          {"update": "widened",
           "updates": [{"q": {}, "u": {"$set": {"v": {"$numberLong": "1"}}}}]}),
    mongo("strict", CHANGED, documents("strict", validator={"v": {"$gt": 0}}),
          {"collMod": "strict", "validator": {"v": {"$gt": -1}}}),
    mongo("indexed", CHANGED,
          [{"createIndexes": "indexed", "indexes": [{"key": {"v": 1}, "name": "v"}]}],
          {"dropIndexes": "indexed", "index": "v"}),
    mongo("view w1", CHANGED, [{"create": "w1", "viewOn": "strict", "pipeline": []}],
          {"collMod": "w1", "viewOn": "strict", "pipeline": [{"$limit": 1}]}),
    mongo("series", LOST,
          [{"create": "series", "timeseries": {"timeField": "t"}},
           {"insert": "series", "documents": [{"t": {"$date": "2020-01-01T00:00:00Z"}}]}],
          {"delete": "series", "deletes": [{"q": {}, "limit": 0}]}),
    mongo("capped", CORRUPT,
          [{"create": "capped", "capped": True, "size": 9000},
           {"insert": "capped", "documents": [{"v": n} for n in range(5)]}],
          {"collMod": "capped", "cappedMax": 2}),
    mongo("account pullplug.u1", LOST, [{"createUser": "u1", "pwd": "a", "roles": []}],
          {"dropUser": "u1"}),
    mongo("role pullplug.r1", CHANGED, [{"createRole": "r1", "privileges": [], "roles": []}],
          {"grantRolesToRole": "r1", "roles": ["read"]}),
]
# fmt: on


def damages_for(lab: Lab) -> list[Damage]:
    family, major = lab.dbms.family, int(lab.dbms.version.partition(".")[0])
    server = f"mysql {min(major, 8)}" if family == "mysql" else family
    return [damage for damage in DAMAGE if server in damage.servers]


def send(lab: Lab, server: Server, statements: list[Statement]) -> None:
    with server.sql() if lab.has("sql") else server.mongo() as session:
        for statement in statements:
            run_statement(session, statement, "pullplug")
        if lab.has("sql") and XA[-1] not in statements:
            # MariaDB flushes neither ALTER SEQUENCE nor XA ROLLBACK, so a kill would undo the harm.
            run_statement(session, "FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS", "pullplug")


def send_unseen(lab: Lab, server: Server, statements: list[Statement]) -> None:
    """These stand in for damage, so they must not count as the scenario's own writes."""
    node = lab.run.nodes[server.name]
    watched, node.writes = node.writes, []
    send(lab, server, statements)
    node.writes = watched


def is_caught(damage: Damage, findings: list) -> bool:
    return any(f.kind == damage.kind and damage.subject in f.message for f in findings)
