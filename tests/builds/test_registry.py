"""Images from a registry on loopback, with no Docker engine."""

import gzip
import os
import shutil
from pathlib import Path

import pytest

from pullplug import Ledger
from pullplug.builds.resolve import resolve
from pullplug.builds.source import NoSource
from pullplug.builds.spec import parse_spec
from pullplug.cli.doctor import _server
from pullplug.engines.identity import Identity
from pullplug.engines.sql.encryption import keyring_for
from pullplug.errors import PullplugError
from pullplug.zstd import zstd
from support.images import libraries_of_tools
from support.registry import HardLink, layer
from support.runs import MARIADB
from support.trees import read_tree
from support.vendor_layouts import official_mariadb

PERCONA = "percona/percona-server:8.4"


@pytest.fixture(scope="module")
def base():
    """The least that is unpacked. Nothing here starts it."""
    program = shutil.which("true")
    files = {f"usr/lib64/{name}": Path(at) for name, at in libraries_of_tools([program]).items()}
    return layer({**files, "usr/sbin/mysqld": Path(program)})


def fetch(text, **how):
    spec, build = resolve(parse_spec(text), **how)
    return str(spec), build.base / "root"


def unpacked(tmp_path):
    return list(tmp_path.glob("cache/images/*/"))


def test_layers_replace_and_delete_what_lower_ones_made(registry, base):
    lower = dict.fromkeys(("opt/gone/a", "opt/emptied/old", "opt/changed", "opt/kept"), b"lower")
    lower |= {"opt/link": "/opt/kept", "opt/folder": b"a file", "opt/twin": HardLink("opt/changed")}
    lower |= {"usr/share/doc/text": b"", "opt/licence": HardLink("usr/share/doc/text")}
    upper = {"opt": None, "opt/.wh.gone": b"", "opt/emptied/new": b"upper"}
    upper |= {"opt/emptied/.wh..wh..opq": b"", "opt/changed": b"upper", "opt/link": b"upper"}
    upper |= {"opt/folder": None, "opt/absolute": "/opt/kept", "usr/sbin/mysqld.my": b"{}"}
    registry.publish(PERCONA, [base, layer(lower), layer(upper, zstd.compress)])
    _, root = fetch("percona:8.4")
    assert read_tree(root / "opt") == {
        **dict.fromkeys(("emptied/new", "changed", "link"), b"upper"),
        **dict.fromkeys(("kept", "twin"), b"lower"),
        **dict.fromkeys(("emptied", "folder")),
        "absolute": "kept",
    }
    assert os.listdir(root / "usr/sbin") == ["mysqld"]


def test_a_tag_is_asked_for_again_only_when_it_is_old(registry, base, tmp_path, monkeypatch):
    registry.publish(PERCONA, [base])
    first = fetch("percona:8.4")
    assert first[0].startswith(f"docker:{PERCONA}@sha256:")
    registry.publish(PERCONA, [base, layer({"opt/newer": b""})])
    registry.asked.clear()
    assert (fetch("percona:8.4"), fetch(first[0]), registry.asked) == (first, first, [])
    (note,) = tmp_path.glob("cache/images/*.tag")
    os.utime(note, (0, 0))
    second = fetch("percona:8.4")
    assert (second[1] / "opt/newer").exists()
    monkeypatch.setenv("PULLPLUG_REGISTRY", "off")
    assert (fetch("percona:8.4", refresh=True), fetch(first[0])) == (second, first)


def test_an_image_that_names_its_registry_comes_from_there(registry, base, monkeypatch):
    registry.publish("team/server:1", [base])
    monkeypatch.setenv("PULLPLUG_REGISTRY", f"{registry.address}/mirror")
    assert fetch(f"docker:{registry.address}/team/server:1")[1].is_dir()
    with pytest.raises(NoSource, match="MANIFEST_UNKNOWN"):
        fetch("docker:mysql:1")
    assert registry.asked[-1] == "/v2/mirror/library/mysql/manifests/1"


def test_a_layer_that_does_not_match_its_digest_is_refused(registry, base, tmp_path):
    good, bad = (layer({"opt/a": text}, lambda tar: gzip.compress(tar, 0)) for text in (b"1", b"2"))
    registry.blobs[registry.publish(PERCONA, [base, good])[1]] = bad
    with pytest.raises(PullplugError, match="does not match its checksum") as refusal:
        fetch("percona:8.4")
    assert not isinstance(refusal.value, NoSource)
    assert not unpacked(tmp_path)


@pytest.mark.parametrize("name", ["../../outside", "../../.wh.outside", ".wh..."])
def test_a_layer_that_leaves_its_folder_is_refused(registry, base, tmp_path, name):
    (outside := tmp_path / "cache/images/outside").parent.mkdir()
    outside.write_text("kept")
    registry.publish(PERCONA, [base, layer({name: b""})])
    with pytest.raises(PullplugError, match="Cannot unpack"):
        fetch("percona:8.4")
    assert (outside.read_text(), unpacked(tmp_path)) == ("kept", [])


@pytest.mark.parametrize(
    ("architectures", "error"),
    [(["s390x"], "is built for linux/s390x"), (["s390x", "riscv64"], "no child with platform")],
)
def test_an_image_for_another_machine_is_refused(registry, base, architectures, error):
    registry.publish(PERCONA, [base], architectures)
    with pytest.raises(NoSource, match=error):
        fetch("percona:8.4")


def test_no_registry_is_asked_for_containers_or_with_a_bad_setting(registry, monkeypatch):
    with pytest.raises(NoSource, match="No Docker engine answers"):
        fetch("percona:8.4", runtime="docker")
    with pytest.raises(PullplugError, match="64 hex digits"):
        fetch("docker:mysql@sha256:../../x")
    for setting, error in (
        ("off", "PULLPLUG_REGISTRY is off"),
        (f"http://me:s3cret@{registry.address}", f"or off, not 'http://{registry.address}'"),
    ):
        monkeypatch.setenv("PULLPLUG_REGISTRY", setting)
        with pytest.raises(PullplugError, match=error):
            fetch("percona:8.4")
    assert registry.asked == []


@pytest.mark.parametrize("old", [False, True])
def test_the_component_keyring_needs_a_loader_that_can_rename(registry, base, old):
    """The C libraries before 2.33 have no such option."""
    files = {"usr/lib64/mysql/plugin/component_keyring_file.so": b""}
    for name in libraries_of_tools([shutil.which("true")]) if old else ():
        files[f"usr/lib64/{name}"] = b"\x7fELF"
    registry.publish(PERCONA, [base, layer(files)])
    _, build = resolve(parse_spec("percona:8.4"))
    assert (keyring_for(build, Identity("percona", (8, 4, 0), "")) is None) == old


def test_a_host_without_apt_gets_mariadb_from_its_image(
    default_builds, registry, open_lab, monkeypatch
):
    registry.publish(f"library/{MARIADB}", official_mariadb(default_builds[MARIADB]))
    monkeypatch.setattr("pullplug.builds.apt_mirror.mirrors", list)
    assert _server(MARIADB) == (f"can be fetched as the image {MARIADB}", None)
    lab = open_lab(MARIADB)
    assert lab.dbms.origin.startswith(f"the image {MARIADB} in its registry")
    server = lab.server()
    with lab.load(server, Ledger(clients=1)) as ledger:
        ledger.wait_for(acknowledged=50)
    server.power_cut()
    server.recover()
    assert lab.verify().lost == 0


def test_the_doctor_says_where_it_failed(registry, base, suite):
    registry.publish(PERCONA, [base])
    done = suite.pullplug("doctor", "--dbms=pxc:8.4", "--dbms=percona:8.4")
    host, *lines = done.stdout.partition("send them these lines:\n\n")[2].splitlines()
    assert (done.status, host[:9]) == (1, "pullplug ")
    assert lines[::2] == [f"{name}:8.4: FAILED to get the build" for name in ("pxc", "percona")]
    assert "MANIFEST_UNKNOWN" in lines[1]
    assert lines[3].startswith("  CACHE/images/")
