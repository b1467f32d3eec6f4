"""Gets InnoDB to write the pages of one table, so that a fault can hit such a write."""

import re

from pullplug.engines.contents import DATABASE
from pullplug.engines.sql.file_names import table_files
from pullplug.engines.sql.session import SqlSession, quote_name
from pullplug.errors import Unavailable

HEADER_PAGES = 3
"""A tablespace's first pages describe the file. Its rows begin after them."""
# MySQL 8 no longer has the character set `filename`, and names a tablespace after its table.
_DATA_FILES = (
    "SELECT path FROM information_schema.innodb_datafiles "
    "JOIN information_schema.innodb_tablespaces USING (space) "
    f"WHERE CAST(SUBSTRING_INDEX(name, '#p#', 1) AS BINARY) = CONCAT('{DATABASE}/', %s)"
)


def file_pattern(session: SqlSession, table: str, least_page_bytes: int) -> str:
    """Matches the paths of the table's files."""
    if not session.value(
        f"SELECT @@innodb_file_per_table AND @@innodb_page_size > {least_page_bytes}"
    ):
        raise Unavailable(
            "settings", "A torn page needs innodb_file_per_table, and pages of more than 4 KiB."
        )
    session.query(f"SELECT 1 FROM {quote_name(table)} LIMIT 0")
    name = table.lower() if session.value("SELECT @@lower_case_table_names") else table
    if name.isascii():
        return "/" + table_files(DATABASE, name, "ibd")
    # The pattern for `größe` would match the file of `grüße` too, so the server is asked.
    if session.query("SHOW TABLES FROM information_schema LIKE 'INNODB_DATAFILES'"):
        files = [path.rpartition("/")[2] for (path,) in session.query(_DATA_FILES, (name,))]
        return f"/{DATABASE}/(?:{'|'.join(map(re.escape, files))})$"
    stem = session.value("SELECT CAST(CONVERT(%s USING filename) AS BINARY)", (name,)).decode()
    return rf"/{DATABASE}/{re.escape(stem)}(?:#[pP]#.*)?\.ibd$"


def flush_pages(session: SqlSession, table: str) -> None:
    session.execute(f"FLUSH TABLES {quote_name(table)} FOR EXPORT")
    session.execute("UNLOCK TABLES")
