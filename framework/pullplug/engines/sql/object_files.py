"""Which database, table, view or trigger a file of the datadir belongs to."""

import re
from collections.abc import Iterable

from pullplug.runtimes.sandbox import ELSEWHERE

_FILE = re.compile(
    rf"data/({re.escape(ELSEWHERE)}/(.*/)?(?=[^/]+/[^/]+$))?(?P<database>[^/.]+)"
    r"(/(?P<name>[^/.]+?)(#[Pp]#[^/]*)?\.(frm|ibd|isl|par|TRG|TRN|MYD|MYI|MAD|MAI|CSV|CSM))?"
)
# In a file's name, most ASCII signs are written as @ and four hexadecimal digits.
_ENCODED = re.compile(r"@(00[0-7][0-9a-f])")


def objects_of(paths: Iterable[str]) -> set[str]:
    """Name them as DATABASE or DATABASE.NAME. `paths` are relative to the node's folder."""
    matches = filter(None, map(_FILE.fullmatch, paths))
    names = (".".join(filter(None, match.group("database", "name"))) for match in matches)
    return {_ENCODED.sub(lambda code: chr(int(code[1], 16)), name) for name in names}
