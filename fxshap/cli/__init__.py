"""The `fxshap` command. Each subcommand is the `command` of the module with its name."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from fxshap import __version__
from fxshap.cli.output import BAD_INPUT, INTERRUPTED, UNDECIDED, note
from fxshap.errors import Error, Undecided, VerificationError

COMMANDS = (
    "explain",
    "audit",
    "encode",
    "compare",
    "family",
    "paper",
    "census",
    "sample",
    "study",
    "surface",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"fxshap.cli.{cmd_name}").command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fxshap")
def group() -> None:
    """Explain a prediction with proof, and show where SHAP scores mislead.

    \b
    Examples:
      fxshap explain "a & (b | ~c)" --instance 1,1,0
      fxshap explain model.json --data rows.csv --row 3 -o report.html
      fxshap audit model.json rows.csv

    \b
    Exit status: 0 done, 2 bad input, 3 a limit or time-out left something undecided.
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    try:
        status = group.main(arguments, "fxshap", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        status = 0
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hint = f" (see {context.command_path} --help)" if context else ""
        status = _fail(error.format_message() + hint, BAD_INPUT)
    except click.Abort:
        status = INTERRUPTED
    except Undecided as error:
        status = _fail(str(error), UNDECIDED)
    except MemoryError:
        status = _fail("ran out of memory; try a smaller input", UNDECIDED)
    except VerificationError as error:
        status = _fail(str(error), 1)
    except Error as error:
        status = _fail(str(error), BAD_INPUT)
    sys.exit(status or 0)


def _fail(message: str, status: int) -> int:
    note(f"fxshap: {message}")
    return status
