"""Real servers, damaged between a crash and the restart. Each damage must be caught, as its kind.

python benchmarks/misses.py [--times 20] [--only-roads]
"""

import argparse
import contextlib
import sys
from collections import Counter
from dataclasses import dataclass

from damage import DAMAGE, Victim
from object_damage import damages_for, is_caught, send, send_unseen
from peer_roads import measure_peer_roads
from rig import SQL_SPECS, open_lab
from roads import measure_roads

from pullplug import Bank, Client, Lab, Ledger, Workload
from pullplug.builds.spec import DEFAULT_SPECS
from pullplug.errors import ServerFailed
from pullplug.results.model import Kind


@dataclass(frozen=True, kw_only=True)
class Cold(Workload):
    def step(self, client: Client) -> None:
        client.insert(40)


def trial(lab: Lab, damages: list) -> list[set[str]]:
    """The kinds that each damage brought. The last may leave a server that cannot go on."""
    server = lab.server()
    with lab.load(server, Cold(clients=1)) as cold:
        cold.wait_for(acknowledged=300)
    if lab.has("sql"):
        payloads = [text for (text,) in server.sql().query("SELECT payload FROM cold")]
    else:
        payloads = [row["payload"] for row in server.mongo().db.cold.find()]
    server.restart()
    older = lab.run.runtime.scratch() / "older"
    victim, brought = Victim(lab, server, older, [text.encode() for text in payloads]), []
    ledger, _ = lab.load(server, Ledger()), lab.load(server, Bank(clients=2))
    for damage in damages:
        if damage.__name__ == "older_datadir":
            ledger.wait_for(acknowledged=20)
            server.kill()
            lab.run.nodes[server.name].sandbox.save_data(older)
            server.recover()
        ledger.wait_for(acknowledged=lab.random.randint(60, 120))
        server.kill()
        lab.run.loads.pause([lab.run.nodes[server.name]])
        before = len(lab.findings)
        damage(victim)
        with contextlib.suppress(ServerFailed):
            server.recover()
        brought.append({finding.kind for finding in lab.findings[before:]})
    return brought


def measure(times: int) -> bool:
    *mild, older, binlog, flip = DAMAGE
    caught: Counter[tuple[str, str]] = Counter()
    beside: dict[str, set[str]] = {damage.__name__: set() for damage in DAMAGE}
    for number in range(times):
        spec, sql = DEFAULT_SPECS[number % 3], SQL_SPECS[number % 2]
        for server, damages in ((spec, [*mild, older, flip]), (sql, [binlog])):
            with open_lab(server, Kind, seed=number) as lab:
                for damage, kinds in zip(damages, trial(lab, damages), strict=True):
                    caught[damage.__name__, server] += DAMAGE[damage] in kinds
                    beside[damage.__name__] |= kinds - {DAMAGE[damage]}
                    if DAMAGE[damage] not in kinds:
                        print(
                            f"MISSED: {damage.__name__}, {server}, seed {number}: {kinds}",
                            flush=True,
                        )
    for damage, kind in DAMAGE.items():
        name = damage.__name__
        each = {spec: count for (which, spec), count in caught.items() if which == name}
        print(
            f"{name}: {kind} in {sum(each.values())} of {times} {each}; also {beside[name] or '-'}"
        )
    return caught.total() == times * len(DAMAGE)


def measure_objects(spec: str) -> bool:
    """Damage one object of the user's between each record and its crash."""
    with open_lab(spec, Kind) as lab:
        server, damages, missed = lab.server(), damages_for(lab), []
        for damage in damages:
            send(lab, server, damage.make)
            before = len(lab.findings)
            server.record()
            send_unseen(lab, server, damage.harm)
            server.kill()
            server.recover()
            missed += [] if is_caught(damage, lab.findings[before:]) else [damage.subject]
    print(f"{spec}: {len(damages) - len(missed)} of {len(damages)} objects; missed {missed or '-'}")
    return not missed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--times", type=int, default=20)
    parser.add_argument("--only-roads", action="store_true")
    given, outcomes = parser.parse_args(), [measure_roads(), measure_peer_roads()]
    if not given.only_roads:
        outcomes += [measure_objects(spec) for spec in (*DEFAULT_SPECS, "mysql:5.7")]
        outcomes.append(measure(given.times))
    sys.exit(not all(outcomes))
