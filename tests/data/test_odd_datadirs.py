"""A datadir that is not as pullplug would make it works, or is an error that names the cause."""

import shutil

import pytest

from pullplug.errors import PullplugError
from support.odd_datadirs import (
    ODD_SETTINGS,
    check_encrypted,
    check_made_with,
    stop_with_wrong_indexes,
)
from support.runs import MARIADB, MYSQL
from support.shop import crash_and_judge, own_lab, save_datadir


def test_page_size_and_undo_files_are_taken_from_the_files(open_lab, tmp_path):
    check_made_with(open_lab, tmp_path, MARIADB, ODD_SETTINGS)


def test_an_encrypted_datadir_is_an_error(open_lab, tmp_path):
    check_encrypted(open_lab, tmp_path, MARIADB)


def test_a_datadir_of_another_family_is_an_error(open_lab, sources):
    with pytest.raises(PullplugError, match=r"MariaDB 10\.11 made .*--dbms-data mariadb:PATH"):
        open_lab(MYSQL).server(data=sources(MARIADB) / "stopped")


def test_a_datadir_that_is_damaged_already_is_an_error(open_lab, sources, tmp_path):
    datadir = shutil.copytree(sources(MARIADB) / "stopped", tmp_path / "damaged")
    table = datadir / "shop/orders.ibd"
    table.write_bytes(table.read_bytes().replace(b" 4321", b" 4329"))
    lab = open_lab(MARIADB)
    with pytest.raises(PullplugError, match=r"shop\.orders.* is damaged"):
        lab.server(data=datadir)
    assert not lab.findings


def test_indexes_that_were_wrong_already_are_an_error(open_lab, tmp_path):
    with own_lab(MARIADB) as maker:
        server = maker.server(tap=False)
        stop_with_wrong_indexes(server, "more", "few")
        datadir = save_datadir(maker, server, tmp_path / "odd")
    with pytest.raises(PullplugError, match=r"more .* is damaged: .* 3 indexes inside InnoDB"):
        open_lab(MARIADB).server(data=datadir)


def test_a_backup_must_be_prepared(open_lab, sources, tmp_path):
    backup = shutil.copytree(sources(MARIADB) / "backup", tmp_path / "backup")
    (backup / "xtrabackup_checkpoints").write_text("backup_type = full-backuped\n")
    with pytest.raises(PullplugError, match="has not been prepared"):
        open_lab(MARIADB).server(data=backup)


def test_a_full_disk_is_refused_before_the_copy(open_lab, sources, monkeypatch):
    lab, usage = open_lab(MARIADB), shutil.disk_usage("/")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1 << 20))
    with pytest.raises(PullplugError, match=r"needs about [\d,]+ MB in .* which has 1 MB free"):
        lab.server(data=sources(MARIADB) / "stopped")


def test_names_with_capitals_stay_readable_whatever_the_config(open_lab, tmp_path):
    with own_lab(MARIADB) as maker:
        server = maker.server(tap=False)
        server.sql().execute("CREATE TABLE Ledger AS SELECT 1 AS n")
        server.stop()
        datadir = save_datadir(maker, server, tmp_path / "capitals")
    lab = open_lab(MARIADB)
    result = crash_and_judge(lab, lab.server({"lower_case_table_names": 1}, data=datadir))
    assert (result.verdict, result.compared.rows) == ("pass", 1)
