"""Where a command's result goes: text or JSON to stdout, files by suffix, the rest to stderr."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from fxshap.errors import InputError
from fxshap.files import write_atomically
from fxshap.report.records import json_text
from fxshap.values import printable

T = TypeVar("T")
Command = Callable[..., Any]

BAD_INPUT, UNDECIDED, INTERRUPTED = 2, 3, 130


@dataclass(frozen=True)
class Output:
    as_json: bool
    path: Path | None

    @property
    def format(self) -> str | None:
        """The suffix of the file that `-o` names, without its dot."""
        return None if self.path is None else self.path.suffix.lower()[1:]

    def emit(
        self, text: str, record: Any, undecided: bool = False, **files: Callable[[], str | bytes]
    ) -> None:
        """Print the text, or the record as JSON, and write the file that `-o` names.

        `files` gives the content of each further format, as in `csv=lambda: csv_text(lines)`.
        """
        files = {"json": lambda: json_text(record), "txt": lambda: text + "\n"} | files
        try:
            click.echo(files["json" if self.as_json else "txt"](), nl=False)
        finally:  # a reader that closes the pipe early still gets the file
            if self.format is not None:
                self.write(files[self.format]())
        if undecided:
            raise click.exceptions.Exit(UNDECIDED)

    def write(self, content: Any) -> None:
        assert self.path is not None
        write_atomically(self.path, content)
        note(f"Wrote {self.path}")


def output_options(*formats: str) -> Callable[[Command], Command]:
    """Add `--json` and `-o`, and pass them as `output`. `formats` come besides json and txt."""
    suffixes = [f".{name}" for name in (*formats, "json", "txt")]

    def decorate(command: Command) -> Command:
        @click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
        @click.option(
            "-o",
            "--out",
            type=click.Path(path_type=Path),
            metavar="FILE",
            help=f"Also write a file: {', '.join(suffixes)}.",
        )
        @wraps(command)
        def with_output(as_json: bool, out: Path | None, **others: Any) -> Any:
            if out is not None:
                if out.suffix.lower() not in suffixes:
                    raise InputError(f"-o {out}: the name must end in {', '.join(suffixes)}")
                check_destination(out)
            return command(output=Output(as_json, out), **others)

        return with_output

    return decorate


def check_destination(path: Path) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is an input."""
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    given = click.get_current_context().params
    inputs = [value for name, value in given.items() if name != "out" and isinstance(value, str)]
    if path.is_file() and any(_is_same(path, other) for other in inputs):
        raise InputError(f"-o {path} would overwrite an input; choose another name")


def _is_same(path: Path, other: str) -> bool:
    try:
        return path.samefile(other)
    except (OSError, ValueError):  # most arguments name no file
        return False


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """The items, with a progress bar while stderr is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total, console=Console(stderr=True), transient=True)
