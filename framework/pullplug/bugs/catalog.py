"""All the listed bugs. They are read when the first finding is judged."""

import functools
from pathlib import Path

import msgspec

from pullplug.bugs.bug import Bug
from pullplug.engines.identity import Identity
from pullplug.results.model import Finding

FOLDER = Path(__file__).with_name("listed")


@functools.cache
def listed_bugs() -> dict[str, Bug]:
    bugs = (
        msgspec.toml.decode(path.read_bytes(), type=Bug) for path in sorted(FOLDER.glob("*.toml"))
    )
    return {bug.id: bug for bug in bugs}


def bug_for(server: Identity, finding: Finding) -> Bug | None:
    """Of the bugs that a finding can be, the one that asks for most evidence."""
    fitting = [
        (len(form.causes), len(form.evidence) + len(form.words), bug.id)
        for bug in listed_bugs().values()
        if (form := bug.form_of(server, finding))
    ]
    return listed_bugs()[max(fitting)[2]] if fitting else None
