"""The original is only read, and its copy reaches nothing."""

import shutil

import pytest

from pullplug.errors import PullplugError
from pullplug.runtimes.confinement.bounds import Means
from pullplug.runtimes.keeper.client import Keeper
from support.outside import listening, was_called
from support.runs import MARIADB, MONGODB, MYSQL
from support.shop import (
    ROWS,
    crash_and_judge,
    data_option,
    fingerprint,
    open_shop,
    own_lab,
    save_datadir,
)


@pytest.fixture
def listener():
    with listening() as opened:
        yield opened


def follow(lab, server, listener):
    change = f"MASTER_HOST='127.0.0.1', MASTER_PORT={listener.getsockname()[1]}, MASTER_USER='r'"
    with lab.run.nodes[server.name].admin() as admin:  # This one's statements are not screened.
        if lab.dbms.family == "mariadb":
            admin.session.execute(f"CHANGE MASTER TO {change}, MASTER_CONNECT_RETRY=1")
        else:
            admin.session.execute(
                f"CHANGE REPLICATION SOURCE TO {change.replace('MASTER', 'SOURCE')}"
            )
        admin.session.execute("START REPLICA")


def join_replica_set(lab, server, listener):
    mongo = server.mongo()
    config = mongo.command("replSetGetConfig")["config"]
    peer = {"_id": 1, "host": f"127.0.0.1:{listener.getsockname()[1]}", "votes": 0, "priority": 0}
    mongo.command(
        {"replSetReconfig": {**config, "members": [*config["members"], peer]}, "force": True}
    )


@pytest.mark.parametrize("spec", [MARIADB, MYSQL, MONGODB])
def test_a_replicas_copy_does_not_call_its_source(open_lab, tmp_path, listener, monkeypatch, spec):
    # Neither server is confined, to show that the copy does not even try.
    monkeypatch.setattr(Keeper, "_means", Means())
    with own_lab(spec) as lab:
        server = open_shop(lab)
        (join_replica_set if spec == MONGODB else follow)(lab, server, listener)
        if spec == MYSQL:
            server.sql().execute("SET PERSIST max_connections = 77")
        server.kill()
        was_called(listener)
        datadir = save_datadir(lab, server, tmp_path / "replica")
        lab.run.nodes[server.name].start(tapped=False)
        assert was_called(listener, 120), "the original itself does call"
    was_called(listener)
    lab = open_lab(spec, data=data_option(datadir))
    result = crash_and_judge(lab, lab.server())
    assert (result.verdict, result.compared.rows) == ("pass", ROWS)
    assert not was_called(listener)
    (note,) = (note for note in lab.run.recorder.notes if "started from" in note)
    assert ("replica set's configuration" if spec == MONGODB else "replication source") in note
    assert "could not confine it" in note and ("max_connections" in note) == (spec == MYSQL)


@pytest.mark.parametrize(("spec", "crashed"), [(MARIADB, False), (MARIADB, True), (MYSQL, True)])
def test_no_link_leads_back_to_the_original(open_lab, tmp_path, spec, crashed):
    real = tmp_path / "real"
    (remote := real / "remote").mkdir(parents=True)
    with own_lab(spec, writable=(remote,)) as lab:
        server = open_shop(lab, {"loose_innodb_directories": remote})
        db = server.sql()
        db.execute(f"CREATE TABLE shop.far (id INT PRIMARY KEY) DATA DIRECTORY = '{remote}'")
        db.execute("INSERT INTO shop.far VALUES (1), (2)")
        db.execute("ALTER USER root@localhost IDENTIFIED BY 'root-secret'")
        server.kill() if crashed else (
            db.execute("SHUTDOWN"),
            lab.run.nodes[server.name].wait_for_exit(),
        )
        datadir = save_datadir(lab, server, real / "data")
    shutil.move(datadir / "shop", real / "shop")
    (datadir / "shop").symlink_to(real / "shop")
    binlogs = [shutil.move(path, real) for path in sorted(datadir.glob("binlog.0*"))]
    (datadir / "binlog.index").write_text("".join(f"{path}\n" for path in binlogs))
    before = fingerprint(real)

    lab = open_lab(spec, data=data_option(datadir))
    server = lab.server()
    server.sql().execute("INSERT INTO shop.far VALUES (3)")
    server.record()
    result = crash_and_judge(lab, server)
    assert (result.verdict, result.compared.rows) == ("pass", ROWS + 3)
    assert fingerprint(real) == before


@pytest.mark.parametrize("spec", [MARIADB, MYSQL, MONGODB])
def test_a_datadir_that_a_server_has_open_is_refused(open_lab, spec):
    running = open_lab(spec).server(tap=False, standalone=True)
    with pytest.raises(PullplugError, match=r"A running server has the .* open"):
        open_lab(spec).server(data=running.datadir)
