"""Rewrites the tables of the docs that are made from the code. `make docs` runs it."""

import inspect
import json
import math
import re
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from pullplug.cases.plans.steps import Step
from pullplug.engines.known import KNOWN
from pullplug.engines.known.bug import KnownBug
from pullplug.results.causes import DDL_SYMPTOMS, Symptom

DOCS = Path(__file__).parent
START = "<!-- `make docs` writes this table from the code. -->"
END = "<!-- The generated table ends here. -->"


def table(columns: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [columns, *rows]]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]])


def code(names: Iterable[object], between: str = ", ") -> str:
    return between.join(f"`{name}`" for name in names)


def servers(bug: KnownBug) -> str:
    since, fixed = (".".join(map(str, version or ())) for version in (bug.since, bug.fixed))
    parts = [", ".join(bug.families), since and f"from {since}", fixed and f"before {fixed}"]
    return " ".join(filter(None, parts))


def conditions(bug: KnownBug) -> Iterator[str]:
    if bug.symptoms == DDL_SYMPTOMS:
        yield "a `ddl_` symptom"
    elif set(bug.symptoms) != set(Symptom):
        names = (f"`{symptom}`" if symptom else "none" for symptom in bug.symptoms)
        yield f"symptom {' or '.join(names)}"
    if bug.particulars:
        yield f"about {code(bug.particulars, ' and ')}"
    if bug.causes:
        yield f"cause {code(bug.causes, ' and ')}"
    if bug.may_have:
        yield f"with or without {code(bug.may_have)}"
    if bug.needs:
        yield f"evidence {code(bug.needs, ' and ')}"
    if bug.ruled_out_by:
        yield f"without {code(bug.ruled_out_by)}"
    if bug.max_window < math.inf:
        yield f"at most {bug.max_window:g} s old"


def known_findings() -> str:
    rows = (
        [bug.reference, servers(bug), code(bug.kinds), "; ".join(conditions(bug)), bug.seen_on]
        for bug in KNOWN
    )
    return table(["Known as", "Servers", "Kinds", "Only with", "Seen on"], rows)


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
