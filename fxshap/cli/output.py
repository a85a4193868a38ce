"""Where a command's result goes: text or JSON to stdout, files by suffix, the rest to stderr."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from fxshap.errors import InputError, require
from fxshap.files import write_atomically
from fxshap.report.records import json_text
from fxshap.report.saving import PICTURES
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
        self.show(text)
        self.finish(text, record, undecided, **files)

    def show(self, text: str) -> None:
        """Print a part of the text as soon as it is known, unless JSON is wanted."""
        if not self.as_json:
            self._print(text + "\n")

    def finish(
        self, text: str, record: Any, undecided: bool, **files: Callable[[], str | bytes]
    ) -> None:
        """The rest of `emit`, once the text has been shown."""
        if self.as_json:
            self._print(json_text(record))
        if self.format is not None:
            files = {"json": lambda: json_text(record), "txt": lambda: text + "\n"} | files
            self.write(files[self.format]())
        if undecided:
            raise click.exceptions.Exit(UNDECIDED)

    def _print(self, text: str) -> None:
        try:
            click.echo(text, nl=False)
        except BrokenPipeError:
            if self.path is None:
                raise
            # A reader that has seen enough, such as `head`, must not cost the user the file.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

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
                if out.suffix.lower()[1:] in PICTURES:
                    require("matplotlib", "plot")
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
