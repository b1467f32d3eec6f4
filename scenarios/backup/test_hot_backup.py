"""A hot backup holds all that was acknowledged before it began, as of one moment.

It is made by mariadb-backup or XtraBackup if the build has one, and else by MySQL's clone plugin.
"""

from itertools import cycle

import pytest

from pullplug import Bank, Before, CrashPoint, Lab, Ledger

pytestmark = pytest.mark.dbms("sql")

DDL = [
    "ALTER TABLE ledger ADD INDEX by_op (op)",
    "CREATE TABLE made (id INT PRIMARY KEY) ENGINE=InnoDB",
    "ALTER TABLE ledger FORCE",
    "RENAME TABLE made TO renamed",
    "ALTER TABLE ledger DROP INDEX by_op",
    "DROP TABLE renamed",
]


def test_backup_under_load_and_ddl(lab: Lab) -> None:
    lab.require("hot_backup")
    server = lab.server()
    db, ddl = server.sql(), cycle(DDL)
    with lab.load(server, Ledger()) as ledger, lab.load(server, Bank(clients=2)) as bank:
        bank.wait_for(acknowledged=20)
        ledger.wait_for(acknowledged=300)
        backup = server.back_up(during=lambda: db.execute(next(ddl)))
        ledger.wait_for(acknowledged=100)
        restore = server.restore(backup)
        ledger.wait_for(acknowledged=100)
    lab.measure(
        "Backup and restore",
        ["tool", "MB", "backup s", "commits meanwhile", "restore s"],
        [(backup.tool, backup.megabytes, backup.seconds, backup.acknowledged, restore.seconds)],
    )


@pytest.mark.parametrize(
    "point",
    [
        Before("write", "data", nth=2),
        Before("create", "data", nth=4),
        Before("write", "redo", nth=2),
    ],
    ids=str,
)
def test_killed_backup_is_not_taken_for_a_good_one(lab: Lab, point: CrashPoint) -> None:
    """It is refused, or else it must pass every check."""
    lab.require("hot_backup")
    server = lab.server()
    with lab.load(server, Ledger()) as ledger:
        ledger.wait_for(acknowledged=300)
        restore = server.restore(server.back_up(kill_at=point))
        ledger.wait_for(acknowledged=100)
    lab.note(f"The restore was {restore.outcome}")
