"""Gives a command options from pytest's own table, so that they mean the same in both."""

import argparse
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from pullplug.errors import PullplugError
from pullplug.option_table import Option, add_options, as_arguments
from pullplug.text import check_choice

_Command = Callable[..., None]


def takes(*options: Option) -> Callable[[_Command], _Command]:
    """The command gets their values in its parameter `given`, beside the defaults of all others."""

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            typed = argparse.Namespace(**{each.name: values.pop(each.name) for each in options})
            command(given=_parsed(typed, options), **values)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "given"]
        parameters = [*own, *map(_parameter, options)]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _parameter(option: Option) -> inspect.Parameter:
    kind = list[str] if option.is_repeatable else str if option.metavar else bool
    text = f"{option.help[0].upper()}{option.help[1:]}."
    described = typer.Option(option.flag, metavar=option.metavar, help=text, show_default=False)
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind, described],
    )


def _parsed(typed: argparse.Namespace, options: tuple[Option, ...]) -> argparse.Namespace:
    for option in options:
        if option.choices and (value := getattr(typed, option.name)) is not None:
            check_choice(f"value of {option.flag}", value, option.choices)
    parser = argparse.ArgumentParser(exit_on_error=False)
    add_options(parser.add_argument)
    try:
        return parser.parse_args(as_arguments(typed, options))
    except argparse.ArgumentError as error:
        raise PullplugError(f"{error.argument_name}: {error.message}.") from None
