"""A divergence is a listed bug's only as far as that bug's own finding accounts for it."""

import pytest
from msgspec.structs import replace

from pullplug.results.causes import Evidence, Symptom
from pullplug.results.model import Finding, Kind
from pullplug.verdicts.consequences import with_consequences

pytestmark = pytest.mark.no_server

BROKEN = Finding(Kind.CORRUPTION, "", objects=("shop.t",), known="a bug", bug="a_bug")
UNLOGGED = replace(
    BROKEN,
    kind=Kind.BINLOG_MISMATCH,
    symptom=Symptom.DDL_BINLOG,
    objects=(),
    statement="DROP TABLE t",
)
STOPPED_AT_T = "error 1932: Table 'shop.t' doesn't exist in engine"


def divergence(*objects, stopped="", evidence=()):
    return Finding(Kind.DIVERGENCE, "", objects=objects, stopped=stopped, evidence=evidence)


@pytest.mark.parametrize(
    ("cause", "found", "bug"),
    [
        (BROKEN, divergence("shop.t"), "a_bug"),
        (UNLOGGED, divergence("shop.t"), "a_bug"),
        (BROKEN, divergence("shop.t", "shop.other"), ""),
        (UNLOGGED, divergence("pullplug.ledger"), ""),
        (BROKEN, divergence(), ""),
        (replace(BROKEN, known="", bug=""), divergence("shop.t"), ""),
        (BROKEN, divergence("pullplug.ledger", stopped=STOPPED_AT_T), "a_bug"),
        (BROKEN, divergence(stopped="error 1062: Duplicate entry in other"), ""),
        (BROKEN, divergence(stopped="error 1236: cannot read the binlog"), ""),
        (UNLOGGED, divergence(stopped="error 1236: cannot read the binlog"), "a_bug"),
        (BROKEN, divergence(stopped=STOPPED_AT_T, evidence=(Evidence.OWN_OBJECTS_DIFFER,)), ""),
        (BROKEN, divergence(stopped=STOPPED_AT_T, evidence=(Evidence.ROWS_NOBODY_WROTE,)), ""),
    ],
)
def test_what_follows_from_a_known_finding(cause, found, bug):
    assert with_consequences([cause, found], [1, 1])[1].bug == bug


def test_a_later_bug_explains_no_earlier_divergence():
    assert not with_consequences([divergence("shop.t"), BROKEN], [1, 2])[0].known


def test_it_is_as_red_as_its_cause():
    found = with_consequences([replace(BROKEN, unaccepted=True), divergence("shop.t")], [1, 1])
    assert found[1].is_red
