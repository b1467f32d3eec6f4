"""Which objects a replica's filters keep from it."""

import pytest

from pullplug.engines.contents import ObjectKind, StoredObject
from pullplug.engines.sql.filters import Filters

pytestmark = pytest.mark.no_server
TABLES = {"shop.orders", "shop.tmp_1", "shop.tmpx1", "crm.people", "pullplug.t"}


@pytest.mark.parametrize(
    ("options", "kept_out"),
    [
        ([], set()),
        ([("replicate-do-db", "shop")], {"crm.people"}),
        ([("loose_replicate_ignore_db", "crm")], {"crm.people"}),
        ([("replicate_do_db", "crm"), ("replicate_do_db", "shop")], set()),
        ([("replicate_ignore_table", "shop.tmp_1")], {"shop.tmp_1"}),
        ([("replicate_wild_ignore_table", r"%.tmp\_%")], {"shop.tmp_1"}),
        ([("replicate_wild_do_table", "shop.tmp_1")], {"shop.orders", "crm.people"}),
        (
            [("replicate_wild_ignore_table", "shop.%"), ("replicate_do_table", "shop.orders")],
            {"shop.tmp_1", "shop.tmpx1", "crm.people"},
        ),
    ],
)
def test_filters(options, kept_out):
    items = {name: StoredObject(ObjectKind.TABLE, *name.split(".")) for name in TABLES}
    assert {name for name, item in items.items() if Filters(options).keep_out(item)} == kept_out
