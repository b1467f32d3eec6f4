"""Each bug of the gallery that one server shows, also shows on a cluster's source."""

import tomllib

import pytest
import tomli_w

from pullplug.bugs.catalog import listed_bugs
from pullplug.cases.sql.script import read_script
from support.runs import SCENARIOS

SERVERS = {
    "10.11.19": "mariadb:10.11",
    "11.8.10": "mariadb:11.8",
    "8.4.2": "mysql:8.4",
    "5.7.20": "mysql:5.7",
    "8.0.29": "mysql:8.0.29",
    "8.0.23": "mongodb:8.0",
}
XA_POINTS = [
    {"call": call, "role": "binlog", "nth": n} for call in ("write", "sync") for n in (1, 2)
]


def plans_of(path):
    """An SQL file and the scenario of XA become the plans that they amount to."""
    if path.suffix == ".toml":
        return [tomllib.loads(path.read_text())]
    if path.suffix == ".py":
        kills = [{"do": "kill", "action": "xa", "at": point} for point in XA_POINTS]
        return [{"steps": [kill, {"do": "recover"}]} for kill in kills]
    script = read_script(path)
    body = [statement.text.decode() for _, statement in script.body()]
    steps = [
        {"do": "run", "statements": body},
        *({"do": do} for do in ("record", "kill", "recover")),
    ]
    return [{"settings": dict(script.settings), "steps": steps}]


def cases():
    for bug in listed_bugs().values():
        seen = {version for each in bug.affects for version in each.seen_on}
        spec = next((spec for version, spec in SERVERS.items() if version in seen), None)
        for path in (SCENARIOS / plan.scenario for plan in bug.plans):
            is_of_one_server = "cluster" not in path.read_text().lower()
            if spec and is_of_one_server:
                yield pytest.param(bug.id, path, spec, id=f"{bug.id}-{path.name.partition('.')[0]}")


@pytest.mark.parametrize(("bug", "path", "spec"), cases())
def test_it_shows_on_a_source(suite, bug, path, spec):
    cluster = {"kind": "replica_set" if spec.startswith("mongo") else "replication"}
    for number, plan in enumerate(plans_of(path)):
        plan.pop("server", None)
        for step in plan["steps"]:
            step |= {"node": "node1"} if step["do"] in ("kill", "interrupt_recovery") else {}
        suite.write(tomli_w.dumps(plan | {"cluster": cluster}), f"case{number}.crash.toml")
    done = suite.pytest("--dbms", spec)
    assert bug in {f.get("bug") for result in done.results for f in result["findings"]}, done.output
