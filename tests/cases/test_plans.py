"""NAME.crash.toml: how it is read, and what running it on a real server gives."""

import pytest

from pullplug.cases.plans.plan import read_plan
from pullplug.errors import PullplugError
from support.runs import CHECKOUT, MARIADB, STEADY

SAMPLE = CHECKOUT / "tests" / "samples" / "format-1.crash.toml"
KILL = '[[steps]]\ndo = "kill"\n'


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[steps]\n", "is not TOML: .*line 1"),
        ("", "missing required field `steps`"),
        ("format = 2\n" + KILL, "newer than this pullplug"),
        ("expects = []\n" + KILL, "'expects' is not a key. Did you mean 'expect'"),
        ('expect = ["lost_writes"]\n' + KILL, "expect: .*Did you mean 'lost_write'"),
        (KILL + '[[steps]]\ndo = "powercut"', r"steps\[2\].do: .*Did you mean 'power_cut'"),
        (KILL + 'at = {call = "sync", rol = "redo"}', r"steps\[1\].at: .*Did you mean 'role'"),
        (KILL + 'at = {call = "fsync"}', r"steps\[1\]: .*Did you mean 'sync'"),
        (KILL + "node = 3", r"steps\[1\].node: Expected `str`"),
        ('[[steps]]\ndo = "heal"', r"needs a \[cluster\]"),
        ('[[steps]]\ndo = "restore"', "needs a `back_up`"),
        ('[[steps]]\ndo = "end"', "needs a pause"),
        ('[cluster]\nkind = "galera"\nshards = 2\n' + KILL, "'shards' is not a key of galera"),
    ],
)
def test_a_mistake_gets_the_file_the_key_and_the_nearest_name(tmp_path, text, message):
    (tmp_path / "my.crash.toml").write_text(text)
    with pytest.raises(PullplugError, match=f"my.crash.toml.*{message}"):
        read_plan(tmp_path / "my.crash.toml")


def test_plans_run_and_keep_their_own_limits_and_expectations(suite):
    suite.write(SAMPLE.read_text(), "sample.crash.toml")
    suite.write(
        """
        expect = ["slow_recovery"]
        limits = { max_recovery = 0.001 }
        cluster = { kind = "replication" }
        workloads = [{ kind = "increments", clients = 1 }]
        steps = [
            { do = "wait", acknowledged = 20 },
            { do = "flap", node = "secondary", down = 0.1 },
            { do = "kill" },
            { do = "recover" },
        ]
        """,
        "cluster.crash.toml",
    )
    done = suite.pytest("--dbms", STEADY)
    assert done.status == 0, done.output
    assert [[fault["kind"] for fault in result["faults"]] for result in done.results] == [
        ["partition", "kill"],
        ["slow_disk", "pause", "power_cut"],
    ]
    assert done.results[0]["summary"].startswith("The control was caught")


LOADED = """
    workloads = [{ kind = "ledger", clients = 1 }]
    server = { %s }
    steps = [{ do = "wait", acknowledged = 30 }, %s, { do = "recover" }]
"""
WIDE = "CREATE TABLE wide ENGINE=InnoDB SELECT seq, REPEAT('x', 2000) FROM seq_1_to_900000"
STEPS = {
    "backup": (
        "",
        '{ do = "back_up" }, { do = "wait" }, { do = "restore", roll_forward = true }, '
        '{ do = "kill" }',
        ["restore", "kill"],
    ),
    "copy": ("", '{ do = "stop" }, { do = "copy", copier = "tar -S" }', ["copy"]),
    "fail": ("", '{ do = "fail", at = { call = "sync", role = "redo" } }', ["io_error"]),
    "fill": (
        "volume_mb = 128",
        f'{{ do = "stop_loads" }}, {{ do = "leave_free", megabytes = 8 }}, '
        f'{{ do = "fill", by = ["SET sql_log_bin = 0", "{WIDE}"] }}, {{ do = "end" }}, '
        '{ do = "free_space" }, { do = "kill" }',
        ["disk_full", "kill"],
    ),
    "keys": (
        "encrypted = true",
        '{ do = "rotate_key" }, { do = "sync" }, { do = "kill" }, { do = "start_without_key" }',
        ["kill", "missing_key"],
    ),
    "stall": ("", '{ do = "stall" }, { do = "end" }, { do = "kill" }', ["stall", "kill"]),
    "tear": ("", '{ do = "restart" }, { do = "tear_page", table = "ledger" }', ["torn_page"]),
}


@pytest.mark.full
def test_plans_reach_the_storage_faults_backups_and_keys(suite, needs):
    needs("namespaces")
    for name, (server, middle, _) in STEPS.items():
        suite.write(LOADED % (server, middle), f"{name}.crash.toml")
    done = suite.pytest("--dbms", MARIADB)
    assert done.status == 0, done.output
    faults = [[fault["kind"] for fault in result["faults"]] for result in done.results]
    assert faults == [kinds for _, _, kinds in STEPS.values()]


LOSSY = """
    limits = { max_loss = 600 }
    settings = { innodb_flush_log_at_trx_commit = 2, innodb_flush_log_at_timeout = 2000 }
    workloads = [{ kind = "ledger", clients = 1 }]
    steps = [{ do = "wait", acknowledged = 30 }, { do = "power_cut" }, { do = "recover" }]
"""


@pytest.mark.parametrize(("options", "verdict"), [([], "pass"), (["--max-loss=0"], "fail")])
def test_a_limit_of_no_loss_on_the_command_line_overrides_a_plans(suite, options, verdict):
    suite.write(LOSSY, "lossy.crash.toml")
    result = suite.pytest("--dbms", MARIADB, *options).result
    assert result["ops"]["lost"] > 0
    assert result["verdict"] == verdict
