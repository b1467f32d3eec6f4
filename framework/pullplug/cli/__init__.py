"""The `pullplug` command. Each module here adds its own commands to `app`."""

import importlib
import pkgutil
import sys

import typer

from pullplug.builds.leftovers import remove_quietly
from pullplug.cli import output
from pullplug.errors import PullplugError
from pullplug.runtimes.interrupts import clean_up_on_signals

app = typer.Typer(
    help="Crash real database servers and prove what survived.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    output.redact_terminal()
    try:
        with clean_up_on_signals():
            if sys.argv[1:2] != ["clean"]:
                remove_quietly()
            app(prog_name="pullplug")
    except PullplugError as error:
        print(f"pullplug: {output.redactor().text(str(error))}", file=sys.stderr)
        sys.exit(2)
