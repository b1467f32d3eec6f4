"""The commands of the guide to recovery time, as they stand on its page."""

import re
import shlex
import shutil

import pytest

from pullplug.runtimes.page_cache import drop_from_cache
from support.runs import CHECKOUT, MARIADB
from support.shop import CUSTOMERS, ROWS

PAGE = (CHECKOUT / "docs/guide/recovery-time.md").read_text()
WITH_UPDATES, WITH_TRANSACTIONS = (
    shlex.split(block.replace("\\\n", "")) for block in re.findall(r"```sh\n(.*?)```", PAGE, re.S)
)


@pytest.fixture
def run(suite, sources):
    shutil.copy(sources(MARIADB) / "dump.sql", suite.folder)
    suite.write("[mysqld]\ninnodb_log_file_size = 2G\nlog_bin\nsync_binlog = 1\n", "my.cnf")
    suite.write(re.search(r"```sql\n(.*?)```", PAGE, re.S)[1], "load.crash.sql")
    return lambda words: getattr(suite, words[0])(*words[1:])


@pytest.mark.full
def test_updates_are_timed_and_leave_every_row_as_it_was(run, suite):
    done = run(WITH_UPDATES)
    result, recoveries = done.result, done.result["recoveries"]
    assert (done.status, result["compared"]["rows"], result["left_out"]) == (0, ROWS, [])
    assert sum(each["backlog_bytes"] >= 12 << 20 for each in recoveries) >= 3
    assert len(recoveries) == 5 and all(each["rollback_seconds"] for each in recoveries)
    assert {each["cold"] for each in recoveries} == {drop_from_cache(suite.folder)}
    said = " ".join(done.stdout.split())
    assert re.search(r"Measured \d times with .* s \(from .* s\) to the first commit", said)
    assert "The rollback of open transactions ended after" in said
    assert re.search(r"Estimate, not measured: \d+ s if all 2\.0 GB|No estimate", said)


def test_own_transactions_are_timed(run):
    done = run(WITH_TRANSACTIONS)
    result = done.result
    assert (done.status, result["compared"]["rows"]) == (0, CUSTOMERS)
    assert sum(each["backlog_bytes"] >= 3 << 20 for each in result["recoveries"]) >= 3
    assert "The load was the transactions of load.crash.sql" in " ".join(done.stdout.split())
