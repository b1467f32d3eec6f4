"""Which files in a datadir belong to a database or a table."""

import re
from collections.abc import Iterable

from pullplug.runtimes.sandbox import ELSEWHERE


def encoded(name: str) -> str:
    """A pattern for a name on disk, where each unusual character is @ and a code of 2 or 4."""
    # Names that Windows reserves, such as CON, get a suffix on every system.
    return "".join(map(_encoded_character, name)) + "(?:@@@)?"


def _encoded_character(character: str) -> str:
    """Letters of some alphabets have a code of 2, which only the server can work out."""
    if re.fullmatch(r"\w", character, re.ASCII):
        return character
    code = f"{ord(character):04x}"
    return f"@{code}" if character.isascii() else f"@(?:{code}|(?![0-9a-f]{{2}})[^/]{{2}})"


def table_files(database: str, table: str, extension: str) -> str:
    """A pattern for the end of the paths of a table's files, those of its partitions too."""
    return rf"{encoded(database)}/{encoded(table)}(?:#[pP]#.*)?\.(?:{extension})$"


def orphans(database: str, tables: Iterable[str], files: Iterable[str]) -> list[str]:
    """The table files in a database's folder that belong to none of its tables."""
    owned = [re.compile(table_files(database, table, "ibd|frm"), re.I) for table in tables]
    # Full-text and vector indexes have tables of their own.
    candidate = re.compile(
        rf"({re.escape(ELSEWHERE)}/(.*/)?)?{encoded(database)}/(?!fts_|.*#i#)[^/]+\.(ibd|frm)", re.I
    )
    found = filter(candidate.fullmatch, files)
    return sorted(path for path in found if not any(own.search(path) for own in owned))
