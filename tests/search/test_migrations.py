"""The guide to migrations: its files and commands as they stand, and Alembic and Django."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from pullplug.history.events import Difference
from pullplug.results.harm import Change
from support.runs import CHECKOUT, MARIADB
from support.shop import PRIVATE, ROWS, fingerprint

PAGE = (CHECKOUT / "docs/guide/migrations.md").read_text()
OF_A_FILE, OF_A_PROGRAM = map(shlex.split, re.findall(r"```sh\n(.*?)```", PAGE, re.S))
MIGRATION, WITHOUT_A_DUMP = re.findall(r"```sql\n(.*?)```", PAGE, re.S)
URL = re.search(r"```python\n(.*?)```", PAGE, re.S)[1]
ALEMBIC_ENV = f"""
import os
from alembic import context
from sqlalchemy import create_engine
{URL}
with create_engine(url).connect() as connection:
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
"""
ALEMBIC_STEP = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "one", None
def upgrade():
    columns = [each["name"] for each in sa.inspect(op.get_bind()).get_columns("journal")]
    if {condition}:
        op.add_column("journal", sa.Column("seen", sa.Integer))
"""
DJANGO_MANAGE = """
import os, sys, urllib.parse
import django, pymysql
from django.conf import settings
from django.core.management import execute_from_command_line
pymysql.install_as_MySQLdb()
url = urllib.parse.urlsplit(os.environ["DATABASE_URL"])
settings.configure(INSTALLED_APPS=["notes"], DATABASES={"default": {
    "ENGINE": "django.db.backends.mysql", "NAME": url.path[1:], "USER": url.username,
    "PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}})
execute_from_command_line(sys.argv)
"""
DJANGO_STEP = """
from django.db import migrations, models
class Migration(migrations.Migration):
    operations = [migrations.CreateModel("Note", [("id", models.AutoField(primary_key=True))])]
"""
# Enough points for each outcome, since every statement ends with a sync of the binlog.
FEW = "--only=binlog"


@pytest.fixture
def shop(suite, sources):
    shutil.copy(sources(MARIADB) / "dump.sql", suite.folder)
    return suite


def outcomes(done):
    return json.loads((done.folder / "results.json").read_text())["sweep"]["outcomes"]


@pytest.mark.full
def test_mariadb_as_it_is_shipped_is_harmed_by_a_cut_and_each_schema_has_its_way_on(shop):
    shop.write(MIGRATION, "migration.sql")
    shop.write("[mysqld]\nmax_connections = 50\n", "my.cnf")
    before = fingerprint(shop.folder / "dump.sql")
    done = shop.pullplug(*OF_A_FILE[1:], "--live-runs=0")
    whole = {each["applied"]: each for each in outcomes(done) if not each["harm"]}
    assert sorted(whole) == [0, 1, 2, 3], done.output
    assert whole[0]["run_again"] == "works"
    assert whole[1]["run_again"].startswith("fails at line 1: Duplicate column name 'shipped'")
    assert [whole[n]["resume"] for n in (1, 2)] == ["from line 2: works", "from line 3: works"]
    assert {each["binlog"] for each in whole.values()} == {"is off"}
    assert any("shop.orders" in " ".join(each["harm"]) for each in outcomes(done))
    assert "does not sync the directory after DDL" in done.output
    assert done.status == 1 and "--accept-known unsynced_directory_mariadb" in " ".join(
        done.output.split()
    )
    assert done.results[-1]["config"]["files"][0].endswith("my.cnf")
    assert done.results[-1]["compared"]["rows"] == ROWS
    assert fingerprint(shop.folder / "dump.sql") == before
    kept = (path for path in done.folder.resolve().rglob("*") if path.is_file())
    assert not [path for path in kept if PRIVATE.encode() in path.read_bytes()]


def test_a_directive_says_where_to_begin_and_a_second_run_may_do_silent_harm(suite):
    suite.write(WITHOUT_A_DUMP, "migration.sql")
    done = suite.pullplug("sweep", "migration.sql", "--dbms", MARIADB)
    absent, applied = outcomes(done)
    assert (done.status, absent["applied"], applied["applied"]) == (0, 0, 1), done.output
    assert (absent["run_again"], absent["binlog"]) == ("works", "agrees")
    assert applied["run_again"].endswith("compared with an uncrashed run, ddl.t has other rows")
    assert "1 of 1 statement applied" in (done.folder / "index.html").read_text()


@pytest.mark.parametrize("condition", ["True", "'seen' not in columns"])
def test_alembic_gets_to_the_end_only_if_its_step_looks_first(shop, condition):
    (shop.folder / "steps/versions").mkdir(parents=True)
    shop.write("[alembic]\nscript_location = steps\n", "alembic.ini")
    (shop.folder / "steps/env.py").write_text(ALEMBIC_ENV)
    (shop.folder / "steps/versions/one.py").write_text(ALEMBIC_STEP.format(condition=condition))
    path = f"{Path(sys.executable).parent}:{shop.environment()['PATH']}"
    done = shop.pullplug(OF_A_PROGRAM[1], FEW, *OF_A_PROGRAM[2:], env={"PATH": path})
    answers = [each["run_again"] for each in outcomes(done) if not each["harm"]]
    kinds = {finding["kind"] for result in done.results for finding in result["findings"]}
    if condition == "True":
        assert done.status == 1 and "unrepeatable_migration" in kinds, done.output
        assert sum("Duplicate column name 'seen'" in answer for answer in answers) == 1
    else:
        assert done.status == 0 and answers == ["works"] * 4, done.output


def test_django_stops_at_a_table_that_it_had_not_yet_noted(suite):
    (suite.folder / "notes/migrations").mkdir(parents=True)
    (suite.folder / "manage.py").write_text(DJANGO_MANAGE)
    for name, text in {"__init__.py": "", "0001_initial.py": DJANGO_STEP}.items():
        (suite.folder / "notes/migrations" / name).write_text(text)
    done = suite.pullplug(
        "sweep", "--dbms", MARIADB, FEW, "--", sys.executable, "manage.py", "migrate"
    )
    answers = [each["run_again"] for each in outcomes(done) if not each["harm"]]
    assert done.status == 1 and answers.count("works") == 3, done.output
    assert sum("'notes_note' already exists" in answer for answer in answers) == 1


def test_a_program_that_never_connects_is_an_error(suite):
    done = suite.pullplug("sweep", "--dbms", MARIADB, "--", "true")
    assert done.status == 2 and "true never connected to the address" in done.output


@pytest.mark.no_server
def test_a_harm_names_the_keys_that_a_table_has_lost():
    before = ["  UNIQUE KEY `u` (`a`),", "  CONSTRAINT `fk` FOREIGN KEY (`a`) REFERENCES `p` (`a`)"]
    lost = Difference("shop.t", Change.DEFINITION, before, ["  UNIQUE KEY `u` (`a`)"])
    assert str(lost.harm) == "shop.t has another definition, without CONSTRAINT `fk`"
