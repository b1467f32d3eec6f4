"""A kill just after a slow checkpoint leaves each index in agreement with its collection."""

from dataclasses import dataclass

import pytest

from pullplug import Client, Lab, Ledger, Server

TRIES = 2
SETTINGS = {"storage.syncPeriodSecs": 1, "mongo:minSnapshotHistoryWindowInSeconds": 0}
STRESS = (
    "cache_size=40M,eviction_dirty_target=1,eviction_dirty_trigger=5,"
    "timing_stress_for_test=[checkpoint_slow,history_store_checkpoint_delay]"
)


@dataclass(frozen=True, kw_only=True)
class Updates(Ledger):
    """Each changes an indexed field."""

    def step(self, client: Client) -> None:
        if len(client.keys) * self.clients < self.rows:
            client.insert(self.payload_bytes)
        else:
            client.update(client.random.choice(client.keys), self.payload_bytes)


def wait_for_a_slow_checkpoint(lab: Lab, server: Server) -> None:
    server.mongo().command({"setParameter": 1, "wiredTigerEngineRuntimeConfig": STRESS})
    turtle = server.datadir / "WiredTiger.turtle"
    before = turtle.read_bytes()
    lab.wait_until(lambda: turtle.read_bytes() != before, "a checkpoint to end", 120)


@pytest.mark.dbms("mongo")
def test_index_agrees_with_its_collection(lab: Lab, pytestconfig: pytest.Config) -> None:
    most = 1 if pytestconfig.getoption("smoke") else TRIES
    server, tries = lab.server(SETTINGS, write_concern={"w": 1, "j": True}, tap=False), 0
    with lab.load(server, Updates(payload_bytes=2000)) as updates:
        while tries < most and not lab.findings:
            tries += 1
            updates.wait_for(acknowledged=3000)
            wait_for_a_slow_checkpoint(lab, server)
            updates.wait_for(acknowledged=500)
            server.kill()
            server.recover(tap=False)
    lab.measure("Hits out of tries", ["hits", "tries"], [(int(bool(lab.findings)), tries)])
