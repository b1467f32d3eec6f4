"""Rewrites the tables of the docs that are made from the code. `make docs` runs it."""

import inspect
import json
import re
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from pullplug.bugs.bug import Affected, Bound, Bug, Shown
from pullplug.bugs.catalog import listed_bugs
from pullplug.cases.plans.steps import Step
from pullplug.text import counted

DOCS = Path(__file__).parent
START = "<!-- `make docs` writes this table from the code. -->"
END = "<!-- The generated table ends here. -->"


def table(columns: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [columns, *rows]]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]])


def code(names: Iterable[object], between: str = ", ") -> str:
    return between.join(f"`{name}`" for name in names)


def servers(each: Affected) -> str:
    limits = [each.since and f"from {each.since}", each.fixed and f"before {each.fixed}"]
    return f"{' '.join(filter(None, [each.family, *limits]))} (seen on {', '.join(each.seen_on)})"


def conditions(shown: Shown) -> Iterator[str]:
    yield code(shown.kinds, " or ")
    if shown.symptoms is not None:
        yield f"symptom {' or '.join(f'`{name}`' if name else 'none' for name in shown.symptoms)}"
    needed: dict[str, Iterable[str]] = {
        "about": shown.about,
        "cause": shown.causes,
        "evidence": shown.evidence,
    }
    for title, names in (needed | {"a statement with": shown.words}).items():
        yield from [f"{title} {code(names, ' and ')}"] if names else []
    for title, names in (("with or without", shown.may_have), ("without", shown.ruled_out_by)):
        yield from [f"{title} {code(names)}"] if names else []


def bound(harm: Bound) -> str:
    parts = [
        harm.changes and f"{code(harm.changes)} of {counted(harm.objects, 'object')}",
        harm.rows and counted(harm.rows, "row"),
        "binlog" in harm.changes and f"a binlog off by {harm.binlog}",
        harm.keeps_tables and "no table gone",
        not harm.keeps_keys and "lost keys",
        harm.count and f"{harm.count:,} of a workload's writes",
        harm.seconds and f"the last {harm.seconds:g} s",
    ]
    return "; ".join(str(part) for part in parts if part) or "nothing more"


def described(bug: Bug) -> str:
    links = [f"[{Path(plan.scenario).name}](../../scenarios/{plan.scenario})" for plan in bug.plans]
    lines = [
        f"Servers: {'; '.join(map(servers, bug.affects))}.",
        *(f"Finding: {'; '.join(conditions(s))}. At most: {bound(s.harm)}." for s in bug.shows),
        f"To avoid it: {bug.avoid}",
        f"To repair it: {bug.repair}",
        *([f"Shown by {' and '.join(links)}."] if links else []),
    ]
    title = bug.title[0].upper() + bug.title[1:] if bug.title[:6] != "db.opt" else bug.title
    return "\n".join([f"### {bug.id}\n\n{title}.\n", *(f"- {line}" for line in lines)])


def known_findings() -> str:
    return "\n\n".join(map(described, listed_bugs().values()))


def gallery() -> dict[Path, str]:
    """The scenario files that the bugs' own files hold."""
    plans = (plan for bug in listed_bugs().values() for plan in bug.plans if plan.text)
    return {DOCS.parent / "scenarios" / plan.scenario: plan.text for plan in plans}


def key(field: msgspec.structs.FieldInfo) -> str:
    if field.required:
        return f"**`{field.name}`**"
    if field.default is None or field.name == "node":
        return f"`{field.name}`"
    default = field.default_factory() if callable(field.default_factory) else field.default
    return f"`{field.name} = {json.dumps(default)}`"


def plan_steps() -> str:
    rows = (
        [
            f"`{step.__struct_config__.tag}`",
            ", ".join(map(key, msgspec.structs.fields(step))),
            " ".join(inspect.cleandoc(step.__doc__).split()),
        ]
        for step in typing.get_args(Step)
    )
    return table(["`do`", "Keys", "Meaning"], rows)


TABLES = {"reference/known-findings.md": known_findings, "reference/plans.md": plan_steps}


def current_text(page: str) -> str:
    """The page, with its table as the code has it now."""
    before, _, after = re.split(f"(?s){START}(.*){END}", (DOCS / page).read_text("utf-8"))
    return f"{before}{START}\n\n{TABLES[page]()}\n\n{END}{after}"


if __name__ == "__main__":
    for name in TABLES:
        (DOCS / name).write_text(current_text(name), "utf-8")
    for path, text in gallery().items():
        path.write_text(text, "utf-8")
