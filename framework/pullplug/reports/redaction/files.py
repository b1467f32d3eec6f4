"""Redacts each kind of file that a result's folder holds."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
import yaml

from pullplug.decoding import decode
from pullplug.engines.config.mycnf import without_comment
from pullplug.engines.config.text import parse_toml
from pullplug.errors import PullplugError
from pullplug.history.file import HISTORY
from pullplug.nodes.private_logs import PROGRAMS_LOG
from pullplug.reports.redaction.commands import redact_command, redact_command_line
from pullplug.reports.redaction.python_source import redact_python
from pullplug.reports.redaction.redactor import Redactor
from pullplug.results.files import write_json, write_whole
from pullplug.zstd import zstd

OPTION_FILES = (".cnf", ".conf")
_CHUNK_BYTES = 4 << 20


def read_text(path: Path) -> str:
    """Read a user's file. Bytes that are not text come out again when `write_text` saves it."""
    try:
        return decode(path.read_bytes(), "surrogateescape")
    except UnicodeError as error:
        raise PullplugError(f"{path} is damaged text ({error}).") from error


def write_text(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="surrogateescape"))


def redact_text(name: str, text: str, redactor: Redactor) -> str:
    """Redact a file's text in the way that suits its name, so that it can still be used."""
    match Path(name).suffix.lower():
        case ".sql" | ".test":
            # The second round finds the secrets that the first learnt only further down.
            first = redactor.sql(text)
            return redactor.sql(first) if first != text else text
        case ".py":
            return redact_python(text, redactor)
        case ".toml":
            return _plan(text, redactor)
        case ".json":
            return _json(text, redactor)
        case ".conf" if re.match(r"(---|[\w.]+:)\s", text):
            return _mongod_conf(text, redactor)
        case ".cnf" | ".conf":
            return "".join(_option_line(line, redactor) for line in text.splitlines(keepends=True))
    return redactor.text(text)


def is_operation(line: bytes) -> bool:
    """Whether a line of a history is a client's operation, which holds no text of the user's."""
    return line.startswith((b'{"event":"invoke"', b'{"event":"complete"'))


def redact_event(line: bytes, redactor: Redactor) -> bytes:
    """Redact one line of a history."""
    if is_operation(line):
        return line
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return redactor.text(line.decode(errors="replace")).encode()
    redacted = redactor.record(event)
    return line if redacted == event else msgspec.json.encode(redacted) + b"\n"


def redact_folder(folder: Path, redactor: Redactor, logs: bool) -> None:
    """Redact a result's option files in place; with `logs`, its logs and history too."""
    for path in (path for suffix in OPTION_FILES for path in folder.glob(f"*{suffix}")):
        redact_file(path, redactor)
    for path in (*folder.glob("*-datadir/datadir.json"), *folder.glob("record/state.json")):
        kept = json.loads(path.read_bytes())
        options = kept["setup"]["options"]
        options[:] = [(name, value and redactor.option(name, value)) for name, value in options]
        write_json(path, redactor.record(kept))

    def may_hold_secret(path: Path) -> bool:
        is_programs = bool(PROGRAMS_LOG.match(path.name))
        return logs or redactor.knows_secrets or is_programs or holds_any(path, redactor.sought())

    for path in filter(may_hold_secret, (*folder.glob("*.log"), *folder.glob("*.txt"))):
        redact_file(path, redactor)
    if (history := folder / HISTORY).exists() and may_hold_secret(history):
        with history.open("rb") as lines:
            write_whole(history, b"".join(redact_event(line, redactor) for line in lines))


def holds_any(path: Path, secrets: list[bytes]) -> bool:
    """Whether any of these is among a file's bytes. A record's calls are unpacked for that."""
    if not secrets:
        return False
    overlap, text = max(map(len, secrets)), b""
    with zstd.open(path, "rb") if path.suffix == ".zst" else path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            text = text[-overlap:] + chunk
            if any(secret in text for secret in secrets):
                return True
    return False


def redact_file(path: Path, redactor: Redactor) -> None:
    text = read_text(path)
    if (redacted := redact_text(path.name, text, redactor)) != text:
        write_text(path, redacted)


def _plan(text: str, redactor: Redactor) -> str:
    """A file with a secret is written anew, and so loses its comments."""
    try:
        plan = parse_toml(re.sub(r"\r\n?", "\n", text).rstrip("\x1a"))
    except (tomllib.TOMLDecodeError, RecursionError):
        return redactor.text(text)
    redacted = _settings(plan, redactor, "")
    redacted = redactor.document(redactor.document(redacted))
    if isinstance(redacted.get("about"), str):
        redacted["about"] = redactor.text(redacted["about"])
    unchanged = redacted == plan and not redactor.changes_comments(text)
    return text if unchanged else tomli_w.dumps(redacted, multiline_strings=True)


def _json(text: str, redactor: Redactor) -> str:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return redactor.text(text)
    redacted = redactor.document(data)
    return text if redacted == data else json.dumps(redacted, indent=1) + "\n"


def _settings(value: Any, redactor: Redactor, key: str) -> Any:
    """Redact every table of a plan that is named `settings`, and an application's commands."""
    if key in ("command", "drive") and isinstance(value, str):
        return redact_command_line(value, redactor)
    if key in ("command", "drive") and isinstance(value, list):
        return redact_command(list(map(str, value)), redactor)
    if key == "settings":
        return _options(value, redactor, "")
    if isinstance(value, dict):
        return {name: _settings(inner, redactor, name) for name, inner in value.items()}
    return [_settings(item, redactor, "") for item in value] if isinstance(value, list) else value


def _options(value: Any, redactor: Redactor, name: str) -> Any:
    """Redact server options that are nested by the parts of their dotted names."""
    if isinstance(value, dict):
        return {k: _options(v, redactor, f"{name}.{k}".lstrip(".")) for k, v in value.items()}
    if isinstance(value, list):
        return [_options(item, redactor, name) for item in value]
    kept = redactor.option(name, str(value))
    return value if kept == str(value) else kept


def _mongod_conf(text: str, redactor: Redactor) -> str:
    try:
        options = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError):
        return redactor.text(text)
    redacted = _options(options, redactor, "")
    unchanged = redacted == options and not redactor.changes_comments(text)
    return text if unchanged else yaml.safe_dump(redacted, sort_keys=False, allow_unicode=True)


def _option_line(line: str, redactor: Redactor) -> str:
    option = "" if line.lstrip().startswith(";") else without_comment(line).rstrip()
    return redactor.setting(option) + redactor.text(line[len(option) :])
