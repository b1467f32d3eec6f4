"""[tool.pullplug] in pyproject.toml: matrices of servers, and the user's own known findings."""

import difflib
import fnmatch
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from pullplug.bugs.policy import check_accepted
from pullplug.builds.spec import parse_version
from pullplug.decoding import decode
from pullplug.engines.config.text import parse_toml
from pullplug.engines.identity import FAMILY_NAMES, belongs
from pullplug.errors import PullplugError
from pullplug.results.model import Finding, Kind, Known, Result
from pullplug.settings.application import AppSettings
from pullplug.text import check_choice

FORMAT = 1


class Project(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    format: int = FORMAT
    keep_runs: int = 30
    matrices: dict[str, list[str]] = {}
    known: list[Known] = []
    accept_known: list[str] | str = []
    app: AppSettings | None = None

    def accepted(self, given: Sequence[str]) -> tuple[str, ...]:
        """The values of --accept-known, or else the project's."""
        own = [self.accept_known] if isinstance(self.accept_known, str) else self.accept_known
        return check_accepted(given or own)

    def matrix(self, name: str) -> list[str]:
        if name not in self.matrices:
            there = f"It has {', '.join(self.matrices)}." if self.matrices else "It has none."
            raise PullplugError(
                f"[tool.pullplug.matrices] in pyproject.toml has no matrix {name!r}. {there}"
            )
        if not self.matrices[name]:
            raise PullplugError(f"The matrix {name!r} in pyproject.toml has no servers.")
        return self.matrices[name]


def find_project(*starts: Path) -> Project:
    """From the nearest pyproject.toml that has the table, in or above the first folder with one."""
    for folder in (folder for start in starts for folder in (start, *start.parents)):
        path = folder / "pyproject.toml"
        if path.is_file() and (project := read_project(path)):
            return project
    return Project()


def read_project(path: Path) -> Project | None:
    try:
        text = decode(path.read_bytes(), "strict")
        # Another tool's file is that tool's to complain of.
        tools = parse_toml(text).get("tool") if "pullplug" in text else None
        table = tools.get("pullplug") if isinstance(tools, dict) else None
        if table is None:
            return None
        found = table.get("format") if isinstance(table, dict) else None
        if isinstance(found, int) and found > FORMAT:
            raise PullplugError(
                f"It has format {found}, and this pullplug reads up to {FORMAT}. Upgrade it."
            )
        project = msgspec.convert(table, Project)
        if project.keep_runs < 0:
            raise PullplugError("keep-runs is a number from 0 up.")
        for known in project.known:
            _check(known)
        if project.app:
            project.app.check()
    except (OSError, ValueError, RecursionError, msgspec.ValidationError, PullplugError) as error:
        raise PullplugError(f"Cannot use [tool.pullplug] in {path}: {error}") from error
    return project


def check_kind(kind: str) -> None:
    """A scenario's own check may have kinds of its own, but a near miss of ours is a mistake."""
    ours = tuple(map(str, Kind))
    if not kind.strip() or difflib.get_close_matches(kind.lower(), ours, n=1, cutoff=0.9):
        check_choice("kind of finding", kind, ours)


def _check(known: Known) -> None:
    if not known.ticket.strip():
        raise PullplugError("Each known finding needs its ticket.")
    check_kind(known.kind)
    if known.family:
        check_choice("family", known.family, FAMILY_NAMES)
    for version in filter(None, (known.since, known.fixed)):
        if not re.fullmatch(r"[0-9]+(\.[0-9]+)*", version):
            raise PullplugError(f'{version!r} is not a version, such as "8.0.30".')
    if not (known.scenario or known.signature or known.message):
        raise PullplugError(
            f"{known.ticket} would excuse every {known.kind}. Narrow it with a scenario, a "
            "signature or a message."
        )


def users_ticket(rules: Iterable[Known], result: Result, finding: Finding) -> str:
    """The ticket that the user has for `finding`, or an empty string."""
    version = parse_version(result.dbms.version)
    file, _, function = result.scenario.partition("::")
    names = (result.scenario, f"scenarios/{result.scenario}", file, f"scenarios/{file}", function)
    for known in rules:
        if (
            known.kind == finding.kind
            and any(fnmatch.fnmatchcase(name, known.scenario or "*") for name in names)
            and (not known.family or belongs(result.dbms.family, known.family))
            and known.label in ("", result.dbms.label)
            and parse_version(known.since) <= version
            and (not known.fixed or version < parse_version(known.fixed))
            and fnmatch.fnmatchcase(finding.signature, known.signature or "*")
            and known.message in finding.message
        ):
            return known.ticket
    return ""
