"""Copies of the user's config files that stand alone, for a bundle or for another machine."""

from pathlib import Path

from msgspec import Struct

from pullplug.engines.config.load import load_config
from pullplug.engines.config.share import shareable

CONFIGS = "config"


class ConfigCopy(Struct, frozen=True):
    prefix: str
    """The `FAMILY:` that the file was given with, if any."""
    name: str
    text: str
    """With what it includes written out in place, and without its secrets."""

    def value(self, folder: str) -> str:
        """What --dbms-config takes, once this has been written to `folder`."""
        return f"{self.prefix}{folder}/{self.name}"

    def write(self, folder: Path, text: str) -> None:
        (folder / self.name).parent.mkdir(parents=True, exist_ok=True)
        (folder / self.name).write_text(text, "utf-8", "replace")


def copy_configs(given: list[str], here: Path) -> list[ConfigCopy]:
    configs = (load_config(value, here) for value in given)
    return [
        ConfigCopy(f"{c.family}:" if c.family else "", f"{number}/{c.path.name}", shareable(c))
        for number, c in enumerate(configs, 1)
    ]
