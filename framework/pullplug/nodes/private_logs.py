"""Takes the user's rows out of the logs in a result's folder, once nothing writes to them."""

import re

from pullplug.engines.logs import LogPatterns
from pullplug.history.recorder import Recorder

PROGRAMS_LOG = re.compile("application|command|job|program|router")


def remove_rows(recorder: Recorder, patterns: LogPatterns) -> None:
    for path in recorder.folder.glob("*.log") if recorder.hides_rows else ():
        text = path.read_text("utf-8", "replace")
        if PROGRAMS_LOG.match(path.name):
            text = recorder.without_quoted_values(text)
        else:
            text = "".join(f"{patterns.without_rows(line)}\n" for line in text.splitlines())
        path.write_text(text, "utf-8")
