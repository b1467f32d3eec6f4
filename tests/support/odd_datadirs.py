"""Datadirs with settings of their own."""

import pytest

from pullplug.errors import PullplugError
from support.shop import open_shop, own_lab, save_datadir
from support.sources import check_source

ODD_SETTINGS = {
    "innodb_page_size": "8k",
    "innodb_data_file_path": "ibdata1:14M;ibdata2:12M:autoextend",
    "loose_innodb_undo_tablespaces": 3,
    "lower_case_table_names": 1,
}


def stopped_shop(spec, path, settings=None, **how):
    with own_lab(spec) as lab:
        server = open_shop(lab, settings, **how)
        if how.get("encrypted"):
            clause = "ENCRYPTED = YES" if lab.dbms.family == "mariadb" else "ENCRYPTION = 'Y'"
            server.sql().execute(f"ALTER TABLE shop.orders {clause}")
        server.stop()
        return save_datadir(lab, server, path)


def check_made_with(open_lab, tmp_path, spec, settings, **how):
    check_source(open_lab, spec, stopped_shop(spec, tmp_path / "odd", settings, **how))


def check_encrypted(open_lab, tmp_path, spec):
    datadir, lab = stopped_shop(spec, tmp_path / "secret", encrypted=True), open_lab(spec)
    with pytest.raises(PullplugError, match="It is encrypted"):
        lab.server(data=datadir)
    assert not lab.findings


def stop_with_wrong_indexes(server, table, other):
    """Makes the tables `few` and `more`, and gives one the other's definition."""
    columns = "id INT PRIMARY KEY, a TINYINT, b CHAR(99), KEY (a)"
    server.sql().execute(f"CREATE TABLE few ({columns})")
    server.sql().execute(f"CREATE TABLE more ({columns}, KEY (b))")
    server.stop()
    folder = server.datadir / "pullplug"
    (folder / f"{table}.frm").write_bytes((folder / f"{other}.frm").read_bytes())
