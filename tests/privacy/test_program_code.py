"""Code that may hold a password is not kept, and values do not leak through an escape."""

import json

import pytest

from pullplug.engines.safe_options import is_secret_name
from pullplug.history.quoted_values import QuotedValues
from pullplug.plugin.program_files import program_files
from pullplug.reports.redaction.python_source import redact_python
from pullplug.reports.redaction.redactor import Redactor

pytestmark = pytest.mark.no_server


def is_kept(tmp_path, name, code):
    (tmp_path / name).write_text(code)
    return tmp_path / name in program_files([(["run", name], tmp_path)], tmp_path).kept


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.php", "$db = ['password' => 'opensesame'];"),
        ("a.php", "define('DB_PASSWORD', 'opensesame');"),
        ("a.js", "const password = process.env.DB_PASSWORD || 'opensesame';"),
        ("a.js", "new Sequelize('shop',\n 'app',\n 'opensesame');"),
        ("A.java", 'DriverManager.getConnection(url, "app", "opensesame");'),
        ("A.java", 'ds.setPassword("opensesame");'),
        ("a.pl", "DBI->connect($dsn, 'app', 'opensesame');"),
        ("a.sh", ": ${DB_PASSWORD:=opensesame}"),
        ("a.py", "AUTH = ('app', 'opensesame')"),
    ],
)
def test_code_with_a_password_is_left_out(tmp_path, name, code):
    assert not is_kept(tmp_path, name, code)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        (
            "a.js",
            "const db = mysql.createConnection(process.env.DATABASE_URL);\ndb.query('BEGIN');",
        ),
        (
            "a.py",
            "db = connect(user='shop_app', password=os.environ['DB_PASSWORD'])\nprint('done')",
        ),
        ("a.py", "db = connect(password='opensesame')"),
    ],
)
def test_other_code_is_kept(tmp_path, name, code):
    assert is_kept(tmp_path, name, code)


def test_a_fallback_in_python_is_redacted():
    assert "sesame" not in redact_python("DBPASS = getenv('X') or 'opensesame'", Redactor())
    assert not is_secret_name("BYPASS")


@pytest.mark.parametrize("show", [str, repr, json.dumps])
def test_every_line_of_a_quoted_value_goes(show):
    (values := QuotedValues()).add(["High Street\nLittle Snoring"])
    assert "Snoring" not in values.removed_from(show("value: 'High Street\nLittle Snoring' for"))
