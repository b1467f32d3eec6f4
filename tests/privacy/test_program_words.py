"""A program's words and files, and statements that were shortened."""

import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullplug.reports.redaction.commands import (
    is_credentials_file,
    redact_command,
    redact_command_line,
)
from pullplug.reports.redaction.files import redact_text
from pullplug.reports.redaction.redactor import Redactor
from pullplug.text import shortened

pytestmark = pytest.mark.no_server

SAFE = [
    "alembic upgrade head",
    "python3 -m app.main --workers=4 --mode naive --listen 127.0.0.1:{app_port} conf/app.yaml",
    "java -Xmx512m -cp lib/driver.jar:. com.acme.OrderService {url}",
    "./service -port 8080 --dsn '{user}:{password}@tcp({host}:{port})/{database}'",
    "mysql -h{host} -P{port} -u{user} -p{password} -e 'SELECT 1 FROM t'",
    "sh -c 'while :; do ./service --password \"$DB_PASSWORD\"; sleep 1; done'",
]
# In each, the secret is what stands between < and >.
SECRETS = [
    "./service --password=<hunter> --verbose",
    "./service --password <hunter> run",
    "./service -password <1234>",
    "./service --api-key <-abc>",
    "./service -a <letmein>",
    "./service --auth <letmein>",
    "./service --acme=<S3CRET>",
    "./service run <S3CRET>",
    "mysql -p<hunter>",
    "./service -p<S3CRET>",
    "env DB_PASS=<hunter> ./service",
    "java -Ddb.password=<hunter> Main",
    "sh -c 'ACME=<S3CRET> ./service && ./other --token \"<S3CRET>\"'",
    "mysql -e \"SET PASSWORD = '<hunter>'\"",
    "./service --cache 'http://h/?password=<hunter>'",
]


@pytest.mark.parametrize("line", SAFE)
def test_safe_words_stay(line):
    assert redact_command(shlex.split(line), Redactor()) == shlex.split(line)


@pytest.mark.parametrize("marked", SECRETS)
def test_any_other_value_goes(marked):
    secret = marked.partition("<")[2].partition(">")[0]
    line, expected = (marked.replace(f"<{secret}>", each) for each in (secret, "REMOVED-pw1"))
    assert redact_command(shlex.split(line), Redactor()) == shlex.split(expected)
    assert shlex.split(redact_command_line(line, Redactor())) == shlex.split(expected)
    assert redact_command(shlex.split(expected), Redactor()) == shlex.split(expected)
    source = f"lab.application(server, {shlex.split(line)}, stored='q')"
    assert secret not in redact_text("a.py", source, Redactor())


def test_which_files_hold_credentials():
    theirs = [".env", ".env.prod", "prod.env", ".netrc", "db-credentials.json", "secrets.sh"]
    others = ["env.py", "tokens.sql", "environment.txt", "passwords.crash.toml", "orders.json"]
    assert [name for name in theirs + others if is_credentials_file(Path(name))] == theirs


@settings(derandomize=True)
@given(st.integers(10, 90), st.text(st.sampled_from("a .'`\\"), max_size=8))
def test_shortening_inside_a_password_costs_only_the_password(length, noise):
    literal = f"Zq7{noise}Zq7{'x' * 20}".replace("\\", "\\\\").replace("'", "''")
    statement = shortened(f"CREATE USER app IDENTIFIED BY '{literal}' COMMENT 'shop'", length)
    said = Redactor().text(f"line 3: `{statement}` failed: the user is there (error 1396)")
    assert "Z" not in said
    assert said.endswith("` failed: the user is there (error 1396)")


@pytest.mark.parametrize("end", ["...` and then", "...: and then", "' at line 1, and then"])
def test_a_password_that_another_has_cut_short(end):
    said = Redactor().text(f"near `CREATE USER a IDENTIFIED BY 'Zq7-and-so{end}")
    assert "Zq7" not in said
    assert said.endswith("and then")
    redactor = Redactor()
    redactor.sql("SET PASSWORD = 'Zq7-and-so-on'")
    assert "Zq7" not in redactor.text(f"It got Zq7-and{end}")
