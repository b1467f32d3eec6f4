"""The marks that known bugs leave on one object of an SQL server, in its files or the binlog."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

from pullplug.engines.contents import ObjectKind, StoredObject
from pullplug.engines.identity import Identity
from pullplug.engines.sql import binlog, file_names, server_objects
from pullplug.engines.sql.session import SqlSession, quote_name
from pullplug.results.causes import Cause, Evidence

_NO_RECORD, _NO_TABLE, _NO_TABLESPACE = "1032", "1146", "1812"


def marks_of(
    item: StoredObject, files: Mapping[str, int], db: SqlSession, identity: Identity
) -> list[Cause | Evidence]:
    """`files` has the size of each file in the datadir."""

    def own(extension: str) -> list[str]:
        pattern = file_names.table_files(item.database, item.name, extension)
        return [path for path in files if re.match(pattern, path, re.I)]

    def has_empty(extension: str) -> bool:
        return any(not files[path] for path in own(extension))

    if item.kind == ObjectKind.DATABASE:
        options = re.compile(rf"{file_names.encoded(item.name)}/db\.opt$", re.I)
        empty = any(not files[path] for path in filter(options.match, files))
        return [Evidence.EMPTY_DB_OPT] if empty else []
    if item.kind == ObjectKind.PREPARED_XA:
        return [Evidence.ROLLBACK_IN_BINLOG] * binlog.has_xa_rollback(db, item.name)
    if item.kind == ObjectKind.TRIGGER and item.error.endswith(f"(error {_NO_TABLE})"):
        return [Evidence.TRIGGER_WITHOUT_TABLE]
    if met_empty_sequence(item):
        return [Evidence.SEQUENCE_WITHOUT_ROW]
    if item.kind == ObjectKind.SEQUENCE and item.counter is not None and not item.error:
        is_last = binlog.ends_with_no_commit_after(db, item.name)
        return [Evidence.NO_COMMIT_AFTER_SEQUENCE] * is_last
    if item.kind == ObjectKind.TABLE and has_empty("par"):
        return [Cause.EMPTY_PAR]
    if item.kind in (ObjectKind.TABLE, ObjectKind.VIEW) and has_empty("frm"):
        return [Evidence.EMPTY_DEFINITION]
    if item.kind != ObjectKind.TABLE:
        return []
    if has_empty("TRG"):
        return [Evidence.EMPTY_TRIGGERS]
    if own("MAD") and not own("MAI"):
        return [Evidence.INDEX_FILE_ELSEWHERE]
    if item.error.endswith(f"(error {_NO_TABLESPACE})") and "@" in "".join(own("ibd")):
        return [Evidence.ENCODED_FILE_IN_PLACE]
    return [] if item.error or item.unsafe_engine else list(_innodb_evidence(item, db, identity))


def met_empty_sequence(item: StoredObject) -> bool:
    # A view is only opened, which reads no row but that of a sequence that it uses.
    opens_sequences = item.kind in (ObjectKind.SEQUENCE, ObjectKind.VIEW)
    return opens_sequences and item.error.endswith(f"(error {_NO_RECORD})")


def _innodb_evidence(item: StoredObject, db: SqlSession, identity: Identity) -> Iterator[Evidence]:
    if column := re.search(r"^  (`(?:[^`]|``)+`) .* AUTO_INCREMENT\b", item.definition, re.M):
        table = f"{quote_name(item.database)}.{quote_name(item.name)}"
        ((highest,),) = db.texts(f"SELECT MAX({column[1]}) FROM {table}")
        if item.counter == max(int(Decimal(highest or 0)), 0) + 1:
            yield Evidence.COUNTER_FOLLOWS_HIGHEST_ROW
    if server_objects.has_data_dictionary(identity) and identity.version >= (8, 0, 29):
        query = "SELECT name FROM information_schema.innodb_tables WHERE total_row_versions > 0"
        pattern = file_names.table_files(item.database, item.name, "ibd")
        if any(re.match(pattern, f"{name}.ibd") for (name,) in db.texts(query)):
            yield Evidence.COLUMNS_CHANGED_INSTANTLY
