"""The tap, on real processes and files: its rules, and what a power cut does to data."""

import errno

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullplug.crashmodel.files import BLOCK
from pullplug.errors import PullplugError
from pullplug.runtimes.tap.rules import Rule
from support.file_programs import Tapped, open_runtime

pytestmark = pytest.mark.no_server


@pytest.fixture(scope="module")
def shared_tap(tmp_path_factory):
    with open_runtime() as runtime:
        yield Tapped(runtime, writable=(tmp_path_factory.getbasetemp(),))


@pytest.fixture
def tapped(shared_tap):
    shared_tap.reset()
    return shared_tap


class Disk:
    """For each name, what a reader sees and what has reached the disk."""

    def __init__(self):
        self.files = {}

    def apply(self, call, name, *more):
        """Returns False for a call that would fail."""
        if call in ("rename", "unlink"):
            if name not in self.files:
                return False
            file = self.files.pop(name)
            self.files.update({more[0]: file} if more else {})
            return True
        if call == "sync" and name not in self.files:
            return False
        seen, kept = self.files.setdefault(name, (bytearray(), bytearray()))
        if call == "sync":
            kept[:] = seen
        elif call in ("truncate", "recreate"):
            size = more[0] if more else 0
            seen[:] = seen[:size].ljust(size, b"\0")
            del kept[size:]
        else:
            offset, length, byte = more
            offset = len(seen) if call == "append" else offset
            end = offset + length
            seen[:] = seen.ljust(offset, b"\0")
            seen[offset:end] = bytes([byte]) * length
            if call == "dsync":
                # The blocks that it touches are written whole, and so is the size up to its end.
                kept += seen[len(kept) : end]
                first, last = offset // BLOCK * BLOCK, min(-(-end // BLOCK) * BLOCK, len(kept))
                kept[first:last] = seen[first:last]
        return True


names, sizes = st.sampled_from("abc"), st.sampled_from([1, 100, 4095, 4096, 4097, 9000, 20000])
places = st.just(0) | sizes
writes = st.sampled_from(["pwrite", "pwrite", "seek", "append", "vector", "dsync"])
write_calls = st.tuples(writes, names, places, sizes, st.integers(1, 255))
programs = st.lists(
    st.one_of(
        write_calls,
        write_calls,
        st.tuples(st.just("sync"), names),
        st.tuples(st.sampled_from(["sync", "unlink", "recreate"]), names),
        st.tuples(st.just("truncate"), names, places),
        st.tuples(st.just("rename"), names, names),
    ),
    min_size=4,
    max_size=30,
)


@pytest.mark.full
@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(programs, st.integers(0, 30))
def test_a_data_only_cut_leaves_what_was_synced_under_the_latest_names(
    shared_tap, program, restart
):
    shared_tap.reset()
    disk = Disk()
    program = [call for call in program if disk.apply(*call)]
    # Two processes, since unsynced data stays unsynced across a restart.
    assert shared_tap.calls(program[:restart]) == shared_tap.calls(program[restart:]) == 0
    assert shared_tap.files() == {name: seen for name, (seen, _) in disk.files.items()}
    shared_tap.tap.power_cut(model="data-only")
    assert shared_tap.files() == {name: kept for name, (_, kept) in disk.files.items()}


def test_a_seeded_cut_loses_whole_pages_and_the_same_ones_each_time(tapped):
    def cut(seed):
        tapped.reset()
        size = 32 * 16384
        tapped.calls([("pwrite", "a", 0, size, 1), ("sync", "a"), ("pwrite", "a", 0, size, 2)])
        tapped.tap.power_cut(seed, 16384)
        content = tapped.files()["a"]
        return [set(content[start : start + 16384]) for start in range(0, size, 16384)]

    pages = cut(1)
    assert {1} in pages
    assert {2} in pages
    assert {1, 2} not in pages
    assert cut(1) == pages != cut(2)


def test_a_kill_comes_before_the_chosen_call(tapped):
    number = tapped.tap.add(Rule("kill", ["write"], "^b$", skip=1, times=1))
    calls = [("append", name, 0, 1, byte) for byte in (1, 2) for name in "ab"]
    assert tapped.calls(calls) == -9
    assert tapped.files() == {"a": b"\1\2", "b": b"\1"}
    assert "write(b, 1 bytes at 1)" in tapped.tap.remove(number).evidence[0]


@pytest.mark.parametrize(
    ("attempt", "refusal"),
    [
        ("mmap.mmap(f, 4)", errno.ENODEV),
        ("os.copy_file_range(os.open(sys.executable, 0), f, 4)", errno.EINVAL),
        ("os.sendfile(f, os.open(sys.executable, 0), 0, 4)", errno.EINVAL),
    ],
)
def test_writes_that_the_tap_cannot_follow_are_denied(tapped, attempt, refusal):
    (tapped.root / "a").write_bytes(b"safe")
    program = (
        "import mmap, os, sys\n"
        "f = os.open('a', os.O_RDWR)\n"
        f"try: {attempt}\n"
        "except OSError as error: sys.exit(error.errno)"
    )
    assert tapped.run("-c", program) == refusal
    assert tapped.files() == {"a": b"safe"}


@pytest.mark.parametrize("model", ["ext4", "xfs", "posix", "data-only"])
@pytest.mark.parametrize(
    ("then", "kept"),
    [
        ([], [1, 1]),
        ([("msync", "cache", BLOCK, BLOCK, 3)], [1, 3]),
        ([("sync", "cache"), ("store", "cache", BLOCK, BLOCK, 3)], [2, 2]),
    ],
)
def test_a_mapped_file_keeps_what_was_synced(tapped, model, then, kept):
    tapped.reset({"cache": b"\1" * 2 * BLOCK})
    assert tapped.calls([("store", "cache", 0, 2 * BLOCK, 2), *then]) == 0
    tapped.tap.power_cut(model=model)
    assert tapped.files() == {"cache": b"".join(bytes([byte]) * BLOCK for byte in kept)}


@pytest.mark.parametrize(
    "calls",
    [
        [("pwrite", "{}/old", 0, 1, 1)],
        [("pwrite", "{}/new", 0, 1, 1), ("rename", "{}/new", "{}/newer")],
        [("append", "{}/new", 0, 1, 1), ("sync", "{}/new")],
        [("truncate", "{}/old", 0)],
        [("unlink", "{}/old")],
        [("rename", "{}/old", "inside")],
        [("create", "inside"), ("rename", "inside", "{}/new")],
        [("symlink", "{}", "way"), ("pwrite", "way/old", 0, 1, 1)],
    ],
    ids=str,
)
def test_no_cut_follows_a_change_to_a_durable_file_elsewhere(tapped, tmp_path, calls):
    (tmp_path / "old").write_text("old")
    assert tapped.calls(placed(calls, tmp_path)) == 0
    with pytest.raises(PullplugError, match=f"{tmp_path}/.*does not watch"):
        tapped.tap.power_cut()
    tapped.tap.mark_durable()
    assert tapped.tap.unwatched_files() == []


def test_a_log_elsewhere_is_listed_and_a_temporary_file_does_not_count(tapped, tmp_path):
    calls = [("append", "{}/log", 0, 1, 1), ("pwrite", "{}/tmp", 0, 1, 1), ("unlink", "{}/tmp")]
    assert tapped.calls(placed(calls, tmp_path)) == 0
    assert tapped.tap.power_cut().unwatched_logs == [f"{tmp_path}/log"]


def placed(calls, folder):
    return [[w.format(folder) if isinstance(w, str) else w for w in call] for call in calls]


@pytest.mark.parametrize(
    ("written", "then", "kept"),
    [
        # A sync that succeeds later does not make up for the one that failed.
        (("pwrite", "a", 0, BLOCK, 2), [], [1]),
        (("append", "a", 0, BLOCK, 2), [("append", "a", 0, BLOCK, 3)], [1, 0, 3]),
        # A write to a block makes all of it dirty again.
        (("pwrite", "a", 0, BLOCK, 2), [("pwrite", "a", 0, 1, 2)], [2]),
        (("append", "a", 0, BLOCK, 2), [("pwrite", "a", BLOCK, 1, 2)], [1, 2]),
    ],
)
def test_what_a_failed_sync_was_to_write_is_lost(tapped, written, then, kept):
    tap = tapped.tap
    number = tap.add(Rule("fail", ["sync"], "", skip=1, times=1, errno=errno.EIO))
    first = [("pwrite", "a", 0, BLOCK, 1), ("sync", "a")]
    assert tapped.calls([*first, written, ("try_sync", "a"), *then, ("sync", "a")]) == 0
    assert tap.remove(number).hits == 1
    tap.power_cut()
    assert tapped.files()["a"] == b"".join(bytes([byte]) * BLOCK for byte in kept)


def test_a_tear_waits_for_a_write_that_it_would_mix_with_old_data(tapped):
    page, tap = 4 * BLOCK, tapped.tap
    rule = Rule("tear", ["write"], "", times=1, min_bytes=page, min_offset=page, keep_bytes=BLOCK)
    number = tap.add(rule)
    # A page that is new, one before the offset, one that is the same, and then one that differs.
    calls = [(page, 1), (0, 1), (0, 2), (page, 1), (page, 3)]
    assert tapped.calls([("pwrite", "a", offset, page, byte) for offset, byte in calls]) == -9
    tap.remove(number)
    assert tapped.files()["a"] == b"\2" * page + b"\3" * BLOCK + b"\1" * (page - BLOCK)
