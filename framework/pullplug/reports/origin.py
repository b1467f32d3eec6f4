"""origin.json: where a result that did not pass was made, which may not be where it is read."""

from pathlib import Path

from msgspec import Struct

from pullplug.reports.host import describe_host
from pullplug.reports.privacy import Names
from pullplug.results.files import read_versioned, write_json
from pullplug.results.model import Cell

FORMAT = 1
ORIGIN = "origin.json"
SOURCE = "source"


class Origin(Struct, frozen=True):
    format: int = FORMAT
    host: dict[str, Cell] = {}
    names: Names = Names()
    """What a bundle must leave out."""
    scenario_file: str = ""
    """Relative to the folder `source`."""
    configs: list[str] = []
    """The values of --dbms-config, relative to the result's folder."""


def write_origin(folder: Path, scenario_file: str, configs: list[str]) -> None:
    write_json(
        folder / ORIGIN, Origin(FORMAT, describe_host(), Names.here(), scenario_file, configs)
    )


def read_origin(folder: Path) -> Origin:
    path = folder / ORIGIN
    return read_versioned(path, Origin, FORMAT) if path.exists() else Origin()
