"""What a command prints goes through the same redactor as the run that it writes."""

import functools
import io
import sys
from pathlib import Path
from typing import TextIO

from pullplug.reports.redaction.commands import learn_command, redact_command, redact_command_line
from pullplug.reports.redaction.redactor import Redactor, with_environment

_RUN_PROGRAMS = ("sweep", "app")


@functools.cache
def redactor() -> Redactor:
    """It knows the secrets of the environment and of the command line, and learns more."""
    return with_environment()


@functools.cache
def shown_arguments() -> list[str]:
    """The command line without its secrets."""
    own, program = sys.argv[1:], []
    if "--" in own and own[0] in _RUN_PROGRAMS:
        own, program = own[: own.index("--") + 1], own[own.index("--") + 1 :]
        learn_command(program, Path.cwd(), redactor())
    for before, word in zip(["", *own], own, strict=False):
        if before == "--drive" or word.startswith("--drive="):
            redact_command_line(word.removeprefix("--drive="), redactor())
    return ["pullplug", *redactor().arguments(own), *redact_command(program, redactor())]


def redact_terminal() -> None:
    shown_arguments()
    sys.stdout, sys.stderr = _Redacting(sys.stdout), _Redacting(sys.stderr)


class _Redacting(io.TextIOWrapper):
    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream.buffer, stream.encoding, stream.errors, line_buffering=True)

    def write(self, text: str) -> int:
        # Only text is taken. Typer finds that out by writing bytes, which must fail as usual.
        super().write(redactor().without_known(text) if isinstance(text, str) else text)
        return len(text)

    def close(self) -> None:
        self.flush()  # The stream that it wraps has the same buffer.
