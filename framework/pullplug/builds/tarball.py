"""A vendor's tarball, from a file or a URL, unpacked into the cache."""

import hashlib
import io
import lzma
import os
import re
import shutil
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from pullplug.builds import cache
from pullplug.builds.build import Build, find_program, open_build
from pullplug.builds.download import download, progress_bars
from pullplug.builds.spec import without_credentials
from pullplug.errors import PullplugError
from pullplug.runtimes.tar import tarfile
from pullplug.zstd import zstd

_DIGESTS = {"md5": 32, "sha1": 40, "sha256": 64, "sha512": 128}
_ZSTD = b"\x28\xb5\x2f\xfd"
_MATCHED = "matched-published-checksum"
_SPARE_BYTES = 256 << 20
_MAX_MEMBERS = 500_000


def tarball_build(value: str) -> Build:
    """Unpack FILE_OR_URL[#sha256=HEX] into the cache, and return the build in it."""
    place, algorithm, digest = _split(value)
    remote = bool(re.match("https?://", place))
    shown = without_credentials(place)
    identity = f"{shown}\n{digest}"
    if not remote:
        path = Path(os.path.abspath(os.path.expanduser(place.removeprefix("file://"))))
        if not path.is_file() or not os.access(path, os.R_OK):
            raise PullplugError(f"tarball:{place} is not a file that can be read.")
        identity = f"{path}\n{digest}\n{path.stat().st_size}\n{path.stat().st_mtime_ns}"

    def fill(folder: Path) -> None:
        with tempfile.TemporaryFile(dir=folder) if remote else path.open("rb") as file:
            if remote:
                _download(place, file)
            published = _published_checksum(place) if remote and not digest else ""
            wanted = digest or published
            if wanted and (real := hashlib.file_digest(file, algorithm).hexdigest()) != wanted:
                raise PullplugError(f"{shown} does not match its checksum: {algorithm} is {real}.")
            _unpack(file, folder / "files", shown)
        _base(folder / "files", shown)
        if published:
            (folder / _MATCHED).touch()

    name = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
    folder = cache.ensure("tarballs", name, fill)
    whose = "the given" if digest else "its published" if (folder / _MATCHED).exists() else "no"
    origin = f"a tarball, checked against {whose} checksum"
    return replace(open_build(_base(folder / "files", shown)), origin=origin)


def _split(value: str) -> tuple[str, str, str]:
    found = re.fullmatch(r"(.+)#(md5|sha\d+)[=:](.*)", value, re.I)
    if not found:
        return value, "sha256", ""
    algorithm, digest = found[2].lower(), found[3].lower()
    if len(digest) != _DIGESTS.get(algorithm) or not re.fullmatch("[0-9a-f]+", digest):
        raise PullplugError(
            f"#{found[2]}={found[3]} is not a checksum. Write #sha256= and 64 hex digits; "
            "md5, sha1 and sha512 work too."
        )
    return found[1], algorithm, digest


def _download(url: str, file: IO[bytes]) -> None:
    shown = without_credentials(url)
    with progress_bars() as bars:
        task = bars.add_task(shown.rpartition("/")[2], total=None)
        advice = "or copy the file here and name it"
        refusal = download(url, file, advice, lambda n, of: bars.update(task, advance=n, total=of))
    if refusal:
        raise PullplugError(f"{shown} answers {refusal}.")
    file.seek(0)


def _published_checksum(url: str) -> str:
    """The SHA-256 beside a tarball, where Percona, MongoDB or MariaDB would put it; or ""."""
    if "?" in url:
        return ""  # A signed address is good for its own file alone.
    folder, _, name = url.rpartition("/")
    line = re.compile(rf"^([0-9a-f]{{64}})(\s+\*?(\S*/)?{re.escape(unquote(name))})?\s*$", re.M)
    for place in (f"{url}.sha256sum", f"{url}.sha256", f"{folder}/sha256sums.txt"):
        text = io.BytesIO()
        download(place, text, "or give the checksum with #sha256=")
        if found := line.search(text.getvalue().decode(errors="replace")):
            return found[1]
    return ""


def _unpack(file: IO[bytes], folder: Path, name: str) -> None:
    folder.mkdir()
    room, members = shutil.disk_usage(folder).free - _SPARE_BYTES, 0

    def safe(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        nonlocal room, members
        # The vendors' test suites are most of a tarball, and hold links that lead outside.
        if re.match(r"(\./)?([^/]+/)?(mysql-test|mariadb-test|sql-bench)/", member.name):
            return None
        room, members = room - member.size, members + 1
        if room < 0 or members > _MAX_MEMBERS:
            raise PullplugError(
                f"{name} unpacks to more than the cache's disk has free, or to over "
                f"{_MAX_MEMBERS:,} files. PULLPLUG_CACHE moves the cache."
            )
        return tarfile.data_filter(member, destination)

    try:
        with open_archive(file) as archive:
            archive.extractall(folder, filter=safe)
    except tarfile.FilterError as error:
        raise PullplugError(f"{name} is not safe to unpack: {error}.") from error
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise PullplugError(
            f"{name} is not a whole tar archive (plain, gz, bz2, xz or zst). Download it again."
        ) from error


def open_archive(file: IO[bytes]) -> tarfile.TarFile:
    """Open a tar archive that is plain, or compressed in any of the usual ways."""
    file.seek(0)
    is_zstd = file.read(4) == _ZSTD
    file.seek(0)
    if not is_zstd:
        return tarfile.open(fileobj=file, mode="r:*")
    return tarfile.open(fileobj=zstd.ZstdFile(file), mode="r|")


def _base(folder: Path, name: str) -> Path:
    for base in (folder, *sorted(folder.glob("*/")), *sorted(folder.glob("*/*/"))):
        if find_program(base):
            return base
    inner = sorted(
        path.name for path in folder.iterdir() if re.search(r"\.(tar|rpm|deb)", path.name)
    )
    advice = f" It is a bundle: unpack it and name one of {', '.join(inner[:4])}." if inner else ""
    raise PullplugError(f"{name} holds no mysqld, mariadbd or mongod.{advice}")
