"""From the words typed to a command, and from its failures to messages and exit codes."""

import importlib
import inspect
import os
import sys
from typing import Annotated, Any

import typer

import nearwise
from nearwise.cli import options, process

app = typer.Typer(
    help="Predict a column of a table from the rows that are most alike.\n\n"
    "Start with: nearwise fit TABLE --target COLUMN",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help takes longer to import than all the rest
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"nearwise {nearwise.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Holds the options that belong to no command."""


def _add_command(request: type) -> None:
    """Offer the fields of `request` and of `Reading` as the options of commands/NAME.py's `run`."""
    name = request.__name__.lower()
    own, shared = (inspect.signature(each).parameters for each in (request, options.Reading))

    def command(**values: Any) -> None:
        reading = options.Reading(**{field: values.pop(field) for field in shared})
        _run(name, request(**values), reading)

    parameters = [*own.values(), *shared.values()]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(name, help=request.__doc__)(command)


def _run(name: str, request: object, reading: options.Reading) -> None:
    process.limit_polars_threads()
    try:
        from nearwise.cli import terminal

        command = importlib.import_module(f"nearwise.cli.commands.{name}")
    except ImportError as error:
        sys.exit(f"Error: {error}")
    process.take_back_ctrl_c()
    try:
        with terminal.warnings_as_notes():
            command.run(request, reading)
        sys.stdout.flush()
    except BrokenPipeError:  # as from `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(128 + 13) from None
    except (ValueError, OSError, MemoryError, ImportError) as error:
        terminal.complain(error)
        raise typer.Exit(1) from None


for _request in (options.Fit, options.Predict, options.Evaluate, options.Explain):
    _add_command(_request)
