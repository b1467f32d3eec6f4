"""The values of the user's rows that a server has quoted to a program, which may print them."""

import json
import re
from collections.abc import Iterable

from pullplug.text import REMOVED

# For a program on the server's own socket, whose errors pullplug does not see.
_QUOTED_KEY = re.compile(r"(?<=Duplicate entry ').*(?=' for key)|(?<=dup key: ).*")


class QuotedValues:
    """Safe across threads."""

    def __init__(self) -> None:
        self._spellings: set[str] = set()

    def add(self, values: Iterable[str]) -> None:
        for line in (line for value in values for line in value.splitlines() if line.strip()):
            escaped = line.replace("\\", "\\\\").replace("'", "\\'")
            self._spellings.update({line, escaped, repr(line)[1:-1], json.dumps(line)[1:-1]})

    def removed_from(self, text: str) -> str:
        if found := [each for each in self._spellings.copy() if each in text]:
            longest_first = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
            # A value's later lines follow an escape, such as \n, where it is printed in quotes.
            text = re.sub(rf"(?:(?<!\w)|(?<=\\[nrt]))(?:{longest_first})(?!\w)", REMOVED, text)
        return _QUOTED_KEY.sub(REMOVED, text)
