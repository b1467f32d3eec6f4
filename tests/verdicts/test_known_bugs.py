"""A listed bug covers its own harm, and none that is worse.

The harms that lie past a bound are written out here, and are not made from any bug's file.
"""

import pytest
from msgspec.structs import replace

from pullplug.bugs.catalog import FOLDER, bug_for, listed_bugs
from pullplug.bugs.policy import CONFIG, MIGRATION, AtStake, check_accepted, is_accepted
from pullplug.builds.spec import parse_version
from pullplug.engines.identity import Identity
from pullplug.errors import PullplugError
from pullplug.results.causes import Cause, Symptom, parse_causes
from pullplug.results.harm import Change, Harm, binlog_harm
from pullplug.results.model import Finding, Kind
from support.runs import SCENARIOS

pytestmark = pytest.mark.no_server
BUGS = listed_bugs()
FORMS = [(bug, form) for bug in BUGS.values() for form in bug.shows]
each_form = pytest.mark.parametrize(("bug", "form"), FORMS, ids=[bug.id for bug, _ in FORMS])

WORSE = {
    "table gone": [Harm("t", Change.MISSING, gone=1000)],
    "table emptied": [Harm("t", Change.ROWS, gone=5000)],
    "one row changed": [Harm("t", Change.ROWS, gone=1, new=1)],
    "constraint lost": [Harm("t", Change.DEFINITION, lacks=("CONSTRAINT fk",))],
    "many tables harmed": [Harm(f"t{n}", Change.UNUSABLE) for n in range(5)],
    "binlog far off": [binlog_harm(-500)],
}
NOT_ATOMIC = {"ddl_not_atomic", "ddl_not_atomic_mariadb"}
UNSYNCED = {"unsynced_directory_mariadb", "unsynced_directory_mysql"}
# The only bugs whose evidence shows that they can do such harm.
CAN_DO = {
    "table gone": {
        *NOT_ATOMIC,
        *UNSYNCED,
        *("converted_table_gone", "replaced_table_gone"),
    },
    "one row changed": {"instant_drop_column", "stale_redo"},
    # Each of the tables must bear the mark of these.
    "many tables harmed": {"unlinked_drop", "empty_par"},
    "constraint lost": {"foreign_key_lost", "foreign_key_retargeted"},
}


def server_with(bug):
    affected = bug.affects[0]
    return Identity(affected.family, parse_version(affected.seen_on[0]), "")


def finding_of(form):
    return Finding(
        form.kinds[0],
        "",
        symptom=form.symptoms[0] if form.symptoms else Symptom.NONE,
        particulars=tuple(form.about),
        causes=parse_causes(form.causes),
        evidence=tuple(form.evidence),
        statement=" ".join(form.words),
    )


@each_form
def test_it_covers_its_own_finding_on_its_own_servers(bug, form):
    assert bug.form_of(server_with(bug), finding_of(form))
    affected = bug.affects[0]
    assert not bug.form_of(Identity("other", (10, 11), ""), finding_of(form))
    for version in filter(None, [affected.since and "4", affected.fixed]):
        server = Identity(affected.family, parse_version(version), "")
        assert not bug.form_of(server, finding_of(form))


@each_form
@pytest.mark.parametrize("harm", WORSE)
def test_it_covers_no_worse_harm(bug, form, harm):
    finding = replace(finding_of(form), harms=tuple(WORSE[harm]))
    assert bool(bug.form_of(server_with(bug), finding)) == (bug.id in CAN_DO.get(harm, ()))


@each_form
def test_it_does_not_cover_harm_to_a_table_that_its_statement_leaves_alone(bug, form):
    other = replace(
        finding_of(form),
        kind=Kind.LOST_WRITE,
        symptom=Symptom.RECORDED_DATA,
        harms=(Harm("other", Change.ROWS, gone=1),),
    )
    assert not bug.form_of(server_with(bug), other)


@each_form
def test_it_needs_its_evidence_and_no_unsafe_setting(bug, form):
    hit, server = finding_of(form), server_with(bug)
    bare = Finding(hit.kind, "", symptom=hit.symptom)
    assert not bug.form_of(server, bare)
    assert not bug.form_of(server, replace(bare, causes=(Cause.RUNAWAY_QUERY,)))
    assert not bug.form_of(server, replace(hit, settings=["sync_binlog=0"]))


def test_one_failed_sync_does_not_cover_every_write():
    bug = BUGS["failed_binlog_sync_loses"]
    few, all_of_them = (replace(finding_of(bug.shows[0]), count=count) for count in (3, 5000))
    assert bug_for(server_with(bug), few) == bug
    assert bug_for(server_with(bug), all_of_them) is None


def test_a_word_in_a_comment_is_no_keyword():
    bug = BUGS["create_select_only_in_binlog"]
    statement = "CREATE TABLE p (id INT COMMENT 'select one')"
    assert not bug_for(server_with(bug), replace(finding_of(bug.shows[0]), statement=statement))


def test_each_file_is_named_for_its_bug_and_its_plans_are_in_the_gallery():
    assert sorted(BUGS) == sorted(path.stem for path in FOLDER.iterdir())
    for plan in (plan for bug in BUGS.values() for plan in bug.plans):
        assert plan.text in ("", (SCENARIOS / plan.scenario).read_text()), "Run `make docs`."


def test_a_newer_server_is_told_where_the_bug_was_last_seen():
    bug = BUGS["truncate_not_logged"]
    assert bug.last_seen_before(Identity("mariadb", (12, 1, 0), "")) == "11.8.10"
    assert bug.last_seen_before(Identity("mariadb", (10, 11, 19), "")) == ""


@pytest.mark.parametrize(
    ("accepted", "brought", "names", "is_green"),
    [
        ([], [], [], True),
        ([], [], ["crm"], True),
        ([], [], ["shop"], False),
        ([], [MIGRATION], [], False),
        ([], [CONFIG], [], False),
        (["none"], [], [], False),
        (["all"], [MIGRATION], ["shop"], True),
        (["unsynced_directory_mariadb"], [MIGRATION], ["shop"], True),
        (["foreign_key_lost"], [MIGRATION], [], False),
    ],
)
def test_harm_to_what_the_user_brought_is_red(accepted, brought, names, is_green):
    finding = Finding(Kind.CORRUPTION, "", objects=("shop.orders",))
    stake = AtStake(brought, names, {"log_bin": "OFF"}, has_application=False)
    assert is_accepted(BUGS["unsynced_directory_mariadb"], finding, accepted, stake) == is_green


def test_a_misspelt_id_is_refused():
    with pytest.raises(PullplugError, match="foreign_key_lost"):
        check_accepted(["foreign_keys_lost"])
