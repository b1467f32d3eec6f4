"""How reports name a result, pair it with others, and say how to repeat it."""

import json
import re
import shlex

from pullplug.results.model import Result

CaseKey = tuple[str, str]


def case_key(result: Result) -> CaseKey:
    """The same for every server, repeat and night."""
    return result.scenario, json.dumps(result.params, sort_keys=True)


def case_name(result: Result) -> str:
    """The scenario's function and parameters, without the server or the repeat."""
    name, _, cases = single_id(result).partition("::")[2].partition("[")
    rest = cases[:-1].replace(_as_id(result.dbms.label), "", 1).strip("-")
    return f"{name}[{rest}]" if rest else name


def single_id(result: Result, label: str | None = None) -> str:
    """The node id in a run without repeats, on the same server or on the one with `label`."""
    path, separator, rest = result.id.partition("::")
    name, bracket, cases = rest.partition("[")
    if not cases.startswith(_as_id(result.dbms.label)):
        cases = re.sub(r"^repeat\d+-", "", cases)
    cases = cases.replace(_as_id(result.dbms.label), _as_id(label or result.dbms.label), 1)
    return f"{path}{separator}{name}{bracket}{cases}"


def exact_server(result: Result) -> str:
    """The value of --dbms that gives the same build under the same label."""
    label, spec = result.dbms.label, result.dbms.spec
    return label if spec in ("", label) else f"{label}={spec}"


def repeat_command(result: Result) -> str:
    server, seed = f"--dbms={exact_server(result)}", f"--fault-seed={result.seed}"
    return shlex.join(["pytest", single_id(result), server, *result.options, seed])


def _as_id(label: str) -> str:
    return label.encode("unicode_escape").decode("ascii")
