"""What MongoDB writes in its log, which is one JSON document a line."""

import json

from pullplug.engines.logs import LogPatterns


def _render(line: str) -> str:
    try:
        entry = json.loads(line)
        attributes = f" {json.dumps(entry['attr'])}" if "attr" in entry else ""
        return f"{entry['t']['$date']} {entry['s']} {entry['c']} {entry['msg']}{attributes}"
    except (ValueError, KeyError, TypeError):
        return line


MONGO_LOGS = LogPatterns(
    phases={
        "journal": (r"Opening WiredTiger", r"WiredTiger opened"),
        "oplog": (
            r"Recovering from (stable timestamp|an unstable checkpoint)",
            r"No oplog entries to apply for recovery|Completed oplog application for recovery",
        ),
    },
    ready="Waiting for connections",
    crash=r'^\{"t":\{[^}]*\},\s*"s":"F"',
    error=r'^\{"t":\{[^}]*\},\s*"s":"[EF]"|^[^{]',
    render=_render,
)
