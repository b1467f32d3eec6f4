"""Redacts the words of a user's program. As with options, what is not known to be safe goes."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from pullplug.decoding import decode
from pullplug.engines.safe_options import is_safe_option, is_secret_name
from pullplug.reports.redaction.redactor import Redactor

CREDENTIALS = "it may hold credentials"
"""Why such a file is in no run and no bundle."""
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_ASSIGNMENT = re.compile(r"(-{0,2}[A-Za-z_][\w.-]*=)(.*)", re.S)
_PLACEHOLDER = re.compile(r"\{[\w.]*\}|\$\{?[A-Z_][A-Z0-9_]*\}?(?![a-z])")
# A file, an address, a shell's own signs, a Python's name, or what has been removed already.
_PLAIN = re.compile(
    r"([\w.+-]*/)*[\w.+-]*\.[a-z]{1,10}|(localhost|[\d.]*)(:\d+)?|[;&|<>():!\[\]-]+|python[\d.]*"
    r"|REMOVED[\w-]*"
)
# A subcommand, a module or a choice, such as `upgrade` or `app.main:app`.
_LOWER_CASE = re.compile(r"[a-z_]+([.:,/-][a-z_]+)*")
_JAVA_WORD = re.compile(r"([a-z]\w*\.)*([A-Z][a-z]+)+|.*\.jar\b.*")
# After these, even a plain word may be a secret.
_MAY_TAKE_SECRET = re.compile(
    r"-[A-Za-ln-z]$|.*(auth|key|login|cred|pass|pin|salt|secret|token)", re.I
)
_TAKES_SCRIPT = re.compile(r"-[a-z]{0,3}c|-e|--(execute|eval|query|alter|command)")
_SHELL = re.compile(r"(ba|da|z|k)?sh")
_CLIENT = re.compile(r"mysql|mariadb|mongo|xtrabackup|mariabackup")
_SETTING_LINE = re.compile(r"""\s*(?:export\s+)?["']?([\w.-]+)["']?\s*[=:]\s*(.*?),?\s*""")
_MAX_SETTINGS_BYTES = 64 << 10
_CODE = {
    *(".py", ".js", ".mjs", ".cjs", ".ts", ".java", ".kt", ".scala", ".groovy", ".go", ".rb"),
    *(".php", ".pl", ".lua", ".rs", ".c", ".cs", ".sh", ".bash", ".sql"),
}
_CREDENTIALS_FILE = re.compile(
    r"(.*\.)?env(rc)?(\..*)?|\.(netrc|pgpass|my\.cnf|mylogin\.cnf)|.*\.(pem|key|p12|jks)"
    r"|(.*[._-])?(credentials?|creds|secrets?|passwords?|tokens?)([._-].*)?",
    re.I,
)


def redact_command(words: Sequence[str], redactor: Redactor) -> list[str]:
    """Each word is redacted by itself, so the result has as many."""
    programs = [os.path.basename(word) for word in words]
    redacted = list(words[:1]) if words and not _ASSIGNMENT.fullmatch(words[0]) else []
    for number, word in list(enumerate(words))[len(redacted) :]:
        before, earlier = words[number - 1] if number else "", programs[:number]
        option = before if _OPTION.fullmatch(before) else ""
        if is_secret_name(option) and not word.startswith("--"):
            word = _value(option, word, redactor)
        elif _TAKES_SCRIPT.fullmatch(option) and re.search(r"\s", word):
            is_shells = any(map(_SHELL.fullmatch, earlier))
            word = redact_command_line(word, redactor) if is_shells else redactor.string(word)
        elif re.match("-p.", word) and (
            any(map(_CLIENT.match, earlier)) or not re.fullmatch(r"-[a-z_.-]+(=.*)?", word)
        ):
            word = "-p" + _value("password", word[2:], redactor)
        elif found := _ASSIGNMENT.fullmatch(word):
            word = found[1] + _value(found[1].rstrip("="), found[2], redactor)
        elif not (_OPTION.fullmatch(word) or ("java" in earlier and _JAVA_WORD.fullmatch(word))):
            word = _value(option, word, redactor)
        redacted.append(word)
    return redacted


def redact_command_line(line: str, redactor: Redactor) -> str:
    """The same for words in one text, whose quoting is kept where it can be."""
    words = _split(line)
    redacted = redact_command(words, redactor)
    if redacted == words:
        return line
    for word, shown in zip(words, redacted, strict=True):
        if word != shown:
            # Quotes may stand between a name and its value.
            name = found[1] if (found := _ASSIGNMENT.fullmatch(word)) else ""
            value = rf"(?<![\w-]){re.escape(word.removeprefix(name))}(?![\w-])"
            line = re.sub(value, shown.removeprefix(name).replace("\\", "\\\\"), line)
    return line if _split(line) == redacted else shlex.join(redacted)


def is_code(path: Path) -> bool:
    """Whether a file that a command names is a program, and not settings that may hold secrets."""
    if path.suffix.lower() in _CODE:
        return True
    with path.open("rb") as file:
        return file.read(2) == b"#!" and not is_credentials_file(path)


def is_credentials_file(path: Path) -> bool:
    is_scenario = ".crash." in path.name or path.suffix.lower() in _CODE - {".sh"}
    return not is_scenario and bool(_CREDENTIALS_FILE.fullmatch(path.name))


def named_paths(words: Sequence[str], folder: Path) -> Iterator[Path]:
    """The files and folders that a command names, if it is run in `folder`."""
    for word in map(str, words):
        parts = [word, *_split(word)]  # As after `sh -c`.
        parts += [part.partition("=")[2] for part in parts]
        for path in (Path(os.path.normpath(folder / part)) for part in parts if part.strip("/")):
            if os.path.isfile(path) or (os.path.isdir(path) and path != folder):
                yield path


def learn_command(words: Sequence[str], folder: Path, redactor: Redactor) -> None:
    """Have the redactor know what a program may print of its words and its settings."""
    redact_command(list(map(str, words)), redactor)
    for path in {*named_paths(words, folder), *folder.glob(".env*")}:
        with contextlib.suppress(OSError):
            is_small = path.is_file() and path.stat().st_size <= _MAX_SETTINGS_BYTES
            if is_small and (is_credentials_file(path) or not is_code(path)):
                _learn_settings(decode(path.read_bytes()), redactor)


def _learn_settings(text: str, redactor: Redactor) -> None:
    redactor.patterns(text)
    lines = text.strip().splitlines()
    settings = [found.groups() for found in map(_SETTING_LINE.fullmatch, lines) if found]
    # A file of one line may be a bare password.
    for name, written in [*settings, *(("password", line) for line in lines if len(lines) == 1)]:
        value = re.sub(r"""^(["'])(.*)\1.*|\s+#.*""", r"\2", written)
        if "://" in value or not _is_safe(name, value):
            redactor.seek_value(value)


def _value(name: str, value: str, redactor: Redactor) -> str:
    if _PLACEHOLDER.fullmatch(value) or _is_safe(name, value):
        return value
    if not is_secret_name(name) and ("://" in value or _PLACEHOLDER.search(value)):
        return redactor.patterns(value)
    redactor.patterns(value)  # A log may show a password without the rest of the value.
    return redactor.secret(value)


def _is_safe(name: str, value: str) -> bool:
    if is_safe_option(name.lstrip("-") or "word", value):
        return True
    if is_secret_name(name):
        return False
    is_word = _LOWER_CASE.fullmatch(value) and not _MAY_TAKE_SECRET.match(name)
    return bool(is_word or _PLAIN.fullmatch(value))


def _split(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:  # A quote is never closed.
        return line.split()
