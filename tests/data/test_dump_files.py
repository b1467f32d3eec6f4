"""Telling what a path is, and splitting a dump."""

import gzip
import lzma
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullplug.engines.data.original import copy_files, list_files
from pullplug.engines.data.source import parse_data, unpacked
from pullplug.engines.sql import splitter
from pullplug.engines.sql.splitter import Splitter
from pullplug.errors import PullplugError
from pullplug.runtimes.sparse import allocated_bytes
from pullplug.zstd import zstd

pytestmark = pytest.mark.no_server

PIECES = [
    *(b"1", b" - 1", b"/2", b"';'", b"'\\';\n'", b"''''", b'";\\\\"', b"`;'`", b"/* ;' */ 3"),
    *(b" -- ;'\n4", b" # ;\n5", b"/*!50003 6 */", b"'\xff\r\n'"),
]
BETWEEN = [b"", b"\n", b"\r\n-- it's;\n", b" /* ; */ ", b"\n/*M!999999\\- enable the sandbox */\n"]


@settings(derandomize=True, max_examples=300)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(BETWEEN),
            st.sampled_from([b";", b";;", b"$$", b"//"]),
            st.lists(st.sampled_from(PIECES), min_size=1, max_size=5),
        ),
        max_size=6,
    ),
    st.integers(1, 50),
)
def test_statements_come_out_whole_wherever_a_read_ends(parts, step):
    text, expected, delimiter = b"", [], b";"
    for between, wanted, pieces in parts:
        text += between + (b"\nDELIMITER %b\n" % wanted if wanted != delimiter else b"")
        statement, delimiter = b"DO " + b" ".join(pieces), wanted
        expected.append((text.count(b"\n") + 1, statement))
        text += statement + b" " + delimiter
    chunks = (text[at : at + step] for at in range(0, len(text), step))
    assert list(Splitter(chunks, Path("dump")).statements()) == expected


def test_a_quote_that_is_never_closed_is_refused_at_the_size_limit(monkeypatch):
    monkeypatch.setattr(splitter, "MAX_STATEMENT_MB", 2)
    chunks = iter([b"DO 1;\nINSERT INTO t VALUES ('\n", *[b"x" * 100_000] * 1000])
    with pytest.raises(PullplugError, match="line 2: this statement is longer than 2 MB"):
        list(Splitter(chunks, Path("dump")))
    assert len(list(chunks)) > 970


def test_a_dump_that_ends_inside_a_text_is_refused():
    with pytest.raises(PullplugError, match=r"line 2: .* cut short"):
        list(Splitter(iter([b"DO 1;\nINSERT INTO t VALUES ('a"]), Path("dump")))


@pytest.mark.parametrize("pack", [gzip.compress, zstd.compress])
def test_a_packed_dump_that_is_cut_short_is_refused(tmp_path, pack):
    (path := tmp_path / "dump").write_bytes(pack(b"DO 1;\n" * 100_000)[:-5])
    with pytest.raises(PullplugError, match="cut short"), unpacked(path) as file:
        file.read()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "No such file"),
        (b" \n", "is empty"),
        (lzma.compress(b"DO 1;"), "neither gzip nor zstd"),
        (gzip.compress(bytes(257) + b"ustar", mtime=0), "archive of files"),
        (b'{"_id": 1}', "Use mongodump"),
        (b"\x16\0\0\0\x10_id", "name the folder"),
    ],
)
def test_a_file_that_is_no_dump_is_refused(tmp_path, content, said):
    if content:
        (tmp_path / "dump").write_bytes(content)
    with pytest.raises(PullplugError, match=said):
        parse_data("dump", tmp_path)


def test_a_family_must_suit_the_data(tmp_path):
    (tmp_path / "a:b.sql").write_text("DO 1;")
    assert parse_data("a:b.sql", tmp_path).applies_to("mysql")
    assert not parse_data("mariadb:a:b.sql", tmp_path).applies_to("mysql")
    with pytest.raises(PullplugError, match="A mongodb server cannot start from the SQL dump"):
        parse_data("mongodb:a:b.sql", tmp_path)


def test_a_copy_keeps_holes_and_has_no_links(tmp_path):
    (real := tmp_path / "real").mkdir()
    with (tmp_path / "far").open("wb") as file:
        file.seek(50 << 20)
        file.write(b"end")
    (real / "near").symlink_to(tmp_path / "far")
    copy_files(list_files(real), copy := tmp_path / "copy")
    assert (copy / "near").read_bytes()[50 << 20 :] == b"end" and not (copy / "near").is_symlink()
    assert allocated_bytes(copy) < 1 << 20
    (real / "loop").symlink_to(tmp_path)
    with pytest.raises(PullplugError, match="a link to a folder that holds it"):
        list_files(real)
